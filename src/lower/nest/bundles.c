// Makes the Funcs that share loops neighbours in the program's order, and orders their stages.

#include "lower/nest/shared_loops.h"

static Bundle *bundle_of(Lowering *lw, const Function *function) {
    return (Bundle *)function_plan(lw->plan, function)->bundle;
}

static void join(Lowering *lw, Bundle *bundle, const Function *function) {
    const Bundle *earlier = bundle_of(lw, function);
    FunctionList joining = earlier ? earlier->functions : (FunctionList){&function, 1, 1};
    for (int i = 0; earlier != bundle && i < joining.count; i++) {
        APPEND(lw->ir->arena, &bundle->functions, joining.items[i]);
        function_plan(lw->plan, joining.items[i])->bundle = bundle;
    }
}

typedef enum Progress { UNSEEN, WAITING, PLACED } Progress;

typedef struct Sorter {
    Lowering *lw;
    Function **old_order;
    Progress *progress; // by Function.id
    bool *is_early;     // by Function.id: it is a snapshot, or comes before one
    int placed;
    const Bundle *latest; // of those that are waiting
} Sorter;

// A bundle or a cycle moves as one.
static FunctionList group_of(const Sorter *sorter, const Function *function) {
    Lowering *lw = sorter->lw;
    const Bundle *bundle = bundle_of(lw, function);
    FunctionList group = {0};
    for (int i = 0; (bundle || function->cycle) && i < lw->program->order.count; i++) {
        const Function *other = sorter->old_order[i];
        if (bundle ? bundle_of(lw, other) == bundle : other->cycle == function->cycle)
            APPEND(lw->ir->arena, &group, other);
    }
    if (!group.count)
        APPEND(lw->ir->arena, &group, function);
    return group;
}

// What has to be placed before a Func. Snapshots, and the copies through which they read, see a
// state as it was, so they come before the state and not after it.
static FunctionList predecessors_of(const Sorter *sorter, const Function *function) {
    const Program *program = sorter->lw->program;
    FunctionList producers = producers_of(program, function), before = {0};
    for (int i = 0; i < producers.count; i++)
        if (!sorter->is_early[function->id] || producers.items[i]->role != SCH_ROLE_STATE)
            APPEND(sorter->lw->ir->arena, &before, producers.items[i]);
    for (int i = 0; function->role == SCH_ROLE_STATE && i < program->order.count; i++)
        if (sorter->old_order[i]->is_snapshot)
            APPEND(sorter->lw->ir->arena, &before, sorter->old_order[i]);
    return before;
}

static void place_after_producers(Sorter *sorter, const Function *function) {
    Lowering *lw = sorter->lw;
    if (sorter->progress[function->id] == PLACED)
        return;
    if (sorter->progress[function->id] == WAITING && sorter->latest) // only a bundle closes a loop
        refuse_sharing(
            lw->ir->arena, sorter->latest->directive,
            format(lw->ir->arena, "'%s' must be whole before one of them starts", function->name),
            "share loops between Funcs that do not read each other; for a producer, use "
            "compute_at");
    FunctionList group = group_of(sorter, function);
    Bundle *bundle = bundle_of(lw, function);
    const Bundle *outer = sorter->latest;
    sorter->latest = bundle ? bundle : outer;
    for (int i = 0; i < group.count; i++)
        sorter->progress[group.items[i]->id] = WAITING;
    for (int i = 0; i < group.count; i++) {
        FunctionList before = predecessors_of(sorter, group.items[i]);
        for (int j = 0; j < before.count; j++)
            if (!function->cycle || before.items[j]->cycle != function->cycle)
                place_after_producers(sorter, before.items[j]);
    }
    for (int i = 0; i < group.count; i++) {
        sorter->progress[group.items[i]->id] = PLACED;
        lw->program->order.items[sorter->placed++] = (Function *)group.items[i];
    }
    if (bundle)
        bundle->functions = group;
    sorter->latest = outer;
}

// Whether all the earlier stages of its Func have run, or share its loops.
static bool is_ready(Plan *plan, const StagePlan *stage, const Map *done) {
    const Function *function = stage->stage->function;
    for (int k = 0; function->stages.items[k] != stage->stage; k++) {
        const StagePlan *earlier = stage_plan(plan, function->stages.items[k]);
        if (!map_get(done, earlier) && !(earlier->host && earlier->host == stage->host))
            return false;
    }
    return true;
}

static bool try_step(Lowering *lw, Bundle *bundle, StagePlan *stage, Map *done) {
    StagePlanList together = stage->host ? stage->host->members : (StagePlanList){&stage, 1, 1};
    for (int i = 0; i < together.count; i++)
        if (map_get(done, stage) || !is_ready(lw->plan, together.items[i], done))
            return false;
    for (int i = 0; i < together.count; i++)
        map_add(lw->ir->arena, done, together.items[i]);
    APPEND(lw->ir->arena, &bundle->steps, stage->host ? stage->host : stage);
    return true;
}

static void order_steps(Lowering *lw, Bundle *bundle) {
    Map done = {0};
    const StagePlan *waiting = NULL;
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        waiting = NULL;
        for (int i = 0; i < bundle->functions.count; i++) {
            const Function *function = bundle->functions.items[i];
            for (int k = 0; k < function->stages.count; k++) {
                StagePlan *stage = stage_plan(lw->plan, function->stages.items[k]);
                has_moved |= try_step(lw, bundle, stage, &done);
                waiting = stage->host && !map_get(&done, stage) ? stage : waiting;
            }
        }
    }
    if (waiting)
        refuse_sharing(
            lw->ir->arena, sharing_directive(waiting),
            "that would change the order of a Func's own stages",
            "pair the stages in their order, and leave none out between two of one Func");
}

void make_bundles(Lowering *lw, StagePlanList hosts) {
    Arena *arena = lw->ir->arena;
    Program *program = lw->program;
    for (int i = 0; i < hosts.count; i++) {
        Bundle *bundle = NEW(arena, Bundle);
        bundle->directive = hosts.items[i]->first_directive;
        for (int m = 0; m < hosts.items[i]->members.count; m++)
            join(lw, bundle, hosts.items[i]->members.items[m]->stage->function);
    }
    Sorter sorter = {.lw = lw,
                     .old_order =
                         COPY_ARRAY(arena, Function *, program->order.items, program->order.count),
                     .progress = NEW_ARRAY(arena, Progress, program->functions.count),
                     .is_early = NEW_ARRAY(arena, bool, program->functions.count)};
    bool is_early = false;
    for (int i = program->order.count; i-- > 0;) {
        is_early |= sorter.old_order[i]->is_snapshot;
        sorter.is_early[sorter.old_order[i]->id] = is_early;
    }
    for (int i = 0; i < program->order.count; i++)
        place_after_producers(&sorter, sorter.old_order[i]);
    for (int i = 0; i < program->order.count; i++) {
        Bundle *bundle = bundle_of(lw, program->order.items[i]);
        if (bundle && !bundle->steps.count)
            order_steps(lw, bundle);
    }
}
