// Writes out the operators that back ends do not have: the math functions, and arithmetic on f16
// and bf16. A GPU may have more conversions than its host, and an approximate exp of f32.

#include "ir/math.h"
#include "lower/passes.h"

typedef struct Expander {
    Rewriter rewriter;
    unsigned native_halves;
    bool approximates_exp;
    const Gpu *gpu;
} Expander;

static const Expr *expand(Rewriter *rewriter, const Expr *e) {
    const Expander *expander = (const Expander *)rewriter;
    Ir *ir = rewriter->ir;
    if (!is_math_function(e->op))
        return expand_half(ir, e, expander->native_halves);
    const Expr *expanded =
        e->op == OP_EXP && expander->approximates_exp && e->type != SCH_F64
            ? make_cast(ir, e->type, make_unary(ir, OP_EXP, make_cast(ir, SCH_F32, e->args[0])))
            : expand_math_function(ir, e);
    return is_half(e->type) ? rewrite(rewriter, expanded) : expanded;
}

static const Stmt *on_host(void *pass, const Stmt *s) {
    Rewriter *host = pass;
    if (s->kind != STMT_LAUNCH)
        return rewrite_own_exprs(host, map_children(host->ir, s, on_host, pass));
    const Gpu *gpu = ((const Expander *)pass)->gpu;
    Expander device = {{.ir = host->ir, .after = expand},
                       .native_halves = gpu->converts_halves ? CONVERTS_F16 | NARROWS_TO_BF16 : 0,
                       .approximates_exp = gpu->approximates_exp && s->launch.may_approximate};
    return with_body(host->ir, rewrite_own_exprs(host, s),
                     rewrite_stmt(&device.rewriter, s->children[0]));
}

const Stmt *expand_operators(Lowering *lw, const Stmt *s) {
    Expander host = {{.ir = lw->ir, .after = expand},
                     .native_halves = lw->target.converts_f16 ? CONVERTS_F16 : 0,
                     .gpu = lw->target.gpu};
    return on_host(&host, s);
}
