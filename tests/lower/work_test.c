// How much a schedule computes and stores, which right answers alone do not show.

#include "algo/outcome.h"

#define OF_GRID(value, shape)                                                        \
    "extern counted(f64): f64\nt(y, x) = counted(f64(10 * y + x))\no(y, x) = " value \
    "\noutput o[" shape "]"
#define ROWS OF_GRID("t(y - 1, x) + t(y, x) + t(y + 1, x)", "9, 4")
#define EACH_Y "t.store_root().compute_at(o, y)"

static const struct {
    const char *algorithm, *schedule;
    int evaluations;
} workloads[] = {
    {ROWS, "t.compute_root()", 11 * 4},
    {ROWS, "t.compute_at(o, y)", 9 * 3 * 4},
    {ROWS, "o.split(y, y, yi, 4)\nt.compute_at(o, y)", (6 + 6 + 3) * 4},
    {ROWS, "o.split(y, y, yi, 4, shift)\nt.compute_at(o, y)", (6 + 6 + 6) * 4},

    // Sliding computes each element once.
    {ROWS, EACH_Y, 11 * 4},
    {ROWS, EACH_Y ".fold_storage(y, 3)", 11 * 4},
    {OF_GRID("t(20 - y, x) + t(22 - y, x)", "9, 4"), EACH_Y, 11 * 4},
    {OF_GRID("t(y / 2, x) + t(y / 2 + 1, x)", "9, 4"), EACH_Y, 6 * 4},
    {OF_GRID("t(2 * y, x) + t(2 * y + 2, x)", "9, 4"), EACH_Y, 19 * 4},
    {OF_GRID("t(y, x) + t(y + 2, x + 2)", "9, 4"), "t.store_root().compute_at(o, x)", 11 * 6},

    // So does a chain of windows that warms up.
    {"extern counted(f64): f64\nt(y, x) = counted(f64(10 * y + x))\nu(y, x) = t(y, x) + t(y + 2, "
     "x)\n"
     "o(y, x) = u(y, x) + u(y + 2, x)\noutput o[9, 4]",
     EACH_Y ".fold_storage(y, 3)\nu.store_root().compute_at(o, y)", 13 * 4},
    // A Func that is kept is computed for its first consumer alone.
    {OF_GRID("t(y, x) / sum(t(y, k) for k in 0..4)", "9, 4"), "t.store_root().compute_at(o_sum, k)",
     9 * 4},
    // Hoisting moves only the allocation.
    {ROWS, "t.compute_at(o, y).hoist_storage_root()", 9 * 3 * 4},

    // Ten fused iterations need the rows that they touch, and not all five.
    {OF_GRID("t(y, x) + 3", "5, 7"), "o.fuse(y, x, u).split(u, u, ui, 10)\nt.compute_at(o, u)",
     (2 + 2 + 3 + 1) * 7},
};

static SchPipeline parse(SchContext *context, const char *algorithm) {
    return sch_parse_algorithm(context, "a.algo", algorithm, strlen(algorithm));
}

START_TEST(a_func_is_evaluated_as_often_as_its_place_implies)
{
    Arena arena = {0};
    SchContext *context = sch_context_new();
    SchPipeline pipeline = parse(context, workloads[_i].algorithm);
    const char *expected = pipeline_outcome(&arena, pipeline, (Trial){.target = "interp"});
    counted_calls = 0;
    expect_pipeline_outcome(pipeline, (Trial){.schedule = workloads[_i].schedule, .target = "host"},
                            expected);
    ck_assert_int_eq(counted_calls, workloads[_i].evaluations);
    sch_context_free(context);
    arena_free(&arena);
}
END_TEST

static void *count_and_allocate(void *total, size_t bytes) {
    *(size_t *)total += bytes;
    return malloc(bytes);
}

static void release(void *total, void *memory, size_t bytes) {
    (void)total;
    (void)bytes;
    free(memory);
}

enum { ELEMENTS = 10000, ARRAY_BYTES = ELEMENTS * sizeof(int64_t) };

static const struct {
    const char *schedule;
    size_t arrays;
} scratch_needs[] = {
    {"", 0},
    {"p.compute_root()\nq.compute_root()\nr.compute_root()", 2}, // r takes the place of p
    {"p.compute_at(f, x).store_root()", 0},                      // a ring of two elements
};

START_TEST(scratch_holds_only_what_is_still_needed)
{
    SchContext *context = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(parse(context, "p(x) = x\nq(x) = p(x) + p(x + 1)\nr(x) = q(x) + 3\n"
                                        "f(x) = r(x) + 4\noutput f[N]"));
    const char *directives = scratch_needs[_i].schedule;
    sch_parse_schedule(schedule, "a.sched", directives, strlen(directives));
    SchKernel *kernel = sch_compile(schedule, NULL);
    SchCall *call = sch_call_new(kernel);
    size_t total = 0;
    sch_call_set_allocator(
        call, &(SchAllocator){sizeof(SchAllocator), &total, count_and_allocate, release});
    static int64_t f[ELEMENTS];
    sch_bind_dense(call, "f", f, SCH_I64, ELEMENTS);
    ck_assert_int_eq(sch_run(call), SCH_OK);
    ck_assert_int_eq(f[100], 208);
    ck_assert_uint_eq(total / ARRAY_BYTES, scratch_needs[_i].arrays);
    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_func_is_evaluated_as_often_as_its_place_implies, 0,
                        COUNT(workloads));
    tcase_add_loop_test(tests, scratch_holds_only_what_is_still_needed, 0, COUNT(scratch_needs));
}
