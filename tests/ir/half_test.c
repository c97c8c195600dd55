#include "ir/math.h"
#include "ir/samples.h"
#include "support/suite.h"

#include <inttypes.h>

enum { MOST_STEPS = 200 };

// One operation and its expansion, as a list of steps. The first three values are the operands.
typedef struct Expansion {
    Op op;
    Type type, from;
    bool native_f16;
    int count;
    const Expr *nodes[MOST_STEPS];
    int operands[MOST_STEPS][3];
    Bits values[MOST_STEPS];
} Expansion;

static bool is_left_to_the_back_end(const Expr *e, bool native_f16) {
    if (e->op == OP_SELECT || e->op == OP_BITCAST || e->count == 0)
        return true;
    Type from = e->args[0]->type;
    if (native_f16 && e->op == OP_CAST &&
        ((e->type == SCH_F16 && from == SCH_F32) || (e->type == SCH_F32 && from == SCH_F16)))
        return true;
    return !is_half(e->type) && !is_half(from);
}

static int add_step(Expansion *expansion, const Expr *e) {
    for (int i = 0; i < expansion->count; i++)
        if (expansion->nodes[i] == e)
            return i;
    ck_assert(is_left_to_the_back_end(e, expansion->native_f16));
    int operands[3] = {0};
    for (int i = 0; i < e->count; i++)
        operands[i] = add_step(expansion, e->args[i]);
    int step = expansion->count++;
    ck_assert_int_lt(step, MOST_STEPS);
    expansion->nodes[step] = e;
    expansion->values[step] = e->value;
    memcpy(expansion->operands[step], operands, sizeof operands);
    return step;
}

static Arena arena;

static Expansion expand(Op op, Type type, Type from, int count, bool native_f16) {
    Ir ir = {.arena = &arena};
    Expansion expansion = {op, type, from, native_f16, .count = 3};
    for (int i = 0; i < 3; i++)
        expansion.nodes[i] = make_symbol(
            &ir, from, (Symbol){"x", SYMBOL_ARGUMENT, .slot = i, .range = interval_of_type(from)});
    const Expr *e = expand_half(&ir, make_raw(&ir, op, type, expansion.nodes, count),
                                native_f16 ? CONVERTS_F16 : 0);
    ck_assert_int_eq(e->type, type);
    add_step(&expansion, e);
    return expansion;
}

static void check(Expansion *expansion, Bits a, Bits b, Bits c) {
    Bits *values = expansion->values;
    values[0] = a;
    values[1] = b;
    values[2] = c;
    for (int step = 3; step < expansion->count; step++) {
        const Expr *e = expansion->nodes[step];
        const int *at = expansion->operands[step];
        if (!is_constant(e))
            values[step] = apply_op(e->op, e->type, e->args[0]->type,
                                    (Bits[]){values[at[0]], values[at[1]], values[at[2]]});
    }
    Bits expected = apply_op(expansion->op, expansion->type, expansion->from, values);
    if (!same_value(expansion->type, values[expansion->count - 1], expected))
        ck_abort_msg("operator %d from %s to %s of %#" PRIx64 ", %#" PRIx64 ", %#" PRIx64
                     " gives %#" PRIx64 ", not %#" PRIx64,
                     expansion->op, type_name(expansion->from), type_name(expansion->type), a, b, c,
                     values[expansion->count - 1], expected);
}

static const struct {
    Type type;
    bool native_f16;
} cases[] = {{SCH_F16, false}, {SCH_F16, true}, {SCH_BF16, false}, {SCH_BF16, true}};

static void check_every_input(Op op, Type type, Type from, bool native_f16) {
    Expansion expansion = expand(op, type, from, 1, native_f16);
    for (Bits bits = 0; bits <= UINT16_MAX; bits++)
        check(&expansion, is_float(from) ? bits : wrap_integer(from, bits), 0, 0);
}

START_TEST(every_input_of_unary_operators)
{
    static const Op ops[] = {OP_NEG, OP_ABS, OP_FLOOR, OP_CEIL, OP_ROUND, OP_TRUNC, OP_SQRT};
    Type half = cases[_i].type;
    for (int i = 0; i < COUNT(ops); i++)
        check_every_input(ops[i], half, half, cases[_i].native_f16);
    for (Type other = SCH_BOOL; other <= SCH_F64; other++) {
        check_every_input(OP_CAST, other, half, cases[_i].native_f16);
        if (type_bits(other) <= 16)
            check_every_input(OP_CAST, half, other, cases[_i].native_f16);
    }
}
END_TEST

START_TEST(casts_round_once)
{
    Type half = cases[_i].type;
    for (Type from = SCH_BOOL; from <= SCH_F64; from++) {
        Expansion expansion = expand(OP_CAST, half, from, 1, cases[_i].native_f16);
        for (int i = 0; i < 30000; i++) {
            check(&expansion, random_value(from), 0, 0);
            check(&expansion, random_near_tie(from, fraction_bits_of(half)), 0, 0);
        }
        for (Bits bits = 0; bits < infinity_of(half) && type_holds(from, SCH_F32); bits++) {
            Bits tie =
                round_float(from, (float_value(half, bits) + float_value(half, bits + 1)) / 2);
            for (Bits near = tie - 1; near <= tie + 1; near++)
                check(&expansion, near | (bits & 2 ? sign_bit_of(from) : 0), 0, 0);
        }
    }
}
END_TEST

START_TEST(binary_operators)
{
    static const Op ops[] = {OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MIN,
                             OP_MAX, OP_LT,  OP_LE,  OP_EQ,  OP_NE};
    Type half = cases[_i].type;
    for (int i = 0; i < COUNT(ops); i++) {
        Expansion expansion =
            expand(ops[i], is_comparison(ops[i]) ? SCH_BOOL : half, half, 2, cases[_i].native_f16);
        for (Bits bits = 0; bits <= UINT16_MAX; bits++) {
            check(&expansion, bits, random_value(half), 0);
            check(&expansion, random_value(half), bits, 0);
        }
    }
}
END_TEST

// Times 1.5, many values with an odd last bit land on a tie, which a tiny addend must decide.
START_TEST(fma_rounds_once)
{
    Type half = cases[_i].type;
    Expansion expansion = expand(OP_FMA, half, half, 3, cases[_i].native_f16);
    for (Bits bits = 0; bits <= UINT16_MAX; bits++) {
        check(&expansion, bits, round_float(half, 1.5), 0x0001);
        check(&expansion, bits, round_float(half, 1.5), 0x8001);
        Bits other = random_value(half);
        check(&expansion, bits, other, random_value(half));
    }
}
END_TEST

START_TEST(other_nodes_are_left_alone)
{
    Ir ir = {.arena = &arena};
    const Expr *x = make_symbol(&ir, SCH_F16,
                                (Symbol){"x", SYMBOL_ARGUMENT, .range = interval_of_type(SCH_F16)});
    const Expr *bits = make_bitcast(&ir, SCH_U16, x), *one = make_float(&ir, SCH_F16, 1);
    const Expr *others[] = {x,
                            one,
                            bits,
                            make_cast(&ir, SCH_F32, bits),
                            make_unary(&ir, OP_EXP, x),
                            make_select(&ir, make_cast(&ir, SCH_BOOL, bits), x, one)};
    for (int i = 0; i < COUNT(others); i++)
        ck_assert_ptr_eq(expand_half(&ir, others[i], 0), others[i]);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_input_of_unary_operators, 0, COUNT(cases));
    tcase_add_loop_test(tests, casts_round_once, 0, COUNT(cases));
    tcase_add_loop_test(tests, binary_operators, 0, COUNT(cases));
    tcase_add_loop_test(tests, fma_rounds_once, 0, COUNT(cases));
    tcase_add_test(tests, other_nodes_are_left_alone);
}
