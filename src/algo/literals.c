// What becomes of literals that meet no typed operand: choices among them, which take a type later,
// and floats that are f32 only by default.

#include "algo/operators.h"
#include "algo/typing.h"

#include <math.h>

Type settled_type(const Term *term) {
    return !term->is_untyped ? term->type : term->number.is_float ? SCH_F32 : SCH_I32;
}

// Of an integer that is untyped or a choice.
static Interval integers_in(const Term *term) {
    return term->is_untyped ? (Interval){term->number.integer, term->number.integer}
                            : term->literals;
}

bool choice_fits(const Term *choice, Type type) {
    return is_float(type) || (is_integer(choice->type) && is_integer(type) &&
                              interval_contains(interval_of_type(type), choice->literals));
}

bool is_exact_in_f32(Number number) {
    double wanted = float_value(SCH_F64, number_bits(number, SCH_F64));
    return isnan(wanted) || float_value(SCH_F32, number_bits(number, SCH_F32)) == wanted;
}

FloatOrigin float_origin(const Term *term) {
    if (term->is_untyped)
        return is_exact_in_f32(term->number) ? FLOAT_BY_DEFAULT : FLOAT_ROUNDED_BY_DEFAULT;
    return term->type == SCH_F32 ? term->float_origin : FLOAT_BY_DEFAULT;
}

FloatOrigin joint_origin(FloatOrigin a, FloatOrigin b) {
    if (a == FLOAT_AS_WRITTEN || b == FLOAT_AS_WRITTEN)
        return FLOAT_AS_WRITTEN;
    return a == FLOAT_ROUNDED_BY_DEFAULT ? a : b;
}

static bool is_power_of_two(const Term *term) {
    int exponent;
    return term->is_untyped &&
           fabs(frexp(float_value(SCH_F64, number_bits(term->number, SCH_F64)), &exponent)) == 0.5;
}

// Whether short operands, such as 1.0 and 3.0, give a result with more digits than any float has.
static bool gives_endless_digits(const Term *term) {
    return term->op == SCH_SQRT || term->op == SCH_RSQRT ||
           is_math_function(source_operator(term->op)->op) ||
           (term->op == SCH_DIV && !is_power_of_two(term->args[1]));
}

void trace_literals(Term *term, const Term *const *peers, int count) {
    term->float_origin = gives_endless_digits(term) ? FLOAT_ROUNDED_BY_DEFAULT : FLOAT_BY_DEFAULT;
    // Integer arithmetic is not among these, since it would wrap in the type that it met.
    term->is_choice = is_float(term->type) || term->op == SCH_SELECT || term->op == SCH_MIN ||
                      term->op == SCH_MAX || term->op == SCH_CLAMP;
    for (int i = 0; i < count; i++) {
        term->float_origin = joint_origin(term->float_origin, float_origin(peers[i]));
        term->is_choice &= peers[i]->is_untyped || peers[i]->is_choice;
    }
    for (int i = 0; term->is_choice && is_integer(term->type) && i < count; i++)
        term->literals =
            i ? interval_hull(term->literals, integers_in(peers[i])) : integers_in(peers[i]);
}
