// Substitutes the pure Funcs that are not computed anywhere into the stages that are.
//
//     f(x) = src(x) * 2
//     g(x) = f(x) + f(x + 1)    =>    g(x) = src(x) * 2 + src(x + 1) * 2
//
// Leaves the remaining stages folded, over variables that are known to be within INDEX_LIMIT.

#include "analysis/inlining.h"
#include "lower/nest/keep_checks.h"

typedef struct StageInliner {
    Inliner inliner;
    CheckKeeper *keeper;
    ExprList obligations; // that the stage has met (keep_checks.h)
} StageInliner;

static const Stage *substituted_definition(Inliner *inliner, const Function *callee) {
    Plan *plan = ((StageInliner *)inliner)->keeper->lw->plan;
    return is_substituted(plan, callee) ? callee->stages.items[0] : NULL;
}

static void note_node(Inliner *inliner, const Expr *e) {
    StageInliner *own = (StageInliner *)inliner;
    note_obligations(own->keeper, e, &own->obligations);
}

static void inline_into(Lowering *lw, CheckKeeper *keeper, Stage *stage) {
    Ir *ir = lw->ir;
    StageInliner own = {.inliner = {.program = lw->program,
                                    .definition_of = substituted_definition,
                                    .note = note_node,
                                    .limits = stage_inlining_limits},
                        .keeper = keeper};
    Rewriter *rewriter = start_inlining(&own.inliner);
    for (int v = 0; v < stage->variables.count; v++) {
        const Expr **symbol = &stage->variables.items[v].symbol;
        const Expr *limited = make_variable(ir, (*symbol)->symbol->name, 1, interval_of_indices());
        map_put(ir->arena, &rewriter->done, *symbol, limited);
        *symbol = limited;
    }
    if (stage->condition)
        rewrite(rewriter, stage->condition);
    ExprList of_condition = own.obligations;
    own.obligations = (ExprList){0};
    rewrite_stage(rewriter, stage);
    StagePlanList plans = plan_and_branches(lw->plan, stage);
    for (int b = 0; b < plans.count; b++) {
        ExprList margins = plans.items[b]->margins; // which branches share
        plans.items[b]->margins = (ExprList){0};
        for (int i = 0; i < margins.count; i++)
            APPEND(ir->arena, &plans.items[b]->margins, rewrite(rewriter, margins.items[i]));
    }
    const Function *too_large = own.inliner.too_large;
    if (too_large)
        fail(ir->arena, too_large->stages.items[0]->where,
             "inlining '%s' makes an expression too large to compile\n"
             "  help: store some Funcs of the chain, with compute_root or compute_at",
             too_large->name);
    keep_checks(keeper, stage, of_condition, own.obligations);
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
