// What the rewrites of a recurrence share. As in plan.h, an obstacle's `note` is NULL
// if there is none.

#ifndef SCHEDULE_REWRITES_STEPS_H
#define SCHEDULE_REWRITES_STEPS_H

#include "schedule/plan.h"

// `tally`, `as_update` and `steps_first` want the only recurrence of a cycle, which has had no
// directive and is not an output.
Hazard why_not_a_plain_recurrence(Plan *plan, const Function *function);
Hazard why_not_tallied(Plan *plan, Stage *stage);
Hazard why_not_an_update(Plan *plan, const Function *function);
Hazard why_not_steps_first(Plan *plan, const Function *function, int dimension);
// Whether a point of the stage may read one of the cycle's recurrences further along that
// dimension.
bool reads_a_later_step(const Program *program, const Stage *stage, int dimension, int cycle);
// The dimensions of a plain recurrence along which no point reads another.
VariableSet problem_axes(Plan *plan, const Function *function);
// Whether it has a checked or a print, or a C function sees it.
bool may_have_effects(Ir *ir, const Function *function);
// Those that have been written out in all their readers are no longer needed.
void drop_unread_formulas(Plan *plan);
// For a new member of a recurrence: where `e` reads an earlier member at the same point, it gets
// that one's formula.
const Expr *without_same_point(Ir *ir, const Stage *tuple, const Expr *e);

#endif
