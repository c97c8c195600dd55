// polyphase: moves a reduction to a Func that has one of its dimensions in two parts.
//
//     f(x) += a(x / 2 - k) * w(x % 2 + 2 * k)    =>    g(phase, x) += a(x - k) * w(phase + 2 * k)
//                                                      f(x) = g(x % 2, x / 2)
//
// The new Func's box may have part of a period too much at each end, which guards leave out.

#include "analysis/derived.h"
#include "schedule/plan.h"

typedef struct Phasing {
    Plan *plan;
    const Directive *directive;
    const Function *function;
    int dimension;
    int64_t period;
    Function *phased;
} Phasing;

Hazard why_not_phased(Plan *plan, const Function *function, int dimension) {
    Ir *ir = plan->program->ir;
    if (function->role == SCH_ROLE_STATE || function->stages.count != 2 ||
        !keeps_to_its_point(ir, function) || dimension >= function->rank)
        return (Hazard){"that is not a pure variable of a reduction with one update",
                        "split its loop instead"};
    if (function->reaches_check || function->is_pinned)
        return (Hazard){"it has a checked", "check the value in a Func of its own"};
    if (function->rank == SCH_MAX_RANK)
        return (Hazard){"it has as many dimensions as a Func can", "split its loop instead"};
    Stage *start = function->stages.items[0], *update = function->stages.items[1];
    if (stage_plan(plan, start)->first_directive || stage_plan(plan, update)->first_directive)
        return (Hazard){"its loops have been changed", "give polyphase first"};
    bool is_used = start->guards.count > 0;
    for (int k = 0; k < start->values.count; k++)
        is_used |= uses(ir, start->values.items[k], start->variables.items[dimension].symbol);
    for (int v = function->rank; v < update->variables.count; v++)
        is_used |= is_dependent(&update->variables.items[v]);
    return is_used ? (Hazard){"its first value depends on that variable, or a range is not fixed",
                              "add that value afterwards, and put the range's limits in an if"}
                   : (Hazard){0};
}

static void add_guards(const Phasing *phasing, Stage *stage, const Expr *whole, Bounds bounds) {
    Ir *ir = phasing->plan->program->ir;
    const Expr *period = index_constant(ir, phasing->period);
    if (!is_constant_value(index_mod(ir, bounds.lo, period), 0))
        APPEND(ir->arena, &stage->guards, index_sub(ir, whole, bounds.lo));
    if (!is_constant_value(index_mod(ir, index_offset(ir, bounds.hi, 1), period), 0))
        APPEND(ir->arena, &stage->guards, index_sub(ir, bounds.hi, whole));
}

static void add_phased_stage(const Phasing *phasing, const Stage *original) {
    Ir *ir = phasing->plan->program->ir;
    const Expr *period = index_constant(ir, phasing->period), *whole = NULL;
    Draft draft = {.stage = {.where = original->where,
                             .has_narrowed_footprints = original->has_narrowed_footprints,
                             .is_derived = true}};
    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    Variable own = {stage_variable(ir, phasing->directive->loops.items[1]), .may_overshoot = true};
    const Expr *phase = add_stage_variable(
        ir, &draft, own, (Bounds){index_constant(ir, 0), index_offset(ir, period, -1)});
    APPEND(ir->arena, &draft.stage.indices, phase);
    for (int v = 0; v < original->variables.count; v++) {
        Variable variable = original->variables.items[v];
        Bounds bounds = footprint_bounds(original->footprint, v);
        if (v == phasing->dimension) {
            variable.symbol = stage_variable(ir, variable.symbol->symbol->name);
            variable.may_overshoot = true;
            whole = index_add(ir, index_mul(ir, variable.symbol, period), phase);
            map_put(ir->arena, &replace.done, original->variables.items[v].symbol, whole);
            if (bounds.lo && original->update != SCH_PURE)
                add_guards(phasing, &draft.stage, whole, bounds);
            if (bounds.lo)
                bounds =
                    (Bounds){index_div(ir, bounds.lo, period), index_div(ir, bounds.hi, period)};
        }
        variable.position += variable.position >= 0;
        add_stage_variable(ir, &draft, variable, bounds);
        if (variable.position >= 0)
            APPEND(ir->arena, &draft.stage.indices, variable.symbol);
    }
    for (int k = 0; original->update != SCH_PURE && k < original->values.count; k++)
        map_put(ir->arena, &replace.done, stage_target(ir, original, k),
                make_load(ir, phasing->phased->members.items[k], draft.stage.indices.items,
                          draft.stage.indices.count));
    for (int i = 0; i < original->guards.count; i++)
        APPEND(ir->arena, &draft.stage.guards, rewrite(&replace, original->guards.items[i]));
    for (int k = 0; k < original->values.count; k++)
        APPEND(ir->arena, &draft.stage.values, rewrite(&replace, original->values.items[k]));
    draft.stage.condition = original->condition ? rewrite(&replace, original->condition) : NULL;
    add_derived_stage(phasing->plan->program, phasing->phased,
                      finish_stage(draft, original->footprint.is_live));
}

void apply_polyphase(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Function *function = find_function(plan, directive->where, directive->stage.func);
    Stage *named = find_stage(plan, directive->where, directive->stage);
    Phasing phasing = {
        plan, directive, function,
        find_loop(plan, stage_plan(plan, named), directive->where, directive->loops.items[0]),
        .period = evaluate_factor(plan, directive->factors[0], directive)};
    Hazard obstacle = why_not_phased(plan, function, phasing.dimension);
    for (int k = 0; !obstacle.note && k < function->stages.count; k++)
        if (find_name(loop_names(ir->arena, stage_plan(plan, function->stages.items[k])),
                      directive->loops.items[1]) >= 0)
            obstacle =
                (Hazard){"it already has a variable of the new one's name", "choose another name"};
    if (obstacle.note)
        fail(ir->arena, directive->where,
             "cannot take '%s' of '%s' in phases\n  note: %s\n  help: %s",
             directive->loops.items[0], function->name, obstacle.note, obstacle.help);
    check_new_func_name(plan, directive);
    phasing.phased = add_derived_function(plan->program, directive->new_func, directive->where,
                                          function->rank + 1, function);
    for (int k = 0; k < function->stages.count; k++)
        add_phased_stage(&phasing, function->stages.items[k]);

    Stage *start = function->stages.items[0];
    const Expr *indices[SCH_MAX_RANK], *period = index_constant(ir, phasing.period),
                                       *whole = start->indices.items[phasing.dimension];
    indices[0] = index_mod(ir, whole, period);
    for (int d = 0; d < function->rank; d++)
        indices[d + 1] =
            d == phasing.dimension ? index_div(ir, whole, period) : start->indices.items[d];
    for (int k = 0; k < start->values.count; k++)
        start->values.items[k] =
            make_load(ir, phasing.phased->members.items[k], indices, function->rank + 1);
    function->stages.count = 1;
}
