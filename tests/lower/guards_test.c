// A read counts only where its condition holds, and an index has the interval of its arithmetic.

#include "base/arena.h"
#include "support/harness.h"
#include "support/known_answers.h"
#include "support/suite.h"

#define ROW "input a: i32[N]\n"
#define JOINED ROW "input b: i32[M]\nout(x) = select(x < N, a(x), b(x - N))\noutput out[N + M]"
#define LANES "out.vectorize(x, 8)"

static const KnownAnswer answers[] = {
    // A variable whose range comes from data is still a variable.
    {"input a: i32[N]\ninput k: i32[M]\nout(y) = sum(a(x + 1) for x in 0..clamp(k(y), 0, N) if x + "
     "1 < N)\noutput out[M]",
     "a: 1 20 300; k: 0 1 2 3 9; out: 0 20 320 320 320",
     .schedules = {"out.update(0).vectorize(x, 8)", AUTOMATIC}},
    {JOINED, "a: 1 2 3; b: 7 8; out: 1 2 3 7 8",
     .schedules = {LANES, "out.unroll(x, 2)", AUTOMATIC}},
    {JOINED, "a: 1 2 3; b: 7 8; out: 1 2 3 7 8",
     .schedules = {"out.vectorize(x, 2).gpu_tile(x, xi, 8)"}, .target = "cuda"},
    {ROW "f(x) = a(x) * 2\nout(x) = select(x > 0, f(x - 1), -1)\noutput out[N + 1]",
     "a: 1 2 3; out: -1 2 4 6",
     .schedules = {LANES, "f.compute_root()", "f.compute_at(out, x)\n" LANES, AUTOMATIC}},
    {ROW
     "inside(x) = x >= 0 && x < N\nout(x) = select(inside(x - 1), a(x - 1), 9)\noutput out[N + 2]",
     "a: 1 2; out: 9 1 2 9", .schedules = {LANES, "inside.compute_root()"}},
    {ROW "out(x) = i32(x + 1 == N || a(x) < a(x + 1))\noutput out[N]", "a: 1 3 2; out: 1 0 1",
     .schedules = {LANES}},
    {ROW "out(x) = sum(a(x + r) for r in 0..3 if x + r < N)\noutput out[N]", "a: 1 2 3; out: 6 5 3",
     .schedules = {"out.update(0).vectorize(r)", "out.update(0).vectorize(x, 4)", AUTOMATIC}},
    {ROW "out(x) = sum(a(x + r) for r in 0..min(2, N - x))\noutput out[N]", "a: 1 2 3; out: 3 5 3",
     .schedules = {"out.update(0).vectorize(x, 4)", AUTOMATIC}},
    {ROW "out(x) = a(select(x < N, x, x - N))\noutput out[2 * N]", "a: 1 2; out: 1 2 1 2",
     .schedules = {LANES}},
    {ROW "out(x) = 0\nout(r) = select(r > 0, out(r - 1), 0) + a(r) for r in 0..N\noutput out[N]",
     "a: 1 2 3; out: 1 3 6", .schedules = {AUTOMATIC}},
    {ROW "out = pad_constant(a, 9, N)\noutput out[2]", "a:; out: 9 9",
     .schedules = {"out.vectorize(d0, 4)"}},
    {"input v: f32[N]\ninput lut: i32[256]\nout(x) = lut(i32(clamp(v(x), 0.0, 1.0) * 255.0 + "
     "0.5))\n"
     "output out[N]",
     "v: -1 0.004 7; lut: 5 6 0*253 7; out: 5 6 7", .schedules = {LANES}},
    {"input a: u8[N]\ninput lut: i32[4]\nn(x) = sum(i32(a(x) >> r & 1) for r in 0..3)\n"
     "out(x) = lut(n(x))\noutput out[N]",
     "a: 0 5 7; lut: 10 11 12 13; out: 10 12 13", .schedules = {LANES}},
    {ROW "len(i) = clamp(i64(a(i)), 0, N)\nout(i) = sum(a(k) for k in 0..len(i))\noutput out[N]",
     "a: 1 2 3; out: 1 3 6",
     .schedules = {"len.compute_root()", "out.update(0).vectorize(i, 4)", AUTOMATIC}},
    {ROW "out() = 0\nout() = out() + a(k) + 3 for k in 0..N\noutput out[]",
     "a: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19; out: 250",
     .schedules = {"out.update(0).vectorize(k, 8)",
                   "out.update(0).split(k, ko, ki, 6).rfactor(ko, u, part)",
                   "out.update(0).atomic().parallel(k)"}},
    // A check acts in both arms, so what it tests is read in both.
    {ROW "out(x) = select(x > 0, checked(a(x), 1, 9), 0)\noutput out[N]", "a: 0 1; out: 0 1",
     .failure = "0 is outside 1 to 9"},
};

START_TEST(every_schedule_gives_the_right_value)
{
    ck_assert_str_eq(describe_mistake(&answers[_i]), "");
}
END_TEST

static const char *nest_after(const char *pass, const char *algorithm, const char *schedule) {
    return describe_loops(&(Trial){.algorithm = algorithm, .schedule = schedule}, pass);
}

START_TEST(a_read_that_is_safe_anyway_has_no_guard)
{
    ck_assert_ptr_null(strstr(
        nest_after("loops", ROW "out(x) = select(x > 2, a(x), 0)\noutput out[N]", ""), "guarded"));
}
END_TEST

START_TEST(whole_tiles_have_no_guards)
{
    const char *nest =
        nest_after("tiles", ROW "out(x) = select(x > 0, a(x - 1), 0)\noutput out[N]", LANES);
    ck_assert_msg(strstr(nest, "out(8 * x + x.lanes) = a(8 * x + x.lanes - 1)\n"), "%s", nest);
}
END_TEST

// If each of the last run's tiles computed all of f, they would never finish.
START_TEST(a_tile_of_a_resize_computes_its_own_part)
{
    static const char algorithm[] = "param scale: f32\nf(x) = i32(x % 251)\n"
                                    "out(x) = f(i32(floor((f32(x) + 0.5) * scale)))\noutput out[_]";
    static const char schedule[] = "out.split(x, x, xi, 4)\nf.compute_at(out, x)";
    expect_same(algorithm, .schedule = schedule,
                .values = "out=0..9 scale=0.7; scale=-2.5; scale=0");
    expect_same(algorithm, .schedule = schedule, .values = "out=0..100000 scale=300", .layouts = 1);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_schedule_gives_the_right_value, 0, COUNT(answers));
    tcase_add_test(tests, a_read_that_is_safe_anyway_has_no_guard);
    tcase_add_test(tests, whole_tiles_have_no_guards);
    tcase_add_test(tests, a_tile_of_a_resize_computes_its_own_part);
}
