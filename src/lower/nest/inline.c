// Substitutes the pure Funcs that are not computed anywhere into the stages that are.
//
//     f(x) = src(x) * 2
//     g(x) = f(x) + f(x + 1)    =>    g(x) = src(x) * 2 + src(x + 1) * 2
//
// Each distinct call is expanded once, so a chain of stencils stays a DAG. Leaves the remaining
// stages folded, over variables that are known to be within INDEX_LIMIT.

#include "lower/nest/keep_checks.h"

// LLVM's time grows faster than the number of operations in a statement.
enum { MAX_INLINED_OPERATIONS = 50000, MAX_INLINED_NODES = 400000, MAX_INLINED_HEIGHT = 100000 };

typedef struct Inlining {
    Lowering *lw;
    CheckKeeper *keeper;
    Map calls;            // a load with its final indices, to its value
    ExprList obligations; // that the stage has met (keep_checks.h)
    int first_node, height, operations;
} Inlining;

// Rewrites one stage, or one call.
typedef struct Inliner {
    Rewriter rewriter;
    Inlining *shared;
} Inliner;

static const Expr *expand_call(Rewriter *rewriter, const Expr *e);

static const Expr *note_node(Rewriter *rewriter, const Expr *e) {
    Inlining *shared = ((Inliner *)rewriter)->shared;
    shared->operations += e->count > 0 && e->type != TYPE_INDEX;
    note_obligations(shared->keeper, e, &shared->obligations);
    return e;
}

static Inliner new_inliner(Inlining *shared) {
    return (Inliner){{.ir = shared->lw->ir,
                      .before = expand_call,
                      .after = note_node,
                      .form = REWRITE_FOLDING_ALL},
                     shared};
}

static const Expr *expand_call(Rewriter *rewriter, const Expr *e) {
    Inlining *shared = ((Inliner *)rewriter)->shared;
    Ir *ir = rewriter->ir;
    const Function *callee = e->op == OP_LOAD ? loaded_function(shared->lw->program, e) : NULL;
    if (!callee || !is_substituted(shared->lw->plan, callee))
        return NULL;

    const Expr *indices[SCH_MAX_RANK];
    for (int d = 0; d < e->count; d++)
        indices[d] = rewrite(rewriter, e->args[d]);
    const Expr *call = make_load(ir, e->buffer, indices, e->count);
    const Expr *value = map_get(&shared->calls, call);
    if (value)
        return value;

    const Stage *stage = callee->stages.items[0];
    const Expr *body = stage->values.items[e->buffer->member];
    Inliner inside = new_inliner(shared);
    for (int d = 0; d < e->count; d++)
        map_put(ir->arena, &inside.rewriter.done, stage->variables.items[d].symbol, indices[d]);
    shared->height += body->height + 1;
    value = shared->height <= MAX_INLINED_HEIGHT ? rewrite(&inside.rewriter, body) : NULL;
    for (int k = 0; value && callee->reaches_check && k < stage->values.count; k++)
        rewrite(&inside.rewriter, stage->values.items[k]); // a read runs every member's checks
    shared->height -= body->height + 1;
    if (!value || value->height > MAX_INLINED_HEIGHT ||
        shared->operations > MAX_INLINED_OPERATIONS ||
        ir->count - shared->first_node > MAX_INLINED_NODES)
        fail(ir->arena, stage->where,
             "inlining '%s' makes an expression too large to compile\n"
             "  help: store some Funcs of the chain, with compute_root or compute_at",
             callee->name);
    map_put(ir->arena, &shared->calls, call, value);
    return value;
}

static void inline_into(Lowering *lw, CheckKeeper *keeper, Stage *stage) {
    Ir *ir = lw->ir;
    Inlining shared = {.lw = lw, .keeper = keeper, .first_node = ir->count};
    Inliner inliner = new_inliner(&shared);
    for (int v = 0; v < stage->variables.count; v++) {
        const Expr **symbol = &stage->variables.items[v].symbol;
        const Expr *limited = make_variable(ir, (*symbol)->symbol->name, 1, interval_of_indices());
        map_put(ir->arena, &inliner.rewriter.done, *symbol, limited);
        *symbol = limited;
    }
    if (stage->condition)
        rewrite(&inliner.rewriter, stage->condition);
    ExprList of_condition = shared.obligations;
    shared.obligations = (ExprList){0};
    rewrite_stage(&inliner.rewriter, stage);
    keep_checks(keeper, stage, of_condition, shared.obligations);
}

static void check_has_no_directives(Lowering *lw, const Function *function) {
    const Directive *on_loops = stage_plan(lw->plan, function->stages.items[0])->first_directive;
    const Directive *directive =
        on_loops ? on_loops : function_plan(lw->plan, function)->first_storage_directive;
    if (directive)
        fail(lw->ir->arena, directive->where,
             "cannot apply %s to '%s'\n  note: it is inlined, so it has no %s\n"
             "  help: give it a place with compute_root or compute_at",
             directive_name(directive->kind), function->name, on_loops ? "loops" : "storage");
}

void inline_pure_funcs(Lowering *lw) {
    CheckKeeper keeper = {.lw = lw};
    for (int i = 0; i < lw->program->order.count; i++) {
        const Function *function = lw->program->order.items[i];
        for (int k = 0; is_realized(lw->plan, function) && k < function->stages.count; k++)
            inline_into(lw, &keeper, function->stages.items[k]);

        if (is_substituted(lw->plan, function))
            check_has_no_directives(lw, function);
    }
}
