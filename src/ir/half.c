// Compiles f16 and bf16 to f32 and integer operations.
//
// An f32 has more than twice their precision, so + - * / and sqrt may round to it first and still
// give the result of rounding once. Fused multiply-adds and casts from wider types may not. They
// round to odd on the way: of the two neighbours of an inexact result they take the odd one, which
// the last rounding cannot mistake for a tie.

#include "ir/math.h"

#include "ir/shorthand.h"
#include "values/float_format.h"

#include <math.h>

enum {
    // An f16 has this many fewer fraction bits than an f32, and a bf16 that many.
    F16_DROPPED_BITS = 13,
    BF16_DROPPED_BITS = 16,
    // What separates the f32 encoding of a normal f16 from its own, once shifted: the biases.
    F16_BIAS_DIFFERENCE = (127 - 15) << 23,
    F16_SIGN = 0x8000,
};

// The sign is repeated in the upper half.
static const Expr *unpack(Ir *ir, const Expr *half) {
    return make_cast(ir, SCH_I32, encoding_of(ir, half));
}

static const Expr *pack(Ir *ir, Type type, const Expr *bits) {
    return make_bitcast(ir, type, make_cast(ir, SCH_U16, bits));
}

static const Expr *widen_f16(Ir *ir, const Expr *bits) {
    const Expr *magnitude = with_integer(ir, OP_AND, bits, F16_SIGN - 1);
    const Expr *shifted = with_integer(ir, OP_SHL, magnitude, F16_DROPPED_BITS);
    const Expr *is_finite = with_integer(ir, OP_LT, magnitude, (int64_t)infinity_of(SCH_F16));
    const Expr *large =
        make_select(ir, is_finite, with_integer(ir, OP_ADD, shifted, F16_BIAS_DIFFERENCE),
                    with_integer(ir, OP_OR, shifted, f32_encoding(INFINITY)));
    const Expr *is_subnormal = with_integer(ir, OP_LT, magnitude, 1 << fraction_bits_of(SCH_F16));
    const Expr *subnormal = with_float(ir, OP_MUL, make_cast(ir, SCH_F32, magnitude), 0x1p-24);
    return make_binary(ir, OP_OR, make_select(ir, is_subnormal, encoding_of(ir, subnormal), large),
                       with_integer(ir, OP_AND, bits, INT32_MIN));
}

// To f32, exactly.
static const Expr *widen(Ir *ir, const Expr *half, unsigned native) {
    if (half->type == SCH_F16 && native & CONVERTS_F16)
        return make_cast(ir, SCH_F32, half);
    const Expr *bits = unpack(ir, half);
    return make_bitcast(ir, SCH_F32,
                        half->type == SCH_F16 ? widen_f16(ir, bits)
                                              : with_integer(ir, OP_SHL, bits, BF16_DROPPED_BITS));
}

// Shifts right, rounding to nearest even.
static const Expr *drop_bits(Ir *ir, const Expr *bits, int count) {
    const Expr *is_odd = with_integer(ir, OP_AND, with_integer(ir, OP_SHR, bits, count), 1);
    const Expr *raised = with_integer(ir, OP_ADD, bits, (1 << (count - 1)) - 1);
    return with_integer(ir, OP_SHR, make_binary(ir, OP_ADD, raised, is_odd), count);
}

// For a value that is not NaN.
static const Expr *narrow_f16(Ir *ir, const Expr *single) {
    const Expr *magnitude = with_float(ir, OP_MIN, make_unary(ir, OP_ABS, single), 0x1p16);
    const Expr *rebased = with_integer(ir, OP_SUB, encoding_of(ir, magnitude), F16_BIAS_DIFFERENCE);
    // Just above 0.5, consecutive f32s are as far apart as subnormal f16s.
    const Expr *subnormal = with_integer(
        ir, OP_SUB, encoding_of(ir, with_float(ir, OP_ADD, magnitude, 0.5)), f32_encoding(0.5));
    const Expr *rounded = make_select(ir, with_float(ir, OP_LT, magnitude, 0x1p-14), subnormal,
                                      drop_bits(ir, rebased, F16_DROPPED_BITS));
    const Expr *upper_half = with_integer(ir, OP_SHR, encoding_of(ir, single), 16);
    return make_binary(ir, OP_OR, rounded, with_integer(ir, OP_AND, upper_half, F16_SIGN));
}

// From f32.
static const Expr *narrow(Ir *ir, Type type, const Expr *single, unsigned native) {
    if (native & (type == SCH_F16 ? CONVERTS_F16 : NARROWS_TO_BF16))
        return make_cast(ir, type, single);
    const Expr *number = type == SCH_F16
                             ? narrow_f16(ir, single)
                             : drop_bits(ir, encoding_of(ir, single), BF16_DROPPED_BITS);
    const Expr *nan = make_integer(ir, SCH_I32, (int64_t)round_float(type, NAN));
    return pack(ir, type, make_select(ir, make_binary(ir, OP_EQ, single, single), number, nan));
}

// `nearest` is some number rounded to f32 or f64, and `excess` is the number minus that, as an f64.
// An excess that is NaN counts as none.
static const Expr *round_to_odd(Ir *ir, const Expr *nearest, const Expr *excess) {
    const Expr *bits = encoding_of(ir, nearest);
    const Expr *went_outwards =
        make_binary(ir, OP_XOR, with_integer(ir, OP_LT, bits, 0), with_float(ir, OP_LT, excess, 0));
    const Expr *truncated = make_binary(ir, OP_SUB, bits, make_cast(ir, bits->type, went_outwards));
    const Expr *odd = make_bitcast(ir, nearest->type, with_integer(ir, OP_OR, truncated, 1));
    const Expr *is_inexact =
        make_binary(ir, OP_LT, make_float(ir, SCH_F64, 0), make_unary(ir, OP_ABS, excess));
    return make_select(ir, is_inexact, odd, nearest);
}

static const Expr *f64_to_odd_f32(Ir *ir, const Expr *value) {
    const Expr *nearest = make_cast(ir, SCH_F32, value);
    return round_to_odd(ir, nearest,
                        make_binary(ir, OP_SUB, value, make_cast(ir, SCH_F64, nearest)));
}

static const Expr *integer_to_odd_f64(Ir *ir, const Expr *value) {
    if (type_bits(value->type) < 64)
        return make_cast(ir, SCH_F64, value);
    if (value->type == TYPE_INDEX)
        value = make_cast(ir, SCH_I64, value);
    // A large integer has its 11 lowest bits folded into the next, so that an f64 holds it.
    const int64_t low_bits = (1 << 11) - 1;
    const Expr *carry =
        with_integer(ir, OP_ADD, with_integer(ir, OP_AND, value, low_bits), low_bits);
    const Expr *odd = with_integer(ir, OP_AND, make_binary(ir, OP_OR, value, carry), ~low_bits);
    const Expr *nearest = make_cast(ir, SCH_F64, value);
    return make_select(ir, with_float(ir, OP_LT, make_unary(ir, OP_ABS, nearest), 0x1p53), nearest,
                       make_cast(ir, SCH_F64, odd));
}

// An f32 that rounds to `type` as `value` does.
static const Expr *stand_in(Ir *ir, Type type, const Expr *value, unsigned native) {
    if (is_half(value->type))
        return widen(ir, value, native);
    if (value->type == SCH_F64)
        return f64_to_odd_f32(ir, value);
    // An integer that is too long for an f32 is also too large for an f16.
    if (is_integer(value->type) && type_bits(value->type) > 16 && type == SCH_BF16)
        return f64_to_odd_f32(ir, integer_to_odd_f64(ir, value));
    return make_cast(ir, SCH_F32, value);
}

// The product is exact in f64, and Knuth's two-sum recovers what the addition loses.
const Expr *fma_to_odd_f64(Ir *ir, const Expr *const *singles) {
    const Expr *product = make_binary(ir, OP_MUL, make_cast(ir, SCH_F64, singles[0]),
                                      make_cast(ir, SCH_F64, singles[1]));
    const Expr *addend = make_cast(ir, SCH_F64, singles[2]);
    const Expr *sum = make_binary(ir, OP_ADD, product, addend);
    const Expr *part_of_addend = make_binary(ir, OP_SUB, sum, product);
    const Expr *part_of_product = make_binary(ir, OP_SUB, sum, part_of_addend);
    const Expr *excess = make_binary(ir, OP_ADD, make_binary(ir, OP_SUB, product, part_of_product),
                                     make_binary(ir, OP_SUB, addend, part_of_addend));
    return round_to_odd(ir, sum, excess);
}

static const Expr *expand_cast(Ir *ir, const Expr *e, unsigned native) {
    const Expr *value = e->args[0];
    if (is_half(e->type))
        return narrow(ir, e->type, stand_in(ir, e->type, value, native), native);
    return is_half(value->type) ? make_cast(ir, e->type, widen(ir, value, native)) : e;
}

static const Expr *expand_arithmetic(Ir *ir, const Expr *e, unsigned native) {
    if (e->op == OP_NEG || e->op == OP_ABS) {
        const Expr *bits = encoding_of(ir, e->args[0]);
        return make_bitcast(ir, e->type,
                            e->op == OP_NEG ? with_integer(ir, OP_XOR, bits, INT16_MIN)
                                            : with_integer(ir, OP_AND, bits, INT16_MAX));
    }
    const Expr *singles[3] = {0};
    for (int i = 0; i < e->count; i++)
        singles[i] = widen(ir, e->args[i], native);
    const Expr *result = e->op == OP_FMA ? f64_to_odd_f32(ir, fma_to_odd_f64(ir, singles))
                         : e->count == 1 ? make_unary(ir, e->op, singles[0])
                                         : make_binary(ir, e->op, singles[0], singles[1]);
    return is_comparison(e->op) ? result : narrow(ir, e->type, result, native);
}

const Expr *expand_half(Ir *ir, const Expr *e, unsigned native) {
    if (e->op == OP_CAST)
        return expand_cast(ir, e, native);
    bool computes = operators[e->op].source && !is_opaque(e->op) && e->op != OP_SELECT &&
                    !is_math_function(e->op);
    return computes && is_half(e->args[0]->type) ? expand_arithmetic(ir, e, native) : e;
}
