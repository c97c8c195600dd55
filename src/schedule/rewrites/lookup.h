// What `lookup` would take from a definition.

#ifndef SCHEDULE_REWRITES_LOOKUP_H
#define SCHEDULE_REWRITES_LOOKUP_H

#include "schedule/plan.h"

// An operand that depends on the stage's variables only through its keys.
typedef struct KeyedPart {
    const Expr *operand; // as it is written; NULL if the stage has none
    const Expr *formula; // the same, with any Funcs that lead to the keys written out
    ExprList keys;       // one small integer; or sums of variables, no two of which share one
    bool has_sums;
} KeyedPart;

// The first of the largest such operands that are dearer than a load. Otherwise `obstacle` says why
// there is none.
KeyedPart find_keyed_part(Plan *plan, Stage *stage, Hazard *obstacle);

#endif
