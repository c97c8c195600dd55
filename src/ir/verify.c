// Checks what every pass must keep true: operand types agree, and each variable and buffer is used
// only inside the statement that makes it.

#include "ir/stmt.h"

typedef struct Verifier {
    Ir *ir;
    Map in_scope; // variables and buffers
    const char *problem;
} Verifier;

static bool operands_agree(const Expr *e) {
    if (e->op == OP_CAST || e->op == OP_LOOKUP || is_opaque(e->op) || is_dot_product(e->op))
        return true;
    if (e->op == OP_BITCAST)
        return type_bits(e->type) == type_bits(e->args[0]->type);
    for (int i = 0; i < e->count; i++) {
        Type wanted = e->op == OP_LOAD                                        ? TYPE_INDEX
                      : (e->op == OP_SELECT || e->op == OP_GUARDED) && i == 0 ? SCH_BOOL
                      : is_comparison(e->op)                                  ? e->args[0]->type
                                                                              : e->type;
        if (e->args[i]->type != wanted)
            return false;
    }
    return true;
}

static void verify_expr(Verifier *verifier, const Expr *e, Map *seen) {
    Arena *arena = verifier->ir->arena;
    if (!map_add(arena, seen, e))
        return;
    const void *bound =
        e->op == OP_SYMBOL && (e->symbol->kind == SYMBOL_VARIABLE || e->symbol->kind == SYMBOL_LANE)
            ? (const void *)e
        : e->op == OP_LOAD && e->buffer->address_slot < 0 ? (const void *)e->buffer
                                                          : NULL;
    if (bound && !map_get(&verifier->in_scope, bound))
        verifier->problem = format(arena, "%s is out of scope", show_expr(arena, e));
    if (!operands_agree(e))
        verifier->problem = format(arena, "the types in %s disagree", show_expr(arena, e));
    if (is_dot_product(e->op))
        map_add(arena, seen, e->args[2]);
    for (int i = 0; i < e->count; i++)
        verify_expr(verifier, e->args[i], seen);
}

static const char *problem_of(const Stmt *s) {
    if ((is_loop(s, LOOP_VECTOR) || is_loop(s, LOOP_UNROLLED)) &&
        (!is_constant_value(s->exprs[0], 0) || !is_constant(s->exprs[1])))
        return "a vector or unrolled loop does not run from 0 to a constant";
    for (int i = 0; i < s->expr_count; i++) {
        const Expr *e = s->exprs[i];
        bool fits = s->kind == STMT_IF         ? e->type == SCH_BOOL
                    : s->kind == STMT_PREFETCH ? e->op == OP_LOAD
                    : s->kind == STMT_WARP || s->kind == STMT_CALL || s->kind == STMT_EXTERN ? true
                    : s->kind != STMT_STORE ? e->type == TYPE_INDEX
                    : i % 2                 ? e->type == s->exprs[i - 1]->type
                                            : e->op == OP_LOAD && !e->buffer->is_input;
        if (!fits)
            return "a statement has an operand of the wrong kind";
    }
    return NULL;
}

static const Stmt *verify_visit(void *pass, const Stmt *s) {
    Verifier *verifier = pass;
    Arena *arena = verifier->ir->arena;
    Map seen = {0};
    for (int i = 0; i < s->expr_count; i++)
        verify_expr(verifier, s->exprs[i], &seen);
    if (problem_of(s))
        verifier->problem = problem_of(s);

    const void *made = s->variable                ? (const void *)s->variable
                       : s->kind == STMT_ALLOCATE ? (const void *)s->buffer
                                                  : NULL;
    const void *outer = made ? map_get(&verifier->in_scope, made) : NULL;
    if (made)
        map_put(arena, &verifier->in_scope, made, made);
    map_children(verifier->ir, s, verify_visit, verifier);
    if (made)
        map_put(arena, &verifier->in_scope, made, outer);
    return s;
}

const char *verify_stmt(Ir *ir, const Stmt *s) {
    Verifier verifier = {.ir = ir};
    verify_visit(&verifier, s);
    return verifier.problem;
}
