// Runs the five recurrences in this folder under their schedules, and checks each against plain C.

#include "plain.h"
#include "recurrence_texts.h"

#include <math.h>
#include <sched/sch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FLOATS_IN(array) ((int)(sizeof(array) / sizeof(float)))

typedef struct Example {
    const char *name;
    SchKernel *kernel;
    SchCall *call;
} Example;

static _Noreturn void stop(const char *name, const char *error) {
    fprintf(stderr, "%s: %s\n", name, error ? error : "out of memory");
    exit(EXIT_FAILURE);
}

static Example compile(const char *name, const char *algorithm, const char *directives) {
    SchContext *c = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(sch_parse_algorithm(c, name, algorithm, strlen(algorithm)));
    sch_parse_schedule(schedule, name, directives, strlen(directives));
    SchKernel *kernel = sch_compile(schedule, NULL);
    if (!kernel)
        stop(name, sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    sch_context_free(c);
    return (Example){name, kernel, sch_call_new(kernel)};
}

// Runs it, compares its output with plain C's, and frees it.
static void finish(Example example, const void *output, const void *expected, int count) {
    if (sch_run(example.call) != SCH_OK)
        stop(example.name, sch_call_error(example.call));
    const float *ours = output, *theirs = expected;
    for (int i = 0; i < count; i++)
        if (!(fabsf(ours[i] - theirs[i]) <= 1e-4F))
            stop(example.name, "the result differs from plain C");
    printf("%s agrees with plain C\n", example.name);
    sch_call_free(example.call);
    sch_kernel_free(example.kernel);
}

// From 0 to 1, and the same on every run.
static float next_number(void) {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (float)(state >> 8) / (1 << 24);
}

static void fill(void *array, int count, float scale) {
    float *values = array;
    for (int i = 0; i < count; i++)
        values[i] = scale * (2 * next_number() - 1);
}

static Grid grid, result, expected;

static void take_steps(Example example, void (*plain)(Grid start, Grid last)) {
    fill(grid, FLOATS_IN(grid), 1);
    plain(grid, expected);
    sch_bind_param(example.call, "T", STEPS);
    sch_bind_dense(example.call, "start", grid, SCH_F32, SIDE, SIDE);
    sch_bind_dense(example.call, "last", result, SCH_F32, SIDE, SIDE);
    finish(example, result, expected, FLOATS_IN(result));
}

static void factor(Example example) {
    fill(grid, FLOATS_IN(grid), 1);
    for (int i = 0; i < SIDE; i++) // only the lower triangle is used, and this makes it definite
        grid[i][i] += SIDE;
    plain_cholesky(grid, expected);
    sch_bind_dense(example.call, "A", grid, SCH_F32, SIDE, SIDE);
    sch_bind_dense(example.call, "L", result, SCH_F32, SIDE, SIDE);
    finish(example, result, expected, FLOATS_IN(result));
}

static void align(Example example) {
    static uint8_t letters[2][LETTERS];
    for (int i = 0; i < 2 * LETTERS; i++)
        letters[i % 2][i / 2] = (uint8_t)"ACGT"[(int)(4 * next_number())];
    float score = NAN, right = plain_alignment(letters[0], letters[1]);
    sch_bind_dense(example.call, "a", letters[0], SCH_U8, LETTERS);
    sch_bind_dense(example.call, "b", letters[1], SCH_U8, LETTERS);
    sch_bind_dense(example.call, "score", &score, SCH_F32);
    finish(example, &score, &right, 1);
}

static void remember(Example example) {
    static Sequence x, h, right;
    static Weights Wx, Wh;
    fill(x, FLOATS_IN(x), 1);
    fill(Wx, FLOATS_IN(Wx), 0.1F);
    fill(Wh, FLOATS_IN(Wh), 0.1F);
    plain_lstm(x, Wx, Wh, right);
    sch_bind_dense(example.call, "x", x, SCH_F32, STEPS, WIDTH);
    sch_bind_dense(example.call, "Wx", Wx, SCH_F32, GATES, WIDTH, WIDTH);
    sch_bind_dense(example.call, "Wh", Wh, SCH_F32, GATES, WIDTH, WIDTH);
    sch_bind_dense(example.call, "h", h, SCH_F32, STEPS, WIDTH);
    finish(example, h, right, FLOATS_IN(h));
}

int main(void) {
    take_steps(compile("heat", heat_algo, heat_sched), plain_heat);
    take_steps(compile("fdtd", fdtd_algo, fdtd_sched), plain_fdtd);
    factor(compile("cholesky", cholesky_algo, cholesky_sched));
    align(compile("alignment", alignment_algo, alignment_sched));
    remember(compile("lstm", lstm_algo, lstm_sched));
    return EXIT_SUCCESS;
}
