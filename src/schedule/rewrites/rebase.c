// rebase: makes a reduction variable count from the start of its window, so that its range is the
// same at every point. The terms keep their order, so no value changes.
//
//     for j in y..y + 5: f(y) += a(j)                  =>    for j in 0..5: f(y) += a(y + j)
//     for j in max(y - 2, 0)..y + 3: f(y) += a(j)      =>    for j in 0..5: if y + j >= 2: ...

#include "algo/translate.h"
#include "schedule/rewrites/limits.h"

// The operands of a chain of `op`, which a clipped end is.
static void list_ends(Ir *ir, const Expr *e, Op op, ExprList *ends) {
    if (e->op != op) {
        APPEND(ir->arena, ends, e);
        return;
    }
    list_ends(ir, e->args[0], op, ends);
    list_ends(ir, e->args[1], op, ends);
}

Range moving_window(Ir *ir, const Stage *stage, int v) {
    const Variable *variable = &with_limits_in_range(ir, stage, v).variables.items[v];
    if (!is_dependent(variable) || (variable->range.begin->flags | variable->range.end->flags) &
                                       (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX))
        return (Range){0};
    ExprList begins = {0}, ends = {0};
    list_ends(ir, fold(ir, variable->range.begin), OP_MAX, &begins);
    list_ends(ir, fold(ir, variable->range.end), OP_MIN, &ends);
    Range still = {0};
    for (int i = 0; i < begins.count; i++) {
        for (int k = 0; k < ends.count; k++) {
            if (index_sub(ir, ends.items[k], begins.items[i])->flags & HAS_VARIABLE)
                continue;
            if (begins.items[i]->flags & HAS_VARIABLE)
                return (Range){begins.items[i], ends.items[k]};
            still = (Range){begins.items[i], ends.items[k]};
        }
    }
    return still;
}

Hazard why_not_rebased(Plan *plan, Stage *stage, int v) {
    Ir *ir = plan->program->ir;
    const Function *function = stage->function;
    if (stage_plan(plan, stage)->first_directive || stage->guards.count || stage->is_derived)
        return (Hazard){"its loops have been changed", "give rebase first"};
    if (function->cycle || function->role == SCH_ROLE_STATE || !keeps_to_its_point(ir, function) ||
        !moving_window(ir, stage, v).begin)
        return (Hazard){"that is not a window that moves with the point, or that the point clips",
                        "name a variable such as j in y..y + 5, or in max(y - 2, 0)..y + 3"};
    if (function->reaches_check || function->is_pinned)
        return (Hazard){"it has a checked", "check the value in a Func of its own"};
    for (int later = v + 1; later < stage->variables.count; later++) {
        Range range = stage->variables.items[later].range;
        const Expr *symbol = stage->variables.items[v].symbol;
        if (uses(ir, range.begin, symbol) || uses(ir, range.end, symbol))
            return (Hazard){"another range depends on it", "write the window with offsets"};
    }
    return (Hazard){0};
}

typedef struct Rebaser {
    Rewriter rewriter;
    const Function *function;
    const Expr *is_inside; // or NULL, if the window is never clipped
} Rebaser;

static const Expr *both(Ir *ir, const Expr *a, const Expr *b) {
    return a && b ? raw_binary(ir, OP_AND, a, b) : a ? a : b;
}

// Beyond the clipped range, no load has been checked.
static const Expr *guard_load(Rewriter *rewriter, const Expr *e) {
    const Rebaser *rebaser = (const Rebaser *)rewriter;
    Ir *ir = rewriter->ir;
    const Expr *load = e->op == OP_GUARDED ? e->args[1] : e, *indices[SCH_MAX_RANK];
    if (!rebaser->is_inside || load->op != OP_LOAD || load->buffer->func == rebaser->function->id)
        return NULL;
    for (int d = 0; d < load->count; d++)
        indices[d] = rewrite(rewriter, load->args[d]);
    const Expr *guard =
        both(ir, rebaser->is_inside, e == load ? NULL : rewrite(rewriter, e->args[0]));
    const Expr *args[] = {guard, make_load(ir, load->buffer, indices, load->count)};
    return make_raw(ir, OP_GUARDED, load->type, args, COUNT(args));
}

// That `position` is within the ends that the window lacks; or NULL.
static const Expr *within_clips(Ir *ir, Range range, Range window, const Expr *position) {
    ExprList begins = {0}, ends = {0};
    list_ends(ir, fold(ir, range.begin), OP_MAX, &begins);
    list_ends(ir, fold(ir, range.end), OP_MIN, &ends);
    const Expr *is_inside = NULL;
    for (int i = 0; i < begins.count; i++)
        if (begins.items[i] != window.begin)
            is_inside = both(ir, is_inside, raw_binary(ir, OP_LE, begins.items[i], position));
    for (int i = 0; i < ends.count; i++)
        if (ends.items[i] != window.end)
            is_inside = both(ir, is_inside, raw_binary(ir, OP_LT, position, ends.items[i]));
    return is_inside;
}

// The offsets in the window that the clips leave to some point of the Func. A length that is known
// only at run time may be far more than the data has, and must then cost nothing.
static Range reachable_offsets(Ir *ir, const Stage *stage, Range range, Range window) {
    Range offsets = {index_constant(ir, 0), index_sub(ir, window.end, window.begin)};
    const Bounds *box = stage->function->stages.items[0]->footprint.bounds;
    if (!box || is_constant(offsets.end))
        return offsets;
    BoundsQuery query = stage_query(ir, stage, box, stage->function->rank);
    for (int is_end = 0; is_end < 2; is_end++) {
        ExprList clips = {0};
        list_ends(ir, fold(ir, is_end ? range.end : range.begin), is_end ? OP_MIN : OP_MAX, &clips);
        for (int i = 0; i < clips.count; i++) {
            const Expr *offset = index_sub(ir, clips.items[i], window.begin);
            if (variables_in(ir, stage, offset) & reduction_variables(stage))
                continue;
            Bounds bounds = bounds_of(&query, offset, NULL);
            if (is_end && bounds.hi)
                offsets.end = index_min(ir, offsets.end, bounds.hi);
            else if (!is_end && bounds.lo)
                offsets.begin = index_max(ir, offsets.begin, bounds.lo);
        }
    }
    return offsets;
}

// A clipped window may be empty at every point. Once its ranges are fixed, the stage has iterations
// even so.
static void renew_footprint(Ir *ir, Stage *stage, int rebased) {
    bool is_fixed = true;
    for (int v = 0; v < stage->variables.count; v++)
        is_fixed &= !is_dependent(&stage->variables.items[v]);
    Region whole = stage->function->stages.items[0]->footprint;
    Bounds *bounds = COPY_ARRAY(ir->arena, Bounds, stage->footprint.bounds, stage->variables.count);
    for (int v = 0; v < stage->variables.count; v++) {
        Range range = stage->variables.items[v].range;
        if (v < stage->function->rank) {
            bounds[v] = is_fixed ? whole.bounds[v] : bounds[v];
        } else if (is_fixed || v == rebased) {
            bounds[v] = (Bounds){fold(ir, range.begin), index_offset(ir, fold(ir, range.end), -1)};
            whole.is_live = make_binary(ir, OP_AND, whole.is_live,
                                        make_binary(ir, OP_LE, bounds[v].lo, bounds[v].hi));
        }
    }
    stage->footprint.bounds = bounds;
    stage->footprint.is_live = is_fixed ? whole.is_live : stage->footprint.is_live;
}

void apply_rebase(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Stage *stage = find_stage(plan, directive->where, directive->stage);
    int v = find_loop(plan, stage_plan(plan, stage), directive->where, directive->loops.items[0]);
    Hazard obstacle = why_not_rebased(plan, stage, v);
    if (obstacle.note)
        fail(ir->arena, directive->where, "cannot rebase '%s' of %s\n  note: %s\n  help: %s",
             directive->loops.items[0], stage_name(ir->arena, stage), obstacle.note, obstacle.help);
    *stage = with_limits_in_range(ir, stage, v);
    Variable *variable = &stage->variables.items[v];
    Range window = moving_window(ir, stage, v);
    const Expr *offset = stage_variable(ir, variable->symbol->symbol->name),
               *zero = index_constant(ir, 0);
    Range reached = reachable_offsets(ir, stage, variable->range, window);
    const Expr *position = index_add(ir, index_add(ir, window.begin, reached.begin), offset),
               *length = index_sub(ir, reached.end, reached.begin);
    Rebaser rebaser = {{.ir = ir, .before = guard_load, .form = REWRITE_RAW},
                       stage->function,
                       within_clips(ir, variable->range, window, position)};
    map_put(ir->arena, &rebaser.rewriter.done, variable->symbol, position);
    for (int k = 0; k < stage->values.count; k++)
        stage->values.items[k] = rewrite(&rebaser.rewriter, stage->values.items[k]);
    stage->condition = both(ir, rebaser.is_inside,
                            stage->condition ? rewrite(&rebaser.rewriter, stage->condition) : NULL);
    variable->symbol = offset;
    variable->range = (Range){zero, length};

    if (stage->footprint.bounds)
        renew_footprint(ir, stage, v);
    map_put(ir->arena, &plan->stages, stage, NULL);
}
