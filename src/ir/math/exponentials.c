// exp, exp2 and expm1, and the parts of them that other functions use.

#include "ir/math/functions.h"

// (e^r - 1 - r) / r^2, for |r| <= ln(2) / 2
// Error of the fit: 4.4e-10
static const double exp_f32[] = {0x1p-1,        0x1.555554p-3,  0x1.5554f8p-5,
                                 0x1.1112d4p-7, 0x1.6d3a64p-10, 0x1.9e7c72p-13};
// Error of the fit: 2.8e-19
static const double exp_f64[] = {0x1p-1,
                                 0x1.5555555555559p-3,
                                 0x1.5555555555557p-5,
                                 0x1.111111110f6fp-7,
                                 0x1.6c16c16c176fap-10,
                                 0x1.a01a01afaf84bp-13,
                                 0x1.a01a0199d6e1fp-16,
                                 0x1.71ddf8f6fab56p-19,
                                 0x1.27e5018c162dep-22,
                                 0x1.af5d91694ec1fp-26,
                                 0x1.1f2c9ada4efc7p-29};
// (2^f - 1) / f, for |f| <= 1/2
// Error of the fit: 3.0e-9
static const double exp2_f32[] = {0x1.62e43p-1, 0x1.ebfbdcp-3,  0x1.c6af7cp-5,
                                  0x1.3b2dep-7, 0x1.5f082ep-10, 0x1.416b6p-13};
// Error of the fit: 4.1e-18
static const double exp2_f64[] = {
    0x1.62e42fefa39efp-1,  0x1.ebfbdff82c59cp-3,  0x1.c6b08d704a0d5p-5,  0x1.3b2ab6fba11f5p-7,
    0x1.5d87fe78b38c7p-10, 0x1.4309130c011adp-13, 0x1.ffcbfbf9801bap-17, 0x1.62bfcddeadffdp-20,
    0x1.b5260c5bbdf6bp-24, 0x1.e6119fa310b2cp-28, 0x1.e81085efb62d6p-32};

// A scale is the encoding of this plus n. Half of it is then the exponent field of 2^(n / 2).
static double scale_rounder(const Expr *x) {
    return rounder_for(x) + 2 * exponent_bias(x);
}

const Expr *times_power_of_two(Ir *ir, const Expr *x, const Expr *scale) {
    const Expr *first = with_integer(ir, OP_SHR, scale, 1), *second = subtract(ir, scale, first);
    return multiply(ir, multiply(ir, x, from_exponent(ir, first)), from_exponent(ir, second));
}

ReducedExponent reduce_exponent(Ir *ir, const Expr *x, int offset) {
    const Expr *rounder = float_like(ir, x, scale_rounder(x) + offset);
    const Expr *rounded = scale_and_add(ir, x, M_LOG2E, rounder);
    const Expr *n = subtract(ir, rounded, rounder);
    Pair ln2 = pair_like(ir, x, PRECISE_LN2);
    const Expr *exact = make_fma(ir, n, negate(ir, ln2.high), x);
    return (ReducedExponent){.n = n,
                             .scale = encoding_of(ir, rounded),
                             .remainder = make_fma(ir, n, negate(ir, ln2.low), exact),
                             .parts = {exact, multiply(ir, n, negate(ir, ln2.low))}};
}

// e^x has overflowed by here.
static double largest_exponent(const Expr *x) {
    return by_type(x, 89, 710);
}

// At the lower limit one factor of 2^n is 0, so the -inf of a masked softmax gives 0 without an
// underflow, which is slow on some CPUs.
static const Expr *clamp_exponent(Ir *ir, const Expr *x) {
    return clamp(ir, x, by_type(x, -175.5, -1417.5), largest_exponent(x));
}

const Expr *expand_exp(Ir *ir, const Expr *x) {
    // Near 0, exp needs less of the series than expm1 does: 3.1e-9
    static const double shorter[] = {0x1.fffffcp-2, 0x1.555492p-3, 0x1.5558aep-5, 0x1.12397cp-7,
                                     0x1.6a4e68p-10};

    // A result that is known to be normal needs no clamp, and n can be added to its exponent field.
    bool is_normal = is_finite_interval(x->type, x->range) &&
                     float_magnitudes(x->type, x->range).greatest <= by_type(x, 86, 707);
    ReducedExponent reduced = is_normal ? reduce_exponent(ir, x, -2 * (int)exponent_bias(x))
                                        : reduce_exponent(ir, clamp_exponent(ir, x), 0);
    const Expr *r = reduced.remainder;
    const Expr *slope = one_plus_product(ir, POLYNOMIAL_BY_TYPE(ir, r, shorter, exp_f64), r);
    const Expr *power = one_plus_product(ir, slope, r);
    if (!is_normal)
        return times_power_of_two(ir, power, reduced.scale);
    const Expr *n = with_integer(ir, OP_SHL, reduced.scale, fraction_bits_of(x->type));
    return make_bitcast(ir, x->type, add(ir, encoding_of(ir, power), n));
}

const Expr *exp_of_pair(Ir *ir, Pair x) {
    const Expr *clamped = clamp_exponent(ir, x.high), *one = float_like(ir, x.high, 1);
    ReducedExponent reduced = reduce_exponent(ir, clamped, 0);
    const Expr *r = reduced.parts.high;
    Pair slope = precise_fma(ir, POLYNOMIAL(ir, r, exp_f64), r, one);
    Pair power = precise_fma(ir, slope.high, r, one);

    // e^(r + small) is e^r (1 + small). Beyond the clamp, the low part of x may be huge or NaN.
    const Expr *is_within = make_binary(ir, OP_EQ, clamped, x.high);
    const Expr *low = make_select(ir, is_within, x.low, float_like(ir, r, 0));
    const Expr *small = add(ir, low, reduced.parts.low);
    const Expr *correction = make_fma(ir, power.high, small, make_fma(ir, slope.low, r, power.low));
    return times_power_of_two(ir, add(ir, power.high, correction), reduced.scale);
}

const Expr *expand_exp2(Ir *ir, const Expr *x) {
    double bias = exponent_bias(x);
    const Expr *clamped = clamp(ir, x, 1 - 2 * bias, bias + 1);
    const Expr *rounded = with_float(ir, OP_ADD, clamped, scale_rounder(x));
    const Expr *f = subtract(ir, clamped, with_float(ir, OP_SUB, rounded, scale_rounder(x)));
    const Expr *power = one_plus_product(ir, POLYNOMIAL_BY_TYPE(ir, f, exp2_f32, exp2_f64), f);
    return times_power_of_two(ir, power, encoding_of(ir, rounded));
}

// (2^n - 1) + 2^n r + 2^n (e^r - 1 - r). Half of that is computed, because 2^n may overflow where
// the result does not.
const Expr *expand_expm1(Ir *ir, const Expr *x) {
    const Expr *clamped = clamp(ir, x, -40, largest_exponent(x)); // the result is -1 below
    ReducedExponent reduced = reduce_exponent(ir, clamped, -1 - (int)exponent_bias(x));
    const Expr *half_power = from_exponent(ir, reduced.scale), *r = reduced.remainder;
    const Expr *head =
        make_fma(ir, half_power, reduced.parts.high, with_float(ir, OP_SUB, half_power, 0.5));
    const Expr *tail = make_fma(ir, multiply(ir, r, r), POLYNOMIAL_BY_TYPE(ir, r, exp_f32, exp_f64),
                                reduced.parts.low);
    const Expr *half = make_fma(ir, half_power, tail, head);
    // Halving would round a subnormal, and the sums would lose the sign of a zero.
    const Expr *is_tiny = with_float(ir, OP_LT, make_unary(ir, OP_ABS, x), 0x1p-60);
    return make_select(ir, is_tiny, x, add(ir, half, half));
}

const Expr *rough_power_of_two(Ir *ir, const Expr *a, const Expr *b, double addend) {
    // One term fewer than exp2 has: 9.3e-8
    static const double shorter[] = {0x1.62e42ap-1, 0x1.ebf9c2p-3, 0x1.c6b6dap-5, 0x1.3ce8b2p-7,
                                     0x1.5bd97cp-10};

    const Expr *rounder = float_like(ir, a, rounder_for(a) + exponent_bias(a));
    const Expr *rounded = make_fma(ir, a, b, rounder);
    const Expr *f = make_fma(ir, a, b, subtract(ir, rounder, rounded));
    const Expr *slope =
        f->type == SCH_F64 ? PAIRWISE_POLYNOMIAL(ir, f, exp2_f64) : POLYNOMIAL(ir, f, shorter);
    const Expr *power = one_plus_product(ir, slope, f);
    return make_fma(ir, power, from_exponent(ir, encoding_of(ir, rounded)),
                    float_like(ir, a, addend));
}
