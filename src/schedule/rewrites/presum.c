// presum: takes the part of a scatter's reduction that goes to one point in a Func of its own.
//
//     f(2 * x + i) += a(k, x) * w(k, i)    =>    g(x, i) += a(k, x) * w(k, i) for k
//       for k, x, i                              f(2 * x + i) += g(x, i) for x, i

#include "algo/translate.h"
#include "analysis/derived.h"
#include "schedule/plan.h"

// Those that the left side uses, and the pure ones.
static VariableSet kept_variables(Ir *ir, const Stage *stage) {
    VariableSet kept = addressing_variables(ir, stage);
    for (int v = 0; v < stage->variables.count; v++)
        kept |= (VariableSet)(stage->variables.items[v].position >= 0) << v;
    return kept;
}

Hazard why_not_presummed(Plan *plan, Stage *stage) {
    Ir *ir = plan->program->ir;
    StagePlan *loops = stage_plan(plan, stage);
    VariableSet kept = kept_variables(ir, stage);
    const Op *merges = find_stage_merges(plan, loops);
    if (!merges || __builtin_popcountll(kept) == stage->variables.count)
        return (Hazard){"it is no +=, *=, min= or max= with a variable that its left side lacks",
                        "give presum to a scatter of sums, as in f.update(0).presum(g)"};
    if (loops->first_directive || stage->is_derived)
        return (Hazard){"its loops have been changed", "give presum first"};
    if (stage->function->reaches_check || stage->function->is_pinned)
        return (Hazard){"it has a checked", "check the value in a Func of its own"};
    for (int v = 0; v < stage->variables.count; v++)
        if ((kept >> v & 1 && is_dependent(&stage->variables.items[v])) ||
            __builtin_popcountll(kept) > SCH_MAX_RANK)
            return (Hazard){"the variables of its left side do not make the box of a Func",
                            "use rfactor"};
    for (int k = 0; k < stage->values.count; k++) {
        Type type = stage->values.items[k]->type;
        Hazard hazard = regrouping_hazard(merges[k], type, false);
        if (plan->math == SCH_MATH_STRICT && is_float(type))
            return (Hazard){"it would regroup a float reduction", "use the repro mode"};
        if (plan->has_factors && plan->math != SCH_MATH_FAST && hazard.note)
            return hazard;
    }
    return (Hazard){0};
}

// The kept variables come first, and are pure. The update has the others too.
static Stage draft_stage(Plan *plan, Stage *original, const Function *sums, bool is_update) {
    Ir *ir = plan->program->ir;
    VariableSet kept = kept_variables(ir, original);
    Draft draft = {
        .stage = {.where = original->where,
                  .has_narrowed_footprints = is_update && original->has_narrowed_footprints}};
    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    for (int pass = 0; pass <= is_update; pass++) {
        for (int v = 0; v < original->variables.count; v++) {
            Variable variable = original->variables.items[v];
            if ((int)(kept >> v & 1) == pass)
                continue;
            const Expr *old = variable.symbol, *own = stage_variable(ir, old->symbol->name);
            if (pass)
                variable.range = (Range){rewrite(&replace, variable.range.begin),
                                         rewrite(&replace, variable.range.end)};
            else
                variable = (Variable){.position = draft.stage.indices.count};
            variable.symbol = own;
            add_stage_variable(ir, &draft, variable, footprint_bounds(original->footprint, v));
            map_put(ir->arena, &replace.done, old, own);
            if (!pass)
                APPEND(ir->arena, &draft.stage.indices, own);
        }
    }
    ExprList at = draft.stage.indices;
    for (int k = 0; is_update && k < original->values.count; k++)
        map_put(ir->arena, &replace.done, stage_target(ir, original, k),
                make_load(ir, sums->members.items[k], at.items, at.count));
    for (int k = 0; k < original->values.count; k++) {
        const Expr *value = original->values.items[k];
        APPEND(ir->arena, &draft.stage.values,
               is_update
                   ? rewrite(&replace, value)
                   : reduction_identity(ir, stage_plan(plan, original)->merges[k], value->type));
    }
    if (is_update && original->condition)
        draft.stage.condition = rewrite(&replace, original->condition);
    return finish_stage(draft, original->footprint.is_live);
}

void apply_presum(Plan *plan, const Directive *directive) {
    Program *program = plan->program;
    Ir *ir = program->ir;
    Stage *stage = find_stage(plan, directive->where, directive->stage);
    Hazard obstacle = why_not_presummed(plan, stage);
    if (obstacle.note)
        fail(ir->arena, directive->where, "cannot presum %s\n  note: %s\n  help: %s",
             stage_name(ir->arena, stage), obstacle.note, obstacle.help);
    check_new_func_name(plan, directive);
    VariableSet kept = kept_variables(ir, stage);
    Function *sums = add_derived_function(program, directive->new_func, directive->where,
                                          __builtin_popcountll(kept), stage->function);
    add_derived_stage(program, sums, draft_stage(plan, stage, sums, false));
    add_derived_stage(program, sums, draft_stage(plan, stage, sums, true));

    Draft scatter = {.stage = {.function = stage->function,
                               .update = stage->update,
                               .where = stage->where,
                               .indices = stage->indices,
                               .is_derived = true}};
    ExprList at = {0};
    for (int v = 0; v < stage->variables.count; v++)
        if (kept >> v & 1)
            APPEND(ir->arena, &at,
                   add_stage_variable(ir, &scatter, stage->variables.items[v],
                                      footprint_bounds(stage->footprint, v)));
    for (int k = 0; k < stage->values.count; k++)
        APPEND(ir->arena, &scatter.stage.values,
               raw_binary(ir, stage_plan(plan, stage)->merges[k], stage_target(ir, stage, k),
                          make_load(ir, sums->members.items[k], at.items, at.count)));
    *stage = finish_stage(scatter, stage->footprint.is_live);
    map_put(ir->arena, &plan->stages, stage, NULL);
}
