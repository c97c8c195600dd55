#include "auto/scheduler.h"

#include "schedule/plan.h"

#include <sched/text.h>
#include <stdlib.h>
#include <string.h>

int64_t chosen(const Scheduler *scheduler, const char *func, const char *aspect,
               int64_t otherwise) {
    size_t length = strlen(func);
    for (int i = 0; i < scheduler->choices.count; i++) {
        const char *name = scheduler->choices.items[i].name;
        if (strncmp(name, func, length) == 0 && name[length] == '.' &&
            strcmp(name + length + 1, aspect) == 0)
            return scheduler->choices.items[i].value;
    }
    return otherwise;
}

static int compare_values(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

int64_t decide(Scheduler *scheduler, const char *func, const char *aspect, int64_t best,
               const int64_t *values, int count) {
    if (!scheduler->offers_choices)
        return best;
    Arena *arena = scheduler->arena;
    int64_t *sorted = NEW_ARRAY(arena, int64_t, count + 1),
            wanted = chosen(scheduler, func, aspect, best);
    memcpy(sorted, values, (size_t)count * sizeof *sorted);
    sorted[count] = best;
    qsort(sorted, (size_t)count + 1, sizeof *sorted, compare_values);
    Decision decision = {format(arena, "%s.%s", func, aspect), sorted, .taken = best};
    for (int i = 0; i <= count; i++) {
        decision.taken = sorted[i] == wanted ? wanted : decision.taken;
        if (i == 0 || sorted[i] != sorted[decision.count - 1])
            sorted[decision.count++] = sorted[i];
    }

    // A pipeline may be planned more than once.
    const int *position = map_get_name(&scheduler->decision_positions, decision.name);
    if (position) {
        scheduler->decisions.items[*position] = decision;
    } else if (decision.count > 1) {
        map_put_name(arena, &scheduler->decision_positions, decision.name,
                     COPY_ARRAY(arena, int, &scheduler->decisions.count, 1));
        APPEND(arena, &scheduler->decisions, decision);
        APPEND(arena, &scheduler->decision_funcs,
               format(arena, "%.*s", (int)strcspn(func, "."), func));
    }
    return decision.taken;
}

static void release_schedule(void *schedule) {
    sch_schedule_free(schedule);
}

const char loop_directives_name[] = "the automatic schedule",
           rewrites_name[] = "the automatic rewrites";

SchError add_directives(Scheduler *scheduler, const char *name, const char *text) {
    SchSchedule *longer = sch_schedule_copy(scheduler->schedule);
    arena_defer(scheduler->arena, release_schedule, longer);
    sch_parse_schedule(longer, name, text, strlen(text));
    const char *error = sch_schedule_error(longer);
    if (!longer || (error && strcmp(error, out_of_memory) == 0))
        arena_abandon(scheduler->arena, out_of_memory);
    if (!error)
        scheduler->schedule = longer;
    return sch_schedule_error_parts(longer);
}

bool try_directives(Scheduler *scheduler, const char *text) {
    return scheduler->checks_each_rewrite ? try_checked_directives(scheduler, text)
                                          : !add_directives(scheduler, rewrites_name, text).message;
}

SchError find_refusal(Scheduler *scheduler) {
    SchSchedule *copy = sch_schedule_copy(scheduler->schedule);
    arena_defer(scheduler->arena, release_schedule, copy);
    sch_schedule_check(copy, &scheduler->options);
    return sch_schedule_error_parts(copy);
}

bool try_checked_directives(Scheduler *scheduler, const char *text) {
    SchSchedule *without = scheduler->schedule;
    if (!add_directives(scheduler, rewrites_name, text).message && !find_refusal(scheduler).message)
        return true;
    scheduler->schedule = without;
    return false;
}

Restriction restriction_of(const Scheduler *scheduler, const char *func) {
    const Restriction *own = map_get_name(&scheduler->restrictions, func);
    return own && *own > scheduler->restriction ? *own : scheduler->restriction;
}

HelperKind helper_kind_of(const Scheduler *scheduler, const char *func) {
    const HelperKind *helper_kind = map_get_name(&scheduler->helper_kinds, func);
    return helper_kind ? *helper_kind : HELPER_NONE;
}

void set_helper_kind(Scheduler *scheduler, const char *func, HelperKind helper_kind) {
    map_put_name(scheduler->arena, &scheduler->helper_kinds, func,
                 COPY_ARRAY(scheduler->arena, HelperKind, &helper_kind, 1));
}

static bool names_scalar(const Scheduler *scheduler, const char *name) {
    TermList scalars = scheduler->schedule->algorithm->scalars;
    for (int i = 0; i < scalars.count; i++)
        if (strcmp(scalars.items[i]->name, name) == 0)
            return true;
    return false;
}

const char *free_func_name(const Scheduler *scheduler, const char *stem) {
    const Map *taken = &scheduler->schedule->plan->program->functions_by_name;
    const char *name = stem;
    for (int n = 2; map_get_name(taken, name) || map_get_name(&scheduler->helper_kinds, name) ||
                    names_scalar(scheduler, name);
         n++)
        name = format(scheduler->arena, "%s%d", stem, n);
    return name;
}

const char *show_lanes(const Scheduler *scheduler, int64_t lanes) {
    int vec = scheduler->machine.vec;
    if (lanes % vec || names_scalar(scheduler, "vec"))
        return format(scheduler->arena, "%lld", (long long)lanes);
    return lanes == vec ? "vec" : format(scheduler->arena, "%lld * vec", (long long)(lanes / vec));
}
