#include "algo/composites.h"

#include "algo/translate.h"

static const Expr *with(Ir *ir, Op op, const Expr *a, int64_t b) {
    return raw_binary(ir, op, a, make_integer(ir, a->type, b));
}

static const Expr *limit_of(Ir *ir, Type type, Op side) {
    Interval all = interval_of_type(type);
    return make_constant(ir, type, wrap_integer(type, side == OP_MIN ? all.lo : all.hi));
}

// Of a type under 64 bits. The widened forms below are those that LLVM has instructions for.
static const Expr *widened(Ir *ir, const Expr *e) {
    return raw_cast(ir, e->type + 1, e);
}

static const Expr *saturate_64_bits(Ir *ir, Op op, const Expr *a, const Expr *b) {
    if (!is_signed(a->type) && op == OP_ADD)
        return raw_binary(ir, OP_ADD,
                          raw_binary(ir, OP_MIN, a, make_raw(ir, OP_NOT, b->type, &b, 1)), b);
    if (!is_signed(a->type))
        return raw_binary(ir, OP_SUB, raw_binary(ir, OP_MAX, a, b), b);
    Op undo = op == OP_ADD ? OP_SUB : OP_ADD;
    const Expr *downwards = with(ir, op == OP_ADD ? OP_MIN : OP_MAX, b, 0);
    const Expr *upwards = with(ir, op == OP_ADD ? OP_MAX : OP_MIN, b, 0);
    const Expr *lowest = raw_binary(ir, undo, limit_of(ir, a->type, OP_MIN), downwards);
    const Expr *highest = raw_binary(ir, undo, limit_of(ir, a->type, OP_MAX), upwards);
    return raw_binary(ir, op, raw_clamp(ir, a, lowest, highest), b);
}

static const Expr *saturate(Ir *ir, Op op, const Expr *a, const Expr *b) {
    if (type_bits(a->type) == 64)
        return saturate_64_bits(ir, op, a, b);
    Type wide = unsigned_type(a->type) - SCH_U8 + SCH_I16;
    Interval limits = interval_of_type(a->type);
    const Expr *exact = raw_binary(ir, op, raw_cast(ir, wide, a), raw_cast(ir, wide, b));
    exact = with(ir, OP_MAX, exact, (int64_t)limits.lo);
    return raw_cast(ir, a->type, with(ir, OP_MIN, exact, (int64_t)limits.hi));
}

static const Expr *average(Ir *ir, bool rounds_up, const Expr *a, const Expr *b) {
    if (type_bits(a->type) == 64) {
        const Expr *half = with(ir, OP_SHR, raw_binary(ir, OP_XOR, a, b), 1);
        return rounds_up ? raw_binary(ir, OP_SUB, raw_binary(ir, OP_OR, a, b), half)
                         : raw_binary(ir, OP_ADD, raw_binary(ir, OP_AND, a, b), half);
    }
    const Expr *first = widened(ir, a), *sum = raw_binary(ir, OP_ADD, first, widened(ir, b));
    return raw_cast(ir, a->type, with(ir, OP_SHR, with(ir, OP_ADD, sum, rounds_up), 1));
}

// With a constant count, half is added in a wider type, which is the form that back ends recognise.
// Otherwise the last bit that is shifted out is added back.
static const Expr *shift_and_round(Ir *ir, const Expr *a, const Expr *count) {
    const Expr *known = fold(ir, count);
    if (type_bits(a->type) <= 32 && is_constant(known) && known->range.lo > 0 &&
        known->range.lo < type_bits(a->type)) {
        int64_t shift = (int64_t)known->range.lo;
        const Expr *wide = raw_cast(ir, type_bits(a->type) < 32 ? SCH_I32 : SCH_I64, a);
        const Expr *sum = with(ir, OP_ADD, wide, (int64_t)1 << (shift - 1));
        return raw_cast(ir, a->type, with(ir, OP_SHR, sum, shift));
    }
    const Expr *last = with(ir, OP_AND, raw_binary(ir, OP_SHR, a, with(ir, OP_SUB, count, 1)), 1);
    const Expr *rounded = raw_binary(ir, OP_ADD, raw_binary(ir, OP_SHR, a, count), last);
    const Expr *zero = make_integer(ir, a->type, 0);
    const Expr *is_positive = raw_binary(ir, OP_LT, zero, count);
    const Expr *is_usual =
        raw_binary(ir, OP_AND, is_positive, with(ir, OP_LT, count, type_bits(a->type) + 1));
    if (is_constant_value(fold(ir, is_usual), true))
        return rounded;
    return raw_select(ir, is_usual, rounded, raw_select(ir, with(ir, OP_EQ, count, 0), a, zero));
}

// Long multiplication, in digits of 32 bits.
static const Expr *unsigned_high_product(Ir *ir, const Expr *a, const Expr *b) {
    const Expr *digits[2][2], *products[2][2];
    for (int i = 0; i < 2; i++) {
        digits[i][0] = with(ir, OP_AND, i ? b : a, UINT32_MAX);
        digits[i][1] = with(ir, OP_SHR, i ? b : a, 32);
    }
    for (int i = 0; i < 4; i++)
        products[i / 2][i % 2] = raw_binary(ir, OP_MUL, digits[0][i / 2], digits[1][i % 2]);
    const Expr *first =
        raw_binary(ir, OP_ADD, products[1][0], with(ir, OP_SHR, products[0][0], 32));
    const Expr *second =
        raw_binary(ir, OP_ADD, products[0][1], with(ir, OP_AND, first, UINT32_MAX));
    const Expr *high = raw_binary(ir, OP_ADD, products[1][1], with(ir, OP_SHR, first, 32));
    return raw_binary(ir, OP_ADD, high, with(ir, OP_SHR, second, 32));
}

static const Expr *high_product(Ir *ir, const Expr *a, const Expr *b) {
    Type type = a->type;
    const Expr *left = raw_cast(ir, type_bits(type) < 64 ? type + 1 : SCH_U64, a);
    const Expr *right = raw_cast(ir, left->type, b);
    if (type_bits(type) < 64)
        return raw_cast(ir, type,
                        with(ir, OP_SHR, raw_binary(ir, OP_MUL, left, right), type_bits(type)));
    const Expr *high = raw_cast(ir, type, unsigned_high_product(ir, left, right));
    // Read as unsigned, a negative factor is too large by 2^64.
    for (int i = 0; is_signed(type) && i < 2; i++)
        high = raw_binary(ir, OP_SUB, high,
                          raw_binary(ir, OP_AND, with(ir, OP_SHR, i ? b : a, 63), i ? a : b));
    return high;
}

static const Expr *distance(Ir *ir, const Expr *a, const Expr *b) {
    if (is_float(a->type)) {
        const Expr *difference = raw_binary(ir, OP_SUB, a, b);
        return make_raw(ir, OP_ABS, a->type, &difference, 1);
    }
    const Expr *larger = raw_binary(ir, OP_MAX, a, b);
    return raw_cast(ir, unsigned_type(a->type),
                    raw_binary(ir, OP_SUB, larger, raw_binary(ir, OP_MIN, a, b)));
}

// Both forms give each end exactly. An integer weight counts in parts of its type's largest value.
static const Expr *interpolate(Ir *ir, const Expr *const *args) {
    Type type = args[0]->type;
    int64_t whole = is_float(type) ? 1 : (int64_t)interval_of_type(type).hi;
    const Expr *wide[3];
    for (int i = 0; i < 3; i++)
        wide[i] = is_float(type) ? args[i] : widened(ir, args[i]);
    const Expr *one = is_float(type) ? make_float(ir, type, 1) : make_integer(ir, type + 1, whole);
    const Expr *first = raw_binary(ir, OP_MUL, wide[0], raw_binary(ir, OP_SUB, one, wide[2]));
    const Expr *sum = raw_binary(ir, OP_ADD, first, raw_binary(ir, OP_MUL, wide[1], wide[2]));
    return is_float(type)
               ? sum
               : raw_cast(ir, type, with(ir, OP_DIV, with(ir, OP_ADD, sum, whole / 2), whole));
}

// A permutation of the u32s in which each bit depends on every other. The shifts and multipliers
// are those of the last step of Austin Appleby's MurmurHash3.
static const Expr *scrambled(Ir *ir, const Expr *e) {
    e = with(ir, OP_MUL, raw_binary(ir, OP_XOR, e, with(ir, OP_SHR, e, 16)), 0x85EBCA6B);
    e = with(ir, OP_MUL, raw_binary(ir, OP_XOR, e, with(ir, OP_SHR, e, 13)), 0xC2B2AE35);
    return raw_binary(ir, OP_XOR, e, with(ir, OP_SHR, e, 16));
}

// Users' results depend on every detail of this, so it must not change.
static const Expr *random_fraction(Ir *ir, const Expr *const *args, int count) {
    enum { DIGITS_OF_F32 = 24 };
    static const int64_t golden_ratio = 0x9E3779B9; // its fraction, in 32 bits
    const Expr *state = make_integer(ir, SCH_U32, count);
    for (int i = 0; i < count; i++) {
        const Expr *high = raw_cast(ir, SCH_U32, with(ir, OP_SHR, args[i], 32));
        const Expr *spread = with(ir, OP_MUL, with(ir, OP_ADD, high, 1), golden_ratio);
        const Expr *word = raw_binary(ir, OP_ADD, raw_cast(ir, SCH_U32, args[i]), spread);
        state = scrambled(ir, raw_binary(ir, OP_XOR, state, scrambled(ir, word)));
    }
    const Expr *digits = raw_cast(ir, SCH_F32, with(ir, OP_SHR, state, 32 - DIGITS_OF_F32));
    return raw_binary(ir, OP_MUL, digits, make_float(ir, SCH_F32, 1.0 / (1 << DIGITS_OF_F32)));
}

const Expr *write_composite(Ir *ir, SchOp op, const Expr *const *args, int count) {
    const Expr *a = args[0], *b = args[count > 1];
    switch (op) {
    case SCH_RSQRT: {
        const Expr *root = make_raw(ir, OP_SQRT, a->type, args, 1);
        return raw_binary(ir, OP_DIV, make_float(ir, a->type, 1), root);
    }
    case SCH_LERP:
        return interpolate(ir, args);
    case SCH_ABSD:
        return distance(ir, a, b);
    case SCH_SATURATING_ADD:
    case SCH_SATURATING_SUB:
        return saturate(ir, op == SCH_SATURATING_ADD ? OP_ADD : OP_SUB, a, b);
    case SCH_HALVING_ADD:
    case SCH_ROUNDING_HALVING_ADD:
        return average(ir, op == SCH_ROUNDING_HALVING_ADD, a, b);
    case SCH_ROUNDING_SHIFT_RIGHT:
        return shift_and_round(ir, a, b);
    case SCH_STOP_GRADIENT:
        return a;
    case SCH_MUL_HIGH:
        return high_product(ir, a, b);
    default:
        return random_fraction(ir, args, count);
    }
}
