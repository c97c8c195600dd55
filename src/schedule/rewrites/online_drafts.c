// The regions of a group, and the means to add Funcs over them.

#include "schedule/rewrites/online_rewrite.h"

#include "analysis/boxes.h"
#include "ir/shorthand.h"

#include <string.h>

// Regions

static void include_box(Online *online, const Reducer *reducer, const Bounds **seen) {
    Ir *ir = online->ir;
    Region own = reducer->function->stages.items[0]->footprint;
    online->is_live = make_binary(ir, OP_OR, online->is_live, own.is_live);
    for (int v = 0; v < reducer->function->rank; v++) {
        int d = reducer->dims[v];
        const Bounds *box = &online->boxes[reducer - online->group.reducers][v];
        if (!seen[d]) {
            online->firsts[d] = box->lo;
            online->bounds[d] = (Bounds){box->lo, box->lo};
            seen[d] = box;
        }
        online->boxes_differ[d] |= box->lo != seen[d]->lo || box->hi != seen[d]->hi;
        Bounds *hull = &online->bounds[d];
        hull->lo =
            index_min(ir, hull->lo, make_select(ir, own.is_live, own.bounds[v].lo, hull->lo));
        hull->hi =
            index_max(ir, hull->hi, make_select(ir, own.is_live, own.bounds[v].hi, hull->hi));
    }
}

// An i32 k for which 2^k is above the number of points, from the exponent of that number as an f32.
static const Expr *bits_of_length(Ir *ir, Bounds bounds) {
    const Expr *length = length_of(ir, (Range){bounds.lo, index_offset(ir, bounds.hi, 1)});
    const Expr *encoding =
        encoding_of(ir, make_cast(ir, SCH_F32, with_integer(ir, OP_MAX, length, 1)));
    return with_integer(ir, OP_SUB, with_integer(ir, OP_SHR, encoding, FRACTION_BITS_F32),
                        BIAS_F32 - 1);
}

void find_group_regions(Online *online) {
    const ReducerGroup *group = &online->group;
    const Stage *first = &group->reducers[0].update;
    for (int d = 0; d < group->rank; d++)
        online->firsts[d] = index_constant(online->ir, 0);
    online->scale_bits = make_integer(online->ir, SCH_I32, 0);
    if (!first->footprint.bounds)
        return;
    Bounds axis = first->footprint.bounds[first->variables.count - 1];
    online->scale_bits =
        with_integer(online->ir, OP_ADD, bits_of_length(online->ir, axis), group->excess_bits);
    online->chunk_bounds.lo = index_div(online->ir, axis.lo, online->size);
    online->chunk_bounds.hi = index_div(online->ir, axis.hi, online->size);
    online->is_live = make_bool(online->ir, false);
    const Bounds *seen[SCH_MAX_RANK] = {0};
    Map known = {0};
    for (int i = 0; i < group->count; i++) {
        online->boxes[i] = needed_box(online->program, group->reducers[i].function, &known);
        include_box(online, &group->reducers[i], seen);
    }
}

// G spans what any reducer is needed for, but each may be computed only where it is needed itself.
void keep_to_box(const Online *online, const Reducer *reducer, const Expr *const *variables,
                 Stage *stage) {
    Ir *ir = online->ir;
    for (int v = 0; v < reducer->function->rank; v++) {
        if (!online->boxes_differ[reducer->dims[v]])
            continue;
        Bounds own = reducer->update.footprint.bounds[v];
        APPEND(ir->arena, &stage->guards, index_sub(ir, variables[v], own.lo));
        APPEND(ir->arena, &stage->guards, index_sub(ir, own.hi, variables[v]));
        stage->has_narrowed_footprints = true;
    }
}

// New Funcs

Function *add_online_func(Online *online, const char *suffix, int rank) {
    Directive named = *online->group.directive;
    if (suffix)
        named.new_func = format(online->ir->arena, "%s_%s", named.new_func, suffix);
    check_new_func_name(online->group.plan, &named);
    if (rank > SCH_MAX_RANK)
        refuse_online(&online->group,
                      format(online->ir->arena, "'%s' would have more than %d dimensions",
                             named.new_func, SCH_MAX_RANK),
                      "merge two dimensions in the algorithm");
    return add_derived_function(online->program, named.new_func, named.where, rank, online->next);
}

void add_draft_variable(const Online *online, Draft *draft, Variable variable, Bounds bounds) {
    Arena *arena = online->ir->arena;
    const char *name = variable.symbol->symbol->name;
    for (int v = 0; v < draft->stage.variables.count; v++)
        if (strcmp(draft->stage.variables.items[v].symbol->symbol->name, name) == 0)
            refuse_online(&online->group,
                          format(arena, "a new stage would have two variables named '%s'", name),
                          "choose another name");
    add_stage_variable(online->ir, draft, variable, bounds);
    if (variable.position >= 0)
        APPEND(arena, &draft->stage.indices, variable.symbol);
}

void add_pure_variable(const Online *online, Draft *draft, const Expr *symbol, Bounds bounds) {
    add_draft_variable(online, draft,
                       (Variable){.symbol = symbol, .position = draft->stage.indices.count},
                       bounds);
}

Draft new_draft(const Online *online, bool has_chunk) {
    Draft draft = {.stage = {.where = online->group.directive->where}};
    if (has_chunk)
        add_pure_variable(online, &draft, online->chunk, online->chunk_bounds);
    return draft;
}

Draft draft_over_group(const Online *online, bool has_chunk) {
    Draft draft = new_draft(online, has_chunk);
    for (int d = 0; d < online->group.rank; d++)
        add_pure_variable(online, &draft, online->group.variables[d], online->bounds[d]);
    return draft;
}

void finish_draft(const Online *online, Function *function, Draft draft, const Expr *is_live) {
    draft.stage.is_derived = function->stages.count > 0;
    add_derived_stage(online->program, function, finish_stage(draft, is_live));
}
