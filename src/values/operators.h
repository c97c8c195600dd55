// The table of operators: how each is written, what it takes, and what kind of thing it does. The
// parser, the builder, both printers and the back ends follow it.

#ifndef VALUES_OPERATORS_H
#define VALUES_OPERATORS_H

#include <sched/expr.h>

// Deployed objects store these numbers, so a new operator goes at the end.
// clang-format off
typedef enum Op {
    OP_CONSTANT, OP_SYMBOL, OP_LOAD,
    OP_SUM, // index arithmetic in normal form; see index.h

    // Operands have the result's type.
    OP_ADD, OP_SUB, OP_MUL, OP_NEG, OP_ABS, OP_MIN, OP_MAX,
    OP_DIV, OP_MOD,                // Euclidean on integers, with x / 0 == x % 0 == 0
    OP_SHL, OP_SHR,                // a count that is negative or too large shifts every bit out
    OP_AND, OP_OR, OP_XOR, OP_NOT, // bitwise on integers, logical on bool
    OP_CHECKED,                    // (value, lo, hi): a clamp that fails the run if it acts
    OP_FLOOR, OP_CEIL, OP_ROUND, OP_SQRT, OP_FMA,
    OP_EXP, OP_LOG, OP_TANH, OP_ERF, OP_SIN, OP_COS, OP_POW,

    OP_LT, OP_LE, OP_EQ, OP_NE, // two operands of one type, giving bool
    OP_SELECT,                  // (bool, a, b)
    OP_CAST, OP_BITCAST,

    // (a, b, step): the i32 sum of a * b over the whole range of the variable `step`. Only the last
    // passes and the back ends meet them. The operands fit in 8 bits, or in i16. An f32 OP_DOT2
    // takes the encodings of bf16, as i16, and its sum may be regrouped with what it is added to.
    OP_DOT4, OP_DOT2,

    OP_LOG2,
    OP_GUARDED, // (bool, load): touches memory only if the bool holds, and is otherwise any value
    OP_TRUNC, OP_TAN, OP_ASIN, OP_ACOS, OP_ATAN, OP_ATAN2,
    OP_SINH, OP_COSH, OP_EXP2, OP_LOG1P, OP_EXPM1,

    OP_POPCOUNT, OP_CLZ, OP_CTZ,
    OP_TABLE, // (position): an entry of a Table
    OP_CALL,  // (address, arguments...): of a C function
    // (value, bool, the value in 64 bits, coordinates...): the value, reported where the bool holds
    OP_TRACE,
    // (load, position): the element that many after the load's. `value` of them may be read. Only
    // the last passes and the back ends meet it.
    OP_LOOKUP,

    OP_COUNT
} Op;
// clang-format on

enum { TAKES_BOOL = 1, TAKES_INTEGER = 2, TAKES_FLOAT = 4 };

typedef enum OperatorKind {
    OPERATOR_OTHER,
    OPERATOR_WRAPPING,   // on integers, it can leave the type's range
    OPERATOR_COMPARISON, // it gives a bool
    OPERATOR_ROUNDING,   // to a whole number
    OPERATOR_MATH,       // it has a definition in basic operators, in ir/math
    OPERATOR_COMPOSITE,  // it has no Op, and is written out in algo/composites.c
} OperatorKind;

// As in C. A function has none.
enum { PRECEDENCE_OF_SUM = 9, PRECEDENCE_OF_PRODUCT = 10, PRECEDENCE_OF_UNARY = 11 };

enum { ANY_NUMBER = -1 };

typedef struct Operator {
    const char *spelling; // "+" or "min"
    int operands;         // or ANY_NUMBER
    int precedence;
    unsigned takes;
    SchOp source; // or 0, if users cannot apply it
    Op op;
    OperatorKind kind;
    // The C function that apply_op calls on doubles. That of a math function serves only untyped
    // literals, and the entry checks in objects of release 0.1.
    double (*of_one)(double);
    double (*of_two)(double, double);
} Operator;

// The first rows are those of each Op. The rest are other ways to write one, such as `>`.
extern const Operator operators[];
extern const int operator_count;

// NULL if `op` is not for sch_apply_fn.
const Operator *source_operator(SchOp op);

// A function that came after these is no reserved word, so a Func of the same name hides it.
static inline bool can_be_hidden(SchOp op) {
    return op > SCH_ARGMAX;
}

static inline bool is_math_function(Op op) {
    return operators[op].kind == OPERATOR_MATH;
}

// Whether its value takes more than its operands to find, so that apply_op does not have it.
static inline bool is_opaque(Op op) {
    return op == OP_TABLE || op == OP_CALL || op == OP_TRACE;
}

static inline bool is_comparison(Op op) {
    return operators[op].kind == OPERATOR_COMPARISON;
}

static inline bool is_dot_product(Op op) {
    return op == OP_DOT4 || op == OP_DOT2;
}

#endif
