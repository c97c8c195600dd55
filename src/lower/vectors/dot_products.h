// The part of tensorize that judges a stage while its nest is built.

#ifndef LOWER_VECTORS_DOT_PRODUCTS_H
#define LOWER_VECTORS_DOT_PRODUCTS_H

#include "lower/nest/domain.h"

// The instruction that the loop's iterations are to become, or 0.
static inline SchInstruction instruction_of(const Loop *loop) {
    return loop->kind == LOOP_UNROLLED ? loop->kind_directive->instruction : 0;
}

// Refuses a stage that the instruction of its loop at `position` cannot compute.
void check_dot_product(const Domain *domain, const Placement *placement, int position);

#endif
