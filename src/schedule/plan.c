// A plan's records of stages and Funcs, and finding them by name.

#include "schedule/plan.h"

enum { MAX_LISTED_NAMES = 20 };

static Arena *plan_arena(const Plan *plan) {
    return plan->program->ir->arena;
}

Loop *new_loop(Arena *arena, StagePlan *stage, Loop shape) {
    shape.id = stage->all.count;
    APPEND(arena, &stage->all, COPY_ARRAY(arena, Loop, &shape, 1));
    return LAST(stage->all);
}

StagePlan *stage_plan(Plan *plan, Stage *stage) {
    Arena *arena = plan_arena(plan);
    StagePlan *result = map_get(&plan->stages, stage);
    if (result)
        return result;
    result = NEW(arena, StagePlan);
    result->stage = stage;
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        Loop loop = {.name = variable->symbol->symbol->name,
                     .variables = (VariableSet)1 << v,
                     .is_reduction = variable->position < 0 && !stage->function->is_recurrence};
        APPEND(arena, &result->loops, new_loop(arena, result, loop));
    }
    map_put(arena, &plan->stages, stage, result);
    return result;
}

FunctionPlan *function_plan(Plan *plan, const Function *function) {
    FunctionPlan *result = map_get(&plan->functions, function);
    if (!result) {
        result = NEW(plan_arena(plan), FunctionPlan);
        map_put(plan_arena(plan), &plan->functions, function, result);
        // Within a cycle, the root is too early.
        if (function->cycle && !function->is_recurrence && has_updates(function)) {
            Directive by_default = {.kind = DIRECTIVE_INLINE, .where = function->where};
            result->compute = COPY_ARRAY(plan_arena(plan), Directive, &by_default, 1);
        }
    }
    return result;
}

// Consumers come first, so one sweep is enough.
const bool *functions_in_phase(Plan *plan, bool is_ahead_phase, bool counts_check_passes) {
    const Program *program = plan->program;
    bool *is_used = NEW_ARRAY(program->ir->arena, bool, program->functions.count);
    for (int i = program->order.count; i-- > 0;) {
        const Function *function = program->order.items[i];
        bool always_runs =
            function->role == SCH_ROLE_OUTPUT || function->role == SCH_ROLE_STATE ||
            (function->is_pinned && (counts_check_passes || !function->is_check_pass));
        if (is_ahead(plan, function))
            is_used[function->id] = is_ahead_phase;
        else if (always_runs)
            is_used[function->id] = !is_ahead_phase;
        FunctionList producers =
            is_used[function->id] ? producers_of(program, function) : (FunctionList){0};
        for (int j = 0; j < producers.count; j++)
            is_used[producers.items[j]->id] = true;
    }
    return is_used;
}

Function *find_function(const Plan *plan, Where where, const char *name) {
    Arena *arena = plan_arena(plan);
    const Program *program = plan->program;
    Function *function = map_get_name(&program->functions_by_name, name);
    function = function && function->is_host ? NULL : function;
    if (function && function->joined_into)
        fail(
            arena, where,
            "cannot schedule '%s': it has been joined with others\n  help: schedule the tuple '%s'",
            name, function->joined_into->name);
    if (function && !function->is_needed)
        fail(arena, where,
             "cannot schedule '%s': no output uses it\n  help: remove its directives, or make it "
             "an output",
             name);
    if (function)
        return function;
    if (find_branch(plan, name))
        fail(arena, where,
             "'%s' is a branch, which only takes directives on its loops\n  help: name the Func "
             "'%s'",
             name, find_branch(plan, name)->stage->function->name);
    NameList names = {0};
    for (int i = 0; i < program->order.count && names.count <= MAX_LISTED_NAMES; i++)
        if (program->order.items[i]->is_needed && !program->order.items[i]->is_check_pass &&
            !program->order.items[i]->is_host)
            APPEND(arena, &names,
                   names.count < MAX_LISTED_NAMES ? program->order.items[i]->name : "...");
    fail(arena, where, "the pipeline has no Func named '%s'\n  help: it has %s", name,
         join_names(arena, names));
}

Stage *find_stage(const Plan *plan, Where where, StageName name) {
    Arena *arena = plan_arena(plan);
    const Function *function = find_function(plan, where, name.func);
    NameList stages = {0};
    for (int i = 0; i < function->stages.count; i++) {
        if (function->stages.items[i]->update == name.update)
            return function->stages.items[i];
        APPEND(arena, &stages, stage_name(arena, function->stages.items[i]));
    }
    if (function->role == SCH_ROLE_INPUT)
        fail(arena, where,
             "'%s' is an input, so it has no loops\n  help: cache_read makes a copy that can be "
             "scheduled",
             name.func);
    fail(arena, where, "'%s' has no %s\n  help: its stages are: %s", name.func,
         name.update == SCH_PURE ? "pure definition" : format(arena, "update(%d)", name.update),
         join_names(arena, stages));
}

StagePlan *find_stage_plan(Plan *plan, Where where, StageName name) {
    StagePlan *branch = name.update == SCH_PURE ? find_branch(plan, name.func) : NULL;
    return branch ? branch : stage_plan(plan, find_stage(plan, where, name));
}

const char *plan_name(Arena *arena, const StagePlan *stage) {
    return stage->branch ? format(arena, "the branch %s", stage->branch->new_func)
                         : stage_name(arena, stage->stage);
}

NameList loop_names(Arena *arena, const StagePlan *stage) {
    NameList names = {0};
    for (int i = 0; i < stage->loops.count; i++)
        APPEND(arena, &names, stage->loops.items[i]->name);
    return names;
}

int find_loop(const Plan *plan, const StagePlan *stage, Where where, const char *name) {
    Arena *arena = plan_arena(plan);
    NameList names = loop_names(arena, stage);
    int position = find_name(names, name);
    if (position < 0)
        fail(arena, where, "%s has no loop '%s'\n  help: its loops are: %s",
             plan_name(arena, stage), name, join_names(arena, names));
    return position;
}

void refuse_on_callers_buffer(Arena *arena, const Directive *directive, const Function *function) {
    static const char *const reasons[] = {
        [SCH_ROLE_INPUT] = "it is an input\n  help: cache_read makes a copy that can be scheduled",
        [SCH_ROLE_OUTPUT] = "an output is computed at the root, in the caller's buffer\n  help: "
                            "cache_write moves its work to a Func that can be scheduled",
        [SCH_ROLE_STATE] = "state is updated at the root, in the caller's buffer\n  help: compute "
                           "the update's value in a Func of its own, and schedule that"};
    fail(arena, directive->where, "cannot apply %s to '%s': %s", directive_name(directive->kind),
         function->name, reasons[function->role]);
}

bool is_substituted(Plan *plan, const Function *function) {
    const Directive *placement = function_plan(plan, function)->compute;
    return is_lazy(function) && (!placement || placement->kind == DIRECTIVE_INLINE);
}

bool is_realized(Plan *plan, const Function *function) {
    return function->is_needed && function->role != SCH_ROLE_INPUT &&
           !is_substituted(plan, function);
}

bool has_skew(const StagePlan *stage) {
    for (int t = 0; t < stage->transforms.count; t++)
        if (stage->transforms.items[t].kind == TRANSFORM_SKEW)
            return true;
    return false;
}

bool has_pad_tail(const StagePlan *stage) {
    for (int t = 0; t < stage->transforms.count; t++)
        if (stage->transforms.items[t].directive->tail == SCH_TAIL_PAD)
            return true;
    return false;
}

bool is_ahead(Plan *plan, const Function *function) {
    const Directive *compute = function_plan(plan, function)->compute;
    return compute && compute->kind == DIRECTIVE_COMPUTE_AHEAD;
}

void apply_placement(Plan *plan, const Directive *directive) {
    Arena *arena = plan_arena(plan);
    const Function *function = find_function(plan, directive->where, directive->stage.func);
    if (function->role == SCH_ROLE_INPUT ||
        (function->role != SCH_ROLE_INTERMEDIATE && directive->kind != DIRECTIVE_COMPUTE_ROOT))
        refuse_on_callers_buffer(arena, directive, function);
    function_plan(plan, function)->compute = directive;
}
