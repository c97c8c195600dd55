// sch_tune: checks the request, and puts together the parts of a search.
//
// space.c has the schedules that there are, search.c picks the next to try, and tuner.c runs the
// races and keeps the log. worker.c sends candidates to another program, src/tune_worker, which
// compiles, checks and times them.

#include "base/cancellation.h"
#include "base/struct_size.h"
#include "compile/request.h"
#include "compile/targets.h"
#include "tune/study.h"
#include "tune/tuner.h"
#include "tune/worker.h"

#include <math.h>
#include <sched/text.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(
    sizeof(SchTuneOptions) == offsetof(SchTuneOptions, flags) + sizeof(uint64_t),
    "padding at the end of SchTuneOptions would be read as the next field that it gains");

static SchTuneOptions read_tune_options(Arena *arena, const SchTuneOptions *given) {
    SchTuneOptions options;
    if (!read_struct(&options, sizeof options, given, SIZE_THROUGH(SchTuneOptions, flags)))
        fail_as(arena, SCH_ERROR_OPTIONS,
                "the tuning options are NULL, or their struct_size is not set\n"
                "  help: start from SCH_DEFAULT_TUNE_OPTIONS");
    if (options.flags & ~(uint64_t)(SCH_TUNE_AUTO | SCH_TUNE_COLD_INPUTS))
        fail_as(arena, SCH_ERROR_OPTIONS,
                "the tuning options' flags, 0x%llx, include one that is unknown",
                (unsigned long long)options.flags);
    if (!options.calls || options.call_count < 1)
        fail_as(arena, SCH_ERROR_OPTIONS,
                "there are no calls to tune for\n"
                "  help: give one for each shape, with its arguments bound");
    if (options.trials < 0 || options.threads < 0 || options.seconds < 0 || isnan(options.seconds))
        fail_as(arena, SCH_ERROR_OPTIONS,
                "the seconds, trials and threads of a search cannot be negative");
    if (options.trials == 0 && options.seconds == 0)
        fail_as(arena, SCH_ERROR_OPTIONS,
                "the search has no limit\n  help: set `seconds`, `trials` or both");
    options.threads = options.threads ? options.threads : sch_default_threads();
    return options;
}

static bool is_for_gpu(Arena *arena, const char *target) {
    if (strcmp(target, "interp") == 0)
        fail_as(arena, SCH_ERROR_OPTIONS,
                "cannot tune for the interpreter, which ignores schedules\n"
                "  help: choose the target host");
    return find_target(arena, target).target.gpu != NULL;
}

static void release_context(void *context) {
    arena_free(&((SchContext *)context)->builder.arena);
}

// For the worker program.
static const char *print_algorithm(Arena *arena, const Algorithm *algorithm) {
    SchContext *stand_in = NEW(arena, SchContext); // takes the error if the text is too long
    arena_defer(arena, release_context, stand_in);
    Pipeline pipeline = {.context = stand_in, .name = algorithm->name};
    for (int i = 0; i < algorithm->members.count; i++) {
        const Member *member = &algorithm->members.items[i];
        APPEND(arena, &pipeline.included_funcs, member->func);
        if (member->output)
            APPEND(arena, &pipeline.outputs, *member->output);
    }
    for (int i = 0; i < algorithm->requirements.count; i++)
        APPEND(arena, &pipeline.requirements, algorithm->requirements.items[i]);
    pipeline.included_scalars = algorithm->scalars;

    char *text = sch_print_algorithm((SchPipeline){&pipeline});
    arena_defer(arena, free, text);
    if (!text)
        fail_as(arena, SCH_ERROR_ALGORITHM,
                "cannot tune an algorithm that has no text form\n  note: %s\n"
                "  help: make a Func of each large expression that is used several times",
                sch_context_error(stand_in));
    return text;
}

static void check_knobs(const Space *space) {
    for (int i = 0; i < space->knobs.count; i++)
        if (space->knobs.items[i].count > 1)
            return;
    fail_as(
        space->arena, SCH_ERROR_OPTIONS,
        "there is nothing to tune: the schedule has no knob that is free to change\n"
        "  help: add one, such as `knob rows in {32, 16, 64}`; or search the Funcs that it leaves "
        "alone, with --auto or SCH_TUNE_AUTO");
}

static const char *tune(Arena *arena, SchSchedule *schedule, const SchOptions *given,
                        const SchTuneOptions *tune_options) {
    Tuner *tuner = NEW(arena, Tuner);
    tuner->began_at = seconds_now();
    SchTuneOptions options = tuner->options = read_tune_options(arena, tune_options);
    SchOptions compile_options = read_options(arena, schedule, given);
    TrialOptions trial_options = {options.threads, options.flags & SCH_TUNE_COLD_INPUTS,
                                  is_for_gpu(arena, compile_options.target), ""};
    snprintf(trial_options.target, sizeof trial_options.target, "%s", compile_options.target);
    Space *space = make_space(arena, schedule, compile_options, options.flags & SCH_TUNE_AUTO);
    if (!space->is_automatic) {
        // Here a refusal points into the user's own file.
        if (!sch_schedule_check(schedule, given))
            arena_abandon_with(arena, sch_schedule_error_parts(schedule));
        check_knobs(space);
    }

    WorkerSetup setup = {print_algorithm(arena, schedule->algorithm), space->options,
                         read_workloads(space, &options), trial_options, .observes_units = false};
    SettingList estimates = setup.workloads.items[0].estimates;
    space->auto_options = (SchAutoOptions){.struct_size = sizeof(SchAutoOptions),
                                           .estimates = estimates.items,
                                           .estimate_count = estimates.count,
                                           .threads = options.threads,
                                           .block_threads = options.block_threads};
    Search *search = &tuner->search;
    *search = (Search){.arena = arena, .realize = realize_choices, .space = space};
    if (!begin_search(search))
        arena_abandon(arena, space->error);

    if (space->is_automatic && !trial_options.is_for_gpu) {
        bool uses_cache = !(compile_options.flags & SCH_NO_DISK_CACHE);
        tuner->units = begin_unit_search(arena, search->start->decisions,
                                         uses_cache ? describe_setting(space, &setup) : NULL);
        setup.observes_units = count_unit_kinds(tuner->units) > 1;
    }
    tuner->runner = make_worker(arena, setup, search->start, (StopCheck){may_go_on, tuner});
    const char *gpu = trial_options.is_for_gpu ? find_gpu_name(tuner->runner) : "";
    if (options.log_path)
        tuner->log =
            log_open(arena, options.log_path, describe_study(space, &setup, search->start, gpu));
    run_tuner(tuner);
    return restore_layout(space, search->best->choices, search->best->text);
}

// The search stays on the caller's thread, for the sake of its callback and its signals.
static char *enter_tune(Arena *arena, SchSchedule *schedule, const SchOptions *options,
                        const SchTuneOptions *tune_options) {
    ENTER(arena, NULL);
    return strdup(tune(arena, schedule, options, tune_options));
}

char *sch_tune(SchSchedule *schedule, const SchOptions *options,
               const SchTuneOptions *tune_options) {
    if (!schedule_begin_work(schedule))
        return NULL;
    Arena arena = {0};
    CancelState before = defer_cancellation();
    char *text = enter_tune(&arena, schedule, options, tune_options);
    restore_cancellation(before);
    // A scratch arena that ran out leaves no message here.
    if (!text) {
        arena_note_error(&arena, (SchError){.message = out_of_memory});
        schedule_report(schedule, arena_error(&arena, SCH_ERROR_SCHEDULE));
    }
    arena_free(&arena);
    return text;
}

SchSchedule *sch_tune_schedule(SchSchedule *schedule, const SchOptions *options,
                               const SchTuneOptions *tune_options) {
    char *text = sch_tune(schedule, options, tune_options);
    SchSchedule *best = text       ? parse_candidate(schedule, text)
                        : schedule ? failed_schedule(sch_schedule_error_parts(schedule))
                                   : NULL;
    free(text);
    return best;
}
