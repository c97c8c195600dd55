// The dependence test, first half: the pairs of a stage's iterations that touch one element, and so
// must keep their order. schedule/order.h asks whether some loops do keep it.

#ifndef ANALYSIS_CONFLICTS_H
#define ANALYSIS_CONFLICTS_H

#include "analysis/cycles.h"

// Stands for every pair whose symbols meet its conditions.
typedef struct Conflict {
    ExprList first, second; // the values of the stage's variables in each
    ExprList conditions;
    const Expr *accesses[2]; // in terms of those
    bool writes[2];
    FunctionList through; // of a recurrence's read, as in CycleRead
} Conflict;
typedef LIST(Conflict) ConflictList;

// Of an update, or of a recurrence with itself while its host's loops stand still. The stage is
// raw.
ConflictList find_conflicts(const Program *program, const Stage *stage, const bool *is_kept);

// "f(x - 1) reads what f(x) writes, at a distance of 1 in x", for the pairs that also meet
// `conditions`.
const char *show_conflict(Ir *ir, const Stage *stage, const Conflict *conflict,
                          ExprList conditions);

#endif
