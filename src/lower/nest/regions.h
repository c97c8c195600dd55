// Bounds inference: the region of each Func that one site of the loop nest must compute.
//
// Regions are expressions of the loops around the site. They must contain all that is read there,
// and also lie within what was assumed further out: within the regions found at enclosing sites and
// finally within the run's footprints, since only those points have checked inputs. Exact bounds
// (see bounds_of) do so by themselves. Any other bound is clamped to the enclosing one.

#ifndef LOWER_NEST_REGIONS_H
#define LOWER_NEST_REGIONS_H

#include "lower/nest/placement.h"

// A box, which means nothing unless `is_live` holds.
typedef struct Region {
    const Bounds *bounds;
    const Expr *is_live;
} Region;

typedef struct Binding {
    const Expr *variable, *value;
} Binding;
typedef LIST(Binding) BindingList;

// A loop around the place being built.
typedef struct OpenLoop {
    const Expr *variable;
    Range range;
    bool is_serial;
    ExprList guards; // indices that are >= 0, tested inside it but outside the next
} OpenLoop;

typedef struct Regions {
    Lowering *lw;
    // The innermost estimate so far of each Stage's variables, and of each Function's storage.
    Map estimates;
    LIST(struct Undo) undo;
    bool *is_available;  // by Function.id: computed already, around the place being built
    int *position;       // by Function.id: in the program's order
    int depth;           // of the latest loop or let
    int stage_depth;     // how many stages are around the place being built
    BindingList lets;    // that the regions of the latest site use, outermost first
    Rewriter let_values; // replaces the variable of every let so far

    // For sliding windows.
    LIST(OpenLoop) open;
    int *stored_within; // by Function.id: how many loops were open where it was allocated
    Map folds;          // by Function: Slide.folds

    Map tiled_extents; // by Function: what tensor cores touch of each dimension, as an int64_t; or
                       // 0
} Regions;

Regions new_regions(Lowering *lw);

// Estimates every Func from the site's stage back to those computed or stored at the site.
// `variables` bounds the variables of that stage; the root has none.
void infer_regions(Regions *regions, const Site *site, const Bounds *variables);
// Forgets the estimates that were made since `undo.count` was `mark`.
void leave_site(Regions *regions, int mark);

Region stage_region(const Regions *regions, const Stage *stage);
Region storage_region(const Regions *regions, const Function *function);

// For the first `count` variables of the stage.
BoundsQuery stage_query(Ir *ir, const Stage *stage, const Bounds *variables, int count);
// The values of reduction variable `v` when the earlier variables lie in `earlier`.
Bounds range_bounds(const Regions *regions, const Stage *stage, int v, const Bounds *earlier);

// A new variable, deeper than all so far.
const Expr *new_inner_variable(Regions *regions, const char *name, Interval range);
void note_let(Regions *regions, Binding let);
const Stmt *wrap_in_lets(Ir *ir, BindingList lets, const Stmt *body);

#endif
