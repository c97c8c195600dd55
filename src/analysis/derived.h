// Footprints for the Funcs and stages that a directive adds.
//
// The entry checks come from the algorithm alone, so that every schedule accepts the same runs. A
// new stage therefore bounds each of its variables by the footprints that exist. Its own accesses
// could give only a wider box, which would reach inputs that no check has covered.

#ifndef ANALYSIS_DERIVED_H
#define ANALYSIS_DERIVED_H

#include "analysis/accesses.h"

// A stage that is being written, and the bounds of its variables.
typedef struct Draft {
    Stage stage;
    LIST(Bounds) bounds;
} Draft;

// Both ends are NULL while the program has no footprints, as when a directive is first given.
Bounds footprint_bounds(Region footprint, int position);
// Returns its symbol.
const Expr *add_stage_variable(Ir *ir, Draft *draft, Variable variable, Bounds bounds);
// The stage, which runs only if `is_live` holds.
Stage finish_stage(Draft draft, const Expr *is_live);

// It has no members or stages yet, and comes just before `next`, or last.
Function *add_derived_function(Program *program, const char *name, Where where, int rank,
                               const Function *next);
// Its pure stage also gives a new Func its footprint, and a member for each value.
Stage *add_derived_stage(Program *program, Function *function, Stage stage);

#endif
