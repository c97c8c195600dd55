// running: computes a reduction over a growing range as a scan, so that each term is taken once.
//
//     f(i) += a(k) for k in 0..i + 1    =>    g(k + 1) = g(k) + a(k) for k in 0..N
//                                             f(i) = g(i + 1)
//
// g(m) is the result for the range that ends at m. If it is the beginning that moves, the scan runs
// backwards, and g(m) is for the range that begins there. With other reduction variables, a second
// new Func first reduces over those.

#include "algo/translate.h"
#include "analysis/derived.h"
#include "schedule/rewrites/limits.h"

typedef struct Growth {
    int variable, dimension; // the reduction variable, and the pure one that moves its end
    bool is_prefix;          // that end is its last
    const Expr *fixed, *moving;
} Growth;

// The end without the fixed limit that `clip` may hold it to.
static const Expr *unclipped(const Expr *end, Op clip) {
    for (int i = 0; i < 2 && end->op == clip; i++)
        if (!(end->args[i]->flags & HAS_VARIABLE))
            return unclipped(end->args[!i], clip);
    return end;
}

static bool find_growth(Ir *ir, const Stage *stage, Growth *growth) {
    Range range = stage->variables.items[growth->variable].range;
    growth->is_prefix = range.end->flags & HAS_VARIABLE;
    growth->fixed = fold(ir, growth->is_prefix ? range.begin : range.end);
    growth->moving = fold(ir, growth->is_prefix ? range.end : range.begin);
    unsigned obscure = HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX;
    if (growth->fixed->flags & (HAS_VARIABLE | obscure) || growth->moving->flags & obscure)
        return false;
    const Expr *free_end = unclipped(growth->moving, growth->is_prefix ? OP_MIN : OP_MAX);
    for (int d = 0; d < stage->function->rank; d++) {
        int64_t step;
        const Expr *rest;
        growth->dimension = d;
        if (split_linear(ir, free_end, stage->variables.items[d].symbol, &step, &rest) && step &&
            !(rest->flags & HAS_VARIABLE))
            return true;
    }
    return false;
}

// Whether anything but the one range and the Func's own point depends on the pure variable, or
// another range on the reduction variable.
static bool has_other_uses(Ir *ir, const Stage *stage, const Growth *growth) {
    const Expr *point = stage->variables.items[growth->dimension].symbol;
    const Stage *start = stage->function->stages.items[0];
    Rewriter without_target = {.ir = ir, .form = REWRITE_RAW};
    for (int k = 0; k < stage->values.count; k++)
        map_put(ir->arena, &without_target.done, stage_target(ir, stage, k),
                make_constant(ir, stage->values.items[k]->type, 0));
    bool has = stage->condition && uses(ir, rewrite(&without_target, stage->condition), point);
    for (int k = 0; k < stage->values.count; k++)
        has |= uses(ir, rewrite(&without_target, stage->values.items[k]), point) ||
               uses(ir, start->values.items[k], start->variables.items[growth->dimension].symbol);
    VariableSet pair = (VariableSet)1 << growth->variable | (VariableSet)1 << growth->dimension;
    for (int v = stage->function->rank; v < stage->variables.count; v++) {
        Range range = stage->variables.items[v].range;
        has |= v != growth->variable &&
               ((variables_in(ir, stage, range.begin) | variables_in(ir, stage, range.end)) & pair);
    }
    return has;
}

static bool has_other_variables(const Stage *stage) {
    return stage->variables.count > stage->function->rank + 1;
}

static Hazard why_not_regrouped(Plan *plan, Stage *stage) {
    const Op *merges = find_stage_merges(plan, stage_plan(plan, stage));
    if (!merges)
        return (Hazard){"its terms would change order, and it is no +=, *=, min= or max=",
                        "write it as a recurrence"};
    for (int k = 0; plan->has_factors && k < stage->values.count; k++) {
        Type type = stage->values.items[k]->type;
        Hazard hazard = regrouping_hazard(merges[k], type, false);
        if (plan->math == SCH_MATH_STRICT && is_float(type))
            return (Hazard){"it would regroup a float reduction", "use the repro mode"};
        if (plan->math != SCH_MATH_FAST && hazard.note)
            return hazard;
    }
    return (Hazard){0};
}

Hazard why_not_running(Plan *plan, Stage *stage, int v) {
    Ir *ir = plan->program->ir;
    const Function *function = stage->function;
    Growth growth = {.variable = v};
    Stage limited = with_limits_in_range(ir, stage, v);
    if (function->role == SCH_ROLE_STATE || function->cycle || function->is_extern ||
        function->stages.count != 2 || has_triangle(function) || v < function->rank ||
        !keeps_to_its_point(ir, function) || !find_growth(ir, &limited, &growth))
        return (Hazard){"that is not a range of a reduction with one end that follows the point",
                        "name a variable such as k in 0..i + 1, or in i..N"};
    if (stage_plan(plan, stage)->first_directive || stage->guards.count ||
        stage_plan(plan, function->stages.items[0])->first_directive)
        return (Hazard){"its loops have been changed", "give running first"};
    if (function->reaches_check || function->is_pinned || stage_has_effects(ir, stage))
        return (Hazard){"it has a checked, a print or a call", "move that to a Func of its own"};
    if (has_other_uses(ir, &limited, &growth))
        return (Hazard){"its terms or its first value depend on the variable that moves the range",
                        "take that part out of the reduction"};
    bool keeps_order =
        growth.is_prefix != stage->variables.items[v].reversed && !has_other_variables(stage);
    return keeps_order ? (Hazard){0} : why_not_regrouped(plan, stage);
}

typedef struct Scan {
    Plan *plan;
    Stage *start, *update; // as they were written
    Growth growth;
    Range range;         // of all the terms
    const Expr *is_live; // whether there are any; or NULL until a compile
} Scan;

// Until a compile, any range will do.
static void find_terms(Scan *scan) {
    Ir *ir = scan->plan->program->ir;
    const Growth *growth = &scan->growth;
    Region whole = scan->start->footprint;
    Bounds ends = {growth->fixed, growth->fixed};
    if (whole.bounds) {
        BoundsQuery query =
            stage_query(ir, scan->update, whole.bounds, scan->start->function->rank);
        ends = bounds_of(&query, growth->moving, NULL);
    }
    scan->range = growth->is_prefix ? (Range){growth->fixed, index_max(ir, ends.hi, growth->fixed)}
                                    : (Range){index_min(ir, ends.lo, growth->fixed), growth->fixed};
    if (whole.bounds)
        scan->is_live = make_binary(ir, OP_AND, whole.is_live,
                                    make_binary(ir, OP_LT, scan->range.begin, scan->range.end));
}

// A stage whose pure variables are those of the Func, with `own` for the dimension that grows.
// `replace` gains those of `original`.
static Draft draft_over(const Scan *scan, const Stage *original, Bounds own, Rewriter *replace) {
    Ir *ir = scan->plan->program->ir;
    Draft draft = {.stage = {.where = original->where, .is_derived = true}};
    for (int d = 0; d < original->function->rank; d++) {
        const Expr *old = original->variables.items[d].symbol;
        Variable variable = {stage_variable(ir, old->symbol->name), .position = d};
        add_stage_variable(
            ir, &draft, variable,
            d == scan->growth.dimension ? own : footprint_bounds(scan->start->footprint, d));
        APPEND(ir->arena, &draft.stage.indices, variable.symbol);
        map_put(ir->arena, &replace->done, old, variable.symbol);
    }
    return draft;
}

// Reduces over the other variables, for each value of the one that is scanned.
static Function *add_terms(const Scan *scan, const char *name, Where where) {
    Program *program = scan->plan->program;
    Ir *ir = program->ir;
    const Stage *update = scan->update;
    const Op *merges = stage_plan(scan->plan, scan->update)->merges;
    Function *terms =
        add_derived_function(program, name, where, update->function->rank, update->function);
    Bounds steps = {scan->range.begin, index_offset(ir, scan->range.end, -1)};
    Draft start = draft_over(scan, update, steps, &(Rewriter){.ir = ir});
    for (int k = 0; k < update->values.count; k++)
        APPEND(ir->arena, &start.stage.values,
               reduction_identity(ir, merges[k], update->values.items[k]->type));
    add_derived_stage(program, terms, finish_stage(start, scan->is_live));

    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    Draft sum = draft_over(scan, update, steps, &replace);
    sum.stage.has_narrowed_footprints = update->has_narrowed_footprints;
    map_put(ir->arena, &replace.done, update->variables.items[scan->growth.variable].symbol,
            rewrite(&replace, update->variables.items[scan->growth.dimension].symbol));
    for (int v = terms->rank; v < update->variables.count; v++) {
        Variable variable = update->variables.items[v];
        variable.range =
            (Range){rewrite(&replace, variable.range.begin), rewrite(&replace, variable.range.end)};
        if (v != scan->growth.variable)
            add_stage_variable(ir, &sum, variable, footprint_bounds(update->footprint, v));
    }
    for (int k = 0; k < update->values.count; k++)
        map_put(ir->arena, &replace.done, stage_target(ir, update, k),
                make_load(ir, terms->members.items[k], sum.stage.indices.items, terms->rank));
    for (int k = 0; k < update->values.count; k++)
        APPEND(ir->arena, &sum.stage.values, rewrite(&replace, update->values.items[k]));
    sum.stage.condition = update->condition ? rewrite(&replace, update->condition) : NULL;
    add_derived_stage(program, terms,
                      finish_stage(sum, scan->is_live ? make_binary(ir, OP_AND, scan->is_live,
                                                                    update->footprint.is_live)
                                                      : NULL));
    return terms;
}

static void add_first_values(const Scan *scan, Function *running) {
    Ir *ir = scan->plan->program->ir;
    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    Draft draft =
        draft_over(scan, scan->start, (Bounds){scan->range.begin, scan->range.end}, &replace);
    for (int k = 0; k < scan->start->values.count; k++)
        APPEND(ir->arena, &draft.stage.values, rewrite(&replace, scan->start->values.items[k]));
    add_derived_stage(scan->plan->program, running,
                      finish_stage(draft, scan->start->footprint.is_live));
}

// `terms` may be NULL.
static void add_steps(const Scan *scan, Function *running, const Function *terms) {
    Ir *ir = scan->plan->program->ir;
    const Stage *update = scan->update;
    int rank = running->rank, dimension = scan->growth.dimension;
    Draft draft = {.stage = {.where = update->where,
                             .is_derived = true,
                             .has_narrowed_footprints = !terms && update->has_narrowed_footprints}};
    for (int d = 0; d < rank; d++)
        if (d != dimension)
            add_stage_variable(ir, &draft, update->variables.items[d],
                               footprint_bounds(scan->start->footprint, d));
    Variable step = {update->variables.items[scan->growth.variable].symbol, .position = -1,
                     .range = scan->range, .reversed = !scan->growth.is_prefix};
    add_stage_variable(ir, &draft, step,
                       (Bounds){scan->range.begin, index_offset(ir, scan->range.end, -1)});

    const Expr **before = COPY_ARRAY(ir->arena, const Expr *, update->indices.items, rank),
               **term = COPY_ARRAY(ir->arena, const Expr *, update->indices.items, rank);
    term[dimension] = step.symbol;
    before[dimension] = index_offset(ir, step.symbol, step.reversed);
    for (int d = 0; d < rank; d++)
        APPEND(ir->arena, &draft.stage.indices,
               d == dimension ? index_offset(ir, step.symbol, !step.reversed) : before[d]);
    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    for (int k = 0; k < update->values.count; k++)
        map_put(ir->arena, &replace.done, stage_target(ir, update, k),
                make_load(ir, running->members.items[k], before, rank));
    for (int k = 0; k < update->values.count; k++) {
        const Expr *so_far = make_load(ir, running->members.items[k], before, rank);
        const Expr *value =
            terms ? raw_binary(ir, stage_plan(scan->plan, scan->update)->merges[k],
                               make_load(ir, terms->members.items[k], term, rank), so_far)
                  : rewrite(&replace, update->values.items[k]);
        if (!terms && update->condition)
            value = raw_select(ir, rewrite(&replace, update->condition), value, so_far);
        APPEND(ir->arena, &draft.stage.values, value);
    }
    add_derived_stage(scan->plan->program, running, finish_stage(draft, scan->is_live));
}

void apply_running(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Stage *update = find_stage(plan, directive->where, directive->stage);
    Function *function = update->function;
    int v = find_loop(plan, stage_plan(plan, update), directive->where, directive->loops.items[0]);
    Hazard obstacle = why_not_running(plan, update, v);
    if (obstacle.note)
        fail(ir->arena, directive->where,
             "cannot keep a running result over '%s' of %s\n  note: %s\n  help: %s",
             directive->loops.items[0], stage_name(ir->arena, update), obstacle.note,
             obstacle.help);
    *update = with_limits_in_range(ir, update, v);
    Scan scan = {plan, function->stages.items[0], update, .growth.variable = v};
    find_growth(ir, update, &scan.growth);
    find_terms(&scan);

    check_new_func_name(plan, directive);
    const Function *terms = NULL;
    if (has_other_variables(update)) {
        Directive second = *directive;
        second.new_func = format(ir->arena, "%s_terms", directive->new_func);
        check_new_func_name(plan, &second);
        terms = add_terms(&scan, second.new_func, directive->where);
    }
    Function *running = add_derived_function(plan->program, directive->new_func, directive->where,
                                             function->rank, function);
    add_first_values(&scan, running);
    add_steps(&scan, running, terms);

    Stage *start = scan.start;
    int d = scan.growth.dimension;
    const Expr **at = COPY_ARRAY(ir->arena, const Expr *, start->indices.items, function->rank);
    at[d] = substitute(ir, scan.growth.moving, update->variables.items[d].symbol, at[d]);
    at[d] = (scan.growth.is_prefix ? index_max : index_min)(ir, at[d], scan.growth.fixed);
    for (int k = 0; k < start->values.count; k++)
        start->values.items[k] = make_load(ir, running->members.items[k], at, function->rank);
    function->stages.count = 1;
}
