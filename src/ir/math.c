// The f32 math functions, as straight-line IR. docs/math.md gives their measured errors.
//
// Each reduces its argument to a short interval and evaluates a polynomial there. The polynomials
// are minimax fits, by Lawson's reweighted least squares on 1,500 Chebyshev nodes, weighted for the
// relative error of the function. Coefficients were rounded one at a time, lowest first, and the
// rest fitted again after each. They are listed lowest first, with the error of the fit.

#include "ir/math.h"

#include "ir/shorthand.h"

#include <math.h>

// Adding this to a small number rounds it to an integer, which is then both the excess over this
// and the low bits of the sum's encoding.
#define ROUNDER_F32 0x1.8p23
#define ROUNDER_F64 0x1.8p52

// Building blocks

static const Expr *polynomial(Ir *ir, const Expr *x, const double *coefficients, int count) {
    const Expr *sum = make_float(ir, x->type, coefficients[count - 1]);
    for (int i = count - 1; i-- > 0;)
        sum = make_fma(ir, sum, x, make_float(ir, x->type, coefficients[i]));
    return sum;
}
#define POLYNOMIAL(ir, x, coefficients) polynomial(ir, x, coefficients, COUNT(coefficients))

static const Expr *f32(Ir *ir, double value) {
    return make_float(ir, SCH_F32, value);
}

static const Expr *multiply(Ir *ir, const Expr *a, const Expr *b) {
    return make_binary(ir, OP_MUL, a, b);
}

// These two keep a NaN.
static const Expr *at_most(Ir *ir, const Expr *x, double hi) {
    return make_binary(ir, OP_MIN, make_float(ir, x->type, hi), x);
}

static const Expr *clamp(Ir *ir, const Expr *x, double lo, double hi) {
    return at_most(ir, make_binary(ir, OP_MAX, make_float(ir, x->type, lo), x), hi);
}

// Negates `x` if the i32 `sign` is negative.
static const Expr *flip_sign(Ir *ir, const Expr *x, const Expr *sign) {
    const Expr *bit = with_integer(ir, OP_AND, sign, INT32_MIN);
    return make_bitcast(ir, SCH_F32, make_binary(ir, OP_XOR, encoding_of(ir, x), bit));
}

// Exponentials

static const Expr *expand_exp(Ir *ir, const Expr *x) {
    // e^r for |r| <= ln(2) / 2: 3.1e-9
    static const double series[] = {
        1, 1, 0x1.fffffcp-2, 0x1.555492p-3, 0x1.5558aep-5, 0x1.12397cp-7, 0x1.6a4e68p-10};
    static const double ln2[] = {0x1.62e43p-1, -0x1.05c61p-29};

    // x = n ln(2) + r. At the lower limit one factor of 2^n is 0, so the -inf of a masked softmax
    // gives 0 without an underflow, which is slow on some CPUs.
    const Expr *r = clamp(ir, x, -175.5, 89);
    const Expr *rounder = f32(ir, ROUNDER_F32 + 2 * BIAS_F32);
    const Expr *rounded = make_fma(ir, r, f32(ir, M_LOG2E), rounder);
    const Expr *n = make_binary(ir, OP_SUB, rounded, rounder);
    for (int i = 0; i < COUNT(ln2); i++)
        r = make_fma(ir, n, f32(ir, -ln2[i]), r);

    // 2^n is applied in two halves, so that the last product rounds to a subnormal or overflows
    // just as it should.
    const Expr *both = encoding_of(ir, rounded);
    const Expr *first = with_integer(ir, OP_SHR, both, 1);
    const Expr *second = make_binary(ir, OP_SUB, both, first);
    return multiply(ir, multiply(ir, POLYNOMIAL(ir, r, series), from_exponent(ir, first)),
                    from_exponent(ir, second));
}

// 2^(a b) + addend, for |a b| < 126. It is shorter and less accurate than exp, for formulas that
// damp its error.
static const Expr *rough_power_of_two(Ir *ir, const Expr *a, const Expr *b, double addend) {
    // 2^f for |f| <= 1/2: 9.3e-8
    static const double series[] = {
        1, 0x1.62e42ap-1, 0x1.ebf9c2p-3, 0x1.c6b6dap-5, 0x1.3ce8b2p-7, 0x1.5bd97cp-10};

    const Expr *rounder = f32(ir, ROUNDER_F32 + BIAS_F32);
    const Expr *rounded = make_fma(ir, a, b, rounder);
    const Expr *f = make_fma(ir, a, b, make_binary(ir, OP_SUB, rounder, rounded));
    return make_fma(ir, POLYNOMIAL(ir, f, series), from_exponent(ir, encoding_of(ir, rounded)),
                    f32(ir, addend));
}

static const Expr *expand_tanh(Ir *ir, const Expr *x) {
    // (tanh(a) - a) / a^3 in a^2, for a <= 11/16: 1.3e-8
    static const double series[] = {-0x1.555504p-2, 0x1.10fdap-3, -0x1.b70d98p-5, 0x1.4ad672p-6,
                                    -0x1.56fd06p-8};

    const Expr *a = at_most(ir, make_unary(ir, OP_ABS, x), 10); // where the result is 1
    const Expr *square = multiply(ir, a, a);
    const Expr *near = make_fma(ir, multiply(ir, a, square), POLYNOMIAL(ir, square, series), a);
    // 1 - 2 / (e^2a + 1)
    const Expr *divisor = rough_power_of_two(ir, a, f32(ir, 2 * M_LOG2E), 1);
    const Expr *far =
        make_binary(ir, OP_SUB, f32(ir, 1), make_binary(ir, OP_DIV, f32(ir, 2), divisor));
    return flip_sign(ir, make_select(ir, with_float(ir, OP_LT, a, 11.0 / 16), near, far),
                     encoding_of(ir, x));
}

static const Expr *expand_erf(Ir *ir, const Expr *x) {
    // (erf(a) - a) / a in a^2, for a <= 1: 1.4e-9
    static const double series[] = {0x1.06eba8p-3, -0x1.81273ep-2,  0x1.ce2ce6p-4, -0x1.b7f71ap-6,
                                    0x1.53f224p-8, -0x1.a3515ep-11, 0x1.4771fcp-14};
    // log2(1 - erf(a)) / a, for 1 <= a <= 4: 2.4e-9
    static const double tail[] = {-0x1.a0c7a2p+0, -0x1.d5ac96p-1, -0x1.3685ep-3,
                                  0x1.0d4c88p-5,  -0x1.2cf57ep-8, 0x1.3df506p-12};

    const Expr *a = at_most(ir, make_unary(ir, OP_ABS, x), 4); // where the result is 1
    const Expr *near = make_fma(ir, a, POLYNOMIAL(ir, multiply(ir, a, a), series), a);
    const Expr *far =
        make_unary(ir, OP_NEG, rough_power_of_two(ir, a, POLYNOMIAL(ir, a, tail), -1));
    return flip_sign(ir, make_select(ir, with_float(ir, OP_LT, a, 1), near, far),
                     encoding_of(ir, x));
}

// Logarithms

// x = 2^exponent * (1 + fraction), with |fraction| <= 1/3. The fraction is always finite. Where
// log(x) is not, the exponent has its value.
typedef struct Factors {
    const Expr *exponent, *fraction;
} Factors;

static Factors factor(Ir *ir, const Expr *x) {
    const Expr *is_subnormal = with_float(ir, OP_LT, x, 0x1p-126);
    const Expr *normal = make_select(ir, is_subnormal, with_float(ir, OP_MUL, x, 0x1p23), x);
    const Expr *offset = with_integer(ir, OP_SUB, encoding_of(ir, normal), f32_encoding(2.0 / 3));
    const Expr *low_bits = with_integer(ir, OP_AND, offset, (1 << FRACTION_BITS_F32) - 1);
    const Expr *near_one =
        make_bitcast(ir, SCH_F32, with_integer(ir, OP_ADD, low_bits, f32_encoding(2.0 / 3)));

    const Expr *shift = make_select(ir, is_subnormal, f32(ir, 23), f32(ir, 0));
    shift = make_select(ir, with_float(ir, OP_LT, x, 0), f32(ir, NAN),
                        make_select(ir, with_float(ir, OP_EQ, x, 0), f32(ir, INFINITY), shift));
    const Expr *exponent = make_binary(
        ir, OP_SUB, make_cast(ir, SCH_F32, with_integer(ir, OP_SHR, offset, FRACTION_BITS_F32)),
        shift);
    return (Factors){make_select(ir, with_float(ir, OP_LT, x, INFINITY), exponent, x),
                     with_float(ir, OP_SUB, near_one, 1)};
}

// (log(1 + f) - f) / f
static const Expr *log_excess(Ir *ir, const Expr *f) {
    // (log(1 + f) - f) / f^2, for |f| <= 1/3: 4.7e-9
    static const double series[] = {-0x1p-1,        0x1.555506p-2,  -0x1.fffefcp-3,
                                    0x1.99d044p-3,  -0x1.559c44p-3, 0x1.1ed662p-3,
                                    -0x1.f332fep-4, 0x1.1e678cp-3,  -0x1.07c878p-3};

    return multiply(ir, f, POLYNOMIAL(ir, f, series));
}

static const Expr *expand_log(Ir *ir, const Expr *x) {
    Factors factors = factor(ir, x);
    const Expr *f = factors.fraction;
    return make_fma(ir, factors.exponent, f32(ir, M_LN2), make_fma(ir, log_excess(ir, f), f, f));
}

// The largest term, f log2(e), is added last, so that it is rounded only once.
static const Expr *expand_log2(Ir *ir, const Expr *x) {
    const double high = (float)M_LOG2E, low = M_LOG2E - high;
    Factors factors = factor(ir, x);
    const Expr *f = factors.fraction;
    const Expr *rest =
        multiply(ir, f, make_fma(ir, log_excess(ir, f), f32(ir, high), f32(ir, low)));
    return make_binary(ir, OP_ADD, factors.exponent, make_fma(ir, f, f32(ir, high), rest));
}

// a^y as 2^(y log2(a)), for an `a` that is not negative. The exponent's absolute error becomes the
// result's relative error, so it is computed in f64.
static const Expr *power_of_magnitude(Ir *ir, const Expr *a, const Expr *y) {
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

    Factors factors = factor(ir, a);
    const Expr *fraction = make_cast(ir, SCH_F64, factors.fraction);
    const Expr *s = make_binary(ir, OP_DIV, fraction, with_float(ir, OP_ADD, fraction, 2));
    const Expr *log2_of_a = make_fma(ir, s, POLYNOMIAL(ir, multiply(ir, s, s), logarithm),
                                     make_cast(ir, SCH_F64, factors.exponent));

    const Expr *exponent = clamp(ir, multiply(ir, make_cast(ir, SCH_F64, y), log2_of_a), -200, 200);
    const Expr *rounded = with_float(ir, OP_ADD, exponent, ROUNDER_F64 + BIAS_F64);
    const Expr *n = with_float(ir, OP_SUB, rounded, ROUNDER_F64 + BIAS_F64);
    const Expr *f = make_binary(ir, OP_SUB, exponent, n);
    return make_cast(
        ir, SCH_F32,
        multiply(ir, POLYNOMIAL(ir, f, power), from_exponent(ir, encoding_of(ir, rounded))));
}

// True of NaN, and false of the infinities.
static const Expr *has_fraction(Ir *ir, const Expr *x) {
    return make_binary(ir, OP_NE, make_unary(ir, OP_ROUND, x), x);
}

static const Expr *expand_pow(Ir *ir, const Expr *x, const Expr *y) {
    const Expr *a = make_unary(ir, OP_ABS, x);
    const Expr *is_one =
        make_binary(ir, OP_OR, with_float(ir, OP_EQ, a, 1), with_float(ir, OP_EQ, y, 0));
    const Expr *magnitude = make_select(ir, is_one, f32(ir, 1), power_of_magnitude(ir, a, y));

    const Expr *is_odd = has_fraction(ir, with_float(ir, OP_MUL, y, 0.5));
    const Expr *whole_power =
        make_select(ir, is_odd, flip_sign(ir, magnitude, encoding_of(ir, x)), magnitude);
    const Expr *has_no_root =
        make_binary(ir, OP_AND, with_float(ir, OP_LT, x, 0), with_float(ir, OP_LT, a, INFINITY));
    return make_select(ir, has_fraction(ir, y),
                       make_select(ir, has_no_root, f32(ir, NAN), magnitude), whole_power);
}

// Sine and cosine

// An angle as n pi / 2 + remainder. The low bits of the i32 `quadrant` are those of n.
typedef struct ReducedAngle {
    const Expr *quadrant, *remainder;
} ReducedAngle;

#define LARGEST_SMALL_ANGLE 1e6

static ReducedAngle reduce_small_angle(Ir *ir, const Expr *angle, int quarter_turns) {
    static const double half_pi[] = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};

    const Expr *rounder = f32(ir, ROUNDER_F32 + quarter_turns);
    const Expr *rounded = make_fma(ir, angle, f32(ir, M_2_PI), rounder);
    const Expr *n = make_binary(ir, OP_SUB, rounded, rounder);
    for (int i = 0; i < COUNT(half_pi); i++)
        angle = make_fma(ir, n, f32(ir, -half_pi[i]), angle);
    return (ReducedAngle){encoding_of(ir, rounded), angle};
}

// Payne and Hanek's method: multiplies by 2 / pi a piece at a time, and takes whole turns out of
// each product before it is added. A piece has 28 bits, so its product with an f32 is an exact f64.
static ReducedAngle reduce_large_angle(Ir *ir, const Expr *angle, int quarter_turns) {
    static const double two_over_pi[] = {0xa2f9836p-28,  0xe4e4415p-56,  0x29fc275p-84,
                                         0x7d1f534p-112, 0xddc0db6p-140, 0x295993cp-168,
                                         0x439041fp-196};

    const Expr *wide = make_cast(ir, SCH_F64, angle);
    const Expr *fraction = make_float(ir, SCH_F64, 0);
    const Expr *count = make_float(ir, SCH_F64, ROUNDER_F64 + quarter_turns);
    for (int i = 0; i < COUNT(two_over_pi); i++) {
        const Expr *quarters = with_float(ir, OP_MUL, wide, two_over_pi[i]);
        const Expr *turns = make_unary(ir, OP_ROUND, with_float(ir, OP_MUL, quarters, 0.25));
        quarters = make_binary(ir, OP_SUB, quarters, with_float(ir, OP_MUL, turns, 4));
        // The whole part leaves before the sum is rounded, so that a tiny remainder keeps its
        // digits.
        const Expr *whole = make_unary(ir, OP_ROUND, make_binary(ir, OP_ADD, fraction, quarters));
        fraction = make_binary(ir, OP_ADD, make_binary(ir, OP_SUB, fraction, whole), quarters);
        count = make_binary(ir, OP_ADD, count, whole);
    }
    return (ReducedAngle){make_cast(ir, SCH_I32, encoding_of(ir, count)),
                          make_cast(ir, SCH_F32, with_float(ir, OP_MUL, fraction, M_PI_2))};
}

static const Expr *sine_of(Ir *ir, ReducedAngle angle) {
    // Both fits go past pi / 4, to 0.83, because the rounding of 2 / pi can pick the second nearest
    // n.
    // (sin(r) - r) / r^3 in r^2: 6.2e-9
    static const double sine[] = {-0x1.55553ep-3, 0x1.110486p-7, -0x1.9862aap-13};
    // cos(r) in r^2: 2.2e-10
    static const double cosine[] = {1, -0x1p-1, 0x1.555546p-5, -0x1.6c09cp-10, 0x1.993bcep-16};

    const Expr *r = angle.remainder, *square = multiply(ir, r, r);
    const Expr *is_even = with_integer(ir, OP_EQ, with_integer(ir, OP_AND, angle.quadrant, 1), 0);
    const Expr *value = make_select(
        ir, is_even, make_fma(ir, multiply(ir, r, square), POLYNOMIAL(ir, square, sine), r),
        POLYNOMIAL(ir, square, cosine));
    return flip_sign(ir, value, with_integer(ir, OP_SHL, angle.quadrant, 30));
}

// sin(|x| + quarter_turns * pi / 2)
static const Expr *shifted_sine(Ir *ir, const Expr *x, int quarter_turns) {
    const Expr *angle = make_unary(ir, OP_ABS, x);
    const Expr *is_large = make_binary(ir, OP_LT, f32(ir, LARGEST_SMALL_ANGLE), angle);
    const Expr *usual = sine_of(ir, reduce_small_angle(ir, angle, quarter_turns));
    const Expr *rare = sine_of(ir, reduce_large_angle(ir, angle, quarter_turns));
    return make_rare_select(ir, is_large, rare, usual);
}

static const Expr *expand_sin(Ir *ir, const Expr *x) {
    return flip_sign(ir, shifted_sine(ir, x, 0), encoding_of(ir, x));
}

static const Expr *expand_cos(Ir *ir, const Expr *x) {
    return shifted_sine(ir, x, 1);
}

const Expr *expand_math_function(Ir *ir, const Expr *e) {
    static const struct {
        const Expr *(*of_one)(Ir *ir, const Expr *x);
        const Expr *(*of_two)(Ir *ir, const Expr *x, const Expr *y);
    } definitions[OP_COUNT] = {
        [OP_EXP].of_one = expand_exp,   [OP_LOG].of_one = expand_log,
        [OP_TANH].of_one = expand_tanh, [OP_ERF].of_one = expand_erf,
        [OP_SIN].of_one = expand_sin,   [OP_COS].of_one = expand_cos,
        [OP_POW].of_two = expand_pow,   [OP_LOG2].of_one = expand_log2,
    };
    const Expr *x = make_cast(ir, SCH_F32, e->args[0]);
    const Expr *y = make_cast(ir, SCH_F32, e->args[e->count - 1]);
    if (definitions[e->op].of_one)
        return make_cast(ir, e->type, definitions[e->op].of_one(ir, x));
    if (definitions[e->op].of_two)
        return make_cast(ir, e->type, definitions[e->op].of_two(ir, x, y));
    fail_as(ir->arena, SCH_ERROR_INTERNAL, "internal error: %s has no form for f32",
            operators[e->op].spelling);
}
