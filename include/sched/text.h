// The text forms, .algo and .sched: a thin layer over the builder, in both directions.
//
// Text is UTF-8, with or without a BOM, and with any line endings. An error sticks to the context
// or the schedule like any other, and shows the file, line and column with a caret.

#ifndef SCH_TEXT_H
#define SCH_TEXT_H

#include <sched/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

// Builds the pipeline that the text describes. `file` only names the text in messages.
SCH_API SchPipeline sch_parse_algorithm(SchContext *context, const char *file, const char *text,
                                        size_t length);
SCH_API SchPipeline sch_load_algorithm(SchContext *context, const char *path);

// Adds the text's knobs and directives to the schedule.
SCH_API void sch_parse_schedule(SchSchedule *schedule, const char *file, const char *text,
                                size_t length);
SCH_API void sch_load_schedule(SchSchedule *schedule, const char *path);

// Text that parses back to the same thing; release it with sch_text_free. On failure they return
// NULL, and the context or the schedule has the error.
SCH_API char *sch_print_algorithm(SchPipeline pipeline);
SCH_API char *sch_print_schedule(SchSchedule *schedule);
// One line of those, such as "f(x) += a(k) for k in 0..N" or "f.update(0).unroll(k, 4)". A position
// out of range gives NULL, and no error.
SCH_API char *sch_print_definition(SchFunc func, int position);
SCH_API char *sch_print_directive(SchSchedule *schedule, int position);

#ifdef __cplusplus
}
#endif

#endif
