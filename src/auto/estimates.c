// Numbers for what depends on sizes and parameters.

#include "compile/estimates.h"
#include "algo/operators.h"
#include "auto/graph.h"

#include <math.h>

enum { USUAL_INTEGER = 8, LARGEST_EVALUATED = 400 };

static Bits estimate_scalar(const Scheduler *scheduler, const Scalar *scalar, bool is_perturbed) {
    const Term *term = scalar->term;
    const SchAutoOptions *options = &scheduler->auto_options;
    Number number = scalar->number;
    if (!scalar->is_set &&
        !find_setting(options->estimates, options->estimate_count, term->name, &number))
        number = (Number){.integer = term->kind == TERM_SIZE  ? USUAL_SIZE
                                     : is_integer(term->type) ? USUAL_INTEGER
                                                              : 1};
    if (is_perturbed && term->type != SCH_BOOL) {
        // By a different amount for each, so that N - T changes too.
        int shift = 5 + 7 * scalar->value->symbol->slot;
        number.integer = 2 * number.integer + shift;
        number.real = 2 * number.real + shift;
    }
    return number_bits(number, term->type);
}

const uint64_t *estimate_slots(const Scheduler *scheduler, const Program *program,
                               const FootprintProgram *footprints, bool are_perturbed) {
    uint64_t *slots = NEW_ARRAY(scheduler->arena, uint64_t, program->slot_count + 1);
    for (int i = 0; i < program->algorithm->scalars.count; i++) {
        const Term *term = program->algorithm->scalars.items[i];
        const Scalar *scalar = map_get(&program->scalars, term);
        if ((term->kind == TERM_SIZE || term->kind == TERM_PARAM) && scalar->value->op == OP_SYMBOL)
            slots[scalar->value->symbol->slot] = estimate_scalar(scheduler, scalar, are_perturbed);
    }
    for (int i = 0; i < program->functions.count; i++) {
        const Function *function = program->functions.items[i];
        for (int d = 0; function->window && d < function->rank; d++)
            slots[end_slot(function->members.items[0]->address_slot, d)] =
                USUAL_SIZE + are_perturbed;
    }
    Interval *registers = NEW_ARRAY(scheduler->arena, Interval, footprints->steps.count);
    return run_footprints(footprints, slots, registers) ? NULL : slots;
}

typedef struct Point {
    const uint64_t *slots;
    const Def *def;
    const double *values;
} Point;

static Bits evaluate(const Point *point, const Expr *e) {
    if (e->op == OP_CONSTANT)
        return e->value;
    if (e->op == OP_SYMBOL) {
        for (int a = 0; point->def && a < point->def->axes.count; a++)
            if (point->def->axes.items[a].symbol == e)
                return (Bits)(int64_t)fmax(fmin(point->values[a], (double)INDEX_LIMIT),
                                           -(double)INDEX_LIMIT);
        return e->symbol->kind == SYMBOL_ARGUMENT ? point->slots[e->symbol->slot] : 0;
    }
    if (e->op == OP_SUM) {
        Bits sum = e->value;
        for (int i = 0; i < e->count; i++)
            sum += (Bits)e->coefficients[i] * evaluate(point, e->args[i]);
        return sum;
    }
    if (e->op == OP_LOAD || is_math_function(e->op))
        return 0;
    Bits operands[3] = {0};
    for (int i = 0; i < e->count; i++)
        operands[i] = evaluate(point, e->args[i]);
    return apply_op(e->op, e->type, e->args[0]->type, operands);
}

double evaluate_at(const uint64_t *slots, const Def *def, const double *values, const Expr *e) {
    if (e->size > LARGEST_EVALUATED)
        return 0;
    return (double)integer_value(e->type, evaluate(&(Point){slots, def, values}, e));
}
