// The Func that merges a group's chunks, and each reducer's final value in terms of it.

#include "schedule/rewrites/online_rewrite.h"

#include "ir/shorthand.h"

#include <math.h>
#include <string.h>

// The value of each reducer over some terms, then the flags; and how many terms those are.
typedef struct Results {
    const Expr *values[2 * MAX_REDUCERS], *count;
} Results;

static Results read_results(const Online *online, const Function *function,
                            const Expr *const *indices, const Expr *count) {
    Results results = {.count = count};
    const Buffer *const *members = function->members.items;
    int tally = online->group.count + online->group.flag_count;
    for (int k = 0; k < online->group.count; k++)
        results.values[k] = make_load(online->ir, members[k], indices, function->rank);
    for (int flag = online->group.count; flag < tally; flag++)
        results.values[flag] = make_load(online->ir, members[flag], indices, function->rank);
    if (function->members.count > tally)
        results.count = make_load(online->ir, members[tally], indices, function->rank);
    return results;
}

static int position_of(const Online *online, const Reducer *reducer) {
    return (int)(reducer - online->group.reducers);
}

// An extreme that others read must start at its own first value; the rest get theirs at the end.
static bool starts_as_written(const Reducer *reducer) {
    return reducer->is_read && reducer->op != OP_ADD;
}

// `sum` times the exponentials of the gap, each in the wider of the two types, plus `addend`.
static const Expr *add_rescaled(const Online *online, const Scaling *scaling, const Expr *gap,
                                const Expr *sum, const Expr *addend) {
    Ir *ir = online->ir;
    const Expr *factor = NULL;
    for (int i = 0; i < scaling->factor_count; i++) {
        sum = factor ? make_binary(ir, OP_MUL, sum, factor) : sum;
        factor = substitute(ir, scaling->factors[i], scaling->extreme->gap, gap);
        sum = type_holds(sum->type, factor->type) ? sum : make_cast(ir, SCH_F64, sum);
        factor = make_cast(ir, sum->type, factor);
    }
    if (online->program->fuses_multiply_adds && sum->type == addend->type && !is_half(sum->type))
        return make_fma(ir, sum, factor, addend);
    return make_binary(ir, OP_ADD, addend,
                       make_cast(ir, addend->type, make_binary(ir, OP_MUL, sum, factor)));
}

// The same sum, with each side times a factor, one of which is 1. A GPU's thread keeps a row of
// sums and finds their factors once, so this spares it two selects for each.
static const Expr *weigh_both_sides(const Online *online, const Reducer *reducer, const Expr *gap,
                                    const Expr *old_wins, const Expr *old, const Expr *part) {
    Ir *ir = online->ir;
    const Scaling *scaling = &reducer->scaling;
    if (!online->group.plan->is_for_gpu || !online->program->fuses_multiply_adds ||
        scaling->factor_count != 1 || scaling->factors[0]->type != old->type ||
        is_half(old->type) || !weights_decay(ir, reducer))
        return NULL;
    const Expr *factor = substitute(ir, scaling->factors[0], scaling->extreme->gap, gap),
               *one = make_float(ir, old->type, 1);
    return make_fma(ir, old, make_select(ir, old_wins, one, factor),
                    make_binary(ir, OP_MUL, part, make_select(ir, old_wins, factor, one)));
}

// Only the side with the lesser extreme is rescaled, so one exponential is enough.
static const Expr *merge_rescaled(const Online *online, const Reducer *reducer, Results old,
                                  Results part) {
    Ir *ir = online->ir;
    const Reducer *extreme = reducer->scaling.extreme;
    int own = position_of(online, reducer), base = position_of(online, extreme);
    const Expr *a = old.values[base], *b = part.values[base];
    const Expr *winner = make_binary(ir, extreme->op, b, a);
    const Expr *old_wins = make_binary(ir, OP_EQ, a, winner);
    const Expr *loser = make_select(ir, old_wins, b, a);
    const Expr *greater = make_select(ir, old_wins, old.values[own], part.values[own]);
    const Expr *lesser = make_select(ir, old_wins, part.values[own], old.values[own]);
    const Expr *gap = make_select(ir, make_binary(ir, OP_EQ, a, b), make_constant(ir, a->type, 0),
                                  make_binary(ir, OP_SUB, loser, winner));
    const Expr *sum =
        weigh_both_sides(online, reducer, gap, old_wins, old.values[own], part.values[own]);
    sum = sum ? sum : add_rescaled(online, &reducer->scaling, gap, lesser, greater);
    // A factor that can be infinite must not meet a sum that has no terms.
    return weights_decay(ir, reducer)
               ? sum
               : make_select(ir, with_float(ir, OP_EQ, lesser, 0), greater, sum);
}

// What `count` terms add if each is `gap` from the centre; 0 if there are none.
static const Expr *squares_at(Ir *ir, const Reducer *deviation, const Expr *count,
                              const Expr *gap) {
    const Expr *weighted =
        make_binary(ir, OP_MUL, count, with_weights_of(ir, deviation->term, gap));
    return make_select(ir, with_float(ir, OP_EQ, count, 0), count,
                       make_binary(ir, OP_MUL, weighted, gap));
}

static const Expr *merge_deviations(const Online *online, const Reducer *reducer, Results old,
                                    Results part) {
    Ir *ir = online->ir;
    int own = position_of(online, reducer), base = position_of(online, reducer->base);
    Type type = reducer->term->type;
    const Expr *gap = mean_of(ir, reducer, part.values[base], part.count);
    gap = make_binary(ir, OP_SUB, gap, mean_of(ir, reducer, old.values[base], old.count));
    const Expr *both = with_integer(ir, OP_MAX, make_binary(ir, OP_ADD, old.count, part.count), 1);
    const Expr *share =
        make_binary(ir, OP_DIV, make_cast(ir, type, part.count), make_cast(ir, type, both));
    const Expr *between = squares_at(
        ir, reducer, make_binary(ir, OP_MUL, make_cast(ir, type, old.count), share), gap);
    return make_binary(ir, OP_ADD, old.values[own],
                       make_binary(ir, OP_ADD, part.values[own], between));
}

static const Expr *merged(const Online *online, const Reducer *reducer, Results old, Results part) {
    int own = position_of(online, reducer);
    if (reducer->rule == MERGE_DEVIATION)
        return merge_deviations(online, reducer, old, part);
    return reducer->scaling.extreme
               ? merge_rescaled(online, reducer, old, part)
               : make_binary(online->ir, reducer->op, part.values[own], old.values[own]);
}

static const unsigned *find_repeats(const ReducerGroup *group) {
    int tally = group->count + group->flag_count;
    unsigned *repeats = NEW_ARRAY(group->ir->arena, unsigned, tally + 1);
    unsigned all = (1U << group->rank) - 1;
    for (int i = 0; i < group->count; i++) {
        const Reducer *reducer = &group->reducers[i];
        repeats[i] = all & ~dimensions_of(reducer);
        if (keeps_flag(reducer))
            repeats[reducer->flag_member] = repeats[i];
    }
    repeats[tally] = repeats[0];
    return repeats;
}

const Function *add_merge(Online *online, const Function *chunks) {
    Ir *ir = online->ir;
    const ReducerGroup *group = &online->group;
    Function *state = add_online_func(online, NULL, group->rank);
    function_plan(group->plan, state)->repeats = find_repeats(group);
    FunctionPlan *own = function_plan(group->plan, state);
    own->has_f16_weights = group->has_f16_weights;
    own->is_scaled_down = group->scales_weights;
    for (int i = 0; i < group->count; i++)
        own->is_scaled_down |= group->reducers[i].scales_terms;
    Draft start = draft_over_group(online, false), update = draft_over_group(online, false);
    for (const Reducer *reducer = group->reducers; reducer < group->reducers + group->count;
         reducer++)
        APPEND(ir->arena, &start.stage.values,
               starts_as_written(reducer)
                   ? initial_value(ir, reducer)
                   : reduction_identity(ir, reducer->op, reducer->term->type));
    for (int i = 0; i < group->flag_count; i++)
        APPEND(ir->arena, &start.stage.values, make_integer(ir, SCH_I32, 0));
    if (online->has_tally)
        APPEND(ir->arena, &start.stage.values, make_integer(ir, SCH_I64, 0));
    finish_draft(online, state, start, online->is_live);

    Range all = {index_div(ir, group->range.begin, online->size), NULL};
    all.end =
        index_offset(ir, index_div(ir, index_offset(ir, group->range.end, -1), online->size), 1);
    add_draft_variable(online, &update,
                       (Variable){.symbol = online->chunk, .position = -1, .range = all},
                       online->chunk_bounds);
    Range present = chunk_range(online, group->range),
          before = {group->range.begin, index_min(ir, present.begin, group->range.end)};
    Results old = read_results(online, state, group->variables, length_of(ir, before));
    Results part = read_results(online, chunks, chunks->stages.items[0]->indices.items,
                                length_of(ir, present));
    for (int i = 0; i < group->count; i++)
        APPEND(ir->arena, &update.stage.values, merged(online, &group->reducers[i], old, part));
    for (int k = group->count; k < group->count + group->flag_count; k++)
        APPEND(ir->arena, &update.stage.values,
               make_binary(ir, OP_OR, old.values[k], part.values[k]));
    if (online->has_tally)
        APPEND(ir->arena, &update.stage.values, make_binary(ir, OP_ADD, old.count, part.count));
    keep_to_box(online, &group->reducers[0], group->variables, &update.stage);
    finish_draft(online, state, update, group->reducers[0].update.footprint.is_live);
    return state;
}

// The reducers' final values

static const Expr *final_value(const Online *online, const Reducer *reducer, Results all);

static const Expr *finish_rescaled(const Online *online, const Reducer *reducer, Results all) {
    Ir *ir = online->ir;
    const Scaling *scaling = &reducer->scaling;
    const Expr *sum = all.values[position_of(online, reducer)], *value = sum;
    for (int i = 0; i < online->group.count; i++)
        for (int power = scaling->powers[i]; power < 0; power++)
            value = make_binary(
                ir, OP_DIV, value,
                make_cast(ir, value->type, final_value(online, &online->group.reducers[i], all)));
    int scalings =
        reducer->scales_terms + (online->group.scales_weights ? scaling->factor_count : 0);
    for (int i = 0; i < scalings; i++)
        value = scaled(online, value, 1);
    if (scaling->extreme) { // where all is -inf, the terms as written take exp(-inf - -inf)
        const Expr *extreme = all.values[position_of(online, scaling->extreme)];
        const Expr *identity = reduction_identity(ir, scaling->extreme->op, extreme->type);
        value = make_select(ir, make_binary(ir, OP_EQ, extreme, identity),
                            make_float(ir, value->type, NAN), value);
    }
    if (!reducer->flag_keeper)
        return value;
    // Where the guards kept every term out, the sum stands. A flag may also be clear because its
    // keeper is not needed here, so only a sum of 0 is taken at its word.
    const Expr *is_clear = with_integer(ir, OP_EQ, all.values[reducer->flag_member], 0);
    return make_select(ir, make_binary(ir, OP_AND, is_clear, with_float(ir, OP_EQ, sum, 0)), sum,
                       value);
}

static const Expr *finish_deviation(const Online *online, const Reducer *reducer, Results all) {
    Ir *ir = online->ir;
    Rewriter finals = {.ir = ir};
    ExprList reads = reducer_reads(&online->group, reducer->centre);
    for (int i = 0; i < reads.count; i++)
        map_put(ir->arena, &finals.done, reads.items[i],
                final_value(online, reducer_read_by(&online->group, reads.items[i]), all));
    const Expr *gap =
        mean_of(ir, reducer, all.values[position_of(online, reducer->base)], all.count);
    gap = make_binary(ir, OP_SUB, gap, rewrite(&finals, reducer->centre));
    return make_binary(ir, OP_ADD, all.values[position_of(online, reducer)],
                       squares_at(ir, reducer, make_cast(ir, gap->type, all.count), gap));
}

static const Expr *final_value(const Online *online, const Reducer *reducer, Results all) {
    Ir *ir = online->ir;
    const Expr *value = all.values[position_of(online, reducer)],
               *initial = initial_value(ir, reducer);
    if (reducer->rule == MERGE_OPERATOR)
        return starts_as_written(reducer) ? value : make_binary(ir, reducer->op, value, initial);
    value = (reducer->rule == MERGE_RESCALED ? finish_rescaled : finish_deviation)(online, reducer,
                                                                                   all);
    return make_select(ir, with_integer(ir, OP_EQ, all.count, 0), initial,
                       make_binary(ir, OP_ADD, initial, value));
}

void read_back(const Online *online, const Function *state) {
    const ReducerGroup *group = &online->group;
    const Expr *finals[MAX_REDUCERS];
    for (int i = 0; i < group->count; i++) {
        const Reducer *reducer = &group->reducers[i];
        const Expr *indices[SCH_MAX_RANK];
        memcpy((void *)indices, (const void *)online->firsts, sizeof indices);
        for (int v = 0; v < reducer->function->rank; v++)
            indices[reducer->dims[v]] = group->variables[reducer->dims[v]];
        Results all = read_results(online, state, indices, length_of(online->ir, group->range));
        finals[i] = in_stage(online, reducer, reducer->function->stages.items[0],
                             final_value(online, reducer, all));
    }
    for (int i = 0; i < group->count; i++) {
        group->reducers[i].function->stages.items[0]->values.items[0] = finals[i];
        group->reducers[i].function->stages.count = 1;
    }
}
