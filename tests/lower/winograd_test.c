// Winograd's form gives a convolution's own sums, and is refused where it could not.

#include "lower/cases.h"

#define LAYER(pixel, weight, type, channels, indices, box)                                         \
    "input a: " pixel "[_, _, " channels "]\ninput w: " weight "[4, " channels ", 3, 3]\n"         \
    "f(y, x, o) = sum(" type "(a(" indices ", k)) * " type "(w(o, k, j, i)) for k in 0.." channels \
    ", j in 0..3, i in 0..3)\noutput f[" box ", 4]"
#define BYTES(indices, box) LAYER("u8", "i8", "i32", "5", indices, box)
#define FLOATS LAYER("f32", "f32", "f32", "5", "y + j, x + i", "M, N")
#define STORED "\ng_inputs.compute_root()\ng_weights.compute_root()\ng_tiles.compute_root()"

// The largest sums that leave two bits to spare: 1827 * 9 * 255 * 128 is just under 2^29.
#define EXTREME(channels)                                                               \
    "input a: u8[_, _]\ninput w: i8[3, 3]\nf(y, x) = sum(i32(a(y + j, x + i) | 255) * " \
    "i32(w(j, i) & -128 | -128) for k in 0.." channels ", j in 0..3, i in 0..3)\noutput f[M, N]"

static const Trial trials[] = {
    CASE(BYTES("y + j, x + i", "M, N"), "f.update(0).winograd(g, j, i)", AROUND_4_BY_4),
    CASE(BYTES("y - j, x + i - 1", "1..M, -3..N"), "f.update(0).winograd(g, i, j)" STORED,
         AROUND_4_BY_4),
    CASE(BYTES("2 * y + j, x + i", "M, N"), "f.update(0).winograd(g, i)" STORED, AROUND_4_BY_4),
    CASE(LAYER("i16", "i16", "i64", "C", "y + j, x + i", "M, N"), "f.update(0).winograd(g, j, i)",
         "C:=2 M=3 N=4"),
    CASE(EXTREME("1827"), "f.update(0).winograd(g, j, i)" STORED, "M=2 N=3"),
    CASE("input a: i8[_, _, _]\ninput w: i8[3, 3, 3]\nf(z, y, x) = 7\nf(z, y, x) += i32(a(z + h, y "
         "+ "
         "j, x + i)) * i32(w(h, j, i)) for h in 0..3, j in 0..3, i in 0..3\noutput f[3, M, N]",
         "f.update(0).winograd(g, h, j, i)" STORED, "M=3 N=4"),
    {.algorithm = FLOATS,
     .schedule = "f.update(0).winograd(g, j, i)" STORED,
     .values = AROUND_4_BY_4,
     .is_repro = true,
     .is_fast = true},
};

START_TEST(it_changes_no_value)
{
    expect_agreement(trials[_i]);
}
END_TEST

static const struct {
    const char *algorithm, *schedule, *message;
} refusals[] = {
    {FLOATS, "f.update(0).winograd(g, j, i)", "use the fast math mode"},
    {EXTREME("1828"), "f.update(0).winograd(g, j, i)", "not proved to have a spare bit"},
    {LAYER("u8", "i8", "i32", "C", "y + j, x + i", "M, N"), "f.update(0).winograd(g, j)",
     "a fixed and smaller number of channels"},
    {BYTES("2 * y + j, x + i", "M, N"), "f.update(0).winograd(g, j, i)", "has a stride"},
    {BYTES("y + j + i, x", "M, N"), "f.update(0).winograd(g, j, i)", "its term is not an input"},
    {BYTES("y + j, x + i", "M, N"), "f.update(0).winograd(g, k)", "with three values"},
    {BYTES("y + j, x + i", "M, N"), "f.update(0).winograd(g, y)", "with three values"},
    {BYTES("y + j, x + i", "M, N"), "f.update(0).winograd(g, j, i, j, i)", "at most three"},
    {BYTES("y + j, x + i", "M, N"), "f.update(0).unroll(i).winograd(g, j)", "give winograd first"},
    {BYTES("y + j, x + i", "M, N"), "a.cache_read(f, g_tiles(y, x, k))\nf.update(0).winograd(g, j)",
     "already has something named 'g_tiles'"},
};

static SchSchedule *new_schedule(SchContext *context, const char *algorithm) {
    return sch_schedule_new(sch_parse_algorithm(context, "t.algo", algorithm, strlen(algorithm)));
}

START_TEST(it_is_refused_with_the_reason)
{
    SchContext *context = sch_context_new();
    SchSchedule *schedule = new_schedule(context, refusals[_i].algorithm);
    sch_parse_schedule(schedule, "t.sched", refusals[_i].schedule, strlen(refusals[_i].schedule));
    ck_assert(!sch_schedule_check(schedule, NULL));
    ck_assert_msg(strstr(sch_schedule_error(schedule), refusals[_i].message), "%s",
                  sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

START_TEST(sums_of_bytes_are_stored_in_16_bits)
{
    Trial trial = CASE(BYTES("y + j, x + i", "6, 8"), "f.update(0).winograd(g, j, i)" STORED, "");
    const char *nest = describe_loops(&trial, "loops");
    ck_assert_msg(strstr(nest, "allocate g_inputs: i16[4, 4, 3, 4, 5]") &&
                      strstr(nest, "allocate g_weights: i16[4, 4, 4, 5]"),
                  "%s", nest);
}
END_TEST

START_TEST(the_c_function_gives_the_same_directive)
{
    SchContext *context = sch_context_new();
    SchSchedule *schedule = new_schedule(context, BYTES("y + j, x + i", "M, N"));
    sch_parallel(sch_winograd(sch_update_stage(schedule, "f", 0), "g", "j", "i"), "y");
    char *text = sch_print_schedule(schedule);
    ck_assert_str_eq(text, "f.update(0).winograd(g, j, i)\ng.parallel(y)\n");
    sch_text_free(text);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, it_changes_no_value, 0, COUNT(trials));
    tcase_add_loop_test(tests, it_is_refused_with_the_reason, 0, COUNT(refusals));
    tcase_add_test(tests, sums_of_bytes_are_stored_in_16_bits);
    tcase_add_test(tests, the_c_function_gives_the_same_directive);
}
