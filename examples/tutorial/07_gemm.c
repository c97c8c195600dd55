// Lesson 7: a packed matrix product, in three steps.
//
// The algorithm stays the textbook sum. Each step adds directives to the same schedule, and the
// last is the kernel that a BLAS library would have written by hand.

#include "lesson.h"

enum { ROWS = 100, COLUMNS = 90, DEPTH = 200 };
static float a[ROWS * DEPTH], b[DEPTH * COLUMNS], result[ROWS * COLUMNS], expected[ROWS * COLUMNS];

static SchPipeline define_matmul(SchContext *c) {
    SchExpr M = sch_size(c, "M"), N = sch_size(c, "N");
    sch_formula(c, "input A: f32[M, K]");
    sch_formula(c, "input B: f32[K, N]");
    SchFunc C = sch_formula(c, "C(i, j) = sum(A(i, k) * B(k, j) for k in 0..K)");
    SchPipeline pipeline = sch_pipeline(c, "matmul");
    sch_output(pipeline, C, M, N);
    return pipeline;
}

// The plain loops do two loads for each multiply-add, and each addition waits for the one before.
// So sum a whole tile at once: 6 rows of two vectors. That takes 12 registers, and each step of k
// then does 12 independent multiply-adds for 8 loads.
//
//     for each tile of C:
//       tile = 0
//       for k: tile += A(6 rows, k) * B(k, two vectors)
//       store the tile in C
static void sum_in_registers(SchSchedule *s) {
    // cache_write moves the sum to a new Func, and leaves C as a copy of it.
    SchStage C = sch_stage(s, "C"), tile = sch_cache_write(C, "tile");
    sch_tile(C, "i", "j", "ii", "ji", 6, sch_mul(2, sch_vec(s)));
    sch_reorder(C, "j", "i");
    sch_unroll(C, "ii");
    sch_vectorize(C, "ji");

    sch_compute_at(tile, C, "i");
    sch_unroll(tile, "i");
    sch_vectorize(tile, "j");

    // With k outside loops that are all unrolled or vectorized, the tile lives in registers.
    SchStage sum = sch_update_stage(s, "tile", 0);
    sch_reorder(sum, "k", "i", "j");
    sch_unroll(sum, "i");
    sch_vectorize(sum, "j");
}

// Each step of k jumps a whole row ahead in B, which wastes the cache. All the tiles of a strip of
// C read the same columns of B, so copy those once to where they are contiguous. That is packing.
//
//     for each strip of C:
//       panel = B(every k, the strip's columns)
//       for each tile of the strip: ...
static void pack_b(SchSchedule *s) {
    SchStage panel = sch_cache_read(sch_stage(s, "B"), sch_stage(s, "tile"), "panel", "k", "j");
    sch_compute_at(panel, sch_stage(s, "C"), "j");
    sch_vectorize(panel, "j");
}

static void multiply_in_c(void) {
    for (int i = 0; i < ROWS; i++)
        for (int k = 0; k < DEPTH; k++)
            for (int j = 0; j < COLUMNS; j++)
                expected[i * COLUMNS + j] += a[i * DEPTH + k] * b[k * COLUMNS + j];
}

static void try_schedule(const char *title, SchSchedule *s) {
    show_loops(title, s, NULL);
    SchKernel *kernel = compile(s, NULL);
    SchCall *call = sch_call_new(kernel);
    sch_bind_dense(call, "A", a, SCH_F32, ROWS, DEPTH);
    sch_bind_dense(call, "B", b, SCH_F32, DEPTH, COLUMNS);
    sch_bind_dense(call, "C", result, SCH_F32, ROWS, COLUMNS);
    run(call);
    check(result, expected, ROWS * COLUMNS, 1e-4);
    sch_call_free(call);
    sch_kernel_free(kernel);
}

int main(void) {
    fill(a, ROWS * DEPTH);
    fill(b, DEPTH * COLUMNS);
    multiply_in_c();

    SchContext *c = sch_context_new();
    SchSchedule *s = sch_schedule_new(define_matmul(c));
    try_schedule("The textbook loops", s);

    sum_in_registers(s);
    try_schedule("A tile in registers", s);

    // Strips are independent, and each thread packs its own. For large matrices,
    // examples/matmul/blocked.sched goes on to keep blocks of A and B in the cache.
    pack_b(s);
    sch_parallel(sch_stage(s, "C"), "j");
    try_schedule("Packed, and on all cores", s);

    sch_schedule_free(s);
    sch_context_free(c);
    return EXIT_SUCCESS;
}
