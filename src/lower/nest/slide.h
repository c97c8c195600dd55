// Sliding windows. When a Func is stored outside the loop at which it is computed, an iteration
// need not compute what the previous one left behind.
//
//     for y:                                      for y:
//       f over rows y - 1 .. y + 1        =>        f over rows (y > 0 ? y + 1 : y - 1) .. y + 1
//
// After every iteration, the whole region that it needs is valid; that is all that is relied on.

#ifndef LOWER_NEST_SLIDE_H
#define LOWER_NEST_SLIDE_H

#include "lower/nest/regions.h"

typedef struct Slide {
    // By dimension: what is left to compute, or NULL ends where it does not slide.
    Bounds remaining[SCH_MAX_RANK];
    const Expr *is_needed;       // false in an iteration that would only repeat the previous one
    int64_t folds[SCH_MAX_RANK]; // how many elements a ring buffer keeps; 0 for all
} Slide;

// Decides both sliding and folding, from the Func's whole region at the site where it is computed.
// Refuses a fold_storage that is not provably large enough.
Slide plan_slide(Regions *regions, const Function *function, const Site *site);

#endif
