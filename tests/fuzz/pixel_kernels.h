// Wide vectors of fixed-point arithmetic, gathers, lookups and scans. The code generator has forms
// of its own for these, which random expressions and narrow vectors seldom meet.

#ifndef FUZZ_PIXEL_KERNELS_H
#define FUZZ_PIXEL_KERNELS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm, schedule and values.
void write_pixel_kernel(Arena *arena, Dice *dice, Case *c);

#endif
