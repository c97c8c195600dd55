// Writes the value of each loop in terms of the stage's variables, and leaves the rest to the
// solver.
//
// Where a loop's range starts is mostly left unknown, but the same for both iterations. That is
// true even of a range that depends on other variables: either its loops lie inside all of theirs,
// which are then equal, or they span one box around all its ranges.

#include "schedule/order.h"

typedef struct Placing {
    Ir *ir;
    const Expr **counts[2]; // by Loop.id, for the first and the second iteration
    ExprList conditions;
} Placing;

static const Expr *new_unknown(Ir *ir, const char *name) {
    return make_variable(ir, name, 1, interval_of_indices());
}

static const Expr *compare_counts(const Placing *placing, Op op, const Loop *loop, int left) {
    return relate(placing->ir, op, placing->counts[left][loop->id],
                  placing->counts[!left][loop->id]);
}

static void place_anywhere(Placing *placing, const Loop *loop) {
    for (int side = 0; side < 2; side++)
        placing->counts[side][loop->id] = new_unknown(placing->ir, loop->name);
}

// The width of a fuse is unknown, as is a factor that a run gives. Then all that is known is that
// the whole is in the order of the outer loop, and then of the inner one.
static void note_order(Placing *placing, const Transform *fuse) {
    Ir *ir = placing->ir;
    const Expr *is_same_row = compare_counts(placing, OP_EQ, fuse->outer, 0);
    const Expr *cases =
        relate(ir, OP_AND, is_same_row, compare_counts(placing, OP_EQ, fuse->inner, 0));
    cases = relate(ir, OP_AND, cases, compare_counts(placing, OP_EQ, fuse->whole, 0));
    for (int side = 0; side < 2; side++) {
        const Expr *is_before =
            relate(ir, OP_AND, is_same_row, compare_counts(placing, OP_LT, fuse->inner, side));
        is_before = relate(ir, OP_OR, is_before, compare_counts(placing, OP_LT, fuse->outer, side));
        is_before =
            relate(ir, OP_AND, is_before, compare_counts(placing, OP_LT, fuse->whole, side));
        cases = relate(ir, OP_OR, is_before, cases);
    }
    APPEND(ir->arena, &placing->conditions, cases);
}

// Tiles keep the order of their points. That follows from the division, but only for integers, and
// the solver may round too late to see it.
static void note_split(Placing *placing, const Transform *split) {
    Ir *ir = placing->ir;
    const Expr *cases[2];
    for (int side = 0; side < 2; side++)
        cases[side] =
            relate(ir, OP_AND, compare_counts(placing, side ? OP_LT : OP_LE, split->whole, side),
                   compare_counts(placing, OP_LE, split->outer, side));
    APPEND(ir->arena, &placing->conditions, relate(ir, OP_OR, cases[0], cases[1]));
}

// A recurrence's loops start where its ranges do, so its tiles have known edges.
static const Expr *first_count(Ir *ir, const Stage *stage, int v) {
    const Variable *variable = &stage->variables.items[v];
    if (!stage->function->is_recurrence || v < stage->shared)
        return new_unknown(ir, "start");
    const Expr *start = fold(ir, variable->reversed ? variable->range.end : variable->range.begin);
    if (start->flags & HAS_VARIABLE)
        return new_unknown(ir, "start");
    return variable->reversed ? index_sub(ir, index_constant(ir, 1), start) : start;
}

static Placing place_pair(Plan *plan, const StagePlan *stage, const Conflict *conflict) {
    Ir *ir = plan->program->ir;
    Placing placing = {.ir = ir,
                       .conditions = with_conditions(ir, conflict->conditions, (ExprList){0})};
    for (int side = 0; side < 2; side++)
        placing.counts[side] = NEW_ARRAY(ir->arena, const Expr *, stage->all.count);
    for (int v = 0; v < stage->stage->variables.count; v++) {
        const Expr *start = first_count(ir, stage->stage, v);
        int sign = stage->stage->variables.items[v].reversed ? -1 : 1;
        placing.counts[0][v] = index_combine(ir, conflict->first.items[v], sign, start, -1);
        placing.counts[1][v] = index_combine(ir, conflict->second.items[v], sign, start, -1);
    }
    for (int t = 0; t < stage->transforms.count; t++) {
        const Transform *transform = &stage->transforms.items[t];
        if (transform->kind == TRANSFORM_FUSE) {
            place_anywhere(&placing, transform->whole);
            note_order(&placing, transform);
            continue;
        }
        const Expr *factor = transform_factor(plan, transform);
        if (!is_constant(factor)) {
            place_anywhere(&placing, transform->outer);
            place_anywhere(&placing, transform->inner);
            note_order(&placing, transform);
            continue;
        }
        for (int side = 0; side < 2; side++) {
            const Expr **counts = placing.counts[side], *whole = counts[transform->whole->id];
            if (transform->kind == TRANSFORM_SPLIT)
                counts[transform->outer->id] = index_div(ir, whole, factor);
            counts[transform->inner->id] =
                index_combine(ir, whole, 1, counts[transform->outer->id],
                              transform->kind == TRANSFORM_SPLIT ? -constant_term(factor)
                                                                 : constant_term(factor));
        }
        if (transform->kind == TRANSFORM_SPLIT)
            note_split(&placing, transform);
    }
    return placing;
}

// Lanes that hold partial results are moved inwards, so they cannot keep two iterations apart.
static bool stays_in_place(Ir *ir, const StagePlan *stage, const Loop *loop) {
    return (loop->kind != LOOP_VECTOR && loop->gpu != GPU_LANES) ||
           loop->variables & addressing_variables(ir, stage->stage);
}

static bool test_position(const Placing *placing, const StagePlan *stage, int position,
                          Disorder disorder, ExprList *witnesses) {
    Ir *ir = placing->ir;
    ExprList conditions = with_conditions(ir, placing->conditions, (ExprList){0});
    for (int i = 0; i < position; i++)
        if (stays_in_place(ir, stage, stage->loops.items[i]))
            APPEND(ir->arena, &conditions,
                   compare_counts(placing, OP_EQ, stage->loops.items[i], 0));
    Op op = disorder == DISORDER_REVERSED ? OP_LT : disorder == DISORDER_CONCURRENT ? OP_NE : OP_EQ;
    APPEND(ir->arena, &conditions, compare_counts(placing, op, stage->loops.items[position], 1));
    if (witnesses)
        *witnesses = conditions;
    return may_hold(ir, conditions);
}

bool may_be_disordered(Plan *plan, const StagePlan *stage, const Conflict *conflict, int position,
                       Disorder disorder, ExprList *witnesses) {
    Placing placing = place_pair(plan, stage, conflict);
    return test_position(&placing, stage, position, disorder, witnesses);
}

bool keeps_order(Plan *plan, const StagePlan *stage, const Conflict *conflict, int loop_count) {
    Placing placing = place_pair(plan, stage, conflict);
    for (int i = 0; i < loop_count; i++) {
        Disorder disorder =
            is_concurrent(stage->loops.items[i]) ? DISORDER_CONCURRENT : DISORDER_REVERSED;
        if (test_position(&placing, stage, i, disorder, NULL))
            return false;
    }
    return true;
}
