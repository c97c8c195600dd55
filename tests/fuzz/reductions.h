// Random float reductions for schedules to regroup, each with its value in f64 and a bound on the
// error of any order of summing.

#ifndef FUZZ_REDUCTIONS_H
#define FUZZ_REDUCTIONS_H

#include "fuzz/algorithms.h"

// The result has a Trial.reference.
RandomAlgorithm random_reductions(Arena *arena, Dice *dice);

#endif
