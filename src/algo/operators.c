#include "algo/operators.h"

#include "ir/expr.h"

#include <sched/algorithm.h>
#include <string.h>

const char *update_spelling(SchOp op) {
    static const char *const spellings[] = {
        [SCH_ASSIGN] = "=", [SCH_ADD] = "+=",         [SCH_MUL] = "*=",        [SCH_MIN] = "min=",
        [SCH_MAX] = "max=", [SCH_ARGMIN] = "argmin=", [SCH_ARGMAX] = "argmax="};
    return (unsigned)op < (unsigned)COUNT(spellings) ? spellings[op] : NULL;
}

const char *reduction_name(SchOp op) {
    static const char *const names[] = {
        [SCH_ADD] = "sum", [SCH_MUL] = "product", [SCH_MIN] = "min", [SCH_MAX] = "max"};
    return (unsigned)op < (unsigned)COUNT(names) ? names[op] : NULL;
}

const char *padding_name(int padding) {
    static const char *const names[] = {[SCH_PAD_EDGE] = "pad_edge",
                                        [SCH_PAD_MIRROR] = "pad_mirror",
                                        [SCH_PAD_WRAP] = "pad_wrap",
                                        [SCH_PAD_CONSTANT] = "pad_constant",
                                        [SCH_PAD_MIRROR_INTERIOR] = "pad_mirror_interior"};
    return (unsigned)padding < (unsigned)COUNT(names) ? names[padding] : NULL;
}

bool hides_built_in(const char *name) {
    for (int i = 0; i < operator_count; i++)
        if (operators[i].source && strcmp(name, operators[i].spelling) == 0)
            return true;
    return false;
}

bool is_reserved_word(const char *name) {
    static const char *const keywords[] = {"input",   "state",  "param",  "let",  "require",
                                           "output",  "for",    "in",     "if",   "reversed",
                                           "sum",     "inf",    "nan",    "true", "false",
                                           "bitcast", "argmin", "argmax", "_"};
    bool reserved = false;
    for (int i = 0; i < COUNT(keywords); i++)
        reserved |= strcmp(name, keywords[i]) == 0;
    for (int i = 0; i < operator_count; i++)
        reserved |= operators[i].source && !can_be_hidden(operators[i].source) &&
                    strcmp(name, operators[i].spelling) == 0;
    for (int padding = SCH_PAD_EDGE; padding <= SCH_PAD_CONSTANT; padding++)
        reserved |= strcmp(name, padding_name(padding)) == 0;
    for (Type type = SCH_BOOL; type <= SCH_F64; type++)
        reserved |= strcmp(name, type_name(type)) == 0 ||
                    (is_integer(type) && strncmp(name, "sat_", 4) == 0 &&
                     strcmp(name + 4, type_name(type)) == 0);
    return reserved;
}

Type evaluation_type(SchOp op, const Number *operands, int count) {
    Type type = source_operator(op)->takes == TAKES_FLOAT ? SCH_F64 : SCH_I64;
    for (int i = 0; i < (is_shift(op) ? 1 : count); i++) {
        if (operands[i].is_float)
            type = SCH_F64;
        else if (operands[i].integer > INT64_MAX && type == SCH_I64)
            type = SCH_U64;
    }
    return type;
}

Number evaluate_untyped(SchOp op, const Number *operands, int count) {
    if (op == SCH_CLAMP) {
        Number raised = evaluate_untyped(SCH_MAX, operands, 2);
        return evaluate_untyped(SCH_MIN, (Number[]){raised, operands[2]}, 2);
    }
    Type type = evaluation_type(op, operands, count);
    if (op == SCH_NEG && type == SCH_U64 && -operands[0].integer == INT64_MIN)
        return (Number){.integer = INT64_MIN};
    Bits bits[3] = {0};
    for (int i = 0; i < count; i++)
        bits[i] = number_bits(operands[i], type);
    Bits result = apply_op(source_operator(op)->op, type, type, bits);
    return type == SCH_F64 ? (Number){.is_float = true, .real = float_value(type, result)}
                           : (Number){.integer = integer_value(type, result)};
}

bool number_fits(Number number, Type type) {
    if (is_float(type))
        return true;
    return !number.is_float && is_integer(type) &&
           interval_contains(interval_of_type(type), (Interval){number.integer, number.integer});
}

bool number_gives(Number number, Type type) {
    return type == SCH_BOOL ? !number.is_float && number.integer >= 0 && number.integer <= 1
                            : number_fits(number, type);
}

static Type widest_type(Number number) {
    return number.is_float ? SCH_F64 : number.integer > INT64_MAX ? SCH_U64 : SCH_I64;
}

static Bits widest_bits(Number number) {
    return number.is_float ? round_float(SCH_F64, number.real) : (Bits)number.integer;
}

Bits number_bits(Number number, Type type) {
    Bits bits = widest_bits(number);
    return apply_op(OP_CAST, type, widest_type(number), &bits);
}

const char *show_number(Arena *arena, Number number) {
    return number.is_float ? format(arena, "%g", number.real)
                           : show_value(arena, widest_type(number), widest_bits(number));
}
