// schedc: runs, times and shows pipelines that are written as text. docs/schedc.md is its manual.

#include "commands.h"
#include "report.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

const char program_name[] = "schedc";

enum { STATUS_SUCCESS = 0, STATUS_REFUSED = 1, STATUS_WRONG_USAGE = 2 };

static bool load_and_dispatch(const Options *options) {
    SchContext *context = sch_context_new();
    SchPipeline pipeline = sch_load_algorithm(context, options->algorithm_path);
    SchSchedule *schedule = sch_schedule_new(pipeline);
    if (options->schedule_path)
        sch_load_schedule(schedule, options->schedule_path);

    static bool (*const commands[])(const Program *, const Options *) = {
        [COMMAND_RUN] = command_run,         [COMMAND_BENCH] = command_bench,
        [COMMAND_SHOW] = command_show,       [COMMAND_TUNE] = command_tune,
        [COMMAND_COMPILE] = command_compile,
    };
    Program program = {context, pipeline, schedule};
    // Falling back mends a refused schedule, but not one that cannot be found.
    bool may_fall_back = options->falls_back && !sch_context_error(context) &&
                         options->schedule_path && access(options->schedule_path, R_OK) == 0;
    bool ok = schedule && (!sch_schedule_error(schedule) || may_fall_back)
                  ? commands[options->command](&program, options)
                  : report_library_error(sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    sch_context_free(context);
    return ok;
}

static bool carry_out(const Options *options) {
    if (options->command == COMMAND_HELP)
        fputs(help_text, stdout);
    else if (options->command == COMMAND_VERSION)
        puts("schedc " SCHEDC_VERSION);
    else if (options->command == COMMAND_DEVICES)
        command_devices();
    else if (!load_and_dispatch(options))
        return false;
    if (fflush(stdout) != 0 || ferror(stdout))
        return REPORT("cannot write to standard output: %s", strerror(errno));
    return true;
}

int main(int argc, char **argv) {
    Options options;
    int status = STATUS_WRONG_USAGE;
    if (parse_options(argc, argv, &options))
        status = carry_out(&options) ? STATUS_SUCCESS : STATUS_REFUSED;
    else
        fputs("Try 'schedc --help'.\n", stderr);
    free_options(&options);
    return status;
}
