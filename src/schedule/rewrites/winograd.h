// What `winograd` would make of a convolution, for the scheduler to weigh.

#ifndef SCHEDULE_REWRITES_WINOGRAD_H
#define SCHEDULE_REWRITES_WINOGRAD_H

#include "schedule/rewrites/separate.h"

enum { MOST_WINOGRAD_AXES = 3, WINOGRAD_TAPS = 3 };

typedef struct Convolution {
    int count;                           // the caller gives this, and the `tap` of each axis
    Separation axes[MOST_WINOGRAD_AXES]; // with a dilation of 1 or -1
    const Expr *input, *weight;          // the term is their product
} Convolution;

// `note` is NULL if the directive may be given, and `how` is then filled in.
Hazard why_not_winograd(Plan *plan, Stage *stage, Convolution *how);

#endif
