#include "automatic.h"
#include "paths.h"
#include "report.h"

#include <ctype.h>
#include <stdlib.h>

// `first` up to `length`, and then `second`; or NULL after reporting that there is no memory.
static char *join(const char *first, size_t length, const char *second) {
    char *text = allocate(length + strlen(second) + 1, 1);
    if (text) {
        memcpy(text, first, length);
        memcpy(text + length, second, strlen(second) + 1);
    }
    return text;
}

// "out/3x3 blur" gives "pipeline_3x3_blur".
static char *name_function(const char *stem) {
    const char *slash = strrchr(stem, '/'), *file = slash ? slash + 1 : stem;
    const char *prefix = isalpha((unsigned char)*file) ? "" : "pipeline_";
    char *name = join(prefix, strlen(prefix), file);
    for (char *at = name; at && *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    return name;
}

// A schedule is chosen for one target: the GPU if the list has it, and otherwise the first.
static SchSchedule *choose_for_targets(const Program *program, const Options *options) {
    const char *targets = options->compile.target ? options->compile.target : "host";
    const char *gpu =
        strstr(targets, ",cuda") ? strstr(targets, ",cuda") : strstr(targets, ",vulkan");
    targets = gpu ? gpu + 1 : targets;
    char *target = join(targets, strcspn(targets, ","), "");
    Options single = *options;
    single.compile.target = target;
    SchSchedule *schedule = target ? choose_schedule(program, &single, options->shapes[0]) : NULL;
    free(target);
    return schedule;
}

static bool write_files(const SchObjectFiles *files, const Options *options, const char *stem) {
    char *object_path = join(stem, strlen(stem), ".o"),
         *header_path = join(stem, strlen(stem), ".h");
    OutputFile outputs[] = {
        {object_path, &(Bytes){files->object, files->object_size}, write_bytes, NULL},
        {header_path, files->header, write_string, GENERATED_HEADER_MARK}};
    bool ok = object_path && header_path && spares_program(options, "-o", object_path) &&
              spares_program(options, "-o", header_path) && save_or_report(outputs, COUNT(outputs));
    free(object_path);
    free(header_path);
    return ok;
}

static bool compile_to(const Program *program, const Options *options, const char *stem) {
    if (!*stem || stem[strlen(stem) - 1] == '/')
        return REPORT("-o takes the name of the files to write, such as out/blur, not '%s'",
                      options->output_path);
    char *derived = name_function(stem);
    SchSchedule *schedule = derived ? choose_for_targets(program, options) : NULL;
    SchObjectFiles *files = sch_compile_object(
        schedule, &options->compile, options->function_name ? options->function_name : derived);
    bool ok = schedule && (files ? write_files(files, options, stem)
                                 : report_library_error(sch_schedule_error(schedule)));
    sch_object_files_free(files);
    sch_schedule_free(schedule);
    free(derived);
    return ok;
}

bool command_compile(const Program *program, const Options *options) {
    // As with a C compiler, -o may name the object itself.
    const char *path = options->output_path, *dot = strrchr(path, '.');
    char *stem =
        join(path, dot && strcmp(dot, ".o") == 0 ? (size_t)(dot - path) : strlen(path), "");
    bool ok = stem && compile_to(program, options, stem);
    free(stem);
    return ok;
}
