// Puts an object and its header on disk.

#include "base/cancellation.h"
#include "output/outputs.h"
#include "schedule/directive.h"

#include <sched/kernel.h>
#include <stdlib.h>

static bool write_files(const SchObjectFiles *compiled, const char *stem, OutputProblem *problem) {
    // A longer path is cut to one that is still too long, and is refused for that.
    char object_path[PATH_MAX + 1], header_path[PATH_MAX + 1];
    snprintf(object_path, sizeof object_path, "%s.o", stem);
    snprintf(header_path, sizeof header_path, "%s.h", stem);
    OutputFile files[] = {
        {object_path, &(Bytes){compiled->object, compiled->object_size}, write_bytes, NULL},
        {header_path, compiled->header, write_string, GENERATED_HEADER_MARK}};
    OutputPlan *plan = plan_outputs(files, COUNT(files), problem);
    bool ok = plan && write_outputs(plan, problem);
    free(plan);
    return ok;
}

bool sch_compile_to_files(SchSchedule *schedule, const SchOptions *options, const char *function,
                          const char *path) {
    if (!path || !*path) {
        schedule_report(
            schedule,
            (SchError){.kind = SCH_ERROR_OPTIONS,
                       .message = "the path for the object and its header is NULL or empty"});
        return false;
    }
    SchObjectFiles *compiled = sch_compile_object(schedule, options, function);
    if (!compiled)
        return false;
    OutputProblem problem;
    CancelState before = defer_cancellation();
    bool ok = write_files(compiled, path, &problem);
    restore_cancellation(before);
    if (!ok)
        schedule_report(schedule, (SchError){.kind = SCH_ERROR_FILE, .message = problem.text});
    sch_object_files_free(compiled);
    return ok;
}
