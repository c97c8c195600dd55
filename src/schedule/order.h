// The dependence test, second half: whether a stage's loops keep the order of two iterations.

#ifndef SCHEDULE_ORDER_H
#define SCHEDULE_ORDER_H

#include "analysis/conflicts.h"
#include "schedule/plan.h"

typedef enum Disorder {
    DISORDER_REVERSED,   // the loop runs the second before the first
    DISORDER_CONCURRENT, // it has them in different iterations, in either order
    DISORDER_TIED,       // it and the loops around it have them in the same iteration
} Disorder;

// Whether some pair may be so at the loop in this position, with the loops around it the same for
// both. If so, and `witnesses` is given, it gets the conditions for those pairs.
bool may_be_disordered(Plan *plan, const StagePlan *stage, const Conflict *conflict, int position,
                       Disorder disorder, ExprList *witnesses);
// Whether the first so many loops run every pair in its order, or in one iteration.
bool keeps_order(Plan *plan, const StagePlan *stage, const Conflict *conflict, int loop_count);

static inline bool is_concurrent(const Loop *loop) {
    return loop->kind == LOOP_PARALLEL || loop->kind == LOOP_VECTOR || is_mma_loop(loop);
}

// In gpu_order.c. For a concurrent loop that passed the usual test; does nothing unless it is a
// GPU's.
void check_gpu_order(Plan *plan, const StagePlan *stage, ConflictList conflicts, int position);

// In recurrences.c.

// Refuses loops, and places of the Funcs in its cycle, that would read a point before it is
// written.
void check_recurrence(Plan *plan, StagePlan *stage);
// By Function.id: the Funcs in cycles that have a compute_at. NULL if there is none.
const bool *placed_in_cycles(Plan *plan);
// How many of the recurrence's loops are around the place of such a Func, or -1 if it is elsewhere.
int level_in(Plan *plan, const StagePlan *stage, const Function *placed);
// The fewest of the recurrence's loops, but at least one, inside which a Func of its cycle may be
// computed. -1 if it does not read that Func.
int outermost_legal_level(Plan *plan, const StagePlan *stage, const Function *function);
// Refuses a directive that cannot apply to this Func of a cycle.
void check_directive_in_cycle(Plan *plan, const Directive *directive, const Function *function);

#endif
