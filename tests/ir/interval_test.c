#include "base/arena.h"
#include "ir/samples.h"
#include "support/suite.h"
#include "values/interval.h"

#include <stdlib.h>

typedef struct Operation {
    Op op;
    Type type, from;
    int count;
} Operation;

static Interval apply(Operation operation, const Interval *x) {
    return apply_interval(operation.op, operation.type, operation.from, x, operation.count);
}

static void demand(bool holds, const char *what, Operation operation, const Interval *x) {
    if (!holds)
        ck_abort_msg("operator %d from %s to %s is not %s on %.0Lf..%.0Lf, %.0Lf..%.0Lf",
                     operation.op, type_name(operation.from), type_name(operation.type), what,
                     (long double)x[0].lo, (long double)x[0].hi, (long double)x[1].lo,
                     (long double)x[1].hi);
}

static bool same_interval(Interval a, Interval b) {
    return a.lo == b.lo && a.hi == b.hi;
}

static Interval exact_result(Operation operation, const Bits *x) {
    return interval_of_value(operation.type,
                             apply_op(operation.op, operation.type, operation.from, x));
}

// Lists the operators that take `type`, but for select.
static int list_operations(Type type, Operation *operations) {
    int count = 0;
    for (Op op = OP_ADD; op <= OP_NE; op++) {
        bool is_bitwise = op >= OP_AND && op <= OP_NOT;
        bool for_floats = op >= OP_FLOOR && op <= OP_POW;
        bool for_integers = is_bitwise || (op >= OP_MOD && op <= OP_CHECKED);
        bool for_bool = is_bitwise || is_comparison(op) || op == OP_MIN || op == OP_MAX;
        if (type == SCH_BOOL ? !for_bool : is_float(type) ? for_integers : for_floats)
            continue;
        bool is_unary =
            op == OP_NEG || op == OP_ABS || op == OP_NOT || (for_floats && op != OP_POW);
        int operands = op == OP_FMA || op == OP_CHECKED ? 3 : is_unary ? 1 : 2;
        operations[count++] = (Operation){op, is_comparison(op) ? SCH_BOOL : type, type, operands};
    }
    if (is_float(type))
        operations[count++] = (Operation){OP_TRUNC, type, type, 1};
    for (Type to = SCH_BOOL; to <= TYPE_INDEX; to++) {
        operations[count++] = (Operation){OP_CAST, to, type, 1};
        if (type_bits(to) == type_bits(type) && to != SCH_BOOL && type != SCH_BOOL)
            operations[count++] = (Operation){OP_BITCAST, to, type, 1};
    }
    return count;
}

enum { MOST_OPERATIONS = 64 };

// Checks every interval in position `varied`. A result contains those of the two next narrower
// intervals, so by induction it is monotonic, and contains the result for each single value.
static void check_every_interval(Operation operation, Interval *x, int varied) {
    Interval all = interval_of_type(operation.from), results[256];
    int size = (int)(all.hi - all.lo) + 1;
    for (int length = 1; length <= size; length++)
        for (int start = 0; start + length <= size; start++) {
            x[varied] = (Interval){all.lo + start, all.lo + start + length - 1};
            Interval result = apply(operation, x);
            demand(length == 1 ||
                       interval_contains(result, interval_hull(results[start], results[start + 1])),
                   "monotonic", operation, x);
            results[start] = result;
        }
}

static Interval random_interval_around(Type type, Interval inner) {
    int kind = random_below(8);
    if (kind == 0)
        return inner;
    Interval all = interval_of_type(type);
    if (kind < 4) {
        Interval near = {inner.lo - random_below(6), inner.hi + random_below(6)};
        return all.lo < near.lo && near.hi < all.hi ? near : inner;
    }
    return interval_hull(inner, interval_of_value(type, random_value(type)));
}

static Interval random_interval(Type type) {
    return random_interval_around(type, interval_of_value(type, random_value(type)));
}

START_TEST(every_interval_of_bytes_is_sound)
{
    static const Type types[] = {SCH_BOOL, SCH_I8, SCH_U8};
    Type type = types[_i];
    Interval all = interval_of_type(type);
    Operation operations[MOST_OPERATIONS];
    for (int i = list_operations(type, operations); i-- > 0;) {
        Operation operation = operations[i];
        for (Wide a = all.lo; a <= all.hi; a++)
            for (Wide b = all.lo; b <= all.hi; b++) {
                Interval x[] = {{a, a}, {b, b}, {1, 1}};
                Interval exact = exact_result(operation, (Bits[]){(Bits)a, (Bits)b, 1});
                demand(same_interval(apply(operation, x), exact), "exact", operation, x);
            }
        for (int trial = 0; trial < (operation.count == 1 ? 1 : 24); trial++) {
            Interval x[3];
            for (int k = 0; k < 3; k++)
                x[k] = random_interval(type);
            check_every_interval(operation, x, trial % operation.count);
        }
    }
}
END_TEST

// With the test above, this proves each binary rule sound: its result for two intervals contains
// that for any one value of the first, which contains that for any one value of both.
START_TEST(so_is_every_pair_of_intervals)
{
    Type type = _i < MOST_OPERATIONS ? SCH_I8 : SCH_U8;
    Interval all = interval_of_type(type);
    Operation operations[MOST_OPERATIONS] = {0};
    list_operations(type, operations);
    Operation operation = operations[_i % MOST_OPERATIONS];
    if (operation.count != 2)
        return;
    for (Wide lo = all.lo; lo <= all.hi; lo++) {
        check_every_interval(operation, (Interval[]){{lo, lo}, all}, 1);
        for (Wide hi = lo; hi <= all.hi; hi++)
            check_every_interval(operation, (Interval[]){all, {lo, hi}}, 0);
    }
}
END_TEST

// An index that passes i64 wraps in apply_op and saturates here, so the two need not agree.
static bool is_saturated(Operation operation, Interval result) {
    return operation.type == TYPE_INDEX && operation.op < OP_CAST &&
           (result.lo == INT64_MIN || result.hi == INT64_MAX);
}

START_TEST(random_intervals_are_sound_and_monotonic)
{
    Type type = (Type)_i;
    Operation operations[MOST_OPERATIONS];
    for (int i = list_operations(type, operations); i-- > 0;)
        for (int trial = 0; trial < 10000; trial++) {
            Operation operation = operations[i];
            Bits values[3];
            Interval x[3];
            for (int k = 0; k < 3; k++) {
                values[k] = random_value(type);
                x[k] = interval_of_value(type, values[k]);
            }
            Interval inner = exact_result(operation, values), result = apply(operation, x);
            if (is_saturated(operation, result))
                inner = result;
            demand(is_float(type) || same_interval(result, inner), "exact", operation, x);
            for (int step = 0; step < 4; step++) {
                result = apply(operation, x);
                demand(interval_contains(result, inner), "sound", operation, x);
                demand(interval_contains(interval_of_type(operation.type), result), "in its type",
                       operation, x);
                inner = result;
                for (int k = 0; k < 3; k++)
                    x[k] = random_interval_around(type, x[k]);
            }
        }
}
END_TEST

START_TEST(index_operators_give_the_exact_hull)
{
    static const Op ops[] = {OP_ADD, OP_SUB, OP_MUL, OP_ABS, OP_MIN, OP_MAX, OP_DIV, OP_SHL,
                             OP_SHR, OP_AND, OP_OR,  OP_NOT, OP_LT,  OP_LE,  OP_EQ,  OP_NE};
    for (int i = 0; i < COUNT(ops); i++)
        for (int trial = 0; trial < 3000; trial++) {
            Operation operation = {ops[i], is_comparison(ops[i]) ? SCH_BOOL : SCH_I64, SCH_I64, 2};
            Interval x[2];
            for (int k = 0; k < 2; k++) {
                x[k].lo = random_below(60) - 30;
                x[k].hi = x[k].lo + random_below(20);
            }
            Interval hull = exact_result(operation, (Bits[]){(Bits)x[0].lo, (Bits)x[1].lo});
            for (Wide a = x[0].lo; a <= x[0].hi; a++)
                for (Wide b = x[1].lo; b <= x[1].hi; b++)
                    hull = interval_hull(hull, exact_result(operation, (Bits[]){(Bits)a, (Bits)b}));
            demand(same_interval(apply(operation, x), hull), "tight", operation, x);
        }
}
END_TEST

static const struct {
    Operation operation;
    Interval x[3], expected;
} examples[] = {
    {{OP_MOD, TYPE_INDEX, TYPE_INDEX, 2}, {{-3, 1}, {5, 5}}, {0, 4}},
    {{OP_MOD, TYPE_INDEX, TYPE_INDEX, 2}, {{2, 3}, {5, 900}}, {2, 3}},
    {{OP_MOD, TYPE_INDEX, TYPE_INDEX, 2}, {{11, 13}, {-5, -5}}, {1, 3}},
    {{OP_MOD, TYPE_INDEX, TYPE_INDEX, 2}, {{-3, -2}, {5, 5}}, {2, 3}},
    {{OP_MOD, TYPE_INDEX, TYPE_INDEX, 2}, {{0, 6}, {0, 900}}, {0, 6}},
    {{OP_MOD, SCH_I32, SCH_I32, 2}, {{INT32_MIN, INT32_MAX}, {-9, 4}}, {0, 8}},
    {{OP_DIV, TYPE_INDEX, TYPE_INDEX, 2}, {{-9, 2}, {-1, -1}}, {-2, 9}},
    {{OP_AND, SCH_I32, SCH_I32, 2}, {{INT32_MIN, INT32_MAX}, {255, 255}}, {0, 255}},
    {{OP_AND, TYPE_INDEX, TYPE_INDEX, 2}, {{5, 21}, {-4, -4}}, {4, 20}},
    {{OP_XOR, TYPE_INDEX, TYPE_INDEX, 2}, {{8, 15}, {1, 1}}, {8, 15}},
    {{OP_SHR, SCH_U64, SCH_U64, 2}, {{0, UINT64_MAX}, {60, 60}}, {0, 15}},
    {{OP_CHECKED, SCH_I32, SCH_I32, 3}, {{INT32_MIN, INT32_MAX}, {0, 0}, {9, 9}}, {0, 9}},
    {{OP_SELECT, SCH_I32, SCH_BOOL, 3}, {{1, 1}, {2, 2}, {7, 7}}, {2, 7}},
    {{OP_ADD, SCH_U8, SCH_U8, 2}, {{200, 201}, {100, 100}}, {0, 255}},
    {{OP_ADD, SCH_U8, SCH_U8, 2}, {{200, 200}, {100, 100}}, {44, 44}},
    {{OP_ADD, TYPE_INDEX, TYPE_INDEX, 2}, {{0, INT64_MAX}, {1, 1}}, {1, INT64_MAX}},
    {{OP_MUL, TYPE_INDEX, TYPE_INDEX, 2},
     {{INT64_MAX, INT64_MAX}, {-2, -2}},
     {INT64_MIN, INT64_MIN}},
    {{OP_CAST, TYPE_INDEX, SCH_U64, 1}, {{0, UINT64_MAX}}, {INT64_MIN, INT64_MAX}},
};

START_TEST(worked_examples)
{
    demand(same_interval(apply(examples[_i].operation, examples[_i].x), examples[_i].expected),
           "as expected", examples[_i].operation, examples[_i].x);
}
END_TEST

static Interval f32_constant(double value) {
    return interval_of_value(SCH_F32, round_float(SCH_F32, value));
}

static Interval f32_op(Op op, Interval a, Interval b) {
    return apply_interval(op, SCH_F32, SCH_F32, (Interval[]){a, b}, 2);
}

static bool as_i32_is(Interval a, int64_t lo, int64_t hi) {
    return same_interval(apply_interval(OP_CAST, SCH_I32, SCH_F32, &a, 1), (Interval){lo, hi});
}

START_TEST(a_clamp_removes_nan_only_from_its_first_operand)
{
    Interval any = interval_of_type(SCH_F32), lo = f32_constant(0), hi = f32_constant(7);
    ck_assert(as_i32_is(f32_op(OP_MIN, f32_op(OP_MAX, any, lo), hi), 0, 7));
    ck_assert(same_interval(f32_op(OP_MIN, hi, f32_op(OP_MAX, lo, any)), any));
}
END_TEST

START_TEST(float_arithmetic_is_tracked)
{
    Interval byte = apply_interval(OP_CAST, SCH_F32, SCH_U8, &(Interval){0, 255}, 1);
    Interval unit = f32_op(OP_DIV, byte, f32_constant(255));
    Interval scaled = f32_op(OP_MUL, unit, f32_constant(-15.5));
    ck_assert(as_i32_is(apply_interval(OP_FLOOR, SCH_F32, SCH_F32, &scaled, 1), -16, 0));
    ck_assert(as_i32_is(apply_interval(OP_ABS, SCH_F32, SCH_F32, &scaled, 1), 0, 15));
    ck_assert(as_i32_is(f32_op(OP_ADD, unit, unit), 0, 2));
    ck_assert(as_i32_is(f32_op(OP_SUB, unit, byte), -255, 1));
    ck_assert(as_i32_is(
        apply_interval(OP_FMA, SCH_F32, SCH_F32, (Interval[]){scaled, byte, unit}, 3), -3952, 1));
    ck_assert(as_i32_is(apply_interval(OP_SQRT, SCH_F32, SCH_F32, &byte, 1), 0, 15));
    ck_assert(same_interval(apply_interval(OP_SQRT, SCH_F32, SCH_F32, &scaled, 1),
                            interval_of_type(SCH_F32)));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_interval_of_bytes_is_sound, 0, 3);
    if (getenv("SCHED_TEST_EFFORT")) // a billion pairs for each rule
        tcase_add_loop_test(tests, so_is_every_pair_of_intervals, 0, 2 * MOST_OPERATIONS);
    tcase_add_loop_test(tests, random_intervals_are_sound_and_monotonic, SCH_BOOL, TYPE_INDEX + 1);
    tcase_add_test(tests, index_operators_give_the_exact_hull);
    tcase_add_loop_test(tests, worked_examples, 0, COUNT(examples));
    tcase_add_test(tests, a_clamp_removes_nan_only_from_its_first_operand);
    tcase_add_test(tests, float_arithmetic_is_tracked);
}
