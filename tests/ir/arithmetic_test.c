#include "base/arena.h"
#include "ir/samples.h"
#include "support/suite.h"

#include <inttypes.h>

#define N(value) ((Bits)(int64_t)(value))

typedef struct Example {
    Op op;
    Type type, from;
    Bits operands[3], expected;
} Example;

static const Example examples[] = {
    {OP_DIV, SCH_I32, SCH_I32, {N(-7), 2}, N(-4)},
    {OP_MOD, SCH_I32, SCH_I32, {N(-7), 2}, 1},
    {OP_DIV, SCH_I32, SCH_I32, {N(-7), N(-2)}, 4},
    {OP_DIV, SCH_I32, SCH_I32, {N(INT32_MIN), N(-1)}, N(INT32_MIN)},
    {OP_DIV, SCH_I64, SCH_I64, {N(INT64_MIN), N(-1)}, N(INT64_MIN)},
    {OP_MOD, SCH_I64, SCH_I64, {N(INT64_MIN), N(-1)}, 0},
    {OP_MOD, TYPE_INDEX, TYPE_INDEX, {N(-1), N(INT64_MIN)}, INT64_MAX},
    {OP_DIV, SCH_U64, SCH_U64, {UINT64_MAX, UINT64_MAX}, 1},
    {OP_ABS, SCH_I16, SCH_I16, {N(INT16_MIN)}, N(INT16_MIN)},
    {OP_SHR, SCH_I32, SCH_I32, {N(-5), N(-1)}, N(-1)},
    {OP_SHL, SCH_U64, SCH_U64, {1, 64}, 0},
    {OP_CHECKED, SCH_I32, SCH_I32, {60000, 0, 50256}, 50256},
    {OP_CHECKED, SCH_I32, SCH_I32, {N(-3), 0, 50256}, 0},
    {OP_SELECT, SCH_F32, SCH_BOOL, {0, 1, 2}, 2},
    {OP_SELECT, SCH_F32, SCH_BOOL, {1, 1, 2}, 1},

    {OP_NOT, SCH_BOOL, SCH_BOOL, {1}, 0},
    {OP_NOT, SCH_BOOL, SCH_BOOL, {0}, 1},
    {OP_LT, SCH_BOOL, SCH_BOOL, {0, 1}, 1},
    {OP_MAX, SCH_BOOL, SCH_BOOL, {0, 1}, 1},
    {OP_CAST, SCH_BOOL, SCH_I32, {256}, 1},
    {OP_CAST, SCH_BOOL, SCH_F32, {0x80000000}, 0}, // -0
    {OP_CAST, SCH_BOOL, SCH_F32, {0x7FC00000}, 1}, // NaN
    {OP_CAST, SCH_F16, SCH_BOOL, {1}, 0x3C00},

    {OP_MUL, SCH_F32, SCH_F32, {0xBF800000, 0}, 0x80000000}, // -1 * 0
    {OP_ADD, SCH_F32, SCH_F32, {0x80000000, 0}, 0},          // -0 + 0
    {OP_SUB, SCH_F32, SCH_F32, {0x7F800000, 0x7F800000}, 0x7FC00000},
    {OP_DIV, SCH_F32, SCH_F32, {0x3F800000, 0x40400000}, 0x3EAAAAAB}, // 1 / 3
    {OP_SQRT, SCH_F16, SCH_F16, {0x4000}, 0x3DA8},                    // of 2
    {OP_MIN, SCH_F32, SCH_F32, {0x7FC00000, 0x3F800000}, 0x3F800000},
    {OP_MIN, SCH_F32, SCH_F32, {0x3F800000, 0x7FC00000}, 0x7FC00000},
    {OP_MAX, SCH_F32, SCH_F32, {0, 0x80000000}, 0x80000000},
    {OP_NE, SCH_BOOL, SCH_F16, {0x7E00, 0x7E00}, 1},
    {OP_LE, SCH_BOOL, SCH_F16, {0x7E00, 0x7E00}, 0},
    {OP_EQ, SCH_BOOL, SCH_F16, {0x8000, 0}, 1},
    {OP_ROUND, SCH_F32, SCH_F32, {0x40200000}, 0x40000000}, // 2.5
    {OP_ROUND, SCH_F32, SCH_F32, {0xBF000000}, 0x80000000}, // -0.5
    {OP_TRUNC, SCH_F32, SCH_F32, {0x40300000}, 0x40000000}, // 2.75
    {OP_TRUNC, SCH_F32, SCH_F32, {0xBF400000}, 0x80000000}, // -0.75
    {OP_FLOOR, SCH_BF16, SCH_BF16, {0x8001}, 0xBF80},
    {OP_CEIL, SCH_BF16, SCH_BF16, {0x8001}, 0x8000},
    {OP_NEG, SCH_F64, SCH_F64, {0}, 0x8000000000000000},
    {OP_ABS, SCH_BF16, SCH_BF16, {0xFF80}, 0x7F80},
    {OP_EXP, SCH_F64, SCH_F64, {0x3FF0000000000000}, 0x4005BF0A8B145769},
    {OP_POW, SCH_F64, SCH_F64, {0x4000000000000000, 0x4008000000000000}, 0x4020000000000000},

    // Going through a wider float would round these twice.
    {OP_CAST, SCH_F16, SCH_F64, {0x3FF0020000400000}, 0x3C01},  // 1 + 2^-11 + 2^-30
    {OP_CAST, SCH_BF16, SCH_F64, {0x3FF0100000400000}, 0x3F81}, // 1 + 2^-8 + 2^-30
    {OP_CAST, SCH_F32, SCH_U64, {0x8000008000000001}, 0x5F000001},
    {OP_CAST, SCH_BF16, SCH_I64, {0x4040000000000001}, 0x5E81},
    // 1.0625^2 is a tie of bf16, which the least subnormal decides.
    {OP_FMA, SCH_BF16, SCH_BF16, {0x3F88, 0x3F88, 0x0001}, 0x3F91},
    {OP_FMA, SCH_BF16, SCH_BF16, {0x3F88, 0x3F88, 0x8001}, 0x3F90},
    {OP_FMA, SCH_BF16, SCH_BF16, {0x3F88, 0x3F98, 0x8001}, 0x3FA1},
    {OP_FMA, SCH_F32, SCH_F32, {0x3F800800, 0x3F800800, 1}, 0x3F801001},

    {OP_CAST, SCH_I8, SCH_F32, {0xC3964000}, N(-128)}, // -300.5
    {OP_CAST, SCH_I8, SCH_F32, {0x43964000}, 127},
    {OP_CAST, SCH_I8, SCH_F32, {0x7FC00000}, 0},
    {OP_CAST, SCH_I8, SCH_F32, {0xBFF33333}, N(-1)}, // -1.9
    {OP_BITCAST, SCH_I16, SCH_F16, {0x8000}, N(INT16_MIN)},
    {OP_BITCAST, SCH_F32, SCH_I32, {N(INT32_MIN)}, 0x80000000},
};

static void expect(Op op, Type type, Type from, const Bits *x, Bits expected) {
    Bits actual = apply_op(op, type, from, x);
    if (!same_value(type, actual, expected))
        ck_abort_msg("operator %d from %s to %s of %#" PRIx64 ", %#" PRIx64 ", %#" PRIx64
                     " gives %#" PRIx64 ", not %#" PRIx64,
                     op, type_name(from), type_name(type), x[0], x[1], x[2], actual, expected);
}

START_TEST(worked_examples)
{
    const Example *example = &examples[_i];
    expect(example->op, example->type, example->from, example->operands, example->expected);
}
END_TEST

// Integers are checked against arithmetic on unbounded numbers.

static Bits reduced(Type type, Wide value) {
    Wide modulus = (Wide)1 << type_bits(type), remainder = (value % modulus + modulus) % modulus;
    return (Bits)(is_signed(type) && remainder >= modulus / 2 ? remainder - modulus : remainder);
}

static void check_integer_pair(Type type, Bits first, Bits second) {
    Bits x[3] = {first, second};
    Wide a = integer_value(type, first), b = integer_value(type, second), modulus = b < 0 ? -b : b;
    Wide remainder = b ? (a % modulus + modulus) % modulus : 0;
    Wide product = (Wide)reduced(type, a * (b >> 32)) * ((Wide)1 << 32) + a * (b & UINT32_MAX);
    bool shifts_out = b < 0 || b >= type_bits(type);
    Wide power = (Wide)1 << (shifts_out ? 64 : b);
    const struct {
        Op op;
        Wide value;
    } results[] = {
        {OP_ADD, a + b},
        {OP_SUB, a - b},
        {OP_MUL, product},
        {OP_NEG, -a},
        {OP_ABS, a < 0 ? -a : a},
        {OP_MIN, a < b ? a : b},
        {OP_MAX, a > b ? a : b},
        {OP_DIV, b ? (a - remainder) / b : 0},
        {OP_MOD, remainder},
        {OP_SHL, shifts_out ? 0 : a * power},
        {OP_SHR, (a - (a % power + power) % power) / power},
        {OP_AND, a & b},
        {OP_OR, a | b},
        {OP_XOR, a ^ b},
        {OP_NOT, -1 - a},
        {OP_LT, a < b},
        {OP_LE, a <= b},
        {OP_EQ, a == b},
        {OP_NE, a != b},
    };
    for (int i = 0; i < COUNT(results); i++)
        expect(results[i].op, is_comparison(results[i].op) ? SCH_BOOL : type, type, x,
               reduced(type, results[i].value));
    for (Type to = SCH_I8; to <= SCH_U64; to++)
        expect(OP_CAST, to, type, x, reduced(to, a));
}

START_TEST(every_pair_of_bytes)
{
    for (int a = 0; a < 256; a++)
        for (int b = 0; b < 256; b++) {
            check_integer_pair(SCH_U8, (Bits)a, (Bits)b);
            check_integer_pair(SCH_I8, N(a - 128), N(b - 128));
        }
}
END_TEST

START_TEST(wider_integers)
{
    for (Type type = SCH_I8; type <= TYPE_INDEX; type++)
        for (int i = 0; i < 20000 && is_integer(type); i++) {
            Bits a = random_value(type);
            check_integer_pair(type, a, random_value(type));
        }
}
END_TEST

// Floats are checked against long double, which holds every 64-bit integer, and a search for the
// nearest encoding.

// An infinity decodes as the next power of two, which is where rounding puts it.
static long double decode_magnitude(Type type, Bits bits) {
    int fraction_bits = fraction_bits_of(type), exponent = (int)(bits >> fraction_bits);
    int bias = (int)(infinity_of(type) >> fraction_bits) / 2;
    Bits one = (Bits)1 << fraction_bits, significand = bits % one + (exponent ? one : 0);
    return ldexpl((long double)significand, (exponent ? exponent : 1) - bias - fraction_bits);
}

static long double decode(Type type, Bits bits) {
    if (!is_float(type))
        return (long double)integer_value(type, bits);
    Bits magnitude = bits & ~sign_bit_of(type);
    long double value = magnitude < infinity_of(type)    ? decode_magnitude(type, magnitude)
                        : magnitude == infinity_of(type) ? INFINITY
                                                         : NAN;
    return bits == magnitude ? value : -value;
}

static Bits nearest(Type type, long double value) {
    if (isnan(value))
        return infinity_of(type) + 1;
    Bits below = 0, above = infinity_of(type);
    while (above - below > 1) {
        Bits middle = below + (above - below) / 2;
        *(decode_magnitude(type, middle) <= fabsl(value) ? &below : &above) = middle;
    }
    long double tie = (decode_magnitude(type, below) + decode_magnitude(type, above)) / 2;
    bool goes_down = fabsl(value) < tie || (fabsl(value) == tie && below % 2 == 0);
    return (goes_down ? below : above) | (signbit(value) ? sign_bit_of(type) : 0);
}

static void check_casts(Type from, Bits bits) {
    long double value = decode(from, bits);
    Bits x[3] = {bits};
    for (Type type = SCH_F16; type <= SCH_F64; type++)
        expect(OP_CAST, type, from, x, nearest(type, value));
    expect(OP_CAST, SCH_BOOL, from, x, value != 0);
    for (Type type = SCH_I8; type <= SCH_U64 && is_float(from); type++) {
        long double lo = is_signed(type) ? -ldexpl(1, type_bits(type) - 1) : 0;
        long double hi = lo + (ldexpl(1, type_bits(type)) - 1);
        expect(OP_CAST, type, from, x, isnan(value) ? 0 : (Bits)(Wide)fminl(fmaxl(value, lo), hi));
    }
}

START_TEST(casts_round_once)
{
    Type from = (Type)_i;
    for (int i = 0; i < 2000; i++) {
        check_casts(from, random_value(from));
        for (Type type = SCH_F16; type <= SCH_F64; type++)
            check_casts(from, random_near_tie(from, fraction_bits_of(type)));
    }
}
END_TEST

START_TEST(every_half_and_every_tie_between_two)
{
    Type type = (Type)_i;
    for (Bits bits = 0; bits < infinity_of(type); bits++) {
        double value = (double)decode(type, bits);
        double tie = (value + (double)decode_magnitude(type, bits + 1)) / 2;
        if (float_value(type, bits) != value || round_float(type, -value) != (bits | 0x8000) ||
            round_float(type, nextafter(tie, 0)) != bits ||
            round_float(type, tie) != bits + bits % 2 ||
            round_float(type, nextafter(tie, INFINITY)) != bits + 1)
            ck_abort_msg("%s %#" PRIx64 " converts wrongly", type_name(type), bits);
    }
}
END_TEST

START_TEST(narrow_floats_round_once)
{
    Type type = (Type)_i;
    for (int i = 0; i < 10000; i++) {
        Bits x[3];
        for (int k = 0; k < 3; k++)
            x[k] = random_value(type);
        long double a = decode(type, x[0]), b = decode(type, x[1]);
        expect(OP_ADD, type, type, x, nearest(type, a + b));
        expect(OP_SUB, type, type, x, nearest(type, a - b));
        expect(OP_MUL, type, type, x, nearest(type, a * b));
        expect(OP_DIV, type, type, x, nearest(type, a / b));
        expect(OP_SQRT, type, type, x, nearest(type, sqrtl(a)));
        if (type == SCH_F16) // whose sums a long double holds, wherever that matters
            expect(OP_FMA, type, type, x, nearest(type, a * b + decode(type, x[2])));
    }
}
END_TEST

START_TEST(memory_may_be_unaligned)
{
    for (Type type = SCH_BOOL; type <= SCH_F64; type++)
        for (size_t offset = 1; offset <= 8; offset++) {
            unsigned char memory[24];
            memset(memory, 0xA5, sizeof memory);
            Bits value = random_value(type);
            store_bits(type, memory + offset, value);
            ck_assert_uint_eq(load_bits(type, memory + offset), value);
            ck_assert_uint_eq(memory[offset - 1], 0xA5);
            ck_assert_uint_eq(memory[offset + sch_type_size(type)], 0xA5);
        }
    ck_assert_uint_eq(load_bits(SCH_BOOL, &(uint8_t){0x80}), 1);
    ck_assert_uint_eq(load_bits(SCH_I16, &(int16_t){-2}), N(-2));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, worked_examples, 0, COUNT(examples));
    tcase_add_test(tests, every_pair_of_bytes);
    tcase_add_test(tests, wider_integers);
    tcase_add_loop_test(tests, casts_round_once, SCH_BOOL, TYPE_INDEX + 1);
    tcase_add_loop_test(tests, every_half_and_every_tie_between_two, SCH_F16, SCH_BF16 + 1);
    tcase_add_loop_test(tests, narrow_floats_round_once, SCH_F16, SCH_F32 + 1);
    tcase_add_test(tests, memory_may_be_unaligned);
}
