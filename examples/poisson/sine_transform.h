#ifndef POISSON_SINE_TRANSFORM_H
#define POISSON_SINE_TRANSFORM_H

#include <sched/runtime.h>

// An extern stage from one f64 matrix to another: the discrete sine transform of each row,
//
//     out[k] = 2 * sum(in[j] * sin(pi * (j + 1) * (k + 1) / (n + 1)) for j in 0..n)
SchExternStage sine_transform;

#endif
