// The Funcs that reduce one chunk of a group's axis.

#include "schedule/rewrites/online_rewrite.h"

#include "algo/multiply_adds.h"
#include "ir/shorthand.h"

Range chunk_range(const Online *online, Range whole) {
    Ir *ir = online->ir;
    const Expr *start = index_mul(ir, online->chunk, online->size);
    const Expr *begin = index_max(ir, fold(ir, whole.begin), start);
    return (Range){begin, index_min(ir, fold(ir, whole.end), index_add(ir, start, online->size))};
}

const Expr *length_of(Ir *ir, Range range) {
    return make_cast(ir, SCH_I64,
                     index_max(ir, index_sub(ir, range.end, range.begin), index_constant(ir, 0)));
}

static const Expr *read_copy(const Online *online, const Function *original, int member,
                             const Expr *const *indices) {
    const Function *copy = map_get(&online->copies, original);
    const Expr *all[SCH_MAX_RANK] = {online->chunk};
    for (int d = 0; d < original->rank; d++)
        all[d + 1] = indices[d];
    return make_load(online->ir, copy->members.items[member], all, copy->rank);
}

// A reducer's result for the present chunk, at the group's variables.
static const Expr *read_part(const Online *online, const Reducer *reducer, int member) {
    const Expr *indices[SCH_MAX_RANK];
    for (int v = 0; v < reducer->function->rank; v++)
        indices[v] = online->group.variables[reducer->dims[v]];
    return read_copy(online, reducer->function, member, indices);
}

static const Expr *chunk_length(const Online *online) {
    return online->group.condition
               ? read_part(online, &online->group.reducers[0], 1)
               : length_of(online->ir, chunk_range(online, online->group.range));
}

typedef struct Chunker {
    Rewriter rewriter;
    Online *online;
} Chunker;

static const Expr *in_chunk(Online *online, const Expr *e);

static void copy_pure_func(Online *online, const Function *original) {
    const Stage *stage = original->stages.items[0];
    Draft draft = new_draft(online, true);
    for (int v = 0; v < stage->variables.count; v++)
        add_pure_variable(online, &draft, stage->variables.items[v].symbol,
                          footprint_bounds(stage->footprint, v));
    for (int k = 0; k < stage->values.count; k++)
        APPEND(online->ir->arena, &draft.stage.values, in_chunk(online, stage->values.items[k]));
    Function *copy = add_online_func(online, original->name, original->rank + 1);
    copy->reaches_check = original->reaches_check;
    copy->is_evaluated_everywhere = original->is_evaluated_everywhere;
    finish_draft(online, copy, draft, stage->footprint.is_live);
    map_put(online->ir->arena, &online->copies, original, copy);
}

const Expr *scaled(const Online *online, const Expr *value, int direction) {
    Ir *ir = online->ir;
    const Expr *exponent = with_integer(ir, OP_MUL, online->scale_bits, direction);
    const Expr *factor = from_exponent(ir, with_integer(ir, OP_ADD, exponent, BIAS_F32));
    return make_binary(ir, OP_MUL, value, make_cast(ir, value->type, factor));
}

// A sum is only ever a divisor, which is applied at the end. The extreme of a fully masked chunk
// counts as 0, so that its terms are exp(-inf) and not exp(-inf - -inf).
static const Expr *read_in_chunk(Rewriter *rewriter, const Expr *e) {
    Online *online = ((Chunker *)rewriter)->online;
    Ir *ir = online->ir;
    if (e->op != OP_LOAD || !online->group.depends[e->buffer->func])
        return e;
    const Reducer *reducer = reducer_read_by(&online->group, e);
    const Function *function = loaded_function(online->program, e);
    if (reducer ? reducer->op == OP_ADD : has_updates(function))
        return make_cast(ir, e->type, make_integer(ir, SCH_I32, 1));
    if (!map_get(&online->copies, function) && !reducer)
        copy_pure_func(online, function);
    if (!map_get(&online->copies, function)) // a member of a tuple that no term uses
        return make_constant(ir, e->type, 0);
    const Expr *value = read_copy(online, function, e->buffer->member, e->args);
    if (!reducer)
        return value;
    const Expr *is_masked =
        make_binary(ir, OP_EQ, value, reduction_identity(ir, reducer->op, e->type));
    return make_select(ir, is_masked, make_constant(ir, e->type, 0), value);
}

static const Expr *scale_exponential(Rewriter *rewriter, const Expr *e) {
    const Online *online = ((Chunker *)rewriter)->online;
    const ReducerGroup *group = &online->group;
    if (!group->scales_weights || e->op != OP_EXP ||
        !reducer_reads(group, written_out(group, e, false)).count)
        return NULL;
    const Expr *exponent = rewrite(rewriter, e->args[0]);
    return scaled(online, make_raw(online->ir, OP_EXP, e->type, &exponent, 1), -1);
}

static const Expr *in_chunk(Online *online, const Expr *e) {
    Chunker chunker = {{.ir = online->ir,
                        .before = scale_exponential,
                        .after = read_in_chunk,
                        .form = REWRITE_RAW},
                       online};
    return rewrite(&chunker.rewriter, e);
}

const Expr *mean_of(Ir *ir, const Reducer *deviation, const Expr *sum, const Expr *count) {
    const Expr *terms = make_cast(ir, sum->type, with_integer(ir, OP_MAX, count, 1));
    return make_binary(ir, OP_DIV, sum, make_binary(ir, OP_MUL, terms, deviation->base_weight));
}

// From the group's variables to a stage's own.
const Expr *in_stage(const Online *online, const Reducer *reducer, const Stage *stage,
                     const Expr *e) {
    Rewriter rename = {.ir = online->ir};
    for (int v = 0; v < reducer->function->rank; v++)
        map_put(online->ir->arena, &rename.done, online->group.variables[reducer->dims[v]],
                stage->variables.items[v].symbol);
    map_put(online->ir->arena, &rename.done, online->group.axis,
            LAST(reducer->update.variables).symbol);
    return rewrite(&rename, e);
}

static const Expr *chunk_term(Online *online, const Reducer *reducer) {
    Ir *ir = online->ir;
    if (reducer->rule != MERGE_DEVIATION) {
        const Expr *term = in_chunk(online, reducer->written_term);
        return reducer->scales_terms ? scaled(online, term, -1) : term;
    }
    const Expr *mean =
        mean_of(ir, reducer, read_part(online, reducer->base, 0), chunk_length(online));
    const Expr *gap = make_binary(ir, OP_SUB, reducer->sample, mean);
    const Expr *square = make_binary(ir, OP_MUL, with_weights_of(ir, reducer->term, gap), gap);
    return in_stage(online, reducer, &reducer->update, square);
}

// One step of the reduction, raw, and fused if it was so as written.
static const Expr *with_term(Ir *ir, const Reducer *reducer, const Expr *old, const Expr *term) {
    if (reducer->update.values.items[0]->op == OP_FMA && term->op == OP_MUL)
        return raw_multiply_add(ir, term, old);
    return reducer->op == OP_ADD ? raw_binary(ir, OP_ADD, old, term)
                                 : raw_binary(ir, reducer->op, term, old);
}

void add_chunk_reduction(Online *online, const Reducer *reducer) {
    Ir *ir = online->ir;
    const Stage *original = &reducer->update;
    int rank = reducer->function->rank;
    const Expr *term = chunk_term(online, reducer);
    bool counts = reducer == online->group.reducers && online->group.condition;
    Function *part = add_online_func(online, reducer->function->name, rank + 1);
    map_put(ir->arena, &online->copies, reducer->function, part);

    Draft start = new_draft(online, true), update = new_draft(online, true);
    for (int v = 0; v < rank; v++) {
        add_pure_variable(online, &start, original->indices.items[v],
                          online->bounds[reducer->dims[v]]);
        add_pure_variable(online, &update, original->indices.items[v],
                          footprint_bounds(original->footprint, v));
    }
    // A total that is added to +0 in the end loses the sign of a zero anyway, and a GPU's tensor
    // cores can start from +0 with no instruction.
    const Expr *zero = make_constant(ir, term->type, 0);
    bool starts_at_zero = online->group.plan->is_for_gpu && reducer->rule == MERGE_RESCALED &&
                          !reducer->is_read && initial_value(ir, reducer) == zero;
    APPEND(ir->arena, &start.stage.values,
           starts_at_zero ? zero : reduction_identity(ir, reducer->op, term->type));
    if (counts)
        APPEND(ir->arena, &start.stage.values, make_integer(ir, SCH_I64, 0));
    if (keeps_flag(reducer))
        APPEND(ir->arena, &start.stage.values, make_integer(ir, SCH_I32, 0));
    finish_draft(online, part, start, online->is_live);

    Variable axis = LAST(original->variables);
    axis.range = chunk_range(online, axis.range);
    add_draft_variable(online, &update, axis, footprint_bounds(original->footprint, rank));
    const Expr *old = read_copy(online, reducer->function, 0, original->indices.items);
    APPEND(ir->arena, &update.stage.values, with_term(ir, reducer, old, term));
    if (counts)
        APPEND(ir->arena, &update.stage.values,
               with_integer(ir, OP_ADD,
                            read_copy(online, reducer->function, 1, original->indices.items), 1));
    if (keeps_flag(reducer)) { // the first reducer never does, so this too is a second member
        const Expr *gets_through =
            in_stage(online, reducer, original, reducer->scaling.gets_through);
        APPEND(ir->arena, &update.stage.values,
               raw_binary(ir, OP_OR,
                          read_copy(online, reducer->function, 1, original->indices.items),
                          raw_cast(ir, SCH_I32, gets_through)));
    }
    update.stage.condition = original->condition;
    update.stage.has_narrowed_footprints = original->has_narrowed_footprints;
    keep_to_box(online, reducer, original->indices.items, &update.stage);
    finish_draft(online, part, update, original->footprint.is_live);
}

const Function *add_chunk_results(Online *online) {
    Draft draft = draft_over_group(online, true);
    for (int i = 0; i < online->group.count; i++)
        APPEND(online->ir->arena, &draft.stage.values,
               read_part(online, &online->group.reducers[i], 0));
    for (int i = 0; i < online->group.count; i++)
        if (keeps_flag(&online->group.reducers[i]))
            APPEND(online->ir->arena, &draft.stage.values,
                   read_part(online, &online->group.reducers[i], 1));
    if (online->group.condition)
        APPEND(online->ir->arena, &draft.stage.values, chunk_length(online));
    Function *results = add_online_func(online, "chunk", online->group.rank + 1);
    finish_draft(online, results, draft, online->is_live);
    return results;
}
