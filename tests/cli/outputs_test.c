// Output files are written all or none, and whatever stood at their paths is respected.

#include "cli/shell.h"

#include <unistd.h>

#define RUN "schedc run two.algo --target interp --in a=data/row.npy "
#define EXPECT_FILES(names) EXPECT_OUTPUT(names "\n", "ls -A | xargs")

static void write_files(void) {
    write_text("two.algo", "input a: i32[N]\n"
                           "b(x) = a(x) + 1\n"
                           "c(x) = a(x)\n"
                           "output b[N]\n"
                           "output c[N]\n");
    write_text("old", "precious\n");
}

START_TEST(a_failure_of_one_output_leaves_the_others_alone)
{
    EXPECT_REFUSAL("schedc: cannot write 'missing/c': No such file or directory\n",
                   RUN "--out b=old --out c=missing/c");
    EXPECT_REFUSAL("schedc: cannot write 'data': Is a directory\n", RUN "--out b=new --out c=data");
    EXPECT_REFUSAL("schedc: cannot write 'old/c': Not a directory\n",
                   RUN "--out b=old --out c=old/c");
    EXPECT_REFUSAL("schedc: cannot write '/dev/full': No space left on device\n",
                   RUN "--out b=old --out c=/dev/full");
    EXPECT_OUTPUT("precious\n", "cat old");
    EXPECT_FILES("data old two.algo");
}
END_TEST

START_TEST(a_write_that_stops_halfway_leaves_the_old_file)
{
    write_text("big.algo", "f(x) = x\noutput f[100000]\n");
    EXPECT_REFUSAL("schedc: cannot write 'old': File too large\n",
                   "ulimit -f 8 && schedc run big.algo --target interp --out f=old");
    EXPECT_OUTPUT("precious\n", "cat old");
    EXPECT_FILES("big.algo data old two.algo");
}
END_TEST

START_TEST(a_failed_run_writes_nothing)
{
    write_text("fails.algo", "input a: i32[N]\nb(x) = checked(a(x), 0, 45)\noutput b[N]\n");
    ck_assert_int_eq(shell("schedc run fails.algo --in a=data/row.npy --out b=old")->status, 1);
    EXPECT_OUTPUT("precious\n", "cat old");
    EXPECT_FILES("data fails.algo old two.algo");
}
END_TEST

START_TEST(an_output_may_replace_an_input)
{
    EXPECT_SUCCESS(RUN "--out b=data/row.npy --out c=old");
    EXPECT_ELEMENTS("11 21 31 41 51", "data/row.npy", "d4");
    EXPECT_ELEMENTS("10 20 30 40 50", "old", "d4");
    EXPECT_FILES("data old two.algo");
}
END_TEST

START_TEST(two_outputs_cannot_share_a_file)
{
    EXPECT_REFUSAL("schedc: two outputs would go to the same file, 'data/../new'\n",
                   RUN "--out b=new --out c=data/../new");
    EXPECT_REFUSAL("schedc: two outputs would go to the same file, 'link'\n",
                   "ln -s old link && " RUN "--out b=old --out c=link");
    EXPECT_FILES("data link old two.algo");
    EXPECT_SUCCESS(RUN "--out b=/dev/null --out c=/dev/null");
}
END_TEST

START_TEST(symbolic_links_are_followed)
{
    EXPECT_SUCCESS("ln -s ../old data/to_old && ln -s new dangling");
    EXPECT_SUCCESS(RUN "--out b=data/to_old --out c=dangling");
    EXPECT_SUCCESS("test -L data/to_old && test -L dangling && cmp new data/row.npy");
    EXPECT_ELEMENTS("11 21 31 41 51", "old", "d4");
    EXPECT_REFUSAL("schedc: cannot write 'loop': Too many levels of symbolic links\n",
                   "ln -s loop loop && " RUN "--out b=loop --out c=new");
}
END_TEST

START_TEST(modes_are_those_of_the_old_file_or_of_the_umask)
{
    EXPECT_SUCCESS("chmod 604 old && umask 027 && " RUN "--out b=old --out c=new");
    EXPECT_OUTPUT("604\n640\n", "stat -c %%a old new");
    // Root may write to any file.
    if (geteuid() != 0)
        EXPECT_REFUSAL("schedc: cannot write 'old': Permission denied\n",
                       "chmod 444 old && " RUN "--out b=old --out c=new");
}
END_TEST

START_TEST(standard_output_is_written_where_it_stands)
{
    EXPECT_SUCCESS(RUN "--out b=/dev/null --out c=/dev/stdout >>old");
    EXPECT_SUCCESS("(echo precious; cat data/row.npy) | cmp - old");
}
END_TEST

START_TEST(a_named_pipe_is_not_replaced)
{
    EXPECT_SUCCESS("mkfifo pipe; cat pipe >got & " RUN "--out b=new --out c=pipe; wait");
    EXPECT_SUCCESS("test -p pipe && cmp got data/row.npy");
}
END_TEST

START_TEST(an_interruption_leaves_no_temporary_file)
{
    // g is larger than a pipe holds, so schedc waits there with f's temporary file in place.
    write_text("big.algo", "f(x) = x\ng(x) = x\noutput f[4]\noutput g[300000]\n");
    const Outcome *killed =
        shell("mkfifo pipe; schedc run big.algo --target interp --out f=old --out g=pipe & "
              "exec 3<pipe; head -c 1 <&3 >/dev/null; kill $!; wait $!");
    ck_assert_int_eq(killed->status, 128 + 15);
    EXPECT_OUTPUT("precious\n", "cat old");
    EXPECT_FILES("big.algo data old pipe two.algo");
}
END_TEST

START_TEST(an_output_may_not_replace_the_program)
{
    write_text("hand", "b.unroll(x, 2)\n");
    EXPECT_REFUSAL("schedc: --out names 'link', which is the algorithm\n",
                   "ln -s two.algo link && " RUN "--out b=new --out c=link");
    EXPECT_REFUSAL("schedc: --out names './hand', which is the schedule\n",
                   RUN "hand --out b=./hand --out c=new");
    EXPECT_OUTPUT("input a: i32[N]\nb.unroll(x, 2)\n", "head -qn 1 two.algo hand");
    EXPECT_FILES("data hand link old two.algo");
}
END_TEST

START_TEST(a_name_may_not_promise_another_format)
{
    EXPECT_REFUSAL("schedc: cannot write 'b.TIF': its name says .TIF, but the contents would be "
                   ".npy\n  help: use a name that ends in .npy, .png or .jpg\n",
                   RUN "--out b=b.TIF --out c=new");
    EXPECT_FILES("data old two.algo");
    EXPECT_SUCCESS("mkdir x.csv && " RUN "--out b=tmp.Qz81xT --out c=x.csv/c");
    EXPECT_ELEMENTS("11 21 31 41 51", "tmp.Qz81xT", "d4");
}
END_TEST

START_TEST(a_stream_and_a_path_cannot_share_a_file)
{
    EXPECT_REFUSAL("schedc: two outputs would go to the same file, 'old'\n",
                   RUN "--out b=/dev/stdout --out c=old >>old");
    EXPECT_OUTPUT("precious\n", "cat old");
}
END_TEST

START_TEST(paths_are_checked_before_the_run)
{
    write_text("fails.algo", "input a: i32[N]\nb(x) = checked(a(x), 0, 45)\noutput b[N]\n");
    EXPECT_REFUSAL("schedc: cannot write 'missing/b': No such file or directory\n",
                   "schedc run fails.algo --in a=data/row.npy --out b=missing/b");
}
END_TEST

void add_tests(TCase *tests) {
    use_scratch_folders(tests);
    tcase_add_checked_fixture(tests, write_files, NULL);
    tcase_add_test(tests, a_failure_of_one_output_leaves_the_others_alone);
    tcase_add_test(tests, a_write_that_stops_halfway_leaves_the_old_file);
    tcase_add_test(tests, a_failed_run_writes_nothing);
    tcase_add_test(tests, an_output_may_replace_an_input);
    tcase_add_test(tests, two_outputs_cannot_share_a_file);
    tcase_add_test(tests, symbolic_links_are_followed);
    tcase_add_test(tests, modes_are_those_of_the_old_file_or_of_the_umask);
    tcase_add_test(tests, standard_output_is_written_where_it_stands);
    tcase_add_test(tests, a_named_pipe_is_not_replaced);
    tcase_add_test(tests, an_interruption_leaves_no_temporary_file);
    tcase_add_test(tests, an_output_may_not_replace_the_program);
    tcase_add_test(tests, a_name_may_not_promise_another_format);
    tcase_add_test(tests, a_stream_and_a_path_cannot_share_a_file);
    tcase_add_test(tests, paths_are_checked_before_the_run);
}
