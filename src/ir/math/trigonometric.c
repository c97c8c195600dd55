// sin, cos and tan.
//
// The fits go past pi / 4, to 0.83 for f32 and 0.786 for f64, because the rounding of 2 / pi can
// pick the second nearest quadrant.

#include "ir/math/functions.h"

static const Expr *is_in_even_quadrant(Ir *ir, ReducedAngle angle) {
    return with_integer(ir, OP_EQ, with_integer(ir, OP_AND, angle.quadrant, 1), 0);
}

static const Expr *sine_of(Ir *ir, ReducedAngle angle) {
    // (sin(r) - r) / r^3 in r^2
    // Error of the fit: 6.2e-9
    static const double sine[] = {-0x1.55553ep-3, 0x1.110486p-7, -0x1.9862aap-13};
    // Error of the fit: 3.7e-18
    static const double sin_f64[] = {-0x1.5555555555548p-3,  0x1.111111110f73p-7,
                                     -0x1.a01a019be921fp-13, 0x1.71de35552c2fdp-19,
                                     -0x1.ae5e4b84dcfdp-26,  0x1.5d8b55ef5e207p-33};
    // (cos(r) - 1) / r^2 in r^2
    // Error of the fit: 2.2e-10
    static const double cosine[] = {-0x1p-1, 0x1.555546p-5, -0x1.6c09cp-10, 0x1.993bcep-16};
    // Error of the fit: 5.8e-20
    static const double cos_f64[] = {-0x1p-1,
                                     0x1.555555555554bp-5,
                                     -0x1.6c16c16c15009p-10,
                                     0x1.a01a019c8d25ap-16,
                                     -0x1.27e4f7efab8bbp-22,
                                     0x1.1ee9da45ac0aep-29,
                                     -0x1.8fa59db3d3926p-37};

    const Expr *r = angle.remainder, *square = multiply(ir, r, r);
    const Expr *value = make_select(
        ir, is_in_even_quadrant(ir, angle),
        make_fma(ir, multiply(ir, r, square), POLYNOMIAL_BY_TYPE(ir, square, sine, sin_f64), r),
        one_plus_product(ir, POLYNOMIAL_BY_TYPE(ir, square, cosine, cos_f64), square));
    return flip_sign(ir, value, with_integer(ir, OP_SHL, angle.quadrant, type_bits(r->type) - 2));
}

static const Expr *signed_sine(Ir *ir, const Expr *x, ReducedAngle angle) {
    return flip_sign(ir, sine_of(ir, angle), encoding_of(ir, x));
}

static const Expr *cosine_of(Ir *ir, const Expr *x, ReducedAngle angle) {
    (void)x;
    angle.quadrant = with_integer(ir, OP_ADD, angle.quadrant, 1);
    return sine_of(ir, angle);
}

const Expr *expand_sin(Ir *ir, const Expr *x) {
    return of_reduced_angle(ir, signed_sine, x);
}

const Expr *expand_cos(Ir *ir, const Expr *x) {
    return of_reduced_angle(ir, cosine_of, x);
}

// -1 / x, with one step of Newton's method to take in the low part.
static const Expr *negative_reciprocal(Ir *ir, Pair x) {
    const Expr *guess = divide(ir, float_like(ir, x.high, -1), x.high);
    const Expr *residue = make_fma(ir, guess, x.low, one_plus_product(ir, guess, x.high));
    return make_fma(ir, guess, residue, guess);
}

// The tangent magnifies an error in the remainder, so it takes the precise one.
static const Expr *tangent_of(Ir *ir, const Expr *x, ReducedAngle angle) {
    // (tan(r) - r) / r^3 in r^2
    // Error of the fit: 3.7e-9
    static const double tan_f32[] = {0x1.555572p-2, 0x1.1108eep-3,   0x1.bba7a6p-5, 0x1.54b534p-6,
                                     0x1.8b2b6ep-7, -0x1.726702p-10, 0x1.4dcfccp-8};
    // Error of the fit: 1.2e-17
    static const double tan_f64[] = {
        0x1.55555555554efp-2,   0x1.11111111185e6p-3,   0x1.ba1ba1b44763fp-5,
        0x1.664f49af1c4e8p-6,   0x1.226e119f519b8p-7,   0x1.d6d94df909e48p-9,
        0x1.7d5a1ec01f681p-10,  0x1.3804f667f75cbp-11,  0x1.d1f61a30e8034p-13,
        0x1.1f25987adc998p-13,  -0x1.c4178b704effcp-16, 0x1.795b4cbfa7944p-14,
        -0x1.7acbe70160e24p-15, 0x1.5f28697a04431p-16};

    Pair r = angle.precise;
    const Expr *square = multiply(ir, r.high, r.high);
    const Expr *of_low = make_fma(ir, r.low, square, r.low); // the slope is about 1 + r^2
    const Expr *tail = make_fma(ir, multiply(ir, r.high, square),
                                POLYNOMIAL_BY_TYPE(ir, square, tan_f32, tan_f64), of_low);
    Pair tangent = exact_ordered_sum(ir, r.high, tail);
    const Expr *of_magnitude = make_select(ir, is_in_even_quadrant(ir, angle), tangent.high,
                                           negative_reciprocal(ir, tangent));
    return flip_sign(ir, of_magnitude, encoding_of(ir, x));
}

const Expr *expand_tan(Ir *ir, const Expr *x) {
    return of_reduced_angle(ir, tangent_of, x);
}
