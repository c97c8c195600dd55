// Matrix products of bf16 in register tiles, with dot products, in the fast mode.

#ifndef FUZZ_BF16_PRODUCTS_H
#define FUZZ_BF16_PRODUCTS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm, schedule, values and math mode.
void write_bf16_product(Arena *arena, Dice *dice, Case *c);

#endif
