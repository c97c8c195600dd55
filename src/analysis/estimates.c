#include "analysis/estimates.h"

#include "algo/builder.h"
#include "algo/operators.h"
#include "runtime/call.h"

enum { USUAL_SIZE = 1024, USUAL_INTEGER = 8 };

static void check_given(Arena *arena, SettingArray estimates) {
    if (estimates.count < 0 || (estimates.count && !estimates.items))
        fail_as(arena, SCH_ERROR_OPTIONS, "the array of estimates is NULL or has a negative count");
    for (int i = 0; i < estimates.count; i++) {
        const char *name = estimates.items[i].name;
        Number value;
        if (!name)
            fail_as(arena, SCH_ERROR_OPTIONS, "an estimate has no name");
        if (!operand_number(estimates.items[i].value, &value))
            fail_as(arena, SCH_ERROR_OPTIONS, "the estimate of '%s' is not a number", name);
    }
}

static void check_value(Arena *arena, Estimate estimate) {
    Type type = estimate.symbol->type;
    Number value = estimate.value;
    bool is_size = type == TYPE_INDEX;
    double real = value.is_float ? value.real : (double)value.integer;
    if (!number_gives(value, is_size ? SCH_I64 : type) ||
        overflows_float(SCH_OPERAND(real), type) ||
        (is_size && value.integer < 0 && estimate.symbol->range.lo >= 0))
        fail_as(arena, SCH_ERROR_OPTIONS, "cannot estimate '%s' as %s: it is %s", estimate.name,
                show_number(arena, value), is_size ? "a size" : type_name(type));
}

static Estimate usual(const char *name, const Expr *symbol, int value) {
    return (Estimate){name, symbol, {.integer = value}, VALUE_ASSUMED};
}

static EstimateList usual_arguments(const Program *program) {
    Arena *arena = program->ir->arena;
    EstimateList all = {0};
    for (int i = 0; i < program->algorithm->scalars.count; i++) {
        const Term *term = program->algorithm->scalars.items[i];
        const Scalar *scalar = map_get(&program->scalars, term);
        int value = term->kind == TERM_SIZE  ? USUAL_SIZE
                    : is_integer(term->type) ? USUAL_INTEGER
                                             : 1;
        if (term->kind != TERM_LET)
            APPEND(arena, &all,
                   scalar->is_set ? (Estimate){term->name, scalar->value, scalar->number, VALUE_SET}
                                  : usual(term->name, scalar->value, value));
    }
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        for (int d = 0; function->role != SCH_ROLE_INPUT && d < function->shape.count; d++) {
            const Term *dimension = function->shape.items[d];
            if (dimension->kind != TERM_WINDOW || dimension->count)
                continue;
            const Expr *begin = function->window[d].begin, *end = function->window[d].end;
            APPEND(arena, &all, usual(begin->symbol->name, begin, 0));
            APPEND(arena, &all, usual(end->symbol->name, end, USUAL_SIZE));
        }
    }
    return all;
}

EstimateList estimate_arguments(const Program *program, SettingArray given) {
    Arena *arena = program->ir->arena;
    check_given(arena, given);
    EstimateList all = usual_arguments(program);
    NameList names = {0};
    for (Estimate *estimate = all.items; names.count < all.count; estimate++) {
        APPEND(arena, &names, estimate->name);
        if (estimate->symbol->op != OP_SYMBOL ||
            !find_setting(given.items, given.count, estimate->name, &estimate->value))
            continue;
        estimate->source = VALUE_ESTIMATED;
        check_value(arena, *estimate);
    }
    for (int i = 0; i < given.count; i++)
        if (find_name(names, given.items[i].name) < 0)
            fail_as(arena, SCH_ERROR_OPTIONS,
                    "cannot estimate '%s': it is not a size or a parameter\n"
                    "  help: what can be estimated: %s",
                    given.items[i].name, join_names(arena, names));
    return all;
}

uint64_t *estimated_slots(const Program *program, EstimateList estimates) {
    // The one after the last is the phase, and 0 runs both.
    uint64_t *slots = NEW_ARRAY(program->ir->arena, uint64_t, program->slot_count + 1);
    for (int i = 0; i < estimates.count; i++) {
        const Expr *symbol = estimates.items[i].symbol;
        if (symbol->op == OP_SYMBOL)
            slots[symbol->symbol->slot] = number_bits(
                estimates.items[i].value, symbol->type == TYPE_INDEX ? SCH_I64 : symbol->type);
    }
    return slots;
}
