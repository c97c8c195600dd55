// The directives that reshape Funcs change no value, and refuse what they could not keep.

#include "lower/cases.h"

#define DISTANCES                                                                      \
    "input p: f32[N, 3]\nd(i, j) = sum((p(i, c) - p(j, c)) * p(j, c) for c in 0..3)\n" \
    "f(i) = max(d(i, j) for j in 0..N)\noutput f[N]"
#define ORDERED                                                                     \
    "input a: i32[N]\ns(i) = {a(i), 1}\n"                                           \
    "s(i) = {s(i)[0] * 3 + a(i + r), s(i)[0]} for r in reversed(-1..3), q in 0..2 " \
    "if i + r >= 0 && i + r < N\ns(i) += {7, 1} for r in 2..2\noutput s[N]"
#define SUMS(reader)                                                                          \
    "input a: i32[M, N]\ns(i) = sum(a(i, j) for j in 0..N)\nt(i) = min(u8(a(i, k)) for k in " \
    "0..N)\n"                                                                                 \
    "f(i) = " reader "\noutput f[M]"
#define STEP                                                                  \
    "input g: i32[N]\ninput w: i32[N]\nm(i) = 3 * g(i)\nhalf(i) = m(i) / 2\n" \
    "v(k) = u8(w(k) - half(k))\nlater(i) = sum(v(k) for k in 0..N) + m(i)\n"  \
    "output v[N]\noutput m[N]\noutput later[N]"
#define SYSTEM(read)                                                                             \
    "param M: i64\ninput a: i32[N]\nrecurrence u(t in 0..M, x in 0..N): i32 else 1\n"            \
    "recurrence v(s in 0..M, y in 0..N): i32 else i32(y)\n"                                      \
    "u(t, x) = u(t - 1, x - 1) + v(t - 1, x + 1) + a(x)\nv(s, y) = 3 * v(s - 1, y) - " read "\n" \
    "f(x) = u(M - 1, x) + v(M - 1, x)\noutput f[N]"

#define WAVES                                                                                      \
    "input a: f32[M, N]\ninput w: f32[N]\n"                                                        \
    "f(i) = sum(a(i, j) * cos(w(j)) - select(j > 0, exp(w(j - 1)) * a(i, j), sqrt(f32(j))) for j " \
    "in 0..N)\noutput f[M]"

#define UPSAMPLED(term) "input a: i32[_]\ninput w: i32[5, M]\nf(x) = sum(" term ")\noutput f[-1..N]"
#define BY_IF UPSAMPLED("a((x - i) / 2 + k) * w(i, k) for i in 0..5, k in 0..M if (x - i) % 2 == 0")
#define BY_SELECT \
    UPSAMPLED("select((x - i) % 3 == 0, a((x - i) / 3) * w(i, k), 0) for i in 0..5, k in 0..M")
#define SCATTER                                                                                   \
    "input a: i32[M, N]\nf(x) = 1\nf(2 * x + i) += a(k, x) * i32(i) for k in 0..M, x in 0..N, i " \
    "in 0..3 if a(k, x) > 0\noutput f[N]"

#define WINDOW(reduction) "input a: u8[M + 8, N + 8]\nf(y, x) = " reduction "\noutput f[M, N]"
#define BOX WINDOW("sum(i32(a(y + j, x + i)) for j in 0..5, i in 0..4)")
#define WEIGHED WINDOW("sum(i32(j - 2) * i32(a(y + 2 * j, x + i)) for j in 0..4, i in 0..N % 3)")

#define PAIRS(term, shape) \
    "input a: f32[N, M]\nf(i, j) = sum(" term " for k in 0..M)\noutput f[" shape "]"

#define ROLLING(reduction) "param K: i64\ninput a: i32[N]\nf(x) = " reduction "\noutput f[N]"
#define ANY_LENGTH "N=40 K=-3; K=0; K=1; K=3; K=4; K=13; K=37; N=1; N=0"
#define ENDLESS "N=5 K=1099511627776"

static const Trial trials[] = {
    CASE(ROLLING("sum(a(j) for j in max(x - K, 0)..x + 1)"),
         "f.update(0).rebase(j).coarsen(j, 4, g)", ENDLESS),
    CASE(ROLLING("max(a(j) for j in max(x - K, 0)..min(x + K, N))"),
         "f.update(0).rebase(j).coarsen(j, 4, g)", ANY_LENGTH "; " ENDLESS),
    CASE(ROLLING("sum(a(x - j) for j in 0..min(K, x + 1))"),
         "f.update(0).rebase(j).coarsen(j, 4, g)", ANY_LENGTH "; " ENDLESS),
    CASE(ROLLING("sum(a(x - j) for j in 0..K if x >= j)"), "f.update(0).coarsen(j, 4, g)",
         ANY_LENGTH),
    CASE(ROLLING("sum(a(j) for j in max(x - K, 0)..x + 1)"),
         "f.update(0).rebase(j).coarsen(j, 4, g).coarsen(j, 3, h)", ANY_LENGTH),
    CASE(ROLLING("max(a(clamp(x - j, 0, N - 1)) for j in -1..K)"),
         "f.update(0).coarsen(j, 4, g)\ng.expand().compute_root().vectorize(x, 4)", ANY_LENGTH),
    CASE("input a: i32[N + 20]\nf(x) = i32(x)\nf(x) += a(x + j) for j in 0..21\noutput f[N]",
         "f.update(0).coarsen(j, 4, g)\ng_rest.expand()", AROUND_4),
    CASE(BOX, "f.update(0).separate(j, g).coarsen(j, 2, h)\ng.update(0).coarsen(i, 9, k)",
         AROUND_4_BY_4),
    CASE(PAIRS("a(i, k) * a(j, k)", "N, N"),
         "f.mirror(i, j, g)\ng.update(0).tile(i, j, ii, ji, 3, 4).reorder(j, i, k, ii, "
         "ji).unroll(ii).vectorize(ji)",
         AROUND_4_BY_4),
    CASE(PAIRS("abs(a(i, k) - a(j, k))", "N, N"), "f.mirror(j, i, g)", AROUND_4_BY_4),
    CASE(BOX, "f.update(0).separate(j, g)\ng.expand().compute_at(f.update(0), y).store_root()",
         AROUND_4_BY_4),
    CASE(BOX, "f.update(0).separate(i, g)\ng.update(0).separate(j, h)\nh.compute_root()",
         AROUND_4_BY_4),
    CASE("input a: u8[2 * M + 3, N + 3]\nf(y, x) = max(a(2 * y + j, x + i) for j in 0..5, i in "
         "0..4)\noutput f[M, N]",
         "f.update(0).separate(j, g)", AROUND_4_BY_4),
    CASE(
        "input a: i32[M, N]\nf(y, x) = sum(a(j, i) for j in max(y - 2, 0)..min(y + 3, M), i in "
        "max(x - 1, 0)..min(x + 2, N))\noutput f[M, N]",
        "f.update(0).rebase(j).rebase(i).separate(j, g)\ng.expand().compute_root().vectorize(x, 4)",
        AROUND_4_BY_4),
    CASE("input a: i32[M, N]\nf(y, x) = sum(a(clamp(y + j, 0, M - 1), (x + i) % N) for j in -2..3, "
         "i in 0..3)\noutput f[M, N]",
         "f.update(0).separate(j, g)", "M=1 N=1; M=5 N=9"),
    CASE(WEIGHED, "f.update(0).separate(j, g)\ng.narrow(n)\nf.narrow(m)", AROUND_4_BY_4),
    CASE(WINDOW("max(i32(a(y - j, x + i)) for j in -3..20, i in 0..3 if y - j >= 0)"),
         "f.update(0).separate(j, g)", AROUND_4_BY_4),
    CASE(BY_IF, "f.polyphase(x, p, 2, g)", AROUND_4_BY_4),
    CASE(BY_IF,
         "f.polyphase(x, p, 2, g)\ng.update(0).split(x, x, xi, 4, pad).reorder(i, k, "
         "xi).vectorize(xi)",
         AROUND_4_BY_4),
    CASE(BY_SELECT, "f.polyphase(x, p, 3, g)\ng.update(0).unroll(x, 2).reorder(i, k, x.copies)",
         AROUND_4_BY_4),
    CASE(SCATTER, "f.update(0).presum(g)\ng.update(0).vectorize(x, 4)", AROUND_4_BY_4),
    CASE(WAVES, "f.update(0).tabulate(t, j)", AROUND_4_BY_4),
    CASE(WAVES, "f.update(0).tabulate(t, j).vectorize(i, 4)\nt.compute_root().vectorize(j, 4)",
         AROUND_4_BY_4),
    CASE("input a: f32[N]\nf(i) = sum(exp(a(i - j)) * exp(f32(j)) for j in 0..i + 1)\noutput f[N]",
         "f.update(0).tabulate(t, i, j)\nt.compute_root()", AROUND_4),
    CASE(DISTANCES, "d.expand()", AROUND_4),
    CASE(DISTANCES, "d.expand().compute_at(f.update(0), i).vectorize(j, 4)", AROUND_4),
    CASE(ORDERED, "s.expand().vectorize(i, 4)", AROUND_4),
    CASE("input a: i32[N, K]\nf(i) = sum(a(i, k) for k in 0..K)\noutput f[N]", "f.expand()",
         "K:=5 N=0; N=3"),
    CASE(SUMS("s(i) - t(i)"), "s.join(g, t)\ng.update(0).vectorize(j, 4)", AROUND_4_BY_4),
    CASE(SUMS("s(i) - t(i)"), "t.join(g, s)\ng.compute_at(f, i)\nf.vectorize(i, 4)", AROUND_4_BY_4),
    CASE(STEP, "v.join(g2, m)\ng2.vectorize(k, 4).parallel(k)\nhalf.compute_root()", AROUND_4),
    CASE(SYSTEM("u(s, y)"), "u.join(g, v)\ng.skew(x, t, 1).tile(t, x, ti, xi, 2, 4).vectorize(xi)",
         AROUND_4_BY_4),
};

START_TEST(a_rewrite_changes_no_value)
{
    expect_agreement(trials[_i]);
}
END_TEST

static const struct {
    const char *algorithm, *schedule, *message;
} refusals[] = {
    {SUMS("s(i) - t(i)"), "s.expand()", "a range of it is not constant"},
    {"f() = sum(k for k in 0..257)\noutput f[]", "f.expand()",
     "it has 257 terms, and the limit is 256"},
    {SUMS("s(i) - t(i)"), "f.expand()", "it is not a reduction that keeps to one point"},
    {DISTANCES, "d.update(0).unroll(c)\nd.expand()", "its loops have been changed"},
    {SUMS("s(i) - t(max(i - 1, 0))"), "s.join(g, t)",
     "'s' and 't' may be needed at different points"},
    {SUMS("s(i) - t(0)"), "s.join(g, t)", "'s' and 't' may be needed at different points"},
    {SUMS("s(i) - t(i)"), "s.join(g, f)", "of 's' and 'f', only one is an output"},
    {SUMS("s(i) - t(i)"), "s.join(g, t, s)", "'s' is named twice"},
    {SUMS("s(i) - t(i)"), "s.join(g, a)", "'a' has a buffer that must stay as it is"},
    {SUMS("s(i) - t(i)"), "t.compute_root()\ns.join(g, t)",
     "'t' comes from a directive, or has had one"},
    {SUMS("s(i) - t(i)"), "s.join(g, t)\nt.compute_root()", "help: schedule the tuple 'g'"},
    {"input a: f32[N]\nm() = sum(a(k) for k in 0..N)\nv() = sum(a(k) * m() for k in 0..N)\n"
     "output m[]\noutput v[]",
     "m.join(g, v)", "'v' needs 'm', which could not be done before it"},
    {WAVES, "f.update(0).tabulate(t, i)",
     "no part of it that is worth storing depends on those variables alone"},
    {BY_IF, "f.update(0).polyphase(i, p, 2, g)",
     "that is not a pure variable of a reduction with one update"},
    {BY_IF, "f.polyphase(x, k, 2, g)", "it already has a variable of the new one's name"},
    {"input a: i32[N]\nf(x) = a(x)\noutput f[N]", "f.presum(g)",
     "it is no +=, *=, min= or max= with a variable that its left side lacks"},
    {WINDOW("sum(i32(a(y + j, x + i)) * i32(a(j, i)) for j in 0..5, i in 0..4)"),
     "f.update(0).separate(j, g)", "its term does not depend on that variable only as a(y + j)"},
    {WINDOW("sum(f32(a(y + j, x + i)) * f32(j) for j in 0..5, i in 0..4)"),
     "f.update(0).separate(j, g)", "a float sum without its weight could overflow"},
    {"input a: i32[N]\nf(x) = sum(a(3 * x + i) for i in 0..2 if 3 * x + i < N)\noutput f[N]",
     "f.update(0).separate(i, g)", "its window has gaps"},
    {BOX, "f.update(0).coarsen(j, 2, g)", "its window has another variable"},
    {ROLLING("sum(a((x + j) % N) * i32(j) for j in 0..K)"), "f.update(0).coarsen(j, 2, g)",
     "a weight or a stride"},
    {BOX, "f.update(0).rebase(j)", "that is not a window that moves"},
    {BOX, "f.update(0).separate(y, g)", "that is no reduction variable"},
    {PAIRS("a(i, k) * a(0, k) * a(j, k)", "N, N"), "f.mirror(i, j, g)",
     "exchanging them could change its value"},
    {PAIRS("min(a(i, k), a(j, k))", "N, N"), "f.mirror(i, j, g)",
     "exchanging them could change its value"},
    {PAIRS("a(i, k) * a(j, k)", "N, N / 2"), "f.mirror(i, j, g)",
     "not plainly needed over the same range"},
    {WAVES, "f.narrow(g)", "it is no formula, sum, minimum or maximum of one integer"},
    {SYSTEM("u(s, y + 1)"), "u.join(g, v)", "that may be at a later 'x'"},
};

START_TEST(a_rewrite_is_refused_with_the_reason)
{
    SchContext *context = sch_context_new();
    const char *algorithm = refusals[_i].algorithm, *text = refusals[_i].schedule;
    SchSchedule *schedule =
        sch_schedule_new(sch_parse_algorithm(context, "t.algo", algorithm, strlen(algorithm)));
    sch_parse_schedule(schedule, "t.sched", text, strlen(text));
    ck_assert(!sch_schedule_check(schedule, NULL));
    ck_assert_msg(strstr(sch_schedule_error(schedule), refusals[_i].message), "%s",
                  sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

START_TEST(a_condition_leaves_the_loops_that_do_not_change_it)
{
    Trial trial = {.algorithm = _i ? BY_SELECT : BY_IF, .schedule = "f.polyphase(x, p, 6, g)"};
    const char *nest = describe_loops(&trial, "unswitch"), *test = strstr(nest, "== 0:");
    ck_assert_msg(test && strstr(test, "for k in") && strstr(nest, "for k in") > test, "%s", nest);
}
END_TEST

// 257 bytes are the most that 16 bits can add.
static const struct {
    const char *algorithm, *storage;
} narrowings[] = {
    {WINDOW("sum(i32(a(y, x) | 255) for i in 0..257)"), "allocate g: u16"},
    {WINDOW("sum(i32(a(y, x) | 255) for i in 0..258)"), "allocate g: i32"},
    {WINDOW("sum(i64(a(y, x)) - 128 for i in 0..256)"), "allocate g: i16"},
    {WINDOW("sum(i32(a(y, x) > 9) for i in 0..N)"), "allocate g: i32"},
    {WINDOW("i32(a(y, x)) / 2 - 100"), "allocate g: i8"},
    {WINDOW("{u8(9), i64(0)}\nf(y, x) argmax= {a(y, x + i % 8), i} for i in 0..256"),
     "allocate g.1: u8"},
    {WINDOW("{u8(9), i64(-1)}\nf(y, x) argmin= {a(y, x + i % 8), i} for i in 0..256"),
     "allocate g.1: i16"},
    {WINDOW("{inf, i64(0)}\nf(y, x) argmin= {f32(a(y, i)), i} for i in 0..8"), "allocate g.1: i32"},
};

START_TEST(narrow_takes_the_least_type_that_holds_every_value)
{
    Trial trial = CASE(narrowings[_i].algorithm, "f.narrow(g)\ng.compute_root()", "M=3 N=5");
    const char *nest = describe_loops(&trial, "loops");
    ck_assert_msg(strstr(nest, narrowings[_i].storage), "%s", nest);
    expect_agreement(trial);
}
END_TEST

START_TEST(a_mirrored_sum_skips_half_its_points)
{
    Trial trial = {.algorithm = PAIRS("a(i, k) * a(j, k)", "N, N"),
                   .schedule = "f.mirror(i, j, g)"};
    const char *nest = describe_loops(&trial, "loops");
    ck_assert_msg(strstr(nest, "for j in 0..i + 1"), "%s", nest);
}
END_TEST

START_TEST(the_c_functions_give_the_same_directives)
{
    static const char algorithm[] = "input a: i32[N, 3]\ns(i) = sum(a(i, c) for c in 0..3)\nt(i) = "
                                    "a(i, 0)\noutput s[N]\noutput t[N]";
    SchContext *context = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(sch_parse_algorithm(context, "t.algo", algorithm, strlen(algorithm)));
    sch_expand(sch_stage(schedule, "s"));
    sch_parallel(sch_join(sch_stage(schedule, "s"), "both", "t"), "i");
    char *text = sch_print_schedule(schedule);
    ck_assert_str_eq(text, "s.expand().join(both, t)\nboth.parallel(i)\n");
    ck_assert(sch_schedule_check(schedule, NULL));
    sch_text_free(text);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_rewrite_changes_no_value, 0, COUNT(trials));
    tcase_add_loop_test(tests, a_rewrite_is_refused_with_the_reason, 0, COUNT(refusals));
    tcase_add_loop_test(tests, a_condition_leaves_the_loops_that_do_not_change_it, 0, 2);
    tcase_add_loop_test(tests, narrow_takes_the_least_type_that_holds_every_value, 0,
                        COUNT(narrowings));
    tcase_add_test(tests, a_mirrored_sum_skips_half_its_points);
    tcase_add_test(tests, the_c_functions_give_the_same_directives);
}
