// The branches that `specialize` makes when it is given a name. Each is one more plan for the
// loops of a stage.

#include "schedule/plan.h"

StagePlan *find_branch(const Plan *plan, const char *name) {
    return name ? map_get_name(&plan->branches, name) : NULL;
}

void add_branch(Plan *plan, const StagePlan *stage, const Directive *specialize) {
    Arena *arena = plan->program->ir->arena;
    check_new_func_name(plan, specialize);
    StagePlan *branch = NEW(arena, StagePlan);
    *branch = (StagePlan){.stage = stage->stage,
                          .first_directive = specialize,
                          .last_reordering = stage->last_reordering,
                          .atomic = stage->atomic,
                          .branch = specialize};
    Loop **copies = NEW_ARRAY(arena, Loop *, stage->all.count);
    for (int id = 0; id < stage->all.count; id++)
        copies[id] = new_loop(arena, branch, *stage->all.items[id]);
    for (int i = 0; i < stage->loops.count; i++)
        APPEND(arena, &branch->loops, copies[stage->loops.items[i]->id]);
    for (int t = 0; t < stage->transforms.count; t++) {
        Transform transform = stage->transforms.items[t];
        transform.whole = copies[transform.whole->id];
        transform.outer = copies[transform.outer->id];
        transform.inner = copies[transform.inner->id];
        APPEND(arena, &branch->transforms, transform);
    }
    for (int i = 0; i < stage->prefetches.count; i++)
        APPEND(arena, &branch->prefetches, stage->prefetches.items[i]);
    map_put_name(arena, &plan->branches, specialize->new_func, branch);
}

StagePlanList plan_and_branches(Plan *plan, Stage *stage) {
    Arena *arena = plan->program->ir->arena;
    StagePlanList all = {0};
    APPEND(arena, &all, stage_plan(plan, stage));
    for (int i = 0; i < all.count; i++) {
        DirectiveList specializations = all.items[i]->specializations;
        for (int k = 0; k < specializations.count; k++)
            if (specializations.items[k]->new_func)
                APPEND(arena, &all, find_branch(plan, specializations.items[k]->new_func));
    }
    return all;
}
