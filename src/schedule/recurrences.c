// What a schedule may do with a recurrence, and with the other Funcs of its cycle.

#include "schedule/order.h"

#include <string.h>

static _Noreturn void refuse(Arena *arena, const Directive *directive, const Function *function,
                             const char *note, const char *help) {
    fail(arena, directive->where, "cannot apply %s to '%s'\n  note: %s\n  help: %s",
         directive_name(directive->kind), function->name, note, help);
}

static void check_on_recurrence(Arena *arena, const Directive *directive,
                                const Function *function) {
    switch (directive->kind) {
    case DIRECTIVE_COMPUTE_AHEAD:
        if (function->host)
            refuse(arena, directive, function, "it takes turns with another recurrence",
                   "join them in one tuple");
        break;
    case DIRECTIVE_INLINE:
    case DIRECTIVE_COMPUTE_AT:
    case DIRECTIVE_STORE_AT:
    case DIRECTIVE_HOIST_STORAGE:
    case DIRECTIVE_BOUND:
        refuse(arena, directive, function,
               "a recurrence is computed at the root, over its whole domain",
               "schedule its own loops, and its storage folds by itself; or give as_update first");
    default:
        break;
    }
}

static void check_on_ordinary_func(Plan *plan, const Directive *directive,
                                   const Function *function) {
    DirectiveKind kind = directive->kind;
    bool leaves_cycle =
        kind == DIRECTIVE_COMPUTE_AT &&
        find_function(plan, directive->where, directive->consumer.func)->cycle != function->cycle;
    if (leaves_cycle || kind == DIRECTIVE_COMPUTE_ROOT || kind == DIRECTIVE_COMPUTE_AHEAD ||
        kind == DIRECTIVE_STORE_ROOT || kind == DIRECTIVE_STORE_AT ||
        kind == DIRECTIVE_HOIST_STORAGE_ROOT || kind == DIRECTIVE_HOIST_STORAGE)
        refuse(plan->program->ir->arena, directive, function,
               "it is in the cycle of a recurrence, so it is computed a part at a time",
               "use compute_at with a loop of that recurrence, or make it a recurrence too");
}

void check_directive_in_cycle(Plan *plan, const Directive *directive, const Function *function) {
    Arena *arena = plan->program->ir->arena;
    if (directive->new_func && directive->kind == DIRECTIVE_SPECIALIZE)
        refuse(arena, directive, function, "the cycle of a recurrence has one order of loops",
               "leave out the name");
    if (directive->new_func && directive->kind != DIRECTIVE_PEEL &&
        directive->kind != DIRECTIVE_JOIN)
        refuse(arena, directive, function, "the new Func would be in the cycle of a recurrence",
               directive->kind == DIRECTIVE_RECORD ? "give record to a Func that reads it"
                                                   : "write that Func in the algorithm");
    if (function->is_recurrence)
        check_on_recurrence(arena, directive, function);
    else
        check_on_ordinary_func(plan, directive, function);
}

static void check_shared_loops(Arena *arena, const StagePlan *plan) {
    for (int v = 0; v < plan->stage->shared; v++) {
        const Loop *loop = plan->loops.items[v];
        if (loop != plan->all.items[v] || loop->kind != LOOP_SERIAL ||
            loop->variables != (VariableSet)1 << v)
            fail(arena, plan->first_directive->where,
                 "cannot change loop '%s' of %s\n  note: it takes turns with another recurrence "
                 "there\n"
                 "  help: schedule the loops inside it, or join the recurrences in one tuple",
                 plan->all.items[v]->name, plan->stage->function->name);
    }
}

static const char *free_loops_help(Plan *plan, const StagePlan *stage, ConflictList conflicts) {
    Arena *arena = plan->program->ir->arena;
    NameList names = {0};
    for (int i = stage->stage->shared; i < stage->loops.count; i++) {
        bool is_free = true;
        for (int c = 0; c < conflicts.count && is_free; c++)
            is_free =
                !may_be_disordered(plan, stage, &conflicts.items[c], i, DISORDER_CONCURRENT, NULL);
        if (is_free)
            APPEND(arena, &names, stage->loops.items[i]->name);
    }
    return names.count
               ? format(arena, "loops that carry no dependence here: %s", join_names(arena, names))
           : stage->stage->variables.count > stage->stage->shared + 1
               ? "skew an inner loop by an outer one, and exchange them to get a wavefront"
               : "leave it serial, and schedule its producers instead";
}

static void check_loop(Plan *plan, const StagePlan *stage, ConflictList conflicts, int position) {
    Ir *ir = plan->program->ir;
    const Loop *loop = stage->loops.items[position];
    const char *name = stage->stage->function->name;
    Disorder disorder = is_concurrent(loop) ? DISORDER_CONCURRENT : DISORDER_REVERSED;
    for (const Conflict *conflict = conflicts.items;
         conflict && conflict < conflicts.items + conflicts.count; conflict++) {
        ExprList witnesses;
        if (!may_be_disordered(plan, stage, conflict, position, disorder, &witnesses))
            continue;
        const char *note = show_conflict(ir, stage->stage, conflict, witnesses);
        if (disorder == DISORDER_CONCURRENT)
            fail(ir->arena, loop->kind_directive->where,
                 "cannot %s loop '%s' of %s%s\n  note: %s\n  help: %s",
                 loop->kind == LOOP_PARALLEL ? "run" : directive_name(loop->kind_directive->kind),
                 loop->name, name, loop->kind == LOOP_PARALLEL ? " in parallel" : "", note,
                 free_loops_help(plan, stage, conflicts));
        fail(ir->arena,
             stage->last_reordering ? stage->last_reordering->where : stage->stage->where,
             "cannot put the loops of %s in the order %s\n  note: %s, and '%s' would run it first\n"
             "  help: before that, skew the inner variable by the outer one, as in skew(x, t, 1)",
             name, join_names(ir->arena, loop_names(ir->arena, stage)), note, loop->name);
    }
    check_gpu_order(plan, stage, conflicts, position);
}

const bool *placed_in_cycles(Plan *plan) {
    const Program *program = plan->program;
    bool *is_placed = NEW_ARRAY(program->ir->arena, bool, program->functions.count);
    bool has_places = false;
    for (int id = 0; id < program->functions.count; id++) {
        const Function *function = program->functions.items[id];
        const Directive *place = function->cycle ? function_plan(plan, function)->compute : NULL;
        has_places |= is_placed[id] = place && place->kind == DIRECTIVE_COMPUTE_AT;
    }
    return has_places ? is_placed : NULL;
}

int level_in(Plan *plan, const StagePlan *stage, const Function *placed) {
    const Directive *place = function_plan(plan, placed)->compute;
    if (strcmp(place->consumer.func, stage->stage->function->name) != 0)
        return -1;
    // A recurrence that takes turns starts inside all the loops that it shares.
    int level = find_loop(plan, stage, place->where, place->loops.items[0]) + 1;
    return level > stage->stage->shared ? level : stage->stage->shared;
}

// A Func that is computed at a loop makes all its reads at the top of that loop's body.
static void check_places(Plan *plan, const StagePlan *stage, const Conflict *conflict) {
    Ir *ir = plan->program->ir;
    const char *name = stage->stage->function->name;
    for (int i = 0; i < conflict->through.count; i++) {
        const Directive *place = function_plan(plan, conflict->through.items[i])->compute;
        int position = level_in(plan, stage, conflict->through.items[i]) - 1;
        if (position < 0)
            continue;
        ExprList witnesses;
        if (may_be_disordered(plan, stage, conflict, position, DISORDER_TIED, &witnesses))
            fail(ir->arena, place->where,
                 "cannot compute '%s' at loop '%s' of %s\n"
                 "  note: %s, which is within one iteration of that loop\n"
                 "  help: compute it at a loop further in",
                 place->stage.func, place->loops.items[0], name,
                 show_conflict(ir, stage->stage, conflict, witnesses));
    }
}

void check_recurrence(Plan *plan, StagePlan *stage) {
    const Program *program = plan->program;
    check_shared_loops(program->ir->arena, stage);
    const bool *is_placed = placed_in_cycles(plan);
    if (!stage->first_directive && !is_placed) // order_cycles has judged the written order
        return;
    ConflictList conflicts = find_conflicts(program, stage->stage, is_placed);
    for (int i = 0; conflicts.count && stage->first_directive && i < stage->loops.count; i++)
        check_loop(plan, stage, conflicts, i);
    for (int c = 0; c < conflicts.count; c++)
        check_places(plan, stage, &conflicts.items[c]);
}

int outermost_legal_level(Plan *plan, const StagePlan *stage, const Function *function) {
    const Program *program = plan->program;
    bool *is_kept = NEW_ARRAY(program->ir->arena, bool, program->functions.count), is_read = false;
    is_kept[function->id] = true;
    Iteration reader = any_iteration(program->ir, stage->stage);
    CycleReads reads = find_cycle_reads(program, &reader, function->cycle, is_kept);
    for (int i = 0; i < reads.count; i++)
        is_read |= reads.items[i].through.count > 0;
    if (!is_read)
        return -1;
    ConflictList conflicts = find_conflicts(program, stage->stage, is_kept);
    int level = stage->stage->shared > 1 ? stage->stage->shared : 1;
    for (int c = 0; c < conflicts.count; c++)
        while (conflicts.items[c].through.count && level < stage->loops.count &&
               may_be_disordered(plan, stage, &conflicts.items[c], level - 1, DISORDER_TIED, NULL))
            level++;
    return level;
}
