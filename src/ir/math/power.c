// pow, as the exponential of y log |x|. That product's absolute error becomes the result's relative
// error, so it is computed with more digits than the result has.

#include "ir/math/functions.h"

// 2^(y log2(a)), computed in f64.
static const Expr *power_of_f32(Ir *ir, const Expr *a, const Expr *y) {
    // log2((1 + s) / (1 - s)) / s in s^2, for |s| <= 1/5: 2.0e-11
    static const double logarithm[] = {0x1.71547652d7edcp+1, 0x1.ec709b5a2c9e3p-1,
                                       0x1.2778a48e64b87p-1, 0x1.a513ae29b6d9dp-2,
                                       0x1.64bbdc71c9052p-2};
    // 2^f for |f| <= 1/2: 2.0e-9
    static const double power[] = {1,
                                   0x1.62e430af271cp-1,
                                   0x1.ebfbdc3c30be1p-3,
                                   0x1.c6aee88e8a07fp-5,
                                   0x1.3b2d4cf1a24ccp-7,
                                   0x1.5f3e52f5fda05p-10,
                                   0x1.41fbbc1568e2p-13};

    Factors factors = factor_out_twos(ir, a);
    const Expr *fraction = make_cast(ir, SCH_F64, factors.fraction);
    const Expr *s = make_binary(ir, OP_DIV, fraction, with_float(ir, OP_ADD, fraction, 2));
    const Expr *log2_of_a = make_fma(ir, s, POLYNOMIAL(ir, multiply(ir, s, s), logarithm),
                                     make_cast(ir, SCH_F64, factors.exponent));

    const Expr *exponent = clamp(ir, multiply(ir, make_cast(ir, SCH_F64, y), log2_of_a), -200, 200);
    const Expr *rounded = with_float(ir, OP_ADD, exponent, rounder_for(s) + BIAS_F64);
    const Expr *n = with_float(ir, OP_SUB, rounded, rounder_for(s) + BIAS_F64);
    const Expr *f = make_binary(ir, OP_SUB, exponent, n);
    return make_cast(
        ir, SCH_F32,
        multiply(ir, POLYNOMIAL(ir, f, power), from_exponent(ir, encoding_of(ir, rounded))));
}

static const Expr *power_of_magnitude(Ir *ir, const Expr *a, const Expr *y) {
    if (a->type == SCH_F32)
        return power_of_f32(ir, a, y);
    return exp_of_pair(ir, multiply_pair(ir, log_as_pair(ir, a), y));
}

// True of NaN, and false of the infinities.
static const Expr *has_fraction(Ir *ir, const Expr *x) {
    return make_binary(ir, OP_NE, make_unary(ir, OP_ROUND, x), x);
}

const Expr *expand_pow(Ir *ir, const Expr *x, const Expr *y) {
    const Expr *a = make_unary(ir, OP_ABS, x);
    const Expr *is_one =
        make_binary(ir, OP_OR, with_float(ir, OP_EQ, a, 1), with_float(ir, OP_EQ, y, 0));
    const Expr *magnitude =
        make_select(ir, is_one, float_like(ir, x, 1), power_of_magnitude(ir, a, y));

    const Expr *is_odd = has_fraction(ir, with_float(ir, OP_MUL, y, 0.5));
    const Expr *whole_power =
        make_select(ir, is_odd, flip_sign(ir, magnitude, encoding_of(ir, x)), magnitude);
    const Expr *has_no_root =
        make_binary(ir, OP_AND, with_float(ir, OP_LT, x, 0), with_float(ir, OP_LT, a, INFINITY));
    return make_select(ir, has_fraction(ir, y),
                       make_select(ir, has_no_root, float_like(ir, x, NAN), magnitude),
                       whole_power);
}
