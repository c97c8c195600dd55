// The math functions in kernels: the interpreter's bits, and so the bounds in docs/math.md.

#include "ir/math_cases.h"
#include "support/gpu.h"
#include "support/harness.h"

enum { SAMPLES = 2048 };

START_TEST(a_kernel_gives_the_bits_of_the_interpreter)
{
    static double expected[BATCH];
    Subject subject = subject_at(_i);
    Runner gpu = compile(subject, "cuda", "f.gpu_tile(i, t, 128)\n");
    Runner interpreter = compile(subject, "interp", "");
    Worst worst = {0};
    for (int batch = 0; batch < 2; batch++) {
        if (batch == 0)
            fill_with_edges(subject);
        else
            fill_with_samples(subject, SAMPLES);
        run(interpreter, expected);
        run(gpu, results);
        check_same_bits(subject, expected);
        check_errors(subject, &worst);
        if (batch == 0)
            check_exact_cases(subject);
    }
    release(gpu);
    release(interpreter);
}
END_TEST

START_TEST(trunc_is_the_same_in_a_kernel)
{
    expect_same("input a: f64[N]\ninput b: f32[N]\ninput c: f16[N]\n"
                "f(x) = {trunc(a(x)), trunc(b(x)), trunc(c(x))}\noutput f[N]",
                .schedule = "f.gpu_tile(x, t, 32)", .values = "N=200", .target = "cuda",
                .has_wild_floats = true);
}
END_TEST

// The fast mode approximates exp of f32 alone.
START_TEST(exp_of_f64_is_never_approximated)
{
    expect_same("input a: f64[N]\nf(x) = exp(a(x))\noutput f[N]",
                .schedule = "f.gpu_tile(x, t, 32)", .values = "N=200", .target = "cuda",
                .is_repro = true, .is_fast = true);
}
END_TEST

void add_tests(TCase *tests) {
    use_test_gpu();
    tcase_add_loop_test(tests, a_kernel_gives_the_bits_of_the_interpreter, 0, SUBJECT_COUNT);
    tcase_add_test(tests, trunc_is_the_same_in_a_kernel);
    tcase_add_test(tests, exp_of_f64_is_never_approximated);
}
