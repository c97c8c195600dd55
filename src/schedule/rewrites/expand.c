// expand: writes out a short reduction as one formula, so that the Func is pure.
//
//     s(i) = 0
//     s(i) += a(i, c) for c in 0..3    =>    s(i) = 0 + a(i, 0) + a(i, 1) + a(i, 2)
//
// The terms keep their order and their multiply-adds, so no value changes.

#include "algo/translate.h"
#include "schedule/plan.h"

#include <math.h>

typedef struct Expansion {
    Plan *plan;
    const Function *function;
    ExprList values; // after the terms so far
    const Expr *point[sizeof(VariableSet) * 8];
} Expansion;

// The number of values of each reduction variable, multiplied; or NaN unless that is a constant.
static double count_terms(Ir *ir, const Stage *stage) {
    double count = 1;
    for (int v = stage->function->rank; v < stage->variables.count; v++) {
        Range range = stage->variables.items[v].range;
        const Expr *begin = fold(ir, range.begin), *end = fold(ir, range.end);
        if (!is_constant(begin) || !is_constant(end))
            return NAN;
        count *= fmax(0, (double)constant_term(end) - (double)constant_term(begin));
    }
    return count;
}

Hazard why_not_expanded(Plan *plan, const Function *function) {
    Ir *ir = plan->program->ir;
    if (function->role == SCH_ROLE_STATE || function->is_recurrence || function->stages.count < 2 ||
        function->is_extern || !keeps_to_its_point(ir, function))
        return (Hazard){"it is not a reduction that keeps to one point",
                        "give expand to a sum, a minimum or the like"};
    if (function->reaches_check || function->is_pinned)
        return (Hazard){"it has a checked", "check the value in a Func of its own"};
    double terms = 0;
    for (int k = 0; k < function->stages.count; k++) {
        Stage *stage = function->stages.items[k];
        if (stage_plan(plan, stage)->first_directive || stage->is_derived || stage->guards.count)
            return (Hazard){"its loops have been changed", "give expand first"};
        terms += k ? count_terms(ir, stage) : 0;
    }
    // Until a compile, a size may yet be set.
    if (plan->has_factors && !(terms <= MOST_EXPANDED_TERMS))
        return (Hazard){
            isnan(terms) ? "a range of it is not constant"
                         : format(ir->arena, "it has %.0f terms, and the limit is %d", terms,
                                  MOST_EXPANDED_TERMS),
            "fix its sizes with a setting, or leave it a reduction and unroll part of its loop"};
    return (Hazard){0};
}

static void add_term(Expansion *expansion, const Stage *stage) {
    Ir *ir = expansion->plan->program->ir;
    Rewriter rewriter = {.ir = ir, .form = REWRITE_RAW};
    for (int v = 0; v < stage->variables.count; v++)
        map_put(ir->arena, &rewriter.done, stage->variables.items[v].symbol, expansion->point[v]);
    for (int k = 0; k < stage->values.count; k++)
        map_put(ir->arena, &rewriter.done, stage_target(ir, stage, k), expansion->values.items[k]);
    ExprList values = {0};
    for (int k = 0; k < stage->values.count; k++) {
        const Expr *value = rewrite(&rewriter, stage->values.items[k]);
        if (stage->condition) {
            const Expr *choice[] = {rewrite(&rewriter, stage->condition), value,
                                    expansion->values.items[k]};
            value = make_raw(ir, OP_SELECT, value->type, choice, COUNT(choice));
        }
        APPEND(ir->arena, &values, value);
    }
    expansion->values = values;
}

// For every value of the variables from number `v` on.
static void add_terms(Expansion *expansion, const Stage *stage, int v) {
    if (v == stage->variables.count) {
        add_term(expansion, stage);
        return;
    }
    Ir *ir = expansion->plan->program->ir;
    const Variable *variable = &stage->variables.items[v];
    int64_t begin = 0, end = 1; // one term shows what it reads
    if (expansion->plan->has_factors) {
        begin = constant_term(fold(ir, variable->range.begin));
        end = constant_term(fold(ir, variable->range.end));
    }
    for (int64_t i = begin; i < end; i++) {
        expansion->point[v] = index_constant(ir, variable->reversed ? end - 1 - (i - begin) : i);
        add_terms(expansion, stage, v + 1);
    }
}

void apply_expand(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Function *function = find_function(plan, directive->where, directive->stage.func);
    Hazard obstacle = why_not_expanded(plan, function);
    if (obstacle.note)
        fail(ir->arena, directive->where, "cannot expand '%s'\n  note: %s\n  help: %s",
             function->name, obstacle.note, obstacle.help);
    Stage *start = function->stages.items[0];
    Expansion expansion = {plan, function, start->values, {0}};
    for (int d = 0; d < function->rank; d++)
        expansion.point[d] = start->variables.items[d].symbol;
    for (int k = 1; k < function->stages.count; k++)
        if (count_terms(ir, function->stages.items[k]) != 0 || !plan->has_factors)
            add_terms(&expansion, function->stages.items[k], function->rank);
    start->values = expansion.values;
    function->stages.count = 1;
    function->stored = function->required;
}
