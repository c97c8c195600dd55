// Times one kind of work at a time, for the numbers that a model of the device's costs needs. Each
// kernel is first held to the interpreter at a small size.

#include "bench.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMNS = 32, CHECKED_ROWS = 128, CHECKED_STEPS = 32, RUNS = 100, ROUNDS = 5 };

// It makes f[N, 32] of a[N, 32], perhaps in R steps.
typedef struct Probe {
    const char *name, *unit;
    const char *definitions, *schedule;
    int rows, steps;
    double units; // for each element and step; 0 if the unit is a launch
    bool is_graph;
} Probe;

#define EVERY_ELEMENT ".vectorize(x, 4).gpu_tile(y, x, yi, xi, 32, 8)"
#define COPY "f(y, x) = a(y, x)", "f" EVERY_ELEMENT
#define REPEATED(type, step)                                                                 \
    "g(y, x) = " type "(a(y, x))\ng(y, x) = " step " for r in 0..R\nf(y, x) = f32(g(y, x))", \
        "f" EVERY_ELEMENT "\ng.compute_at(f, xi).vectorize(x)\n"                             \
        "g.update(0).reorder(r, x).vectorize(x).unroll(r, 16)"
#define IN_FRAGMENTS \
    ".split(y, y, m, 32).gpu_threads(y).tensorize(fragment, m, x).unroll(m).unroll(x)\n"

static const Probe probes[] = {
    {"cost/launch", "launch", COPY, 1, 1, 0, false},
    {"cost/launch_in_graph", "launch", COPY, 1, 1, 0, true},
    {"cost/memory", "byte", COPY, 1 << 21, 1, 8, true},
    {"cost/l2", "byte", COPY, 1 << 14, 1, 8, true},
    {"cost/fma_f32", "fma", REPEATED("f32", "g(y, x) * 0.99 + 0.25"), 1 << 16, 1024, 1, true},
    {"cost/fma_f64", "fma", REPEATED("f64", "g(y, x) * 0.99 + 0.25"), 1 << 16, 128, 1, true},
    {"cost/exp", "exp", REPEATED("f32", "exp(-g(y, x))"), 1 << 16, 256, 1, true},
    {"cost/shared", "byte", "s(y, x) = a(y % N, x)\nf(y, x) = sum(s(y + r % 64, x) for r in 0..R)",
     "f" EVERY_ELEMENT "\nf.update(0)" EVERY_ELEMENT ".reorder(r, x.lanes).unroll(r, 16)\n"
     "s.compute_at(f.update(0), x).split(y, y, yi, 32).vectorize(x, 4).gpu_threads(yi, x)",
     1 << 16, 256, 4, true},
    {"cost/mma_bf16", "fma",
     "c(y, x) = sum(f32(bf16(a(y, 0))) * f32(bf16(a(0, x))) for r in 0..R)\nf(y, x) = c(y, x)",
     "f.split(y, block, y, 128).gpu_blocks(block)" IN_FRAGMENTS
     "c.compute_at(f, block).store_in(register)" IN_FRAGMENTS
     "c.update(0).split(y, y, m, 32).gpu_threads(y).reorder(r, m, x).tensorize(mma, m, x, r)"
     ".unroll(m).unroll(x)",
     1 << 17, 8192, 1, true},
};

static SchKernel *compile_probe(const Probe *probe, const char *target) {
    char text[512];
    snprintf(text, sizeof text, "input a: f32[N, %d]\nparam R: i64\n%s\noutput f[N, %d]", COLUMNS,
             probe->definitions, COLUMNS);
    SchContext *context = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(sch_parse_algorithm(context, probe->name, text, strlen(text)));
    sch_parse_schedule(schedule, probe->name, probe->schedule, strlen(probe->schedule));
    SchKernel *kernel =
        sch_compile(schedule, &(SchOptions){sizeof(SchOptions), target, NULL, 0, SCH_MATH_FAST, 0});
    stop_if(sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    sch_context_free(context);
    return kernel;
}

static void run_call(SchCall *call) {
    if (sch_run(call) != SCH_OK)
        stop_if(sch_call_error(call));
}

static void run_small(const SchKernel *kernel, float *result) {
    static float input[CHECKED_ROWS * COLUMNS];
    for (int i = 0; i < CHECKED_ROWS * COLUMNS; i++)
        input[i] = (float)(i % 37 + 1) / 32;
    SchCall *call = sch_call_new(kernel);
    sch_bind_param(call, "R", CHECKED_STEPS);
    sch_bind_dense(call, "a", input, SCH_F32, CHECKED_ROWS, COLUMNS);
    sch_bind_dense(call, "f", result, SCH_F32, CHECKED_ROWS, COLUMNS);
    run_call(call);
    sch_call_free(call);
}

static bool matches_interpreter(const Probe *probe, const SchKernel *kernel) {
    static float wanted[CHECKED_ROWS * COLUMNS], found[CHECKED_ROWS * COLUMNS];
    SchKernel *interpreter = compile_probe(probe, "interp");
    run_small(interpreter, wanted);
    sch_kernel_free(interpreter);
    run_small(kernel, found);
    bool matches = true;
    for (int i = 0; i < CHECKED_ROWS * COLUMNS; i++)
        matches &= fabsf(found[i] - wanted[i]) <= 1e-4F * wanted[i];
    return matches;
}

// Of one run, in the quickest of some rounds.
static double time_runs(const Probe *probe, SchCall *call, SchStream *stream) {
    int runs = is_simulated() ? 1 : RUNS;
    run_call(call);
    sch_graph_begin(stream);
    for (int i = 0; i < runs; i++)
        run_call(call);
    SchGraph *graph = sch_graph_end(stream);
    double least = INFINITY, seconds = 0;
    for (int round = 0; round < (is_simulated() ? 1 : ROUNDS); round++) {
        sch_stream_start_timer(stream);
        if (probe->is_graph)
            sch_graph_run(graph);
        for (int i = 0; i < runs && !probe->is_graph; i++)
            run_call(call);
        sch_stream_stop_timer(stream, &seconds);
        least = fmin(least, seconds / runs);
    }
    sch_graph_free(graph);
    stop_if(sch_stream_error(stream));
    return least;
}

static double seconds_for_a_unit(const Probe *probe, const SchKernel *kernel) {
    int rows = is_simulated() ? CHECKED_ROWS : probe->rows,
        steps = is_simulated() ? CHECKED_STEPS : probe->steps;
    size_t count = (size_t)rows * COLUMNS;
    SchStream *stream = sch_stream_new(0);
    float *zeros = calloc(count, sizeof *zeros),
          *input = sch_device_allocate(stream, count * sizeof *input),
          *output = sch_device_allocate(stream, count * sizeof *output);
    sch_copy_to_device(stream, input, zeros, count * sizeof *zeros);
    free(zeros);
    SchCall *call = sch_call_new(kernel);
    sch_call_set_stream(call, stream);
    sch_bind_param(call, "R", steps);
    sch_bind_device(call, "a", input, SCH_F32, rows, COLUMNS);
    sch_bind_device(call, "f", output, SCH_F32, rows, COLUMNS);
    double seconds = time_runs(probe, call, stream);
    sch_call_free(call);
    sch_device_free(stream, input);
    sch_device_free(stream, output);
    sch_stream_free(stream);
    return probe->units > 0 ? seconds / (probe->units * (double)count * steps) : seconds;
}

bool measure_costs(bool prints_json) {
    bool is_right = true;
    for (const Probe *probe = probes; probe < probes + sizeof probes / sizeof *probes; probe++) {
        SchKernel *kernel = compile_probe(probe, "cuda");
        bool matches = matches_interpreter(probe, kernel);
        double seconds = matches ? seconds_for_a_unit(probe, kernel) : 0;
        if (!matches)
            fprintf(stderr, "bench: %s is wrong\n", probe->name);
        else if (is_simulated())
            print_simulated_row(probe->name, prints_json);
        else
            printf(prints_json ? "{\"group\": \"gpu\", \"name\": \"%s\", \"seconds\": %g, "
                                 "\"unit\": \"%s\"}\n"
                               : "%-20s %10.4g s for each %s\n",
                   probe->name, seconds, probe->unit);
        fflush(stdout);
        is_right &= matches;
        sch_kernel_free(kernel);
    }
    return is_right;
}
