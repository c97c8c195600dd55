// Textbook formulas that do needless work, most of which `scatter`, `running`, `lookup`, `trim`,
// `record` or `widen` accepts. Some only nearly have the form that it needs.

#ifndef FUZZ_SHORTCUTS_H
#define FUZZ_SHORTCUTS_H

#include "fuzz/case.h"
#include "fuzz/dice.h"

// Writes the case's algorithm, schedule and values.
void write_shortcut(Arena *arena, Dice *dice, Case *c);

#endif
