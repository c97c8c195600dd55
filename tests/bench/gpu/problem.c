// The kernels and the data of a row, and the check of its result.

#include "bench.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PARAMETER 0.125 // the value of every one

void stop_if(const char *error) {
    if (error) {
        fprintf(stderr, "bench: %s\n", error);
        exit(EXIT_FAILURE);
    }
}

static size_t element_count(const SchBuffer *buffer) {
    return (size_t)(buffer->dim[0].extent * buffer->dim[0].stride);
}

size_t byte_count(const SchBuffer *buffer) {
    return element_count(buffer) * sch_type_size(buffer->type);
}

static char *host_memory_for(const SchBuffer *buffer) {
    char *memory = malloc(byte_count(buffer));
    if (!memory) {
        fputs("bench: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

// Numbers from -2 to 2 with every bit in use, since a GPU runs faster on data that has few.
static void *random_contents(const SchBuffer *buffer, uint64_t state) {
    size_t size = sch_type_size(buffer->type), bytes = byte_count(buffer);
    char *contents = host_memory_for(buffer);
    for (size_t at = 0; at < bytes; at += size) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        double wide = (double)(int64_t)state * 0x1p-62;
        float narrow = (float)wide; // a bf16 is its upper half
        memcpy(contents + at,
               size == sizeof wide ? (const char *)&wide
                                   : (const char *)&narrow + sizeof narrow - size,
               size);
    }
    return contents;
}

static double element(const char *contents, SchType type, size_t i) {
    double wide = 0;
    float narrow = 0;
    size_t size = sch_type_size(type);
    memcpy(type == SCH_F64 ? (char *)&wide : (char *)&narrow + sizeof narrow - size,
           contents + i * size, size);
    return type == SCH_F64 ? wide : narrow;
}

static SchSchedule *new_schedule(const Problem *problem, SchContext *context) {
    char path[4096];
    snprintf(path, sizeof path, "%s/examples/%s.algo", problem->folder, problem->work->algorithm);
    return sch_schedule_new(sch_load_algorithm(context, path));
}

// Frees the schedule. The CPU's is made automatic.
static SchKernel *compile(const Problem *problem, SchSchedule *schedule, bool is_for_gpu) {
    const Work *work = problem->work;
    SchSetting settings[MOST_SIZES];
    int count = 0;
    for (int i = 0; i < MOST_SIZES && work->size_names[i]; i++)
        settings[count++] = (SchSetting){work->size_names[i], SCH_OPERAND(problem->sizes[i])};
    SchOptions options = {sizeof options,
                          is_for_gpu ? "cuda" : "host",
                          settings,
                          count,
                          is_for_gpu ? SCH_MATH_FAST : SCH_MATH_REPRO,
                          0};
    if (!is_for_gpu) {
        SchSchedule *empty = schedule;
        schedule = sch_auto_schedule(empty, &options, NULL);
        sch_schedule_free(empty);
    }
    SchKernel *kernel = sch_compile(schedule, &options);
    stop_if(sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    return kernel;
}

SchKernel *compile_for_gpu(const Problem *problem, const char *schedule_path) {
    SchContext *context = sch_context_new();
    char own_path[4096];
    snprintf(own_path, sizeof own_path, "%s/examples/%s.sched", problem->folder,
             problem->work->schedule);
    SchSchedule *schedule = new_schedule(problem, context);
    sch_load_schedule(schedule, schedule_path ? schedule_path : own_path);
    SchKernel *kernel = compile(problem, schedule, true);
    sch_context_free(context);
    return kernel;
}

void set_up_problem(Problem *problem) {
    SchContext *context = sch_context_new();
    SchKernel *kernel = compile(problem, new_schedule(problem, context), false);
    SchCall *call = sch_call_new(kernel);
    void *contents[MOST_BUFFERS] = {0};
    for (int i = 0; i < sch_argument_count(kernel); i++) {
        if (sch_argument_role(kernel, i) == SCH_ROLE_PARAM) {
            sch_bind_param(call, sch_argument_name(kernel, i), PARAMETER);
            continue;
        }
        int position = problem->buffer_count++;
        SchBuffer *buffer = &problem->buffers[position];
        buffer->struct_size = sizeof *buffer;
        sch_query_shape(call, sch_argument_name(kernel, i), buffer);
        stop_if(sch_call_error(call));
        buffer->data = contents[position] = random_contents(buffer, (uint64_t)position);
        sch_bind_buffer(call, sch_argument_name(kernel, i), buffer);
        buffer->data = sch_device_allocate(problem->stream, byte_count(buffer));
        buffer->flags = SCH_ON_DEVICE;
        sch_copy_to_device(problem->stream, buffer->data, contents[position], byte_count(buffer));
    }
    stop_if(sch_stream_error(problem->stream));
    sch_run(call);
    stop_if(sch_call_error(call));
    for (int i = 0; i < MOST_BUFFERS; i++) {
        if (i == problem->buffer_count - 1)
            problem->expected = contents[i];
        else
            free(contents[i]);
    }
    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_context_free(context);
}

void free_problem(Problem *problem) {
    while (problem->buffer_count > 0)
        sch_device_free(problem->stream, problem->buffers[--problem->buffer_count].data);
    free(problem->expected);
}

SchCall *bind_problem(const Problem *problem, const SchKernel *kernel) {
    SchCall *call = sch_call_new(kernel);
    sch_call_set_stream(call, problem->stream);
    const SchBuffer *next = problem->buffers;
    for (int i = 0; i < sch_argument_count(kernel); i++)
        if (sch_argument_role(kernel, i) == SCH_ROLE_PARAM)
            sch_bind_param(call, sch_argument_name(kernel, i), PARAMETER);
        else
            sch_bind_buffer(call, sch_argument_name(kernel, i), next++);
    return call;
}

void poison_output(const Problem *problem) {
    const SchBuffer *output = &problem->buffers[problem->buffer_count - 1];
    char *ones = memset(host_memory_for(output), 0xff, byte_count(output));
    sch_copy_to_device(problem->stream, output->data, ones, byte_count(output));
    free(ones);
}

double output_error(const Problem *problem) {
    const SchBuffer *output = &problem->buffers[problem->buffer_count - 1];
    char *found = host_memory_for(output);
    sch_copy_to_host(problem->stream, found, output->data, byte_count(output));
    stop_if(sch_stream_error(problem->stream));
    double errors = 0, squares = 0;
    for (size_t i = 0; i < element_count(output); i++) {
        double wanted = element(problem->expected, output->type, i);
        double error = element(found, output->type, i) - wanted;
        errors += error * error;
        squares += wanted * wanted;
    }
    free(found);
    return sqrt(errors / squares);
}
