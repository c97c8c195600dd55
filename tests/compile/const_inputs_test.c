// What comes from const inputs is computed once, and is never stale.

#include "compile/fixture.h"
#include "support/c_functions.h"

// `counted` tells how many points of g a run has computed.
#define SCALED(kind)                                                                  \
    kind "input w: i32[N]\ninput a: i32[N]\nparam p: i32\nextern counted(f64): f64\n" \
         "g(x) = i32(counted(f64(w(x)))) * 10\nf(x) = g(x) + a(x) + p\noutput f[N]"

static int32_t w[3], a[3], f[3];

static void bind_all(int count) {
    bind_test_functions(kernel, call);
    sch_bind_dense(call, "w", w, SCH_I32, count);
    sch_bind_dense(call, "a", a, SCH_I32, count);
    sch_bind_dense(call, "f", f, SCH_I32, count);
}

static void start(void) {
    memcpy(w, (int32_t[]){1, 2, 3}, sizeof w);
    memcpy(a, (int32_t[]){4, 5, 6}, sizeof a);
}

#define expect_run(points, ...)                  \
    do {                                         \
        counted_calls = 0;                       \
        expect_ok(sch_run(call));                \
        ck_assert_int_eq(counted_calls, points); \
        expect_integers(f, __VA_ARGS__);         \
    } while (0)

static void expect_to_be_kept(void) {
    bind_all(3);
    sch_bind_param(call, "p", 0);
    expect_ok(sch_run(call));
    expect_integers(f, 14, 25, 36);
    a[0] = 7;
    expect_run(0, 17, 25, 36);
    sch_bind_param(call, "p", 100);
    sch_bind_data(call, "a", w);
    expect_run(0, 111, 122, 133);
}

START_TEST(a_run_prepares_and_a_binding_prepares_again)
{
    make_kernel(SCALED("const "), "g.compute_ahead()");
    expect_to_be_kept();
    w[1] = 9;
    sch_bind_data(call, "w", w);
    expect_run(3, 111, 199, 133);
    expect_run(0, 111, 199, 133);
    sch_bind_dense(call, "w", a, SCH_I32, 3);
    expect_run(3, 171, 159, 163);
    bind_all(2);
    expect_run(2, 117, 195);
    bind_all(0);
    expect_run(0, 117, 195);
    bind_all(3);
    expect_run(3, 117, 195, 136);
}
END_TEST

START_TEST(the_automatic_schedule_computes_ahead)
{
    SchContext *context = sch_context_new();
    SchSchedule *empty = parse_texts(context, SCALED("const "), "");
    SchSchedule *chosen = sch_auto_schedule(empty, NULL, NULL);
    kernel = sch_compile(chosen, NULL);
    call = sch_call_new(kernel);
    sch_schedule_free(chosen);
    sch_schedule_free(empty);
    sch_context_free(context);
    expect_to_be_kept();
}
END_TEST

START_TEST(nothing_is_kept_of_an_ordinary_input)
{
    make_kernel(SCALED(""), "g.compute_ahead()");
    bind_all(3);
    sch_bind_param(call, "p", 0);
    expect_run(3, 14, 25, 36);
    w[0] = 0;
    expect_run(3, 4, 25, 36);
}
END_TEST

START_TEST(a_parameter_or_a_larger_output_prepares_again)
{
    make_kernel("const input w: i32[N]\nparam p: i32\nextern counted(f64): f64\n"
                "g(x) = i32(counted(f64(w(x)))) * p\nf(x) = g(x) + 1\noutput f[M]",
                "g.compute_ahead()");
    bind_test_functions(kernel, call);
    sch_bind_dense(call, "w", w, SCH_I32, 3);
    sch_bind_dense(call, "f", f, SCH_I32, 2);
    sch_bind_param(call, "p", 2);
    expect_run(2, 3, 5);
    sch_bind_param(call, "p", 2);
    expect_run(0, 3, 5);
    sch_bind_param(call, "p", 3);
    expect_run(2, 4, 7);
    sch_bind_dense(call, "f", f, SCH_I32, 3);
    expect_run(3, 4, 7, 10);
}
END_TEST

static double negated(double value) {
    return -value;
}

START_TEST(so_does_another_c_function)
{
    make_kernel(SCALED("const "), "g.compute_ahead()");
    expect_to_be_kept();
    sch_bind_function(call, "counted", negated);
    expect_run(0, 91, 82, 73);
}
END_TEST

START_TEST(a_failed_preparation_is_not_kept)
{
    make_kernel("const input w: i32[N]\ng(x) = checked(w(x), 0, 2)\nf(x) = g(x)\noutput f[N]",
                "g.compute_ahead()");
    sch_bind_dense(call, "w", w, SCH_I32, 3);
    sch_bind_dense(call, "f", f, SCH_I32, 3);
    ck_assert_int_eq(sch_run(call), SCH_FAILED);
    ck_assert_int_eq(sch_run(call), SCH_FAILED);
    w[2] = 0;
    sch_bind_data(call, "w", w);
    expect_run(0, 1, 2, 0);
}
END_TEST

START_TEST(a_result_from_sch_prepare_is_used_until_the_input_is_bound)
{
    make_kernel(SCALED("const "), "g.compute_ahead()");
    expect_to_be_kept();
    SchPrepared *prepared = sch_prepare(call);
    sch_bind_prepared(call, prepared);
    expect_run(0, 111, 122, 133);
    sch_bind_data(call, "w", a);
    expect_run(3, 171, 152, 163);
    sch_bind_prepared(call, NULL);
    sch_prepared_free(prepared);
    expect_run(3, 171, 152, 163);
    expect_run(0, 171, 152, 163);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, start, free_kernel);
    tcase_add_test(tests, a_run_prepares_and_a_binding_prepares_again);
    tcase_add_test(tests, the_automatic_schedule_computes_ahead);
    tcase_add_test(tests, nothing_is_kept_of_an_ordinary_input);
    tcase_add_test(tests, a_parameter_or_a_larger_output_prepares_again);
    tcase_add_test(tests, so_does_another_c_function);
    tcase_add_test(tests, a_failed_preparation_is_not_kept);
    tcase_add_test(tests, a_result_from_sch_prepare_is_used_until_the_input_is_bound);
}
