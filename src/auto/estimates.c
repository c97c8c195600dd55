// Numbers for what depends on sizes and parameters.

#include "analysis/estimates.h"
#include "auto/graph.h"

#include <math.h>

enum { LARGEST_EVALUATED = 400 };

const uint64_t *estimate_slots(const Scheduler *scheduler, const Program *program,
                               const FootprintProgram *footprints, bool are_perturbed) {
    const SchAutoOptions *options = &scheduler->auto_options;
    EstimateList estimates =
        estimate_arguments(program, (SettingArray){options->estimates, options->estimate_count});
    for (int i = 0; are_perturbed && i < estimates.count; i++) {
        const Expr *symbol = estimates.items[i].symbol;
        if (symbol->op != OP_SYMBOL || symbol->type == SCH_BOOL)
            continue;
        // By a different amount for each, so that N - T changes too.
        int shift = 5 + 7 * symbol->symbol->slot;
        Number *value = &estimates.items[i].value;
        value->integer = 2 * value->integer + shift;
        value->real = 2 * value->real + shift;
    }
    uint64_t *slots = estimated_slots(program, estimates);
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
    if (e->op == OP_LOAD || e->op == OP_GUARDED || is_opaque(e->op) || is_math_function(e->op))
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
