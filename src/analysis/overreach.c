// Finds each Func's box in terms of sizes and parameters, from the outputs back to the inputs, and
// so the reads that may leave a caller's buffer or a table.

#include "analysis/guards.h"

enum { LARGEST_BOUND = 200 };

typedef struct Box {
    Bounds dims[SCH_MAX_RANK];
    bool has_points;
} Box;

static const Expr *widen_end(const Facts *facts, Op op, const Expr *have, const Expr *more) {
    const Expr *end = have && more ? make_binary(facts->ir, op, have, more) : NULL;
    return end && end->size <= LARGEST_BOUND ? end : NULL;
}

static void include(const Facts *facts, Box *box, const Box *more, int rank) {
    for (int d = 0; d < rank; d++) {
        Bounds have = (box->has_points ? box : more)->dims[d];
        box->dims[d].lo = widen_end(facts, OP_MIN, have.lo, more->dims[d].lo);
        box->dims[d].hi = widen_end(facts, OP_MAX, have.hi, more->dims[d].hi);
    }
    box->has_points = true;
}

static Box box_of(Ir *ir, const Range *window, int rank) {
    Box box = {.has_points = true};
    for (int d = 0; d < rank; d++) {
        box.dims[d].lo = fold(ir, window[d].begin);
        box.dims[d].hi = index_offset(ir, fold(ir, window[d].end), -1);
    }
    return box;
}

static Box window_box(Ir *ir, const Function *function) {
    return box_of(ir, function->window, function->rank);
}

static bool is_within(const Facts *facts, const Box *inner, const Box *outer, int rank) {
    for (int d = 0; d < rank; d++)
        if (!inner->dims[d].lo || !inner->dims[d].hi ||
            !prove_at_most(facts, outer->dims[d].lo, inner->dims[d].lo) ||
            !prove_at_most(facts, inner->dims[d].hi, outer->dims[d].hi))
            return false;
    return true;
}

static void visit_stage(const Program *program, Overreach *result, const Stage *stage, Box *boxes) {
    Ir *ir = program->ir;
    Bounds *spans = NEW_ARRAY(ir->arena, Bounds, stage->variables.count);
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        if (variable->position >= 0) {
            spans[v] = boxes[stage->function->id].dims[variable->position];
            continue;
        }
        BoundsQuery earlier = stage_query(ir, stage, spans, v);
        spans[v].lo = bounds_of(&earlier, fold(ir, variable->range.begin), NULL).lo;
        spans[v].hi =
            bounds_of(&earlier, index_offset(ir, fold(ir, variable->range.end), -1), NULL).hi;
    }
    BoundsQuery query = stage_query(ir, stage, spans, stage->variables.count);
    ExprList loads = stage_loads(ir, stage);
    for (int i = 0; i < loads.count; i++) {
        const Expr *load = loads.items[i];
        const Function *source = loaded_function(program, load);
        Box read = {.has_points = true};
        for (int d = 0; d < load->count; d++)
            read.dims[d] = bounds_of(&query, fold(ir, load->args[d]), NULL);
        bool is_callers = source->role == SCH_ROLE_INPUT || source->role == SCH_ROLE_STATE;
        if (!is_callers)
            include(&result->facts, &boxes[source->id], &read, source->rank);
        if (!is_callers && !source->table_window)
            continue;
        Box window = box_of(ir, is_callers ? source->window : source->table_window, source->rank);
        if (!is_within(&result->facts, &read, &window, source->rank))
            map_add(ir->arena, &result->unsafe, load);
    }
}

// A run that has nothing to write returns at once, so a lone output is never empty.
static void assume_entry_checks(const Program *program, Facts *facts) {
    const Function *written = NULL;
    int count = 0;
    for (int i = 0; i < program->requirements.count; i++)
        assume(facts, fold(facts->ir, program->requirements.items[i]));
    for (int id = 0; id < program->functions.count; id++) {
        const Function *function = program->functions.items[id];
        count += function->role == SCH_ROLE_OUTPUT || function->role == SCH_ROLE_STATE;
        written = function->role == SCH_ROLE_OUTPUT ? function : written;
    }
    Box window = written && count == 1 ? window_box(facts->ir, written) : (Box){0};
    for (int d = 0; window.has_points && d < written->rank; d++)
        assume_nonnegative(facts, index_sub(facts->ir, window.dims[d].hi, window.dims[d].lo));
}

Overreach find_overreach(const Program *program) {
    Ir *ir = program->ir;
    Overreach result = {.facts.ir = ir};
    assume_entry_checks(program, &result.facts);
    Box *boxes = NEW_ARRAY(ir->arena, Box, program->functions.count);
    for (int i = program->order.count; i-- > 0;) {
        const Function *function = program->order.items[i];
        if (function->role == SCH_ROLE_OUTPUT || function->role == SCH_ROLE_STATE) {
            Box window = window_box(ir, function);
            include(&result.facts, &boxes[function->id], &window, function->rank);
        }
        for (int k = function->stages.count; function->is_needed && k-- > 0;)
            visit_stage(program, &result, function->stages.items[k], boxes);
    }
    // State and recurrences are computed whatever is read of them.
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        bool shrinks = function->role != SCH_ROLE_STATE && !function->is_recurrence;
        for (int k = 0; shrinks && k < function->stages.count; k++) {
            ExprList loads = stage_loads(ir, function->stages.items[k]);
            for (int j = 0; j < loads.count; j++)
                if (map_get(&result.unsafe, loads.items[j]) ||
                    map_get(&result.unsafe, loaded_function(program, loads.items[j])))
                    map_add(ir->arena, &result.unsafe, function);
        }
    }
    return result;
}
