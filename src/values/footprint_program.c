// Runs a footprint program. Allocates nothing and does not recurse.

#include "values/footprint_program.h"

static bool is_void(Interval a) {
    return a.lo > a.hi;
}

static bool reaches_limit(Interval a) {
    return a.lo <= -INDEX_LIMIT || a.hi >= INDEX_LIMIT;
}

static Interval flag(bool value) {
    return (Interval){value, value};
}

// Generated code takes every coordinate to be within the limit. A box beyond it is told to be as
// large as can be, so that storing it runs out of memory.
Interval exported_interval(Interval a, bool is_live) {
    return !is_live || is_void(a) ? (Interval){0, -1}
           : reaches_limit(a)     ? interval_of_indices()
                                  : a;
}

static Interval apply(const FootprintStep *step, const Interval *registers) {
    Interval operands[3];
    for (int i = 0; i < step->count; i++) {
        operands[i] = registers[step->operands[i]];
        if (is_void(operands[i]))
            return operands[i];
    }
    return apply_interval(step->op, step->type, step->operand_type, operands, step->count);
}

Interval step_result(const FootprintStep *step, const Interval *registers) {
    const Interval *a = &registers[step->operands[0]], *b = &registers[step->operands[1]],
                   *c = &registers[step->operands[2]];
    switch (step->kind) {
    case FOOTPRINT_APPLY:
        return apply(step, registers);
    case FOOTPRINT_LOOSEN:
        return reaches_limit(*a) ? interval_of_type(TYPE_INDEX) : *a;
    case FOOTPRINT_SPAN:
        return (Interval){a->lo, b->hi - 1};
    case FOOTPRINT_CLIP:
        return (Interval){wide_max(a->lo, b->lo), wide_min(a->hi, c->hi)};
    case FOOTPRINT_NONEMPTY:
        return flag(a->lo && !is_void(*b));
    case FOOTPRINT_INCLUDE:
        return !c->lo ? *a : is_void(*a) ? *b : interval_hull(*a, *b);
    default:
        return step->constant;
    }
}

const FootprintStep *run_footprints(const FootprintProgram *program, uint64_t *slots,
                                    Interval *registers) {
    for (int i = 0; i < program->steps.count; i++) {
        const FootprintStep *step = &program->steps.items[i];
        const Interval *a = &registers[step->operands[0]], *b = &registers[step->operands[1]],
                       *c = &registers[step->operands[2]];
        switch (step->kind) {
        case FOOTPRINT_ARGUMENT:
            registers[i] = interval_of_value(step->type, slots[step->slot]);
            break;
        case FOOTPRINT_LIMIT:
            if (b->lo && reaches_limit(*a))
                return step;
            break;
        case FOOTPRINT_CHECKED:
            if (registers[step->operands[3]].lo && (a->hi < b->lo || a->lo > c->hi))
                return step;
            break;
        case FOOTPRINT_EXPORT:
            slots[step->slot] = (uint64_t)exported_interval(*a, b->lo).lo;
            slots[step->slot + 1] = (uint64_t)exported_interval(*a, b->lo).hi;
            break;
        case FOOTPRINT_EXPORT_FLAG:
            slots[step->slot] = (uint64_t)a->lo;
            break;
        default:
            registers[i] = step_result(step, registers);
        }
    }
    return NULL;
}
