// Replaces each unrolled loop with copies of its body.
//
//     unrolled i in 0..2:          f(0) = g(0)
//       f(i) = g(i)          =>    f(1) = g(1)
//
// Leaves no unrolled loop but the tensorized ones, and everything simplified.

#include "lower/passes.h"

static const Stmt *unroll(void *pass, const Stmt *s) {
    Lowering *lw = pass;
    s = map_children(lw->ir, s, unroll, pass);
    if (!is_loop(s, LOOP_UNROLLED) || s->loop.instruction)
        return s;
    StmtList copies = {0};
    for (int64_t i = 0; i < constant_extent(s); i++)
        APPEND(lw->ir->arena, &copies,
               substitute_stmt(lw->ir, s->children[0], s->variable, index_constant(lw->ir, i)));
    return make_block(lw->ir, copies);
}

const Stmt *unroll_loops(Lowering *lw, const Stmt *s) {
    return simplify_stmt(&lw->facts, unroll(lw, s));
}
