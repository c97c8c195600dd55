// Carries out compute_ahead: those Funcs come first, and a run may skip either them or the rest.
//
//     allocate packed:
//       if phase != PHASE_REST: compute packed
//       if phase != PHASE_AHEAD: compute everything else

#ifndef LOWER_NEST_AHEAD_H
#define LOWER_NEST_AHEAD_H

#include "lower/nest/regions.h"

// The root with those Funcs moved to the front. Refuses one that needs anything computed later.
Site order_ahead_funcs(Lowering *lw, const Site *root);

// True for any other Func.
const Expr *is_computed_in_run(Lowering *lw, const Function *function);

// `own` computes the Func, and `rest` computes `next`, if there is one, and all that follows.
const Stmt *join_phases(Lowering *lw, const Function *function, const Stmt *own,
                        const Function *next, const Stmt *rest);

// Adds the arguments that a Func's storage and loops use to lw->ahead. Returns `allocation`.
const Stmt *note_dependencies(Regions *regions, const Stmt *allocation, const Stmt *own);

#endif
