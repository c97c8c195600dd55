// Calls of C functions: what they are given, when they are called, and what is refused.

#include "compile/fixture.h"
#include "support/c_functions.h"
#include "support/harness.h"
#include "support/known_answers.h"

#include <stdio.h>

// Scalar functions

static const KnownAnswer answers[] = {
    {"input a: i32[N]\nextern low_byte(i64): i8\nextern is_odd(u8): bool\n"
     "out(x) = select(is_odd(u8(a(x))), low_byte(a(x)), 0)\noutput out[N]",
     .buffers = "a: 255 2 257 -129 3; out: -1 0 1 127 3",
     .schedules = {"out.vectorize(x, 4)", "out.parallel(x)", AUTOMATIC}},
    {"input a: f16[N]\nextern halved(f32): f32\nout() = sum(halved(a(k)) for k in 0..N) + "
     "halved(1)\n"
     "output out[]",
     .buffers = "a: 1 2 4; out: 4", .schedules = {AUTOMATIC}},
    // Only the Func that calls stays on the CPU.
    {"input a: f32[N]\nextern halved(f32): f32\ng(x) = halved(a(x))\nout(x) = g(x) + 1\n"
     "output out[N]",
     .buffers = "a: 1 2; out: 1.5 2", .target = "cuda",
     .schedules = {"g.compute_root()\nout.gpu_tile(x, t, 32)", AUTOMATIC}},
};

START_TEST(a_scalar_function_gives_its_value)
{
    ck_assert_str_eq(describe_mistake(&answers[_i]), "");
}
END_TEST

// Stages

// Each call adds "output's columns < input's columns; " to the text `user`.
static int difference(const SchExternCall *given) {
    SchDim out = given->outputs->dim[0], in = given->inputs->dim[0];
    char *log = given->user;
    snprintf(log + strlen(log), 32, "%d..%d < %d..%d; ", (int)out.min, (int)(out.min + out.extent),
             (int)in.min, (int)(in.min + in.extent));
    const int32_t *a = given->inputs->data;
    int32_t *g = given->outputs->data;
    for (int64_t x = 0; x < out.extent; x++)
        g[x] = a[out.min + x + 1 - in.min] - a[out.min + x - 1 - in.min];
    return (int)given->scalars[0].as.int_value;
}

#define DIFFERENCE                                                                              \
    "input a: i32[N]\nparam status: i32\nsquare(x) = a(x) * a(x)\n"                             \
    "extern g(x): i32 = difference(square(x - 1..x + 2), status)\nf(x) = g(x + 1) + g(x + 2)\n" \
    "output f[N - 3]"

static char calls[1000];
static int32_t f[5];

static void bind_difference(int status) {
    static const int32_t a[] = {0, 1, 2, 3, 4, 5, 6, 7};
    *calls = '\0';
    sch_bind_dense(call, "a", a, SCH_I32, COUNT(a));
    sch_bind_dense(call, "f", f, SCH_I32, COUNT(f));
    sch_bind_param(call, "status", status);
    sch_bind_function(call, "difference", difference, calls);
}

static const struct {
    const char *schedule, *calls;
} regions[] = {
    {"", "1..7 < 0..8; "},
    {"f.split(x, x, xi, 3)\ng.compute_at(f, x)", "1..5 < 0..6; 4..7 < 3..8; "},
    {"f.split(x, x, xi, 3)\ng.compute_at(f, x)\nsquare.compute_at(f, x).vectorize(x, 4)",
     "1..5 < 0..6; 4..7 < 3..8; "},
    {"f.split(x, x, xi, 3)\ng.store_root().compute_at(f, x)", "1..5 < 0..6; 5..7 < 4..8; "},
};

START_TEST(a_stage_is_given_what_its_consumer_needs)
{
    make_kernel(DIFFERENCE, regions[_i].schedule);
    bind_difference(0);
    expect_ok(sch_run(call));
    expect_integers(f, 12, 20, 28, 36, 44);
    ck_assert_str_eq(calls, regions[_i].calls);
}
END_TEST

START_TEST(a_status_fails_the_run)
{
    make_kernel_for(_i, DIFFERENCE, "f.split(x, x, xi, 3)\ng.compute_at(f, x)");
    bind_difference(-3);
    expect_status(sch_run(call), SCH_FAILED, "the function 'difference' of 'g' returned -3");
    ck_assert_ptr_eq(strchr(calls, ';'), strrchr(calls, ';'));
    bind_difference(0);
    expect_ok(sch_run(call));
    expect_integers(f, 12, 20, 28, 36, 44);
}
END_TEST

START_TEST(a_function_must_be_bound)
{
    make_kernel_for(_i, DIFFERENCE, "");
    ck_assert_pstr_eq(sch_function_name(kernel, 0), "difference");
    ck_assert_pstr_eq(sch_function_name(kernel, 1), NULL);
    bind_difference(0);
    expect_ok(sch_run(call));
    sch_bind_function(call, "difference", NULL);
    expect_refused(sch_run(call), "the C function 'difference' is not bound\n"
                                  "  help: use sch_bind_function, or in schedc, --load LIBRARY");
    expect_refused(sch_bind_function(call, "g", difference),
                   "the kernel calls no function named 'g'");
}
END_TEST

START_TEST(a_region_counts_in_the_footprint)
{
    make_kernel_for(
        _i, "input a: i32[N]\nextern f(x): i32 = difference(a(x - 1..x + 2), 0)\noutput f[5]", "");
    int32_t a[8] = {0};
    *calls = '\0';
    sch_bind_dense(call, "a", a, SCH_I32, COUNT(a));
    sch_bind_dense(call, "f", f, SCH_I32, COUNT(f));
    sch_bind_function(call, "difference", difference, calls);
    SchBuffer needed = {.struct_size = sizeof needed};
    expect_ok(sch_query_footprint(call, "a", &needed));
    ck_assert(needed.dim[0].min == -1 && needed.dim[0].extent == 7);
    ck_assert_int_eq(sch_run(call), SCH_REFUSED);
    ck_assert_str_eq(calls, "");
}
END_TEST

START_TEST(the_builder_declares_the_same)
{
    SchContext *c = sch_context_new();
    SchExpr W = sch_size(c, "W");
    SchVar y = sch_var(c, "y"), k = sch_rvar(c, "k", 0, W);
    SchFunc a = sch_const_input(c, "a", SCH_F32, 4, W), g = sch_func(c, "g"), h = sch_func(c, "h");
    SchFunc j0 = sch_extern_function(c, "j0", SCH_F64, SCH_F64);
    sch_extern(sch_at(g, y, k), SCH_F32, "fft", sch_region(a, y, sch_window(c, 0, W)), W);
    sch_define(sch_at(h, y), sch_print_if(sch_at(j0, sch_at(g, y, 0)), sch_eq(y, 1)));
    SchPipeline pipeline = sch_pipeline(c, "p");
    sch_output(pipeline, h, 4);
    char *text = sch_print_algorithm(pipeline);
    ck_assert_pstr_eq(text, "extern j0(f64): f64\nconst input a: f32[4, W]\n"
                            "extern g(y, k in 0..W): f32 = fft(a(y, 0..W), W)\n"
                            "h(y) = print(j0(g(y, 0)) if y == 1)\noutput h[4]\n");
    sch_text_free(text);
    sch_context_free(c);
}
END_TEST

// window_digest fails unless its output starts as zeros, and it is given whole windows.
static const Trial trials[] = {
    // All of a range is filled, however little is read.
    {"input a: u8[N]\nextern g(k in 0..N): {i32, f32} = window_digest(a(0..N), 0, 0, 0, N)\n"
     "f(x) = g(x)[0] + i32(g(1)[1])\noutput f[2]",
     .schedule = "g.compute_at(f, x)", .values = "N=0; N=1; N=9"},
    // An empty window leaves it zero.
    {"input a: u8[_]\nparam p: i64\nextern f(x): i32 = window_digest(a(x..x + p), 0, 1, 0, p)\n"
     "output f[5]",
     .values = "p=2; p=0; p=-1"},
};

START_TEST(a_stage_agrees_with_the_interpreter)
{
    ck_assert_str_eq(describe_difference(&trials[_i]), "");
}
END_TEST

#define STAGE "input a: i32[N]\nb(x) = a(x)\nextern g(x): i32 = h(b(x))\nf(x) = g(x)\noutput f[N]"

static const struct {
    const char *algorithm, *schedule;
    const char *message; // or a part of it
} refusals[] = {
    {STAGE, "g.inline()", "note: a C function fills it"},
    {STAGE, "b.inline()", "note: a C function is given it"},
    {STAGE, "g.update(0).parallel(x)", "'g' is an extern stage, which is one call"},
    {STAGE, "b.compute_at(g, x)", "'g' is an extern stage, which is one call"},
    {STAGE, "f.vectorize(x, 4)\ng.compute_at(f, x.lanes)",
     "cannot compute the extern stage 'g' inside a vectorized loop"},
    {STAGE, "f.gpu_tile(x, t, 32)\ng.compute_at(f, t)", "only a CPU can"},
    {"extern h(i64): i64\nf(x) = h(x)\noutput f[4]", "f.gpu_tile(x, t, 4)", "only a CPU can"},
    {"recurrence u(t in 0..4): i32 else 0\nv(t) = u(t - 1)\nextern g(t): i32 = h(v(t))\n"
     "u(t) = g(t)\noutput u[4]",
     "", "the extern stage 'g' cannot be in the cycle of a recurrence"},
    {"input a: i32[N]\nextern f(x): i32 = h(a(0..x))\noutput f[N]", "",
     "the window 0..x of an extern stage may be empty at some points and not at others"},
    {"input a: i32[N]\nextern f(x): i32 = h(a(0..max(x, 0 + 1)))\noutput f[N]", "", "accepted"},
    {"input a: i32[N]\nextern f(x): i32 = h(a(x / 3..max(x / 2, x / 3 + 1)))\noutput f[N]", "",
     "accepted"},
    {"input a: i32[N]\nextern f(x): i32 = h(a(a(x)))\noutput f[N]", "",
     "a region may use only variables, sizes and parameters"},
    {"input a: i32[N]\nextern f(k in 0..N): i32 = h(a(k))\noutput f[N]", "",
     "the region a(k) uses 'k'"},
    {"extern h(f16): f32\nf() = h(1)\noutput f[]", "", "a C function cannot take or give f16"},
    {"extern h(f32): f32\nf() = h(1, 2)\noutput f[]", "", "'h' takes 1 argument, not 2"},
    {"extern h(f32): f32\noutput h[4]", "", "'h' is a C function, not a Func"},
};

START_TEST(a_refusal_names_its_cause)
{
    const char *schedule = refusals[_i].schedule;
    const char *message = describe_refusal(&(Trial){
        refusals[_i].algorithm, schedule, .target = strstr(schedule, "gpu") ? "cuda" : NULL});
    ck_assert_msg(strstr(message, refusals[_i].message), "%s", message);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, free_kernel);
    tcase_add_loop_test(tests, a_scalar_function_gives_its_value, 0, COUNT(answers));
    tcase_add_loop_test(tests, a_stage_is_given_what_its_consumer_needs, 0, COUNT(regions));
    tcase_add_loop_test(tests, a_status_fails_the_run, 0, COUNT(targets));
    tcase_add_loop_test(tests, a_function_must_be_bound, 0, COUNT(targets));
    tcase_add_loop_test(tests, a_region_counts_in_the_footprint, 0, COUNT(targets));
    tcase_add_test(tests, the_builder_declares_the_same);
    tcase_add_loop_test(tests, a_stage_agrees_with_the_interpreter, 0, COUNT(trials));
    tcase_add_loop_test(tests, a_refusal_names_its_cause, 0, COUNT(refusals));
}
