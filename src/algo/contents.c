#include "algo/contents.h"

// It runs on the caller's stack, so it does not recurse.
void add_contents(Arena *arena, Contents *contents, const Term *root) {
    TermList pending = {0};
    if (root)
        APPEND(arena, &pending, root);
    while (pending.count) {
        const Term *term = pending.items[--pending.count];
        if (term->kind == TERM_LITERAL || !map_add(arena, &contents->seen, term))
            continue;
        bool is_scalar =
            term->kind == TERM_SIZE || term->kind == TERM_PARAM || term->kind == TERM_LET;
        TermList *list = is_scalar                                              ? &contents->scalars
                         : term->kind == TERM_VAR                               ? &contents->vars
                         : term->kind == TERM_RVAR                              ? &contents->rvars
                         : term->kind == TERM_READ || term->kind == TERM_REGION ? &contents->reads
                                                                                : NULL;
        if (list)
            APPEND(arena, list, term);
        for (int i = term->count; i-- > 0 && !is_scalar;)
            APPEND(arena, &pending, term->args[i]);
    }
}

int position_in(const Term *const *terms, int count, const Term *term) {
    for (int i = 0; i < count; i++)
        if (terms[i] == term)
            return i;
    return -1;
}

void list_what_it_names(Arena *arena, const FuncDecl *func, Definition *definition,
                        const Contents *contents) {
    Map listed = {0}, listed_as_old = {0};
    if (definition->source)
        APPEND(arena, &definition->producers, definition->source);
    for (int i = 0; i < contents->reads.count; i++) {
        const FuncDecl *read = contents->reads.items[i]->func;
        if (contents->reads.items[i]->is_old) {
            if (map_add(arena, &listed_as_old, read))
                APPEND(arena, &definition->old_states, read);
        } else if (read != func && read != definition->source && map_add(arena, &listed, read)) {
            APPEND(arena, &definition->producers, read);
        }
    }
    definition->scalars = contents->scalars;
}
