#include "commands.h"
#include "image_file.h"
#include "job.h"
#include "npy.h"
#include "paths.h"
#include "report.h"
#include "trace.h"

#include <stdlib.h>

// A run that writes only a trace needs no files, since random inputs show the order as well.
static bool check_files(const Job *job, const Options *options) {
    if (options->trace_path && options->outputs.count == 0)
        return true;
    for (int i = 0; i < job->count; i++) {
        const Argument *argument = &job->arguments[i];
        const char *name = argument->name, *output_path = find_path(options->outputs, name);
        if (is_read(argument) && !argument->input_path)
            return REPORT("there is no file to read '%s' from\n  help: add --in %s=FILE", name,
                          name);
        if (is_written(argument) && !output_path)
            return REPORT("there is no file to write '%s' to\n"
                          "  help: add --out %s=FILE, or --out %s=/dev/null to discard it",
                          name, name, name);
    }
    return true;
}

static bool check_format(const char *path, const Argument *argument) {
    if (is_image_path(path))
        return check_image_output(path, argument->name, &argument->array);
    OutputProblem problem;
    return check_extension(path, ".npy", &problem) ||
           REPORT("%s\n  help: use a name that ends in .npy, .png or .jpg", problem.text);
}

// They are in the order given, which matters if several share a stream. One may replace a file of
// --in, which is how a state is carried from run to run. `images` holds the contents of those that
// are images.
static bool list_outputs(const Job *job, const Options *options, OutputFile *files,
                         ImageOutput *images) {
    for (int i = 0; i < options->outputs.count; i++) {
        const char *path = options->outputs.items[i].path;
        const Argument *argument = find_argument(job, options->outputs.items[i].name);
        if (!spares_program(options, "--out", path) || !check_format(path, argument))
            return false;
        images[i] = (ImageOutput){.path = path, .array = &argument->array};
        files[i] = is_image_path(path) ? (OutputFile){path, &images[i], write_image, NULL}
                                       : (OutputFile){path, &argument->array, write_npy, NULL};
    }
    return true;
}

static bool check_trace(const Options *options) {
    const char *path = options->trace_path, *target = options->compile.target;
    OutputProblem problem;
    if (target && strcmp(target, "interp") == 0)
        return REPORT("the interpreter follows no schedule, so --trace has nothing to show\n"
                      "  help: leave out --target");
    return spares_program(options, "--trace", path) && spares_data(options, "--trace", path) &&
           (check_extension(path, ".html", &problem) || REPORT("%s", problem.text));
}

// The page goes after the outputs in `files`.
static bool run_and_save(const Job *job, const Options *options, OutputFile *files) {
    int count = options->outputs.count;
    if (!options->trace_path)
        return check_destinations(files, count) && run_job(job) && save_or_report(files, count);
    Trace trace = {0};
    files[count++] = (OutputFile){options->trace_path, &trace, write_trace_page, NULL};
    bool ok = check_destinations(files, count) &&
              start_trace(&trace, job->call, job->schedule, options->algorithm_path) &&
              run_job(job) && finish_trace(&trace) && save_or_report(files, count);
    free_trace(&trace);
    return ok;
}

bool command_run(const Program *program, const Options *options) {
    Job job = {0};
    OutputFile *files = allocate((size_t)options->outputs.count + 1, sizeof(OutputFile));
    ImageOutput *images = allocate((size_t)options->outputs.count, sizeof(ImageOutput));
    bool ok = files && images && (!options->trace_path || check_trace(options)) &&
              start_job(&job, program, options, options->shapes[0]) && check_files(&job, options) &&
              bind_arguments(&job) && compile_job(&job, program, options) &&
              list_outputs(&job, options, files, images) && run_and_save(&job, options, files);
    free(images);
    free(files);
    free_job(&job);
    return ok;
}
