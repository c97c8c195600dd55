// The page of --trace holds the run's events, in order.

#include "cli/shell.h"

#define RUN "schedc run f.algo f.sched --trace f.html "
// Each is a thread, Store or Load, lane, Func, member, value and point.
#define EVENTS "grep -E '^[0-9]+ [SL] ' f.html"

static void write_files(const char *schedule) {
    write_text("f.algo", "inlined(x) = i32(x) - 1\ng(x) = 10 * inlined(x)\n"
                         "f(x) = g(x) + g(x + 1)\noutput f[N]\n");
    write_text("f.sched", schedule);
}

START_TEST(with_no_directive_every_stored_func_is_traced)
{
    write_files("g.store_root().compute_at(f, x)\n");
    EXPECT_SUCCESS(RUN "--set N=2 --out f=f.npy");
    EXPECT_OUTPUT("0 S 0 g 0 -10 0\n0 S 0 g 0 0 1\n0 S 0 f 0 -10 0\n"
                  "0 S 0 g 0 10 2\n0 S 0 f 0 10 1\n",
                  EVENTS " | grep S");
    EXPECT_OUTPUT("0 1 1 2\n", EVENTS " | grep L | cut -d' ' -f7 | sort | xargs");
    EXPECT_ELEMENTS("-10 10", "f.npy", "d4");
    EXPECT_SUCCESS("! grep -E 'https?:|src=|href=' f.html");
}
END_TEST

START_TEST(a_directive_chooses_the_funcs_and_lanes_are_numbered)
{
    write_files("g.compute_root()\nf.vectorize(x, 2).trace()\n");
    EXPECT_SUCCESS(RUN "--set N=3");
    EXPECT_OUTPUT("0 S 0 f 0 -10 0\n0 S 1 f 0 10 1\n0 S 0 f 0 30 2\n", EVENTS);
}
END_TEST

START_TEST(inputs_copies_and_tuples_are_traced_and_prints_still_show)
{
    write_text("f.algo", "input a: u8[1, 1]\nf() = {print(0.5) / 0.0, a(0, 0) > 0}\noutput f[]\n");
    write_text("f.sched", "a.cache_read(f, copy(y, x))\ncopy.compute_root()\n");
    EXPECT_OUTCOME(0, "", "f(): 0.5 = 0.5\n", RUN);
    EXPECT_OUTPUT("L a 0 0,0\nS copy 0 0,0\nL copy 0 0,0\n",
                  EVENTS " | grep -v ' f ' | cut -d' ' -f2,4,5,7");
    EXPECT_OUTPUT("0 S 0 f 0 inf \n0 S 0 f 1 true \n", EVENTS " | grep ' f '");
}
END_TEST

// Whichever thread takes a task does all of it.
START_TEST(threads_are_told_apart)
{
    write_files("f.split(x, x, xi, 20000).parallel(x)\n");
    EXPECT_SUCCESS(RUN "--set N=80000 --threads 2");
    EXPECT_OUTPUT("80000 4\n", EVENTS " | awk '$1 < 2 { all++; n += !seen[$1, int($7 / 20000)]++ } "
                                      "END { print all, n }'");
    EXPECT_OUTPUT("0 1\n", EVENTS " | cut -d' ' -f1 | sort -u | xargs");
}
END_TEST

START_TEST(a_long_run_is_cut_short_but_finishes)
{
    write_files("f.vectorize(x, 8)\n");
    EXPECT_OUTCOME(0, "",
                   "schedc: warning: the page has only the first 500000 stores and loads\n"
                   "  help: use smaller buffers, or trace() only some Funcs\n",
                   RUN "--set N=500001 --out f=f.npy");
    EXPECT_OUTPUT("500000\n1\n", EVENTS " -c && grep -c data-cut-short f.html");
    EXPECT_OUTPUT("9999990\n", "tail -c4 f.npy | od -An -td4 | xargs");
}
END_TEST

START_TEST(a_files_name_stays_text)
{
    write_files("");
    EXPECT_SUCCESS("cp f.algo '<b>&.algo' && schedc run '<b>&.algo' --set N=1 --trace f.html");
    EXPECT_OUTPUT("<title>&#60;b&#62;&#38;.algo</title>\n", "grep -F .algo f.html");
}
END_TEST

START_TEST(a_refusal_writes_nothing)
{
    write_files("");
    EXPECT_REFUSAL("schedc: the interpreter follows no schedule, so --trace has nothing to show\n"
                   "  help: leave out --target\n",
                   RUN "--set N=1 --target interp");
    EXPECT_REFUSAL("schedc: --trace names 'f.sched', which is the schedule\n",
                   RUN "--set N=1 --trace f.sched");
    EXPECT_REFUSAL("schedc: cannot write 'f.png': its name says .png, but the contents would be "
                   ".html\n",
                   RUN "--set N=1 --trace f.png");
    ck_assert_int_eq(shell(RUN "--set N=1 --trace no/f.html --out f=f.npy")->status, 1);
    write_text("f.algo", "input a: f32[2]\nf(x) = a(x)\noutput f[2]\n");
    EXPECT_REFUSAL("schedc: there is no file to read 'a' from\n  help: add --in a=FILE\n",
                   RUN "--out f=f.npy");
    EXPECT_OUTPUT("data f.algo f.sched\n", "ls -A | xargs");
}
END_TEST

void add_tests(TCase *tests) {
    use_scratch_folders(tests);
    tcase_add_test(tests, with_no_directive_every_stored_func_is_traced);
    tcase_add_test(tests, a_directive_chooses_the_funcs_and_lanes_are_numbered);
    tcase_add_test(tests, inputs_copies_and_tuples_are_traced_and_prints_still_show);
    tcase_add_test(tests, threads_are_told_apart);
    tcase_add_test(tests, a_long_run_is_cut_short_but_finishes);
    tcase_add_test(tests, a_files_name_stays_text);
    tcase_add_test(tests, a_refusal_writes_nothing);
}
