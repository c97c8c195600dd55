// A `checked` fails a run under every schedule, or under none.

#include "base/arena.h"
#include "support/harness.h"
#include "support/known_answers.h"
#include "support/suite.h"

#define LOSS                                                            \
    "input label: i32[N]\ninput prob: f32[N, V]\n"                      \
    "nll(i) = -log(prob(i, checked(label(i), 0, i32(V) - 1)))\n"        \
    "total() = sum(nll(i) for i in 0..N if label(i) >= 0)\n"            \
    "squares() = sum(nll(i) * nll(i) for i in 0..N if label(i) >= 0)\n" \
    "out() = squares() / total()\noutput out[]"
#define EVERY_OTHER(definition) \
    "input a: i32[N]\n" definition "\nout(i) = f(2 * i)\noutput out[(N + 1) / 2]"
#define PURE "f(i) = checked(a(i), 0, 9)"
#define SUM "f(i) = sum(checked(a(i), 0, 9) for k in 0..2)"
#define OF_A_SUM "g(i) = sum(a(i) for k in 0..1)\nf(i) = sum(checked(g(i), 0, 9) for k in 0..2)"
#define STORED "f.compute_root()", "f.compute_root().vectorize(i, 4)", AUTOMATIC
#define TILED "f.compute_at(out, i)", "f.inline()", AUTOMATIC

static const KnownAnswer answers[] = {
    {LOSS, "label: 1 -100; prob 2x2: 0.5*4; out: 0.693147",
     .schedules = {AUTOMATIC, "nll.compute_root()"}, .tolerance = 1e-6},
    {LOSS, "label: 1 42; prob 2x2: 0.5*4; out: 0", .schedules = {AUTOMATIC, "nll.compute_root()"},
     .failure = "42"},

    // A pure Func is checked only where it is read.
    {EVERY_OTHER(PURE), "a: 1 42 3; out: 1 3", .schedules = {STORED, "f.compute_ahead()"}},
    {EVERY_OTHER(PURE), "a: 1 2 42; out: 0 0", .schedules = {STORED}, .failure = "42"},
    {EVERY_OTHER("g(i) = checked(i64(a(i)), -i, i)\nf(i) = g(i) + g(i / 2)"),
     "a: 0 1 2 42 4; out: 0 3 6", .schedules = {"g.compute_root()\nf.compute_root()"}},
    {EVERY_OTHER("g(i) = checked(i64(a(i)), -i, i)\nf(i) = g(i) + g(i / 2)"), "a: 0 42 2; out: 0 0",
     .schedules = {"g.compute_root()\nf.compute_root()"}, .failure = "42"},
    {EVERY_OTHER(PURE), "a: 1 42 3; out: 1 3", .schedules = {"f.compute_root().gpu_tile(i, t, 4)"},
     .target = "cuda"},

    // A Func with updates is checked over its whole footprint.
    {EVERY_OTHER(SUM), "a: 1 42 3; out: 0 0", .schedules = {TILED}, .failure = "42"},
    {EVERY_OTHER(SUM), "a: 1 2 3 42; out: 2 6", .schedules = {TILED}},
    {EVERY_OTHER(SUM), "a: 1 42 3; out: 0 0",
     .schedules = {"out.gpu_tile(i, t, 4)\nf.compute_at(out, t)"}, .failure = "42",
     .target = "cuda"},
    {EVERY_OTHER(OF_A_SUM), "a: 1 42 3; out: 0 0", .schedules = {"g.compute_at(f, i)", AUTOMATIC},
     .failure = "42"},

    // Folding drops the value, but not the check.
    {"input a: i32[N]\n" PURE "\nout(i) = 0 * f(i)\noutput out[N]", "a: 42; out: 0",
     .schedules = {STORED}, .failure = "42"},
    {"input a: i32[N]\nf(i) = {a(i), checked(a(i), 0, 9)}\nout(i) = f(i)[0]\noutput out[N]",
     "a: 42; out: 0", .schedules = {STORED}, .failure = "42"},
    {"input a: i32[N]\nf(i) = false\nout() = sum(1 for i in 0..N if f(checked(a(i), 0, "
     "9)))\noutput out[]",
     "a: 42; out: 0", .schedules = {"f.compute_root()"}, .failure = "42"},

    {"f(i) = 1\nout(i) = f(checked(i, 0, 1))\noutput out[3]", "out: 0 0 0",
     .schedules = {"f.compute_at(out, i)"}, .failure = "2 is outside"},

    // No iteration reaches these.
    {"input a: i32[N]\nout(i) = 0\nout(checked(a(0), 0, 1)) += 1 for r in 0..N if a(r) < 0\noutput "
     "out[2]",
     "a: 42; out: 0 0", .schedules = {"out.update(0).vectorize(r, 4)"}},
    {"input a: i32[N]\nout(i) = sum(1 for r in 0..i, s in 0..checked(a(i), 0, 9))\noutput out[N]",
     "a: 42 2; out: 0 2", .schedules = {"out.update(0).reorder(s, r)"}},
};

START_TEST(every_schedule_fails_or_none_does)
{
    ck_assert_str_eq(describe_mistake(&answers[_i]), "");
}
END_TEST

START_TEST(a_func_that_must_be_checked_whole_stays_at_the_root)
{
    expect_refusal(
        EVERY_OTHER(OF_A_SUM), "f.compute_at(out, i)",
        "test.sched:1:3: cannot apply compute_at to 'f'\n    f.compute_at(out, i)\n      ^\n"
        "  note: a checked in 'f' tests a computed value, also at points that may not be read\n"
        "  help: leave it at the root, or use clamp in place of checked");
}
END_TEST

START_TEST(a_func_that_is_read_everywhere_needs_nothing_more)
{
    const char *loops =
        describe_loops(&(Trial){.algorithm = "input a: i32[N]\ng(i) = checked(a(i), 0, 9)\nf(i) = "
                                             "sum(g(k) + checked(a(i), 0, 9) for k in 0..N)\n"
                                             "out(i) = f(i + 1)\noutput out[N - 1]",
                                .schedule = "g.compute_root()\nf.compute_at(out, i)"},
                       "loops");
    ck_assert_msg(strstr(loops, "checked") && !strstr(loops, "witness") &&
                      !strstr(loops, ".checks"),
                  "%s", loops);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_schedule_fails_or_none_does, 0, COUNT(answers));
    tcase_add_test(tests, a_func_that_must_be_checked_whole_stays_at_the_root);
    tcase_add_test(tests, a_func_that_is_read_everywhere_needs_nothing_more);
}
