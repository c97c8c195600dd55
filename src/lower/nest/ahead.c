#include "lower/nest/ahead.h"

static void check_producers(Lowering *lw, const Function *ahead, const Function *function,
                            const Map *at_root, Map *seen) {
    Arena *arena = lw->ir->arena;
    for (int k = 0; k < function->stages.count; k++) {
        ExprList loads = stage_loads(lw->ir, function->stages.items[k]);
        for (int i = 0; i < loads.count; i++) {
            const Function *producer = loaded_function(lw->program, loads.items[i]);
            if (is_ahead(lw->plan, producer) || !map_add(arena, seen, producer))
                continue;
            if (map_get(at_root, producer))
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
}

static void check_memory(Lowering *lw, const Function *function) {
    const Directive *memory = function_plan(lw->plan, function)->memory;
    if (memory && memory->memory != SCH_MEMORY_HEAP)
        fail(lw->ir->arena, memory->where,
             "cannot store '%s' on the stack or in registers\n"
             "  note: it is computed ahead, so it outlives the run\n  help: leave out store_in",
             function->name);
}

Site order_ahead_funcs(Lowering *lw, const Site *root) {
    Arena *arena = lw->ir->arena;
    Site ordered = *root;
    ordered.computed = (FunctionList){0};
    Map at_root = {0}, seen = {0};
    for (int i = 0; i < root->computed.count; i++) {
        map_add(arena, &at_root, root->computed.items[i]);
        if (!is_ahead(lw->plan, root->computed.items[i]))
            APPEND(arena, &ordered.computed, root->computed.items[i]);
    }
    for (int i = 0; i < root->computed.count; i++) {
        const Function *function = root->computed.items[i];
        if (!is_ahead(lw->plan, function))
            continue;
        check_producers(lw, function, function, &at_root, &seen);
        check_memory(lw, function);
        APPEND(arena, &ordered.computed, function);
    }
    return ordered;
}

static const Expr *phase_is_not(Lowering *lw, Phase phase) {
    const Expr *slot = slot_symbol(lw->ir, lw->program->slot_count, "phase", TYPE_INDEX,
                                   (Interval){0, PHASE_COUNT - 1});
    return make_binary(lw->ir, OP_NE, slot, index_constant(lw->ir, phase));
}

const Expr *is_computed_in_run(Lowering *lw, const Function *function) {
    return is_ahead(lw->plan, function) ? phase_is_not(lw, PHASE_REST) : make_bool(lw->ir, true);
}

const Stmt *join_phases(Lowering *lw, const Function *function, const Stmt *own,
                        const Function *next, const Stmt *rest) {
    if (!next || !is_ahead(lw->plan, next))
        rest = make_if(lw->ir, phase_is_not(lw, PHASE_AHEAD), rest, &empty_stmt);
    return make_pair(lw->ir, make_if(lw->ir, is_computed_in_run(lw, function), own, &empty_stmt),
                     rest);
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

static void collect_symbols(Regions *regions, const Stmt *s, bool looks_inside, Map *seen,
                            ExprList *symbols) {
    for (int i = 0; i < s->expr_count; i++)
        collect(regions->lw->ir, rewrite(&regions->let_values, s->exprs[i]), OP_SYMBOL, seen,
                symbols);
    for (int i = 0; looks_inside && i < s->child_count; i++)
        collect_symbols(regions, s->children[i], true, seen, symbols);
}

const Stmt *note_dependencies(Regions *regions, const Stmt *allocation, const Stmt *own) {
    Map seen = {0};
    ExprList symbols = {0};
    collect_symbols(regions, allocation, false, &seen, &symbols);
    collect_symbols(regions, own, true, &seen, &symbols);
    for (int i = 0; i < symbols.count; i++)
        if (symbols.items[i]->symbol->kind == SYMBOL_ARGUMENT)
            note_slot(regions->lw, symbols.items[i]->symbol->slot, allocation->where);
    return allocation;
}
