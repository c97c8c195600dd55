// Lesson 11: a Func that reads itself, and the loops that this allows.
//
// Heat spreads along a rod. Each step reads the one before, and the ends keep their temperatures.

#include "lesson.h"

#include <string.h>

enum { CELLS = 5000, STEPS = 100 };
static float start[CELLS], last[CELLS], expected[CELLS];

static SchPipeline define_rod(SchContext *c) {
    SchExpr N = sch_size(c, "N"), T = sch_param(c, "T", SCH_I64);
    SchFunc first = sch_input(c, "start", SCH_F32, N);

    // A recurrence is declared before it is defined. Outside its ranges it has the other value,
    // which here is both step 0 and the two ends. As a formula, this declaration would be
    //
    //     recurrence u(t in 1..T + 1, x in 1..N - 1): f32 else start(x)
    SchVar t = sch_rvar(c, "t", 1, sch_add(T, 1)), x = sch_rvar(c, "x", 1, sch_sub(N, 1));
    sch_recurrence(c, "u", SCH_F32, sch_at(first, x), t, x);
    sch_formula(c, "u(t, x) = 0.5 * (u(t - 1, x - 1) + u(t - 1, x + 1))");

    SchFunc result = sch_formula(c, "last(x) = u(T, x)");
    SchPipeline pipeline = sch_pipeline(c, "rod");
    sch_output(pipeline, result, N);
    return pipeline;
}

// Shows a schedule, runs it, checks the result, and frees it.
static void try_schedule(const char *title, SchSchedule *s) {
    show_loops(title, s, NULL);
    SchKernel *kernel = compile(s, NULL);
    SchCall *call = sch_call_new(kernel);
    sch_bind_param(call, "T", STEPS);
    sch_bind_dense(call, "start", start, SCH_F32, CELLS);
    sch_bind_dense(call, "last", last, SCH_F32, CELLS);
    run(call);
    check(last, expected, CELLS, 1e-6);
    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(s);
}

int main(void) {
    fill(start, CELLS);
    memcpy(expected, start, sizeof start);
    for (int t = 0; t < STEPS; t++) {
        memcpy(last, expected, sizeof last);
        for (int x = 1; x < CELLS - 1; x++)
            expected[x] = 0.5F * (last[x - 1] + last[x + 1]);
    }
    SchContext *c = sch_context_new();
    SchPipeline pipeline = define_rod(c);

    // No point of a step needs another, so x can take lanes. Only two steps are stored, whatever T
    // is.
    SchSchedule *s = sch_schedule_new(pipeline);
    sch_vectorize(sch_stage(s, "u"), "x", sch_vec(s));
    try_schedule("A step at a time", s);

    // A long rod would pass through the cache once for each step. Tiles of several steps would stay
    // in it, but the right edge of such a tile needs the tile that comes next.
    s = sch_schedule_new(pipeline);
    sch_tile(sch_stage(s, "u"), "t", "x", "ti", "xi", 16, 1024);
    if (sch_schedule_check(s, NULL))
        stop("the schedule should have been refused");
    printf("\n== Refused, as it should be\n%s\n", sch_schedule_error(s));
    sch_schedule_free(s);

    // A skew makes the loop count x + t. Each tile then leans to the left, and needs only earlier
    // ones.
    s = sch_schedule_new(pipeline);
    SchStage u = sch_stage(s, "u");
    sch_skew(u, "x", "t", 1);
    sch_tile(u, "t", "x", "ti", "xi", 16, 1024);
    sch_vectorize(u, "xi", sch_vec(s));
    try_schedule("Time tiles", s);

    sch_context_free(c);
    return EXIT_SUCCESS;
}
