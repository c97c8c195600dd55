// hoist_storage: one allocation outside some loops, in place of one in each iteration.
//
//     for y:                                        allocate g: f32[3, W]
//       allocate g: f32[3, W] from (y, 0)    =>     for y:
//       g(y + 1, x) = ...                             g(1, x) = ...

#ifndef LOWER_NEST_HOIST_H
#define LOWER_NEST_HOIST_H

#include "lower/nest/tree.h"

// One of the statements around a place.
typedef struct Enclosure {
    const Stmt *stmt;
    struct Enclosure *outer;
    const Regions *regions; // outside it
    StmtList allocations;   // that are to go around it
} Enclosure;

// The site that the Func's allocation moves to; or NULL.
Enclosure *hoisting_site(Enclosure *innermost, const Function *function);
// An extent of dimension `d` that is known outside `site`, and is at least `extent` wherever the
// Func is needed.
const Expr *largest_extent(const Enclosure *innermost, const Enclosure *site,
                           const Function *function, int d, const Expr *extent);
// Adds it to those of the site. Each branch of a stage may bring one for the same buffer.
void hoist_allocation(Ir *ir, Enclosure *site, Stmt allocation);
const Stmt *wrap_in_allocations(Ir *ir, const Enclosure *site, const Stmt *body);

#endif
