// One stage's loops over one region: their extents, the conditions that keep them inside the
// region, and the stage's own variables in terms of them.
//
// Every loop counts from 0. A variable is the start of its range plus a function of the loops.

#ifndef LOWER_NEST_DOMAIN_H
#define LOWER_NEST_DOMAIN_H

#include "lower/nest/regions.h"

// Stands for the variables of one of the stage's own guards.
#define STAGE_GUARD ((VariableSet)1 << 63)

// slack >= 0
typedef struct Constraint {
    const Expr *slack;
    VariableSet variables; // that it keeps in range
    int level;             // how many loops must be open before it can be tested
    bool is_region_edge;   // beyond it, a pure variable is only outside the stage's region
    int enforced_at;       // the level of the loop whose range implies it; 0 if it needs a guard
} Constraint;

typedef struct DomainLoop {
    const Loop *loop;
    const Expr *variable;
    const Expr *end;  // a constant for unrolled and vector loops
    BindingList lets; // range ends that are loaded just before this loop
} DomainLoop;

typedef struct Domain {
    const Regions *regions; // of the site where it is computed
    int depth;              // of its innermost loop
    const StagePlan *plan;
    DomainLoop *loops; // as in the plan
    LIST(Constraint) constraints;
    Substitution to_loops; // replaces the stage's variables

    // By Loop.id.
    const Expr **extents;
    const Expr **factors; // of the split or skew of each
    // By variable: the range that its loops cover, and whether that is its own range, as opposed to
    // a box around all its ranges with constraints to cut it down.
    Range *ranges;
    bool *is_own_range;

    // Unless it is NULL, the pure loops cover these extents and not just the region (gpu/boxes.c).
    const int64_t *box;
    VariableSet padded;     // those that then go beyond their ranges
    bool has_guarded_loads; // for such points

    struct Domain **members;   // of a host: what each one's loops would be by themselves
    const struct Domain *host; // of a member
} Domain;

// `in_vector` says that the stage lies in another's vector loop. `box` may be NULL.
Domain *make_domain(const Regions *regions, const StagePlan *plan, const int64_t *box,
                    bool in_vector);

// The stage's variables while the first `level` loops stand still, and their constraints hold. A
// variable that those loops fix may lie outside its dependent range for all of the loops inside.
// With `is_needed` it stays one point, and the condition gains the test for that.
const Bounds *variable_bounds(Domain *domain, int level, const Expr **is_needed);

// Narrows the serial or parallel loop at `position` by the constraints. Those that it then
// enforces by itself need no guard.
Range tighten_loop(Domain *domain, int position);

// Wraps `body` in the remaining constraints on any of `variables` that are tested at this level.
const Stmt *guard_level(const Domain *domain, int level, VariableSet variables, const Stmt *body);
// Leaves `body` out of the unrolled copies that a trimmed sum may skip, from this level on.
const Stmt *skip_margins(Domain *domain, int level, const Stmt *body);

#endif
