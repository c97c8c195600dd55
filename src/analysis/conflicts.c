#include "analysis/conflicts.h"

#include "algo/conditions.h"

enum { LONGEST_SHOWN_DISTANCE = 64 };

static ConflictList recurrence_conflicts(const Program *program, const Stage *stage,
                                         const bool *is_kept) {
    Ir *ir = program->ir;
    Iteration reader = any_iteration(ir, stage);
    CycleReads reads = find_cycle_reads(program, &reader, stage->function->cycle, is_kept);
    ConflictList conflicts = {0};
    for (const CycleRead *read = reads.items; read && read < reads.items + reads.count; read++) {
        const Expr *load = read->load;
        if (load->buffer->func != stage->function->id)
            continue;
        Conflict conflict = {
            .first = {(const Expr **)load->args, load->count, load->count},
            .second = reader.values,
            .conditions = read->conditions,
            .accesses = {make_load(ir, load->buffer, reader.values.items, load->count), load},
            .writes = {true, false},
            .through = read->through};
        for (int v = 0; v < stage->shared; v++)
            conflict.conditions = with_condition(
                ir, conflict.conditions, relate(ir, OP_EQ, load->args[v], reader.values.items[v]));
        APPEND(ir->arena, &conflicts, conflict);
    }
    return conflicts;
}

// An access of an update to its own Func.
typedef struct Touch {
    const Expr *load, *guard;
    bool writes;
} Touch;
typedef LIST(Touch) TouchList;

// The write comes first. It stands for any read of the same element too.
static TouchList list_touches(Ir *ir, const Stage *stage) {
    TouchList touches = {0};
    const Expr *always = make_bool(ir, true), *target = stage_target(ir, stage, 0);
    APPEND(ir->arena, &touches, (Touch){target, always, true});
    ReadList reads = stage_reads(ir, stage);
    for (const Read *read = reads.items; read && read < reads.items + reads.count; read++)
        if (read->load->buffer->func == stage->function->id &&
            read->load != stage_target(ir, stage, read->load->buffer->member))
            APPEND(ir->arena, &touches,
                   (Touch){read->load, read->guard ? read->guard : always, false});
    return touches;
}

static const Expr *is_written_before(Ir *ir, const Stage *stage, ExprList a, ExprList b) {
    const Expr *is_before = make_bool(ir, false);
    for (int v = stage->variables.count; v-- > 0;) {
        const Expr *is_tied = relate(ir, OP_EQ, a.items[v], b.items[v]);
        is_before = relate(ir, OP_OR, comes_before(ir, stage, v, a.items[v], b.items[v]),
                           relate(ir, OP_AND, is_tied, is_before));
    }
    return is_before;
}

static ConflictList update_conflicts(const Program *program, const Stage *stage) {
    Ir *ir = program->ir;
    TouchList touches = list_touches(ir, stage);
    // An update that reads only its target may get an accumulator. That writes the target back even
    // if the condition never holds, or a range that the target does not use is empty.
    bool may_accumulate = touches.count == 1;
    VariableSet ranged = may_accumulate ? addressing_variables(ir, stage) : ~(VariableSet)0;
    if (!may_accumulate && stage->condition &&
        !reads_function(ir, stage->condition, stage->function)) {
        const Expr *runs = implied_condition(program, stage->condition, true);
        for (int i = 0; i < touches.count; i++)
            touches.items[i].guard = relate(ir, OP_AND, touches.items[i].guard, runs);
    }
    Iteration pair[] = {make_iteration(ir, stage, NULL, 0, ranged),
                        make_iteration(ir, stage, NULL, 0, ranged)};
    ExprList in_order =
        with_condition(ir, with_conditions(ir, pair[0].conditions, pair[1].conditions),
                       is_written_before(ir, stage, pair[0].values, pair[1].values));
    in_order = with_conditions(ir, required_conditions(program), in_order);
    ConflictList conflicts = {0};
    for (int i = 2 * touches.count - 1; i > 0; i--) {
        const Touch *touch[] = {&touches.items[i % 2 ? 0 : i / 2],
                                &touches.items[i % 2 ? i / 2 : 0]};
        Conflict conflict = {
            .first = pair[0].values, .second = pair[1].values, .conditions = in_order};
        for (int side = 0; side < 2; side++) {
            conflict.accesses[side] = in_iteration(ir, &pair[side], touch[side]->load);
            conflict.writes[side] = touch[side]->writes;
            conflict.conditions = with_condition(ir, conflict.conditions,
                                                 in_iteration(ir, &pair[side], touch[side]->guard));
        }
        for (int d = 0; d < stage->indices.count; d++)
            APPEND(ir->arena, &conflict.conditions,
                   relate(ir, OP_EQ, conflict.accesses[0]->args[d], conflict.accesses[1]->args[d]));
        APPEND(ir->arena, &conflicts, conflict);
    }
    return conflicts;
}

ConflictList find_conflicts(const Program *program, const Stage *stage, const bool *is_kept) {
    return stage->update == SCH_PURE ? recurrence_conflicts(program, stage, is_kept)
                                     : update_conflicts(program, stage);
}

static bool may_be(Ir *ir, ExprList conditions, Op op, const Expr *gap, int64_t value) {
    return may_hold(ir,
                    with_condition(ir, conditions, relate(ir, op, gap, index_constant(ir, value))));
}

// NULL if it is 0.
static const char *show_distance(Ir *ir, ExprList conditions, const Expr *gap) {
    int64_t least = -LONGEST_SHOWN_DISTANCE;
    if (may_be(ir, conditions, OP_LT, gap, least))
        return "any";
    for (int64_t step = LONGEST_SHOWN_DISTANCE; step > 0; step /= 2)
        least += may_be(ir, conditions, OP_LT, gap, least + step) ? 0 : step;
    if (may_be(ir, conditions, OP_NE, gap, least))
        return format(ir->arena, "%lld or more", (long long)least);
    return least ? format(ir->arena, "%lld", (long long)least) : NULL;
}

const char *show_conflict(Ir *ir, const Stage *stage, const Conflict *conflict,
                          ExprList conditions) {
    NameList distances = {0};
    for (int v = 0; v < stage->variables.count; v++) {
        const char *distance = show_distance(
            ir, conditions, index_sub(ir, conflict->second.items[v], conflict->first.items[v]));
        if (distance)
            APPEND(ir->arena, &distances,
                   format(ir->arena, "%s in %s", distance,
                          stage->variables.items[v].symbol->symbol->name));
    }
    return format(ir->arena, "%s %s what %s %s, at a distance of %s",
                  show_expr(ir->arena, conflict->accesses[1]),
                  conflict->writes[1] ? "overwrites" : "reads",
                  show_expr(ir->arena, conflict->accesses[0]),
                  conflict->writes[0] ? "writes" : "reads", join_names(ir->arena, distances));
}
