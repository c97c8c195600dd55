// Keeps the target of a reduction in registers while its loops run.
//
//     for k:                                 unrolled i, vectorized j: acc(i, j) = C(i, j)
//       unrolled i, vectorized j:      =>    for k:
//         C(i, j) += A(i, k) * B(k, j)         unrolled i, vectorized j: acc(i, j) += ...
//                                            unrolled i, vectorized j: C(i, j) = acc(i, j)
//
// The accumulator is a small buffer whose every address is constant once the loops are unrolled, so
// LLVM promotes it. A vectorized reduction loop gives it a lane for each partial result; these
// start at the operator's identity, and are merged into the target at the end.

#ifndef LOWER_NEST_ACCUMULATE_H
#define LOWER_NEST_ACCUMULATE_H

#include "lower/nest/domain.h"

typedef struct Accumulator {
    Domain *domain;
    int level;        // how many loops are around it
    ExprList targets; // the element of each member of the Func
    ExprList cells;   // and what stands for it inside
    int64_t size, lanes;
    const Expr *tile_index; // of the first lane
    VariableSet addressing;
    // A reduction loop over a warp's lanes, each of which has an accumulator; or NULL. It is the
    // innermost of the loops around.
    const DomainLoop *shuffled;
} Accumulator;

// Moves vectorized reduction loops inside any loop that an accumulator cannot span, and one over a
// warp's lanes to just outside those that it can.
void sink_reduction_lanes(Lowering *lw, StagePlan *plan);

// NULL if the stage has no use for one.
Accumulator *plan_accumulator(Domain *domain, const Placement *placement);
// The stage's store, under its condition if it has one, with the cells in place of the targets.
const Stmt *store_to_cells(const Accumulator *accumulator, const Stmt *store);
// Surrounds the loops from the accumulator's level inwards. `is_for_every_lane` says that each of
// a warp's lanes has a target of its own.
const Stmt *wrap_accumulator(const Accumulator *accumulator, const Stmt *loops,
                             bool is_for_every_lane);

#endif
