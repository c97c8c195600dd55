// Numbers for what depends on sizes and parameters.

#include "analysis/estimates.h"
#include "auto/graph.h"

#include <math.h>

enum { LARGEST_EVALUATED = 400 };

static bool ends_with(const Function *function, const Expr *size) {
    return function->role != SCH_ROLE_INTERMEDIATE &&
           (function->is_needed || function->joined_into) && function->members.count == 1 &&
           function->rank > 1 && function->window &&
           function->window[function->rank - 1].end == size;
}

// A number of colours, or the like: the last extent of one of the caller's buffers, and narrow.
static bool is_short_size(const Scheduler *scheduler, const Program *program,
                          const Estimate *estimate) {
    if (scheduler->machine.target.gpu || scheduler->restriction > RESTRICT_NOTHING ||
        estimate->source != VALUE_ESTIMATED || estimate->symbol->type != TYPE_INDEX ||
        estimate->value.integer < 1 || estimate->value.integer > NARROW)
        return false;
    for (int id = 0; id < program->functions.count; id++)
        if (ends_with(program->functions.items[id], estimate->symbol))
            return true;
    return false;
}

static EstimateList list_estimates(const Scheduler *scheduler, const Program *program) {
    const SchAutoOptions *options = &scheduler->auto_options;
    return estimate_arguments(program, (SettingArray){options->estimates, options->estimate_count});
}

const char *write_short_sizes(const Scheduler *scheduler, const Program *program) {
    EstimateList estimates = list_estimates(scheduler, program);
    Text text = {.arena = scheduler->arena};
    for (const Estimate *size = estimates.items; size && size < estimates.items + estimates.count;
         size++) {
        if (!is_short_size(scheduler, program, size))
            continue;
        text_add(&text, "%s%s == %d", text.length ? " && " : "", size->name,
                 (int)size->value.integer);
        for (int id = 0; id < program->functions.count; id++) {
            const Function *buffer = program->functions.items[id];
            if (ends_with(buffer, size->symbol))
                text_add(&text, " && stride(%s, %d) == %d", buffer->name, buffer->rank - 2,
                         (int)size->value.integer);
        }
    }
    return text.length ? text_string(&text) : NULL;
}

const uint64_t *estimate_slots(const Scheduler *scheduler, const Program *program,
                               const FootprintProgram *footprints, Variation variation) {
    EstimateList estimates = list_estimates(scheduler, program);
    for (int i = 0; variation != AS_ESTIMATED && i < estimates.count; i++) {
        const Expr *symbol = estimates.items[i].symbol;
        if (symbol->op != OP_SYMBOL || symbol->type == SCH_BOOL ||
            (variation == BUT_FOR_SHORT_SIZES &&
             is_short_size(scheduler, program, &estimates.items[i])))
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
