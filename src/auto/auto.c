// The automatic scheduler's entry points. It plans again, more carefully, until a plan is accepted.
// docs/auto.md describes what it decides, and how.

#include "auto/scheduler.h"
#include "compile/request.h"

typedef struct Request {
    SchSchedule *given;
    const SchOptions *options;
    const SchAutoOptions *auto_options;
    Scheduler scheduler;
} Request;

static void release_schedule(void *schedule) {
    sch_schedule_free(schedule);
}

// Leaves the schedule's error as it was.
static SchError find_refusal(Arena *arena, const SchSchedule *schedule, const SchOptions *options) {
    SchSchedule *copy = sch_schedule_copy(schedule);
    arena_defer(arena, release_schedule, copy);
    sch_schedule_check(copy, options);
    return sch_schedule_error_parts(copy);
}

static void run_request(void *closure) {
    Request *request = closure;
    Scheduler *scheduler = &request->scheduler;
    Arena *arena = scheduler->arena;
    SchSchedule *start = request->given;
    if (!start->algorithm)
        arena_abandon_with(arena, sch_schedule_error_parts(start));
    scheduler->auto_options = read_auto_options(arena, request->auto_options);
    bool may_fall_back = scheduler->auto_options.flags & SCH_AUTO_FALL_BACK;
    if (!schedule_builder(start) && !may_fall_back)
        arena_abandon_with(arena, sch_schedule_error_parts(start));
    scheduler->options = read_options(arena, start, request->options);
    if (may_fall_back && !sch_schedule_check(start, request->options)) {
        start = schedule_without_directives(start);
        arena_defer(arena, release_schedule, start);
        if (sch_schedule_error(start))
            arena_abandon_with(arena, sch_schedule_error_parts(start));
    }
    scheduler->machine = describe_machine(arena, &scheduler->options, &scheduler->auto_options);
    scheduler->user_directives = start->directives.count;

    const Scheduler fresh = *scheduler;
    for (Restriction restriction = RESTRICT_NOTHING; restriction <= RESTRICT_TO_STORAGE;
         restriction++) {
        *scheduler = fresh;
        scheduler->restriction = restriction;
        scheduler->schedule = start;
        schedule_once(scheduler);
        // The tuner finds out for itself, and has no use for a more careful schedule.
        if (scheduler->schedule &&
            (fresh.choices.count ||
             !find_refusal(arena, scheduler->schedule, request->options).message))
            return;
    }
    scheduler->schedule = start;
    SchError refusal = find_refusal(arena, start, request->options);
    if (refusal.message)
        arena_abandon_with(arena, refusal);
}

typedef struct Export {
    const Scheduler *scheduler;
    Arena *arena;
    DecisionList *made;
} Export;

static void export_decisions(void *closure) {
    const Export *export = closure;
    for (int i = 0; i < export->scheduler->decisions.count; i++) {
        Decision decision = export->scheduler->decisions.items[i];
        decision.name = format(export->arena, "%s", decision.name);
        decision.values = COPY_ARRAY(export->arena, int64_t, decision.values, decision.count);
        APPEND(export->arena, export->made, decision);
    }
}

SchSchedule *auto_variant(SchSchedule *schedule, const SchOptions *options,
                          const SchAutoOptions *auto_options, ChoiceList choices, Arena *arena,
                          DecisionList *made) {
    if (!schedule)
        return NULL;
    Arena scratch = {0};
    Request request = {schedule, options, auto_options, {.arena = &scratch, .choices = choices}};
    bool ok = attempt(&scratch, run_request, &request);
    ok = ok &&
         (!made || attempt(arena, export_decisions, &(Export){&request.scheduler, arena, made}));
    if (!ok) // the caller's arena may be the one that ran out
        arena_note_error(&scratch, (SchError){.message = out_of_memory});
    SchSchedule *result = ok ? sch_schedule_copy(request.scheduler.schedule)
                             : failed_schedule(arena_error(&scratch, SCH_ERROR_SCHEDULE));
    arena_free(&scratch);
    return result;
}

SchSchedule *sch_auto_schedule(SchSchedule *schedule, const SchOptions *options,
                               const SchAutoOptions *auto_options) {
    return auto_variant(schedule, options, auto_options, (ChoiceList){0}, NULL, NULL);
}
