// Reductions over pairs of rows, most of which `mirror` accepts. Some only nearly are symmetric, or
// are read over a box that is not square.

#ifndef FUZZ_SYMMETRIC_SUMS_H
#define FUZZ_SYMMETRIC_SUMS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm, schedule and values.
void write_symmetric_sum(Arena *arena, Dice *dice, Case *c);

#endif
