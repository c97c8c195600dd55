// What has no gradient is refused by name, and only if the gradient that is asked for needs it.

#include "base/arena.h"
#include "text/mistake.h"

static const char prelude[] = "extern j0(f32): f32\n"
                              "input a: f32[N]\n"
                              "input w: f32[N]\n"
                              "input k: i32[N]\n"
                              "let half = 0.5\n"
                              "y(i) = a(i) * w(i)\n"
                              "bessel() = j0(a(0)) * w(0)\n"
                              "bits() = bitcast(f32, bitcast(i32, a(0)) >> 1) * w(0)\n"
                              "extern sorted(i in 0..N): f32 = sort(a(0..N))\n"
                              "least() = sorted(0) * w(0)\n"
                              "s(i) = a(i)\n"
                              "s(i) += s(j) for i in 0..N, j in 0..i\n"
                              "solved() = s(N - 1) * w(0)\n"
                              "total(i) = sum(a(j) * f32(i) for j in 0..N)\n"
                              "anywhere() = total(k(0)) * w(0)\n"
                              "level(i) = 1.0\n"
                              "recurrence later(t in 0..N): f32 else 0.0\n"
                              "early() = later(0)\n";

static const Mistake mistakes[] = {
    {"d = gradient(bessel, a)", 1, "cannot differentiate the C function 'j0', in 'j0(a(0))'",
     NOTE "that is at a.algo:7" HELP "write it as a formula, or put stop_gradient around it"},
    {"d = gradient(bits, a)", 1,
     "cannot differentiate a bitcast, in 'bitcast(f32, bitcast(i32, a(0)) >> 1)'",
     NOTE "that is at a.algo:8" HELP "write it as a formula, or put stop_gradient around it"},
    {"d = gradient(least, a)", 1, "cannot differentiate the extern stage 'sorted'",
     NOTE "that is at a.algo:9" HELP
          "write it as a formula, or put stop_gradient around its reads"},
    {"d = gradient(solved, a)", 1,
     "cannot differentiate an update of 's', which overwrites values that its gradient needs",
     NOTE "that is at a.algo:12" HELP "write it as a recurrence, which keeps each step"},
    {"d = gradient(anywhere, a)", 1,
     "cannot differentiate a read of 'total' whose index has no known bounds",
     NOTE "that is at a.algo:15" HELP "put clamp around the index"},
    {"d = gradient(early, a)", 1,
     "'early' depends on the recurrence 'later', which is not defined yet",
     HELP "take the gradient after that definition"},
    {"d = gradient(y, a)", 1, "'y' is not a scalar, so its gradient needs weights",
     HELP "sum it to a scalar Func, or write gradient(y, x, dy) with a dy of its shape"},
    {"d = gradient(y, a, bits)", 1, "'y' has rank 1, but its weights 'bits' have rank 0", ""},
    {"d = gradient(level, a, level)", 1,
     "cannot tell which points of 'level' the weights 'level' are for, in dimension 0",
     HELP "make the weights an input with a shape, or declare the output 'level' first"},
    {"d = gradient(bits, k)", 1, "'k' is i32, so there is no gradient by it",
     NOTE "only floats have gradients"},
    {"d = gradient(k, a, a)", 1, "'k' is i32, so it has no gradient",
     NOTE "only floats have gradients"},
    {"d = gradient(bits, N)", 1, "'N' is not a parameter, so there is no gradient by it",
     HELP "declare it with param, as a float"},
    {"d = gradient(bits, half)", 1, "'half' is not a parameter, so there is no gradient by it",
     HELP "declare it with param, as a float"},
    {"d = gradient(bits(), a)", 14, "gradient takes the names of Funcs, without indices",
     HELP "give a formula a Func of its own, and write gradient(loss, W)"},
    {"d = gradient(bits)", 18, "expected ',', but found ')'", ""},
    {"d(i) = gradient(bits, a)", 8,
     "a gradient is a statement of its own, with no indices on the left",
     HELP "write dx = gradient(y, x), and then read dx(...)"},
    {"y = gradient(bits, w)", 1, "'y' is already declared, on line 6", ""},
};

START_TEST(names_the_cause)
{
    SchContext *c = sch_context_new();
    parse_after(c, prelude, mistakes[_i].line);
    expect_mistake(sch_context_error(c), "a.algo:19", mistakes[_i]);
    sch_context_free(c);
}
END_TEST

START_TEST(another_gradient_is_still_had_after_a_refusal)
{
    static const char *const losses[] = {"bessel", "bits", "least", "solved", "anywhere"};
    SchContext *c = sch_context_new();
    parse_after(c, prelude, "");
    for (int i = 0; i < COUNT(losses); i++) {
        SchFunc loss = sch_find_func(c, losses[i]);
        ck_assert_ptr_null(sch_gradient(c, "by_a", loss, sch_find_func(c, "a")).id);
        ck_assert(sch_context_clear_error(c));
        ck_assert_ptr_null(sch_find_func(c, "by_a").id);
        ck_assert_int_eq(sch_func_rank(sch_gradient(c, "by_w", loss, sch_find_func(c, "w"))), 1);
    }
    sch_context_free(c);
}
END_TEST

START_TEST(a_func_takes_no_update_after_its_gradient)
{
    SchContext *c = sch_context_new();
    parse_after(c, prelude, "d = gradient(y, a, w)\ny(i) += a(i)");
    expect_mistake(
        sch_context_error(c), "a.algo:20",
        (Mistake){"y(i) += a(i)", 6, "cannot update 'y', since the gradient 'd' depends on it",
                  NOTE "that is at a.algo:19" HELP "take the gradient after the last update"});
    sch_context_free(c);
}
END_TEST

START_TEST(null_handles_are_errors)
{
    SchFunc none = {NULL};
    ck_assert_ptr_null(sch_gradient(NULL, "d", none, none).id);
    SchContext *c = sch_context_new(), *other = sch_context_new();
    SchFunc y = sch_formula(c, "param p: f32\ny() = p"), foreign = sch_formula(other, "x() = 1.0");
    const SchFunc wrong[][2] = {{none, y}, {y, none}, {y, foreign}, {y, sch_func(c, "undefined")}};
    static const char *const causes[] = {"is null", "is null", "another context",
                                         "before it is defined"};
    for (int i = 0; i < COUNT(wrong); i++) {
        ck_assert_ptr_null(sch_gradient(c, "d", wrong[i][0], wrong[i][1]).id);
        ck_assert_ptr_nonnull(strstr(sch_context_error(c), causes[i]));
        sch_context_clear_error(c);
    }
    ck_assert_ptr_null(sch_param_gradient(c, NULL, y, sch_find_scalar(c, "p")).id);
    ck_assert_ptr_nonnull(strstr(sch_context_error(c), "a Func needs a name"));
    sch_context_free(c);
    sch_context_free(other);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, names_the_cause, 0, COUNT(mistakes));
    tcase_add_test(tests, another_gradient_is_still_had_after_a_refusal);
    tcase_add_test(tests, a_func_takes_no_update_after_its_gradient);
    tcase_add_test(tests, null_handles_are_errors);
}
