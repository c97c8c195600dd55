// as_update: makes a recurrence of separate problems an ordinary Func, whose one update has a pure
// variable for each axis that counts them. It can then be computed a few problems at a time.
//
//     recurrence s(n in 0..N, t in 0..T)    =>    s(n, t) = 0
//     s(n, t) = s(n, t - 1) + a(n, t)             s(n, t) = s(n, t - 1) + a(n, t) for t in 0..T
//
// Every read still tests the domain and takes the `else` value outside it, so no 0 is ever used.

#include "analysis/derived.h"
#include "analysis/inlining.h"
#include "schedule/rewrites/steps.h"

// The stage with the other Funcs of its cycle written out.
static Stage on_its_own(Plan *plan, const Function *function) {
    const Program *program = plan->program;
    bool *is_in_cycle = NEW_ARRAY(program->ir->arena, bool, program->functions.count);
    for (int id = 0; id < program->functions.count; id++)
        is_in_cycle[id] = function->cycle && program->functions.items[id]->cycle == function->cycle;
    Stage stage = *function->stages.items[0];
    stage.values = (ExprList){0};
    for (int k = 0; k < function->members.count; k++)
        APPEND(program->ir->arena, &stage.values,
               write_out(program, function->stages.items[0]->values.items[k], is_in_cycle).value);
    return stage;
}

VariableSet problem_axes(Plan *plan, const Function *function) {
    const Program *program = plan->program;
    Ir *ir = program->ir;
    Stage stage = on_its_own(plan, function);
    VariableSet axes = ((VariableSet)1 << function->rank) - 1;
    for (int v = 0; v < function->rank; v++) {
        Range range = stage.variables.items[v].range;
        if (is_dependent(&stage.variables.items[v]))
            axes &= ~((VariableSet)1 << v | variables_in(ir, &stage, range.begin) |
                      variables_in(ir, &stage, range.end));
    }
    for (int k = 0; k < stage.values.count; k++) {
        ExprList loads = loads_in(ir, stage.values.items[k]);
        for (int i = 0; i < loads.count; i++) {
            const Function *source = loaded_function(program, loads.items[i]);
            if (source != function && source->cycle && source->cycle == function->cycle)
                return 0;
            for (int d = 0; source == function && d < function->rank; d++)
                if (loads.items[i]->args[d] != stage.indices.items[d])
                    axes &= ~((VariableSet)1 << d);
        }
    }
    return axes;
}

Hazard why_not_an_update(Plan *plan, const Function *function) {
    Hazard obstacle = why_not_a_plain_recurrence(plan, function);
    if (!obstacle.note && !problem_axes(plan, function))
        return (Hazard){"it has no axis along which each point reads only its own problem, or its "
                        "cycle has a sum",
                        "schedule its own loops"};
    return obstacle;
}

// The other Funcs of the cycle become plain readers, so they move behind it.
static void dissolve_cycle(Program *program, Function *function) {
    Function **order = program->order.items;
    int own = program->order.count;
    while (order[--own] != function)
        continue;
    for (int i = own; function->cycle && i-- > 0;) {
        Function *formula = order[i];
        if (formula->cycle != function->cycle)
            continue;
        for (int k = i; k < own; k++)
            order[k] = order[k + 1];
        order[own--] = formula;
        formula->cycle = 0;
    }
    function->cycle = 0;
    function->is_recurrence = function->is_pinned = false;
}

// The footprint with each fixed range in the open, where the compiler can reason about it.
static Region with_plain_ranges(Ir *ir, const Stage *stage, Region footprint) {
    if (!footprint.bounds)
        return footprint;
    Bounds *bounds = COPY_ARRAY(ir->arena, Bounds, footprint.bounds, stage->variables.count);
    for (int v = 0; v < stage->variables.count; v++) {
        Range range = stage->variables.items[v].range;
        if (!is_dependent(&stage->variables.items[v]))
            bounds[v] = (Bounds){fold(ir, range.begin), index_offset(ir, fold(ir, range.end), -1)};
    }
    footprint.bounds = bounds;
    return footprint;
}

void apply_as_update(Plan *plan, const Directive *directive) {
    Program *program = plan->program;
    Ir *ir = program->ir;
    Function *function = find_function(plan, directive->where, directive->stage.func);
    Hazard obstacle = why_not_an_update(plan, function);
    if (obstacle.note)
        fail(ir->arena, directive->where, "cannot make '%s' an update\n  note: %s\n  help: %s",
             function->name, obstacle.note, obstacle.help);
    VariableSet problems = problem_axes(plan, function);
    Stage steps = on_its_own(plan, function);
    steps.footprint = with_plain_ranges(ir, &steps, steps.footprint);
    function->required = function->stored = with_plain_ranges(ir, &steps, function->stored);

    Draft start = {.stage = {.where = steps.where}};
    for (int d = 0; d < function->rank; d++) {
        Variable variable = {stage_variable(ir, steps.indices.items[d]->symbol->name),
                             .position = d};
        add_stage_variable(ir, &start, variable, footprint_bounds(function->stored, d));
        APPEND(ir->arena, &start.stage.indices, variable.symbol);
    }
    for (int k = 0; k < steps.values.count; k++)
        APPEND(ir->arena, &start.stage.values, make_constant(ir, steps.values.items[k]->type, 0));

    Draft update = {.stage = {.where = steps.where,
                              .indices = steps.indices,
                              .values = steps.values,
                              .has_narrowed_footprints = steps.has_narrowed_footprints,
                              .is_derived = true}};
    for (int d = 0; d < function->rank; d++)
        if (problems >> d & 1)
            add_stage_variable(ir, &update, (Variable){steps.indices.items[d], .position = d},
                               footprint_bounds(steps.footprint, d));
    for (int d = 0; d < function->rank; d++)
        if (!(problems >> d & 1))
            add_stage_variable(ir, &update, steps.variables.items[d],
                               footprint_bounds(steps.footprint, d));

    dissolve_cycle(program, function);
    function->stages.count = 0;
    add_stage(program, function, finish_stage(start, function->stored.is_live));
    add_stage(program, function, finish_stage(update, steps.footprint.is_live));
    drop_unread_formulas(plan);
}
