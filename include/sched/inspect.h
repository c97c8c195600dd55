// Ways to see what a schedule does. docs/inspecting.md is the guide.

#ifndef SCH_INSPECT_H
#define SCH_INSPECT_H

#include <sched/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

// One self-contained HTML page, for people to read: the pipeline's graph, each Func's storage and
// recomputation, the loop nest and the assembly. Nothing is run.
//
// The estimates are values of sizes and parameters, as from sch_query_sizes. They decide the page's
// numbers but not its code. Without one, a size counts as 1024, an integer parameter as 8 and any
// other as 1.
//
// Release the page with sch_text_free. On failure returns NULL, and sch_schedule_error says why.
SCH_API char *sch_show_html(SchSchedule *schedule, const SchOptions *options,
                            const SchSetting *estimates, int estimate_count);

// Applies sch_trace to every buffer, and to every Func that the schedule so far stores, except
// those that it updates atomically.
SCH_API void sch_trace_all(SchSchedule *schedule);

#ifdef __cplusplus
}
#endif

#endif
