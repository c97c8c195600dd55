// schedc tune. Where a winner is expected, it does a hundredth of the work.

#include "cli/shell.h"
#include "support/gpu.h"

#include <string.h>

#define DIRECTIVES "f.split(x, x, xi, width)\ng.compute_at(f, x)\n"
#define TUNE "schedc tune f.algo f.sched --threads 1 --shape N=512 -o best.sched "
#define LOG "best.sched.jsonl"

#define EXPECT_PART(text, part) ck_assert_msg(strstr(text, part), "'%s' is not in: %s", part, text)

static void write_files(void) {
    write_text("f.algo", "input a: i32[N + 256]\ng(x) = a(x) * a(x) / 3 / (a(x) + 1)\n"
                         "f(x) = g(x) + g(x + 256)\noutput f[N]\n");
    write_text("f.sched", "knob width in {1, 0, 512} # of a tile\n" DIRECTIVES);
}

static const Outcome *succeed(const char *command) {
    const Outcome *ran = shell("%s", command);
    ck_assert_msg(ran->status == 0, "%s", ran->errors);
    return ran;
}

static void expect_winner(void) {
    EXPECT_OUTPUT("knob width in {512, 0, 1} # of a tile\n" DIRECTIVES, "cat best.sched");
}

START_TEST(it_writes_the_best_for_several_shapes_and_logs_each_trial)
{
    const Outcome *ran = succeed(TUNE "--shape N=700 --seconds 500 --json");
    EXPECT_PART(ran->output,
                "\"resumed\": 0, \"trials\": 2, \"timed\": 1, \"refused\": 1, \"wrong\": 0, "
                "\"crashed\": 0, \"timed_out\": 0, \"interrupted\": false}\n");
    EXPECT_PART(ran->errors, "x as fast as the starting schedule\n");
    expect_winner();
    EXPECT_OUTPUT("format\nstudy\ntrial\ntrial\nresult\n",
                  "sed -E 's/^.(\"type\": )?\"([a-z]+).*/\\2/' " LOG);
    EXPECT_OUTPUT("1\n", "grep -cF '\"a[768] f[512]; a[956] f[700]\"' " LOG);
    EXPECT_OUTPUT("1\n",
                  "grep -c 'refused.*the factor of split.*\"choices\": {\"width\": 0}' " LOG);
}
END_TEST

START_TEST(it_resumes_past_a_torn_line)
{
    succeed(TUNE "--trials 1");
    EXPECT_SUCCESS("printf '{\"type\": \"trial\", \"stu' >>" LOG);
    EXPECT_PART(succeed(TUNE "--trials 9 --json")->output, "\"resumed\": 1, \"trials\": 1,");
    expect_winner();
    EXPECT_OUTCOME(1, "0\n", "", "grep -vc '^{\"[^{]*\\({[^{]*}[^{]*\\)*}$' " LOG);

    // Even with no time to run anything, the leader in the log is not lost.
    EXPECT_PART(succeed("rm best.sched; " TUNE "--seconds 1e-6 --json")->output, "\"resumed\": 2,");
    expect_winner();
}
END_TEST

// What this release wrote, with a line that is damaged and members that a later one might add.
START_TEST(a_log_of_version_1_opens)
{
    succeed(TUNE "--trials 1");
    write_text(
        "old",
        "\xEF\xBB\xBF{\"format\": \"libsched tuning log\", \"version\": 1}\r\n"
        "{\"type\": \"study\", \"study\": 3, \"algorithm\": \"2777456697439144601017a10049d4d7\", "
        "\"start\": \"knob width in {1, 0, 512}\\nf.split(x, x, xi, width)\\ng.compute_at(f, "
        "x)\\n\", "
        "\"search\": \"width\", \"settings\": \"\", \"target\": \"host\", \"math\": \"repro\", "
        "\"shapes\": \"a[768] f[512]\", \"inputs\": \"warm\", \"threads\": \"1\", CPU, \"gpu\": "
        "\"\"}\r\n"
        "{\"type\": \"trial\", \"study\": 3, \"trial\": 1, \"par\r\n"
        "{\"type\": \"remark\", \"study\": 3, \"more\": [1, {\"a\": null}, true]}\r\n"
        "{\"type\": \"trial\", \"study\": 3, \"trial\": 2, \"parent\": 1, \"outcome\": \"timed\", "
        "\"ms\": 0.01, \"ratio\": 0.01, \"best\": 2, \"best_ratio\": 0.01, \"start_ms\": 1.0, "
        "\"choices\": {\"width\": 512}, \"schedule\": "
        "\"knob width in {512, 0, 1}\\nf.split(x, x, xi, width)\\u000ag.compute_at(f, x)\\n\"}");
    EXPECT_SUCCESS("sed -i \"s|CPU|$(grep -o '\"cpu\": \"[^\"]*\"' " LOG ")|\" old");
    const Outcome *ran = succeed(TUNE "--trials 9 --json --log old");
    EXPECT_PART(ran->errors, "schedc: warning: passing over 1 damaged line of 'old'\n");
    EXPECT_PART(ran->output, "\"resumed\": 1, \"trials\": 1, \"timed\": 0, \"refused\": 1");
    expect_winner();
    EXPECT_OUTPUT("1\n", "grep -c '^{\"type\": \"trial\", \"study\": 3, \"trial\": 3,' old");
}
END_TEST

START_TEST(the_trials_of_another_search_are_kept_apart)
{
    succeed(TUNE "--trials 1 && cp " LOG " first && cp f.algo first.algo");
    const Outcome *ran =
        succeed("sed -i 's|/ 3|/ 5|' f.algo && " TUNE "--trials 1 --math strict --json");
    EXPECT_PART(ran->errors, "the trials in '" LOG "' are of another search, which differs "
                             "in: algorithm, math\n");
    EXPECT_PART(ran->output, "\"resumed\": 0,");
    EXPECT_SUCCESS("cmp -n $(wc -c <first) first " LOG);
    ran = succeed("(echo '# a comment'; cat first.algo) >f.algo && " TUNE "--seconds 1e-6 --json");
    EXPECT_PART(ran->output, "\"resumed\": 1,");
}
END_TEST

START_TEST(other_files_are_left_alone)
{
    EXPECT_REFUSAL("'copy' is not a tuning log, and has been left as it is\n"
                   "  help: choose another path for the log\n",
                   "cp f.sched copy; " TUNE "--trials 1 --log copy");
    EXPECT_SUCCESS("cmp copy f.sched && test ! -e best.sched");
    write_text("later", "{\"format\": \"libsched tuning log\", \"version\": 2}\n{");
    EXPECT_REFUSAL("the tuning log 'later' has version 2, and this release reads version 1\n"
                   "  help: use a later release, or choose another path for the log\n",
                   TUNE "--trials 1 --log later");
    EXPECT_OUTPUT("{", "tail -n 1 later");
    EXPECT_REFUSAL("schedc: -o and --log both name './best.sched'\n",
                   TUNE "--trials 1 --log ./best.sched");
    EXPECT_REFUSAL("schedc: -o names 'f.algo', which is the algorithm\n",
                   TUNE "--trials 1 -o f.algo");
    EXPECT_REFUSAL("schedc: cannot write 'no/best': No such file or directory\n",
                   TUNE "--trials 1 -o no/best");
}
END_TEST

// Starts a search of thousands of schedules, and waits for a trial to take the lead.
#define BEGIN_LONG_SEARCH                                                  \
    "sed -i 's/1, 0, 512/1, 512/' f.sched; for k in a b c d; do "          \
    "echo \"knob $k$k in {1, 2, 3, 4, 5, 6, 7, 8}\" >>f.sched; done; "     \
    "env --default-signal=INT " TUNE "--seconds 500 --json 2>/dev/null & " \
    "until grep -qs '{512, 1}' " LOG "; do kill -0 $! || exit; sleep 0.05; done; "

START_TEST(ctrl_c_writes_the_best_so_far_and_a_second_search_is_kept_out)
{
    const Outcome *ran = succeed(BEGIN_LONG_SEARCH TUNE "--trials 1; kill -INT $!; wait $!");
    EXPECT_PART(ran->errors, "the tuning log '" LOG "' is in use by another search\n");
    EXPECT_PART(ran->output, "\"interrupted\": true}");
    EXPECT_OUTPUT("1\n", "grep -c '{512, 1}' best.sched");
}
END_TEST

START_TEST(a_kill_loses_no_finished_trial)
{
    succeed(BEGIN_LONG_SEARCH "kill -KILL $!; wait $!; grep -c '\"trial\".*}$' " LOG " >count");
    succeed(TUNE "--seconds 1e-6 --json | grep \"resumed.: $(cat count),\"");
    EXPECT_OUTPUT("1\n", "grep -c '{512, 1}' best.sched");
}
END_TEST

// With a width of 1 it would run for many minutes.
START_TEST(a_hang_loses_one_trial)
{
    write_text("f.algo",
               "g(x) = i32(x) * 7 / (i32(x) + 1)\nf(x) = g(x) + g(x + 1000000)\noutput f[N]\n");
    write_text("f.sched", "knob width in {1000000, 1, 500000}\n" DIRECTIVES);
    const Outcome *ran =
        succeed("schedc tune f.algo f.sched --shape N=1000000 -o /dev/stdout --trials 9 --json");
    EXPECT_PART(ran->errors, "warning: dropped the trial of width=1: a run took more than ");
    EXPECT_PART(ran->output, "\"trials\": 2, \"timed\": 1,");
    EXPECT_PART(ran->output, "\"timed_out\": 1,");
    EXPECT_PART(ran->output, DIRECTIVES);
}
END_TEST

START_TEST(it_searches_around_the_automatic_schedule)
{
    succeed("schedc tune f.algo --shape N=5000 -o best.sched --trials 2");
    EXPECT_SUCCESS("schedc show f.algo best.sched --as loops >loops");
    EXPECT_OUTPUT("1\n", "grep -c '\"search\": \"(auto)\"' " LOG);

    write_text("f.sched", "# Mine.\nknob lanes in {4, 8}\nf.vectorize(x, lanes)");
    succeed(TUNE "--auto --trials 2");
    EXPECT_OUTPUT("1\n", "grep -c '\"search\": \"lanes, (auto)\"' " LOG);
    EXPECT_OUTPUT("2\n", "grep -c '^# Mine.$\\|^f.vectorize(x, lanes)$' best.sched");
}
END_TEST

START_TEST(a_start_that_does_not_work_is_refused)
{
    write_text("f.sched", "f.vectorize(x, 4)\n");
    EXPECT_PART(shell(TUNE "--trials 1")->errors, "there is nothing to tune");
    write_text("f.sched", "knob width in {0, 1}\n" DIRECTIVES);
    EXPECT_PART(shell(TUNE "--trials 1")->errors, "f.sched:2:");
    EXPECT_SUCCESS("test ! -e best.sched && test ! -e " LOG);
    EXPECT_PART(succeed(TUNE "--trials 1 --fallback")->errors, "using the automatic schedule");

    write_text("f.algo", "input a: i32[N]\nf(x) = checked(a(x), -2, -1)\noutput f[N]\n");
    const Outcome *ran = shell("schedc tune f.algo --set N=9 -o other --trials 1");
    ck_assert_int_eq(ran->status, 1);
    EXPECT_PART(ran->errors, "the starting schedule cannot be run: ");
    EXPECT_SUCCESS("test ! -e other");
}
END_TEST

START_TEST(it_tunes_for_a_gpu)
{
    use_test_gpu();
    write_text("f.sched", "knob block in {32, 64, 2048}\nf.gpu_tile(x, xi, block)\n");
    EXPECT_PART(succeed(TUNE "--target cuda --trials 9 --json")->output,
                "\"trials\": 2, \"timed\": 1, \"refused\": 1,");
    EXPECT_OUTPUT("1\n", "grep -c '\"target\": \"cuda\".*\"gpu\": \"[^\"]' " LOG);
}
END_TEST

START_TEST(falling_back_never_replaces_the_schedule)
{
    write_text("f.sched", "f.splat(x, x, xi, 8) # an afternoon's work\n");
    const Outcome *ran = shell(TUNE "--trials 1 --fallback -o ./f.sched");
    ck_assert_int_eq(ran->status, 1);
    EXPECT_PART(ran->errors, "schedc: -o names './f.sched', which the automatic schedule would "
                             "replace, because of this:\nf.sched:1:3: ");
    EXPECT_OUTPUT("f.splat(x, x, xi, 8) # an afternoon's work\ndata f.algo f.sched\n",
                  "cat f.sched; ls -A | xargs");
}
END_TEST

static const char *const own_texts[] = {
    "knob width in {512, 1} # of a tile\nf.split(x, x, xi, width)\ng.compute_at(f, x)\n",
    "# Only g is left alone.\nf.vectorize(x, 4)",
    "# Too slow:\n# f.parallel(x)",
};

START_TEST(tuning_in_place_keeps_what_was_written)
{
    write_text("f.sched", own_texts[_i]);
    succeed(TUNE "--trials 1 --auto --fallback -o f.sched");
    const char *text = shell("cat f.sched")->output;
    ck_assert_msg(strncmp(text, own_texts[_i], strlen(own_texts[_i])) == 0, "%s", text);
    succeed("schedc show f.algo f.sched --as schedule | grep '^f\\.'");
}
END_TEST

START_TEST(neither_output_may_name_an_input)
{
    EXPECT_SUCCESS("cp data/row.npy a.npy; touch empty.sched");
    EXPECT_REFUSAL("schedc: -o names 'a.npy', which is the input 'a'\n",
                   TUNE "--trials 1 --in a=a.npy -o a.npy");
    EXPECT_REFUSAL("schedc: --log names 'empty.sched', which is the schedule\n",
                   "schedc tune f.algo empty.sched --trials 1 -o best --log empty.sched");
    EXPECT_REFUSAL(
        "schedc: cannot write 'g.algo': its name says .algo, but the contents would be .sched\n",
        "cp f.algo g.algo; " TUNE "--trials 1 -o g.algo");
    EXPECT_SUCCESS("cmp f.algo g.algo && cmp a.npy data/row.npy && test ! -s empty.sched");
}
END_TEST

START_TEST(each_shape_has_its_own_parameters)
{
    write_text("f.algo", "input a: i32[N]\nparam T: i64\nf(x) = a(x % N)\noutput f[T]\n");
    succeed("schedc tune f.algo --shape N=4,T=20 --shape N=5,T=30 --trials 1 -o best.sched");
    EXPECT_OUTPUT("1\n", "grep -c 'a.4. f.20.*; a.5. f.30' " LOG);
}
END_TEST

void add_tests(TCase *tests) {
    use_scratch_folders(tests);
    tcase_add_checked_fixture(tests, write_files, NULL);
    tcase_add_test(tests, it_writes_the_best_for_several_shapes_and_logs_each_trial);
    tcase_add_test(tests, it_resumes_past_a_torn_line);
    tcase_add_test(tests, a_log_of_version_1_opens);
    tcase_add_test(tests, the_trials_of_another_search_are_kept_apart);
    tcase_add_test(tests, other_files_are_left_alone);
    tcase_add_test(tests, ctrl_c_writes_the_best_so_far_and_a_second_search_is_kept_out);
    tcase_add_test(tests, a_kill_loses_no_finished_trial);
    tcase_add_test(tests, a_hang_loses_one_trial);
    tcase_add_test(tests, it_searches_around_the_automatic_schedule);
    tcase_add_test(tests, a_start_that_does_not_work_is_refused);
    tcase_add_test(tests, it_tunes_for_a_gpu);
    tcase_add_test(tests, falling_back_never_replaces_the_schedule);
    tcase_add_loop_test(tests, tuning_in_place_keeps_what_was_written, 0, COUNT(own_texts));
    tcase_add_test(tests, neither_output_may_name_an_input);
    tcase_add_test(tests, each_shape_has_its_own_parameters);
}
