// sch_formula: what its arguments become, how it mixes with the builder, and its errors.

#include "base/arena.h"
#include "support/suite.h"

#include <math.h>
#include <sched/sch.h>
#include <stdio.h>

static SchContext *c;
static SchExpr N;
static SchFunc a;

static void start(void) {
    c = sch_context_new();
    N = sch_size(c, "N");
    a = sch_input(c, "a", SCH_F32, N);
}

static void finish(void) {
    sch_context_free(c);
}

// `definitions` is all between the input and the output.
static void expect_algorithm(SchFunc output, const char *definitions) {
    SchPipeline pipeline = sch_pipeline(c, "p");
    sch_output(pipeline, output, N);
    char *printed = sch_print_algorithm(pipeline), expected[1000];
    ck_assert_pstr_eq(sch_context_error(c), NULL);
    snprintf(expected, sizeof expected, "input a: f32[N]\n%soutput %s[N]\n", definitions,
             sch_func_name(output));
    ck_assert_str_eq(printed, expected);
    sch_text_free(printed);
}

// `message` follows the file and line.
static void expect_error_at(int line, const char *message) {
    char expected[1000];
    snprintf(expected, sizeof expected, "%s:%d: %s", __FILE__, line, message);
    ck_assert_pstr_eq(sch_context_error(c), expected);
    ck_assert_int_eq(sch_context_error_parts(c).where.line, line);
    sch_context_clear_error(c);
}

// A compiler may take any line of a call that has several for its __LINE__.
#define expect_error(message, ...) (sch_formula(c, __VA_ARGS__), expect_error_at(__LINE__, message))

START_TEST(layers_are_made_in_a_loop)
{
    SchFunc last = a;
    for (int layer = 0; layer < 2; layer++)
        last = sch_formula(c, "y%d(x) = %s(x) * %g", layer, last, 0.1 * (layer + 2));
    expect_algorithm(last, "y0(x) = a(x) * 0.2\ny1(x) = y0(x) * 0.30000000000000004\n");
}
END_TEST

START_TEST(formulas_and_the_builder_see_each_other)
{
    SchVar x = sch_var(c, "x");
    SchFunc f = sch_func(c, "f");
    sch_formula(c, "param gain: f32\ndef square(v) = v * v");
    sch_define(sch_at(f, x), sch_mul(sch_at(a, x), sch_find_scalar(c, "gain")));
    sch_formula(c, "f(x) += square(a(x))");
    SchFunc g = sch_formula(c, "g(%s) = f(x) * %s", x, sch_add(sch_at(a, x), 1));
    sch_update(sch_at(g, x), SCH_MAX, 0);
    ck_assert_ptr_eq(sch_find_func(c, "g").id, g.id);
    expect_algorithm(g, "param gain: f32\nf(x) = a(x) * gain\nf(x) += a(x) * a(x)\n"
                        "g(x) = f(x) * (a(x) + 1)\ng(x) max= 0\n");
}
END_TEST

START_TEST(a_handle_means_itself_and_a_name_the_latest)
{
    SchFunc older = sch_formula(c, "f(x) = a(x)");
    SchFunc newer = sch_func(c, "f");
    sch_define(sch_at(newer, sch_var(c, "x")), 2.0);
    expect_algorithm(sch_formula(c, "g(x) = %s(x)", older), "f(x) = a(x)\ng(x) = f(x)\n");
    expect_algorithm(sch_formula(c, "%s_twice(x) = f(x) * a(x)", older),
                     "f(x) = 2.0\nf_twice(x) = f(x) * a(x)\n");
}
END_TEST

START_TEST(numbers_keep_their_sign_and_kind)
{
    expect_algorithm(sch_formula(c, "f(x) = a(x % 2 + x %% %d) -%g * %g + f32(%lu) + min(%g, %g)",
                                 3, -0.5, 2, UINT64_MAX, -INFINITY, 1e-300),
                     "f(x) = a(x % 2 + x % 3) - -0.5 * 2.0 + f32(18446744073709551615) + "
                     "min(-inf, 1e-300)\n");
}
END_TEST

#define NOT_A_NAME "', which is not a name: that is letters, digits and underscores\n    "

START_TEST(a_name_is_never_more_syntax)
{
    static const char *const texts[] = {"a(x) + a", "a\ng", "a#", "a)", "", "%s", "a ", "\xc3\xa9"};
    for (int i = 0; i < COUNT(texts); i++) {
        char message[200];
        snprintf(message, sizeof message,
                 "argument 1 of this formula is '%s" NOT_A_NAME "f(x) = %%s(x)", texts[i]);
        expect_error(message, "f(x) = %s(x)", texts[i]);
    }
    // Nor is it a keyword or a number.
    static const char *const uses[][2] = {
        {"f(x) = a(x) + %s", "inf"},
        {"f(x) = a(x) + %s", "1"},
        {"f(x) = a(x) + %s", "1e3"},
        {"f(x) = %s", "true"},
        {"f(x) = sum(a(k) %s k in 0..N)", "for"},
        {"f(x) = sum(a(k) for k in %s(0..N))", "reversed"},
        {"%s b: f32[N]", "input"},
        {"%s f(x) = x", "def"},
        {"input b: f32[%s]", "_"},
        {"f(x) = a(x) + 1%s", "e3"},
        {"f(x) = a(x) + 1.%s", "5"},
    };
    for (int i = 0; i < COUNT(uses); i++) {
        finish();
        start();
        sch_formula(c, uses[i][0], uses[i][1]);
        ck_assert_msg(sch_context_error(c), "%s took '%s'", uses[i][0], uses[i][1]);
    }
}
END_TEST

START_TEST(a_name_may_be_that_of_a_function_or_a_type)
{
    expect_algorithm(sch_formula(c, "f(x) = %s(%s(a(x)))", sch_type_name(SCH_F16), "exp"),
                     "f(x) = f16(exp(a(x)))\n");
}
END_TEST

START_TEST(a_func_may_have_the_name_of_a_new_word)
{
    SchFunc table = sch_formula(c, "%s(x) = a(x)", "table");
    sch_formula(c, "%s(x) = %s(x)", "lerp", table);
    expect_algorithm(sch_formula(c, "f(x) = %s(x)", "lerp"),
                     "table(x) = a(x)\nlerp(x) = table(x)\nf(x) = lerp(x)\n");
}
END_TEST

START_TEST(an_error_points_into_the_formula)
{
    const char *message = "unknown Func or buffer 'b'\n"
                          "    f7(x) = a(x) + b(x)\n"
                          "                   ^\n"
                          "  help: Funcs and buffers declared so far: a, g, f7";
    expect_error(message, "g(x) = 1\nf%d(x) = %s(x) + b(x)", 7, a);
    message = "'+' cannot mix f32 and i64\n    h(x) = a(x) + x\n                ^\n"
              "  note: 'a(x)' is f32, and 'x' is i64\n  help: cast with f32(...)";
    expect_error(message, "h(x) = a(x) + x");
}
END_TEST

#define ARGUMENT(why) "argument 1 of this formula " why "\n    "

START_TEST(an_argument_must_suit_its_conversion)
{
    expect_error(ARGUMENT("is missing") "f(x) = %d", "f(x) = %d");
    expect_error(ARGUMENT("has no conversion") "f(x) = 1", "f(x) = 1", 2);
    expect_error(ARGUMENT("is a float, so it takes %g") "%d", "%d", 0.5);
    expect_error(ARGUMENT("is not a number, so it takes %s") "%d", "%d", a);
    expect_error(ARGUMENT("is a number, so it takes %d or %g, not %s") "%s", "%s", 1);
    expect_error(ARGUMENT("is NULL") "%s", "%s", (const char *)NULL);
    expect_error(ARGUMENT("is a null handle") "%s", "%s", (SchFunc){NULL});
    SchContext *other = sch_context_new();
    const char *message = ARGUMENT("belongs to another context, or to a schedule") "%s";
    expect_error(message, "%s", sch_size(other, "M"));
    sch_context_free(other);
    message = ARGUMENT("is joined to a name, so it must be an integer that is at least 0") "f%d";
    expect_error(message, "f%d", -1);
    expect_error("this formula is empty", " # nothing");
    expect_error("a formula, or the array of its arguments, is NULL", NULL);
    ck_assert_ptr_null(sch_formula(NULL, "f(x) = 1").id);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, start, finish);
    tcase_add_test(tests, layers_are_made_in_a_loop);
    tcase_add_test(tests, formulas_and_the_builder_see_each_other);
    tcase_add_test(tests, a_handle_means_itself_and_a_name_the_latest);
    tcase_add_test(tests, numbers_keep_their_sign_and_kind);
    tcase_add_test(tests, a_name_is_never_more_syntax);
    tcase_add_test(tests, a_name_may_be_that_of_a_function_or_a_type);
    tcase_add_test(tests, a_func_may_have_the_name_of_a_new_word);
    tcase_add_test(tests, an_error_points_into_the_formula);
    tcase_add_test(tests, an_argument_must_suit_its_conversion);
}
