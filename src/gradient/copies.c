#include "gradient/copies.h"

#include "gradient/terms.h"

#include <limits.h>

enum { FORWARD = -1 }; // in place of the number of a cycle of adjoints

typedef struct CycleMember {
    int cycle;
    const FuncDecl *copy;
} CycleMember;

typedef struct Reader {
    Copier copier;
    int cycle;
} Reader;

void note_cycle(Backward *b, const FuncDecl *func, int cycle) {
    if (cycle)
        map_put(b->arena, &b->in_cycles, func,
                COPY_ARRAY(b->arena, CycleMember, &(CycleMember){.cycle = cycle}, 1));
}

// Tarjan's search, over every read. The graph's cycles lack the reads that carry no gradient.
typedef struct Search {
    Backward *b;
    Map positions; // in `open`, or CLOSED
    LIST(const FuncDecl *) open, states;
} Search;

enum { CLOSED = INT_MAX };

static int find_cycles(Search *search, const FuncDecl *func);

static int least_position_read(Search *search, const FuncDecl *func) {
    int least = CLOSED;
    for (int k = 0; k < func->definitions.count; k++) {
        const Definition *definition = func->definitions.items[k];
        for (int i = 0; i < definition->producers.count; i++) {
            int reached = find_cycles(search, definition->producers.items[i]);
            least = reached < least ? reached : least;
        }
    }
    return least;
}

// Returns the least position that the Func reaches. State is in no cycle, so it waits until later.
static int find_cycles(Search *search, const FuncDecl *func) {
    Arena *arena = search->b->arena;
    const int *known = map_get(&search->positions, func);
    if (known)
        return *known;
    int position = func->kind == FUNC_STATE ? CLOSED : search->open.count;
    map_put(arena, &search->positions, func, COPY_ARRAY(arena, int, &position, 1));
    if (position == CLOSED) {
        APPEND(arena, &search->states, func);
        return CLOSED;
    }
    APPEND(arena, &search->open, func);
    int least = least_position_read(search, func);
    if (least < position)
        return least;
    int cycle = search->open.count > position + 1 ? FORWARD : 0;
    while (search->open.count > position) {
        const FuncDecl *member = search->open.items[--search->open.count];
        *(int *)map_get(&search->positions, member) = CLOSED;
        note_cycle(search->b, member, cycle);
    }
    return CLOSED;
}

void note_forward_cycles(Backward *b) {
    Search search = {.b = b};
    find_cycles(&search, b->y);
    for (int i = 0; i < search.states.count; i++)
        least_position_read(&search, search.states.items[i]);
}

// Its definitions read copies in turn, and so read the copy itself in place of the Func.
static void define_copy(Backward *b, FuncDecl *copy, const FuncDecl *func) {
    for (int k = 0; k < func->definitions.count; k++) {
        const Definition *definition = func->definitions.items[k];
        TermList members = {0};
        for (int m = 0; m < func->members; m++)
            APPEND(b->arena, &members, defined_value(b, definition, m));
        Assignment own = {arguments_of(definition->target),
                          func->is_tuple ? tuple_term(b, members) : defined_value(b, definition, 0),
                          definition->condition, definition->rvars};
        if (definition->is_update)
            update_func(b, copy, definition->op, own);
        else
            define_func(b, copy, own.indices, own.value);
    }
}

static const Term *read_of_copy(Copier *copier, const Term *read) {
    Backward *b = copier->b;
    const FuncDecl *func = whole_read(read)->func;
    CycleMember *member = func->outside ? NULL : map_get(&b->in_cycles, func);
    if (!member || member->cycle == ((const Reader *)copier)->cycle)
        return read;
    if (!member->copy) {
        FuncDecl *copy = new_func(b, func->name, "copy");
        member->copy = copy;
        define_copy(b, copy, func);
    }
    return member_read(b, member->copy, read->member, arguments_of(whole_read(read)));
}

const Term *with_copies(Backward *b, const FuncDecl *reader, const Term *term) {
    const CycleMember *own = map_get(&b->in_cycles, reader);
    Reader copier = {{.b = b, .change_read = read_of_copy}, own ? own->cycle : 0};
    return b->in_cycles.count ? copy_term(&copier.copier, term) : term;
}
