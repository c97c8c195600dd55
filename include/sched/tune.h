// Searching for a faster schedule, by measuring. docs/tuning.md is the guide.

#ifndef SCH_TUNE_H
#define SCH_TUNE_H

#include <sched/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

// Later releases may add others, which a callback should pass over.
typedef enum SchTuneEvent {
    SCH_TUNE_WAITING = 1, // about ten times a second, while a trial runs
    SCH_TUNE_STARTED,     // the starting schedule has been timed
    SCH_TUNE_TRIED,       // a trial has ended; if it went wrong, `message` says how
    SCH_TUNE_IMPROVED,    // a trial has taken the lead; `message` lists its choices
    SCH_TUNE_NOTICE,      // `message` is something that the user should be told
    SCH_TUNE_FINISHED,    // the figures are those of the result
} SchTuneEvent;

// The library fills it in, and it lasts until the callback returns. It may gain fields at its end.
typedef struct SchTuneProgress {
    size_t struct_size;
    SchTuneEvent event;
    const char *message; // or NULL
    double seconds;      // since sch_tune was called
    // One run of the starting schedule and of the best, or 0 until they are known. With several
    // shapes, each is a geometric mean.
    double start_ms, best_ms;
    int32_t resumed; // trials that were read from the log
    int32_t trials;  // of this search: the sum of the rest
    int32_t timed;
    int32_t refused;   // by the compile, or by the checks before a run
    int32_t wrong;     // their output differed from the starting schedule's
    int32_t crashed;   // or their run failed
    int32_t timed_out; // in the compile or in a run
} SchTuneProgress;

// Bits of SchTuneOptions.flags.
enum {
    // Also schedule the Funcs that the schedule leaves alone, and search around those choices. An
    // empty schedule is always tuned so.
    SCH_TUNE_AUTO = 1,
    // Time runs whose inputs and state come from main memory, and not from the CPU's caches.
    SCH_TUNE_COLD_INPUTS = 2,
};

// Start from `SchTuneOptions options = SCH_DEFAULT_TUNE_OPTIONS`. See runtime.h for `struct_size`.
typedef struct SchTuneOptions {
    size_t struct_size;
    // One for each shape to tune for, with every argument bound, in host memory. They may be calls
    // of any kernel of the algorithm, such as the interpreter's. They are not run, and no buffer is
    // written, so an output's data may be NULL. An extern function must be in a shared library,
    // and have no `user` pointer.
    SchCall *const *calls;
    int32_t call_count;
    // The search ends at whichever limit comes first, or when nothing is left to try. 0 is no
    // limit, but one of them must be set.
    int32_t trials;
    double seconds;
    int32_t threads;       // that will run it; 0 means sch_default_threads()
    int32_t block_threads; // as in SchAutoOptions
    // A file to which trials are added, and from which earlier ones are taken up; or NULL.
    const char *log_path;
    // Called on the caller's thread, unless it is NULL. Returning false ends the search at once,
    // with the best so far as its result.
    bool (*progress)(void *user, const SchTuneProgress *progress);
    void *user;
    uint64_t flags;
} SchTuneOptions;
// clang-format off
#define SCH_DEFAULT_TUNE_OPTIONS {sizeof(SchTuneOptions), NULL, 0, 0, 0, 0, 0, NULL, NULL, NULL, 0}
// clang-format on

// A new schedule: the fastest found. Its knobs have the winning values as their defaults; one that
// `options` sets is not searched. Unless another is measured to be faster, it is the one that the
// search began with. A failure is the result's error. Trials run in another program, so the
// caller's threads, signals and GPU are left alone.
SCH_API SchSchedule *sch_tune_schedule(SchSchedule *schedule, const SchOptions *options,
                                       const SchTuneOptions *tune_options);
// The same as text to save, with the comments and layout of the file that the schedule came from.
// Release it with sch_text_free. On failure returns NULL, and sch_schedule_error says why.
SCH_API char *sch_tune(SchSchedule *schedule, const SchOptions *options,
                       const SchTuneOptions *tune_options);

#ifdef __cplusplus
}
#endif

#endif
