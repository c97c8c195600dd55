// peel: moves the whole tiles of a reduction into a Func of their own, which can be placed apart.
//
//     s(j) = 0                            far(j) = 0
//     s(j) += a(k) for k in 0..j    =>    far(j) += a(k) for k in 0..j / 8 * 8
//                                         s(j) = far(j)
//                                         s(j) += a(k) for k in j / 8 * 8..j
//
// The terms keep their order, so no value changes. Both parts keep the footprint of the whole.

#include "algo/translate.h"
#include "schedule/rewrites/cache.h"

static _Noreturn void refuse(Plan *plan, const Directive *directive, const char *note,
                             const char *help) {
    fail(plan->program->ir->arena, directive->where,
         "cannot peel loop '%s' of '%s'\n  note: %s\n  help: %s", directive->loops.items[0],
         directive->stage.func, note, help);
}

static void check_peel(Plan *plan, const Directive *directive, Stage *update) {
    Ir *ir = plan->program->ir;
    const Function *function = update->function;
    int position =
        find_loop(plan, stage_plan(plan, update), directive->where, directive->loops.items[0]);
    if (function->role == SCH_ROLE_STATE)
        refuse_on_callers_buffer(ir->arena, directive, function);
    if (update->update != 0 || function->is_recurrence || !keeps_to_its_point(ir, function))
        refuse(plan, directive, "that is not the first update of a Func that keeps to one point",
               "give it to update(0) of a reduction, such as a sum");
    if (stage_plan(plan, update)->first_directive ||
        stage_plan(plan, function->stages.items[0])->first_directive || update->is_derived)
        refuse(plan, directive, "its loops have been changed", "give peel first");
    if (position != function->rank)
        refuse(plan, directive, "it is not the outermost reduction loop", "name that one");
    if (function->reaches_check || function->is_pinned)
        refuse(plan, directive, "it has a checked", "check the value in a Func of its own");
}

// Gives `first` as many iterations as make whole tiles, and `rest` the others.
static void cut_range(Ir *ir, Variable *first, Variable *rest, int64_t tile) {
    Range all = first->range;
    const Expr *size = index_constant(ir, tile),
               *count = raw_binary(ir, OP_SUB, all.end, all.begin);
    count = raw_binary(ir, OP_MAX, count, index_constant(ir, 0));
    count = raw_binary(ir, OP_MUL, raw_binary(ir, OP_DIV, count, size), size);
    const Expr *start = first->reversed ? all.end : all.begin;
    const Expr *cut = raw_binary(ir, first->reversed ? OP_SUB : OP_ADD, start, count);
    // An empty range may start beyond the footprint, within which the cut has to stay.
    if (start->flags & (HAS_VARIABLE | HAS_LOAD))
        cut = first->reversed ? raw_binary(ir, OP_MAX, cut, all.begin)
                              : raw_binary(ir, OP_MIN, cut, all.end);
    if (first->reversed)
        first->range.begin = rest->range.end = cut;
    else
        first->range.end = rest->range.begin = cut;
}

void apply_peel(Plan *plan, const Directive *directive) {
    Program *program = plan->program;
    Ir *ir = program->ir;
    Stage *update = find_stage(plan, directive->where, directive->stage);
    check_peel(plan, directive, update);
    Function *function = update->function;
    Stage *start = function->stages.items[0];

    Function *whole_tiles = add_twin(plan, directive, function, function);
    whole_tiles->cycle = function->cycle;
    copy_stage_to(program, start, whole_tiles);
    Stage *first = copy_stage_to(program, update, whole_tiles);
    cut_range(ir, &first->variables.items[function->rank], &update->variables.items[function->rank],
              evaluate_factor(plan, directive->factors[0], directive));
    for (int k = 0; k < start->values.count; k++)
        start->values.items[k] = make_load(ir, whole_tiles->members.items[k], start->indices.items,
                                           start->indices.count);
}
