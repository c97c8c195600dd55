// Makes up the arguments of a run from estimates, and finds its footprints as a call would.

#include "algo/builder.h"
#include "algo/operators.h"
#include "compile/signature.h"
#include "inspect/inspection.h"

enum { ASSUMED_PARAMETER = 1 };

typedef struct Assumer {
    Inspection *inspection;
    SettingArray estimates;
    NameList names; // that an estimate may have
} Assumer;

// `symbol` is a constant if a setting has fixed it.
static void assume_value(Assumer *assumer, const char *name, const Expr *symbol, Number value,
                         ValueSource source) {
    Inspection *inspection = assumer->inspection;
    Arena *arena = inspection->arena;
    APPEND(arena, &assumer->names, name);
    if (symbol->op == OP_SYMBOL) {
        if (find_setting(assumer->estimates.items, assumer->estimates.count, name, &value))
            source = VALUE_ESTIMATED;
        check_estimated_value(arena, name, symbol->type, symbol->range, value);
        inspection->slots[symbol->symbol->slot] =
            number_bits(value, symbol->type == TYPE_INDEX ? SCH_I64 : symbol->type);
    }
    APPEND(arena, &inspection->assumptions, (Assumption){name, show_number(arena, value), source});
}

static void assume_scalars(Assumer *assumer, const Program *program) {
    for (int i = 0; i < program->algorithm->scalars.count; i++) {
        const Term *term = program->algorithm->scalars.items[i];
        const Scalar *scalar = map_get(&program->scalars, term);
        Number usual = {.integer = term->kind == TERM_SIZE ? USUAL_SIZE : ASSUMED_PARAMETER};
        if (term->kind != TERM_LET)
            assume_value(assumer, term->name, scalar->value,
                         scalar->is_set ? scalar->number : usual,
                         scalar->is_set ? VALUE_SET : VALUE_ASSUMED);
    }
}

// The ends of a `_` dimension have names such as f.begin0 and f.end0.
static void assume_windows(Assumer *assumer, const Function *function) {
    for (int d = 0; function->role != SCH_ROLE_INPUT && d < function->shape.count; d++) {
        const Term *dimension = function->shape.items[d];
        if (dimension->kind != TERM_WINDOW || dimension->count)
            continue;
        const Expr *begin = function->window[d].begin, *end = function->window[d].end;
        assume_value(assumer, begin->symbol->name, begin, (Number){0}, VALUE_ASSUMED);
        assume_value(assumer, end->symbol->name, end, (Number){.integer = USUAL_SIZE},
                     VALUE_ASSUMED);
    }
}

static void note_lets_and_knobs(const Assumer *assumer) {
    Inspection *inspection = assumer->inspection;
    const SchOptions *options = &inspection->options;
    for (int i = 0; i < options->setting_count; i++) {
        const char *name = options->settings[i].name;
        Number value;
        bool is_replaced =
            find_setting(options->settings + i + 1, options->setting_count - i - 1, name, &value);
        if (!is_replaced && find_name(assumer->names, name) < 0 &&
            operand_number(options->settings[i].value, &value))
            APPEND(inspection->arena, &inspection->assumptions,
                   (Assumption){name, show_number(inspection->arena, value), VALUE_SET});
    }
}

static void check_arguments(Inspection *inspection) {
    Arena *arena = inspection->arena;
    Signature *signature = &inspection->signature;
    Bits *scalars = NEW_ARRAY(arena, Bits, signature->scalars.count);
    for (int i = 0; i < signature->scalars.count; i++)
        scalars[i] = run_step(&signature->scalars.items[i], scalars, inspection->slots, NULL);
    for (int i = 0; i < signature->requirements.count; i++)
        if (!scalars[signature->requirements.items[i].holds])
            APPEND(arena, &inspection->refusals, signature->requirements.items[i].message);

    Interval *registers = NEW_ARRAY(arena, Interval, signature->footprints.steps.count);
    const FootprintStep *stop =
        run_footprints(&signature->footprints, inspection->slots, registers);
    if (stop)
        fail(arena, (Where){0}, "a run with the estimated sizes and parameters would stop:\n%s%s",
             stop->message, stop->kind == FOOTPRINT_CHECKED ? " failed" : "");
    add_promises(signature, inspection->lw.plan, arena);
    for (int i = 0; i < signature->promises.count; i++) {
        const Promise *promise = &signature->promises.items[i];
        if (registers[promise->is_live].lo &&
            !interval_contains(promise->limits, registers[promise->interval]))
            APPEND(arena, &inspection->refusals, promise->message);
    }
}

void assume_arguments(Inspection *inspection, SettingArray estimates) {
    Arena *arena = inspection->arena;
    const Program *program = inspection->lw.program;
    check_estimates(arena, estimates);
    // The one after the last is the phase, and 0 runs both.
    inspection->slots = NEW_ARRAY(arena, uint64_t, program->slot_count + 1);
    Assumer assumer = {.inspection = inspection, .estimates = estimates};
    assume_scalars(&assumer, program);
    for (int i = 0; i < program->order.count; i++)
        assume_windows(&assumer, program->order.items[i]);
    check_estimated_names(arena, estimates, assumer.names);
    note_lets_and_knobs(&assumer);
    check_arguments(inspection);
}
