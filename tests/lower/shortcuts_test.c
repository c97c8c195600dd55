// The directives that spare a textbook formula its needless work change no value, do spare it, and
// refuse what they could not keep.

#include "lower/cases.h"

#define GROUPS(sum) "input key: i8[N]\ninput a: f32[N]\nf(c) = " sum "\noutput f[M]"
#define BY_IF GROUPS("sum(a(n) for n in 0..N if i32(key(n)) % 16 - 2 == c)")
#define GROWING(type, sum) "input a: " type "[M, N]\nf(y, x) = " sum "\noutput f[M, N]"
#define PREFIX GROWING("f32", "sum(a(y, k) for k in 0..x + 1)")
#define SUFFIX GROWING("f32", "sum(a(y, k) for k in x + 1..N)")
#define INTEGRAL GROWING("u8", "sum(i32(a(j, k)) for j in 0..y + 1, k in 0..x + 1)")
#define GAMMA                                                                                   \
    "input a: u8[N]\nlevel(x) = f32(a(x)) / 255\nf(x) = u8(255 * pow(level(x), 0.45))\noutput " \
    "f[N]"
#define CIRCULAR                                                                                 \
    "input a: i32[N]\ninput b: i32[N]\nf(n) = sum(a(k) * b((n - k) % N) for k in 0..N)\noutput " \
    "f[N]"
// One weight is infinite, so the first point is NaN and the others are not all.
#define PADDED(fill)                                            \
    "input a: f32[M, 6]\np = pad_constant(a, " fill ", _, 6)\n" \
    "w(k, j) = select(k == 1 && j == 0, inf, f32(k + j))\n"     \
    "f(x) = sum(p(k, x + j - 1) * w(k, j) for k in 0..M, j in 0..3)\noutput f[6]"
#define STEPS(reader)                                                                         \
    "param M: i64\ninput a: i32[N]\nrecurrence u(t in 1..M + 1, x in 0..N): i32 else a(x)\n"  \
    "u(t, x) = 3 * u(t - 1, N - 1 - x) + 1\ne(t, x) = u(t, x) * u(t, x)\nf(t) = " reader "\n" \
    "output f[M]"
#define BATCH(steps, formula)                                            \
    "param M: i64\ninput a: i32[N]\nrecurrence u(n in 0..N, t in " steps \
    "): i32 else 1\nu(n, t) = a(n) + " formula "\nf(n) = u(n, M - 1)\noutput f[N]"
#define PATHS(reduction)                                                                     \
    "param M: i64\ninput a: i32[N]\nrecurrence u(t in 1..M + 1, n in 0..N): i32 else a(n)\n" \
    "e(t, n) = 3 * u(t, n)\nu(t, n) = e(t - 1, n) + 1\nf(n) = " reduction "\noutput f[N]"
#define ENERGY STEPS("sum(e(t + 1, x) for x in 0..N)")

// `spared` is in the loops without the schedule, and `instead` with it.
static const struct {
    Trial trial;
    const char *spared, *instead;
} shortcuts[] = {
    {CASE(BY_IF, "f.update(0).scatter(c)", AROUND_4_BY_4), "f.acc", "f(min("},
    {CASE(GROUPS("sum(select(c == key(n), a(n), 0) for n in 0..N)"), "f.update(0).scatter(c)",
          AROUND_4_BY_4),
     "f.acc", "f(min("},
    {CASE(PREFIX, "f.update(0).running(k, g)", AROUND_4_BY_4), "k in 0..x + 1", "g(y, k + 1) ="},
    {CASE(GROUPS("max(select(key(n) == 2 - c, a(n), -inf) for n in 0..N)"),
          "f.update(0).scatter(c)", AROUND_4_BY_4),
     "f.acc", "f(min("},
    {CASE(GROWING("f32", "sum(a(y, k) for k in 0..N if k <= x)"), "f.update(0).running(k, g)",
          AROUND_4_BY_4),
     "f.acc", "g(y, k + 1) ="},
    {CASE(GROWING("i32", "min(select(k > x, 0x7FFFFFFF, a(y, k)) for k in 0..N)"),
          "f.update(0).running(k, g)", AROUND_4_BY_4),
     "f.acc", "g(y, k + 1) ="},
    {CASE(GROWING("f32", "sum(a(y, k) for k in 0..N if abs(x - k) <= 2)"), "f.update(0).rebase(k)",
          AROUND_4_BY_4),
     "abs(", "a(y, x + k - 2)"},
    {CASE(SUFFIX, "f.update(0).running(k, g)", AROUND_4_BY_4, .is_repro = true), "f.acc", "g(y, "},
    {CASE(INTEGRAL, "f.update(0).running(j, g)\ng_terms.update(0).running(k, h)", AROUND_4_BY_4),
     "j in 0..y + 1", "h(y, k + 1) ="},
    {CASE(GAMMA, "f.lookup(g)\ng.compute_root().vectorize(key, 8)", AROUND_4), "pow(f32(a(",
     "g(a(x))"},
    {CASE(CIRCULAR, "f.update(0).lookup(g)\ng.compute_root()", AROUND_4), "k) % N", "g("},
    {CASE(PADDED("0.0"), "f.update(0).trim(g)", "M=0; M=1; M=3", .is_repro = true),
     "for k in 0..M:\n      for j in 0..3:\n        f.acc", "for j in max("},
    {CASE(PADDED("0.0"), "f.update(0).trim(g).reorder(j, k, x).unroll(j).unroll(x)",
          "M=0; M=1; M=3", .is_repro = true),
     "for x in 0..6:\n    allocate f.acc", "if 0 < j + x"},
    {CASE(PATHS("sum(e(t, n) for t in 0..M + 1)"), "f.update(0).tally()", AROUND_4_BY_4),
     "u: i32[select(", "u: i32[1, "},
    {CASE(BATCH("0..M", "u(n, t - 1) + u(n - 1, t)"), "u.steps_first(t)", AROUND_4_BY_4),
     "u: i32[select(", "for t in 0..M:\n"},
    {CASE(PATHS("min(u(t, n) for t in 3..M)"), "f.update(0).tally()", AROUND_4_BY_4),
     "u: i32[select(", "u: i32[1, "},
    {CASE(PATHS("sum(u(M - t, n) * i32(t) for t in 0..M)"),
          "u.as_update().compute_at(f.update(0), n)", AROUND_4_BY_4),
     "M, 0), N] from", "    allocate u: "},
    {CASE(ENERGY, "f.record(t, g)", AROUND_4_BY_4), "u: i32[select(", "u: i32[2, "},
};

START_TEST(a_shortcut_spares_the_work_and_changes_no_value)
{
    Trial trial = shortcuts[_i].trial, plain = trial;
    plain.schedule = "";
    const char *nest = describe_loops(&plain, "loops");
    ck_assert_msg(strstr(nest, shortcuts[_i].spared), "%s", nest);
    nest = describe_loops(&trial, "loops");
    ck_assert_msg(!strstr(nest, shortcuts[_i].spared) && strstr(nest, shortcuts[_i].instead), "%s",
                  nest);
    expect_agreement(trial);
}
END_TEST

static const struct {
    const char *algorithm, *schedule, *message;
} refusals[] = {
    {GROUPS("sum(f32(key(n) == c) * a(n) for n in 0..N)"), "f.update(0).scatter(c)",
     "its terms do not plainly vanish"},
    {GROUPS("sum(a(n) for n in 0..N if key(n) == i8(c))"), "f.update(0).scatter(c)",
     "its terms do not plainly vanish"},
    {BY_IF, "f.scatter(c)", "as in f.update(0)"},
    {BY_IF, "f.update(0).scatter(n)", "that is not a pure variable"},
    {GROWING("f32", "sum(a(y, k) * a(y, x) for k in 0..x)"), "f.update(0).running(k, g)",
     "depend on the variable that moves the range"},
    {GROWING("f32", "sum(a(y, k) for k in 0..N)"), "f.update(0).running(k, g)",
     "one end that follows the point"},
    {SUFFIX, "f.update(0).running(k, g)", "it would regroup a float reduction"},
    {PREFIX, "f.update(0).lookup(g)", "no dear part of it depends only on"},
    {PADDED("1.0"), "f.update(0).trim(g)", "padded with zeros"},
    {PADDED("0.0"), "f.update(0).trim(g)", "it could change the sign of a zero"},
    {STEPS("e(M - t, 0)"), "f.record(t, g)", "it may read a much later step"},
    {ENERGY, "e.compute_root()\nf.record(t, g)", "'e' has been scheduled"},
    {PATHS("sum(u(t, 0) for t in 1..M)"), "f.update(0).tally()", "the steps at its own point"},
    {PATHS("sum(u(t, n) for t in -1..M)"), "f.update(0).tally()",
     "not plainly those of the recurrence"},
    {BATCH("0..M", "u(n - 1, t + 1)"), "u.steps_first(t)", "may read a later one"},
    {BATCH("0..n", "u(n, t - 1)"), "u.steps_first(t)", "depends on an earlier variable"},
    {ENERGY, "u.as_update()", "each point reads only its own problem"},
    {PREFIX, "f.record(y, g)", "it reads no recurrence"},
};

START_TEST(a_shortcut_is_refused_with_the_reason)
{
    const char *message = describe_loops(
        &(Trial){.algorithm = refusals[_i].algorithm, .schedule = refusals[_i].schedule}, "loops");
    ck_assert_msg(strstr(message, refusals[_i].message), "%s", message);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_shortcut_spares_the_work_and_changes_no_value, 0,
                        COUNT(shortcuts));
    tcase_add_loop_test(tests, a_shortcut_is_refused_with_the_reason, 0, COUNT(refusals));
}
