// The automatic scheduler's limits, its reasons and its errors. tests/fuzz checks its schedules for
// random algorithms.

#include "auto/requests.h"

#include <stdlib.h>
#include <sys/resource.h>

START_TEST(names_make_no_difference)
{
    char *renamed = strdup(AUTOMATIC("input P: f32[U, V]\ninput Q: f32[V, X]\nR(a, b) = sum(P(a, "
                                     "c) * Q(c, b) for c in 0..V)\noutput R[U, X]"));
    const char *usual = AUTOMATIC(MATMUL);
    ck_assert_uint_eq(strlen(renamed), strlen(usual));
    for (size_t i = 0; usual[i]; i++)
        ck_assert(usual[i] == renamed[i] || strchr("BCijk", usual[i]));
    free(renamed);
    arena_free(&arena);
}
END_TEST

START_TEST(its_own_names_avoid_the_users)
{
    const char *algorithm = "input A: f32[vec, K]\ninput B: f32[K, N]\nB_packed(i, ji) = sum(A(i, "
                            "k) * B(k, ji) for k in 0..K)\noutput B_packed[vec, N]";
    const char *text = AUTOMATIC(algorithm);
    expect_part(text, "B_packed2(k, ji)", true);
    expect_part(text, "vec)", false);
    expect_same(algorithm, .schedule = text, .values = "vec=7 N=19 K=5");
    arena_free(&arena);
}
END_TEST

// Inlined, as it is by default, this is too large to compile.
START_TEST(a_long_chain_is_stored_in_parts)
{
    Text algorithm = {.arena = &arena};
    text_add(&algorithm, "input g0: i32[_, _]\n");
    for (int i = 1; i <= 120; i++)
        text_add(&algorithm, "g%d(y, x) = g%d(y - 1, x) - g%d(y + 1, x) * g%d(y, x + 1)\n", i,
                 i - 1, i - 1, i - 1);
    text_add(&algorithm, "output g120[H, W]");
    const char *text = AUTOMATIC(text_string(&algorithm));
    expect_part(describe_refusal(&(Trial){.algorithm = text_string(&algorithm)}),
                "too large to compile", true);
    expect_part(text, "parallel", true);
    arena_free(&arena);
}
END_TEST

START_TEST(thousands_of_stages_get_a_schedule)
{
    Text algorithm = {.arena = &arena};
    text_add(&algorithm, "input g0: f32[H, W]\n");
    for (int i = 1; i <= 4000; i++)
        text_add(&algorithm, "g%d(y, x) = g%d(y, x) * 1.5 + %d\n", i, i - 1, i);
    text_add(&algorithm, "output g4000[H, W]");
    expect_part(AUTOMATIC(text_string(&algorithm)), "vectorize(x", true);
    arena_free(&arena);
}
END_TEST

// In kilobytes, of this process so far.
static long peak_after_scheduling_sums(int count) {
    Text algorithm = {.arena = &arena};
    text_add(&algorithm, "input g0: f32[64, 64]\n");
    for (int i = 1; i <= count; i++)
        text_add(&algorithm, "g%d(y, x) = sum(g%d(k, y) * g0(k, x) for k in 0..64)\n", i, i - 1);
    text_add(&algorithm, "output g%d[64, 64]", count);
    expect_part(AUTOMATIC(text_string(&algorithm)), "vectorize(", true);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

// Each sum is a candidate for rewrites that look at the later Funcs, and has a layout to apply.
START_TEST(a_chain_of_sums_takes_memory_in_proportion)
{
    long shorter = peak_after_scheduling_sums(100);
    ck_assert_int_le(peak_after_scheduling_sums(400), 5 * shorter);
    arena_free(&arena);
}
END_TEST

START_TEST(a_choice_comes_with_its_reasons)
{
    SchContext *context = sch_context_new();
    SchSchedule *given =
        sch_schedule_new(sch_parse_algorithm(context, "t.algo", MATMUL, strlen(MATMUL)));
    char *text = sch_auto_explain(given, NULL, NULL);
    expect_part(text, "Predicted time: ", true);
    expect_part(text, " lanes of j by ", true);
    sch_text_free(text);
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = "cuda";
    ck_assert_ptr_null(sch_auto_explain(given, &options, NULL));
    expect_part(sch_schedule_error(given), "cannot explain a schedule for a GPU", true);
    sch_schedule_free(given);
    sch_context_free(context);
}
END_TEST

START_TEST(a_refused_schedule_falls_back_only_if_asked)
{
    const char *refused[] = {"C.update(0).parallel(k)", "C.vectorize(q, 4)", "C.("};
    for (int i = 0; i < COUNT(refused); i++) {
        expect_part(AUTOMATIC(MATMUL, .schedule = refused[i]), "t.sched:1:", true);
        ck_assert_str_eq(AUTOMATIC(MATMUL, .schedule = refused[i], .flags = SCH_AUTO_FALL_BACK),
                         AUTOMATIC(MATMUL));
    }
    expect_part(AUTOMATIC(MATMUL, .schedule = "C.unroll(j, 3)", .flags = SCH_AUTO_FALL_BACK),
                "C.unroll(j, 3)", true);
    expect_part(AUTOMATIC("f(x) = ", .flags = SCH_AUTO_FALL_BACK), "t.algo:1:", true);
    arena_free(&arena);
}
END_TEST

START_TEST(wrong_options_are_named)
{
    ck_assert_str_eq(AUTOMATIC(BLUR, ESTIMATE("Q", 1)),
                     "cannot estimate 'Q': it is not a size or a parameter\n  help: what can be "
                     "estimated: H, W");
    ck_assert_str_eq(AUTOMATIC(BLUR, ESTIMATE("H", -1)), "cannot estimate 'H' as -1: it is a size");
    ck_assert_str_eq(
        AUTOMATIC(BLUR, .block_threads = 48),
        "a block cannot have 48 threads\n  help: choose a power of two from 32 to 1024");
    ck_assert_str_eq(AUTOMATIC(BLUR, .threads = -1), "cannot schedule for -1 threads");
    ck_assert_str_eq(AUTOMATIC(BLUR, .flags = 6),
                     "the automatic options' flags, 0x6, include one that is unknown");
    expect_part(AUTOMATIC(BLUR, .target = "z80"), "z80", true);
    ck_assert_ptr_null(sch_auto_schedule(NULL, NULL, NULL));
    arena_free(&arena);
}
END_TEST

START_TEST(extreme_estimates_give_a_schedule_that_works)
{
    const int64_t sizes[] = {0, 1, 2, (int64_t)1 << 40, INT64_MAX};
    for (int i = 0; i < COUNT(sizes); i++) {
        expect_same(BLUR, .schedule = AUTOMATIC(BLUR, ESTIMATE("W", sizes[i])),
                    .values = "H=9 W=40");
        expect_same(MATMUL, .schedule = AUTOMATIC(MATMUL, ESTIMATE("K", sizes[i])),
                    .values = "M=7 N=9 K=5", .is_repro = true);
    }
    arena_free(&arena);
}
END_TEST

START_TEST(each_decision_can_be_taken_another_way)
{
    DecisionList decisions = {0};
    const char *usual = AUTOMATIC(STEPS, .decisions = &decisions);
    ck_assert_str_eq(usual, AUTOMATIC(STEPS));
    int changes = 0;
    for (int i = 0; i < decisions.count; i++) {
        const Decision *decision = &decisions.items[i];
        ck_assert(decision->count > 1 && decision->share > 0 && decision->share <= 1);
        Choice same = {decision->name, decision->taken},
               other = {decision->name, decision->values[decision->values[0] == decision->taken]};
        ck_assert_str_eq(AUTOMATIC(STEPS, .choices = {&same, 1, 1}), usual);
        changes += strcmp(AUTOMATIC(STEPS, .choices = {&other, 1, 1}), usual) != 0;
    }
    ck_assert_int_ge(decisions.count, 10);
    ck_assert_int_ge(changes, decisions.count - 1);
    arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, names_make_no_difference);
    tcase_add_test(tests, its_own_names_avoid_the_users);
    tcase_add_test(tests, a_long_chain_is_stored_in_parts);
    tcase_add_test(tests, thousands_of_stages_get_a_schedule);
    tcase_add_test(tests, a_chain_of_sums_takes_memory_in_proportion);
    tcase_add_test(tests, a_choice_comes_with_its_reasons);
    tcase_add_test(tests, a_refused_schedule_falls_back_only_if_asked);
    tcase_add_test(tests, wrong_options_are_named);
    tcase_add_test(tests, extreme_estimates_give_a_schedule_that_works);
    tcase_add_test(tests, each_decision_can_be_taken_another_way);
}
