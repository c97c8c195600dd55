// Chains of stencils whose Funcs slide along one loop, perhaps for two outputs that share it.
// Random directives seldom put enough windows at one site to need a warm-up.

#ifndef FUZZ_STENCIL_CHAINS_H
#define FUZZ_STENCIL_CHAINS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm, schedule and values.
void write_stencil_chain(Arena *arena, Dice *dice, Case *c);

#endif
