// Errors in parts, going on after one, and reading back what was built.

#include "compile/fixture.h"

#include <pthread.h>
#include <stdlib.h>

static SchContext *context;
static SchSchedule *schedule;

static void start(void) {
    context = sch_context_new();
}

static void finish(void) {
    free_kernel();
    sch_schedule_free(schedule);
    sch_context_free(context);
}

static const char sums[] = "input a: f32[N]\ns() = sum(a(k) for k in 0..N)\noutput s[]";

static void expect_parts(SchError error, SchErrorKind kind, const char *file, int line,
                         int column) {
    ck_assert_int_eq(error.kind, kind);
    ck_assert_pstr_eq(error.where.file, file);
    ck_assert_int_eq(error.where.line, line);
    ck_assert_int_eq(error.where.column, column);
}

static const struct {
    const char *algorithm, *directives, *target;
    SchErrorKind kind;
    const char *file;
    int line, column;
} mistakes[] = {
    {sums, "", NULL, SCH_ERROR_NONE, NULL, 0, 0},
    {"f(x) = 1\ng(x) = h(x)", "", NULL, SCH_ERROR_ALGORITHM, "a.algo", 2, 8},
    {"f(x) = 1\ng(x) = sqrt(f(x))", "", NULL, SCH_ERROR_ALGORITHM, "a.algo", 2, 8},
    {"f(x) = 1", "", NULL, SCH_ERROR_ALGORITHM, "a.algo", 0, 0},
    {sums, "\ns.update(0).unroll(j, 2)", NULL, SCH_ERROR_SCHEDULE, "a.sched", 2, 13},
    {sums, "s.update(0).parallel(k)", NULL, SCH_ERROR_SCHEDULE, "a.sched", 1, 13},
    {sums, "", "z80", SCH_ERROR_OPTIONS, NULL, 0, 0},
};

START_TEST(an_error_has_a_kind_and_a_place)
{
    schedule = parse_texts(context, mistakes[_i].algorithm, mistakes[_i].directives);
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = mistakes[_i].target;
    sch_schedule_check(schedule, &options);
    SchError error = sch_schedule_error_parts(schedule);
    expect_parts(error, mistakes[_i].kind, mistakes[_i].file, mistakes[_i].line,
                 mistakes[_i].column);
    ck_assert_ptr_eq(error.message, sch_schedule_error(schedule));
}
END_TEST

START_TEST(a_bad_setting_is_an_error_of_the_options)
{
    const SchSetting settings[] = {{"N", SCH_OPERAND(-1)},
                                   {"N", SCH_OPERAND(1.5)},
                                   {"n", SCH_OPERAND(1.5)},
                                   {"other", SCH_OPERAND(1)}};
    schedule = parse_texts(context, sums, "knob n in {2, 4}");
    for (int i = 0; i < COUNT(settings); i++) {
        SchOptions options = {sizeof options, .settings = &settings[i], .setting_count = 1};
        ck_assert(!sch_schedule_check(schedule, &options));
        ck_assert_int_eq(sch_schedule_error_parts(schedule).kind, SCH_ERROR_OPTIONS);
    }
}
END_TEST

START_TEST(a_missing_file_is_an_error_of_its_own_kind)
{
    schedule = sch_schedule_new(sch_load_algorithm(context, "/no/such.algo"));
    expect_parts(sch_context_error_parts(context), SCH_ERROR_FILE, NULL, 0, 0);
    expect_parts(sch_schedule_error_parts(schedule), SCH_ERROR_FILE, NULL, 0, 0);
}
END_TEST

static SchKernel *compile_in(SchMath math) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.math = math;
    return sch_compile(schedule, &options);
}

START_TEST(a_failed_compile_leaves_the_schedule_usable)
{
    schedule = parse_texts(context, sums, "s.update(0).vectorize(k, 4)");
    ck_assert_ptr_null(compile_in(SCH_MATH_STRICT));
    const char *refusal = sch_schedule_error(schedule);
    ck_assert_ptr_nonnull(strstr(refusal, "cannot vectorize"));
    ck_assert_int_eq(sch_directive_count(schedule), 1);

    sch_unroll(sch_update_stage(schedule, "s", 0), "k", 2);
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    ck_assert_ptr_null(compile_in(SCH_MATH_STRICT));
    call = sch_call_new(kernel = compile_in(SCH_MATH_REPRO));
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    ck_assert_ptr_nonnull(strstr(refusal, "cannot vectorize")); // its text lasts

    float a[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, sum = 0;
    sch_bind_dense(call, "a", a, SCH_F32, 9);
    sch_bind_dense(call, "s", &sum, SCH_F32);
    expect_ok(sch_run(call));
    ck_assert(sum == 45);
}
END_TEST

static void *fail_with_target(void *target) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = target;
    sch_schedule_check(schedule, &options);
    return NULL;
}

START_TEST(each_thread_reads_its_own_compiles_error)
{
    schedule = parse_texts(context, sums, "");
    pthread_t other;
    ck_assert(!pthread_create(&other, NULL, fail_with_target, "theirs") &&
              !pthread_join(other, NULL));
    ck_assert_ptr_nonnull(strstr(sch_schedule_error(schedule), "theirs")); // this one has none
    fail_with_target("ours");
    ck_assert(!pthread_create(&other, NULL, fail_with_target, "theirs") &&
              !pthread_join(other, NULL));
    ck_assert_ptr_nonnull(strstr(sch_schedule_error(schedule), "ours"));
}
END_TEST

static void expect_text(char *text, const char *expected) {
    ck_assert_pstr_eq(text, expected);
    sch_text_free(text);
}

START_TEST(a_context_goes_on_as_if_the_mistake_had_not_been_made)
{
    SchVar x = sch_var(context, "x"), y = sch_var(context, "y"), k = sch_rvar(context, "k", 0, 4);
    SchFunc f = sch_func(context, "f");
    sch_define_sum(sch_at(f, x), sch_add(k, y), k); // y is no index of f
    ck_assert_int_eq(sch_context_error_parts(context).where.line, __LINE__ - 1);
    ck_assert(sch_context_clear_error(context));
    ck_assert_pstr_eq(sch_context_error(context), NULL);
    ck_assert_int_eq(sch_definition_count(f), 0);

    sch_define_sum(sch_at(f, x), sch_add(k, x), k);
    SchPipeline pipeline = sch_pipeline(context, "p");
    sch_output(pipeline, f, 2);
    expect_text(sch_print_algorithm(pipeline), "f(x) = sum(k + x for k in 0..4)\noutput f[2]\n");
}
END_TEST

START_TEST(half_of_a_text_is_never_a_pipeline)
{
    static const char text[] = "f(x) = 1\noutput f[2]\nf(x) += oops";
    SchPipeline half = sch_parse_algorithm(context, "a.algo", text, strlen(text));
    ck_assert(sch_context_clear_error(context));
    schedule = sch_schedule_new(half);
    ck_assert_pstr_eq(sch_schedule_error(schedule),
                      "the pipeline was not made, because of an error that has since been cleared");
    ck_assert(!sch_context_clear_error(NULL));
}
END_TEST

START_TEST(funcs_can_be_read_back)
{
    static const char text[] = "const input a: u8[N, 3]\nbest(i) = {u8(0), i64(-1)}\n"
                               "best(i) argmax= {a(i, c), c} for c in 0..3\n"
                               "s() = sum(best(i)[1] for i in 0..N)\noutput s[]";
    SchPipeline pipeline = sch_parse_algorithm(context, "a.algo", text, strlen(text));
    SchFunc funcs[3] = {0};
    ck_assert_int_eq(sch_pipeline_funcs(pipeline, funcs, 2), 3);
    ck_assert_ptr_null(funcs[2].id);
    sch_pipeline_funcs(pipeline, funcs, 3);
    SchFunc a = funcs[0], best = funcs[1], s = funcs[2];

    ck_assert_str_eq(sch_func_name(a), "a");
    ck_assert(sch_pipeline_output(pipeline, 0).id == s.id && !sch_pipeline_output(pipeline, 1).id);
    ck_assert(sch_func_is_const(a) && !sch_func_is_const(s) && !sch_func_is_const((SchFunc){0}));
    ck_assert(sch_func_rank(a) == 2 && sch_func_type(a, 0) == SCH_U8 && !sch_definition_count(a));
    ck_assert(sch_func_member_count(best) == 2 && sch_func_type(best, 1) == SCH_I64);
    ck_assert(!sch_func_type(best, 2) && !sch_func_type(best, -1) && !sch_func_rank((SchFunc){0}));
    expect_text(sch_print_definition(best, 1), "best(i) argmax= {a(i, c), c} for c in 0..3");
    expect_text(sch_print_definition(s, 0), "s() = i64(0)");
    expect_text(sch_print_definition(s, 1), "s() += best(i)[1] for i in 0..N");
    expect_text(sch_print_definition(s, 2), NULL);
    ck_assert_pstr_eq(sch_context_error(context), NULL);
}
END_TEST

START_TEST(directives_and_knobs_can_be_read_back)
{
    schedule = parse_texts(context, sums,
                           "knob n in {4, 2, 8}\ns.update(0).unroll(k, n).vectorize(k, vec)");
    ck_assert_int_eq(sch_directive_count(schedule), 2);
    ck_assert_str_eq(sch_directive_name(schedule, 1), "vectorize");
    expect_text(sch_print_directive(schedule, 1), "s.update(0).vectorize(k, vec)");
    int64_t choices[3] = {0};
    ck_assert_int_eq(sch_knob_count(schedule), 1);
    ck_assert_str_eq(sch_knob_name(schedule, 0), "n");
    ck_assert_int_eq(sch_knob_choices(schedule, 0, choices, 2), 3);
    ck_assert(choices[0] == 4 && choices[1] == 2 && choices[2] == 0);
    ck_assert(!sch_directive_name(schedule, 2) && !sch_print_directive(schedule, -1));
    ck_assert(!sch_knob_name(schedule, 1) && !sch_knob_count(NULL) &&
              !sch_schedule_error(schedule));
}
END_TEST

START_TEST(a_const_array_is_only_an_input)
{
    static const float a[] = {1, 2}, fixed[] = {0}, rows[1][1] = {{0}};
    static const char refusal[] =
        "'s' is written, but its data is const\n  help: give memory that may be written";
    float sum = 0;
    make_kernel(sums, "");
    expect_ok(sch_bind_dense(call, "a", a, SCH_F32, 2));
    expect_refused(sch_bind_dense(call, "s", fixed, SCH_F32), refusal);
    expect_refused(sch_run(call), refusal);
    expect_refused(sch_bind_dense(call, "s", rows, SCH_F32), refusal);
    expect_refused(sch_run(call), refusal);
    expect_ok(sch_bind_dense(call, "s", (const void *)&sum, SCH_F32));
    expect_refused(sch_bind_data(call, "s", fixed), refusal);
    expect_refused(sch_run(call), refusal);
    expect_ok(sch_run(call));
    ck_assert(sum == 3);
}
END_TEST

// As from a later release.
START_TEST(a_longer_struct_keeps_its_tail)
{
    struct {
        SchBuffer buffer;
        int later;
    } longer = {{.struct_size = sizeof longer}, 7};
    make_kernel("f(x) = x\noutput f[5]", "");
    expect_ok(sch_query_shape(call, "f", &longer.buffer));
    ck_assert(longer.buffer.dim[0].extent == 5 && longer.buffer.struct_size == sizeof longer &&
              longer.later == 7);
    expect_ok(sch_bind_buffer(call, "f", &longer.buffer));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, start, finish);
    tcase_add_loop_test(tests, an_error_has_a_kind_and_a_place, 0, COUNT(mistakes));
    tcase_add_test(tests, a_bad_setting_is_an_error_of_the_options);
    tcase_add_test(tests, a_missing_file_is_an_error_of_its_own_kind);
    tcase_add_test(tests, a_failed_compile_leaves_the_schedule_usable);
    tcase_add_test(tests, each_thread_reads_its_own_compiles_error);
    tcase_add_test(tests, a_context_goes_on_as_if_the_mistake_had_not_been_made);
    tcase_add_test(tests, half_of_a_text_is_never_a_pipeline);
    tcase_add_test(tests, funcs_can_be_read_back);
    tcase_add_test(tests, directives_and_knobs_can_be_read_back);
    tcase_add_test(tests, a_const_array_is_only_an_input);
    tcase_add_test(tests, a_longer_struct_keeps_its_tail);
}
