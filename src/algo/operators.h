// How operators act on untyped numbers, and the words that the language reserves.

#ifndef ALGO_OPERATORS_H
#define ALGO_OPERATORS_H

#include "algo/term.h"

static inline bool is_shift(SchOp op) {
    return op == SCH_SHL || op == SCH_SHR;
}

// Its second operand may have any integer type.
static inline bool takes_count(SchOp op) {
    return is_shift(op) || op == SCH_ROUNDING_SHIFT_RIGHT;
}

static inline bool is_composite(SchOp op) {
    return source_operator(op)->kind == OPERATOR_COMPOSITE;
}

// Whether its result on untyped numbers is one too. The others need their operands' width.
static inline bool keeps_untyped(SchOp op) {
    return !is_composite(op) && op != SCH_CHECKED && op != SCH_POPCOUNT && op != SCH_CLZ &&
           op != SCH_CTZ;
}

static inline bool compares(SchOp op) {
    return source_operator(op)->kind == OPERATOR_COMPARISON;
}

// The 64-bit type in which an operator works on these numbers.
Type evaluation_type(SchOp op, const Number *operands, int count);
// For an operator that gives a number.
Number evaluate_untyped(SchOp op, const Number *operands, int count);

// Whether a Func of this name hides a built-in function.
bool hides_built_in(const char *name);

// Whether it can become a value of `type` without a cast.
bool number_fits(Number number, Type type);
// The same for a setting or an argument, where 0 and 1 also give a bool.
bool number_gives(Number number, Type type);
// As a cast would convert it.
Bits number_bits(Number number, Type type);
const char *show_number(Arena *arena, Number number);

#endif
