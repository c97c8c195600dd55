#include "train/automatic.h"

static bool compile(Compiled *compiled, SchPipeline pipeline, bool is_over_pieces,
                    const TrainOptions *options, Error *error) {
    SchSetting size = {"T", SCH_OPERAND(PIECE)};
    SchAutoOptions choosing = SCH_DEFAULT_AUTO_OPTIONS;
    choosing.estimates = &size;
    choosing.estimate_count = is_over_pieces;
    choosing.threads = options->threads;

    SchSchedule *schedule = sch_schedule_new(pipeline);
    if (!options->is_unscheduled) {
        SchSchedule *empty = schedule;
        schedule = sch_auto_schedule(empty, NULL, &choosing);
        sch_schedule_free(empty);
    }
    compiled->kernel = sch_compile(schedule, NULL);
    compiled->call = sch_call_new(compiled->kernel);
    sch_call_set_threads(compiled->call, options->threads);
    if (!compiled->call) {
        const char *reason = sch_schedule_error(schedule);
        error_set(error, "cannot compile the model: %s", reason ? reason : "out of memory");
    }
    sch_schedule_free(schedule);
    return compiled->call != NULL;
}

bool compile_fixed(Compiled *compiled, SchPipeline pipeline, const TrainOptions *options,
                   Error *error) {
    return compile(compiled, pipeline, false, options, error);
}

bool compile_for_pieces(Compiled *compiled, SchPipeline pipeline, const TrainOptions *options,
                        Error *error) {
    return compile(compiled, pipeline, true, options, error);
}

void compiled_free(Compiled *compiled) {
    sch_call_free(compiled->call);
    sch_kernel_free(compiled->kernel);
    *compiled = (Compiled){0};
}

bool run_compiled(const Compiled *compiled, Error *error) {
    return sch_run(compiled->call) == SCH_OK ||
           FAIL(error, "cannot run the model: %s", sch_call_error(compiled->call));
}
