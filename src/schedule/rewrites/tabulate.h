// What `tabulate` would take from a definition.

#ifndef SCHEDULE_REWRITES_TABULATE_H
#define SCHEDULE_REWRITES_TABULATE_H

#include "schedule/plan.h"

// The largest operands in its values that depend on some of these variables and on no other, and
// are dearer than a load.
ExprList parts_to_tabulate(const Program *program, const Stage *stage, VariableSet variables);
// A `before` for the Rewriter that replaces such operands.
const Expr *skip_indices_and_conditions(Rewriter *rewriter, const Expr *e);

#endif
