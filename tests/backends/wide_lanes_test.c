// Vectors of 64-bit integers are divided and converted as floats or in 32 bits, where their values
// allow. Each formula here crosses those limits, from lanes that are all within them.

#include "lower/cases.h"

// v(e, x) is 2^e and its neighbours, in a vector for each side, and one that has both.
#define CROSSING(formula)                                                                \
    "param D: i64\nv(e, x) = (i64(1) << e) - 12 + x\nw(e, x) = select(D < 0, -v(e, x), " \
    "v(e, x))\nf(e, x) = " formula "\noutput f[64, 24]"

static const char *const formulas[] = {
    CROSSING("w(e, x) / D"),
    CROSSING("w(e, x) % D"),
    CROSSING("(v(e, x) * 3 - 1) / v(e, x)"),
    CROSSING("v(52, 11 - x) / w(e, x)"),
    CROSSING("u64(w(e, x)) % u64(v(63 - e, x))"),
    CROSSING("w(e, x) % 1000003"),
    CROSSING("f64(w(e, x))"),
    CROSSING("f32(w(e, x) + (i64(1) << e >> 24))"),
    CROSSING("i64(f64(w(e, x)) + 0.75)"),
    CROSSING("i64(f32(w(e, x)) * (1 + f32(x - 12) / 8388608))"),
    CROSSING("i64(f64(w(e, x)) / f64(x - 3) * f64(x - 20) / f64(x - 20))"),
    "param D: i64\nf(x) = i32((x - 30) % 7) + i32((x + 3000000000) / 10)\noutput f[-40..40]",
};

START_TEST(wide_lanes_give_the_interpreter_s_values)
{
    expect_agreement((Trial)CASE(formulas[_i], "f.vectorize(x, 8)",
                                 "D=1; D=3; D=-7; D=0; D=4503599627370495; D=-4503599627370497"));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, wide_lanes_give_the_interpreter_s_values, 0, COUNT(formulas));
}
