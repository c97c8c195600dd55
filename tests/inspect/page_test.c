// The page as a whole: its links, its text, and the assembly that it shows.

#include "base/text.h"
#include "support/suite.h"

#include <sched/inspect.h>
#include <sched/sch.h>
#include <stdio.h>
#include <stdlib.h>

static SchContext *context;
static SchSchedule *schedule;
static SchOptions options = SCH_DEFAULT_OPTIONS;
static char *page;

static void forget(void) {
    sch_text_free(page);
    sch_schedule_free(schedule);
    sch_context_free(context);
    page = NULL;
}

static void load(const char *algorithm, const char *directives, const char *target) {
    context = sch_context_new();
    schedule = sch_schedule_new(sch_load_algorithm(context, algorithm));
    sch_load_schedule(schedule, directives);
    options.target = target;
}

static void parse(const char *file, const char *text) {
    context = sch_context_new();
    schedule = sch_schedule_new(sch_parse_algorithm(context, file, text, strlen(text)));
    options.target = "x86-64-v3";
}

static void show(const SchSetting *estimates, int count) {
    page = sch_show_html(schedule, &options, estimates, count);
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    ck_assert_ptr_nonnull(page);
}

#define EXPECT_TEXT(text) ck_assert_msg(strstr(page, text), "the page lacks %s", text)

static int occurrences(const char *text, const char *wanted) {
    int count = 0;
    for (size_t length = strlen(wanted); *text; text++)
        count += *text == *wanted && strncmp(text, wanted, length) == 0;
    return count;
}

static void expect_links_to_lead_somewhere(void) {
    int links = 0;
    for (const char *at = page; (at = strstr(at, "href=\"")); links++) {
        at += strlen("href=\"");
        ck_assert_int_eq(*at, '#');
        char id[100];
        snprintf(id, sizeof id, " id=\"%.*s\"", (int)(strchr(at, '"') - at - 1), at + 1);
        ck_assert_msg(occurrences(page, id) == 1, "there is not one%s", id);
    }
    ck_assert_int_gt(links, 20);
    ck_assert_ptr_null(strstr(page, "src=\""));
}

#define BLUR SOURCE_DIR "/examples/blur/"

// Each has an instruction that only by's loops need, for dividing by 9.
static const struct {
    const char *schedule, *target, *instruction;
    SchView view;
} targets[] = {
    {BLUR "blur.sched", "x86-64-v3", "\tvpmulhuw\t", SCH_VIEW_ASM},
    {BLUR "blur.sched", "aarch64", "\tumull2\t", SCH_VIEW_ASM},
    {BLUR "gpu.sched", "cuda", "\tmul.", SCH_VIEW_PTX},
};

START_TEST(the_assembly_is_the_compilers_and_is_linked)
{
    load(BLUR "blur.algo", targets[_i].schedule, targets[_i].target);
    show(NULL, 0);
    expect_links_to_lead_somewhere();
    char *assembly = sch_show(schedule, &options, targets[_i].view);
    const char *instruction = targets[_i].instruction;
    ck_assert_int_gt(occurrences(assembly, instruction), 0);
    ck_assert_int_eq(occurrences(page, instruction), occurrences(assembly, instruction));
    sch_text_free(assembly);

    const char *heading = strstr(page, instruction);
    while (strncmp(heading, "<h4>", strlen("<h4>")) != 0)
        heading--;
    ck_assert_mem_eq(heading, "<h4><a class=\"func\" href=\"#f2\"", 30);
    EXPECT_TEXT("<tbody id=\"f2\"");
    EXPECT_TEXT("<h3>pipeline_blur</h3>");
    EXPECT_TEXT(_i < 2 ? ">innermost loop bx.x</a>" : ">launch of by</a>");
    EXPECT_TEXT(_i < 2 ? "heap, each" : "shared, each");
}
END_TEST

START_TEST(the_page_says_where_its_sizes_came_from)
{
    parse("test.algo", "input a: u8[H, W, C]\nparam n: i32\nlet k = 1\nrequire W < 100\n"
                       "f(y, x) = sum(i32(a(0, 0, 0)) * k for r in 0..n)\noutput f[H, _]");
    const char bound[] = "f.bound(y, 0, 8)";
    sch_parse_schedule(schedule, "test.sched", bound, strlen(bound));
    options.settings = (SchSetting[]){{"C", SCH_OPERAND(3)}, {"k", SCH_OPERAND(2)}};
    options.setting_count = 2;
    show((SchSetting[]){{"H", SCH_OPERAND(50)}, {"f.end1", SCH_OPERAND(30)}, {"n", SCH_OPERAND(7)}},
         3);
    options.setting_count = 0;
    EXPECT_TEXT("Set: <code>C = 3</code>, <code>k = 2</code></p>");
    EXPECT_TEXT(
        "Counted for <code>H = 50</code>, <code>n = 7</code>, <code>f.end1 = 30</code></p>");
    EXPECT_TEXT("so assumed: <code>W = 1024</code>, <code>f.begin1 = 0</code></p>");
    EXPECT_TEXT("refused: test.algo:4: the requirement &#39;W &lt; 100&#39; does not hold");
    EXPECT_TEXT("refused: test.sched:1: dimension &#39;y&#39; of &#39;f&#39; is bound to 0..8");
    EXPECT_TEXT("<code>f.update(0)</code>: 1,680 points computed, 10,500 needed.");
    EXPECT_TEXT(">150 KiB<");
}
END_TEST

START_TEST(the_reads_that_close_a_cycle_are_drawn)
{
    parse("test.algo", "recurrence e(t in 0..9): i32 else 0\nrecurrence h(t in 0..9): i32 else 0\n"
                       "g(t) = h(t - 1)\ne(t) = g(t) + 1\nh(t) = e(t)\noutput h[9]");
    show(NULL, 0);
    ck_assert_int_eq(occurrences(page, "<rect "), 3);
    ck_assert_int_eq(occurrences(page, "stroke-dasharray=\"4 3\""), 1);
}
END_TEST

START_TEST(file_names_and_comments_stay_text)
{
    parse("</pre>&\"é\xE9\x01\xED\xA0\x80.algo", "f(x) = x # </script><!-- ☃\noutput f[N]");
    show(NULL, 0);
    EXPECT_TEXT("&lt;/pre&gt;&amp;&quot;é&#xFFFD;&#xFFFD;&#xFFFD;&#xFFFD;&#xFFFD;.algo:1");
    EXPECT_TEXT("<pre>f(x) = x # &lt;/script&gt;&lt;!-- ☃</pre>");
    ck_assert_int_eq(occurrences(page, "</script>"), 1);
}
END_TEST

static const struct {
    const char *name;
    int value;
    const char *target, *error;
} mistakes[] = {
    {"M", 4, NULL,
     "cannot estimate 'M': it is not a size or a parameter\n  help: what can be estimated: n, N"},
    {"N", -4, NULL, "cannot estimate 'N' as -4: it is a size"},
    {"n", 256, NULL, "cannot estimate 'n' as 256: it is u8"},
    {NULL, 4, NULL, "an estimate has no name"},
    {"N", 4, "interp",
     "the interpreter has no loops or code to show\n  help: choose the target host"},
};

START_TEST(a_mistake_is_named)
{
    parse("test.algo", "param n: u8\nf(x) = n\noutput f[N]");
    options.target = mistakes[_i].target;
    SchSetting estimate = {mistakes[_i].name, SCH_OPERAND(mistakes[_i].value)};
    ck_assert_ptr_null(sch_show_html(schedule, &options, &estimate, 1));
    ck_assert_pstr_eq(sch_schedule_error(schedule), mistakes[_i].error);
    ck_assert_ptr_null(sch_show_html(NULL, NULL, NULL, 0));
}
END_TEST

START_TEST(a_large_pipeline_is_counted_exactly)
{
    load(SOURCE_DIR "/examples/image/local_laplacian.algo",
         SOURCE_DIR "/examples/image/local_laplacian.sched", "x86-64-v3");
    show((SchSetting[]){{"H", SCH_OPERAND(4000)}, {"W", SCH_OPERAND(6001)}}, 2);
    EXPECT_TEXT("<code>luma</code>: 24,004,000 points computed, 24,004,000 needed.");
    EXPECT_TEXT("<code>dst</code>: 72,012,000 points computed, 72,012,000 needed.");
    EXPECT_TEXT("<code>result1</code>: 6,382,252 points computed, 6,010,004 needed.");
    ck_assert_int_eq(occurrences(page, "≈"), 1); // the legend
    ck_assert_int_eq(occurrences(page, "<rect "), occurrences(page, "<tbody "));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, forget);
    tcase_add_loop_test(tests, the_assembly_is_the_compilers_and_is_linked, 0, COUNT(targets));
    tcase_add_test(tests, the_page_says_where_its_sizes_came_from);
    tcase_add_test(tests, the_reads_that_close_a_cycle_are_drawn);
    tcase_add_test(tests, file_names_and_comments_stay_text);
    tcase_add_loop_test(tests, a_mistake_is_named, 0, COUNT(mistakes));
    tcase_add_test(tests, a_large_pipeline_is_counted_exactly);
}
