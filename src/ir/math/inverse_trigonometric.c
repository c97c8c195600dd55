// asin, acos, atan and atan2. Each is a multiple of pi / 4, plus an odd series in a number that is
// at most 1/2.

#include "ir/math/functions.h"

// eighths * pi / 4 + t + t * excess, where `eighths` counts eighths of a turn.
static const Expr *assemble_angle(Ir *ir, const Expr *eighths, const Expr *t, const Expr *excess) {
    Pair eighth = pair_like(ir, t, PRECISE_QUARTER_PI);
    const Expr *head = make_fma(ir, eighths, eighth.high, t);
    const Expr *lost = add(ir, make_fma(ir, eighths, eighth.high, negate(ir, head)), t);
    return add(ir, head, make_fma(ir, t, excess, make_fma(ir, eighths, eighth.low, lost)));
}

static const Expr *choose(Ir *ir, const Expr *condition, const Expr *x, double a, double b) {
    return make_select(ir, condition, float_like(ir, x, a), float_like(ir, x, b));
}

// Arcsine and arccosine

// Beyond 1/2 they use acos(a) = 2 asin(s), with s^2 = (1 - a) / 2.
typedef struct Arcsine {
    const Expr *is_far;
    const Expr *twice_s;
    const Expr *excess; // asin(t) / t - 1, where t is s or else x
} Arcsine;

static Arcsine arcsine_of(Ir *ir, const Expr *x) {
    // (asin(t) - t) / t^3 in t^2, for |t| <= 1/2
    // Error of the fit: 4.9e-9
    static const double asin_f32[] = {0x1.5555c8p-3, 0x1.330204p-4, 0x1.747bb8p-5, 0x1.8c3e5p-6,
                                      0x1.595c6p-5};
    // Error of the fit: 1.5e-17
    static const double asin_f64[] = {
        0x1.555555555539p-3,  0x1.333333336e837p-4, 0x1.6db6db4277cb5p-5,  0x1.f1c72c3a00461p-6,
        0x1.6e89f423c1c6dp-6, 0x1.1c6be3812f943p-6, 0x1.c6fd9a0778b38p-7,  0x1.8ec41185d061fp-7,
        0x1.abc58705fd4aap-8, 0x1.3ffbad0a46cdp-6,  -0x1.09de8e00fad54p-6, 0x1.057173048fcp-5};

    const Expr *a = make_unary(ir, OP_ABS, x), *half = float_like(ir, x, 0.5);
    const Expr *is_far = make_binary(ir, OP_LT, half, a);
    const Expr *square =
        make_select(ir, is_far, scale_and_add(ir, a, -0.5, half), multiply(ir, x, x));
    const Expr *s = make_unary(ir, OP_SQRT, square);
    return (Arcsine){is_far, add(ir, s, s),
                     multiply(ir, square, POLYNOMIAL_BY_TYPE(ir, square, asin_f32, asin_f64))};
}

const Expr *expand_asin(Ir *ir, const Expr *x) {
    Arcsine arcsine = arcsine_of(ir, x);
    const Expr *t =
        make_select(ir, arcsine.is_far, negate(ir, arcsine.twice_s), make_unary(ir, OP_ABS, x));
    const Expr *angle = assemble_angle(ir, choose(ir, arcsine.is_far, x, 2, 0), t, arcsine.excess);
    return flip_sign(ir, angle, encoding_of(ir, x));
}

const Expr *expand_acos(Ir *ir, const Expr *x) {
    Arcsine arcsine = arcsine_of(ir, x);
    const Expr *nearer_end = choose(ir, with_float(ir, OP_LT, x, 0), x, 4, 0);
    const Expr *eighths = make_select(ir, arcsine.is_far, nearer_end, float_like(ir, x, 2));
    const Expr *t = make_select(ir, arcsine.is_far,
                                flip_sign(ir, arcsine.twice_s, encoding_of(ir, x)), negate(ir, x));
    return assemble_angle(ir, eighths, t, arcsine.excess);
}

// Arctangent

// eighths * pi / 4 + atan(tangent)
typedef struct Direction {
    const Expr *eighths, *tangent;
} Direction;

// The direction's mirror image, whose angle is `eighths` less its own, where the condition holds.
static Direction reflect(Ir *ir, const Expr *condition, Direction from, int eighths) {
    return (Direction){
        make_select(ir, condition, subtract_from(ir, eighths, from.eighths), from.eighths),
        make_select(ir, condition, negate(ir, from.tangent), from.tangent)};
}

// The direction of (run, rise), which are not negative, measured from the nearest axis or from the
// diagonal.
static Direction first_quadrant(Ir *ir, const Expr *rise, const Expr *run) {
    const Expr *is_steep = make_binary(ir, OP_LT, run, rise);
    const Expr *less = make_select(ir, is_steep, run, rise),
               *more = make_select(ir, is_steep, rise, run);
    const Expr *is_diagonal = make_binary(ir, OP_LT, more, add(ir, less, less));
    // The difference is exact.
    const Expr *tangent = divide(ir, make_select(ir, is_diagonal, subtract(ir, less, more), less),
                                 make_select(ir, is_diagonal, add(ir, less, more), more));
    return reflect(ir, is_steep, (Direction){choose(ir, is_diagonal, rise, 1, 0), tangent}, 2);
}

static const Expr *angle_of(Ir *ir, Direction direction) {
    // (atan(t) - t) / t^3 in t^2, for |t| <= 1/2
    // Error of the fit: 5.4e-9
    static const double atan_f32[] = {-0x1.555512p-2, 0x1.997b06p-3, -0x1.2249b2p-3, 0x1.9ffb98p-4,
                                      -0x1.a3dabp-5};
    // Error of the fit: 4.0e-18
    static const double atan_f64[] = {
        -0x1.5555555555516p-2, 0x1.999999999113bp-3, -0x1.249249215dab8p-3, 0x1.c71c7090d2b77p-4,
        -0x1.745cf4c8e290dp-4, 0x1.3b113d9b55d2fp-4, -0x1.10f31d9481dep-4,  0x1.dfe9630356178p-5,
        -0x1.a39809a5dec17p-5, 0x1.56f4c4fe07035p-5, -0x1.c17ca467fbba9p-6, 0x1.4b7fb0f2448b1p-7};

    const Expr *t = direction.tangent, *square = multiply(ir, t, t);
    return assemble_angle(ir, direction.eighths, t,
                          multiply(ir, square, POLYNOMIAL_BY_TYPE(ir, square, atan_f32, atan_f64)));
}

const Expr *expand_atan(Ir *ir, const Expr *x) {
    Direction direction = first_quadrant(ir, make_unary(ir, OP_ABS, x), float_like(ir, x, 1));
    return flip_sign(ir, angle_of(ir, direction), encoding_of(ir, x));
}

const Expr *expand_atan2(Ir *ir, const Expr *y, const Expr *x) {
    const Expr *rise = make_unary(ir, OP_ABS, y), *run = make_unary(ir, OP_ABS, x);
    // Halving both keeps their sum finite. It could round a subnormal, but then the sum is finite.
    const Expr *smaller = make_binary(ir, OP_MIN, rise, run);
    const Expr *scale = choose(ir, with_float(ir, OP_LT, smaller, 2), x, 1, 0.5);
    Direction direction = first_quadrant(ir, multiply(ir, rise, scale), multiply(ir, run, scale));

    // Two zeros lie along the axis and two infinities along the diagonal, but their quotient is
    // NaN.
    const Expr *are_equal = make_binary(ir, OP_EQ, rise, run);
    const Expr *eighths_if_equal = choose(ir, with_float(ir, OP_EQ, run, 0), x, 0, 1);
    direction = (Direction){make_select(ir, are_equal, eighths_if_equal, direction.eighths),
                            make_select(ir, are_equal, float_like(ir, x, 0), direction.tangent)};

    const Expr *is_leftwards = with_integer(ir, OP_LT, encoding_of(ir, x), 0);
    return flip_sign(ir, angle_of(ir, reflect(ir, is_leftwards, direction, 4)), encoding_of(ir, y));
}
