// log, log2 and log1p, and the parts of them that pow uses.

#include "ir/math/functions.h"

Factors factor_out_twos(Ir *ir, const Expr *x) {
    int fraction_bits = fraction_bits_of(x->type);
    int64_t two_thirds = (int64_t)round_float(x->type, 2.0 / 3);
    const Expr *is_subnormal = with_float(ir, OP_LT, x, by_type(x, 0x1p-126, 0x1p-1022));
    const Expr *normal =
        make_select(ir, is_subnormal, with_float(ir, OP_MUL, x, ldexp(1, fraction_bits)), x);
    const Expr *offset = with_integer(ir, OP_SUB, encoding_of(ir, normal), two_thirds);
    const Expr *low_bits = with_integer(ir, OP_AND, offset, ((int64_t)1 << fraction_bits) - 1);
    const Expr *near_one =
        make_bitcast(ir, x->type, with_integer(ir, OP_ADD, low_bits, two_thirds));

    const Expr *shift =
        make_select(ir, is_subnormal, float_like(ir, x, fraction_bits), float_like(ir, x, 0));
    shift = make_select(ir, with_float(ir, OP_EQ, x, 0), float_like(ir, x, INFINITY), shift);
    shift = make_select(ir, with_float(ir, OP_LT, x, 0), float_like(ir, x, NAN), shift);
    const Expr *exponent = subtract(
        ir, make_cast(ir, x->type, with_integer(ir, OP_SHR, offset, fraction_bits)), shift);
    return (Factors){make_select(ir, with_float(ir, OP_LT, x, INFINITY), exponent, x),
                     with_float(ir, OP_SUB, near_one, 1)};
}

// (log(1 + f) - f) / f
static const Expr *log_excess(Ir *ir, const Expr *f) {
    // (log(1 + f) - f) / f^2, for |f| <= 1/3: 4.7e-9
    static const double series[] = {-0x1p-1,        0x1.555506p-2,  -0x1.fffefcp-3,
                                    0x1.99d044p-3,  -0x1.559c44p-3, 0x1.1ed662p-3,
                                    -0x1.f332fep-4, 0x1.1e678cp-3,  -0x1.07c878p-3};
    // (atanh(s) - s) / s^3 in s^2, for |s| <= 1/5
    // Error of the fit: 1.5e-17
    static const double atanh_f64[] = {
        0x1.5555555555773p-2, 0x1.99999998f16e3p-3, 0x1.249249b1b5369p-3, 0x1.c71c01a43c8dcp-4,
        0x1.7474d9447db78p-4, 0x1.385387b40242ep-4, 0x1.3ab91d29b46e3p-4};

    if (f->type == SCH_F32)
        return multiply(ir, f, POLYNOMIAL(ir, f, series));
    // With s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2 s is f (1 - s).
    const Expr *s = divide(ir, f, with_float(ir, OP_ADD, f, 2)), *square = multiply(ir, s, s);
    // The division has made the chain long already, so the rest is in short, parallel parts.
    const Expr *factor = make_fma(ir, negate(ir, s), square, square);
    return make_fma(ir, factor, PAIRWISE_POLYNOMIAL(ir, square, atanh_f64), negate(ir, s));
}

// The logarithm of the factors, plus an optional small `correction`.
static const Expr *log_of_factors(Ir *ir, Factors factors, const Expr *correction) {
    const Expr *f = factors.fraction, *n = factors.exponent;
    // Both parts of ln(2) are positive, so that an infinite exponent gives no inf - inf.
    double high = by_type(f, 0x1.62e42ep-1, M_LN2);
    const Expr *low =
        f->type == SCH_F64 ? pair_like(ir, f, PRECISE_LN2).low : float_like(ir, f, M_LN2 - high);
    const Expr *small = correction ? make_fma(ir, n, low, correction) : multiply(ir, n, low);
    return add(ir, scale_and_add(ir, n, high, f), make_fma(ir, log_excess(ir, f), f, small));
}

const Expr *expand_log(Ir *ir, const Expr *x) {
    Factors factors = factor_out_twos(ir, x);
    if (x->type == SCH_F64)
        return log_of_factors(ir, factors, NULL);
    // ln(2) happens to lie so near an f32 that one part is enough.
    const Expr *f = factors.fraction;
    return scale_and_add(ir, factors.exponent, M_LN2, make_fma(ir, log_excess(ir, f), f, f));
}

// The largest term, f log2(e), is added last, so that it is rounded only once.
const Expr *expand_log2(Ir *ir, const Expr *x) {
    Pair log2e = pair_like(ir, x, PRECISE_LOG2E);
    Factors factors = factor_out_twos(ir, x);
    const Expr *f = factors.fraction;
    const Expr *rest = multiply(ir, f, make_fma(ir, log_excess(ir, f), log2e.high, log2e.low));
    return add(ir, factors.exponent, make_fma(ir, f, log2e.high, rest));
}

// If 1 + x rounds to `sum`, the result is log(sum) + lost / sum. A small x is its own fraction.
const Expr *expand_log1p(Ir *ir, const Expr *x) {
    const Expr *sum = with_float(ir, OP_ADD, x, 1), *zero = float_like(ir, x, 0);
    const Expr *lost = subtract(ir, x, with_float(ir, OP_SUB, sum, 1));
    Factors factors = factor_out_twos(ir, sum);
    const Expr *is_small = with_float(ir, OP_EQ, factors.exponent, 0);
    factors.fraction = make_select(ir, is_small, x, factors.fraction);

    // At -1 and at infinity the quotient is NaN, which fails the first test.
    const Expr *quotient = divide(ir, lost, sum);
    const Expr *is_needed = make_binary(ir, OP_AND, make_binary(ir, OP_EQ, quotient, quotient),
                                        make_unary(ir, OP_NOT, is_small));
    const Expr *result = log_of_factors(ir, factors, make_select(ir, is_needed, quotient, zero));
    return make_select(ir, with_float(ir, OP_EQ, x, 0), x, result);
}

// f / (2 + f)
static Pair atanh_argument(Ir *ir, const Expr *f) {
    Pair divisor = exact_ordered_sum(ir, float_like(ir, f, 2), f);
    const Expr *s = divide(ir, f, divisor.high), *minus_s = negate(ir, s);
    const Expr *residue =
        make_fma(ir, minus_s, divisor.low, make_fma(ir, minus_s, divisor.high, f));
    const Expr *reciprocal = scale_and_add(ir, s, -0.5, float_like(ir, f, 0.5));
    return (Pair){s, multiply(ir, residue, reciprocal)};
}

// n ln(2) + s (2 + s^2 (2/3 + s^2 (2/5 + ...))), with pairs for the terms that are written here.
Pair log_as_pair(Ir *ir, const Expr *x) {
    // (atanh(s) - s - s^3 / 3 - s^5 / 5) / s^7 in s^2, for |s| <= 1/5
    // Error of the fit: 2.7e-21
    static const double atanh_tail_f64[] = {
        0x1.2492492494184p-3, 0x1.c71c71c21bbddp-4, 0x1.745d1a06afce5p-4, 0x1.3b12e65ddd8b3p-4,
        0x1.1132553b99706p-4, 0x1.dba3664ccc8b1p-5, 0x1.fe584c5ddff75p-5};

    Factors factors = factor_out_twos(ir, x);
    Pair s = atanh_argument(ir, factors.fraction), square = multiply_pairs(ir, s, s);
    const Expr *tail = POLYNOMIAL(ir, square.high, atanh_tail_f64);
    Pair sum = {add(ir, tail, tail), float_like(ir, x, 0)};
    for (int power = 5; power > 0; power -= 2) {
        double nearest = 2.0 / power, excess = fma(-nearest, power, 2) / power;
        sum = fma_of_pairs(ir, square, sum, pair_like(ir, x, nearest, excess));
    }
    Pair of_exponent = multiply_pair(ir, pair_like(ir, x, PRECISE_LN2), factors.exponent);
    return fma_of_pairs(ir, s, sum, of_exponent);
}
