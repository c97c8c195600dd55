#include "job.h"

#include "array.h"
#include "automatic.h"
#include "image_file.h"
#include "libraries.h"
#include "npy.h"
#include "report.h"
#include "shape.h"
#include "trace.h"

#include <stdlib.h>
#include <time.h>

static bool succeeded(const Job *job, SchStatus status) {
    return status == SCH_OK || REPORT("%s", sch_call_error(job->call));
}

const Argument *find_argument(const Job *job, const char *name) {
    for (int i = 0; i < job->count; i++)
        if (strcmp(job->arguments[i].name, name) == 0)
            return &job->arguments[i];
    return NULL;
}

static bool check_names(const Job *job, FileList files, const char *option,
                        bool (*takes_option)(const Argument *argument)) {
    for (int i = 0; i < files.count; i++) {
        const Argument *named = find_argument(job, files.items[i].name);
        if (named && takes_option(named))
            continue;
        print_error("%s cannot name '%s'", option, files.items[i].name);
        fprintf(stderr, "  help: the buffers that take %s are: ", option);
        int listed = 0;
        for (int k = 0; k < job->count; k++)
            if (takes_option(&job->arguments[k]))
                fprintf(stderr, "%s%s", listed++ ? ", " : "", job->arguments[k].name);
        fputs(listed ? "\n" : "none\n", stderr);
        return false;
    }
    return true;
}

double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static bool load_kernel(Job *job, SchSchedule *schedule, const SchOptions *compile,
                        const Options *options) {
    job->kernel = sch_compile(schedule, compile);
    job->call = sch_call_new(job->kernel);
    if (!job->call)
        return report_library_error(sch_schedule_error(schedule));
    return succeeded(job, sch_call_set_threads(job->call, options->threads)) &&
           bind_functions(job->kernel, job->call, options->libraries);
}

// `sizes` are fixed, besides what --set fixes.
static bool load_interpreter(Job *job, const Program *program, const Options *options,
                             SettingList sizes) {
    SchOptions interpreted = options->compile;
    size_t count = (size_t)options->settings.count;
    SchSetting *settings = allocate(count + (size_t)sizes.count + 1, sizeof *settings);
    if (!settings)
        return false;
    for (int i = 0; i < sizes.count; i++)
        settings[i] = sizes.items[i];
    memcpy(settings + sizes.count, options->settings.items, count * sizeof *settings);
    interpreted.target = "interp";
    interpreted.settings = settings;
    interpreted.setting_count += sizes.count;
    // The schedule brings only the names of its knobs.
    SchSchedule *schedule = sch_schedule_error(program->schedule)
                                ? sch_schedule_new(program->pipeline)
                                : sch_schedule_copy(program->schedule);
    bool ok = load_kernel(job, schedule, &interpreted, options);
    sch_schedule_free(schedule);
    free(settings);
    return ok;
}

// Only a kernel can say which of the shape's names are sizes, so this makes one to ask.
static bool load_for_shape(Job *job, const Program *program, const Options *options,
                           SettingList shape) {
    if (shape.count == 0)
        return load_interpreter(job, program, options, shape);
    Job unshaped = {0};
    SettingList sizes = {allocate((size_t)shape.count, sizeof(SchSetting)), 0};
    bool ok = sizes.items && load_interpreter(&unshaped, program, options, sizes) &&
              choose_sizes(unshaped.kernel, options, shape, &sizes) &&
              load_interpreter(job, program, options, sizes);
    free(sizes.items);
    free_job(&unshaped);
    return ok;
}

// A parameter of --set is the kernel's default. `run` takes no value from an estimate.
static bool bind_parameters(const Job *job, const Options *options, SettingList shape) {
    for (int i = 0; i < sch_argument_count(job->kernel); i++) {
        const char *name = sch_argument_name(job->kernel, i);
        if (sch_argument_role(job->kernel, i) != SCH_ROLE_PARAM ||
            find_setting(options->settings, name))
            continue;
        const SchSetting *given = find_setting(shape, name);
        if (!given || options->command == COMMAND_RUN)
            return REPORT("the parameter '%s' has no value\n  help: add --set %s=VALUE", name,
                          name);
        if (!succeeded(job, sch_bind_param_fn(job->call, name, given->value)))
            return false;
    }
    return true;
}

bool start_job(Job *job, const Program *program, const Options *options, SettingList shape) {
    if (!load_for_shape(job, program, options, shape) || !bind_parameters(job, options, shape))
        return false;
    int count = sch_argument_count(job->kernel);
    job->arguments = allocate((size_t)count, sizeof(Argument));
    if (!job->arguments)
        return false;

    for (int i = 0; i < count; i++) {
        const char *name = sch_argument_name(job->kernel, i);
        SchRole role = sch_argument_role(job->kernel, i);
        SchBuffer array = {.struct_size = sizeof array,
                           .type = sch_argument_type(job->kernel, i),
                           .rank = sch_argument_rank(job->kernel, i)};
        if (role != SCH_ROLE_PARAM)
            job->arguments[job->count++] =
                (Argument){name, role, array, find_path(options->inputs, name)};
    }
    return check_names(job, options->inputs, "--in", is_read) &&
           check_names(job, options->outputs, "--out", is_written);
}

static bool bind_argument(const Job *job, const Argument *argument) {
    return succeeded(job, sch_bind_buffer(job->call, argument->name, &argument->array));
}

static bool load_argument(Argument *argument) {
    SchBuffer declared = argument->array, *array = &argument->array;
    if (is_image_path(argument->input_path))
        return read_image(argument->input_path, argument->name, array, NULL);
    if (!read_npy(argument->input_path, array))
        return false;
    if (array->type != declared.type)
        return REPORT("'%s' is declared as %s, but '%s' holds %s\n"
                      "  help: in NumPy, convert it with .astype(%s)",
                      argument->name, sch_type_name(declared.type), argument->input_path,
                      sch_type_name(array->type), numpy_type_name(declared.type));
    if (array->rank != declared.rank)
        return REPORT("'%s' is declared with %d dimension%s, but '%s' has %d", argument->name,
                      declared.rank, declared.rank == 1 ? "" : "s", argument->input_path,
                      array->rank);
    return true;
}

static bool query_shape(const Job *job, const Argument *argument, SchBuffer *shape) {
    *shape = (SchBuffer){.struct_size = sizeof *shape};
    if (sch_query_shape(job->call, argument->name, shape) == SCH_OK)
        return true;
    return REPORT("%s\n  note: sizes come from --set NAME=VALUE, --shape and the files of --in",
                  sch_call_error(job->call));
}

// Moves the array to the start of its declared window.
static bool place_argument(const Job *job, Argument *argument, bool *has_moved) {
    SchBuffer shape;
    if (!query_shape(job, argument, &shape))
        return false;
    for (int d = 0; d < shape.rank; d++) {
        *has_moved |= argument->array.dim[d].min != shape.dim[d].min;
        argument->array.dim[d].min = shape.dim[d].min;
    }
    return bind_argument(job, argument);
}

// A file has extents but no minimums. Moving one array can change a size, and so the place of
// another. Each round settles at least one dimension; if some never settle, the run says which.
static bool place_files(const Job *job) {
    bool has_moved = true;
    for (int round = 0; has_moved && round <= job->count * SCH_MAX_RANK; round++) {
        has_moved = false;
        for (int i = 0; i < job->count; i++)
            if (job->arguments[i].input_path &&
                !place_argument(job, &job->arguments[i], &has_moved))
                return false;
    }
    return true;
}

// An image is loaded with its own channels, which are what a size or a `_` there takes. Only now is
// it known whether the shape asks for another number.
static bool fit_images(const Job *job) {
    for (Argument *argument = job->arguments; argument < job->arguments + job->count; argument++) {
        const char *path = argument->input_path;
        SchBuffer shape;
        if (path && is_image_path(path) && argument->array.rank == 3 &&
            !(query_shape(job, argument, &shape) &&
              fit_image_channels(path, argument->name, &argument->array, shape.dim[2].extent) &&
              bind_argument(job, argument)))
            return false;
    }
    return true;
}

// A random input has a `_` dimension just where its shape is empty and its footprint is not.
static bool cover_footprint(const Job *job, Argument *argument) {
    SchBuffer *array = &argument->array, footprint = {.struct_size = sizeof footprint};
    if (array_bytes(array) > 0)
        return true;
    if (!succeeded(job, sch_query_footprint(job->call, argument->name, &footprint)))
        return false;
    uint64_t stride = 1;
    for (int d = array->rank; d-- > 0;) {
        array->dim[d] = array->dim[d].extent ? array->dim[d] : footprint.dim[d];
        array->dim[d].stride = (int64_t)stride;
        stride *= (uint64_t)array->dim[d].extent;
    }
    return true;
}

bool bind_arguments(Job *job) {
    Argument *first = job->arguments, *end = first + job->count;
    for (Argument *argument = first; argument < end; argument++)
        if (argument->input_path && !(load_argument(argument) && bind_argument(job, argument)))
            return false;
    if (!place_files(job) || !fit_images(job))
        return false;
    for (Argument *argument = first; argument < end; argument++)
        if (!argument->input_path &&
            !(query_shape(job, argument, &argument->array) && bind_argument(job, argument)))
            return false;

    for (Argument *argument = first; argument < end; argument++) {
        if (argument->input_path)
            continue;
        if (is_read(argument) && !cover_footprint(job, argument))
            return false;
        if (!allocate_array(&argument->array, argument->name) || !bind_argument(job, argument))
            return false;
        if (is_read(argument))
            randomize_array(&argument->array, (uint64_t)(argument - first));
    }
    return true;
}

bool find_sizes(const Job *job, SettingList shape, SettingList *sizes) {
    int count = sch_query_sizes(job->call, NULL, 0);
    sizes->count = count + shape.count;
    sizes->items = allocate((size_t)sizes->count + 1, sizeof(SchSetting));
    if (!sizes->items)
        return false;
    sch_query_sizes(job->call, sizes->items, count);
    for (int i = 0; i < shape.count; i++)
        sizes->items[count + i] = shape.items[i];
    return true;
}

bool compile_job(Job *job, const Program *program, const Options *options) {
    SettingList sizes;
    if (!find_sizes(job, options->shapes[0], &sizes))
        return false;
    job->schedule = choose_schedule(program, options, sizes);
    free(sizes.items);
    if (!job->schedule)
        return false;
    if (options->trace_path)
        choose_traced_funcs(job->schedule);
    // The arguments' names are the old kernel's.
    sch_call_free(job->call);
    job->interpreter = job->kernel;
    double start = now_ms();
    bool ok = load_kernel(job, job->schedule, &options->compile, options);
    job->compile_ms = now_ms() - start;
    ok = ok && bind_parameters(job, options, options->shapes[0]);
    for (int i = 0; ok && i < job->count; i++)
        ok = bind_argument(job, &job->arguments[i]);
    return ok;
}

bool run_job(const Job *job) {
    return succeeded(job, sch_run(job->call));
}

void free_job(Job *job) {
    for (int i = 0; i < job->count; i++)
        free(job->arguments[i].array.data);
    free(job->arguments);
    sch_call_free(job->call);
    sch_kernel_free(job->kernel);
    sch_kernel_free(job->interpreter);
    sch_schedule_free(job->schedule);
}
