// Makes up the arguments of a run from estimates, and finds its footprints as a call would.

#include "algo/builder.h"
#include "algo/operators.h"
#include "compile/signature.h"
#include "inspect/inspection.h"

// `named` are the sizes and parameters.
static void note_lets_and_knobs(Inspection *inspection, NameList named) {
    const SchOptions *options = &inspection->options;
    for (int i = 0; i < options->setting_count; i++) {
        const char *name = options->settings[i].name;
        Number value;
        bool is_replaced =
            find_setting(options->settings + i + 1, options->setting_count - i - 1, name, &value);
        if (!is_replaced && find_name(named, name) < 0 &&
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
    EstimateList all = estimate_arguments(program, estimates);
    inspection->slots = estimated_slots(program, all);
    NameList names = {0};
    for (int i = 0; i < all.count; i++) {
        Estimate estimate = all.items[i];
        APPEND(arena, &names, estimate.name);
        APPEND(arena, &inspection->assumptions,
               (Assumption){estimate.name, show_number(arena, estimate.value), estimate.source});
    }
    note_lets_and_knobs(inspection, names);
    check_arguments(inspection);
}
