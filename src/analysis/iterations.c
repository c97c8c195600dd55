#include "analysis/iterations.h"

#include "algo/conditions.h"

ExprList with_conditions(Ir *ir, ExprList conditions, ExprList more) {
    ExprList all = {0};
    for (int i = 0; i < conditions.count + more.count; i++)
        APPEND(ir->arena, &all,
               i < conditions.count ? conditions.items[i] : more.items[i - conditions.count]);
    return all;
}

ExprList with_condition(Ir *ir, ExprList conditions, const Expr *more) {
    return with_conditions(ir, conditions, (ExprList){&more, 1, 1});
}

ExprList required_conditions(const Program *program) {
    ExprList conditions = {0};
    for (int i = 0; i < program->identities.count; i++)
        APPEND(program->ir->arena, &conditions, fold(program->ir, program->identities.items[i]));
    for (int i = 0; i < program->requirements.count; i++) {
        const Expr *implied = implied_condition(program, program->requirements.items[i], true);
        if (!is_constant(implied))
            APPEND(program->ir->arena, &conditions, fold(program->ir, implied));
    }
    return conditions;
}

const Expr *comes_before(Ir *ir, const Stage *stage, int v, const Expr *a, const Expr *b) {
    return stage->variables.items[v].reversed ? relate(ir, OP_LT, b, a) : relate(ir, OP_LT, a, b);
}

const Expr *in_iteration(Ir *ir, const Iteration *iteration, const Expr *e) {
    Rewriter folder = {.ir = ir, .form = REWRITE_FOLDING_ALL};
    for (int v = 0; v < iteration->values.count; v++)
        map_put(ir->arena, &folder.done, iteration->stage->variables.items[v].symbol,
                iteration->values.items[v]);
    return rewrite(&folder, e);
}

Iteration make_iteration(Ir *ir, const Stage *stage, const Expr *const *point, int fixed,
                         VariableSet ranged) {
    Iteration iteration = {.stage = stage};
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        const Expr *value =
            v < fixed ? point[v]
                      : make_variable(ir, variable->symbol->symbol->name, 1, interval_of_indices());
        APPEND(ir->arena, &iteration.values, value);
        if (variable->position >= 0 || !(ranged >> v & 1))
            continue;
        APPEND(ir->arena, &iteration.conditions,
               relate(ir, OP_LE, in_iteration(ir, &iteration, variable->range.begin), value));
        APPEND(ir->arena, &iteration.conditions,
               relate(ir, OP_LT, value, in_iteration(ir, &iteration, variable->range.end)));
    }
    return iteration;
}
