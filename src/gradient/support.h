// The points that contributions reach.

#ifndef GRADIENT_SUPPORT_H
#define GRADIENT_SUPPORT_H

#include "gradient/backward.h"

// index_bounds.c

// The bounds of each loop's variable, by its term, in terms of scalars.
Map loop_bounds(Backward *b, const Contribution *contribution);
// Of an index, in terms of scalars. `known` has those of its variables, and gains more.
Bounds index_bounds(Backward *b, Map *known, const Expr *index);
// The same for an index of the contribution, whose clamps are taken to have their limits in order.
Bounds reach_of_index(Backward *b, const Contribution *contribution, int dimension);
// Slacks of scalars that hold if the contribution has any iteration.
ExprList nonempty_loops(Backward *b, const Contribution *contribution);
// Whether the scalar limits of a clamp may be taken to be in order. If that is open, the gradient
// requires it of any run in which the contribution has an iteration.
bool are_in_order(Backward *b, const Contribution *contribution, const Expr *lo, const Expr *hi);

// support.c

// Returns false if an index is unbounded.
bool find_support(Backward *b, const Contribution *contribution, Support *support);
// The least convex one that it can tell has both.
Support joined_supports(Backward *b, const Support *first, const Support *second);
typedef LIST(Support) SupportList;
// Whether one of the parts is the whole, or some of them side by side along one dimension are.
bool tile_support(Backward *b, SupportList parts, const Support *whole);
Support domain_support(Backward *b, const FuncDecl *recurrence);
// Those of its box, and then its relations.
ExprList support_slacks(Backward *b, const Support *support);
// The bounds of a variable, within those that slacks of it and scalars give.
Bounds narrowed_by(Backward *b, Bounds box, ExprList slacks, const Expr *coordinate);
// A term in the coordinates, at a point.
const Term *at_coordinates(Backward *b, const Term *term, ExprList point);
// What two slacks that bound the variable from either side imply without it; or NULL.
const Expr *combined_slack(Ir *ir, const Expr *lower, const Expr *upper, const Expr *variable);

#endif
