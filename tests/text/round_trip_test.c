// Printing gives text that parses back to the same thing.

#include "base/arena.h"
#include "support/suite.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <sched/sch.h>
#include <stdio.h>

static SchPipeline parse(SchContext *context, const char *text) {
    SchPipeline pipeline = sch_parse_algorithm(context, "a.algo", text, strlen(text));
    ck_assert_pstr_eq(sch_context_error(context), NULL);
    return pipeline;
}

static void expect_text(SchContext *context, SchPipeline pipeline, const char *expected) {
    char *printed = sch_print_algorithm(pipeline);
    ck_assert_pstr_eq(sch_context_error(context), NULL);
    ck_assert_pstr_eq(printed, expected);
    sch_text_free(printed);
}

static void expect_parsed_as(const char *text, const char *expected) {
    SchContext *context = sch_context_new();
    expect_text(context, parse(context, text), expected);
    sch_context_free(context);
}

// Also that the text prints as itself. Frees the context.
static void expect_built_as(SchContext *context, SchPipeline pipeline, const char *expected) {
    expect_text(context, pipeline, expected);
    expect_parsed_as(expected, expected);
    sch_context_free(context);
}

static const char *const standard_texts[] = {
    "const input a: f32[H, W]\n"
    "table t: f32[2, 2] = {{0.5, -1.0}, {inf, 0.0}}\n"
    "p(d0, d1) = pad_mirror_interior(a, H, W)\n"
    "state w: f32[W]\n"
    "w(x) = print(old(w(W - 1 - x)) if x == 3) + print(t(x % 2, 0)) * random(1, x) + p(0, x)\n",

    "extern j0(f64): f64\n"
    "extern ticks(): i64\n"
    "input a: u16[H, W]\n"
    "extern spectrum(y, k in 0..W): {f32, f32} = fft(a(y, 0..W), W, 0.5)\n"
    "extern total(): u16 = add(a(0..H, 1..W))\n"
    "f(y, x) = j0(f64(spectrum(y, x)[1])) + f64(ticks()) + f64(mul_high(total(), clz(a(y, x))))\n"
    "output f[H, W]\n",

    "input src: u8[H, W]\n"
    "bx(y, x) = u16(src(y, x)) + src(y, x + 1) + src(y, x + 2)\n"
    "by(y, x) = u8((bx(y, x) + bx(y + 1, x) + bx(y + 2, x)) / 9)\n"
    "output by[H - 2, W - 2]\n",

    "input q: f32[NH, -1..T + 1, _]\n"
    "input only_sizes: i8[KH, T]\n"
    "param unused: bool\n"
    "let G = NH / KH\n"
    "let tiny = 1e-5\n"
    "spare(x) = x\n"
    "f(h, i) = sum(q(h / G, j, 0) * tiny for j in 0..i + 1 if j != 3)\n"
    "require NH % KH == 0 && G > 0\n"
    "output f[NH, T]\n",

    "input v: f32[N]\n"
    "best() = {-inf, i64(-1)}\n"
    "best() argmax= {v(r), r} for r in 0..N\n"
    "best() argmin= {v(r), r} for r in reversed(0..N), s in 0..r + 1\n"
    "at() = best()[1]\n"
    "at() *= 2\n"
    "at() min= 9 if N > 2\n"
    "at() max= 0\n"
    "output best[]\n"
    "output at[]\n",

    "param p: i64\n"
    "input row: f16[D]\n"
    "state cache: f16[T, D]\n"
    "cache(p, d) = row(d)\n"
    "cache(t, d) += 1.0\n",

    "input a: i16[H, W]\n"
    "e(y, x) = pad_edge(a, 0..H, W)\n"
    "m(y, x) = pad_mirror(e, _, 1..W - 1)\n"
    "w(y, x) = pad_wrap(m, H, _)\n"
    "c(y, x) = pad_constant(w, -1, H, W)\n"
    "output c[-2..H + 2, W]\n",

    // Contextual words as names, and a variable with the name of a Func.
    "size N\n"
    "size(knob) = N - knob\n"
    "vec(size) = size(size)\n"
    "output vec[N]\n",
};

START_TEST(a_standard_text_prints_as_itself)
{
    expect_parsed_as(standard_texts[_i], standard_texts[_i]);
}
END_TEST

// As written, and as printed if that differs.
static const char *const expressions[][2] = {
    {"((x + 1)) + (x * 2)", "x + 1 + x * 2"},
    {"x - (1 - x) - (x + 1) * -x"},
    {"x / (2 * x) % (3 % x)"},
    {"(x << 1) + 2 >> x & 3 ^ (x | 4) | ~x"},
    {"(x & 1) == 0 || !(x < 1) && (x >= 2 || x <= 3 != x > 4)"},
    {"- - x + +1", "-(-x) + 1"},
    {"-(x + 1) - -1"},
    {"select(true, x, 1) + i64(false)"},
    {"bool(1) == bool(2)", "true == bool(2)"},
    {"sat_u8(x) + bitcast(u8, i8(x))"},
    {"clamp(x, min(x, 0), max(abs(x), checked(x, 1, 2)))"},
    {"fma(floor(f32(x)), ceil(0.5), round(sqrt(2.0)))"},
    {"log2(f32(x))"},
    {"atan2(tan(asin(acos(atan(f32(x))))), sinh(cosh(exp2(log1p(expm1(trunc(f32(x))))))))"},
    {"pow(exp(f32(x)), log(tanh(erf(sin(cos(f32(x)))))))"},
    {"0x0F + 0Xe+1", "15 + 14 + 1"},
    {"u64(18446744073709551615)"},
    {"i64(-9223372036854775808)"},
    {"1. + .5 + 1E3 + 00.250 + 0x1p-2", "1.0 + 0.5 + 1000.0 + 0.25 + 0.25"},
    {"f64(0.1 + 0.30000000000000004 + 123456.789 + 0.0001 + 1.5e-7)"},
    {"f64(1e15 + 1e16 + 1e23)", "f64(1000000000000000.0 + 1e16 + 1e23)"},
    {"f64(1.7976931348623157e308 * 5e-324)"},
    {"-0.0 + inf + nan"},
};

START_TEST(an_expression_prints_with_the_brackets_that_it_needs)
{
    const char *const *forms = expressions[_i];
    char text[256], expected[256];
    snprintf(text, sizeof text, "f(x) = %s\noutput f[4]\n", forms[0]);
    snprintf(expected, sizeof expected, "f(x) = %s\noutput f[4]\n", forms[1] ? forms[1] : forms[0]);
    expect_parsed_as(text, expected);
    expect_parsed_as(expected, expected);
}
END_TEST

START_TEST(padding_without_variables_gets_them)
{
    expect_parsed_as("input a: u8[H, W]\np = pad_edge(a, H, _)\noutput p[H, W]\n",
                     "input a: u8[H, W]\np(d0, d1) = pad_edge(a, H, _)\noutput p[H, W]\n");
}
END_TEST

// Few systems have one of these installed; the test then runs in the C locale.
START_TEST(numbers_ignore_the_locale)
{
    if (!setlocale(LC_ALL, "de_DE.UTF-8"))
        setlocale(LC_ALL, "fr_FR.UTF-8");
    expect_parsed_as("f() = 1234.50\noutput f[]\n", "f() = 1234.5\noutput f[]\n");
    setlocale(LC_ALL, "C");
}
END_TEST

START_TEST(c_literals_keep_their_values)
{
    SchContext *c = sch_context_new();
    SchVar x = sch_var(c, "x");
    SchFunc f = sch_func(c, "f");
    sch_define(sch_at(f, x),
               sch_tuple(c, sch_sub(x, INT64_MIN), sch_const(c, SCH_U64, UINT64_MAX), 0.1F, -0.0,
                         -INFINITY, sch_neg(sch_literal(c, -2)), sch_const(c, SCH_BOOL, 1)));
    SchPipeline p = sch_pipeline(c, "p");
    sch_output(p, f, 4);
    expect_built_as(c, p,
                    "f(x) = {x - -9223372036854775808, u64(18446744073709551615), "
                    "0.10000000149011612, -0.0, -inf, -(-2), true}\n"
                    "output f[4]\n");
}
END_TEST

START_TEST(things_made_in_any_order_print_in_one_that_parses)
{
    SchContext *c = sch_context_new();
    SchFunc total = sch_func(c, "total"), g = sch_func(c, "g"), f = sch_func(c, "f");
    SchExpr N = sch_size(c, "N"), M = sch_size(c, "M");
    SchExpr padded = sch_let(c, "padded", sch_add(N, 2));
    SchFunc wide = sch_input(c, "wide", SCH_I32, padded), a = sch_input(c, "a", SCH_I32, N);
    SchVar x = sch_var(c, "x"), r = sch_rvar(c, "r", 0, M), s = sch_rvar_reversed(c, "s", r, N);
    sch_define(sch_at(f, x), sch_at(a, x));
    sch_define(sch_at(g, x), sch_at(wide, x));
    sch_update(sch_at(f, x), SCH_ADD, sch_param(c, "step", SCH_I32));
    sch_update(sch_at(g, r), SCH_MUL, 2);
    sch_update_if(sch_at(f, s), SCH_MAX, 7, sch_gt(s, 1));
    sch_define_sum(sch_at(total, x), sch_add(sch_at(f, r), sch_at(g, x)));
    SchPipeline p = sch_pipeline(c, "p");
    sch_output(p, total, M);
    expect_built_as(c, p,
                    "input a: i32[N]\n"
                    "param step: i32\n"
                    "size M\n"
                    "f(x) = a(x)\n"
                    "f(x) += step\n"
                    "f(s) max= 7 for r in 0..M, s in reversed(r..N) if s > 1\n"
                    "let padded = N + 2\n"
                    "input wide: i32[padded]\n"
                    "g(x) = wide(x)\n"
                    "g(r) *= 2 for r in 0..M\n"
                    "total(x) = sum(f(r) + g(x) for r in 0..M)\n"
                    "output total[M]\n");
}
END_TEST

START_TEST(sharing_that_text_cannot_hold_is_refused)
{
    SchContext *c = sch_context_new();
    SchVar x = sch_var(c, "x");
    SchExpr value = sch_cast(SCH_F32, x);
    for (int i = 0; i < 60; i++)
        value = sch_apply_fn((SchWhere){"square.c", 7, 0}, SCH_MUL,
                             (SchOperand[]){SCH_OPERAND(value), SCH_OPERAND(value)}, 2);
    SchFunc f = sch_func(c, "f");
    sch_define(sch_at(f, x), value);
    SchPipeline p = sch_pipeline(c, "p");
    sch_output(p, f, 4);
    ck_assert_ptr_null(sch_print_algorithm(p));
    ck_assert_pstr_eq(sch_context_error(c),
                      "square.c:7: this expression takes more than 16 MiB as text\n"
                      "  note: text repeats a shared part wherever it is used\n"
                      "  help: make the shared parts Funcs");
    sch_context_free(c);
}
END_TEST

// Schedules

static const char matmul[] = "input A: f32[M, K]\n"
                             "input B: f32[K, N]\n"
                             "let wide = 4\n"
                             "C(i, j) = sum(A(i, k) * B(k, j) for k in 0..K)\n"
                             "knob(i, j) = C(i, j)\n"
                             "output knob[M, N]\n";

// Frees the schedule.
static void expect_schedule_text(SchSchedule *schedule, const char *expected) {
    char *printed = sch_print_schedule(schedule);
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    ck_assert_pstr_eq(printed, expected);
    sch_text_free(printed);
    sch_schedule_free(schedule);
}

static SchSchedule *parse_schedule(SchPipeline pipeline, const char *text) {
    SchSchedule *schedule = sch_schedule_new(pipeline);
    sch_parse_schedule(schedule, "a.sched", text, strlen(text));
    return schedule;
}

static const char *const schedules[][2] = {
    {""},
    {"knob rows in {6, 4, 8}\n"
     "C.update(0).tile(i, j, ii, ji, rows, 2 * vec).reorder(i, j, k, ii, ji).unroll(ii)\n"
     "C.split(j, j, ji, min(N, wide * (1 + 1)), shift).vectorize(ji).parallel(i, M / 2)\n"
     "C.update(0).vectorize(ji).parallel(i)\n"},
    {"C.unroll(j, select(true, sat_u8(ceil(vec / 3.0)), i64(N) >> 1))\n"},
    {"knob.fuse(i, j, t).unroll(t, 2).vectorize(t, 8)\n"
     "C.compute_at(knob, t)\n"},
    {"knob.vectorize(j, 8).unroll(i, 2).reorder(j, i.copies, j.lanes)\n"
     "C.inline()\n"},
    {"C.cache_write(acc).compute_root()\n"
     "B.cache_read(acc, Bp(k, j))\n"
     "Bp.compute_at(acc.update(0), j)\n"},
    {"\xEF\xBB\xBF# rows\r\nC.update(0)\r\n\r\n\t# then\r\n\t.split(k, ko, ki,\r\n 4, guard)\r\n"
     "  .unroll(ki)\r\nknob n in {0x10,}\r\nC.update(0).parallel(i, n)",
     "knob n in {16}\nC.update(0).split(k, ko, ki, 4).unroll(ki).parallel(i, n)\n"},
};

START_TEST(a_schedule_prints_in_its_standard_form)
{
    SchContext *context = sch_context_new();
    const char *const *forms = schedules[_i];
    expect_schedule_text(parse_schedule(parse(context, matmul), forms[0]),
                         forms[1] ? forms[1] : forms[0]);
    sch_context_free(context);
}
END_TEST

START_TEST(a_schedule_built_in_c_parses_back)
{
    SchContext *c = sch_context_new();
    SchPipeline pipeline = parse(c, matmul);
    SchSchedule *s = sch_schedule_new(pipeline);
    SchStage sum = sch_update_stage(s, "C", 0);
    sch_split(sum, "j", "j", "ji", sch_mul(sch_knob(s, "vectors", 2, 4), sch_vec(s)));
    sch_reorder(sum, "k", "ji");
    sch_compute_at(sch_cache_read(sch_stage(s, "B"), sch_stage(s, "C"), "Bp", "k", "j"), sum, "j");
    const char *expected = "knob vectors in {2, 4}\n"
                           "C.update(0).split(j, j, ji, vectors * vec).reorder(k, ji)\n"
                           "B.cache_read(C, Bp(k, j))\n"
                           "Bp.compute_at(C.update(0), j)\n";
    expect_schedule_text(s, expected);
    expect_schedule_text(parse_schedule(pipeline, expected), expected);
    sch_context_free(c);
}
END_TEST

static void *parse_on_a_thread(void *pipeline) {
    return parse_schedule((SchPipeline){pipeline}, schedules[1][0]);
}

START_TEST(threads_may_parse_schedules_of_one_pipeline)
{
    SchContext *context = sch_context_new();
    SchPipeline pipeline = parse(context, matmul);
    pthread_t threads[4];
    for (int i = 0; i < COUNT(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, parse_on_a_thread, pipeline.id), 0);
    for (int i = 0; i < COUNT(threads); i++) {
        void *schedule;
        pthread_join(threads[i], &schedule);
        expect_schedule_text(schedule, schedules[1][0]);
    }
    sch_context_free(context);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_standard_text_prints_as_itself, 0, COUNT(standard_texts));
    tcase_add_loop_test(tests, an_expression_prints_with_the_brackets_that_it_needs, 0,
                        COUNT(expressions));
    tcase_add_test(tests, padding_without_variables_gets_them);
    tcase_add_test(tests, numbers_ignore_the_locale);
    tcase_add_test(tests, c_literals_keep_their_values);
    tcase_add_test(tests, things_made_in_any_order_print_in_one_that_parses);
    tcase_add_test(tests, sharing_that_text_cannot_hold_is_refused);
    tcase_add_loop_test(tests, a_schedule_prints_in_its_standard_form, 0, COUNT(schedules));
    tcase_add_test(tests, a_schedule_built_in_c_parses_back);
    tcase_add_test(tests, threads_may_parse_schedules_of_one_pipeline);
}
