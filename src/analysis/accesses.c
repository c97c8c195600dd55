#include "analysis/accesses.h"

ExprList loads_in(Ir *ir, const Expr *e) {
    ExprList loads = {0};
    collect(ir, e, OP_LOAD, &(Map){0}, &loads);
    return loads;
}

static ExprList those_of(Ir *ir, ExprList loads, const Function *function) {
    ExprList kept = {0};
    for (int i = 0; i < loads.count; i++)
        if (loads.items[i]->buffer->func == function->id)
            APPEND(ir->arena, &kept, loads.items[i]);
    return kept;
}

bool reads_function(Ir *ir, const Expr *e, const Function *function) {
    return those_of(ir, loads_in(ir, e), function).count > 0;
}

ExprList stage_loads_of(Ir *ir, const Stage *stage, const Function *function) {
    return those_of(ir, stage_loads(ir, stage), function);
}

bool only_reads_its_target(Ir *ir, const Stage *stage) {
    ExprList loads = stage_loads_of(ir, stage, stage->function);
    for (int i = 0; i < loads.count; i++)
        if (loads.items[i] != stage_target(ir, stage, loads.items[i]->buffer->member))
            return false;
    return true;
}

bool has_call_or_trace(Ir *ir, const Expr *e) {
    ExprList found = {0};
    collect(ir, e, OP_CALL, &(Map){0}, &found);
    collect(ir, e, OP_TRACE, &(Map){0}, &found);
    return found.count > 0;
}

bool stage_has_effects(Ir *ir, const Stage *stage) {
    return collect_in_stage(ir, stage, OP_CALL, &(Map){0}).count ||
           collect_in_stage(ir, stage, OP_TRACE, &(Map){0}).count;
}

FunctionList producers_of(const Program *program, const Function *function) {
    Arena *arena = program->ir->arena;
    FunctionList producers = {0};
    Map seen = {0};
    for (int k = 0; k < function->stages.count; k++) {
        ExprList loads = stage_loads(program->ir, function->stages.items[k]);
        for (int i = 0; i < loads.count; i++) {
            const Function *producer = loaded_function(program, loads.items[i]);
            if (producer != function && map_add(arena, &seen, producer))
                APPEND(arena, &producers, producer);
        }
    }
    return producers;
}

VariableSet reduction_variables(const Stage *stage) {
    VariableSet set = 0;
    for (int v = 0; v < stage->variables.count; v++)
        set |= (VariableSet)(stage->variables.items[v].position < 0) << v;
    return set;
}

VariableSet variables_in(Ir *ir, const Stage *stage, const Expr *e) {
    VariableSet set = 0;
    for (int v = 0; v < stage->variables.count; v++)
        set |= (VariableSet)uses(ir, e, stage->variables.items[v].symbol) << v;
    return set;
}

VariableSet addressing_variables(Ir *ir, const Stage *stage) {
    VariableSet set = 0;
    for (int d = 0; d < stage->indices.count; d++)
        set |= variables_in(ir, stage, stage->indices.items[d]);
    return set;
}

const Expr *stage_target(Ir *ir, const Stage *stage, int member) {
    return make_load(ir, stage->function->members.items[member], stage->indices.items,
                     stage->indices.count);
}

BoundsQuery stage_query(Ir *ir, const Stage *stage, const Bounds *variables, int count) {
    const Expr **symbols = NEW_ARRAY(ir->arena, const Expr *, count);
    for (int v = 0; v < count; v++)
        symbols[v] = stage->variables.items[v].symbol;
    return bounds_query(ir, symbols, variables, count);
}
