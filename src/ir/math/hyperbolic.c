// sinh, cosh and tanh.

#include "ir/math/functions.h"

// With |x| = n ln(2) + r, both sinh and cosh of it are 2^(n - 1) (e^r +- 4^-n e^-r).
typedef struct Terms {
    const Expr *scale;      // n - 1
    const Expr *ratio;      // 4^-n
    const Expr *r;          // its exact part
    const Expr *even, *odd; // cosh(r) - 1, and what sinh(r) has beyond that exact part
} Terms;

static Terms terms_of(Ir *ir, const Expr *x) {
    // (sinh(r) - r) / r^3 in r^2, for |r| <= ln(2) / 2
    // Error of the fit: 4.6e-11
    static const double sinh_f32[] = {0x1.555556p-3, 0x1.110fbep-7, 0x1.a2e2f6p-13};
    // Error of the fit: 2.7e-19
    static const double sinh_f64[] = {0x1.5555555555559p-3, 0x1.111111110f624p-7,
                                      0x1.a01a01b0250ffp-13, 0x1.71ddf79e02258p-19,
                                      0x1.af601cadbdbcdp-26};
    // (cosh(r) - 1) / r^2 in r^2
    // Error of the fit: 2.0e-10
    static const double cosh_f32[] = {0x1p-1, 0x1.5554e6p-5, 0x1.6d4f2cp-10};
    // Error of the fit: 7.1e-18
    static const double cosh_f64[] = {0x1.000000000000cp-1, 0x1.555555554fd68p-5,
                                      0x1.6c16c1863daffp-10, 0x1.a01995016fb4ep-16,
                                      0x1.28b1bb9e0ed1ep-22};

    const Expr *a = at_most(ir, make_unary(ir, OP_ABS, x), by_type(x, 90, 711)); // it overflows
    ReducedExponent reduced = reduce_exponent(ir, a, -1);
    const Expr *r = reduced.remainder, *square = multiply(ir, r, r);
    // The ratio stops falling once it no longer counts, so that it does not underflow.
    const Expr *field = scale_and_add(ir, at_most(ir, reduced.n, 32), -2,
                                      float_like(ir, x, rounder_for(x) + exponent_bias(x)));
    return (Terms){.scale = reduced.scale,
                   .ratio = from_exponent(ir, encoding_of(ir, field)),
                   .r = reduced.parts.high,
                   .even = multiply(ir, square, POLYNOMIAL_BY_TYPE(ir, square, cosh_f32, cosh_f64)),
                   .odd = make_fma(ir, multiply(ir, r, square),
                                   POLYNOMIAL_BY_TYPE(ir, square, sinh_f32, sinh_f64),
                                   reduced.parts.low)};
}

// (1 - ratio) cosh(r) + (1 + ratio) sinh(r), in which nothing cancels for a small x.
const Expr *expand_sinh(Ir *ir, const Expr *x) {
    Terms terms = terms_of(ir, x);
    const Expr *less = subtract_from(ir, 1, terms.ratio);
    const Expr *more = with_float(ir, OP_ADD, terms.ratio, 1);
    const Expr *head = make_fma(ir, more, terms.r, less);
    const Expr *tail = make_fma(ir, less, terms.even, multiply(ir, more, terms.odd));
    return flip_sign(ir, times_power_of_two(ir, add(ir, head, tail), terms.scale),
                     encoding_of(ir, x));
}

// 1 + ratio + (1 + ratio) (cosh(r) - 1) + (1 - ratio) sinh(r)
const Expr *expand_cosh(Ir *ir, const Expr *x) {
    Terms terms = terms_of(ir, x);
    const Expr *less = subtract_from(ir, 1, terms.ratio);
    const Expr *more = with_float(ir, OP_ADD, terms.ratio, 1);
    const Expr *tail = make_fma(ir, more, terms.even, make_fma(ir, less, terms.odd, terms.ratio));
    const Expr *sum = with_float(ir, OP_ADD, make_fma(ir, less, terms.r, tail), 1);
    return times_power_of_two(ir, sum, terms.scale);
}

const Expr *expand_tanh(Ir *ir, const Expr *x) {
    // (tanh(a) - a) / a^3 in a^2, for a <= 11/16
    // Error of the fit: 1.3e-8
    static const double series[] = {-0x1.555504p-2, 0x1.10fdap-3, -0x1.b70d98p-5, 0x1.4ad672p-6,
                                    -0x1.56fd06p-8};
    // Error of the fit: 3.7e-18
    static const double tanh_f64[] = {
        -0x1.5555555555537p-2,  0x1.111111110eeccp-3,   -0x1.ba1ba1b86aa08p-5,
        0x1.664f482ccbe1p-6,    -0x1.226e2b5687e59p-7,  0x1.d6d251be10bd9p-9,
        -0x1.7d9038aa21b13p-10, 0x1.34af2239c61c6p-11,  -0x1.ed6723736281fp-13,
        0x1.7443e698e7128p-14,  -0x1.cee5b63728fdep-16, 0x1.4edf43f1da983p-18};

    const Expr *a = at_most(ir, make_unary(ir, OP_ABS, x), by_type(x, 10, 20)); // the result is 1
    const Expr *square = multiply(ir, a, a);
    const Expr *near =
        make_fma(ir, multiply(ir, a, square), POLYNOMIAL_BY_TYPE(ir, square, series, tanh_f64), a);
    // 1 - 2 / (e^2a + 1)
    const Expr *divisor = rough_power_of_two(ir, a, float_like(ir, x, 2 * M_LOG2E), 1);
    const Expr *far = subtract_from(ir, 1, divide(ir, float_like(ir, x, 2), divisor));
    return flip_sign(ir, make_select(ir, with_float(ir, OP_LT, a, 11.0 / 16), near, far),
                     encoding_of(ir, x));
}
