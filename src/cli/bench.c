#include "commands.h"
#include "job.h"
#include "json.h"
#include "report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MIN_SAMPLES = 5, MAX_SAMPLES = 10000 };
static const double warm_up_ms = 100, measuring_ms = 500;
// A sample is a batch of runs, long enough that reading the clock does not count.
static const double shortest_sample_ms = 0.05;

typedef struct Timings {
    double compile_ms, best_ms, median_ms;
    long runs;
} Timings;

// Touches the memory and starts the threads. Sets how many runs make a sample.
static bool warm_up(const Job *job, long *batch) {
    double start = now_ms(), elapsed = 0, runs = 0;
    while (elapsed < warm_up_ms) {
        if (!run_job(job))
            return false;
        runs++;
        elapsed = now_ms() - start;
    }
    *batch = (long)ceil(shortest_sample_ms * runs / elapsed);
    return true;
}

static int compare_times(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static bool measure(const Job *job, long batch, Timings *timings) {
    double samples[MAX_SAMPLES], deadline = now_ms() + measuring_ms;
    int count = 0;
    while (count < MIN_SAMPLES || (count < MAX_SAMPLES && now_ms() < deadline)) {
        double start = now_ms();
        for (long i = 0; i < batch; i++)
            if (!run_job(job))
                return false;
        samples[count++] = (now_ms() - start) / (double)batch;
    }
    qsort(samples, (size_t)count, sizeof *samples, compare_times);
    timings->best_ms = samples[0];
    timings->median_ms = (samples[(count - 1) / 2] + samples[count / 2]) / 2;
    timings->runs = count * batch;
    return true;
}

// NULL if memory runs out.
static json_t *profile_as_json(const SchProfile *profile) {
    json_t *funcs = json_array(), *warnings = json_array();
    int failures = 0;
    for (int i = 0; i < profile->func_count; i++) {
        const SchFuncProfile *func = profile->funcs[i];
        failures |= json_array_append_new(
            funcs,
            json_pack("{ss sf sf sf sI sI}", "name", func->name, "ms", 1e3 * func->seconds, "share",
                      func->share, "threads", func->threads, "peak_bytes",
                      (json_int_t)func->peak_bytes, "allocations", (json_int_t)func->allocations));
    }
    for (int i = 0; i < profile->warning_count; i++) {
        const SchProfileWarning *warning = profile->warnings[i];
        failures |=
            json_array_append_new(warnings, json_pack("{ss ss ss}", "kind", warning->kind, "func",
                                                      warning->func, "message", warning->message));
    }
    json_t *whole =
        json_pack("{sI sI sf sf so so}", "runs", (json_int_t)profile->runs, "samples",
                  (json_int_t)profile->samples, "mean_ms", 1e3 * profile->seconds, "waiting_ms",
                  1e3 * profile->waiting_seconds, "funcs", funcs, "warnings", warnings);
    if (failures)
        json_decref(whole);
    return failures ? NULL : whole;
}

// `profile` may be NULL.
static bool print_results(const Timings *timings, const SchProfile *profile,
                          const Options *options) {
    int threads = options->threads ? options->threads : sch_default_threads();
    if (!options->prints_json) {
        printf("compile  %.6g ms\nbest     %.6g ms\nmedian   %.6g ms\nruns     %ld\nthreads  %d\n",
               timings->compile_ms, timings->best_ms, timings->median_ms, timings->runs, threads);
        if (profile)
            printf("\n%s", profile->text);
        return true;
    }
    json_t *results = json_pack("{sf sf sf sI si}", "compile_ms", timings->compile_ms, "best_ms",
                                timings->best_ms, "median_ms", timings->median_ms, "runs",
                                (json_int_t)timings->runs, "threads", threads);
    if (profile && json_object_set_new(results, "profile", profile_as_json(profile)) != 0) {
        json_decref(results);
        results = NULL;
    }
    return print_json(results);
}

static bool take_profile(const Job *job, SchProfile **profile) {
    sch_profile_free(*profile);
    *profile = sch_take_profile(job->call);
    return *profile || REPORT("%s", sch_call_error(job->call));
}

bool command_bench(const Program *program, const Options *options) {
    Options measured = *options;
    measured.compile.flags |= options->profiles ? SCH_PROFILE : 0;
    Job job = {0};
    bool ok = start_job(&job, program, options, options->shapes[0]) && bind_arguments(&job) &&
              compile_job(&job, program, &measured);
    Timings timings = {.compile_ms = job.compile_ms};
    // What is computed ahead is not timed. If preparing fails, a run says why.
    SchPrepared *prepared = ok ? sch_prepare(job.call) : NULL;
    sch_bind_prepared(job.call, prepared);
    // The second profile leaves out the warming up.
    SchProfile *profile = NULL;
    long batch;
    ok = ok && warm_up(&job, &batch) && (!options->profiles || take_profile(&job, &profile)) &&
         measure(&job, batch, &timings) && (!options->profiles || take_profile(&job, &profile));
    sch_prepared_free(prepared);
    ok = ok && print_results(&timings, profile, options);
    sch_profile_free(profile);
    free_job(&job);
    return ok;
}
