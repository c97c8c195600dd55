// The integer functions against arithmetic in 128 bits, and the statistics of `random`.

#include "base/text.h"
#include "compile/fixture.h"
#include "support/gpu.h"
#include "support/harness.h"
#include "values/arithmetic.h"
#include "values/interval.h"

#include <math.h>

__extension__ typedef unsigned __int128 UnsignedWide;

static const struct {
    const char *target, *schedule;
} ways[] = {
    {"interp", ""}, {"host", ""}, {"host", "f.vectorize(x, 16)"}, {"cuda", "f.gpu_tile(x, t, 64)"}};

static void make_kernel_in_way(int way, const char *algorithm) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = ways[way].target;
    make_kernel_with(algorithm, ways[way].schedule, &options);
}

// The integer functions

enum { POPCOUNT, CLZ, CTZ, ABSD, ADD, SUB, HALF, ROUNDED_HALF, SHIFT, HIGH, LERP, FUNCTIONS };

static const char *const calls[FUNCTIONS] = {"popcount(a(x))",
                                             "clz(a(x))",
                                             "ctz(a(x))",
                                             "absd(a(x), b(x))",
                                             "saturating_add(a(x), b(x))",
                                             "saturating_sub(a(x), b(x))",
                                             "halving_add(a(x), b(x))",
                                             "rounding_halving_add(a(x), b(x))",
                                             "rounding_shift_right(a(x), x % 70 - 2)",
                                             "mul_high(a(x), b(x))",
                                             "lerp(a(x), b(x), c(x))"};

static Wide clamped(Wide value, Interval limits) {
    return value < limits.lo ? limits.lo : value > limits.hi ? limits.hi : value;
}

static Wide count_bits(int function, int width, Wide a) {
    int ones = 0, leading = width, trailing = width;
    for (int bit = 0; bit < width; bit++) {
        if (!(a >> bit & 1))
            continue;
        trailing = ones++ ? trailing : bit;
        leading = width - 1 - bit;
    }
    return function == POPCOUNT ? ones : function == CLZ ? leading : trailing;
}

static Wide right_value(int function, Type type, int x, const Wide *operands) {
    Wide a = operands[0], b = operands[1], weight = operands[2];
    Interval limits = interval_of_type(type);
    int width = type_bits(type), count = x % 70 - 2;
    switch (function) {
    case ABSD:
        return a > b ? a - b : b - a;
    case ADD:
        return clamped(a + b, limits);
    case SUB:
        return clamped(a - b, limits);
    case HALF:
        return (a + b) >> 1;
    case ROUNDED_HALF:
        return (a + b + 1) >> 1;
    case SHIFT:
        return count < 0 ? 0 : (2 * a + ((Wide)1 << count)) >> (count + 1);
    case HIGH:
        return is_signed(type) ? a * b >> width
                               : (Wide)((UnsignedWide)a * (UnsignedWide)b >> width);
    case LERP: // the nearest integer
        return (2 * (a * (limits.hi - weight) + b * weight) + limits.hi) / (2 * limits.hi);
    default:
        return count_bits(function, width, a);
    }
}

enum { EDGES = 12, POINTS = 1000 };

// Every pair of edge values comes first.
static Wide operand_at(Type type, int operand, int x, uint64_t *random) {
    Interval all = interval_of_type(type);
    const Wide edges[EDGES] = {0,          1,      2,          3,      -1,         -2,
                               all.lo + 1, all.lo, all.hi - 1, all.hi, all.hi / 2, all.hi / 2 + 1};
    Wide value = x < EDGES * EDGES && operand < 2 ? edges[operand ? x / EDGES : x % EDGES]
                 : x % 3                          ? (Wide)next_random(random)
                                                  : edges[next_random(random) % EDGES];
    Wide span = all.hi - all.lo + 1;
    return ((value - all.lo) % span + span) % span + all.lo;
}

START_TEST(a_function_gives_what_wide_integers_do)
{
    static const char *const inputs[] = {"a", "b", "c"};
    static Wide operands[POINTS][COUNT(inputs)];
    static char data[COUNT(inputs)][POINTS * 8], results[FUNCTIONS][POINTS * 8];
    Type type = (Type)(SCH_I8 + _i / COUNT(ways));
    const char *name = sch_type_name(type);
    size_t size = sch_type_size(type);
    int functions = FUNCTIONS - (is_signed(type) || type == SCH_U64);
    Arena arena = {0};
    make_kernel_in_way(
        _i % COUNT(ways),
        format(&arena, "input a: %s[N]\ninput b: %s[N]\ninput c: %s[N]\nf(x) = {%s}\noutput f[N]",
               name, name, name,
               join_names(&arena, (NameList){(const char **)calls, functions, functions})));
    uint64_t random = 1;
    for (int i = 0; i < COUNT(inputs); i++) {
        for (int x = 0; x < POINTS; x++) {
            operands[x][i] = operand_at(type, i, x, &random);
            store_bits(type, data[i] + (size_t)x * size, (Bits)operands[x][i]);
        }
        sch_bind_dense(call, inputs[i], data[i], type, POINTS);
    }
    for (int k = 0; k < functions; k++)
        sch_bind_dense(call, format(&arena, "f.%d", k), results[k],
                       k == ABSD ? unsigned_type(type) : type, POINTS);
    expect_ok(sch_run(call));
    for (int k = 0; k < functions; k++)
        for (int x = 0; x < POINTS; x++) {
            uint64_t right = (uint64_t)right_value(k, type, x, operands[x]);
            if (memcmp(results[k] + (size_t)x * size, &right, size) != 0)
                ck_abort_msg("%s of %s is wrong at x = %d, where a is %lld and b is %lld", calls[k],
                             name, x, (long long)operands[x][0], (long long)operands[x][1]);
        }
    arena_free(&arena);
}
END_TEST

START_TEST(the_float_forms_are_exact_at_their_ends)
{
    float a[] = {0.1F, 4, 1e30F}, f[4][3];
    make_kernel_in_way(_i, "input a: f32[N]\nf(x) = {lerp(a(x), 0.3, 0.0), lerp(a(x), 0.3, 1.0), "
                           "absd(2.0, a(x)), rsqrt(a(x))}\noutput f[N]");
    static const char *const names[] = {"f.0", "f.1", "f.2", "f.3"};
    sch_bind_dense(call, "a", a, SCH_F32, 3);
    for (int k = 0; k < COUNT(names); k++)
        sch_bind_dense(call, names[k], f[k], SCH_F32, 3);
    expect_ok(sch_run(call));
    for (int x = 0; x < 3; x++)
        ck_assert(f[0][x] == a[x] && f[1][x] == 0.3F && f[2][x] == fabsf(2 - a[x]) &&
                  f[3][x] == 1 / sqrtf(a[x]));
}
END_TEST

// random

static uint32_t scrambled(uint32_t word) {
    word = (word ^ word >> 16) * 0x85EBCA6B;
    word = (word ^ word >> 13) * 0xC2B2AE35;
    return word ^ word >> 16;
}

// As docs/math.md defines it.
static float random_in_c(const int64_t *arguments, uint32_t count) {
    uint32_t state = count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t low = (uint32_t)arguments[i], high = (uint32_t)((uint64_t)arguments[i] >> 32);
        state = scrambled(state ^ scrambled(low + (high + 1) * 0x9E3779B9));
    }
    return (float)(state >> 8) * 0x1p-24F;
}

START_TEST(random_has_its_documented_values)
{
    float f[100] = {0};
    make_kernel_in_way(_i, "f(x) = random(7, i8(x), (x - 50) * 1000000007)\noutput f[100]");
    sch_bind_dense(call, "f", f, SCH_F32, COUNT(f));
    expect_ok(sch_run(call));
    for (int64_t x = 0; x < COUNT(f); x++)
        ck_assert_float_eq(f[x], random_in_c((int64_t[]){7, x, (x - 50) * 1000000007}, 3));
}
END_TEST

// Each gives two numbers that should be independent.
static const char *const pairs[] = {
    "random(x), random(x + 1)",
    "random(0, x), random(1, x)",
    "random(x, 0), random(x, 1)",
    "random(x), random(x, 0)",
    "random(1, x), random(1, -1 - x)",
    "random(x << 32), random(x + 1 << 32)",
    "random(x / 512, x % 512), random(x / 512 + 1, x % 512)",
    "random(x / 512, 512 + x % 512), random(512 + x % 512, x / 512)",
};

// Pearson's test, on a grid of the pairs' first digits and on one of their last.
START_TEST(random_is_uniform_and_independent)
{
    enum { SAMPLES = 1 << 18, SIDE = 32, CELLS = SIDE * SIDE };
    static float first[SAMPLES], second[SAMPLES];
    Arena arena = {0};
    make_kernel(format(&arena, "f(x) = {%s}\noutput f[%d]", pairs[_i], SAMPLES), "");
    arena_free(&arena);
    sch_bind_dense(call, "f.0", first, SCH_F32, SAMPLES);
    sch_bind_dense(call, "f.1", second, SCH_F32, SAMPLES);
    expect_ok(sch_run(call));
    const float scales[] = {SIDE, 0x1p24F};
    for (int s = 0; s < COUNT(scales); s++) {
        int counts[CELLS] = {0};
        for (int x = 0; x < SAMPLES; x++) {
            if (!(first[x] >= 0 && first[x] < 1))
                ck_abort_msg("%g is outside [0, 1)", first[x]);
            counts[(int)(first[x] * scales[s]) % SIDE * SIDE +
                   (int)(second[x] * scales[s]) % SIDE]++;
        }
        double expected = (double)SAMPLES / CELLS, chi_squared = 0, freedom = CELLS - 1;
        for (int i = 0; i < CELLS; i++)
            chi_squared += (counts[i] - expected) * (counts[i] - expected) / expected;
        ck_assert_double_eq_tol(chi_squared, freedom, 4 * sqrt(2 * freedom)); // four deviations
    }
}
END_TEST

void add_tests(TCase *tests) {
    use_test_gpu();
    tcase_add_checked_fixture(tests, NULL, free_kernel);
    tcase_add_loop_test(tests, a_function_gives_what_wide_integers_do, 0,
                        (SCH_U64 - SCH_I8 + 1) * COUNT(ways));
    tcase_add_loop_test(tests, the_float_forms_are_exact_at_their_ends, 0, COUNT(ways));
    tcase_add_loop_test(tests, random_has_its_documented_values, 0, COUNT(ways));
    tcase_add_loop_test(tests, random_is_uniform_and_independent, 0, COUNT(pairs));
}
