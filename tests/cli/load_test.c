// --load gives an algorithm its extern functions.

#include "cli/shell.h"

#define RUN "schedc run f.algo --out f=f.npy "

static void write_files(void) {
    write_text("f.algo", "param step: i32\nextern cbrt(f64): f64\n"
                         "a(x) = step * i32(round(cbrt(f64(x * x * x))))\n"
                         "extern total(x in 0..4): i32 = running_total(a(0..4))\n"
                         "f(x) = total(x)\noutput f[4]\n");
    EXPECT_SUCCESS("cp '" LOADED_LIBRARY "' own.so");
}

static const char *const variants[] = {"", "--target interp", "--auto"};

START_TEST(each_function_comes_from_the_first_library_that_has_it)
{
    write_files();
    EXPECT_SUCCESS(RUN "--set step=2 --load libm.so.6 --load own.so %s", variants[_i]);
    EXPECT_ELEMENTS("0 2 6 12", "f.npy", "d4");
    EXPECT_SUCCESS(RUN "--set step=-1 --load \"$PWD/own.so\" --load libm.so.6 %s", variants[_i]);
    EXPECT_ELEMENTS("0 1 9 36", "f.npy", "d4");
}
END_TEST

START_TEST(what_is_missing_is_named)
{
    write_files();
    EXPECT_REFUSAL("schedc: the algorithm calls the C function 'cbrt'\n"
                   "  help: add --load LIBRARY, with a shared library that has it\n",
                   RUN "--set step=1");
    EXPECT_REFUSAL("schedc: no library of --load has the C function 'running_total'\n"
                   "  note: it must not be static or hidden, and in C++ it must be extern \"C\"\n",
                   RUN "--set step=1 --load libm.so.6");
    EXPECT_REFUSAL("schedc: cannot load './no.so': ./no.so: cannot open shared object file: No "
                   "such file or directory\n",
                   RUN "--set step=1 --load own.so --load ./no.so");
    EXPECT_REFUSAL("schedc: cannot load 'f.algo': ./f.algo: invalid ELF header\n",
                   RUN "--set step=1 --load f.algo");
    EXPECT_REFUSAL("schedc: --out names 'own.so', which is a library of --load\n",
                   "schedc run f.algo --set step=1 --load own.so --out f=own.so");
    const Outcome *failed = shell(RUN "--set step=1 --load own.so");
    ck_assert_int_eq(failed->status, 1);
    ck_assert_ptr_nonnull(strstr(failed->errors, " returned 7\n"));
    EXPECT_SUCCESS("test ! -e f.npy");
}
END_TEST

START_TEST(bench_and_tune_call_them_too)
{
    write_files();
    write_text("f.sched", "knob width in {1, 2}\nf.unroll(x, width)\n");
    EXPECT_OUTPUT("1\n", "schedc bench f.algo --set step=-1 --load own.so | grep -c ^best");
    // The stage would fail if a trial took cbrt from own.so.
    EXPECT_OUTPUT("1\n", "schedc tune f.algo f.sched --set step=1 --load libm.so.6 --load own.so "
                         "--trials 1 -o best.sched --json 2>log | grep -c '\"timed\": 1,'");
}
END_TEST

void add_tests(TCase *tests) {
    use_scratch_folders(tests);
    tcase_add_loop_test(tests, each_function_comes_from_the_first_library_that_has_it, 0,
                        COUNT(variants));
    tcase_add_test(tests, what_is_missing_is_named);
    tcase_add_test(tests, bench_and_tune_call_them_too);
}
