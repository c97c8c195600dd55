// online: runs a group of reductions on each chunk of their axis and merges the chunks, as a
// rewrite of the program.
//
//     m() max= x(j)                    G_m(b) max= x(j)              for j in chunk b
//     e(j) = exp(x(j) - m())           G_e(b, j) = exp(x(j) - G_m(b))
//     l() += e(j)               =>     G_l(b) += G_e(b, j)           for j in chunk b
//                                      G_chunk(b) = {G_m(b), G_l(b)}
//                                      G() = merge(G(), G_chunk(b))  for each b
//                                      m() = G()[0]; l() = G()[1]
//
// Whether the chunks take turns or run in parallel is then a matter of where G_chunk is computed.
// G has every dimension that some reducer has. One that lacks a dimension is repeated along it.

#include "schedule/checks.h"
#include "schedule/rewrites/online_rewrite.h"

#include <math.h>
#include <string.h>

// So that the new Funcs can follow all that any reducer reads.
static Function *move_dependents_last(const Online *online) {
    Program *program = online->program;
    Function **old =
        COPY_ARRAY(online->ir->arena, Function *, program->order.items, program->order.count);
    int count = 0;
    for (int depends = 0; depends < 2; depends++)
        for (int i = 0; i < program->order.count; i++)
            if (online->group.depends[old[i]->id] == depends)
                program->order.items[count++] = old[i];
    return online->group.reducers[0].function;
}

static void refuse_earlier_directives(const Online *online, const Function *function) {
    Plan *plan = online->group.plan;
    const FunctionPlan *own = function_plan(plan, function);
    bool is_scheduled = own->compute || own->first_storage_directive;
    for (int k = 0; k < function->stages.count; k++)
        is_scheduled |= stage_plan(plan, function->stages.items[k])->first_directive != NULL;
    if (is_scheduled)
        refuse_online(&online->group,
                      format(online->ir->arena, "'%s' is already scheduled", function->name),
                      "give online first, and then schedule the Funcs that it makes");
}

static void drop_unused_funcs(const Online *online) {
    const Program *program = online->program;
    bool *is_read = NEW_ARRAY(online->ir->arena, bool, program->functions.count);
    for (int i = program->order.count; i-- > 0;) {
        Function *function = program->order.items[i];
        if (function->is_needed && function->role == SCH_ROLE_INTERMEDIATE &&
            !function->is_pinned && !is_read[function->id]) {
            refuse_earlier_directives(online, function);
            function->is_needed = false;
        }
        FunctionList producers = producers_of(program, function);
        for (int j = 0; function->is_needed && j < producers.count; j++)
            is_read[producers.items[j]->id] = true;
    }
}

static void check_group(Online *online) {
    ReducerGroup *group = &online->group;
    Arena *arena = online->ir->arena;
    for (int i = 0; i < group->count; i++)
        choose_merge(group, &group->reducers[i]);
    for (const Reducer *reducer = group->reducers; reducer < group->reducers + group->count;
         reducer++) {
        refuse_earlier_directives(online, reducer->function);
        if (reducer->function->is_pinned)
            refuse_online(group, why_pinned(arena, reducer->function).note,
                          why_pinned(arena, reducer->function).help);
        const Expr *start = initial_value(online->ir, reducer);
        bool is_nan = is_constant(start) && is_float(start->type) &&
                      isnan(float_value(start->type, start->value));
        if (reducer->is_read && (!is_constant(start) || is_nan))
            refuse_online(group,
                          format(arena,
                                 "others read '%s', and it does not start at a constant number",
                                 reducer->function->name),
                          "start it at one, and combine the other value with it afterwards");
        if (group->plan->math == SCH_MATH_STRICT && is_float(reducer->term->type))
            refuse_online(group,
                          "it would regroup a float reduction, which the strict math mode forbids",
                          "use the repro mode");
        Hazard hazard = regrouping_hazard(reducer->op, start->type, false);
        if (hazard.note && reducer->rule != MERGE_OPERATOR)
            refuse_online(group, hazard.note, "take the sum in f32");
        if (hazard.note && group->plan->math == SCH_MATH_REPRO)
            refuse_online(group, hazard.note, hazard.help);
    }
    check_ranges(group);
}

void apply_online(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Online online = {.group = {.plan = plan, .ir = ir, .directive = directive},
                     .ir = ir,
                     .program = plan->program};
    ReducerGroup *group = &online.group;
    Function *first = find_function(plan, directive->where, directive->stage.func);
    find_stage(plan, directive->where, directive->stage);
    find_group_members(group, first);
    if (strcmp(group->axis->symbol->name, directive->loops.items[0]) != 0)
        refuse_online(group, "that is not its reduction variable",
                      format(ir->arena, "name '%s'", group->axis->symbol->name));
    check_group(&online);

    online.size = evaluate_chunk_size(plan, directive);
    online.chunk = stage_variable(ir, directive->loops.items[1]);
    online.has_tally = group->condition || (group->range.begin->flags | group->range.end->flags) &
                                               (HAS_LOAD | HAS_CHECK);
    find_group_regions(&online);
    online.next = move_dependents_last(&online);
    for (int i = 0; i < group->count; i++)
        add_chunk_reduction(&online, &group->reducers[i]);
    read_back(&online, add_merge(&online, add_chunk_results(&online)));
    drop_unused_funcs(&online);
}
