// Chooses the Funcs to trace when the user names none.

#include "schedule/plan.h"

#include <sched/inspect.h>

static bool can_be_traced(Plan *plan, const Function *function) {
    for (int i = 0; i < function->stages.count; i++)
        if (stage_plan(plan, function->stages.items[i])->atomic)
            return false;
    // A copy for `old` is made only where it is needed, and a directive would force it.
    return function->is_needed && !function->is_snapshot && !function->is_host &&
           !function->is_check_pass && !is_substituted(plan, function);
}

typedef struct Choice {
    SchSchedule *schedule;
    NameList names;
} Choice;

static void choose_funcs(void *closure) {
    Choice *choice = closure;
    Plan *plan = choice->schedule->plan;
    for (int id = 0; id < plan->program->functions.count; id++) {
        const Function *function = plan->program->functions.items[id];
        if (can_be_traced(plan, function))
            APPEND(&choice->schedule->builder.arena, &choice->names, function->name);
    }
}

void sch_trace_all(SchSchedule *schedule) {
    Choice choice = {.schedule = schedule};
    if (schedule && attempt(&schedule->builder.arena, choose_funcs, &choice))
        for (int i = 0; i < choice.names.count; i++)
            sch_trace(sch_stage(schedule, choice.names.items[i]));
}
