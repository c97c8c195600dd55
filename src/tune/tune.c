// sch_tune: checks the request, and puts together the parts of a search.
//
//     space  <--  search  <--  tuner  -->  worker  ==>  serve  -->  rig
//     what        what to      races and   a socket to another process, which
//     there is    try next     the log     compiles, checks and times

#include "base/cancellation.h"
#include "base/struct_size.h"
#include "compile/request.h"
#include "compile/targets.h"
#include "runtime/driver.h"
#include "tune/study.h"
#include "tune/tuner.h"
#include "tune/worker.h"

#include <math.h>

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
    bool has_gpu = find_target(arena, target).target.gpu != NULL;
    if (has_gpu && default_driver()->is_loaded())
        fail_as(arena, SCH_ERROR_OPTIONS,
                "cannot tune for a GPU in a process that has already used one\n"
                "  note: trials run in a forked process, where CUDA would not work\n"
                "  help: tune first, or give the printed algorithm to `schedc tune`");
    return has_gpu;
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
    RigOptions rig_options = {options.threads, options.flags & SCH_TUNE_COLD_INPUTS,
                              is_for_gpu(arena, compile_options.target)};
    Space *space = make_space(arena, schedule, compile_options, options.flags & SCH_TUNE_AUTO);
    if (!space->is_automatic) {
        // Here a refusal points into the user's own file.
        if (!sch_schedule_check(schedule, given))
            arena_abandon_with(arena, sch_schedule_error_parts(schedule));
        check_knobs(space);
    }

    Assignment assignment = {space, read_workloads(space, &options), rig_options};
    SettingList estimates = assignment.workloads.items[0].estimates;
    space->auto_options = (SchAutoOptions){.struct_size = sizeof(SchAutoOptions),
                                           .estimates = estimates.items,
                                           .estimate_count = estimates.count,
                                           .threads = options.threads,
                                           .block_threads = options.block_threads};
    Search *search = &tuner->search;
    *search = (Search){.arena = arena, .realize = realize_choices, .space = space};
    if (!begin_search(search))
        arena_abandon(arena, space->error);

    tuner->track = make_worker(arena, assignment, search->start, (Patience){may_go_on, tuner});
    const char *gpu = rig_options.is_for_gpu ? find_gpu_name(tuner->track) : "";
    if (options.log_path)
        tuner->log =
            log_open(arena, options.log_path, describe_study(&assignment, search->start, gpu));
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
