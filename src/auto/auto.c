// The automatic scheduler's entry points. Where the compiler refuses a plan, it plans again, more
// carefully for the Func in question. docs/auto.md describes what it decides, and how.

#include "auto/explain.h"
#include "compile/request.h"

#include <stdlib.h>
#include <string.h>

// After so many, every Func is planned more carefully.
enum { MOST_REFUSALS = 6 };

static void release_schedule(void *schedule) {
    sch_schedule_free(schedule);
}

// The schedule to add to.
static SchSchedule *find_start(Scheduler *scheduler, const AutoRequest *request) {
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
    return start;
}

// The Func at the start of the line of the scheduler's directives that was refused; or NULL.
static const char *find_culprit(const Scheduler *scheduler, SchError refusal) {
    if (!refusal.where.file || strcmp(refusal.where.file, loop_directives_name) != 0)
        return NULL;
    const char *line = scheduler->loop_directives;
    for (int number = 1; number < refusal.where.line && strchr(line, '\n'); number++)
        line = strchr(line, '\n') + 1;
    return format(scheduler->arena, "%.*s", (int)strcspn(line, "."), line);
}

static void restrict_after(Scheduler *next, const char *culprit, int refusals) {
    Restriction own = culprit ? restriction_of(next, culprit) : RESTRICT_TO_STORAGE;
    if (own == RESTRICT_TO_STORAGE || refusals > MOST_REFUSALS) {
        next->restriction++;
        return;
    }
    own++;
    map_put_name(next->arena, &next->restrictions, culprit,
                 COPY_ARRAY(next->arena, Restriction, &own, 1));
}

typedef struct Pass {
    Scheduler *scheduler;
    SchError refusal;
} Pass;

static void run_pass(void *closure) {
    Pass *pass = closure;
    pass->refusal = schedule_once(pass->scheduler);
}

// A rewrite may be accepted when it is added, and refused once the sizes are set or other rewrites
// have followed. Then this starts again, and checks each.
static SchError schedule_despite_rewrites(Scheduler *scheduler) {
    Arena *arena = scheduler->arena;
    Scheduler start = *scheduler;
    Pass pass = {.scheduler = scheduler};
    if (attempt(arena, run_pass, &pass))
        return pass.refusal;
    SchError error = arena_error(arena, SCH_ERROR_SCHEDULE);
    if (!error.where.file || strcmp(error.where.file, rewrites_name) != 0)
        arena_abandon_with(arena, error);
    arena->error = NULL;
    *scheduler = start;
    scheduler->checks_each_rewrite = true;
    return schedule_once(scheduler);
}

void run_scheduler(void *closure) {
    AutoRequest *request = closure;
    Scheduler *scheduler = &request->scheduler;
    Arena *arena = scheduler->arena;
    scheduler->schedule = find_start(scheduler, request);
    scheduler->machine = describe_machine(arena, &scheduler->options, &scheduler->auto_options);
    scheduler->user_directives = scheduler->schedule->directives.count;

    // The caller's choices come first, and so prevail.
    bool has_callers_choices = scheduler->choices.count > 0;
    ChoiceList found = scheduler->skips_search ? (ChoiceList){0} : search_plans(scheduler),
               all = {0};
    for (int i = 0; i < scheduler->choices.count; i++)
        APPEND(arena, &all, scheduler->choices.items[i]);
    for (int i = 0; i < found.count; i++)
        APPEND(arena, &all, found.items[i]);
    scheduler->choices = all;
    scheduler->offers_choices |= all.count > 0;

    Scheduler fresh = *scheduler;
    for (int refusals = 1; fresh.restriction <= RESTRICT_TO_STORAGE; refusals++) {
        *scheduler = fresh;
        SchError refusal = schedule_despite_rewrites(scheduler);
        // The tuner finds out for itself, and has no use for a more careful schedule.
        if (!refusal.message && !has_callers_choices)
            refusal = find_refusal(scheduler);
        if (!refusal.message)
            return;
        restrict_after(&fresh, find_culprit(scheduler, refusal), refusals);
    }
    *scheduler = fresh;
    SchError refusal = find_refusal(scheduler);
    if (refusal.message)
        arena_abandon_with(arena, refusal);
}

typedef struct Export {
    const Scheduler *scheduler;
    Arena *arena;
    DecisionList *made;
} Export;

Decision copy_decision(Arena *arena, Decision decision) {
    decision.name = format(arena, "%s", decision.name);
    decision.values = COPY_ARRAY(arena, int64_t, decision.values, decision.count);
    decision.unit = decision.unit ? format(arena, "%s", decision.unit) : NULL;
    return decision;
}

static void export_decisions(void *closure) {
    const Export *export = closure;
    for (int i = 0; i < export->scheduler->decisions.count; i++)
        APPEND(export->arena, export->made,
               copy_decision(export->arena, export->scheduler->decisions.items[i]));
}

SchSchedule *auto_variant(SchSchedule *schedule, const SchOptions *options,
                          const SchAutoOptions *auto_options, ChoiceList choices, Arena *arena,
                          DecisionList *made) {
    if (!schedule)
        return NULL;
    Arena scratch = {0};
    AutoRequest request = {
        schedule,
        options,
        auto_options,
        {.arena = &scratch, .offers_choices = made || choices.count, .choices = choices}};
    bool ok = attempt(&scratch, run_scheduler, &request);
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

typedef struct Explanation {
    AutoRequest request;
    char *text;
} Explanation;

static void explain(void *closure) {
    Explanation *explanation = closure;
    const Scheduler *scheduler = &explanation->request.scheduler;
    run_scheduler(&explanation->request);
    if (scheduler->machine.target.gpu)
        fail_as(scheduler->arena, SCH_ERROR_OPTIONS,
                "cannot explain a schedule for a GPU: no times are predicted for one");
    explanation->text = strdup(scheduler->graph ? explain_plan(scheduler->graph)
                                                : "Nothing could be added to the schedule.\n");
    if (!explanation->text)
        arena_abandon(scheduler->arena, out_of_memory);
}

char *sch_auto_explain(SchSchedule *schedule, const SchOptions *options,
                       const SchAutoOptions *auto_options) {
    if (!schedule)
        return NULL;
    Arena scratch = {0};
    Explanation explanation = {{schedule, options, auto_options, {.arena = &scratch}}, NULL};
    if (!attempt(&scratch, explain, &explanation))
        schedule_report(schedule, arena_error(&scratch, SCH_ERROR_SCHEDULE));
    arena_free(&scratch);
    return explanation.text;
}
