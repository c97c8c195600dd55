// Takes the boundary clamps off indices that come from values, as in a bilinear warp.
//
//     a(clamp(i, 0, N - 1)) + a(clamp(i + 1, 0, N - 1))    is    a(i) + a(i + 1)    if 0 <= i <= N
//     - 2
//
// The loads are then neighbours, and one wider load does for both. So only clamps that several
// offsets of one value share are taken off. Any other costs little, and may well act.

#ifndef LOWER_VECTORS_CLAMPS_H
#define LOWER_VECTORS_CLAMPS_H

#include "ir/bounds.h"
#include "lower/passes.h"

typedef struct Unclamped {
    const Stmt *store;
    const Expr *condition; // under which that store does the same; NULL if nothing changed
    Map limits;            // an index that varies, to the Bounds that the condition keeps it in
} Unclamped;

// The store has no guarded load and no `checked`.
Unclamped remove_shared_clamps(Ir *ir, const Stmt *store, const Expr *lane);

// The terms of an index that vary among the lanes.
const Expr *varying_terms(Ir *ir, const Expr *index);

#endif
