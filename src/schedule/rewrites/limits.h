// Finds where a reduction's terms count, whether an `if` says so or a `select` in the term.

#ifndef SCHEDULE_REWRITES_LIMITS_H
#define SCHEDULE_REWRITES_LIMITS_H

#include "schedule/plan.h"

// A member of an update that is a sum or an extreme.
typedef struct MergedTerm {
    const Expr *term; // or NULL, if it is neither
    Op merge;
} MergedTerm;
MergedTerm merged_term(Ir *ir, const Stage *stage, int member);
// Whether the term is a select, and that arm (1 or 2) leaves the result as it is.
bool has_neutral_arm(Ir *ir, MergedTerm merged, int arm);

// A copy of the stage in which the tests that compare reduction variable `v` with pure ones have
// become the ends of its range. It takes the same terms in the same order.
//
//     for k in 0..N if k <= i    =>    for k in 0..min(N, i + 1)
Stage with_limits_in_range(Ir *ir, const Stage *stage, int v);

#endif
