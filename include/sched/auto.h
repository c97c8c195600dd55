// Automatic scheduling. docs/auto.md is the guide.

#ifndef SCH_AUTO_H
#define SCH_AUTO_H

#include <sched/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

// Bits of SchAutoOptions.flags.
enum {
    // If the schedule has an error or would be refused, schedule its algorithm afresh. The reason
    // stays in the old schedule, for the caller to show as a warning.
    SCH_AUTO_FALL_BACK = 1,
};

// Start from `SchAutoOptions options = SCH_DEFAULT_AUTO_OPTIONS`. See runtime.h for `struct_size`.
typedef struct SchAutoOptions {
    size_t struct_size;
    // Likely values of sizes and parameters, as from sch_query_sizes. They steer the choices, but
    // the result is right for any values. A size that has no value or estimate counts as 1024.
    const SchSetting *estimates;
    int32_t estimate_count;
    int32_t threads;       // that will run it; 0 means sch_default_threads()
    int32_t block_threads; // in a GPU's block: a power of two from 32 to 1024; 0 means 256
    uint32_t flags;
} SchAutoOptions;
// clang-format off
#define SCH_DEFAULT_AUTO_OPTIONS {sizeof(SchAutoOptions), NULL, 0, 0, 0, 0}
// clang-format on

// A new schedule: the directives of `schedule`, and then others for every Func that they leave
// alone. It is chosen without measuring, and sch_compile accepts it with these options. Either
// options may be NULL. Check the result with sch_schedule_error, like any schedule.
SCH_API SchSchedule *sch_auto_schedule(SchSchedule *schedule, const SchOptions *options,
                                       const SchAutoOptions *auto_options);

// What sch_auto_schedule would choose for a CPU, as text for people: each unit's predicted time,
// its tiles, and what is computed inside them. Free it with sch_text_free. On failure it is NULL,
// and the error is the schedule's.
SCH_API char *sch_auto_explain(SchSchedule *schedule, const SchOptions *options,
                               const SchAutoOptions *auto_options);

#ifdef __cplusplus
}
#endif

#endif
