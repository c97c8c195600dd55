// Random convolutions of three taps, for `winograd`, and for dot products that end in a short
// group.

#ifndef FUZZ_CONVOLUTIONS_H
#define FUZZ_CONVOLUTIONS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm, schedule and values.
void write_convolution(Arena *arena, Dice *dice, Case *c);

#endif
