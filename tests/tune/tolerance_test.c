// Which differences between two schedules' outputs count as wrong.

#include "schedule/directive.h"
#include "support/suite.h"
#include "tune/tolerance.h"

#include <math.h>
#include <sched/text.h>

static Tolerance tolerance_of(const char *buffer, SchMath math) {
    static const char text[] = "input a: f32[N]\ninput h: f16[N]\ninput n: i32[N]\n"
                               "total() = sum(a(k) for k in 0..N)\n"
                               "count() = sum(n(k) for k in 0..N)\n"
                               "copy(x) = a(x) * 3 + 1\n"
                               "widened(x) = f32(h(x)) * total()\n"
                               "halves(x) = f32(h(x) * h(x)) + total()\n"
                               "scaled(x) = a(x) / total()\n"
                               "edged = pad_edge(scaled, 0..N)\n"
                               "pixel(x) = u8(edged(x))\n"
                               "best() = {-inf, i64(-1)}\n"
                               "best() argmax= {scaled(k), k} for k in 0..N\n"
                               "output total[]\noutput count[]\noutput copy[N]\noutput widened[N]\n"
                               "output halves[N]\noutput pixel[N]\noutput best[]\n";
    SchContext *context = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(sch_parse_algorithm(context, "test.algo", text, strlen(text)));
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    Arena arena = {0};
    Tolerance tolerance = find_tolerance(&arena, schedule->algorithm, buffer, math);
    arena_free(&arena);
    sch_schedule_free(schedule);
    sch_context_free(context);
    return tolerance;
}

static const struct {
    const char *buffer;
    Tolerance tolerance;
} outputs[] = {
    {"total", {1e-3, false}},   {"count", {0, false}},     {"copy", {0, false}},
    {"widened", {1e-3, false}}, {"halves", {1e-2, false}}, {"pixel", {1e-3, true}},
    {"best.1", {1e-3, true}},
};

START_TEST(only_a_float_reduction_earns_a_tolerance)
{
    Tolerance found = tolerance_of(outputs[_i].buffer, SCH_MATH_REPRO);
    ck_assert_double_eq(found.relative, outputs[_i].tolerance.relative);
    ck_assert_int_eq(found.has_steps, outputs[_i].tolerance.has_steps);
    found = tolerance_of(outputs[_i].buffer, SCH_MATH_STRICT);
    ck_assert(found.relative == 0 && !found.has_steps);
}
END_TEST

static const Tolerance exact = {0, false}, smooth = {1e-3, false}, stepped = {1e-3, true};
static char message[256];

static bool agree(const void *expected, const void *actual, SchType type, int64_t rows,
                  int64_t columns, Tolerance tolerance) {
    SchBuffer a = sch_dense_buffer(expected, type, (int64_t[]){rows, columns}, 2), b = a;
    b.data = (void *)actual;
    return outputs_agree(&a, &b, tolerance, "f", message, sizeof message);
}

START_TEST(floats_are_judged_against_their_buffer)
{
    float expected[] = {100, 0, NAN, INFINITY};
    ck_assert(agree(expected, (float[]){100, 0, -NAN, INFINITY}, SCH_F32, 2, 2, exact));
    ck_assert(!agree(expected, (float[]){100, -0.0F, NAN, INFINITY}, SCH_F32, 2, 2, exact));
    ck_assert(agree(expected, (float[]){100.1F, 0.01F, NAN, INFINITY}, SCH_F32, 2, 2, smooth));
    ck_assert(!agree(expected, (float[]){100, 0, 0, INFINITY}, SCH_F32, 2, 2, smooth));
    ck_assert(!agree(expected, (float[]){100, 0, NAN, 1e38F}, SCH_F32, 2, 2, smooth));
    ck_assert(!agree(expected, (float[]){100, 0.5F, NAN, INFINITY}, SCH_F32, 2, 2, smooth));
    ck_assert_str_eq(message, "f(0, 1) is 0.5, and the starting schedule gives 0");
}
END_TEST

START_TEST(integers_are_exact_unless_made_from_floats)
{
    ck_assert(!agree(&(int64_t){INT64_MAX}, &(int64_t){INT64_MAX - 1}, SCH_I64, 1, 1, exact));
    uint8_t expected[] = {0, 200};
    ck_assert(!agree(expected, (uint8_t[]){0, 199}, SCH_U8, 1, 2, exact));
    ck_assert(agree(expected, (uint8_t[]){1, 199}, SCH_U8, 1, 2, stepped));
    ck_assert(!agree(expected, (uint8_t[]){0, 198}, SCH_U8, 1, 2, stepped));
    ck_assert(!agree(&(uint8_t){0}, &(uint8_t){1}, SCH_BOOL, 1, 1, stepped));
}
END_TEST

START_TEST(a_step_excuses_a_rare_element_but_not_an_edge)
{
    static uint8_t expected[200][200], actual[200][200];
    actual[7][9] = 255;
    ck_assert(agree(expected, actual, SCH_U8, 200, 200, stepped));
    ck_assert(!agree(expected, actual, SCH_U8, 200, 200, smooth));
    for (int y = 0; y < 200; y++)
        actual[y][199] = 255;
    ck_assert(!agree(expected, actual, SCH_U8, 200, 200, stepped));
}
END_TEST

START_TEST(only_the_elements_of_a_view_count)
{
    int32_t expected[] = {1, 2, 3, 4, 5}, actual[] = {1, 0, 3, 0, 5};
    SchBuffer a = {sizeof a, expected + 4, SCH_I32, 1, {{10, 3, -2}}, 0}, b = a;
    b.data = actual + 4;
    ck_assert(outputs_agree(&a, &b, exact, "f", message, sizeof message));
    actual[0] = 9;
    ck_assert(!outputs_agree(&a, &b, exact, "f", message, sizeof message));
    ck_assert_str_eq(message, "f(12) is 9, and the starting schedule gives 1");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, only_a_float_reduction_earns_a_tolerance, 0, COUNT(outputs));
    tcase_add_test(tests, floats_are_judged_against_their_buffer);
    tcase_add_test(tests, integers_are_exact_unless_made_from_floats);
    tcase_add_test(tests, a_step_excuses_a_rare_element_but_not_an_edge);
    tcase_add_test(tests, only_the_elements_of_a_view_count);
}
