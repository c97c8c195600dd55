// What the passes on vectors ask about the loads and stores of a statement.

#include "lower/passes.h"

ExprList accesses_in(Ir *ir, const Stmt *s) {
    Map seen = {0};
    ExprList accesses = {0};
    for (; s; s = s->child_count ? s->children[0] : NULL)
        for (int i = 0; i < s->expr_count; i++)
            collect(ir, s->exprs[i], OP_LOAD, &seen, &accesses);
    return accesses;
}

bool is_scattered(Ir *ir, const Expr *access, const Expr *lane) {
    int64_t stride;
    const Expr *rest;
    return !split_linear(ir, access->args[0], lane, &stride, &rest) || stride > 1 || stride < -1;
}

bool can_mask(Lowering *lw, const Stmt *s, const Expr *lane) {
    ExprList accesses = accesses_in(lw->ir, s);
    for (int i = 0; i < accesses.count; i++)
        if (type_bits(accesses.items[i]->type) < lw->target.narrowest_masked_bits &&
            uses(lw->ir, accesses.items[i], lane))
            return false;
    return true;
}

// The lanes of a vector do not count, even where they had to become a scalar loop.
bool is_fixed_address(Ir *ir, const Expr *index) {
    Map seen = {0};
    ExprList symbols = {0};
    collect(ir, index, OP_SYMBOL, &seen, &symbols);
    for (int i = 0; i < symbols.count; i++)
        if (symbols.items[i]->depth != LANE_DEPTH)
            return false;
    return !(index->flags & HAS_LOAD);
}
