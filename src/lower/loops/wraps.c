// Makes a periodic boundary look like any other, so that whole tiles can do without it.
//
//     a((x + 1) % N)    =>    a(select(0 <= x + 1 && x + 1 < N, x + 1, (x + 1) % N))
//
// A remainder that spans many periods, as in a repeated texture, is no boundary and stays.

#include "lower/passes.h"

enum { WIDEST_BORDER = 64, SHORTEST_PERIOD = 32 };

typedef struct Unwrapper {
    Rewriter rewriter;
    Facts *facts;
    const Expr *moving; // the variable of the innermost loop, or of the vector loop
} Unwrapper;

// The dividend, moved by whole periods to where it nearly always equals the remainder; or NULL.
static const Expr *usual_value(const Facts *facts, const Expr *remainder) {
    Ir *ir = facts->ir;
    const Expr *period = remainder->args[1];
    for (int periods = 0; periods <= 1; periods++) {
        const Expr *moved = index_combine(ir, remainder->args[0], 1, period, -periods);
        int border = is_constant(period) ? (int)wide_min(WIDEST_BORDER, period->range.lo / 4)
                                         : WIDEST_BORDER;
        if (prove_nonnegative(facts, index_offset(ir, moved, border)) &&
            prove_at_most(facts, moved, index_offset(ir, period, border)))
            return moved;
    }
    return NULL;
}

// Padding at a place that comes from values, as in a warp, seldom has to divide.
static const Expr *with_rare_remainder(Ir *ir, const Expr *padding) {
    ExprList remainders = {0}, loads = {0};
    Map tested = {0};
    collect(ir, padding->args[2], OP_MOD, &(Map){0}, &remainders);
    collect(ir, padding->args[0], OP_LOAD, &tested, &(ExprList){0});
    collect(ir, padding->args[2], OP_LOAD, &tested, &loads);
    if (!remainders.count || loads.count || padding->flags & (HAS_CHECK | HAS_GUARD) ||
        is_rare_select(padding))
        return padding;
    return make_rare_select(ir, make_unary(ir, OP_NOT, padding->args[0]), padding->args[2],
                            padding->args[1]);
}

static const Expr *skip_others(Rewriter *rewriter, const Expr *e) {
    bool is_padding = e->op == OP_SELECT && e->type == TYPE_INDEX;
    if (is_padding && e->flags & HAS_LOAD)
        return with_rare_remainder(rewriter->ir, e);
    return is_padding || !(e->flags & HAS_DECISION) ||
                   !uses(rewriter->ir, e, ((Unwrapper *)rewriter)->moving)
               ? e
               : NULL;
}

static const Expr *unwrap(Rewriter *rewriter, const Expr *e) {
    const Unwrapper *unwrapper = (const Unwrapper *)rewriter;
    Ir *ir = rewriter->ir;
    int64_t step;
    const Expr *rest;
    if (e->op != OP_MOD || e->type != TYPE_INDEX || e->flags & (HAS_LOAD | HAS_CHECK) ||
        e->args[1]->flags & HAS_VARIABLE || e->args[1]->range.hi < SHORTEST_PERIOD ||
        !split_linear(ir, e->args[0], unwrapper->moving, &step, &rest) || step != 1)
        return e;
    const Expr *usual = usual_value(unwrapper->facts, e);
    if (!usual)
        return e;
    return make_select(ir,
                       make_binary(ir, OP_AND, make_nonnegative(ir, usual),
                                   make_binary(ir, OP_LT, usual, e->args[1])),
                       usual, e);
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Unwrapper *unwrapper = pass;
    if (s->kind == STMT_STORE && unwrapper->moving) {
        unwrapper->rewriter.done = (Map){0};
        return rewrite_stmt(&unwrapper->rewriter, s);
    }
    const Expr *outside = unwrapper->moving;
    if (is_loop(s, LOOP_VECTOR) || (is_loop(s, LOOP_SERIAL) && !s->loop.is_reduction))
        unwrapper->moving = s->variable;
    s = map_children_knowing(unwrapper->facts, s, visit, pass);
    unwrapper->moving = outside;
    return s;
}

const Stmt *mark_wraps(Lowering *lw, const Stmt *s) {
    Unwrapper unwrapper = {
        {.ir = lw->ir, .before = skip_others, .after = unwrap}, &lw->facts, NULL};
    return visit(&unwrapper, s);
}
