// Scatters and recurrences that are long enough for several vectors of iterations, with dear work
// that waits for no earlier one, searches that are as long, and batches of small recurrences.

#ifndef FUZZ_LONG_LOOPS_H
#define FUZZ_LONG_LOOPS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm, schedule and values.
void write_long_loop(Arena *arena, Dice *dice, Case *c);

#endif
