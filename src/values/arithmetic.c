#include "values/arithmetic.h"

#include "values/float_format.h"

#include <math.h>

#define SIGN_OF_F64 ((Bits)1 << 63)

// Integers and bool

// Keeps the low bits that the type has. Not for bool.
static Bits wrap(Type type, Bits bits) {
    int unused = 64 - type_bits(type);
    return is_signed(type) ? (Bits)((int64_t)(bits << unused) >> unused) : bits << unused >> unused;
}

Wide integer_value(Type type, Bits bits) {
    return is_signed(type) ? (Wide)(int64_t)bits : (Wide)bits;
}

Bits wrap_integer(Type type, Wide value) {
    return type == SCH_BOOL ? value != 0 : wrap(type, (Bits)value);
}

static bool integer_less(Type type, Bits a, Bits b) {
    return is_signed(type) ? (int64_t)a < (int64_t)b : a < b;
}

typedef struct Division {
    Bits quotient, remainder;
} Division;

static Division divide(Type type, Bits a, Bits b) {
    if (b == 0)
        return (Division){0, 0};
    if (!is_signed(type))
        return (Division){a / b, a % b};
    if ((int64_t)b == -1) // C's division would trap on the least i64
        return (Division){wrap(type, -a), 0};
    Bits quotient = (Bits)((int64_t)a / (int64_t)b), remainder = (Bits)((int64_t)a % (int64_t)b);
    if ((int64_t)remainder >= 0)
        return (Division){quotient, remainder};
    return (int64_t)b > 0 ? (Division){quotient - 1, remainder + b}
                          : (Division){quotient + 1, remainder - b};
}

// A negative count is sign-extended, so it looks too large.
static Bits shift_right(Type type, Bits a, Bits count) {
    if (is_signed(type))
        return (Bits)((int64_t)a >> (count < 64 ? count : 63));
    return count < 64 ? a >> count : 0;
}

static Bits count_bits(Op op, int width, Bits bits) {
    bits &= ~(Bits)0 >> (64 - width);
    if (op == OP_POPCOUNT)
        return (Bits)__builtin_popcountll(bits);
    return (Bits)(!bits          ? width
                  : op == OP_CLZ ? __builtin_clzll(bits) - (64 - width)
                                 : __builtin_ctzll(bits));
}

static Bits integer_op(Op op, Type type, const Bits *x) {
    switch (op) {
    case OP_ADD:
        return wrap(type, x[0] + x[1]);
    case OP_SUB:
        return wrap(type, x[0] - x[1]);
    case OP_MUL:
        return wrap(type, x[0] * x[1]);
    case OP_NEG:
        return wrap(type, -x[0]);
    case OP_ABS:
        return integer_less(type, x[0], 0) ? wrap(type, -x[0]) : x[0];
    case OP_MIN:
        return integer_less(type, x[0], x[1]) ? x[0] : x[1];
    case OP_MAX:
        return integer_less(type, x[1], x[0]) ? x[0] : x[1];
    case OP_DIV:
        return divide(type, x[0], x[1]).quotient;
    case OP_MOD:
        return divide(type, x[0], x[1]).remainder;
    case OP_SHL:
        return x[1] < 64 ? wrap(type, x[0] << x[1]) : 0;
    case OP_SHR:
        return shift_right(type, x[0], x[1]);
    case OP_AND:
        return x[0] & x[1];
    case OP_OR:
        return x[0] | x[1];
    case OP_XOR:
        return x[0] ^ x[1];
    case OP_POPCOUNT:
    case OP_CLZ:
    case OP_CTZ:
        return count_bits(op, type_bits(type), x[0]);
    case OP_NOT:
        return type == SCH_BOOL ? !x[0] : wrap(type, ~x[0]);
    case OP_LT:
        return integer_less(type, x[0], x[1]);
    case OP_LE:
        return !integer_less(type, x[1], x[0]);
    case OP_EQ:
        return x[0] == x[1];
    case OP_NE:
        return x[0] != x[1];
    default: // rounding leaves an integer as it is
        return x[0];
    }
}

// Floats

typedef union Single {
    float value;
    uint32_t bits;
} Single;

typedef union Double {
    double value;
    Bits bits;
} Double;

static float single_value(Bits bits) {
    return (Single){.bits = (uint32_t)bits}.value;
}

static Bits single_bits(float value) {
    return (Single){.value = value}.bits;
}

static double double_value(Bits bits) {
    return (Double){.bits = bits}.value;
}

static Bits double_bits(double value) {
    return (Double){.value = value}.bits;
}

static double f16_value(Bits bits) {
    Bits magnitude = bits & 0x7FFF;
    // Moved into an f64's fields, a finite f16 is too small by the difference of the biases.
    double value = magnitude >= 0x7C00  ? double_value(magnitude << 42 | (Bits)0x7FF << 52)
                   : magnitude >= 0x400 ? double_value(magnitude << 42) * 0x1p1008
                                        : (double)magnitude * 0x1p-24;
    return bits & 0x8000 ? -value : value;
}

double float_value(Type type, Bits bits) {
    if (type == SCH_F32)
        return single_value(bits);
    if (type == SCH_F64)
        return double_value(bits);
    return type == SCH_F16 ? f16_value(bits) : single_value(bits << 16);
}

static Bits round_half(Type type, double value) {
    int fraction_bits = fraction_bits_of(type);
    int bias = (1 << (14 - fraction_bits)) - 1;
    Bits infinity = infinity_of(type);
    Bits sign = (double_bits(value) & SIGN_OF_F64) >> 48;
    if (isnan(value))
        return sign | infinity | (Bits)1 << (fraction_bits - 1);

    Bits magnitude = double_bits(value) & ~SIGN_OF_F64;
    int exponent = (int)(magnitude >> 52) - 1023 + bias;
    int dropped = 52 - fraction_bits;
    if (exponent < 1) { // subnormal
        dropped += 1 - exponent;
        exponent = 1;
    }
    if (dropped > 53)
        return sign;
    Bits significand = (magnitude & (((Bits)1 << 52) - 1)) | (Bits)1 << 52;
    significand += ((Bits)1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    // The leading one, and any carry from rounding, add to the exponent.
    Bits result = ((Bits)(exponent - 1) << fraction_bits) + (significand >> dropped);
    return sign | (result < infinity ? result : infinity);
}

Bits round_float(Type type, double value) {
    if (type == SCH_F32)
        return single_bits((float)value);
    return type == SCH_F64 ? double_bits(value) : round_half(type, value);
}

// Given the double nearest to some number, and that number's excess over it, returns whichever
// neighbour of the number is odd. Rounding that to a narrower type is the same as rounding the
// number itself, because it cannot be mistaken for a tie.
static double round_to_odd(double nearest, double excess) {
    Bits bits = double_bits(nearest);
    if (excess == 0 || !isfinite(nearest) || bits & 1)
        return nearest;
    return double_value((excess > 0) == (nearest > 0) ? bits + 1 : bits - 1);
}

static Bits fused_multiply_add(Type type, const Bits *x) {
    if (type == SCH_F32)
        return single_bits(fmaf(single_value(x[0]), single_value(x[1]), single_value(x[2])));
    double a = float_value(type, x[0]), b = float_value(type, x[1]), c = float_value(type, x[2]);
    if (type == SCH_F64)
        return double_bits(fma(a, b, c));
    // The product is exact, and Knuth's two-sum recovers what the addition loses.
    double product = a * b, sum = product + c, part_of_c = sum - product;
    double excess = (product - (sum - part_of_c)) + (c - part_of_c);
    return round_half(type, round_to_odd(sum, excess));
}

// A double has more than twice the precision of every narrower type, so for + - * / and sqrt,
// rounding first to double and then to the type is the same as rounding once.
static Bits float_op(Op op, Type type, const Bits *x) {
    double a = float_value(type, x[0]);
    switch (op) {
    case OP_ADD:
        return round_float(type, a + float_value(type, x[1]));
    case OP_SUB:
        return round_float(type, a - float_value(type, x[1]));
    case OP_MUL:
        return round_float(type, a * float_value(type, x[1]));
    case OP_DIV:
        return round_float(type, a / float_value(type, x[1]));
    case OP_FMA:
        return fused_multiply_add(type, x);
    case OP_NEG:
        return x[0] ^ sign_bit_of(type);
    case OP_ABS:
        return x[0] & ~sign_bit_of(type);
    case OP_MIN:
        return a < float_value(type, x[1]) ? x[0] : x[1];
    case OP_MAX:
        return a > float_value(type, x[1]) ? x[0] : x[1];
    case OP_LT:
        return a < float_value(type, x[1]);
    case OP_LE:
        return a <= float_value(type, x[1]);
    case OP_EQ:
        return a == float_value(type, x[1]);
    case OP_NE:
        return a != float_value(type, x[1]);
    default:
        if (operators[op].of_two)
            return round_float(type, operators[op].of_two(a, float_value(type, x[1])));
        return round_float(type, operators[op].of_one ? operators[op].of_one(a) : NAN);
    }
}

// Casts

static Bits integer_to_float(Type type, Type from, Bits bits) {
    double nearest = is_signed(from) ? (double)(int64_t)bits : (double)bits;
    if (type == SCH_F64 || fabs(nearest) < 0x1p53)
        return round_float(type, nearest);
    double excess = (double)(integer_value(from, bits) - (Wide)nearest);
    return round_float(type, round_to_odd(nearest, excess));
}

static Bits float_to_integer(Type type, double value) {
    Bits greatest = ~(Bits)0 >> (64 - type_bits(type) + is_signed(type));
    // Where `greatest` is no double it rounds up, to the first value that is too large.
    if (value >= (double)greatest)
        return greatest;
    if (!is_signed(type))
        return value > 0 ? (Bits)value : 0;
    if (value <= (double)(int64_t)~greatest)
        return ~greatest;
    return isnan(value) ? 0 : (Bits)(int64_t)value;
}

static Bits cast(Type type, Type from, Bits bits) {
    if (type == from)
        return bits;
    if (!is_float(from))
        return is_float(type) ? integer_to_float(type, from, bits) : wrap_integer(type, bits);
    double value = float_value(from, bits);
    if (type == SCH_BOOL)
        return value != 0;
    return is_float(type) ? round_float(type, value) : float_to_integer(type, value);
}

// The low bits of `bits`, as a value of any type.
static Bits reinterpret(Type type, Bits bits) {
    return type == SCH_BOOL ? (uint8_t)bits != 0 : wrap(type, bits);
}

Bits apply_op(Op op, Type type, Type operand_type, const Bits *operands) {
    switch (op) {
    case OP_SELECT:
        return operands[0] ? operands[1] : operands[2];
    case OP_CAST:
        return cast(type, operand_type, operands[0]);
    case OP_BITCAST:
        return reinterpret(type, operands[0]);
    case OP_CHECKED: {
        Bits raised = apply_op(OP_MAX, type, type, operands);
        return apply_op(OP_MIN, type, type, (Bits[]){raised, operands[2]});
    }
    default:
        return is_float(operand_type) ? float_op(op, operand_type, operands)
                                      : integer_op(op, operand_type, operands);
    }
}

// Memory

typedef uint16_t Unaligned16 __attribute__((aligned(1), may_alias));
typedef uint32_t Unaligned32 __attribute__((aligned(1), may_alias));
typedef uint64_t Unaligned64 __attribute__((aligned(1), may_alias));

Bits load_bits(Type type, const void *address) {
    switch (type_bits(type)) {
    case 8:
        return reinterpret(type, *(const uint8_t *)address);
    case 16:
        return wrap(type, *(const Unaligned16 *)address);
    case 32:
        return wrap(type, *(const Unaligned32 *)address);
    default:
        return *(const Unaligned64 *)address;
    }
}

void store_bits(Type type, void *address, Bits bits) {
    switch (type_bits(type)) {
    case 8:
        *(uint8_t *)address = (uint8_t)bits;
        break;
    case 16:
        *(Unaligned16 *)address = (uint16_t)bits;
        break;
    case 32:
        *(Unaligned32 *)address = (uint32_t)bits;
        break;
    default:
        *(Unaligned64 *)address = bits;
    }
}
