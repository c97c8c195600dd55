// Takes a condition out of the loops that do not change it, where it spares them all their work.
//
//     for k: if c: s += a(k)               =>    if c: for k: s += a(k)
//     for k: s += select(c, a(k), 0)       =>    if c: for k: s += a(k)
//                                                else: for the first k: s += 0
//
// Adding zero once does all that doing so many times would, even to the sign of a zero.

#include "lower/passes.h"

// The one statement inside a chain of loops and guards.
static const Stmt *innermost(const Stmt *s) {
    while (s->kind == STMT_LOOP || is_guard(s))
        s = s->children[0];
    return s;
}

// Whether no loop of the chain changes it, and it may be evaluated though they do not run.
static bool is_invariant(Ir *ir, const Stmt *s, const Expr *condition) {
    for (; s->kind == STMT_LOOP || is_guard(s); s = s->children[0])
        if (s->kind == STMT_LOOP && uses(ir, condition, s->variable))
            return false;
    return !(condition->flags & (HAS_LOAD | HAS_CHECK | HAS_LANE));
}

static const Stmt *with_innermost(Ir *ir, const Stmt *s, const Stmt *inside) {
    return s->kind == STMT_LOOP || is_guard(s)
               ? with_body(ir, s, with_innermost(ir, s->children[0], inside))
               : inside;
}

static void assume_true(Rewriter *rewriter, const Expr *condition) {
    map_put(rewriter->ir->arena, &rewriter->done, condition, make_bool(rewriter->ir, true));
    for (int i = 0; condition->op == OP_AND && i < condition->count; i++)
        assume_true(rewriter, condition->args[i]);
}

static const Stmt *where_true(Ir *ir, const Stmt *s, const Expr *condition) {
    Rewriter rewriter = {.ir = ir};
    assume_true(&rewriter, condition);
    return rewrite_stmt(&rewriter, s);
}

// Of `s += select(c, term, 0)`; or NULL.
static const Expr *masked_term(const Stmt *store) {
    const Expr *value =
        store->kind == STMT_STORE && store->expr_count == 2 ? store->exprs[1] : NULL;
    if (!value || value->op != OP_ADD || store->store.is_atomic ||
        store->exprs[0]->buffer->func >= 0)
        return NULL;
    for (int i = 0; i < 2; i++)
        if (value->args[!i] == store->exprs[0] && value->args[i]->op == OP_SELECT &&
            is_constant_value(value->args[i]->args[2], 0))
            return value->args[i];
    return NULL;
}

static bool has_guard_along(Ir *ir, const Stmt *s, const Expr *variable) {
    for (; s->kind == STMT_LOOP || is_guard(s); s = s->children[0])
        for (int i = 0; i < s->expr_count; i++)
            if (uses(ir, s->exprs[i], variable))
                return true;
    return false;
}

static const Stmt *unswitch(Ir *ir, const Stmt *loop) {
    const Stmt *inside = innermost(loop);
    if (inside->kind == STMT_IF && is_empty(inside->children[1]) &&
        is_invariant(ir, loop, inside->exprs[0]))
        return make_if(
            ir, inside->exprs[0],
            where_true(ir, with_innermost(ir, loop, inside->children[0]), inside->exprs[0]),
            &empty_stmt);
    const Expr *term = masked_term(inside);
    if (!term || !is_invariant(ir, loop, term->args[0]) ||
        uses(ir, inside->exprs[0], loop->variable) || has_guard_along(ir, loop, loop->variable))
        return NULL;
    Rewriter to_zero = {.ir = ir};
    map_put(ir->arena, &to_zero.done, term, term->args[2]);
    const Stmt *once = substitute_stmt(ir, rewrite_stmt(&to_zero, loop->children[0]),
                                       loop->variable, loop->exprs[0]);
    return make_if(
        ir, term->args[0], where_true(ir, loop, term->args[0]),
        make_if(ir, make_binary(ir, OP_LT, loop->exprs[0], loop->exprs[1]), once, &empty_stmt));
}

static const Stmt *visit(void *ir, const Stmt *s) {
    const Stmt *outside = is_loop(s, LOOP_SERIAL) && s->loop.is_reduction ? unswitch(ir, s) : NULL;
    return outside ? outside : map_children(ir, s, visit, ir);
}

const Stmt *unswitch_reductions(Lowering *lw, const Stmt *s) {
    return visit(lw->ir, s);
}
