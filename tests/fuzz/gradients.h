// Random differentiable programs with their gradients, in the form of support/differences.h.

#ifndef FUZZ_GRADIENTS_H
#define FUZZ_GRADIENTS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm and values. A small one has fewer Funcs and one gradient, so that it
// compiles about as quickly as any other case.
void write_gradient_case(Arena *arena, Dice *dice, Case *c, bool is_small);

// Whether the case has gradients to hold to central differences.
bool has_gradients(const Case *c);

#endif
