// The storage of a Func that the kernel owns.

#ifndef LOWER_NEST_ALLOCATE_H
#define LOWER_NEST_ALLOCATE_H

#include "lower/nest/regions.h"

// Wraps `body` in an allocation of each member, over the Func's present storage region, and gives
// the loads and stores in it the folds and the layout that the schedule asks for. If
// `fills_padding` holds, storage beyond the region starts as zeros.
const Stmt *allocate_function(Regions *regions, const Function *function, const Expr *fills_padding,
                              const Stmt *body);

#endif
