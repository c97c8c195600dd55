// One iteration of a stage, as new symbols, for asking the solver about all of them at once.

#ifndef ANALYSIS_ITERATIONS_H
#define ANALYSIS_ITERATIONS_H

#include "analysis/accesses.h"
#include "ir/solver.h"

typedef struct Iteration {
    const Stage *stage;
    ExprList values;     // of its variables
    ExprList conditions; // under which the stage has it, but for the stage's own condition
} Iteration;

// `point` fixes the first `fixed` variables. Of the ranges, only those of `ranged` count.
Iteration make_iteration(Ir *ir, const Stage *stage, const Expr *const *point, int fixed,
                         VariableSet ranged);
static inline Iteration any_iteration(Ir *ir, const Stage *stage) {
    return make_iteration(ir, stage, NULL, 0, ~(VariableSet)0);
}
// An expression of the stage, folded.
const Expr *in_iteration(Ir *ir, const Iteration *iteration, const Expr *e);

// What each `require` says about indices. No run starts without them.
ExprList required_conditions(const Program *program);

// Each returns a new list.
ExprList with_condition(Ir *ir, ExprList conditions, const Expr *more);
ExprList with_conditions(Ir *ir, ExprList conditions, ExprList more);
// Whether the stage, as written, has the value `a` of variable `v` before the value `b`.
const Expr *comes_before(Ir *ir, const Stage *stage, int v, const Expr *a, const Expr *b);

#endif
