// Carries out compute_ahead: those Funcs come first, and a run may skip either them or the rest.
//
//     allocate packed:
//       if phase != PHASE_REST: compute packed
//       if phase != PHASE_AHEAD: compute everything else

#include "lower/nest/tree.h"

static void check_producers(Lowering *lw, const Function *ahead, const Function *function,
                            const Map *at_root, Map *seen) {
    Arena *arena = lw->ir->arena;
    FunctionList producers = producers_of(lw->program, function);
    for (int i = 0; i < producers.count; i++) {
        const Function *producer = producers.items[i];
        if (is_ahead(lw->plan, producer) || !map_add(arena, seen, producer))
            continue;
        if (map_get(at_root, producer) || producer->host)
            fail(arena, function_plan(lw->plan, ahead)->compute->where,
                 "cannot compute '%s' ahead\n  note: it needs '%s', which every run computes\n"
                 "  help: %s",
                 ahead->name, producer->name,
                 producer->role == SCH_ROLE_INTERMEDIATE
                     ? format(arena, "compute '%s' ahead too, or inside '%s'", producer->name,
                              ahead->name)
                     : "use compute_root");
        check_producers(lw, ahead, producer, at_root, seen);
    }
}

static void check_memory(Lowering *lw, const Function *function) {
    const Directive *memory = function_plan(lw->plan, function)->memory;
    if (memory && memory->memory != SCH_MEMORY_HEAP)
        fail(lw->ir->arena, memory->where,
             "cannot store '%s' on the stack or in registers\n"
             "  note: it is computed ahead, so it outlives the run\n  help: leave out store_in",
             function->name);
}

FunctionList order_ahead_funcs(Lowering *lw, FunctionList at_root) {
    Arena *arena = lw->ir->arena;
    FunctionList ordered = {0};
    Map is_at_root = {0}, seen = {0};
    for (int i = 0; i < at_root.count; i++) {
        map_add(arena, &is_at_root, at_root.items[i]);
        if (!is_ahead(lw->plan, at_root.items[i]))
            APPEND(arena, &ordered, at_root.items[i]);
    }
    for (int i = 0; i < at_root.count; i++) {
        const Function *function = at_root.items[i];
        if (!is_ahead(lw->plan, function))
            continue;
        check_producers(lw, function, function, &is_at_root, &seen);
        check_memory(lw, function);
        APPEND(arena, &ordered, function);
    }
    return ordered;
}

const Expr *phase_is_not(Lowering *lw, Phase phase) {
    const Expr *slot = slot_symbol(lw->ir, lw->program->slot_count, "phase", TYPE_INDEX,
                                   (Interval){0, PHASE_COUNT - 1});
    return make_binary(lw->ir, OP_NE, slot, index_constant(lw->ir, phase));
}

static void note_slot(Lowering *lw, int slot, Where where) {
    AheadLayout *layout = &lw->ahead;
    for (int i = 0; i < layout->slot_count; i++)
        if (layout->slots[i] == slot)
            return;
    if (layout->slot_count == MAX_AHEAD_SLOTS)
        fail(lw->ir->arena, where,
             "what is computed ahead depends on more than %d sizes, parameters and bounds\n"
             "  help: fix some sizes, or compute less ahead",
             MAX_AHEAD_SLOTS);
    layout->slots[layout->slot_count++] = slot;
}

static void note_arguments(Lowering *lw, const Expr *e, Map *seen, Where where) {
    ExprList symbols = {0};
    collect(lw->ir, without_lets(lw, e), OP_SYMBOL, seen, &symbols);
    for (int i = 0; i < symbols.count; i++)
        if (symbols.items[i]->symbol->kind == SYMBOL_ARGUMENT)
            note_slot(lw, symbols.items[i]->symbol->slot, where);
}

// `ahead` is the compute_ahead that `s` lies in, or NULL.
static void note_dependencies(Lowering *lw, const Stmt *s, const Directive *ahead, Map *seen) {
    if (s->kind == STMT_STAGE && !ahead) {
        const Stage *stage = s->stage.plan->stage;
        if (!is_ahead(lw->plan, stage->function))
            return;
        ahead = function_plan(lw->plan, stage->function)->compute;
        note_arguments(lw, stage_region(s->stage.domain->regions, stage).is_live, seen,
                       ahead->where);
    }
    bool counts = ahead || (s->kind == STMT_ALLOCATE && s->allocation.is_ahead);
    for (int i = 0; counts && i < s->expr_count; i++)
        note_arguments(lw, s->exprs[i], seen, ahead ? ahead->where : s->where);
    for (int i = 0; i < s->child_count; i++)
        note_dependencies(lw, s->children[i], ahead, seen);
}

// Whether there are inputs to what is computed ahead, and they are all const.
static bool has_only_const_inputs(Lowering *lw) {
    const bool *is_used = functions_in_phase(lw->plan, true, true);
    bool has_any = false;
    for (int id = 0; id < lw->program->functions.count; id++) {
        const Function *function = lw->program->functions.items[id];
        if (is_used[id] && function->role == SCH_ROLE_INPUT && !function->is_const)
            return false;
        has_any |= is_used[id] && function->is_const;
    }
    return has_any;
}

// A run may use prepared values only if these arguments are as they were.
const Stmt *note_ahead_arguments(Lowering *lw, const Stmt *s) {
    note_dependencies(lw, s, NULL, &(Map){0});
    lw->ahead.is_constant = has_only_const_inputs(lw);
    return s;
}
