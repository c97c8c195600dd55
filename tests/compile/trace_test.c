// The events of `print` and of the directive `trace`.

#include "base/text.h"
#include "compile/fixture.h"

#include <stdio.h>
#include <unistd.h>

// Adds "g(1)=5 " for a store, "g(1)>5 " for a load or "g(1):text:5 " for a print. A later lane of a
// vector starts with a plus.
static void record(void *user, const SchEvent *event) {
    Text *log = user;
    text_add(log, "%s%s(", event->lane ? "+" : "", event->func);
    for (int d = 0; d < event->rank; d++)
        text_add(log, "%s%d", d ? "," : "", (int)event->coordinates[d]);
    text_add(log, ")%.*s", event->member, "'''");
    if (event->kind == SCH_EVENT_PRINT)
        text_add(log, ":%s:", event->text);
    else
        text_add(log, "%s", event->kind == SCH_EVENT_LOAD ? ">" : "=");
    text_add(log, "%g ",
             event->value.kind == SCH_OPERAND_FLOAT ? event->value.as.float_value
                                                    : (double)event->value.as.int_value);
}

static int32_t f[3];

static void start_call(int target, const char *definitions, const char *schedule) {
    static const int32_t a[] = {5, -6, 7, 8};
    char algorithm[500];
    snprintf(algorithm, sizeof algorithm, "input a: i32[N]\n%s\noutput f[N - 1]", definitions);
    make_kernel_for(target, algorithm, schedule);
    sch_bind_dense(call, "a", a, SCH_I32, COUNT(a));
    sch_bind_dense(call, "f", f, SCH_I32, COUNT(f));
}

typedef struct Case {
    const char *definitions, *schedule, *events;
} Case;

// Each gives f(x) = a(x).
static void expect_events(int target, const Case *c) {
    Arena arena = {0};
    Text log = {.arena = &arena};
    start_call(target, c->definitions, c->schedule);
    sch_call_set_tracer(call, record, &log);
    expect_ok(sch_run(call));
    expect_integers(f, 5, -6, 7);
    ck_assert_str_eq(text_string(&log), c->events);
    arena_free(&arena);
}

static const Case prints[] = {
    {"f(x) = print(a(x))", "", "f(0):a(x):5 f(1):a(x):-6 f(2):a(x):7 "},
    {"f(x) = print(a(x) * 2 if a(x) < 0) / 2", "", "f(1):a(x) * 2:-12 "},
    {"f(x) = i32(print(f16(a(x)) / 4 if x == 2) * 4)", "", "f(2):f16(a(x)) / 4:1.75 "},
    {"f(x) = a(print(x + 1 if x > 0) - 1)", "", "f(1):x + 1:2 f(2):x + 1:3 "},
    // It has the coordinates of its own Func, even where that is inlined.
    {"g(y, x) = print(a(x - 1) if x == 3)\nf(x) = g(-4, x + 1)", "", "g(-4,3):a(x - 1):7 "},
    {"f(x) = 0\nf(x) += print(a(r) if x == 1) for r in 0..N if r == x", "", "f(1):a(r):-6 "},
    {"f(x) = print(a(x) if N < 0)", "", ""},
};

START_TEST(print_reports_where_its_condition_holds)
{
    expect_events(_i % 2, &prints[_i / 2]);
}
END_TEST

#define PAIRS "g(x) = a(x)\nf(x) = g(x) + (g(x + 1) - a(x + 1))"

static const Case traces[] = {
    // The lanes of a tail that are masked report nothing.
    {"f(x) = print(a(x))", "f.vectorize(x, 2)", "f(0):a(x):5 +f(1):a(x):-6 f(2):a(x):7 "},
    {"f(x) = a(x)", "f.trace().vectorize(x, 2)", "f(0)=5 +f(1)=-6 f(2)=7 "},
    {"f(x) = a(x)", "a.trace()\nf.trace().unroll(x, 2)",
     "a(0)>5 f(0)=5 a(1)>-6 f(1)=-6 a(2)>7 f(2)=7 "},
    {"g(x) = a(x - 1)\nf(x) = g(x + 1)", "g.compute_root().trace()",
     "g(1)=5 g(2)=-6 g(3)=7 g(1)>5 g(2)>-6 g(3)>7 "},
    {"g(x) = {0.5, a(x)}\nf(x) = g(x)[1]", "g.compute_at(f, x).trace()",
     "g(0)=0.5 g(0)'=5 g(0)'>5 g(1)=0.5 g(1)'=-6 g(1)'>-6 g(2)=0.5 g(2)'=7 g(2)'>7 "},
    // A ring has the Func's coordinates.
    {PAIRS, "g.store_root().compute_at(f, x).fold_storage(x, 2).trace()",
     "g(0)=5 g(1)=-6 g(0)>5 g(1)>-6 g(2)=7 g(1)>-6 g(2)>7 g(3)=8 g(2)>7 g(3)>8 "},
    // A guarded load that is skipped is not reported.
    {"f(x) = select(x < 1, a(x + 3) - 3, select(x < 2, -6, 7))", "a.trace()", "a(3)>8 "},
};

START_TEST(trace_reports_in_the_order_of_the_schedule)
{
    expect_events(0, &traces[_i]);
}
END_TEST

START_TEST(without_a_tracer_events_go_to_standard_error)
{
    start_call(0, "f(x) = i32(print(f32(a(x)) / 4 if print(x == 1 if x == 2) || x == 1))",
               "f.trace()");
    FILE *file = tmpfile();
    int saved = dup(STDERR_FILENO);
    ck_assert(file && saved >= 0);
    dup2(fileno(file), STDERR_FILENO);
    SchStatus status = sch_run(call);
    dup2(saved, STDERR_FILENO);
    close(saved);
    char text[500] = {0};
    ck_assert_int_gt(pread(fileno(file), text, sizeof text - 1, 0), 0);
    fclose(file);
    ck_assert_int_eq(status, SCH_OK);
    ck_assert_str_eq(text, "store f(0) = 1\nf(1): f32(a(x)) / 4 = -1.5\nstore f(1) = -1\n"
                           "f(2): x == 1 = false\nstore f(2) = 1\n");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, free_kernel);
    tcase_add_loop_test(tests, print_reports_where_its_condition_holds, 0, 2 * COUNT(prints));
    tcase_add_loop_test(tests, trace_reports_in_the_order_of_the_schedule, 0, COUNT(traces));
    tcase_add_test(tests, without_a_tracer_events_go_to_standard_error);
}
