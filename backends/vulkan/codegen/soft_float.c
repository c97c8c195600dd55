// Multiply-adds, divisions and square roots for a machine whose own are not correctly rounded.
//
// Each takes its operands apart into integers, finds a few more bits of the result than the type
// has, and rounds that. If anything nonzero lies beyond those bits, the lowest of them is set. That
// "sticky" bit keeps an inexact result from being mistaken for a tie.

#include "vulkan/codegen/shader.h"

#include "ir/math.h"
#include "ir/shorthand.h"
#include "values/float_format.h"

#include <math.h>

// These need an `ir` in scope. A constant takes the type of the other operand.
#define OF(op, a, b) make_binary(ir, OP_##op, a, b)
#define WITH(op, a, constant) with_integer(ir, OP_##op, a, (int64_t)(constant))
#define U64(a) make_cast(ir, SCH_U64, a)
#define I32(a) make_cast(ir, SCH_I32, a)

// The number significand * 2^exponent, with a u64 and an i32.
typedef struct Scaled {
    const Expr *significand, *exponent;
} Scaled;

static int bias_of(Type type) {
    return type == SCH_F32 ? BIAS_F32 : BIAS_F64;
}

static const Expr *bits_of(Ir *ir, const Expr *x) {
    return U64(make_bitcast(ir, stored_type(x->type), x));
}

static const Expr *float_from(Ir *ir, Type type, const Expr *bits) {
    return make_bitcast(ir, type, make_cast(ir, stored_type(type), bits));
}

static const Expr *sign_of(Ir *ir, const Expr *x) {
    return WITH(AND, bits_of(ir, x), sign_bit_of(x->type));
}

static const Expr *magnitude_of(Ir *ir, const Expr *x) {
    return WITH(AND, bits_of(ir, x), sign_bit_of(x->type) - 1);
}

// Whether it is neither zero, infinite nor NaN.
static const Expr *is_ordinary(Ir *ir, const Expr *x) {
    return WITH(LT, WITH(SUB, magnitude_of(ir, x), 1), infinity_of(x->type) - 1);
}

static const Expr *with_sticky_bit(Ir *ir, const Expr *kept, const Expr *lost) {
    return OF(OR, kept, U64(WITH(NE, lost, 0)));
}

// The magnitude of a finite float. Unless it is 0, its leading one is where a normal number's is.
static Scaled take_apart(Ir *ir, const Expr *x) {
    int fraction_bits = fraction_bits_of(x->type);
    const Expr *magnitude = magnitude_of(ir, x);
    const Expr *field = WITH(MAX, WITH(SHR, magnitude, fraction_bits), 1);
    const Expr *significand = OF(SUB, magnitude, WITH(SHL, WITH(SUB, field, 1), fraction_bits));
    const Expr *shift =
        WITH(AND, WITH(SUB, make_unary(ir, OP_CLZ, significand), 63 - fraction_bits), 63);
    return (Scaled){OF(SHL, significand, shift),
                    WITH(SUB, I32(OF(SUB, field, shift)), bias_of(x->type) + fraction_bits)};
}

// The nearest float, with ties to even. The significand is above 0 and below 2^63.
static const Expr *round_to(Ir *ir, Type type, const Expr *sign, Scaled x) {
    enum { TOP = 62 }; // where the leading one is put
    int fraction_bits = fraction_bits_of(type), bias = bias_of(type);
    const Expr *shift = WITH(AND, WITH(SUB, make_unary(ir, OP_CLZ, x.significand), 63 - TOP), 63);
    const Expr *bits = OF(SHL, x.significand, shift);
    // This is one less than the exponent field, since the leading one will be added to it. It is
    // negative for a subnormal number, which keeps fewer bits.
    const Expr *field = WITH(ADD, OF(SUB, x.exponent, I32(shift)), TOP + bias - 1);
    const Expr *lacking = WITH(MAX, make_unary(ir, OP_NEG, field), 0);
    const Expr *dropped = U64(WITH(MIN, WITH(ADD, lacking, TOP - fraction_bits), 64));

    const Expr *half = OF(SHL, make_integer(ir, SCH_U64, 1), WITH(SUB, dropped, 1));
    const Expr *is_odd = WITH(AND, OF(SHR, bits, dropped), 1);
    const Expr *rounded = OF(SHR, OF(ADD, OF(ADD, bits, WITH(SUB, half, 1)), is_odd), dropped);
    field = U64(WITH(MIN, WITH(MAX, field, 0), 2 * bias));
    const Expr *magnitude = OF(ADD, WITH(SHL, field, fraction_bits), rounded);
    return float_from(ir, type, OF(OR, WITH(MIN, magnitude, infinity_of(type)), sign));
}

// Long division, with as many bits in each step as the remainder has room for.
static const Expr *divide(Ir *ir, const Expr *a, const Expr *b) {
    Type type = a->type;
    int precision = fraction_bits_of(type) + 1, step = 64 - precision, found = 0;
    Scaled x = take_apart(ir, a), y = take_apart(ir, b);
    const Expr *divisor = WITH(MAX, y.significand, 1);
    const Expr *quotient = make_integer(ir, SCH_U64, 0), *remainder = x.significand;
    for (; found < precision + 2; found += step) {
        remainder = WITH(SHL, remainder, step);
        const Expr *digit = OF(DIV, remainder, divisor);
        remainder = OF(SUB, remainder, OF(MUL, digit, divisor));
        quotient = OF(ADD, WITH(SHL, quotient, step), digit);
    }
    Scaled result = {with_sticky_bit(ir, quotient, remainder),
                     WITH(SUB, OF(SUB, x.exponent, y.exponent), found)};

    // With a special operand, a product gives the same, once 0 and infinity in b have changed
    // places.
    const Expr *swaps =
        OF(OR, WITH(EQ, magnitude_of(ir, b), 0), WITH(EQ, magnitude_of(ir, b), infinity_of(type)));
    const Expr *swapped = float_from(ir, type, WITH(XOR, bits_of(ir, b), infinity_of(type)));
    return make_select(ir, OF(AND, is_ordinary(ir, a), is_ordinary(ir, b)),
                       round_to(ir, type, OF(XOR, sign_of(ir, a), sign_of(ir, b)), result),
                       OF(MUL, a, make_select(ir, swaps, swapped, b)));
}

// A whole square root, and what the number has beyond its square.
typedef struct Root {
    const Expr *root, *remainder;
} Root;

// Zimmermann's step: from the root of n, that of n * 4^k + digits, where digits < 4^k. The root so
// far has at least k bits.
static Root extend_root(Ir *ir, Root so_far, const Expr *digits, int k) {
    const Expr *dividend = OF(OR, WITH(SHL, so_far.remainder, k), WITH(SHR, digits, k));
    const Expr *divisor = WITH(MAX, WITH(SHL, so_far.root, 1), 1);
    const Expr *more = OF(DIV, dividend, divisor);
    const Expr *root = OF(ADD, WITH(SHL, so_far.root, k), more);
    const Expr *left = OF(OR, WITH(SHL, OF(SUB, dividend, OF(MUL, more, divisor)), k),
                          WITH(AND, digits, ((Bits)1 << k) - 1));
    const Expr *square = OF(MUL, more, more), *is_too_large = OF(LT, left, square);
    const Expr *remainder = OF(SUB, left, square);
    const Expr *corrected = OF(ADD, remainder, WITH(SUB, WITH(SHL, root, 1), 1));
    return (Root){OF(SUB, root, U64(is_too_large)),
                  make_select(ir, is_too_large, corrected, remainder)};
}

static const Expr *square_root(Ir *ir, const Expr *a) {
    Type type = a->type;
    int fraction_bits = fraction_bits_of(type);
    Scaled x = take_apart(ir, a);
    // The leading one goes to bit 62 or 63, whichever leaves the exponent even.
    const Expr *exponent = WITH(SUB, x.exponent, 62 - fraction_bits);
    const Expr *digits =
        OF(SHL, WITH(SHL, x.significand, 62 - fraction_bits), U64(WITH(AND, exponent, 1)));
    Root root = {make_integer(ir, SCH_U64, 1), WITH(SUB, WITH(SHR, digits, 62), 1)};
    digits = WITH(SHL, digits, 2);
    int found = 1;
    while (found < fraction_bits + 3) {
        int k = (int)wide_min(found, fraction_bits + 3 - found);
        root = extend_root(ir, root, WITH(SHR, digits, 64 - 2 * k), k);
        digits = WITH(SHL, digits, 2 * k);
        found += k;
    }
    Scaled result = {with_sticky_bit(ir, root.root, root.remainder),
                     WITH(ADD, WITH(SHR, exponent, 1), 32 - found)};
    const Expr *positive = round_to(ir, type, make_integer(ir, SCH_U64, 0), result);
    return make_select(ir, with_float(ir, OP_LT, a, 0), make_float(ir, type, NAN),
                       make_select(ir, is_ordinary(ir, a), positive, a));
}

// An integer of 128 bits, in two u64.
typedef struct Long {
    const Expr *high, *low;
} Long;

static Long choose_long(Ir *ir, const Expr *condition, Long a, Long b) {
    return (Long){make_select(ir, condition, a.high, b.high),
                  make_select(ir, condition, a.low, b.low)};
}

static Long add_longs(Ir *ir, Long a, Long b) {
    const Expr *low = OF(ADD, a.low, b.low);
    return (Long){OF(ADD, OF(ADD, a.high, b.high), U64(OF(LT, low, a.low))), low};
}

static Long negate_long_if(Ir *ir, const Expr *condition, Long a) {
    const Expr *high = OF(ADD, make_unary(ir, OP_NOT, a.high), U64(WITH(EQ, a.low, 0)));
    return choose_long(ir, condition, (Long){high, make_unary(ir, OP_NEG, a.low)}, a);
}

// Of two factors below 2^63.
static Long multiply_to_long(Ir *ir, const Expr *a, const Expr *b) {
    const Expr *a_high = WITH(SHR, a, 32), *a_low = WITH(AND, a, UINT32_MAX);
    const Expr *b_high = WITH(SHR, b, 32), *b_low = WITH(AND, b, UINT32_MAX);
    const Expr *middle = OF(ADD, OF(MUL, a_high, b_low), OF(MUL, a_low, b_high));
    return add_longs(ir, (Long){OF(MUL, a_high, b_high), OF(MUL, a_low, b_low)},
                     (Long){WITH(SHR, middle, 32), WITH(SHL, middle, 32)});
}

// Shifts right by an i32 that is not negative, with a sticky bit.
static Long shift_long(Ir *ir, Long a, const Expr *count) {
    count = U64(WITH(MIN, count, 127));
    Long by_a_word = {make_integer(ir, SCH_U64, 0), with_sticky_bit(ir, a.high, a.low)};
    a = choose_long(ir, WITH(LT, count, 64), a, by_a_word);
    count = WITH(AND, count, 63);
    const Expr *rest = WITH(XOR, count, 63); // with one more, it makes 64
    const Expr *low = OF(OR, OF(SHR, a.low, count), OF(SHL, WITH(SHL, a.high, 1), rest));
    return (Long){OF(SHR, a.high, count),
                  with_sticky_bit(ir, low, OF(SHL, WITH(SHL, a.low, 1), rest))};
}

static const Expr *multiply_add_f64(Ir *ir, const Expr *a, const Expr *b, const Expr *c) {
    // These shifts put both terms just below 2^126, so that their sum has room for a sign.
    enum { FACTOR_SHIFT = 10, ADDEND_SHIFT = 9, FAR_BELOW_ANY_PRODUCT = -10000 };
    Scaled x = take_apart(ir, a), y = take_apart(ir, b), z = take_apart(ir, c);
    const Expr *zero = make_integer(ir, SCH_U64, 0);
    Long product = multiply_to_long(ir, WITH(SHL, x.significand, FACTOR_SHIFT),
                                    WITH(SHL, y.significand, FACTOR_SHIFT));
    Long addend = {WITH(SHL, z.significand, ADDEND_SHIFT), zero};
    const Expr *product_exponent = WITH(SUB, OF(ADD, x.exponent, y.exponent), 2 * FACTOR_SHIFT);
    const Expr *addend_exponent = make_select(ir, WITH(EQ, z.significand, 0),
                                              make_integer(ir, SCH_I32, FAR_BELOW_ANY_PRODUCT),
                                              WITH(SUB, z.exponent, 64 + ADDEND_SHIFT));
    const Expr *product_sign = OF(XOR, sign_of(ir, a), sign_of(ir, b));

    // The term with the lower exponent is shifted to match the other, and added or subtracted.
    const Expr *addend_leads = OF(LT, product_exponent, addend_exponent);
    const Expr *gap = make_unary(ir, OP_ABS, OF(SUB, product_exponent, addend_exponent));
    Long lesser = shift_long(ir, choose_long(ir, addend_leads, product, addend), gap);
    Long sum = add_longs(ir, choose_long(ir, addend_leads, addend, product),
                         negate_long_if(ir, OF(NE, product_sign, sign_of(ir, c)), lesser));
    const Expr *flip = WITH(AND, sum.high, sign_bit_of(SCH_F64));
    const Expr *sign = OF(XOR, make_select(ir, addend_leads, sign_of(ir, c), product_sign), flip);
    sum = negate_long_if(ir, WITH(NE, flip, 0), sum);

    const Expr *excess =
        OF(SUB, make_integer(ir, SCH_I32, 65), I32(make_unary(ir, OP_CLZ, sum.high)));
    Scaled result = {shift_long(ir, sum, excess).low,
                     OF(ADD, OF(MAX, product_exponent, addend_exponent), excess)};
    const Expr *finite =
        make_select(ir, WITH(EQ, result.significand, 0), make_float(ir, SCH_F64, 0),
                    round_to(ir, SCH_F64, sign, result));
    const Expr *is_addend_finite = WITH(LT, magnitude_of(ir, c), infinity_of(SCH_F64));
    return make_select(ir, OF(AND, is_ordinary(ir, a), is_ordinary(ir, b)),
                       make_select(ir, is_addend_finite, finite, c), OF(ADD, OF(MUL, a, b), c));
}

const Expr *correctly_rounded(Ir *ir, const Expr *e) {
    if (e->op == OP_DIV)
        return divide(ir, e->args[0], e->args[1]);
    if (e->op == OP_SQRT)
        return square_root(ir, e->args[0]);
    return e->type == SCH_F32 ? make_cast(ir, SCH_F32, fma_to_odd_f64(ir, e->args))
                              : multiply_add_f64(ir, e->args[0], e->args[1], e->args[2]);
}
