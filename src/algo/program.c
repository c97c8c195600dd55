#include "algo/program.h"

Function *add_function(Program *program, Function shape, const Function *next) {
    Arena *arena = program->ir->arena;
    Function *function = COPY_ARRAY(arena, Function, &shape, 1);
    function->id = program->functions.count;
    APPEND(arena, &program->functions, function);
    map_put_name(arena, &program->functions_by_name, function->name, function);

    APPEND(arena, &program->order, function);
    Function **at = &LAST(program->order);
    for (bool placed = !next; !placed; at--) {
        placed = at[-1] == next;
        at[0] = at[-1];
        at[-1] = function;
    }
    return function;
}

void add_member(Program *program, Function *function, const char *name, Type type) {
    Buffer buffer = {.name = name,
                     .type = type,
                     .is_input = function->role == SCH_ROLE_INPUT,
                     .func = function->id,
                     .member = function->members.count,
                     .address_slot = -1};
    if (function->role != SCH_ROLE_INTERMEDIATE) {
        buffer.address_slot = program->slot_count;
        program->slot_count = stride_slot(buffer.address_slot, function->rank);
    }
    APPEND(program->ir->arena, &function->members, make_buffer(program->ir, buffer));
}

Stage *add_stage(Program *program, Function *function, Stage shape) {
    Stage *stage = COPY_ARRAY(program->ir->arena, Stage, &shape, 1);
    stage->function = function;
    stage->update = function->stages.count - (function->role != SCH_ROLE_STATE);
    APPEND(program->ir->arena, &function->stages, stage);
    return stage;
}

Stage *add_copy_stage(Program *program, Function *to, const Function *from, NameList variables,
                      Where where) {
    Ir *ir = program->ir;
    Stage copy = {.where = where, .footprint = to->required};
    for (int d = 0; d < variables.count; d++) {
        APPEND(ir->arena, &copy.indices, stage_variable(ir, variables.items[d]));
        APPEND(ir->arena, &copy.variables, (Variable){.symbol = LAST(copy.indices), .position = d});
    }
    for (int k = 0; k < from->members.count; k++)
        APPEND(ir->arena, &copy.values,
               make_load(ir, from->members.items[k], copy.indices.items, copy.indices.count));
    return add_stage(program, to, copy);
}

const Expr *stage_variable(Ir *ir, const char *name) {
    return make_variable(ir, name, 1, interval_of_type(TYPE_INDEX));
}

const Expr *slot_symbol(Ir *ir, int slot, const char *name, Type type, Interval range) {
    return make_symbol(
        ir, type, (Symbol){.name = name, .kind = SYMBOL_ARGUMENT, .slot = slot, .range = range});
}

const Expr *new_argument(Program *program, const char *name, Type type, Interval range) {
    return slot_symbol(program->ir, program->slot_count++, name, type, range);
}

const char *stage_name(Arena *arena, const Stage *stage) {
    return stage->update == SCH_PURE
               ? stage->function->name
               : format(arena, "%s.update(%d)", stage->function->name, stage->update);
}

ExprList stage_exprs(Ir *ir, const Stage *stage) {
    ExprList all = {0};
    for (int v = 0; v < stage->variables.count; v++) {
        const Range *range = &stage->variables.items[v].range;
        if (range->begin) {
            APPEND(ir->arena, &all, range->begin);
            APPEND(ir->arena, &all, range->end);
        }
    }
    for (int i = 0; i < stage->guards.count; i++)
        APPEND(ir->arena, &all, stage->guards.items[i]);
    if (stage->condition)
        APPEND(ir->arena, &all, stage->condition);
    for (int d = 0; d < stage->indices.count; d++)
        APPEND(ir->arena, &all, stage->indices.items[d]);
    for (int k = 0; k < stage->values.count; k++)
        APPEND(ir->arena, &all, stage->values.items[k]);
    return all;
}

ExprList collect_in_stage(Ir *ir, const Stage *stage, Op op, Map *seen) {
    ExprList all = stage_exprs(ir, stage), found = {0};
    for (int i = 0; i < all.count; i++)
        collect(ir, all.items[i], op, seen, &found);
    return found;
}

ReadList stage_reads(Ir *ir, const Stage *stage) {
    ExprList all = stage_exprs(ir, stage);
    Map seen = {0};
    ReadList found = {0};
    for (int i = 0; i < all.count; i++)
        collect_reads(ir, all.items[i], &seen, &found);
    return found;
}

bool keeps_to_its_point(Ir *ir, const Function *function) {
    for (int k = 0; k < function->stages.count; k++) {
        const Stage *stage = function->stages.items[k];
        ExprList loads = stage_loads(ir, stage);
        for (int d = 0; d < function->rank; d++) {
            if (stage->variables.count <= d || stage->variables.items[d].position != d)
                return false;
            for (int i = 0; i < loads.count; i++)
                if (loads.items[i]->buffer->func == function->id &&
                    loads.items[i]->args[d] != stage->indices.items[d])
                    return false;
        }
    }
    return true;
}

const Expr *reduced_term(Ir *ir, const Stage *update) {
    const Function *function = update->function;
    const Expr *value = update->values.items[0];
    if (function->members.count > 1 || !is_integer(value->type) ||
        (value->op != OP_ADD && value->op != OP_MIN && value->op != OP_MAX))
        return NULL;
    const Expr *old =
        make_load(ir, function->members.items[0], update->indices.items, function->rank);
    const Expr *term = value->args[value->args[0] == old];
    Map inside = {0};
    collect(ir, term, OP_LOAD, &inside, &(ExprList){0});
    return value->args[value->args[0] != old] == old && !map_get(&inside, old) ? term : NULL;
}

ExprList stage_loads(Ir *ir, const Stage *stage) {
    return collect_in_stage(ir, stage, OP_LOAD, &(Map){0});
}

void rewrite_stage(Rewriter *rewriter, Stage *stage) {
    for (int v = 0; v < stage->variables.count; v++) {
        Range *range = &stage->variables.items[v].range;
        if (range->begin) {
            range->begin = rewrite(rewriter, range->begin);
            range->end = rewrite(rewriter, range->end);
        }
    }
    for (int i = 0; i < stage->guards.count; i++)
        stage->guards.items[i] = rewrite(rewriter, stage->guards.items[i]);
    if (stage->condition)
        stage->condition = rewrite(rewriter, stage->condition);
    for (int d = 0; d < stage->indices.count; d++)
        stage->indices.items[d] = rewrite(rewriter, stage->indices.items[d]);
    for (int k = 0; k < stage->values.count; k++)
        stage->values.items[k] = rewrite(rewriter, stage->values.items[k]);
}

const Expr *callers_stride(Ir *ir, const Buffer *buffer, int rank, int d) {
    Symbol stride = {.name = format(ir->arena, "%s.stride%d", buffer->name, d),
                     .kind = SYMBOL_ARGUMENT,
                     .slot = stride_slot(buffer->address_slot, d),
                     .is_stride = true,
                     .range = interval_of_type(TYPE_INDEX)};
    return d == rank - 1 ? make_constant(ir, TYPE_INDEX, 1) : make_symbol(ir, TYPE_INDEX, stride);
}
