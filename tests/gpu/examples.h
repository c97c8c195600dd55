// The examples' GPU schedules.

#ifndef TESTS_GPU_EXAMPLES_H
#define TESTS_GPU_EXAMPLES_H

#include "base/arena.h"
#include "support/suite.h"

#include <sched/sch.h>
#include <stdio.h>

typedef struct Example {
    const char *algorithm, *schedule;
    // One shape of whole tiles, and a ragged one.
    struct {
        const char *name;
        int values[2];
    } sizes[5];
    float tolerance; // for inputs from -1 to 1
    SchMath math;
} Example;

enum { SGEMM, TENSOR_GEMM, FLASH_ATTENTION };

static const Example examples[] = {
    {"matmul/matmul",
     "matmul/gpu",
     {{"M", {128, 131}}, {"N", {128, 133}}, {"K", {80, 37}}},
     1e-5f,
     0},
    {"gpu/linear_gelu",
     "gpu/linear",
     {{"M", {128, 130}}, {"N", {128, 136}}, {"K", {160, 75}}},
     0.01f,
     0},
    {"gpu/attention",
     "gpu/attention",
     {{"H", {1, 2}}, {"T", {64, 70}}, {"N", {320, 83}}},
     0.01f,
     SCH_MATH_FAST},
    {"attention/attention",
     "attention/gpu_decoding",
     {{"H", {2, 1}}, {"T", {1, 3}}, {"N", {512, 130}}},
     1e-5f,
     0},
    {"blur/blur", "blur/gpu", {{"H", {34, 21}}, {"W", {66, 71}}}, 0, 0},
    {"conv/conv",
     "conv/gpu",
     {{"N", {1, 2}}, {"H", {2, 1}}, {"W", {64, 67}}, {"CI", {16, 11}}, {"CO", {64, 9}}},
     1e-5f,
     0},
    {"gpu/laplacian", "gpu/laplacian", {{"NZ", {8, 11}}, {"NY", {4, 5}}, {"NX", {64, 70}}}, 0, 0},
    {"gpu/gelu", "gpu/gelu", {{"N", {2048, 1027}}}, 1e-6f, 0},
    {"gpu/layer_norm", "gpu/layer_norm", {{"T", {4, 5}}, {"D", {1024, 777}}}, 1e-5f, 0},
};

// Free the context after it.
static inline SchSchedule *load_example(SchContext *context, const Example *example) {
    char path[4096];
    snprintf(path, sizeof path, SOURCE_DIR "/examples/%s.algo", example->algorithm);
    SchSchedule *schedule = sch_schedule_new(sch_load_algorithm(context, path));
    snprintf(path, sizeof path, SOURCE_DIR "/examples/%s.sched", example->schedule);
    sch_load_schedule(schedule, path);
    return schedule;
}

#endif
