// compute_with. The loops that several stages share belong to a host, which is a stage with no
// store. Its members lie in its innermost loop, and each runs just that iteration of its own first
// loops. So a member is bounded like any other stage, and may be shorter than the others.
//
//     g.compute_with(f, y)    =>    for y in 0..max(f's rows, g's rows):
//                                     if y < f's rows: for x: f(y, x) = ...
//                                     if y < g's rows: for x: g(y, x) = ...

#ifndef LOWER_NEST_SHARED_LOOPS_H
#define LOWER_NEST_SHARED_LOOPS_H

#include "lower/nest/tree.h"

// Funcs that have stages in the same loops. They are neighbours in the program's order.
typedef struct Bundle {
    FunctionList functions; // in that order
    StagePlanList steps;    // their stages as they run, with each host in place of its members
    const Directive *directive;
} Bundle;

// In shared_loops.c.
_Noreturn void refuse_sharing(Arena *arena, const Directive *directive, const char *note,
                              const char *help);
// The compute_with that brought a member into its host.
const Directive *sharing_directive(const StagePlan *member);

// In bundles.c. Joins the Funcs of each host into a Bundle, and reorders the program for them.
void make_bundles(Lowering *lw, StagePlanList hosts);

// In host_bounds.c.

// Gives the host a region that is enough for all its members, and returns Domain.members.
Domain **size_host(const Walk *walk, const StagePlan *host);
// Like tighten_loop.
Range tighten_host_loop(const Domain *host, int position);
// Regions.members while the first `level` loops stand still; NULL for any other stage.
const Region *member_regions(const Domain *host, int level);

static inline const Expr *is_in_range(Ir *ir, const Expr *index, Range range) {
    return make_binary(ir, OP_AND, make_binary(ir, OP_LE, range.begin, index),
                       make_binary(ir, OP_LT, index, range.end));
}

#endif
