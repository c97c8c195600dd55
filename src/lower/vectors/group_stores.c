// Joins neighbouring vector stores into one statement, so that the back end sees their strided
// accesses together: three colours become one interleaved store, and eight columns a transpose.
//
//     vectorized lane: f(3 * lane) = r              vectorized lane:
//     vectorized lane: f(3 * lane + 1) = g    =>      f(3 * lane), f(3 * lane + 1), ... = r, g, ...
//
// Only stores of one pure definition are joined. They do not read what they write, and where two
// have the same target they have the same value, so their order does not matter.

#include "lower/passes.h"

enum { MAX_JOINED = 32 };

static const Stmt *joinable_store(Ir *ir, const Stmt *s) {
    if (!is_loop(s, LOOP_VECTOR) || !is_pure_store(s->children[0]))
        return NULL;
    ExprList accesses = accesses_in(ir, s);
    for (int i = 0; i < accesses.count; i++)
        if (is_scattered(ir, accesses.items[i], s->variable))
            return s->children[0];
    return NULL;
}

static const Stmt *group(void *pass, const Stmt *s) {
    Ir *ir = pass;
    s = map_children(ir, s, group, pass);
    if (s->kind != STMT_BLOCK)
        return s;
    StmtList joined = {0};
    const Stmt *open = NULL; // the store in the last of them
    for (int i = 0; i < s->child_count; i++) {
        const Stmt *loop = s->children[i], *store = joinable_store(ir, loop);
        if (open && store && open->exprs[0]->buffer == store->exprs[0]->buffer &&
            LAST(joined)->variable == loop->variable &&
            open->expr_count + store->expr_count <= 2 * MAX_JOINED) {
            ExprList pairs = {0};
            for (int k = 0; k < open->expr_count + store->expr_count; k++)
                APPEND(ir->arena, &pairs,
                       k < open->expr_count ? open->exprs[k] : store->exprs[k - open->expr_count]);
            Stmt both = *store;
            both.exprs = pairs.items;
            both.expr_count = pairs.count;
            store = make_stmt(ir, &both);
            LAST(joined) = with_body(ir, loop, store);
        } else {
            APPEND(ir->arena, &joined, loop);
        }
        open = store;
    }
    return make_block(ir, joined);
}

const Stmt *group_stores(Lowering *lw, const Stmt *s) {
    return group(lw->ir, s);
}
