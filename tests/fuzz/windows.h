// Sums and extremes over windows, with every kind of boundary, on rows of several vectors. Random
// expressions are seldom ones that `separate` accepts, or that `narrow` changes.

#ifndef FUZZ_WINDOWS_H
#define FUZZ_WINDOWS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm, schedule and values.
void write_windows(Arena *arena, Dice *dice, Case *c);

#endif
