// Lowers the schedule twice: as far as the loops that the user asked for, which are shown and
// counted, and to the end, for the assembly. Lowering is deterministic, so a Func's id and a
// variable's serial mean the same in both.

#include "inspect/inspection.h"

#include "analysis/prepare.h"
#include "compile/request.h"
#include "compile/signature.h"
#include "compile/targets.h"
#include "inspect/count.h"

#include <string.h>

static void start_lowering(Inspection *inspection, const SchSchedule *schedule) {
    const SchOptions *options = &inspection->options;
    inspection->ir = (Ir){.arena = inspection->arena};
    Program *program = prepare_program(&inspection->ir, schedule->algorithm, options,
                                       inspection->cpu.target.has_fma);
    inspection->signature = make_signature(program, inspection->arena);
    inspection->lw = (Lowering){.plan = make_plan(program, schedule, options, &inspection->cpu),
                                .program = program,
                                .ir = &inspection->ir,
                                .target = inspection->cpu.target};
}

Inspection *inspect(Arena *arena, const SchSchedule *schedule, const SchOptions *options,
                    SettingArray estimates) {
    Inspection *inspection = NEW(arena, Inspection);
    inspection->arena = arena;
    inspection->options = read_options(arena, schedule, options);
    if (strcmp(inspection->options.target, "interp") == 0)
        fail_as(arena, SCH_ERROR_OPTIONS,
                "the interpreter has no loops or code to show\n  help: choose the target host");
    inspection->cpu = find_target(arena, inspection->options.target);

    // This one comes first, because it refuses whatever is too large to look at.
    Inspection *final = COPY_ARRAY(arena, Inspection, inspection, 1);
    start_lowering(final, schedule);
    const Stmt *final_nest = lower(&final->lw);

    start_lowering(inspection, schedule);
    inspection->funcs = NEW_ARRAY(arena, FuncFacts, inspection->lw.program->functions.count);
    assume_arguments(inspection, estimates);
    find_uses(inspection);
    inspection->lw.last_pass = "loops";
    inspection->outline = make_outline(inspection->lw.program, lower(&inspection->lw));
    count_runs(arena, inspection->outline, inspection->slots);
    find_storage(inspection, final_nest);
    count_points(inspection);
    list_assembly(inspection, &final->lw, final_nest);
    return inspection;
}
