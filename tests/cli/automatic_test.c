// --auto, --fallback and --shape.

#include "cli/shell.h"

#include <string.h>

static void write_files(void) {
    write_text("s.algo", "input a: i32[N]\ns() = sum(a(k) for k in 0..N)\noutput s[]");
    write_text("ramp.algo", "size N\nf(x) = i32(x % 3)\noutput f[N]");
    write_text("bad.sched", "s.update(0).parallel(k)");
    EXPECT_SUCCESS("schedc run ramp.algo --auto --shape N=300000 --out f=a.npy");
}

START_TEST(a_run_is_scheduled_for_its_files)
{
    write_files();
    EXPECT_SUCCESS("schedc run s.algo --auto --in a=a.npy --out s=s.npy");
    EXPECT_ELEMENTS("300000", "s.npy", "d4");
}
END_TEST

START_TEST(a_shape_steers_the_schedule_and_fixes_nothing)
{
    write_files();
    EXPECT_OUTPUT("0\n",
                  "schedc show s.algo --auto --threads 2 --as schedule | grep -c rfactor || true");
    EXPECT_SUCCESS(
        "schedc show s.algo --auto --threads 2 --shape N=1000000 --as schedule > s.sched");
    EXPECT_OUTPUT("1\n", "grep -c rfactor s.sched");
    EXPECT_SUCCESS("schedc run s.algo s.sched --in a=a.npy --out s=s.npy");
    EXPECT_ELEMENTS("300000", "s.npy", "d4");
    EXPECT_REFUSAL(
        "cannot estimate 'M': it is not a size or a parameter\n  help: what can be estimated: N\n",
        "schedc show s.algo --auto --shape M=1 --as loops");
}
END_TEST

START_TEST(falling_back_warns)
{
    write_files();
    ck_assert_int_eq(shell("schedc run s.algo bad.sched --auto --in a=a.npy --out s=s.npy")->status,
                     1);
    const Outcome *result =
        shell("schedc run s.algo bad.sched --fallback --in a=a.npy --out s=s.npy");
    ck_assert_int_eq(result->status, 0);
    ck_assert_ptr_nonnull(strstr(result->errors,
                                 "schedc: warning: using the automatic schedule, because of "
                                 "this:\nbad.sched:1:13: cannot run loop 'k'"));
    EXPECT_ELEMENTS("300000", "s.npy", "d4");

    write_text("good.sched", "s.update(0).unroll(k, 3)\n");
    EXPECT_OUTPUT("s.update(0).unroll(k, 3)\n",
                  "schedc show s.algo good.sched --fallback --as schedule");
    ck_assert_int_eq(shell("schedc show s.algo missing.sched --fallback --as schedule")->status, 1);
}
END_TEST

// Each command works on a copy of the schedule.
START_TEST(a_copy_keeps_every_argument)
{
    write_text("dot.algo",
               "input a: i8[N, 8]\nc(n) = sum(i32(a(n, k)) * a(n, k) for k in 0..8)\noutput c[N]");
    const char *schedule = "c.update(0).split(n, n, ni, 8, pad).tensorize(dot4, ni, k)\n";
    write_text("dot.sched", schedule);
    EXPECT_OUTPUT(schedule, "schedc show dot.algo dot.sched --as schedule");
}
END_TEST

START_TEST(a_file_overrides_the_shape)
{
    write_files();
    EXPECT_SUCCESS("schedc run s.algo --auto --shape N=1000 --in a=data/row.npy --out s=s.npy");
    EXPECT_ELEMENTS("150", "s.npy", "d4");
    EXPECT_SUCCESS("schedc bench s.algo --auto --shape N=1000 --in a=data/row.npy >/dev/null");

    // M is in no file, so the shape gives it.
    write_text("cycle.algo", "input a: i32[N]\nf(x) = a(x % N)\noutput f[M]");
    EXPECT_SUCCESS("schedc run cycle.algo --shape N=1000,M=7 --in a=data/row.npy --out f=f.npy");
    EXPECT_ELEMENTS("10 20 30 40 50 10 20", "f.npy", "d4");
}
END_TEST

START_TEST(a_shape_gives_bench_its_parameters)
{
    write_text("t.algo", "input a: i32[N]\nparam T: i64\nlet k = 2\nrequire T == N / 20\n"
                         "f(x) = a(x) * k\noutput f[N]");
    EXPECT_SUCCESS("schedc bench t.algo --auto --shape N=400,T=20 >/dev/null");
    EXPECT_SUCCESS("schedc bench t.algo --shape N=400,T=21 --set T=20 >/dev/null");
    ck_assert_ptr_nonnull(
        strstr(shell("schedc bench t.algo --shape N=400,T=21")->errors, "T is 21"));
    EXPECT_REFUSAL("schedc: --shape cannot name 'k': it is not a size or a parameter\n"
                   "  help: it can name: N, T\n",
                   "schedc bench t.algo --shape N=400,T=20,k=3");
    EXPECT_REFUSAL("schedc: the parameter 'T' has no value\n  help: add --set T=VALUE\n",
                   "schedc run t.algo --shape T=0 --in a=data/row.npy --out f=f.npy");
}
END_TEST

START_TEST(a_value_must_fit_its_float_type)
{
    write_text("g.algo", "param gain: f32\nparam half: f16\nf() = gain * f32(half)\noutput f[]");
    EXPECT_REFUSAL("cannot set 'gain' to 1e+40: it is f32\n",
                   "schedc run g.algo --set gain=1e40 --set half=1 --out f=f.npy");
    EXPECT_REFUSAL("cannot set 'half' to -70000: it is f16\n",
                   "schedc run g.algo --set gain=1 --set half=-70000 --out f=f.npy");
    EXPECT_REFUSAL("schedc: the parameter 'gain' is f32, and the value given is out of its range\n",
                   "schedc bench g.algo --shape gain=1e40,half=1");
    EXPECT_REFUSAL("cannot estimate 'gain' as 1e+40: it is f32\n",
                   "schedc show g.algo --auto --shape gain=1e40 --as loops");
    write_text("let.algo", "let k = f32(2)\nf() = k\noutput f[]");
    EXPECT_REFUSAL("cannot set 'k' to 1e+40: it is f32\n",
                   "schedc run let.algo --set k=1e40 --out f=f.npy");
    EXPECT_SUCCESS("schedc run g.algo --set gain=-inf --set half=65504 --out f=f.npy");
    EXPECT_ELEMENTS("-inf", "f.npy", "f4");
}
END_TEST

void add_tests(TCase *tests) {
    use_scratch_folders(tests);
    tcase_add_test(tests, a_run_is_scheduled_for_its_files);
    tcase_add_test(tests, a_shape_steers_the_schedule_and_fixes_nothing);
    tcase_add_test(tests, falling_back_warns);
    tcase_add_test(tests, a_copy_keeps_every_argument);
    tcase_add_test(tests, a_file_overrides_the_shape);
    tcase_add_test(tests, a_shape_gives_bench_its_parameters);
    tcase_add_test(tests, a_value_must_fit_its_float_type);
}
