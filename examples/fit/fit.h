// Fitting the filter of look.algo to a pair of pictures. Each is a buffer of u8[H, W, 3].

#ifndef FIT_FIT_H
#define FIT_FIT_H

#include <sched/sch.h>

enum { SIGMA, AMOUNT, VIGNETTE, GAMMA, MIX, LOOK_VALUES = MIX + 9 };

// The filter's parameters, and then the rows of its matrix.
typedef struct Look {
    float values[LOOK_VALUES];
} Look;

// Each returns false after reporting why.

// Finds the look that brings `src` nearest to `target`, and prints its progress. `error` is the
// root of the mean square, in levels of 255.
bool fit_look(const SchBuffer *src, const SchBuffer *target, Look *look, double *error);
bool apply_look(const Look *look, const SchBuffer *src, const SchBuffer *dst);

void print_look(const Look *look);

#endif
