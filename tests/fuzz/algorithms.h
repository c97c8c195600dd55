// Random algorithms, and the values to run them with.

#ifndef FUZZ_ALGORITHMS_H
#define FUZZ_ALGORITHMS_H

#include "fuzz/dice.h"

typedef struct RandomAlgorithm {
    const char *text, *reference; // the second may be NULL
    const char *open_output;      // the one declared with `_`, or NULL
    int open_rank;
} RandomAlgorithm;

RandomAlgorithm random_algorithm(Arena *arena, Dice *dice, bool keeps_floats_exact,
                                 bool may_call_c);

// The pattern, with its one "%s" replaced.
const char *filled(Arena *arena, const char *pattern, const char *text);

typedef LIST(int) FactorList;

// Several runs in the form of Trial.values, with sizes around the schedule's factors.
const char *random_values(Arena *arena, Dice *dice, const RandomAlgorithm *algorithm,
                          FactorList factors);

#endif
