// Every rule here is monotonic: wider operands never give a narrower result. Most are so because
// they give the exact hull of the results, before any wrapping.

#include "values/interval.h"

#include "values/float_format.h"

static const Interval zero = {0, 0};
// The identity of interval_hull.
static const Interval nothing = {(Wide)1 << 126, -((Wide)1 << 126)};

static bool is_single(Interval a) {
    return a.lo == a.hi;
}

static bool is_empty(Interval a) {
    return a.lo > a.hi;
}

static Interval between(Wide a, Wide b) {
    return a < b ? (Interval){a, b} : (Interval){b, a};
}

static Interval at_least(Interval a, Wide lo) {
    return (Interval){wide_max(a.lo, lo), a.hi};
}

static Interval at_most(Interval a, Wide hi) {
    return (Interval){a.lo, wide_min(a.hi, hi)};
}

static Interval negate(Interval a) {
    return (Interval){-a.hi, -a.lo};
}

static Interval complement(Interval a) {
    return (Interval){~a.hi, ~a.lo};
}

static Interval minimum(Interval a, Interval b) {
    return (Interval){wide_min(a.lo, b.lo), wide_min(a.hi, b.hi)};
}

static Interval maximum(Interval a, Interval b) {
    return (Interval){wide_max(a.lo, b.lo), wide_max(a.hi, b.hi)};
}

// The greater of x and its mirror image, for x in `a`.
static Interval magnitude(Interval a, Interval mirrored) {
    return at_least(maximum(a, mirrored), 0);
}

static Interval truth(bool always, bool sometimes) {
    return (Interval){always, sometimes};
}

// Ordinals: +0 is 0 and -0 is -1, so negating a float complements its ordinal. The whole type goes
// one step past each infinity, which stands for NaN.

enum { MINUS_ZERO = -1, PLUS_ZERO = 0 };

static Interval all_but_nan(Type type) {
    return (Interval){~(Wide)infinity_of(type), infinity_of(type)};
}

static Wide ordinal(Type type, Bits bits) {
    return bits & sign_bit_of(type) ? ~(Wide)(bits ^ sign_bit_of(type)) : (Wide)bits;
}

// The value at one end of an interval of any type.
static Bits bits_at(Type type, Wide end) {
    return is_float(type) && end < 0 ? ~(Bits)end | sign_bit_of(type) : (Bits)end;
}

static bool may_be_nan(Type type, Interval a) {
    return is_float(type) && !interval_contains(all_but_nan(type), a);
}

bool is_finite_interval(Type type, Interval a) {
    return all_but_nan(type).lo < a.lo && a.hi < all_but_nan(type).hi;
}

Magnitudes float_magnitudes(Type type, Interval a) {
    a = magnitude(a, complement(a));
    return (Magnitudes){float_value(type, (Bits)a.lo), float_value(type, (Bits)a.hi)};
}

Interval interval_of_type(Type type) {
    if (type == SCH_BOOL)
        return (Interval){0, 1};
    if (is_float(type))
        return (Interval){all_but_nan(type).lo - 1, all_but_nan(type).hi + 1};
    Wide half = sign_bit_of(type);
    return is_signed(type) ? (Interval){-half, half - 1} : (Interval){0, 2 * half - 1};
}

Interval interval_of_value(Type type, Bits bits) {
    Wide value = is_float(type) ? ordinal(type, bits) : integer_value(type, bits);
    Interval single = {value, value};
    return may_be_nan(type, single) ? interval_of_type(type) : single;
}

// Integers. Operands fit in 64 bits, signed or not, and results are not yet wrapped.

static Wide signed_product(Wide a, Wide b) {
    return (Wide)(int64_t)a * (int64_t)b;
}

static Interval multiply(Type type, Interval a, Interval b) {
    if (type == SCH_U64) { // whose products may not fit even in a Wide
        uint64_t hi;
        bool wraps = __builtin_mul_overflow((uint64_t)a.hi, (uint64_t)b.hi, &hi);
        return wraps ? interval_of_type(type) : (Interval){a.lo * b.lo, hi};
    }
    return interval_hull(between(signed_product(a.lo, b.lo), signed_product(a.lo, b.hi)),
                         between(signed_product(a.hi, b.lo), signed_product(a.hi, b.hi)));
}

// floor_divide, without a 128-bit division.
static Wide quotient(Wide a, Wide positive) {
    return a >= 0 ? (Wide)((uint64_t)a / (uint64_t)positive)
                  : ~(Wide)(~(uint64_t)a / (uint64_t)positive);
}

static Interval divide_by_positive(Interval a, Interval b) {
    if (is_empty(b))
        return nothing;
    return (Interval){quotient(a.lo, a.lo < 0 ? b.lo : b.hi),
                      quotient(a.hi, a.hi < 0 ? b.hi : b.lo)};
}

static Interval divide(Interval a, Interval b) {
    Interval result = interval_hull(divide_by_positive(a, at_least(b, 1)),
                                    negate(divide_by_positive(a, at_least(negate(b), 1))));
    return interval_contains(b, zero) ? interval_hull(result, zero) : result;
}

static Interval modulo(Interval a, Interval b) {
    Interval modulus = at_least(magnitude(b, negate(b)), 1);
    if (is_empty(modulus))
        return zero;
    Interval period = divide_by_positive(a, modulus);
    if (!is_single(period))
        return (Interval){0, a.lo >= 0 ? wide_min(a.hi, modulus.hi - 1) : modulus.hi - 1};
    Interval start = between(period.lo * modulus.lo, period.lo * modulus.hi);
    return (Interval){interval_contains(b, zero) ? 0 : a.lo - start.hi, a.hi - start.lo};
}

static Interval shift_by(Op op, Interval a, Wide count) {
    if (op == OP_SHR)
        return (Interval){a.lo >> count, a.hi >> count};
    return (Interval){a.lo * ((Wide)1 << count), a.hi * ((Wide)1 << count)};
}

static Interval shift(Op op, Type type, Interval a, Interval count) {
    Interval proper = at_most(at_least(count, 0), type_bits(type) - 1);
    Interval result = nothing;
    if (!is_empty(proper))
        result = interval_hull(shift_by(op, a, proper.lo), shift_by(op, a, proper.hi));
    if (!interval_contains(proper, count))
        result = interval_hull(result, op == OP_SHR ? shift_by(op, a, 64) : zero);
    return result;
}

// The highest set bit and all those below it.
static Wide smear(Wide bits) {
    return bits ? UINT64_MAX >> __builtin_clzll((uint64_t)bits) : 0;
}

// For operands that each keep one sign. An operand is free in the bits from the highest one in
// which its ends differ. The least result comes from raising one operand to a bit that the other
// sets anyway, which clears its lower bits; the greatest, from giving up a bit that both set, which
// sets all lower bits.
static Interval or_without_sign_change(Interval a, Interval b) {
    if (is_empty(a) || is_empty(b))
        return nothing;
    Wide free_in_a = smear(a.lo ^ a.hi), free_in_b = smear(b.lo ^ b.hi);
    Wide raising_a = (a.lo & ~smear(~a.lo & b.lo & free_in_a)) | b.lo;
    Wide raising_b = (b.lo & ~smear(~b.lo & a.lo & free_in_b)) | a.lo;
    return (Interval){wide_min(raising_a, raising_b),
                      a.hi | b.hi | smear(a.hi & b.hi & (free_in_a | free_in_b))};
}

static Interval bitwise_or(Interval a, Interval b) {
    Interval parts_of_a[] = {at_most(a, -1), at_least(a, 0)};
    Interval parts_of_b[] = {at_most(b, -1), at_least(b, 0)};
    Interval result = nothing;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            result = interval_hull(result, or_without_sign_change(parts_of_a[i], parts_of_b[j]));
    return result;
}

static Interval bitwise_and(Interval a, Interval b) {
    return complement(bitwise_or(complement(a), complement(b)));
}

static Interval equal(Interval a, Interval b) {
    return truth(a.lo == b.hi && a.hi == b.lo, a.lo <= b.hi && b.lo <= a.hi);
}

static Interval invert(Type type, Interval a) {
    Interval all = interval_of_type(type);
    return (Interval){all.lo + all.hi - a.hi, all.lo + all.hi - a.lo};
}

static Interval unwrapped(Op op, Type type, const Interval *x) {
    switch (op) {
    case OP_ADD:
        return (Interval){x[0].lo + x[1].lo, x[0].hi + x[1].hi};
    case OP_SUB:
        return (Interval){x[0].lo - x[1].hi, x[0].hi - x[1].lo};
    case OP_MUL:
        return multiply(type, x[0], x[1]);
    case OP_NEG:
        return negate(x[0]);
    case OP_ABS:
        return magnitude(x[0], negate(x[0]));
    case OP_MIN:
        return minimum(x[0], x[1]);
    case OP_MAX:
        return maximum(x[0], x[1]);
    case OP_DIV:
        return divide(x[0], x[1]);
    case OP_MOD:
        return modulo(x[0], x[1]);
    case OP_SHL:
    case OP_SHR:
        return shift(op, type, x[0], x[1]);
    case OP_AND:
        return bitwise_and(x[0], x[1]);
    case OP_OR:
        return bitwise_or(x[0], x[1]);
    case OP_XOR:
        return bitwise_or(bitwise_and(x[0], complement(x[1])), bitwise_and(complement(x[0]), x[1]));
    case OP_POPCOUNT:
    case OP_CLZ:
    case OP_CTZ:
        return (Interval){0, type_bits(type)};
    case OP_NOT:
        return invert(type, x[0]);
    case OP_CHECKED:
        return minimum(maximum(x[0], x[1]), x[2]);
    case OP_LT:
        return truth(x[0].hi < x[1].lo, x[0].lo < x[1].hi);
    case OP_LE:
        return truth(x[0].hi <= x[1].lo, x[0].lo <= x[1].hi);
    case OP_EQ:
        return equal(x[0], x[1]);
    case OP_NE:
        return invert(SCH_BOOL, equal(x[0], x[1]));
    default:
        return interval_of_type(type);
    }
}

static Wide saturate(Wide value) {
    return value == (int64_t)value ? value : value < 0 ? INT64_MIN : INT64_MAX;
}

static Interval widen_if_wrapping(Type type, Interval a) {
    Interval all = interval_of_type(type);
    return interval_contains(all, a) ? a : all;
}

// Floats

// For a unary operator that never decreases.
static Interval apply_to_ends(Op op, Type type, Type operand_type, Interval a) {
    if (may_be_nan(operand_type, a))
        return interval_of_type(type);
    Bits lo = bits_at(operand_type, a.lo), hi = bits_at(operand_type, a.hi);
    return interval_hull(interval_of_value(type, apply_op(op, type, operand_type, &lo)),
                         interval_of_value(type, apply_op(op, type, operand_type, &hi)));
}

// For an operator that is monotonic in each operand while the others stay fixed.
static Interval apply_to_corners(Op op, Type type, const Interval *operands) {
    int count = operators[op].operands;
    for (int i = 0; i < count; i++)
        if (!is_finite_interval(type, operands[i]))
            return interval_of_type(type);
    Interval result = nothing;
    for (int corner = 0; corner < 1 << count; corner++) {
        Bits x[3] = {0};
        for (int i = 0; i < count; i++)
            x[i] = bits_at(type, corner >> i & 1 ? operands[i].hi : operands[i].lo);
        result = interval_hull(result, interval_of_value(type, apply_op(op, type, type, x)));
    }
    return result;
}

static bool may_be_zero(Interval a) {
    return a.lo <= PLUS_ZERO && a.hi >= MINUS_ZERO;
}

// a > b ? a : b. So it is b when either is NaN, and when they are zeros of different signs.
static Interval float_maximum(Type type, Interval a, Interval b) {
    if (may_be_nan(type, b))
        return b;
    Wide lo = a.lo == PLUS_ZERO ? MINUS_ZERO : a.lo;
    return maximum(at_most((Interval){lo, a.hi}, all_but_nan(type).hi), b);
}

static Interval float_minimum(Type type, Interval a, Interval b) {
    return complement(float_maximum(type, complement(a), complement(b)));
}

static Interval float_interval(Op op, Type type, Type operand_type, const Interval *x) {
    switch (op) {
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_FMA:
        return apply_to_corners(op, type, x);
    case OP_DIV:
        return may_be_zero(x[1]) ? interval_of_type(type) : apply_to_corners(op, type, x);
    case OP_NEG:
        return complement(x[0]);
    case OP_ABS:
        return may_be_nan(type, x[0]) ? x[0] : magnitude(x[0], complement(x[0]));
    case OP_MIN:
        return float_minimum(type, x[0], x[1]);
    case OP_MAX:
        return float_maximum(type, x[0], x[1]);
    case OP_CHECKED:
        return float_minimum(type, float_maximum(type, x[0], x[1]), x[2]);
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_TRUNC:
    case OP_SQRT: // a negative end gives NaN, and so the whole type
        return apply_to_ends(op, type, operand_type, x[0]);
    default:
        return interval_of_type(type);
    }
}

static Interval convert(Op op, Type type, Type from, Interval a) {
    if (type == SCH_BOOL) {
        Interval zeros = {is_float(from) ? MINUS_ZERO : 0, 0};
        return truth(a.hi < zeros.lo || a.lo > zeros.hi, !interval_contains(zeros, a));
    }
    if (!is_float(type) && !is_float(from))
        return widen_if_wrapping(type, a);
    return op == OP_CAST ? apply_to_ends(op, type, from, a) : interval_of_type(type);
}

static bool are_single(const Interval *operands, int count, Bits *values) {
    for (int i = 0; i < count; i++) {
        if (!is_single(operands[i]))
            return false;
        values[i] = (Bits)operands[i].lo;
    }
    return true;
}

Interval apply_interval(Op op, Type type, Type operand_type, const Interval *operands, int count) {
    if (op == OP_SELECT)
        return interval_hull(operands[1], operands[2]);
    bool converts = op == OP_CAST || op == OP_BITCAST;
    if (type == TYPE_INDEX && !converts) {
        Interval exact = unwrapped(op, type, operands);
        return (Interval){saturate(exact.lo), saturate(exact.hi)};
    }
    Bits values[3] = {0};
    if (!is_float(operand_type) && are_single(operands, count, values))
        return interval_of_value(type, apply_op(op, type, operand_type, values));
    if (converts)
        return convert(op, type, operand_type, operands[0]);
    if (is_float(operand_type))
        return float_interval(op, type, operand_type, operands);
    return widen_if_wrapping(type, unwrapped(op, type, operands));
}
