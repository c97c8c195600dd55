// Holds an algorithm's gradients to central differences, on the interpreter.
//
// The algorithm has the f64 scalar output `loss`. Each output `by_X` is its gradient by the f64
// input, state or parameter X. Without the lines that have "by_", it must give the loss alone.

#ifndef TESTS_DIFFERENCES_H
#define TESTS_DIFFERENCES_H

#include <stdint.h>

typedef struct DifferenceVerdict {
    int runs;           // that gave a finite loss
    int checked;        // gradients that were compared
    int nonzero;        // those among them that were not 0
    int refused_runs;   // in which only the gradient reads outside a buffer
    char message[2000]; // the first mistake, or else the last of those refusals
    enum { GRADIENTS_RIGHT, GRADIENTS_WRONG, GRADIENTS_INVALID } outcome;
} DifferenceVerdict;

// `values` has runs as in a Trial. Floats are random, between -2 and 2, and integers from 0 to 7.
// A run is left out if its loss is refused or not finite, and a gradient if the loss has a kink.
DifferenceVerdict compare_with_differences(const char *algorithm, const char *values,
                                           uint64_t seed);

// "" if every gradient of every run is compared and right, and some are not 0. The text lasts until
// the next call.
const char *describe_gradient_error(const char *algorithm, const char *values);

#endif
