// What `trim` would let a sum skip.

#ifndef SCHEDULE_REWRITES_TRIM_H
#define SCHEDULE_REWRITES_TRIM_H

#include "schedule/plan.h"

typedef struct Padding {
    // Indices, each linear in some pure variables and one reduction variable. Where any is
    // negative, one factor of the term is 0.
    ExprList margins;
    const Expr *weight; // the other factor
} Padding;

// Fills in `padding`, unless it returns an obstacle.
Hazard why_not_trimmed(Plan *plan, Stage *stage, Padding *padding);

#endif
