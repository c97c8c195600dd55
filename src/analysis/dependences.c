#include "analysis/dependences.h"

// Whether different values of the `unknown` variables always give `index` different values, the
// others being fixed: it is linear in them, and each step outweighs all the smaller ones together.
static bool tells_apart(Ir *ir, const Stage *stage, const Expr *index, VariableSet unknown) {
    Wide reach = 0;
    while (unknown) {
        int smallest = -1;
        Wide step = 0;
        for (int v = 0; v < stage->variables.count; v++) {
            int64_t coefficient;
            const Expr *rest;
            if (!(unknown >> v & 1))
                continue;
            if (!split_linear(ir, index, stage->variables.items[v].symbol, &coefficient, &rest))
                return false;
            Wide size = coefficient < 0 ? -(Wide)coefficient : coefficient;
            if (smallest < 0 || size < step) {
                smallest = v;
                step = size;
            }
        }
        if (step <= reach)
            return false;
        const Variable *variable = &stage->variables.items[smallest];
        unknown &= ~((VariableSet)1 << smallest);
        if (unknown && is_dependent(variable))
            return false;
        const Expr *extent =
            index_sub(ir, fold(ir, variable->range.end), fold(ir, variable->range.begin));
        reach += step * wide_max(extent->range.hi - 1, 0);
    }
    return true;
}

static VariableSet find_ordered_variables(Ir *ir, const Stage *stage) {
    ExprList own_reads = stage_loads_of(ir, stage, stage->function);
    VariableSet ordered = reduction_variables(stage);
    for (VariableSet before = 0; ordered != before;) {
        before = ordered;
        for (int d = 0; d < stage->indices.count; d++) {
            const Expr *index = fold(ir, stage->indices.items[d]);
            bool is_shared = !reads_function(ir, index, stage->function);
            for (int i = 0; i < own_reads.count; i++)
                is_shared &= fold(ir, own_reads.items[i]->args[d]) == index;
            VariableSet unknown = variables_in(ir, stage, index) & ordered;
            if (is_shared && tells_apart(ir, stage, index, unknown))
                ordered &= ~unknown;
        }
    }
    return ordered;
}

// For a node whose operand at `position` holds the old value.
static Op merge_of(const Expr *value, int position) {
    switch (value->op) {
    case OP_ADD:
    case OP_MUL:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
        return value->op;
    case OP_MIN:
    case OP_MAX: // with the old value first, a NaN term would discard it
        return position == 1 || !is_float(value->type) ? value->op : OP_CONSTANT;
    case OP_SUB:
        return position == 0 ? OP_ADD : OP_CONSTANT;
    case OP_FMA:
        return position == 2 ? OP_ADD : OP_CONSTANT;
    default:
        return OP_CONSTANT;
    }
}

// The operator with which `value` folds a new term into `old`, or OP_CONSTANT if it does not. There
// may be several terms, as in f() + a(k) + 3.
static Op find_merge(Ir *ir, const Stage *stage, const Expr *value, const Expr *old) {
    int position = -1;
    for (int i = 0; i < value->count; i++) {
        if (!reads_function(ir, value->args[i], stage->function))
            continue;
        if (position >= 0)
            return OP_CONSTANT;
        position = i;
    }
    Op op = position < 0 ? OP_CONSTANT : merge_of(value, position);
    const Expr *inner = op == OP_CONSTANT ? old : value->args[position];
    return inner == old || find_merge(ir, stage, inner, old) == op ? op : OP_CONSTANT;
}

static bool only_values_read_itself(Ir *ir, const Stage *stage) {
    bool is_read = stage->condition && reads_function(ir, stage->condition, stage->function);
    for (int d = 0; d < stage->indices.count; d++)
        is_read |= reads_function(ir, stage->indices.items[d], stage->function);
    return !is_read;
}

static const Op *find_merges(Ir *ir, const Stage *stage) {
    if (!only_values_read_itself(ir, stage))
        return NULL;
    Op *merges = NEW_ARRAY(ir->arena, Op, stage->values.count);
    for (int k = 0; k < stage->values.count; k++) {
        merges[k] = find_merge(ir, stage, stage->values.items[k], stage_target(ir, stage, k));
        if (merges[k] == OP_CONSTANT)
            return NULL;
    }
    return merges;
}

static Op find_selection(Ir *ir, const Stage *stage) {
    ExprList values = stage->values;
    const Expr *wins = values.items[0]->op == OP_SELECT ? values.items[0]->args[0] : NULL;
    if (!wins || wins->op != OP_LT || !only_values_read_itself(ir, stage))
        return OP_CONSTANT;
    for (int k = 0; k < values.count; k++)
        if (values.items[k]->op != OP_SELECT || values.items[k]->args[0] != wins ||
            values.items[k]->args[2] != stage_target(ir, stage, k) ||
            reads_function(ir, values.items[k]->args[1], stage->function))
            return OP_CONSTANT;
    const Expr *term = values.items[0]->args[1], *old = stage_target(ir, stage, 0);
    return wins->args[0] == term && wins->args[1] == old   ? OP_MIN
           : wins->args[0] == old && wins->args[1] == term ? OP_MAX
                                                           : OP_CONSTANT;
}

Dependences find_dependences(Ir *ir, const Stage *stage) {
    if (stage->update == SCH_PURE || stage->function->is_recurrence)
        return (Dependences){.selection = OP_CONSTANT};
    return (Dependences){find_ordered_variables(ir, stage), find_merges(ir, stage),
                         find_selection(ir, stage)};
}
