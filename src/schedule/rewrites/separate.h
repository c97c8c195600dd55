// What `separate` would make of a window, for the scheduler to weigh.

#ifndef SCHEDULE_REWRITES_SEPARATE_H
#define SCHEDULE_REWRITES_SEPARATE_H

#include "schedule/plan.h"

typedef struct Separation {
    int tap; // the reduction variable, which the caller gives
    // The two only appear as stride * point + dilation * tap. One of those factors is 1.
    int dimension; // of the point
    int64_t stride, dilation;
    const Expr *weight;    // the factor of the term that stays with the tap; or NULL
    ExprList values;       // of the stage, without the tap and the weight
    const Expr *condition; // likewise; or NULL
} Separation;

// `note` is NULL if the directive may be given, and `how` is then filled in.
Hazard why_not_separated(Plan *plan, Stage *stage, Separation *how);
// Likewise for `coarsen`, which takes a window with one variable and no weight.
Hazard why_not_coarsened(Plan *plan, Stage *stage, Separation *how);

// Whether `e` has the point and the tap of `how` only in their sum, if at all.
bool moves_with_window(Ir *ir, const Stage *stage, const Separation *how, const Expr *e);
// The factors of a sum's one term; or none if the update is anything else.
ExprList factors_of_term(Ir *ir, const Stage *stage);

#endif
