// Bounds inference: the region of each Func that one site of the loop nest must compute.
//
// Regions are expressions of the loops around the site. They must contain all that is read there,
// and also lie within what was assumed further out: within the regions found at enclosing sites and
// finally within the run's footprints, since only those points have checked inputs. Exact bounds
// (see bounds_of) do so by themselves. Any other bound is clamped to the enclosing one.

#ifndef LOWER_NEST_REGIONS_H
#define LOWER_NEST_REGIONS_H

#include "lower/nest/placement.h"

typedef struct Binding {
    const Expr *variable, *value;
} Binding;
typedef LIST(Binding) BindingList;

// The loop around a site's body in which its windows fill: see warm_up.c.
typedef struct WarmUp {
    const Expr *step; // NULL if there is none
    Range range;
    const Expr *is_last; // the one step in which the site's own stage runs
    int outer_lets;      // how many of the site's lets lie outside it
} WarmUp;

// Those of one site.
typedef struct Regions {
    Lowering *lw;
    const struct Regions *outer; // NULL at the root
    const Site *site;
    const Bounds *variables; // of the site's stage; the root has none
    const Region *members;   // in a host's loops: of the variables of each member
    int depth;               // of the latest loop or let

    Map estimates;    // by Stage, the Region of its variables; by Function, that of its storage
    Map computed;     // the Functions that are computed here
    Map boxes;        // of some of those: see gpu/boxes.c
    BindingList lets; // that the estimates use, outermost first
    WarmUp warm_up;
    const struct Regions *original; // of a trial, which leaves that as it was
} Regions;

// What is left of a Func's region once the previous iteration's is taken away.
typedef struct Slide {
    Bounds remaining[SCH_MAX_RANK]; // with NULL ends where it does not slide
    const Expr *is_needed;          // false in an iteration that would only repeat the previous one
} Slide;

// Estimates every Func from the site's stage back to those computed or stored at the site. `start`
// has the first group of fields.
Regions *infer_regions(Regions start);
// Shrinks the Funcs that have a Slide in `slides`, and all that feeds them.
void slide_regions(Regions *regions, Map slides);

// For a trial of `slides`: the Region that is then read of each Func, by Function. It counts
// either the reads for the site's own stage, or those for the Funcs that slide.
typedef enum Readers { READERS_ALL, READERS_STAGE, READERS_SLIDING } Readers;
Map try_slides(const Regions *regions, Map slides, Readers readers);
// What a stage reads of one Func over a region. It must read some. Any bound may be NULL.
Region region_read(const Regions *regions, const Stage *stage, Region region,
                   const Function *function);
// For a stage that has no estimate of its own.
void set_stage_region(const Regions *regions, const Stage *stage, Region region);

// Whether it is an input, or is computed at this site or one around it.
bool is_available(const Regions *regions, const Function *function);
// The innermost estimates.
Region stage_region(const Regions *regions, const Stage *stage);
Region storage_region(const Regions *regions, const Function *function);

// The values of reduction variable `v` when the earlier variables lie in `earlier`.
Bounds range_bounds(const Regions *regions, const Stage *stage, int v, const Bounds *earlier);

void note_let(Lowering *lw, Binding let);
const Expr *without_lets(Lowering *lw, const Expr *e);
const Stmt *wrap_in_lets(Ir *ir, BindingList lets, const Stmt *body);

#endif
