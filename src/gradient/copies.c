#include "gradient/copies.h"

#include "gradient/terms.h"

typedef struct CycleMember {
    int cycle; // negative for adjoints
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

void note_adjoint_cycle(Backward *b, const FuncDecl *func, int cycle) {
    note_cycle(b, func, -cycle);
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
