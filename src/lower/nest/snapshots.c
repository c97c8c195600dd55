// Spares the copy that `old` reads, where all its readers have finished before the state is
// updated.
//
//     w_old(i) = w(i)
//     g(i) = sum(w_old(k) ...)    =>    g(i) = sum(w(k) ...)
//     w(i) = w(i) - g(i)                w(i) = w(i) - g(i)

#include "lower/nest/shared_loops.h"

static bool runs_in_its_turn(Plan *plan, const Function *function) {
    const Directive *compute = function_plan(plan, function)->compute;
    return is_realized(plan, function) && (!compute || compute->kind == DIRECTIVE_COMPUTE_ROOT);
}

static bool has_directives(Plan *plan, const Function *function) {
    const FunctionPlan *own = function_plan(plan, function);
    return own->compute || own->first_storage_directive ||
           stage_plan(plan, function->stages.items[0])->first_directive;
}

void spare_snapshots(Lowering *lw) {
    const Program *program = lw->program;
    // By Function.id: the position in the order of the last root Func during which it runs.
    int *last_turn = NEW_ARRAY(lw->ir->arena, int, program->functions.count);
    for (int i = program->order.count; i-- > 0;) {
        Function *function = program->order.items[i];
        if (!function->is_needed)
            continue;
        FunctionList producers = producers_of(program, function);
        if (function->is_snapshot) {
            if (last_turn[function->id] < last_turn[producers.items[0]->id] &&
                !has_directives(lw->plan, function))
                function->is_snapshot = function->is_pinned = false;
            continue;
        }
        const Bundle *bundle = function_plan(lw->plan, function)->bundle; // has one turn
        if (function->cycle) // a reader outside the cycle may compute it again
            last_turn[function->id] = program->order.count;
        else if (runs_in_its_turn(lw->plan, function))
            last_turn[function->id] = bundle && function != LAST(bundle->functions)
                                          ? last_turn[LAST(bundle->functions)->id]
                                          : i;
        for (int j = 0; j < producers.count; j++) {
            int *turn = &last_turn[producers.items[j]->id];
            *turn = last_turn[function->id] > *turn ? last_turn[function->id] : *turn;
        }
    }
}
