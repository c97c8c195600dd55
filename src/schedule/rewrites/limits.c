#include "schedule/rewrites/limits.h"

#include "analysis/accesses.h"
#include "analysis/inlining.h"
#include "ir/facts.h"

#include <math.h>

// Adding 0 would change a sum that is -0, which one that starts from another constant never is.
static bool ignores_zeros(Ir *ir, const Stage *stage, int member) {
    const Expr *start = fold(ir, stage->function->stages.items[0]->values.items[member]);
    return !is_float(start->type) ||
           (stage->update == 0 && is_constant(start) &&
            (start->value == 0 || fabs(float_value(start->type, start->value)) > 0));
}

MergedTerm merged_term(Ir *ir, const Stage *stage, int member) {
    const Expr *value = stage->values.items[member], *target = stage_target(ir, stage, member);
    if (value->op == OP_ADD && (value->args[0] == target || value->args[1] == target) &&
        ignores_zeros(ir, stage, member))
        return (MergedTerm){value->args[value->args[0] == target], OP_ADD};
    // In the other order, an infinite term would replace a result that is NaN.
    if ((value->op == OP_MIN || value->op == OP_MAX) && value->args[1] == target)
        return (MergedTerm){value->args[0], value->op};
    return (MergedTerm){0};
}

bool has_neutral_arm(Ir *ir, MergedTerm merged, int arm) {
    if (!merged.term || merged.term->op != OP_SELECT)
        return false;
    const Expr *value = fold(ir, merged.term->args[arm]);
    return merged.merge == OP_ADD ? is_constant_value(value, 0)
                                  : value == reduction_identity(ir, merged.merge, value->type);
}

typedef struct Limiter {
    Ir *ir;
    const Stage *stage;
    int variable;
    Range range;
    Rewriter settle; // gives each test that has moved its known outcome
} Limiter;

// As max(e, -e), a bound on a distance splits into a bound on each side.
static const Expr *open_distance(Rewriter *folder, const Expr *e) {
    const Expr *inner = e->op == OP_ABS ? rewrite(folder, e->args[0]) : NULL;
    if (inner && inner->op == OP_CAST && inner->type == SCH_I64)
        inner = inner->args[0];
    if (!inner || inner->type != TYPE_INDEX || inner->flags & HAS_WILD_INDEX)
        return NULL;
    Ir *ir = folder->ir;
    return make_cast(ir, e->type, index_max(ir, inner, index_scale(ir, inner, -1)));
}

// Indices that are all >= 0 exactly when the test has that outcome; or none.
static ExprList find_slacks(Ir *ir, const Stage *stage, const Expr *test, bool outcome) {
    IndexFolder folder = index_folder(ir, stage);
    folder.fold.before = open_distance;
    ExprList slacks = {0};
    test = outcome ? test : make_raw(ir, OP_NOT, SCH_BOOL, &test, 1);
    if (!split_condition(ir, rewrite(&folder.fold, test), &slacks))
        return (ExprList){0};
    for (int i = 0; i < slacks.count; i++)
        slacks.items[i] = fold(ir, rewrite(&folder.restore, slacks.items[i]));
    return slacks;
}

// Terms count only where the test has that outcome.
static void move_test(Limiter *limiter, const Expr *test, bool outcome) {
    Ir *ir = limiter->ir;
    const Stage *stage = limiter->stage;
    if (test->op == (outcome ? OP_AND : OP_OR)) {
        move_test(limiter, test->args[0], outcome);
        move_test(limiter, test->args[1], outcome);
        return;
    }
    VariableSet used = variables_in(ir, stage, test), own = (VariableSet)1 << limiter->variable;
    if ((used & reduction_variables(stage)) != own || used == own ||
        test->flags & (HAS_LOAD | HAS_CHECK))
        return;
    ExprList slacks = find_slacks(ir, stage, test, outcome);
    Range range = {fold(ir, limiter->range.begin), fold(ir, limiter->range.end)};
    for (int i = 0; i < slacks.count; i++)
        if (slacks.items[i]->flags & HAS_WILD_INDEX ||
            !solve_for(ir, slacks.items[i], stage->variables.items[limiter->variable].symbol,
                       &range.begin, &range.end))
            return;
    if (!slacks.count)
        return;
    limiter->range = range;
    map_put(ir->arena, &limiter->settle.done, test, make_constant(ir, SCH_BOOL, outcome));
}

Stage with_limits_in_range(Ir *ir, const Stage *stage, int v) {
    Stage copy = *stage;
    if (v < stage->function->rank || is_dependent(&stage->variables.items[v]))
        return copy;
    Limiter limiter = {ir, stage, v, stage->variables.items[v].range,
                       .settle = {.ir = ir, .form = REWRITE_RAW}};
    if (stage->condition)
        move_test(&limiter, stage->condition, true);
    MergedTerm merged = merged_term(ir, stage, 0);
    for (int arm = 1; arm <= 2 && stage->values.count == 1; arm++)
        if (has_neutral_arm(ir, merged, arm))
            move_test(&limiter, merged.term->args[0], arm == 2);
    if (!limiter.settle.done.count)
        return copy;

    copy.variables.items =
        COPY_ARRAY(ir->arena, Variable, stage->variables.items, stage->variables.count);
    copy.variables.capacity = copy.variables.count;
    copy.variables.items[v].range = limiter.range;
    copy.values = (ExprList){0};
    for (int k = 0; k < stage->values.count; k++)
        APPEND(ir->arena, &copy.values, rewrite(&limiter.settle, stage->values.items[k]));
    copy.condition = stage->condition ? rewrite(&limiter.settle, stage->condition) : NULL;
    if (copy.condition && is_constant_value(fold(ir, copy.condition), 1))
        copy.condition = NULL;
    copy.has_narrowed_footprints = true;
    return copy;
}
