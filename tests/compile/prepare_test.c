// Funcs that are computed ahead.

#include "compile/fixture.h"
#include "support/harness.h"

static const char scaled_sums[] =
    "input x: i32[M]\ninput w: i32[N]\nparam scale: i32\nparam bias: i32\n"
    "scaled(j) = w(j) * scale\n"
    "y(i) = sum(x(i) * scaled(j) + bias for j in 0..N)\noutput y[M]";
static int32_t x[3], w[3], y[3];

static void start(const char *directives) {
    make_kernel(scaled_sums, directives);
    memcpy(x, (int32_t[]){1, 2, 3}, sizeof x);
    memcpy(w, (int32_t[]){1, 10, 100}, sizeof w);
    sch_bind_dense(call, "x", x, SCH_I32, 3);
    sch_bind_dense(call, "w", w, SCH_I32, 3);
    sch_bind_dense(call, "y", y, SCH_I32, 3);
    sch_bind_param(call, "scale", 2);
    sch_bind_param(call, "bias", 0);
}

static SchPrepared *prepare_and_bind(void) {
    SchPrepared *prepared = sch_prepare(call);
    ck_assert_pstr_eq(sch_call_error(call), NULL);
    expect_ok(sch_bind_prepared(call, prepared));
    return prepared;
}

START_TEST(runs_use_the_prepared_values_until_they_are_unbound)
{
    start("scaled.compute_ahead()");
    SchPrepared *prepared = prepare_and_bind();
    w[0] = 5;
    expect_ok(sch_run(call));
    expect_integers(y, 222, 444, 666);
    expect_ok(sch_bind_prepared(call, NULL));
    expect_ok(sch_run(call));
    expect_integers(y, 230, 460, 690);
    sch_prepared_free(prepared);
    free_kernel();
}
END_TEST

START_TEST(each_phase_needs_only_its_own_data)
{
    start("scaled.compute_ahead()");
    sch_bind_data(call, "x", NULL);
    sch_bind_data(call, "y", NULL);
    SchPrepared *prepared = prepare_and_bind();
    expect_refused(sch_run(call), "the data of the input 'x' is NULL");
    sch_bind_data(call, "x", x);
    sch_bind_data(call, "y", y);
    sch_bind_buffer(call, "w", VIEW(NULL, SCH_I32, {0, 3, 2}));
    expect_ok(sch_run(call));
    expect_integers(y, 222, 444, 666);
    ck_assert_ptr_null(sch_prepare(call));
    ck_assert_str_eq(sch_call_error(call), "the data of the input 'w' is NULL");
    expect_ok(sch_run(call));
    sch_bind_data(call, "w", w); // the result is stale from here on
    sch_bind_data(call, "w", NULL);
    ck_assert_int_eq(sch_run(call), SCH_REFUSED);
    sch_prepared_free(prepared);
    free_kernel();
}
END_TEST

START_TEST(only_what_they_depend_on_must_stay_the_same)
{
    start("scaled.compute_ahead()");
    SchPrepared *prepared = prepare_and_bind();
    sch_bind_dense(call, "x", x, SCH_I32, 2);
    sch_bind_dense(call, "y", y, SCH_I32, 2);
    sch_bind_param(call, "bias", 1);
    expect_ok(sch_run(call));
    expect_integers(y, 225, 447);

    sch_bind_param(call, "scale", 3);
    expect_refused(sch_run(call), "the prepared Funcs were computed for another value of 'scale'\n"
                                  "  help: call sch_prepare again, and bind the result");
    SchPrepared *tripled = prepare_and_bind();
    expect_ok(sch_run(call));
    expect_integers(y, 336, 669);
    sch_bind_prepared(call, prepared);
    ck_assert_int_eq(sch_run(call), SCH_REFUSED);

    sch_bind_prepared(call, tripled);
    sch_bind_dense(call, "w", NULL, SCH_I32, 2);
    expect_refused(sch_run(call), "the prepared Funcs were computed for another value of 'N'\n"
                                  "  help: call sch_prepare again, and bind the result");
    sch_prepared_free(prepared);
    sch_prepared_free(tripled);
    free_kernel();
}
END_TEST

START_TEST(they_outlive_their_call_and_keep_to_their_kernel)
{
    start("scaled.compute_ahead()");
    SchPrepared *prepared = sch_prepare(call);
    SchKernel *first = kernel;
    kernel = NULL;
    start("scaled.compute_ahead()");
    expect_refused(sch_bind_prepared(call, prepared),
                   "the prepared Funcs belong to another kernel");
    free_kernel();

    call = sch_call_new(kernel = first);
    sch_bind_dense(call, "x", x, SCH_I32, 1);
    sch_bind_dense(call, "w", NULL, SCH_I32, 3);
    sch_bind_dense(call, "y", y, SCH_I32, 1);
    sch_bind_param(call, "scale", 2);
    sch_bind_param(call, "bias", 5);
    sch_bind_prepared(call, prepared);
    expect_ok(sch_run(call));
    expect_integers(y, 237);
    sch_prepared_free(prepared);
    free_kernel();
}
END_TEST

START_TEST(any_kernel_can_be_prepared)
{
    start("");
    y[0] = -1;
    SchPrepared *prepared = prepare_and_bind();
    expect_integers(y, -1);
    expect_ok(sch_run(call));
    expect_integers(y, 222, 444, 666);
    sch_prepared_free(prepared);

    sch_bind_prepared(call, NULL);
    sch_bind_dense(call, "x", x, SCH_I32, 0);
    sch_bind_dense(call, "y", y, SCH_I32, 0);
    ck_assert_ptr_null(sch_prepare(call));
    ck_assert_str_eq(sch_call_error(call),
                     "the outputs are empty, so there is nothing to prepare for\n"
                     "  help: bind them with the shapes of a real run; their data may be NULL");
    ck_assert_ptr_null(sch_prepare(NULL));
    ck_assert_int_eq(sch_bind_prepared(NULL, NULL), SCH_REFUSED);
    free_kernel();
}
END_TEST

START_TEST(what_is_ahead_needs_nothing_from_the_run)
{
    static const char chain[] =
        "input w: i32[N]\nf(j) = w(j) + 1\ng(j) = {f(j) * 2, f(j)}\n"
        "other(j) = w(j) - 1\nh(j) = g(j)[0] + g(j)[1] + other(j)\noutput h[N]";
    expect_refusal(chain, "f.compute_root()\ng.compute_ahead()",
                   "test.sched:2:3: cannot compute 'g' ahead\n    g.compute_ahead()\n      ^\n"
                   "  note: it needs 'f', which every run computes\n"
                   "  help: compute 'f' ahead too, or inside 'g'");
    expect_same_as_interpreter(chain, "f.compute_ahead()\ng.compute_ahead()\nother.compute_root()",
                               "N=0; N=9");
    expect_same_as_interpreter(chain, "f.compute_at(g, j)\ng.compute_ahead().parallel(j)", "N:=4");
}
END_TEST

static int32_t other[] = {2, 20, 200};

#define expect_run(...)                  \
    do {                                 \
        expect_ok(sch_run(call));        \
        expect_integers(y, __VA_ARGS__); \
    } while (0)

START_TEST(binding_an_input_again_gives_the_new_result)
{
    start("scaled.compute_ahead()");
    SchPrepared *prepared = prepare_and_bind();
    expect_run(222, 444, 666);
    sch_bind_data(call, "w", other);
    expect_run(444, 888, 1332);
    sch_bind_dense(call, "w", other, SCH_I32, 2);
    sch_bind_param(call, "scale", 1);
    expect_run(22, 44, 66);

    // Only binding the result again goes back to the prepared values.
    sch_bind_param(call, "scale", 2);
    sch_bind_dense(call, "w", NULL, SCH_I32, 3);
    ck_assert_int_eq(sch_run(call), SCH_REFUSED);
    sch_bind_data(call, "w", other);
    sch_bind_prepared(call, prepared);
    expect_run(222, 444, 666);
    sch_prepared_free(prepared);
    free_kernel();
}
END_TEST

START_TEST(the_same_address_may_have_new_contents)
{
    start("scaled.compute_ahead()");
    SchPrepared *prepared = prepare_and_bind();
    w[0] = 5;
    sch_bind_dense(call, "w", w, SCH_I32, 3);
    expect_run(230, 460, 690);

    // Preparing again does not make the result that is still bound any newer.
    SchPrepared *again = sch_prepare(call);
    expect_run(230, 460, 690);
    sch_bind_prepared(call, again);
    w[0] = 1;
    expect_run(230, 460, 690);
    sch_prepared_free(prepared);
    sch_prepared_free(again);
    free_kernel();
}
END_TEST

START_TEST(an_input_may_be_replaced_before_the_result_is_bound)
{
    start("scaled.compute_ahead()");
    SchPrepared *prepared = sch_prepare(call);
    sch_bind_data(call, "w", other);
    sch_bind_prepared(call, prepared);
    expect_run(444, 888, 1332);
    sch_prepared_free(prepared);
    free_kernel();
}
END_TEST

START_TEST(one_call_switches_among_layers)
{
    start("scaled.compute_ahead()");
    SchPrepared *first = sch_prepare(call);
    sch_bind_data(call, "w", other);
    SchPrepared *second = sch_prepare(call);
    w[0] = 5; // so that computing again would show
    for (int round = 0; round < 2; round++) {
        sch_bind_prepared(call, first);
        sch_bind_data(call, "x", x);
        expect_run(222, 444, 666);
        sch_bind_data(call, "w", w); // only for its shape
        sch_bind_prepared(call, second);
        expect_run(444, 888, 1332);
    }
    sch_prepared_free(first);
    sch_prepared_free(second);
    free_kernel();
}
END_TEST

START_TEST(a_new_call_may_bind_the_result_before_its_inputs)
{
    start("scaled.compute_ahead()");
    SchPrepared *prepared = sch_prepare(call);
    w[0] = 5;
    sch_call_free(call);
    call = sch_call_new(kernel);
    sch_bind_prepared(call, prepared);
    sch_bind_dense(call, "x", x, SCH_I32, 1);
    sch_bind_dense(call, "w", _i ? other : w, SCH_I32, 3);
    sch_bind_dense(call, "y", y, SCH_I32, 1);
    sch_bind_param(call, "scale", 2);
    sch_bind_param(call, "bias", 0);
    expect_run(_i ? 444 : 222);
    sch_prepared_free(prepared);
    free_kernel();
}
END_TEST

START_TEST(a_run_never_mixes_two_buffers_of_one_input)
{
    make_kernel("input w: i32[1]\ninput x: i32[1]\nf(j) = 1000 * w(j) + x(j)\n"
                "y(j) = f(j) + 100 * w(j)\noutput y[1]",
                "f.compute_ahead()");
    w[0] = 1, x[0] = 7;
    sch_bind_dense(call, "w", w, SCH_I32, 1);
    sch_bind_dense(call, "x", x, SCH_I32, 1);
    sch_bind_dense(call, "y", y, SCH_I32, 1);
    SchPrepared *prepared = prepare_and_bind();
    sch_bind_data(call, "w", other);
    sch_bind_prepared(call, prepared);
    expect_run(2207);
    sch_bind_data(call, "x", NULL);
    expect_refused(sch_run(call),
                   "the data of the input 'x' is NULL\n  note: the prepared Funcs must "
                   "be computed again, since one of their inputs has been bound");
    sch_bind_data(call, "w", w);
    sch_bind_prepared(call, prepared);
    expect_run(1107);
    sch_prepared_free(prepared);
    free_kernel();
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, runs_use_the_prepared_values_until_they_are_unbound);
    tcase_add_test(tests, each_phase_needs_only_its_own_data);
    tcase_add_test(tests, only_what_they_depend_on_must_stay_the_same);
    tcase_add_test(tests, they_outlive_their_call_and_keep_to_their_kernel);
    tcase_add_test(tests, any_kernel_can_be_prepared);
    tcase_add_test(tests, what_is_ahead_needs_nothing_from_the_run);
    tcase_add_test(tests, binding_an_input_again_gives_the_new_result);
    tcase_add_test(tests, the_same_address_may_have_new_contents);
    tcase_add_test(tests, an_input_may_be_replaced_before_the_result_is_bound);
    tcase_add_test(tests, one_call_switches_among_layers);
    tcase_add_loop_test(tests, a_new_call_may_bind_the_result_before_its_inputs, 0, 2);
    tcase_add_test(tests, a_run_never_mixes_two_buffers_of_one_input);
}
