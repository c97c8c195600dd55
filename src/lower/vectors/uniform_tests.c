// A limit that is a whole number of vectors, such as the seam of a concatenation, never falls
// within one. Its test then needs no mask.
//
//     8 * x + lane < 32    =>    8 * x <= 24

#include "lower/passes.h"

typedef struct Uniformer {
    Rewriter rewriter;
    const Expr *lane;
} Uniformer;

static const Expr *without_lane(Rewriter *rewriter, const Expr *e) {
    Ir *ir = rewriter->ir;
    const Expr *lane = ((const Uniformer *)rewriter)->lane, *rest;
    if ((e->op != OP_LT && e->op != OP_LE) || e->args[0]->type != TYPE_INDEX ||
        !(e->flags & HAS_LANE) || e->flags & (HAS_LOAD | HAS_WILD_INDEX))
        return e;
    const Expr *slack = index_offset(ir, index_sub(ir, e->args[1], e->args[0]), -(e->op == OP_LT));
    int64_t step, width = (int64_t)lane->range.hi + 1;
    if (!split_linear(ir, slack, lane, &step, &rest) || (step != 1 && step != -1))
        return e;
    const Expr *least = index_offset(ir, rest, step < 0 ? 1 - width : 0);
    return is_plain_multiple(least, width) ? make_nonnegative(ir, least) : e;
}

const Stmt *make_tests_uniform(Ir *ir, const Stmt *s, const Expr *lane) {
    return rewrite_stmt(&(Uniformer){{.ir = ir, .after = without_lane}, lane}.rewriter, s);
}
