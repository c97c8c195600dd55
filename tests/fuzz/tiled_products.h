// Matrix products as a GPU does them, often on tensor cores: in registers, from tiles of shared
// memory. Such a schedule has too many parts that must agree for random directives ever to make
// one.

#ifndef FUZZ_TILED_PRODUCTS_H
#define FUZZ_TILED_PRODUCTS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm, schedule, values and math mode.
void write_tiled_product(Arena *arena, Dice *dice, Case *c);

#endif
