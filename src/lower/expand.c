// Writes out the operators that back ends do not have: the math functions, and arithmetic on f16
// and bf16. A GPU may have more conversions than its host, and an approximate exp of f32.
//
// On a CPU, a sine of a large angle stays a sine, which becomes a call. A stored value has one test
// for all such angles. So its usual path has no branch, and LLVM can hoist and share its parts.
//
//     f(x) = sin(a(x)) * cos(b(x))  =>  f(x) = select(a(x) or b(x) is large, (with calls),
//     (inline))

#include "ir/math.h"
#include "lower/passes.h"

typedef struct Expander {
    Rewriter rewriter;
    unsigned native_halves;
    bool approximates_exp, can_call;
    const Gpu *gpu;
} Expander;

static const Expr *expand(Rewriter *rewriter, const Expr *e) {
    const Expander *expander = (const Expander *)rewriter;
    Ir *ir = rewriter->ir;
    if (!is_math_function(e->op))
        return expand_half(ir, e, expander->native_halves);
    if (is_half(e->type)) {
        const Expr *singles[2] = {0};
        for (int i = 0; i < e->count; i++)
            singles[i] = expand(rewriter, make_cast(ir, SCH_F32, e->args[i]));
        const Expr *single = e->count == 1 ? make_unary(ir, e->op, singles[0])
                                           : make_binary(ir, e->op, singles[0], singles[1]);
        return expand(rewriter, make_cast(ir, e->type, expand(rewriter, single)));
    }
    if (e->op == OP_EXP && expander->approximates_exp && e->type == SCH_F32)
        return e;
    const Expr *expanded = expand_math_function(ir, e);
    return expander->can_call && e->count == 1 && is_rare_select(expanded)
               ? make_rare_select(ir, expanded->args[0], e, expanded->args[2])
               : expanded;
}

static bool guards_a_call(const Expr *e) {
    return is_rare_select(e) && is_math_function(e->args[1]->op);
}

typedef struct UsualPath {
    Rewriter rewriter;
    const Expr *is_rare; // that some call is needed after all
} UsualPath;

static const Expr *take_usual_side(Rewriter *rewriter, const Expr *e) {
    UsualPath *path = (UsualPath *)rewriter;
    if (!guards_a_call(e))
        return e;
    path->is_rare = make_binary(rewriter->ir, OP_OR, path->is_rare, e->args[0]);
    return e->args[2];
}

static const Expr *take_call(Rewriter *rewriter, const Expr *e) {
    return guards_a_call(e) ? rewrite(rewriter, e->args[1]) : NULL;
}

// A value that can fail or have effects must be computed only once, and rightly.
static const Stmt *with_one_test(Ir *ir, const Stmt *store) {
    UsualPath usual = {{.ir = ir, .after = take_usual_side}, make_bool(ir, false)};
    Rewriter calling = {.ir = ir, .before = take_call};
    const Expr **exprs = COPY_ARRAY(ir->arena, const Expr *, store->exprs, store->expr_count);
    unsigned flags = 0;
    for (int i = 1; i < store->expr_count; i += 2) {
        exprs[i] = rewrite(&usual.rewriter, exprs[i]);
        flags |= store->exprs[i]->flags;
    }
    if (is_constant(usual.is_rare) || flags & (HAS_CHECK | HAS_GUARD) || has_effects(ir, store))
        return store;
    for (int i = 1; i < store->expr_count; i += 2)
        if (exprs[i] != store->exprs[i])
            exprs[i] =
                make_rare_select(ir, usual.is_rare, rewrite(&calling, store->exprs[i]), exprs[i]);
    Stmt tested = *store;
    tested.exprs = exprs;
    return make_stmt(ir, &tested);
}

static const Stmt *on_host(void *pass, const Stmt *s) {
    Expander *expander = pass;
    Rewriter *host = pass;
    if (s->kind != STMT_LAUNCH) {
        const Stmt *expanded = rewrite_own_exprs(host, map_children(host->ir, s, on_host, pass));
        bool is_plain = s->kind == STMT_STORE && !s->store.is_atomic && !s->store.scanned;
        return is_plain && expanded != s ? with_one_test(host->ir, expanded) : expanded;
    }
    const Gpu *gpu = expander->gpu;
    Expander device = {{.ir = host->ir, .after = expand},
                       .native_halves = gpu->converts_halves ? CONVERTS_F16 | NARROWS_TO_BF16 : 0,
                       .approximates_exp = gpu->approximates_exp && s->launch.may_approximate};
    return with_body(host->ir, rewrite_own_exprs(host, s),
                     rewrite_stmt(&device.rewriter, s->children[0]));
}

const Stmt *expand_operators(Lowering *lw, const Stmt *s) {
    Expander host = {{.ir = lw->ir, .after = expand},
                     .native_halves = lw->target.converts_f16 ? CONVERTS_F16 : 0,
                     .can_call = true,
                     .gpu = lw->target.gpu};
    return on_host(&host, s);
}
