// The values that an index can take as some variables range over intervals, as expressions of the
// other variables.

#ifndef IR_BOUNDS_H
#define IR_BOUNDS_H

#include "ir/index.h"

// Both ends are included, and NULL is unbounded.
typedef struct Bounds {
    const Expr *lo, *hi;
} Bounds;

typedef struct BoundsQuery {
    Ir *ir;
    Substitution points; // the variables whose two ends are the same
    uint64_t symbols;    // of the others
    Map done;
    // Set it to `true` to follow indices through float arithmetic. It then gains the tests without
    // which the bounds mean nothing.
    const Expr *floats_are_tame;
} BoundsQuery;

BoundsQuery bounds_query(Ir *ir, const Expr *const *variables, const Bounds *bounds, int count);

// The result has no load and no `checked` but those in the variables' own bounds. `is_exact`, if
// given, is set to whether `e` is monotonic in each variable and its bounds are its values at the
// ends. Exact bounds over part of a box lie within any sound bounds over the whole of it.
Bounds bounds_of(BoundsQuery *query, const Expr *e, bool *is_exact);

// The bounds of `e` as one variable runs over begin..end, without end.
Bounds bounds_over(Ir *ir, const Expr *e, const Expr *variable, const Expr *begin, const Expr *end);

#endif
