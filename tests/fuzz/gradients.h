// Random differentiable programs with their gradients, in the form of support/differences.h.

#ifndef FUZZ_GRADIENTS_H
#define FUZZ_GRADIENTS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm and values.
void write_gradient_case(Arena *arena, Dice *dice, Case *c);

// Whether the case has gradients to hold to central differences.
bool has_gradients(const Case *c);

#endif
