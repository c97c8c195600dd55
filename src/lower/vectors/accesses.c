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

// No machine gathers or scatters elements of under 32 bits.
bool has_mask(const Lowering *lw, const Expr *access, const Expr *lane) {
    int bits = type_bits(access->type);
    if (!uses(lw->ir, access, lane))
        return true;
    int64_t stride;
    const Expr *rest;
    return bits >= lw->target.narrowest_masked_bits &&
           (bits >= 32 || (split_linear(lw->ir, access->args[0], lane, &stride, &rest) &&
                           stride >= -1 && stride <= LONGEST_MASKED_STRIDE));
}

bool can_mask(Lowering *lw, const Stmt *s, const Expr *lane) {
    ExprList accesses = accesses_in(lw->ir, s);
    for (int i = 0; i < accesses.count; i++)
        if (!has_mask(lw, accesses.items[i], lane))
            return false;
    return true;
}

bool follows_values(Ir *ir, const Expr *index, const Expr *variable) {
    Map seen = {0};
    ExprList casts = {0};
    collect(ir, index, OP_CAST, &seen, &casts);
    for (int i = 0; i < casts.count; i++)
        if (casts.items[i]->type == TYPE_INDEX && uses(ir, casts.items[i], variable))
            return true;
    return false;
}

bool has_effects(Ir *ir, const Stmt *store) {
    Map seen[2] = {0};
    ExprList found = {0};
    for (int i = 0; i < store->expr_count; i++) {
        collect(ir, store->exprs[i], OP_CALL, &seen[0], &found);
        collect(ir, store->exprs[i], OP_TRACE, &seen[1], &found);
    }
    return found.count > 0;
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

static bool calls_math(Ir *ir, const Stmt *store) {
    ExprList calls = {0};
    for (Op op = 0; op < OP_COUNT; op++) {
        Map seen = {0};
        for (int i = 0; is_math_function(op) && i < store->expr_count; i++)
            collect(ir, store->exprs[i], op, &seen, &calls);
    }
    return calls.count > 0;
}

bool is_mostly_masked_gathers(const Lowering *lw, const Stmt *s, const Expr *lane) {
    enum { FEWEST_GATHERS = 6 };
    const Stmt *store = s;
    while (is_guard(store))
        store = store->children[0];
    if (store == s || store->kind != STMT_STORE || lw->target.narrowest_masked_bits == 8)
        return false;
    ExprList accesses = accesses_in(lw->ir, store);
    int gathers = 0;
    for (int i = 0; i < accesses.count; i++) {
        int64_t stride;
        const Expr *rest;
        gathers += !split_linear(lw->ir, accesses.items[i]->args[0], lane, &stride, &rest) ||
                   stride > LONGEST_MASKED_STRIDE;
    }
    return gathers >= FEWEST_GATHERS && !calls_math(lw->ir, store);
}
