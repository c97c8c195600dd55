// Finds the stages that compute_with joins, judges their loops, and makes their hosts.

#include "lower/nest/shared_loops.h"

#include <string.h>

void refuse_sharing(Arena *arena, const Directive *directive, const char *note, const char *help) {
    fail(arena, directive->where,
         "cannot compute '%s' with '%s' down to loop '%s'\n  note: %s\n  help: %s",
         directive->stage.func, directive->consumer.func, directive->loops.items[0], note, help);
}

const Directive *sharing_directive(const StagePlan *member) {
    return member->compute_with ? member->compute_with : member->host->first_directive;
}

static void check_member(Plan *plan, const StagePlan *member, const Directive *directive) {
    Arena *arena = plan->program->ir->arena;
    const Function *function = member->stage->function;
    const Directive *place = function_plan(plan, function)->compute;
    if (function->cycle)
        refuse_sharing(arena, directive,
                       format(arena, "'%s' is in the cycle of a recurrence", function->name),
                       "join the Funcs in one tuple");
    if (function->is_snapshot)
        refuse_sharing(
            arena, directive,
            format(arena, "'%s' must be whole before any other Func starts", function->name),
            "leave it by itself");
    if (is_substituted(plan, function) || (place && place->kind == DIRECTIVE_INLINE))
        refuse_sharing(arena, directive, format(arena, "'%s' is inlined", function->name),
                       "give it a place with compute_root or compute_at");
    if (plan_and_branches(plan, member->stage).count > 1)
        refuse_sharing(arena, directive,
                       format(arena, "%s has branches", stage_name(arena, member->stage)),
                       "use specialize without a name");
}

static const Transform *maker_of(const StagePlan *plan, const Loop *loop) {
    for (int t = 0; t < plan->transforms.count; t++) {
        const Transform *transform = &plan->transforms.items[t];
        if (transform->kind == TRANSFORM_FUSE
                ? transform->whole == loop
                : transform->inner == loop ||
                      (transform->kind == TRANSFORM_SPLIT && transform->outer == loop))
            return transform;
    }
    return NULL;
}

// Whether the stage touches its own Func only at the value that this pure variable has.
static bool keeps_to_variable(Ir *ir, const Stage *stage, const Variable *variable) {
    ExprList loads = stage_loads_of(ir, stage, stage->function);
    for (int i = 0; variable->position >= 0 && i < loads.count; i++)
        if (loads.items[i]->args[variable->position] != variable->symbol)
            return false;
    return variable->position >= 0;
}

// Whether equal counts of two stages' loops mean the same part of their one Func, which no other
// count touches.
static bool are_alike(Plan *plan, const StagePlan *const stages[2], const Loop *a, const Loop *b) {
    const Transform *x = maker_of(stages[0], a), *y = maker_of(stages[1], b);
    if (!x && !y) {
        const Variable *u = &stages[0]->stage->variables.items[a->id],
                       *v = &stages[1]->stage->variables.items[b->id];
        return u->position == v->position &&
               keeps_to_variable(plan->program->ir, stages[0]->stage, u) &&
               keeps_to_variable(plan->program->ir, stages[1]->stage, v);
    }
    if (!x || !y || x->kind != y->kind || x->kind == TRANSFORM_SKEW)
        return false;
    if (x->kind == TRANSFORM_FUSE)
        return are_alike(plan, stages, x->outer, y->outer) &&
               are_alike(plan, stages, x->inner, y->inner);
    return (x->outer == a) == (y->outer == b) && x->directive->tail != SCH_TAIL_SHIFT &&
           transform_factor(plan, x) == transform_factor(plan, y) &&
           are_alike(plan, stages, x->whole, y->whole);
}

static void check_loops_match(Plan *plan, const StagePlan *a, const StagePlan *b, int count) {
    Arena *arena = plan->program->ir->arena;
    const Directive *directive = sharing_directive(b);
    for (int i = 0; i < count; i++) {
        const Loop *x = a->loops.items[i], *y = i < b->loops.count ? b->loops.items[i] : NULL;
        if (!y || strcmp(x->name, y->name) != 0)
            refuse_sharing(
                arena, directive,
                format(arena, "the loops of %s are: %s; those of %s are: %s",
                       stage_name(arena, a->stage), join_names(arena, loop_names(arena, a)),
                       stage_name(arena, b->stage), join_names(arena, loop_names(arena, b))),
                "give both the same outer loops, in the same order");
        if (x->kind != y->kind || x->gpu != y->gpu || (x->gpu && x->axis != y->axis))
            refuse_sharing(arena, directive,
                           format(arena, "loop '%s' is of a different kind in each", x->name),
                           "give it the same directive in both stages");
        if (x->kind == LOOP_VECTOR || x->gpu == GPU_LANES || x->replicas || y->replicas ||
            instruction_of(x) || instruction_of(y))
            refuse_sharing(arena, directive, format(arena, "loop '%s' runs in lanes", x->name),
                           "share only the loops outside it");
        if (a->stage->function == b->stage->function &&
            (x->gpu || !are_alike(plan, (const StagePlan *[]){a, b}, x, y)))
            refuse_sharing(arena, directive,
                           format(arena,
                                  "in an iteration of '%s', the later stage could meet points that "
                                  "the earlier has not finished",
                                  x->name),
                           "share CPU loops over pure variables, split in the same way and without "
                           "the shift tail");
    }
}

// The host takes over the kinds of the shared loops.
static void make_host_loops(Lowering *lw, StagePlan *host) {
    Arena *arena = lw->ir->arena;
    const StagePlan *first = host->members.items[0];
    const Directive *directive = host->first_directive;
    int count = find_loop(lw->plan, first, directive->where, directive->loops.items[0]) + 1;
    for (int m = 0; m < host->members.count; m++) {
        const StagePlan *member = host->members.items[m];
        check_member(lw->plan, member, sharing_directive(member));
        if (strcmp(sharing_directive(member)->loops.items[0], directive->loops.items[0]) != 0)
            refuse_sharing(arena, member->compute_with,
                           format(arena, "these stages already share loops down to '%s'",
                                  directive->loops.items[0]),
                           "name the same loop");
        for (int earlier = 0; earlier < m; earlier++)
            check_loops_match(lw->plan, host->members.items[earlier], member, count);
    }
    host->stage = NEW(arena, Stage);
    *host->stage = (Stage){.function = first->stage->function,
                           .update = first->stage->update,
                           .where = directive->where};
    for (int i = 0; i < count; i++) {
        Loop shape = *first->loops.items[i];
        APPEND(arena, &host->stage->variables,
               (Variable){.symbol = stage_variable(lw->ir, shape.name), .position = i});
        shape.variables = (VariableSet)1 << i;
        shape.is_reduction = false;
        APPEND(arena, &host->loops, new_loop(arena, host, shape));
        for (int m = 0; m < host->members.count; m++) {
            Loop *own = host->members.items[m]->loops.items[i];
            own->kind = LOOP_SERIAL;
            own->gpu = GPU_NONE;
            own->kind_directive = NULL;
            host->members.items[m]->shared_loops = count;
        }
    }
}

// The one stage of its group that has no compute_with of its own.
static StagePlan *leader_of(const Map *leaders, StagePlan *plan) {
    while (map_get(leaders, plan))
        plan = map_get(leaders, plan);
    return plan;
}

void share_loops(Lowering *lw) {
    Arena *arena = lw->ir->arena;
    StagePlanList stages = {0}, hosts = {0};
    for (int i = 0; i < lw->program->order.count; i++) {
        const Function *function = lw->program->order.items[i];
        for (int k = 0; function->is_needed && k < function->stages.count; k++)
            APPEND(arena, &stages, stage_plan(lw->plan, function->stages.items[k]));
    }
    Map leaders = {0}; // a stage to one that it joins
    for (int i = 0; i < stages.count; i++) {
        const Directive *directive = stages.items[i]->compute_with;
        if (!directive)
            continue;
        StagePlan *leader =
            leader_of(&leaders, find_stage_plan(lw->plan, directive->where, directive->consumer));
        if (leader == leader_of(&leaders, stages.items[i]))
            refuse_sharing(arena, directive, "they are one stage, or share their loops already",
                           "leave it out");
        map_put(arena, &leaders, stages.items[i], leader);
    }
    for (int i = 0; i < stages.count; i++) {
        StagePlan *leader = leader_of(&leaders, stages.items[i]);
        if (leader == stages.items[i] || leader->host)
            continue;
        APPEND(arena, &hosts, leader->host = NEW(arena, StagePlan));
        leader->host->first_directive = stages.items[i]->compute_with;
    }
    for (int i = 0; i < stages.count; i++) {
        StagePlan *host = stages.items[i]->host = leader_of(&leaders, stages.items[i])->host;
        if (host)
            APPEND(arena, &host->members, stages.items[i]);
    }
    for (int i = 0; i < hosts.count; i++)
        make_host_loops(lw, hosts.items[i]);
    if (hosts.count)
        make_bundles(lw, hosts);
}
