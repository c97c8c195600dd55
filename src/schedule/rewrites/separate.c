// separate: takes one axis out of a window, so that neighbouring windows share the rest.
//
//     f(y, x) += k(j) * a(y + j, x + i)    =>    g(y, x) += a(y, x + i) for i
//       for j, i                                 f(y, x) += k(j) * g(y + j, x) for j

#include "schedule/rewrites/separate.h"

#include "algo/translate.h"
#include "analysis/derived.h"

// Follows what happens to an expression when the tap goes forwards, and the point back by as
// much. Each Drift is a change modulo 2^64, or unknown.
typedef struct Drift {
    uint64_t step;
    bool is_unknown;
} Drift;

typedef struct Shifter {
    Rewriter without_tap; // leaves the point to stand for both
    const Expr *point, *tap;
    const Separation *how;
    Map drifts;
} Shifter;

static Shifter start_shifting(Ir *ir, const Stage *stage, const Separation *how) {
    Shifter shifter = {{.ir = ir, .form = REWRITE_RAW},
                       stage->variables.items[how->dimension].symbol,
                       stage->variables.items[how->tap].symbol,
                       .how = how};
    const Expr *zero = index_constant(ir, 0);
    Map *replaced = &shifter.without_tap.done;
    map_put(ir->arena, replaced, shifter.tap, how->stride == 1 ? zero : shifter.point);
    map_put(ir->arena, replaced, shifter.point, how->stride == 1 ? shifter.point : zero);
    for (int k = 0; k < stage->values.count; k++) {
        const Expr *target = stage_target(ir, stage, k);
        map_put(ir->arena, replaced, target, target);
        map_put(ir->arena, &shifter.drifts, target, NEW(ir->arena, Drift));
    }
    return shifter;
}

// Whether the expression is that operand times `scale`, plus the like of the others.
static bool is_linear_in(const Expr *e, int operand, uint64_t *scale) {
    bool is_product = e->op == OP_MUL && is_constant(e->args[!operand]);
    bool is_truncation = e->op == OP_CAST && is_integer(e->args[0]->type) &&
                         type_bits(e->type) <= type_bits(e->args[0]->type);
    *scale = is_product        ? e->args[!operand]->value
             : e->op == OP_SUM ? (uint64_t)e->coefficients[operand]
             : e->op == OP_NEG || (e->op == OP_SUB && operand == 1) ? UINT64_MAX
                                                                    : 1;
    return is_integer(e->type) && (is_product || is_truncation || e->op == OP_SUM ||
                                   e->op == OP_ADD || e->op == OP_SUB || e->op == OP_NEG);
}

// Whether it is an index, which never wraps.
static bool is_exact(const Expr *e) {
    e = e->op == OP_CAST && e->type == SCH_I64 ? e->args[0] : e;
    return e->type == TYPE_INDEX && !(e->flags & HAS_WILD_INDEX);
}

static Drift drift_of(Shifter *shifter, const Expr *e) {
    if (e->op == OP_SYMBOL || !(e->flags & HAS_VARIABLE))
        return (Drift){e == shifter->tap     ? (uint64_t)shifter->how->stride
                       : e == shifter->point ? -(uint64_t)shifter->how->dilation
                                             : 0,
                       false};
    const Drift *known = map_get(&shifter->drifts, e);
    if (known)
        return *known;
    Drift drift = {0};
    bool compares_indices = is_comparison(e->op) && is_exact(e->args[0]) && is_exact(e->args[1]);
    for (int i = 0; i < e->count; i++) {
        Drift own = drift_of(shifter, e->args[i]);
        uint64_t scale = i ? UINT64_MAX : 1;
        drift.is_unknown |=
            own.is_unknown || (own.step && !compares_indices && !is_linear_in(e, i, &scale));
        drift.step += scale * own.step;
    }
    drift.is_unknown |= compares_indices && drift.step; // as in j <= x, both sides must move alike
    Arena *arena = shifter->without_tap.ir->arena;
    map_put(arena, &shifter->drifts, e, COPY_ARRAY(arena, Drift, &drift, 1));
    return drift;
}

// The expression in terms of the sum of point and tap alone; or NULL if it depends on more.
static const Expr *shifted(Shifter *shifter, const Expr *e) {
    Drift drift = drift_of(shifter, e);
    return drift.is_unknown || drift.step ? NULL : rewrite(&shifter->without_tap, e);
}

bool moves_with_window(Ir *ir, const Stage *stage, const Separation *how, const Expr *e) {
    Shifter shifter = start_shifting(ir, stage, how);
    return shifted(&shifter, e) != NULL;
}

static void list_factors(Ir *ir, const Expr *e, ExprList *factors) {
    if (e->op != OP_MUL) {
        APPEND(ir->arena, factors, e);
        return;
    }
    list_factors(ir, e->args[0], factors);
    list_factors(ir, e->args[1], factors);
}

ExprList factors_of_term(Ir *ir, const Stage *stage) {
    const Expr *value = stage->values.items[0], *target = stage_target(ir, stage, 0);
    ExprList factors = {0};
    bool is_sum = (value->op == OP_ADD || value->op == OP_FMA) && stage->values.count == 1;
    for (int i = 0; is_sum && i < value->count; i++)
        if (value->args[i] != target)
            list_factors(ir, value->args[i], &factors);
    for (int i = 0; i < factors.count; i++)
        is_sum &= !reads_function(ir, factors.items[i], stage->function);
    return is_sum ? factors : (ExprList){0};
}

static const Expr *times(Ir *ir, const Expr *product, const Expr *factor) {
    return product ? raw_binary(ir, OP_MUL, product, factor) : factor;
}

// Fills in the rest of `how`. Returns whether the tap is then gone from all but the weight.
static bool shift_terms(Ir *ir, const Stage *stage, Separation *how) {
    Shifter shifter = start_shifting(ir, stage, how);
    how->weight = NULL;
    how->values = (ExprList){0};
    how->condition = stage->condition ? shifted(&shifter, stage->condition) : NULL;
    if (stage->condition && !how->condition)
        return false;
    bool is_gone = true;
    for (int k = 0; k < stage->values.count; k++) {
        APPEND(ir->arena, &how->values, shifted(&shifter, stage->values.items[k]));
        is_gone &= LAST(how->values) != NULL;
    }
    if (is_gone)
        return true;

    VariableSet other_taps = reduction_variables(stage) & ~((VariableSet)1 << how->tap);
    ExprList factors = factors_of_term(ir, stage);
    const Expr *term = NULL;
    for (int i = 0; i < factors.count; i++) {
        const Expr *factor = shifted(&shifter, factors.items[i]);
        if (factor)
            term = times(ir, term, factor);
        else if (variables_in(ir, stage, factors.items[i]) & other_taps)
            return false;
        else
            how->weight = times(ir, how->weight, factors.items[i]);
    }
    if (term)
        how->values.items[0] = raw_binary(ir, OP_ADD, stage_target(ir, stage, 0), term);
    return term && uses(ir, term, shifter.point);
}

// Tries each way in which an index adds the tap to a pure variable.
static bool find_window(Ir *ir, const Stage *stage, Separation *how) {
    ExprList loads = stage_loads(ir, stage);
    const Expr *tap = stage->variables.items[how->tap].symbol, *rest;
    VariableSet tried = 0;
    for (int i = 0; i < loads.count; i++) {
        for (int a = 0; a < loads.items[i]->count; a++) {
            const Expr *index = fold(ir, loads.items[i]->args[a]);
            int64_t per_tap, per_point;
            if (!split_linear(ir, index, tap, &per_tap, &rest) || !per_tap || per_tap == INT64_MIN)
                continue;
            for (int d = 0; d < stage->function->rank; d++) {
                if (tried >> d & 1 ||
                    !split_linear(ir, index, stage->variables.items[d].symbol, &per_point, &rest) ||
                    !per_point ||
                    (per_tap % per_point && (per_point % per_tap || per_point / per_tap < 0)))
                    continue;
                tried |= (VariableSet)1 << d;
                how->dimension = d;
                how->stride = per_tap % per_point ? per_point / per_tap : 1;
                how->dilation = per_tap % per_point ? 1 : per_tap / per_point;
                if (shift_terms(ir, stage, how))
                    return true;
            }
        }
    }
    // The sum may also be inside a clamp, or only in the condition.
    bool is_used = stage->condition && uses(ir, stage->condition, tap);
    for (int i = 0; i < loads.count; i++)
        is_used |= uses(ir, loads.items[i], tap);
    for (int d = 0; is_used && d < stage->function->rank; d++) {
        for (int dilation = -1; dilation <= 1; dilation += 2) {
            *how = (Separation){how->tap, d, .stride = 1, .dilation = dilation};
            if (shift_terms(ir, stage, how))
                return true;
        }
    }
    return false;
}

// The new Func also has the points between a stride's or a dilation's taps. The entry checks cover
// those too, unless a condition has let them stop at the last real one.
static bool may_leave_footprint(Ir *ir, const Stage *stage, const Separation *how) {
    Range taps = stage->variables.items[how->tap].range;
    Wide fewest = index_sub(ir, fold(ir, taps.end), fold(ir, taps.begin))->range.lo;
    bool has_gaps =
        how->dilation > 1 || how->dilation < -1 || (how->stride > 1 && fewest < how->stride);
    return has_gaps && (stage->condition || stage->has_narrowed_footprints ||
                        collect_in_stage(ir, stage, OP_GUARDED, &(Map){0}).count ||
                        collect_in_stage(ir, stage, OP_SELECT, &(Map){0}).count);
}

static Hazard why_not_regrouped(Plan *plan, Stage *stage, const Separation *how) {
    for (int k = 0; plan->has_factors && k < stage->values.count; k++) {
        Type type = stage->values.items[k]->type;
        Hazard hazard = regrouping_hazard(stage_plan(plan, stage)->merges[k], type, false);
        if (plan->math == SCH_MATH_STRICT && is_float(type))
            return (Hazard){"it would regroup a float reduction", "use the repro mode"};
        if (how->weight && how->condition && is_float(type))
            return (Hazard){"its weight would also meet the terms that its condition skips",
                            "write the two passes as Funcs"};
        if (!hazard.note && how->weight && is_float(type))
            hazard = (Hazard){"a float sum without its weight could overflow or underflow",
                              "write the two passes as Funcs, or use the fast math mode"};
        if (plan->math != SCH_MATH_FAST && hazard.note)
            return hazard;
    }
    return (Hazard){0};
}

Hazard why_not_separated(Plan *plan, Stage *stage, Separation *how) {
    Ir *ir = plan->program->ir;
    const Function *function = stage->function;
    if (stage_plan(plan, stage)->first_directive || stage->guards.count)
        return (Hazard){"its loops have been changed", "give separate first"};
    if (!find_stage_merges(plan, stage_plan(plan, stage)) || !keeps_to_its_point(ir, function) ||
        how->tap < function->rank)
        return (Hazard){"that is no reduction variable of a +=, *=, min= or max= at one point",
                        "name an axis of a window, as in f.update(0).separate(j, rows)"};
    if (function->reaches_check || function->is_pinned)
        return (Hazard){"it has a checked", "check the value in a Func of its own"};
    for (int v = function->rank; v < stage->variables.count; v++)
        if (is_dependent(&stage->variables.items[v]))
            return (Hazard){"a range of it is not fixed",
                            "give rebase first, or put the range's limits in an if"};
    if (!find_window(ir, stage, how))
        return (Hazard){"its term does not depend on that variable only as a(y + j) does on j",
                        "use it only in one sum with a pure variable, or in a weight of its own"};
    if (plan->has_factors && may_leave_footprint(ir, stage, how))
        return (Hazard){"its window has gaps, and a condition",
                        "put the condition in a Func of its own"};
    return why_not_regrouped(plan, stage, how);
}

// Of the points that the windows cover.
static Bounds covered_bounds(Ir *ir, const Stage *stage, const Separation *how) {
    Bounds point = footprint_bounds(stage->footprint, how->dimension),
           tap = footprint_bounds(stage->footprint, how->tap);
    if (!point.lo)
        return point;
    bool rises = how->dilation > 0;
    return (Bounds){
        index_combine(ir, point.lo, how->stride, rises ? tap.lo : tap.hi, how->dilation),
        index_combine(ir, point.hi, how->stride, rises ? tap.hi : tap.lo, how->dilation)};
}

// With no other tap, the new Func is one term, and has no update.
static void add_inner_stage(Plan *plan, Stage *original, const Separation *how, Function *inner,
                            bool is_update) {
    Ir *ir = plan->program->ir;
    bool is_one_term = original->variables.count == inner->rank + 1;
    Draft draft = {.stage = {.where = original->where,
                             .is_derived = original->is_derived,
                             .has_narrowed_footprints =
                                 (is_update || is_one_term) && original->has_narrowed_footprints}};
    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    for (int v = 0; v < (is_update ? original->variables.count : inner->rank); v++) {
        if (v == how->tap)
            continue;
        Variable variable = original->variables.items[v];
        variable.symbol = stage_variable(ir, variable.symbol->symbol->name);
        map_put(ir->arena, &replace.done, original->variables.items[v].symbol, variable.symbol);
        add_stage_variable(ir, &draft, variable,
                           v == how->dimension ? covered_bounds(ir, original, how)
                                               : footprint_bounds(original->footprint, v));
        if (v < inner->rank)
            APPEND(ir->arena, &draft.stage.indices, variable.symbol);
    }
    ExprList before = {0};
    for (int k = 0; k < how->values.count; k++) {
        APPEND(ir->arena, &before,
               is_update
                   ? make_load(ir, inner->members.items[k], draft.stage.indices.items, inner->rank)
                   : reduction_identity(ir, stage_plan(plan, original)->merges[k],
                                        how->values.items[k]->type));
        map_put(ir->arena, &replace.done, stage_target(ir, original, k), LAST(before));
    }
    const Expr *condition =
        how->condition && (is_update || is_one_term) ? rewrite(&replace, how->condition) : NULL;
    for (int k = 0; k < how->values.count; k++) {
        const Expr *value =
            is_update || is_one_term ? rewrite(&replace, how->values.items[k]) : before.items[k];
        APPEND(ir->arena, &draft.stage.values,
               condition && !is_update ? raw_select(ir, condition, value, before.items[k]) : value);
    }
    draft.stage.condition = is_update ? condition : NULL;
    add_derived_stage(plan->program, inner, finish_stage(draft, original->footprint.is_live));
}

// Whether it may have no iteration though the tap has some. Until a compile, a size may yet be set.
static bool may_lack_other_taps(const Plan *plan, const Stage *stage, int tap) {
    Ir *ir = plan->program->ir;
    bool may = false;
    for (int v = stage->function->rank; plan->has_factors && v < stage->variables.count; v++) {
        Range range = stage->variables.items[v].range;
        may |= v != tap && index_sub(ir, fold(ir, range.end), fold(ir, range.begin))->range.lo <= 0;
    }
    return may;
}

static Stage draft_outer_stage(Plan *plan, Stage *stage, const Separation *how,
                               const Function *inner) {
    Ir *ir = plan->program->ir;
    Draft draft = {
        .stage = {.function = stage->function,
                  .update = stage->update,
                  .where = stage->where,
                  .indices = stage->indices,
                  .has_narrowed_footprints = how->weight && stage->has_narrowed_footprints,
                  .is_derived = stage->is_derived || may_lack_other_taps(plan, stage, how->tap)}};
    for (int v = 0; v < stage->variables.count; v++)
        if (v < inner->rank || v == how->tap)
            add_stage_variable(ir, &draft, stage->variables.items[v],
                               footprint_bounds(stage->footprint, v));
    const Expr **at = COPY_ARRAY(ir->arena, const Expr *, stage->indices.items, inner->rank);
    at[how->dimension] = index_combine(ir, at[how->dimension], how->stride,
                                       stage->variables.items[how->tap].symbol, how->dilation);
    for (int k = 0; k < stage->values.count; k++) {
        const Expr *part =
            times(ir, how->weight, make_load(ir, inner->members.items[k], at, inner->rank));
        APPEND(
            ir->arena, &draft.stage.values,
            raw_binary(ir, stage_plan(plan, stage)->merges[k], part, stage_target(ir, stage, k)));
    }
    return finish_stage(draft, stage->footprint.is_live);
}

void apply_separate(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Stage *stage = find_stage(plan, directive->where, directive->stage);
    Separation how = {.tap = find_loop(plan, stage_plan(plan, stage), directive->where,
                                       directive->loops.items[0])};
    Hazard obstacle = why_not_separated(plan, stage, &how);
    if (obstacle.note)
        fail(ir->arena, directive->where, "cannot separate '%s' of %s\n  note: %s\n  help: %s",
             directive->loops.items[0], stage_name(ir->arena, stage), obstacle.note, obstacle.help);
    check_new_func_name(plan, directive);
    Function *inner = add_derived_function(plan->program, directive->new_func, directive->where,
                                           stage->function->rank, stage->function);
    add_inner_stage(plan, stage, &how, inner, false);
    if (stage->variables.count > inner->rank + 1)
        add_inner_stage(plan, stage, &how, inner, true);
    *stage = draft_outer_stage(plan, stage, &how, inner);
    map_put(ir->arena, &plan->stages, stage, NULL);
}
