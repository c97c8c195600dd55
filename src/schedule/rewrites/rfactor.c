// rfactor: splits a reduction into partial results and their merge, as a rewrite of the program.
//
//     s() += a(4 * ko + ki)                 part(v) = 0
//       for ko, ki                    =>    part(v) += a(4 * v + ki) for ki, while 4 * v + ki < K
//                                           s() += part(ko) for ko
//
// The reduction loops, as split so far, become the new stage's variables, and the conditions that
// kept them in range become its guards. A chunk that they leave empty keeps the identity.

#include "analysis/derived.h"
#include "schedule/plan.h"
#include "schedule/storage.h"

typedef struct Factoring {
    Plan *plan;
    Ir *ir;
    const Directive *directive;
    Stage original;
    const StagePlan *loops; // of the original
    const Loop *factored;
    Reduction reduction;
    // An argmin or argmax whose chunks interleave must remember where each found its best.
    bool needs_ordinal;

    const Expr **extents; // by Loop.id, of the reduction loops
    Range *ranges;        // by variable, of the reduction variables
    int pure_count;
    Function *partial;
} Factoring;

static const char *variable_name(const Variable *variable) {
    return variable->symbol->symbol->name;
}

// A dependent range becomes the box around all its ranges, which the entry checks have found.
static void find_extents(Factoring *factoring) {
    Ir *ir = factoring->ir;
    const Stage *stage = &factoring->original;
    const Expr **extents = factoring->extents =
        NEW_ARRAY(ir->arena, const Expr *, factoring->loops->all.count);
    factoring->ranges = NEW_ARRAY(ir->arena, Range, stage->variables.count);
    for (int v = factoring->pure_count; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        Range *range = &factoring->ranges[v];
        *range = (Range){fold(ir, variable->range.begin), NULL};
        range->end = fold(ir, variable->range.end);
        if (is_dependent(variable) && stage->footprint.bounds)
            *range = (Range){stage->footprint.bounds[v].lo,
                             index_offset(ir, stage->footprint.bounds[v].hi, 1)};
        extents[v] = index_max(ir, index_sub(ir, range->end, range->begin), index_constant(ir, 0));
    }
    for (int t = 0; t < factoring->loops->transforms.count; t++) {
        const Transform *transform = &factoring->loops->transforms.items[t];
        int whole = transform->whole->id, outer = transform->outer->id,
            inner = transform->inner->id;
        if (transform->outer->is_reduction != transform->inner->is_reduction)
            fail(ir->arena, factoring->directive->where,
                 "cannot rfactor %s\n  note: '%s' fuses a pure loop with a reduction loop\n  help: "
                 "fuse after rfactor",
                 stage_name(ir->arena, stage), transform->whole->name);
        if (transform->whole->is_reduction && transform->kind == TRANSFORM_FUSE) {
            extents[whole] = index_mul(ir, extents[outer], extents[inner]);
        } else if (transform->whole->is_reduction) {
            extents[inner] = transform_factor(factoring->plan, transform);
            extents[outer] = index_tile_count(ir, extents[whole], extents[inner]);
        }
    }
}

// Its position is -1 for a reduction variable.
static const Expr *add_loop_variable(const Factoring *factoring, Draft *draft, const Loop *loop,
                                     const char *name, int position) {
    Ir *ir = factoring->ir;
    const Expr *zero = index_constant(ir, 0), *extent = factoring->extents[loop->id];
    Variable variable = {
        .symbol = stage_variable(ir, name), .position = position, .may_overshoot = true};
    variable.range = position < 0 ? (Range){zero, extent} : variable.range;
    return add_stage_variable(factoring->ir, draft, variable,
                              (Bounds){zero, index_offset(ir, extent, -1)});
}

// It has the original's pure variables.
static Draft new_draft(const Factoring *factoring) {
    Draft draft = {.stage = {.where = factoring->directive->where}};
    for (int v = 0; v < factoring->pure_count; v++)
        add_stage_variable(factoring->ir, &draft, factoring->original.variables.items[v],
                           footprint_bounds(factoring->original.footprint, v));
    return draft;
}

static Stage finished(const Factoring *factoring, Draft draft) {
    draft.stage.is_derived = true;
    return finish_stage(draft, factoring->original.footprint.is_live);
}

static void add_guard(Ir *ir, Stage *stage, const Expr *smaller, int gap, const Expr *larger) {
    APPEND(ir->arena, &stage->guards, index_offset(ir, index_sub(ir, larger, smaller), -gap));
}

// Writes the original reduction variables in terms of `counts`, the present loops' values by id.
// Returns each iteration's number in the written sequence.
static const Expr *undo_transforms(const Factoring *factoring, const Expr **counts, Stage *stage,
                                   Rewriter *replace) {
    Ir *ir = factoring->ir;
    for (int t = factoring->loops->transforms.count; t-- > 0;) {
        const Transform *transform = &factoring->loops->transforms.items[t];
        int whole = transform->whole->id, outer = transform->outer->id,
            inner = transform->inner->id;
        if (transform->whole->is_reduction && transform->kind == TRANSFORM_FUSE) {
            counts[outer] = index_div(ir, counts[whole], factoring->extents[inner]);
            counts[inner] = index_mod(ir, counts[whole], factoring->extents[inner]);
        } else if (transform->whole->is_reduction) {
            counts[whole] = index_add(ir, index_mul(ir, counts[outer], factoring->extents[inner]),
                                      counts[inner]);
            if (index_mul(ir, factoring->extents[outer], factoring->extents[inner]) !=
                factoring->extents[whole])
                add_guard(ir, stage, counts[whole], 1, factoring->extents[whole]);
        }
    }
    const Expr *ordinal = index_constant(ir, 0);
    for (int v = factoring->pure_count; v < factoring->original.variables.count; v++) {
        const Variable *variable = &factoring->original.variables.items[v];
        Range range = factoring->ranges[v];
        const Expr *value = variable->reversed
                                ? index_sub(ir, index_offset(ir, range.end, -1), counts[v])
                                : index_add(ir, range.begin, counts[v]);
        if (is_dependent(variable)) {
            add_guard(ir, stage, fold(ir, rewrite(replace, variable->range.begin)), 0, value);
            add_guard(ir, stage, value, 1, fold(ir, rewrite(replace, variable->range.end)));
        }
        map_put(ir->arena, &replace->done, variable->symbol, value);
        ordinal = index_add(ir, index_mul(ir, ordinal, factoring->extents[v]), counts[v]);
    }
    for (int i = 0; i < factoring->original.guards.count; i++)
        APPEND(ir->arena, &stage->guards, rewrite(replace, factoring->original.guards.items[i]));
    return ordinal;
}

static const Expr *member_at(Ir *ir, const Function *function, int member, ExprList indices) {
    return make_load(ir, function->members.items[member], indices.items, indices.count);
}

static ExprList followed_by(Arena *arena, ExprList list, const Expr *last) {
    list.capacity = list.count; // so that it is copied
    APPEND(arena, &list, last);
    return list;
}

static const Expr *pick(Ir *ir, const Expr *condition, const Expr *a, const Expr *b) {
    return make_raw(ir, OP_SELECT, a->type, (const Expr *[]){condition, a, b}, 3);
}

// Whether `a` beats `b` in the argmin or argmax.
static const Expr *beats(const Factoring *factoring, const Expr *a, const Expr *b) {
    bool is_max = factoring->reduction.ops[0] == OP_MAX;
    return make_raw(factoring->ir, OP_LT, SCH_BOOL,
                    (const Expr *[]){is_max ? b : a, is_max ? a : b}, 2);
}

static const Expr *member_identity(const Factoring *factoring, int member, bool is_ordinal) {
    Type type = is_ordinal ? SCH_I64 : factoring->original.function->members.items[member]->type;
    if (factoring->reduction.is_selection && member > 0)
        return make_constant(factoring->ir, type, 0);
    return reduction_identity(factoring->ir, factoring->reduction.ops[member], type);
}

// A Func that starts every element at the identity, over what `user` will index. It has the first
// `members` of the original's, and perhaps then an ordinal.
static Function *add_helper(const Factoring *factoring, const char *func, const Draft *user,
                            ExprList indices, int members, bool has_ordinal) {
    Ir *ir = factoring->ir;
    Draft draft = {.stage = {.where = factoring->directive->where}};
    for (int d = 0; d < indices.count; d++) {
        int v = 0;
        while (user->stage.variables.items[v].symbol != indices.items[d])
            v++;
        const char *name = d == factoring->original.indices.count
                               ? factoring->directive->loops.items[1]
                               : indices.items[d]->symbol->name;
        Variable variable = {.symbol = stage_variable(ir, name), .position = d};
        APPEND(ir->arena, &draft.stage.indices,
               add_stage_variable(factoring->ir, &draft, variable, user->bounds.items[v]));
    }
    for (int k = 0; k < members + has_ordinal; k++)
        APPEND(ir->arena, &draft.stage.values, member_identity(factoring, k, k == members));
    Program *program = factoring->plan->program;
    Function *helper = add_derived_function(program, func, draft.stage.where, indices.count,
                                            factoring->original.function);
    add_derived_stage(program, helper, finished(factoring, draft));
    return helper;
}

// Gives `stage` the original's pure loops, and its reduction loops as `variable_of` maps them: by
// Loop.id to a position among the stage's variables, or -1 to drop one.
static void inherit_loops(const Factoring *factoring, Stage *stage, const int *variable_of) {
    Arena *arena = factoring->ir->arena;
    const StagePlan *old = factoring->loops;
    map_put(arena, &factoring->plan->stages, stage, NULL);
    StagePlan *plan = stage_plan(factoring->plan, stage);
    Loop **copies = NEW_ARRAY(arena, Loop *, old->all.count);
    for (int id = 0; id < old->all.count; id++) {
        const Loop *loop = old->all.items[id];
        if (!loop->is_reduction)
            copies[id] =
                id < factoring->pure_count ? plan->all.items[id] : new_loop(arena, plan, *loop);
        else if (variable_of[id] >= 0)
            copies[id] = plan->all.items[variable_of[id]];
        if (copies[id] && (!loop->is_reduction || stage->function == factoring->partial)) {
            copies[id]->kind = loop->kind;
            copies[id]->gpu = loop->gpu;
            copies[id]->axis = loop->axis;
            copies[id]->kind_directive = loop->kind_directive;
        }
    }
    for (int t = 0; t < old->transforms.count; t++) {
        Transform transform = old->transforms.items[t];
        transform.whole = copies[transform.whole->id];
        transform.outer = copies[transform.outer->id];
        transform.inner = copies[transform.inner->id];
        if (!old->transforms.items[t].whole->is_reduction)
            APPEND(arena, &plan->transforms, transform);
    }

    LoopList defaults = plan->loops;
    plan->loops = (LoopList){0};
    VariableSet placed = 0;
    for (int i = 0; i < old->loops.count; i++) {
        Loop *copy = copies[old->loops.items[i]->id];
        if (copy)
            APPEND(arena, &plan->loops, copy);
        placed |= copy ? copy->variables : 0;
    }
    for (int i = 0; i < defaults.count; i++)
        if (!(defaults.items[i]->variables & placed))
            APPEND(arena, &plan->loops, defaults.items[i]);
    NameList names = loop_names(arena, plan);
    for (int i = 0; i < names.count; i++)
        if (find_name(names, names.items[i]) != i)
            fail(arena, factoring->directive->where,
                 "%s would have two loops named '%s'\n  help: choose another name",
                 stage_name(arena, stage), names.items[i]);
    plan->last_reordering = old->last_reordering ? old->last_reordering : factoring->directive;
}

static int *no_variables(const Factoring *factoring) {
    int *variable_of = NEW_ARRAY(factoring->ir->arena, int, factoring->loops->all.count);
    for (int id = 0; id < factoring->loops->all.count; id++)
        variable_of[id] = -1;
    return variable_of;
}

static void add_partial_update(const Factoring *factoring) {
    Ir *ir = factoring->ir;
    const Stage *original = &factoring->original;
    Draft draft = new_draft(factoring);
    const Expr **counts = NEW_ARRAY(ir->arena, const Expr *, factoring->loops->all.count);
    int *variable_of = no_variables(factoring);
    variable_of[factoring->factored->id] = draft.stage.variables.count;
    const Expr *chunk = counts[factoring->factored->id] =
        add_loop_variable(factoring, &draft, factoring->factored,
                          factoring->directive->loops.items[1], original->indices.count);
    for (int i = 0; i < factoring->reduction.sequence.count; i++) {
        const Loop *loop = factoring->reduction.sequence.items[i];
        if (loop != factoring->factored) {
            variable_of[loop->id] = draft.stage.variables.count;
            counts[loop->id] = add_loop_variable(factoring, &draft, loop, loop->name, -1);
        }
    }

    Stage *stage = &draft.stage;
    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    const Expr *ordinal = undo_transforms(factoring, counts, stage, &replace);
    for (int d = 0; d < original->indices.count; d++)
        APPEND(ir->arena, &stage->indices, rewrite(&replace, original->indices.items[d]));
    APPEND(ir->arena, &stage->indices, chunk);
    for (int k = 0; k < original->values.count; k++)
        map_put(ir->arena, &replace.done, member_at(ir, original->function, k, original->indices),
                member_at(ir, factoring->partial, k, stage->indices));
    for (int k = 0; k < original->values.count; k++)
        APPEND(ir->arena, &stage->values, rewrite(&replace, original->values.items[k]));
    if (factoring->needs_ordinal)
        APPEND(ir->arena, &stage->values,
               pick(ir, stage->values.items[0]->args[0],
                    make_raw(ir, OP_CAST, SCH_I64, &ordinal, 1),
                    member_at(ir, factoring->partial, original->values.count, stage->indices)));
    stage->condition = original->condition ? rewrite(&replace, original->condition) : NULL;
    stage->has_narrowed_footprints = original->has_narrowed_footprints;
    inherit_loops(
        factoring,
        add_stage(factoring->plan->program, factoring->partial, finished(factoring, draft)),
        variable_of);
}

// The merge updates whole dimensions that the original indexed with anything but a pure variable.
// In state, that means the part of it that the run touches.
static Draft draft_merge(const Factoring *factoring) {
    Ir *ir = factoring->ir;
    const Function *function = factoring->original.function;
    Draft draft = new_draft(factoring);
    NameList taken = loop_names(ir->arena, factoring->loops),
             names = dimension_names(ir->arena, function);
    APPEND(ir->arena, &taken, factoring->directive->loops.items[1]);
    for (int v = 0; v < factoring->pure_count; v++)
        APPEND(ir->arena, &taken, variable_name(&draft.stage.variables.items[v]));
    for (int d = 0; d < function->rank; d++) {
        int v = 0;
        while (v < factoring->pure_count && draft.stage.variables.items[v].position != d)
            v++;
        if (v < factoring->pure_count) {
            APPEND(ir->arena, &draft.stage.indices, draft.stage.variables.items[v].symbol);
            continue;
        }
        const char *name = names.items[d];
        for (int number = d; is_reserved_word(name) || find_name(taken, name) >= 0; number++)
            name = format(ir->arena, "d%d", number);
        APPEND(ir->arena, &taken, name);
        Bounds bounds = footprint_bounds(function->stored, d);
        Variable variable = {.symbol = stage_variable(ir, name), .position = d};
        if (function->role == SCH_ROLE_STATE) {
            variable.position = -1;
            variable.range = bounds.lo ? (Range){bounds.lo, index_offset(ir, bounds.hi, 1)}
                                       : function->window[d];
        }
        APPEND(ir->arena, &draft.stage.indices,
               add_stage_variable(factoring->ir, &draft, variable, bounds));
    }
    return draft;
}

// The condition that a chunk found the best value, and found it before any other chunk did.
static const Expr *is_first_best(const Factoring *factoring, const Draft *merge,
                                 ExprList chunk_indices) {
    Ir *ir = factoring->ir;
    ExprList indices = merge->stage.indices;
    Function *best = add_helper(factoring, format(ir->arena, "%s.best", factoring->partial->name),
                                merge, indices, 1, true);

    const Expr *value = member_at(ir, factoring->partial, 0, chunk_indices),
               *best_value = member_at(ir, best, 0, indices);
    const Expr *ordinal =
        member_at(ir, factoring->partial, factoring->original.values.count, chunk_indices);
    const Expr *best_ordinal = member_at(ir, best, 1, indices);
    const Expr *tie = make_binary(ir, OP_EQ, value, best_value);
    tie = make_binary(ir, OP_AND, tie, make_binary(ir, OP_LT, ordinal, best_ordinal));
    const Expr *wins = make_binary(ir, OP_OR, beats(factoring, value, best_value), tie);
    Stage search = finished(factoring, *merge);
    search.variables.items =
        COPY_ARRAY(ir->arena, Variable, search.variables.items, search.variables.count);
    search.indices.items = COPY_ARRAY(ir->arena, const Expr *, indices.items, indices.count);
    for (int v = 0; v < search.variables.count; v++) // in state, these were reduction variables
        for (int d = 0; d < indices.count; d++)
            if (search.variables.items[v].symbol == indices.items[d] &&
                search.variables.items[v].position < 0)
                search.variables.items[v] = (Variable){.symbol = indices.items[d], .position = d};
    APPEND(ir->arena, &search.values, pick(ir, wins, value, best_value));
    APPEND(ir->arena, &search.values, pick(ir, wins, ordinal, best_ordinal));
    add_stage(factoring->plan->program, best, search);

    Directive placement = {.kind = DIRECTIVE_INLINE, .where = factoring->directive->where};
    function_plan(factoring->plan, best)->compute = COPY_ARRAY(ir->arena, Directive, &placement, 1);
    return make_binary(ir, OP_EQ, ordinal, best_ordinal);
}

static void rewrite_as_merge(const Factoring *factoring, Stage *stage, Draft merge,
                             ExprList chunk_indices, const int *variable_of) {
    Ir *ir = factoring->ir;
    const Function *function = stage->function;
    ExprList indices = merge.stage.indices;
    if (factoring->needs_ordinal)
        merge.stage.condition = is_first_best(factoring, &merge, chunk_indices);
    const Expr *wins = NULL;
    for (int k = 0; k < function->members.count; k++) {
        const Expr *pair[] = {member_at(ir, factoring->partial, k, chunk_indices),
                              member_at(ir, function, k, indices)};
        if (factoring->reduction.is_selection && k == 0)
            wins = beats(factoring, pair[0], pair[1]);
        APPEND(ir->arena, &merge.stage.values,
               wins ? pick(ir, wins, pair[0], pair[1])
                    : make_raw(ir, factoring->reduction.ops[k], pair[0]->type, pair, 2));
    }
    merge.stage.function = stage->function;
    merge.stage.update = stage->update;
    *stage = finished(factoring, merge);
    inherit_loops(factoring, stage, variable_of);
}

void apply_rfactor(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Stage *stage = find_stage(plan, directive->where, directive->stage);
    StagePlan *loops = stage_plan(plan, stage);
    Factoring factoring = {
        .plan = plan, .ir = ir, .directive = directive, .original = *stage, .loops = loops};
    factoring.factored =
        loops->loops.items[find_loop(plan, loops, directive->where, directive->loops.items[0])];
    factoring.reduction = check_rfactor(plan, loops, factoring.factored, directive);
    factoring.needs_ordinal = factoring.reduction.is_selection &&
                              factoring.reduction.sequence.items[0] != factoring.factored;
    check_new_func_name(plan, directive);
    if (stage->indices.count == SCH_MAX_RANK)
        fail(ir->arena, directive->where,
             "'%s' would have more than %d dimensions\n  help: use atomic, or merge two dimensions "
             "in the algorithm",
             directive->new_func, SCH_MAX_RANK);
    while (stage->variables.items[factoring.pure_count].position >= 0)
        factoring.pure_count++;
    find_extents(&factoring);

    Draft merge = draft_merge(&factoring);
    int *variable_of = no_variables(&factoring);
    variable_of[factoring.factored->id] = merge.stage.variables.count;
    const Expr *chunk =
        add_loop_variable(&factoring, &merge, factoring.factored, factoring.factored->name, -1);
    ExprList chunk_indices = followed_by(ir->arena, merge.stage.indices, chunk);

    factoring.partial = add_helper(&factoring, directive->new_func, &merge, chunk_indices,
                                   stage->values.count, factoring.needs_ordinal);
    add_partial_update(&factoring);
    rewrite_as_merge(&factoring, stage, merge, chunk_indices, variable_of);
}
