// The error function.

#include "ir/math/functions.h"

// log2(1 - erf(a)) / a, from 1 up to where erf rounds to 1
static const Expr *tail_exponent(Ir *ir, const Expr *a) {
    // In a: 2.4e-9
    static const double tail[] = {-0x1.a0c7a2p+0, -0x1.d5ac96p-1, -0x1.3685ep-3,
                                  0x1.0d4c88p-5,  -0x1.2cf57ep-8, 0x1.3df506p-12};
    // In a - 1
    // Error of the fit: 7.1e-18
    static const double erf_tail_f64[] = {
        -0x1.558eada6637f3p+1,  -0x1.2388f6b02a893p+0,  -0x1.3d987eb323a67p-4,
        0x1.1fff8dbaf5223p-6,   -0x1.969edb1490991p-9,  0x1.04d76ca5e654p-12,
        0x1.88b5231745fb3p-14,  -0x1.d37b8502811cdp-15, 0x1.160af9fcbd55ep-16,
        -0x1.72106e7decee7p-19, -0x1.4c200d1518738p-23, 0x1.4853adade9145p-22,
        -0x1.12ca5cae83e29p-23, 0x1.29528a6d251a2p-25,  -0x1.c668f2dec5a77p-28,
        0x1.dcef20307f9dcp-31,  -0x1.352b8dbeb6d3p-34,  0x1.74aa18f99d404p-39};

    return a->type == SCH_F64 ? SPLIT_POLYNOMIAL(ir, with_float(ir, OP_SUB, a, 1), erf_tail_f64)
                              : POLYNOMIAL(ir, a, tail);
}

const Expr *expand_erf(Ir *ir, const Expr *x) {
    // (erf(a) - a) / a in a^2, for a <= 1
    // Error of the fit: 1.4e-9
    static const double series[] = {0x1.06eba8p-3, -0x1.81273ep-2,  0x1.ce2ce6p-4, -0x1.b7f71ap-6,
                                    0x1.53f224p-8, -0x1.a3515ep-11, 0x1.4771fcp-14};
    // Error of the fit: 1.4e-17
    static const double erf_f64[] = {
        0x1.06eba8214db68p-3,  -0x1.812746b03799dp-2,  0x1.ce2f21a03f8b2p-4,
        -0x1.b82ce311a93c8p-6, 0x1.565bcceecc101p-8,   -0x1.c02daeb3d3d2cp-11,
        0x1.f9a29649a119dp-14, -0x1.f4c82674fe067p-17, 0x1.b96aeb31fafbap-20,
        -0x1.5b8935d97d2ap-23, 0x1.d3c2d344519c6p-27,  -0x1.a1df9b7c16263p-31};

    const Expr *a = at_most(ir, make_unary(ir, OP_ABS, x), by_type(x, 4, 6)); // the result is 1
    const Expr *square = multiply(ir, a, a);
    const Expr *near = make_fma(ir, a, POLYNOMIAL_BY_TYPE(ir, square, series, erf_f64), a);
    const Expr *far = negate(ir, rough_power_of_two(ir, a, tail_exponent(ir, a), -1));
    return flip_sign(ir, make_select(ir, with_float(ir, OP_LT, a, 1), near, far),
                     encoding_of(ir, x));
}
