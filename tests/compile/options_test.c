// Compiling: options, settings, views, and what a kernel says of its arguments.

#include "compile/fixture.h"

#include <math.h>
#include <stdio.h>

static const char algorithm[] = "input a: i32[N]\n"
                                "param p: u8\n"
                                "let step = 1\n"
                                "f(x) = {a(x) + step, f32(p)}\n"
                                "output f[N]";
static const char directives[] = "knob lanes in {4, 8}\nf.vectorize(x, lanes)";

// Compiling, checking and showing all give the message.
static void expect_bad_options(SchOptions options, const char *message) {
    SchContext *context = sch_context_new();
    for (int way = 0; way < 3; way++) {
        SchSchedule *schedule = parse_texts(context, algorithm, directives);
        ck_assert(way == 0   ? !sch_compile(schedule, &options)
                  : way == 1 ? !sch_schedule_check(schedule, &options)
                             : !sch_show(schedule, &options, SCH_VIEW_IR));
        ck_assert_pstr_eq(sch_schedule_error(schedule), message);
        ck_assert(sch_schedule_check(schedule, NULL));
        ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
        sch_schedule_free(schedule);
    }
    ck_assert_ptr_null(sch_context_error(context));
    sch_context_free(context);
}

#ifdef SCHED_HAS_VULKAN
#define VULKAN_IN_LIST "vulkan, "
#else
#define VULKAN_IN_LIST ""
#endif

START_TEST(bad_options_are_explained)
{
    const size_t size = sizeof(SchOptions);
    expect_bad_options(
        (SchOptions){0},
        "the options' struct_size is not set\n  help: start from SCH_DEFAULT_OPTIONS");
    expect_bad_options((SchOptions){.struct_size = size, .math = 3}, "3 is not a SchMath");
    expect_bad_options((SchOptions){.struct_size = size, .setting_count = 1},
                       "the array of settings is NULL or has a negative count");
    expect_bad_options((SchOptions){.struct_size = size, .setting_count = -1},
                       "the array of settings is NULL or has a negative count");
    expect_bad_options((SchOptions){.struct_size = size, .flags = 5},
                       "the options' flags, 0x5, include one that is unknown");
    expect_bad_options(
        (SchOptions){.struct_size = size, .target = "z80"},
        "there is no target 'z80'\n  help: the targets are host, interp, cuda, " VULKAN_IN_LIST
        "x86-64, "
        "x86-64-v2, x86-64-v3, x86-64-v3+vnni, x86-64-v4, x86-64-v4+vnni, x86-64-v4+bf16, aarch64, "
        "aarch64+dotprod");
}
END_TEST

static void expect_bad_setting(const char *name, SchOperand value, const char *message) {
    expect_bad_options((SchOptions){.struct_size = sizeof(SchOptions),
                                    .settings = &(SchSetting){name, value},
                                    .setting_count = 1},
                       message);
}

#define NOT_SETTABLE \
    ": it is not a size, parameter, let or knob\n  help: what can be set: N, p, step, lanes"

START_TEST(bad_settings_are_explained)
{
    expect_bad_setting("a", SCH_OPERAND(1), "cannot set 'a'" NOT_SETTABLE);
    expect_bad_setting(NULL, SCH_OPERAND(1), "cannot set '(null)'" NOT_SETTABLE);
    expect_bad_setting("N", (SchOperand){0}, "the setting of 'N' is not a number");
    expect_bad_setting("N", SCH_OPERAND(-1), "cannot set the size 'N' to -1: it is negative");
    expect_bad_setting("N", SCH_OPERAND(INT64_MAX),
                       "cannot set the size 'N' to 9223372036854775807: it is too large");
    expect_bad_setting("N", SCH_OPERAND(0.5), "cannot set 'N' to 0.5: it is i64");
    expect_bad_setting("p", SCH_OPERAND(256), "cannot set 'p' to 256: it is u8");
}
END_TEST

START_TEST(settings_fix_sizes_and_lets_and_give_parameters_a_start)
{
    SchSetting settings[] = {{"N", SCH_OPERAND(2)},
                             {"step", SCH_OPERAND(10)},
                             {"p", SCH_OPERAND(7)},
                             {"lanes", SCH_OPERAND(2)}};
    // As a program built against a later version would pass them.
    struct {
        SchOptions options;
        int64_t later_field;
    } longer = {{sizeof longer, targets[_i], settings, COUNT(settings), SCH_MATH_STRICT, 0}, 0};
    make_kernel_with(algorithm, directives, &longer.options);

    int32_t a[] = {1, 2, 3}, sums[2];
    float copies[2] = {0};
    sch_bind_dense(call, "a", a, SCH_I32, 2);
    sch_bind_dense(call, "f.0", sums, SCH_I32, 2);
    sch_bind_dense(call, "f.1", copies, SCH_F32, 2);
    expect_ok(sch_run(call));
    expect_integers(sums, 11, 12);
    ck_assert_float_eq(copies[1], 7);
    sch_bind_param(call, "p", 9);
    expect_ok(sch_run(call));
    ck_assert_float_eq(copies[1], 9);
    sch_bind_dense(call, "a", a, SCH_I32, 3);
    expect_refused(sch_run(call),
                   "dimension 0 of the input 'a' is 0..3, but its shape says N, which is 0..2");
}
END_TEST

// As a program passes them that was built before they had `flags`.
START_TEST(shorter_options_are_read_no_further_than_their_size)
{
    SchOptions options = {.struct_size = offsetof(SchOptions, flags),
                          .settings = &(SchSetting){"N", SCH_OPERAND(2)},
                          .setting_count = 1,
                          .flags = UINT64_MAX};
    make_kernel_with(algorithm, directives, &options);
    SchBuffer shape = {.struct_size = sizeof shape};
    sch_bind_param(call, "p", 0);
    expect_ok(sch_query_shape(call, "f.0", &shape));
    ck_assert_int_eq(shape.dim[0].extent, 2);
}
END_TEST

START_TEST(a_kernel_lists_its_arguments)
{
    static const struct {
        const char *name;
        SchRole role;
        SchType type;
        int rank;
    } expected[] = {{NULL, 0, 0, 0},
                    {"a", SCH_ROLE_INPUT, SCH_I32, 1},
                    {"f.0", SCH_ROLE_OUTPUT, SCH_I32, 1},
                    {"f.1", SCH_ROLE_OUTPUT, SCH_F32, 1},
                    {"p", SCH_ROLE_PARAM, SCH_U8, 0},
                    {NULL, 0, 0, 0}};
    make_kernel_for(_i, algorithm, "");
    ck_assert_int_eq(sch_argument_count(kernel), 4);
    for (int i = 0; i < COUNT(expected); i++) {
        ck_assert_pstr_eq(sch_argument_name(kernel, i - 1), expected[i].name);
        ck_assert_int_eq(sch_argument_role(kernel, i - 1), expected[i].role);
        ck_assert_int_eq(sch_argument_type(kernel, i - 1), expected[i].type);
        ck_assert_int_eq(sch_argument_rank(kernel, i - 1), expected[i].rank);
    }
}
END_TEST

START_TEST(every_view_is_the_same_each_time)
{
    SchContext *context = sch_context_new();
    SchSchedule *schedule = parse_texts(context, algorithm, directives);
    for (SchView view = SCH_VIEW_LOOPS; view <= SCH_VIEW_ASM; view++) {
        char *first = sch_show(schedule, NULL, view), *second = sch_show(schedule, NULL, view);
        ck_assert_str_ne(first, "");
        ck_assert_str_eq(first, second);
        sch_text_free(first);
        sch_text_free(second);
    }

    SchSchedule *copy = sch_schedule_copy(schedule);
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = "interp";
    ck_assert(sch_schedule_check(copy, &options));
    ck_assert_ptr_null(sch_show(copy, &options, SCH_VIEW_LOOPS));
    ck_assert_pstr_eq(
        sch_schedule_error(copy),
        "the interpreter has no loops or code to show\n  help: choose the target host");
    ck_assert_ptr_null(sch_show(schedule, NULL, 0));
    ck_assert_pstr_eq(sch_schedule_error(schedule), "the view to show is not a SchView");
    sch_schedule_free(copy);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

static const struct {
    const char *type;
    double fits, overflows; // the first rounds down to the largest finite value
    float largest;
} float_limits[] = {
    {"f16", 65519, 65520, 65504},
    {"bf16", 0x1.fefp127, 0x1.ffp127, 0x1.fep127F},
    {"f32", 0x1.fffffe8p127, 0x1.ffffffp127, 0x1.fffffep127F},
};

START_TEST(a_finite_parameter_never_becomes_infinite)
{
    char text[128];
    snprintf(text, sizeof text, "param p: %s\nf() = f32(p)\noutput f[]", float_limits[_i].type);
    make_kernel(text, "");
    float result = 0;
    sch_bind_dense(call, "f", &result, SCH_F32);
    expect_ok(sch_bind_param(call, "p", -float_limits[_i].fits));
    expect_ok(sch_run(call));
    ck_assert(result == -float_limits[_i].largest);
    snprintf(text, sizeof text, "the parameter 'p' is %s, and the value given is out of its range",
             float_limits[_i].type);
    expect_refused(sch_bind_param(call, "p", -float_limits[_i].overflows), text);
    expect_refused(sch_run(call), text);
    expect_ok(sch_bind_param(call, "p", INFINITY));
    free_kernel();
}
END_TEST

#ifdef __FLT16_MAX__
START_TEST(a_half_precision_operand_is_a_float)
{
    __extension__ _Float16 half = 0.5;
    SchOperand operand = SCH_OPERAND(half);
    ck_assert(operand.kind == SCH_OPERAND_FLOAT && operand.as.float_value == 0.5);
}
END_TEST
#endif

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, free_kernel);
    tcase_add_test(tests, bad_options_are_explained);
    tcase_add_test(tests, bad_settings_are_explained);
    tcase_add_loop_test(tests, settings_fix_sizes_and_lets_and_give_parameters_a_start, 0,
                        COUNT(targets));
    tcase_add_test(tests, shorter_options_are_read_no_further_than_their_size);
    tcase_add_loop_test(tests, a_kernel_lists_its_arguments, 0, COUNT(targets));
    tcase_add_test(tests, every_view_is_the_same_each_time);
    tcase_add_loop_test(tests, a_finite_parameter_never_becomes_infinite, 0, COUNT(float_limits));
#ifdef __FLT16_MAX__
    tcase_add_test(tests, a_half_precision_operand_is_a_float);
#endif
}
