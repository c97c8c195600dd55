// The gradient of a strided convolution has other taps at odd points than at even ones. Each such
// phase is an ordinary convolution.
//
//     a(2 * x + r) += g(x) * w(r) for r in 0..3    =>    a(2 * (x + q)) += g(x) * w(2 * q) for q in
//     0..2
//                                                        a(2 * x + 1) += g(x) * w(1)

#ifndef GRADIENT_PHASES_H
#define GRADIENT_PHASES_H

#include "gradient/backward.h"

// It adds at stride * index + offset, for each of the sum's indices. Those are bounded.
typedef struct Phase {
    Contribution sum;
    int64_t strides[SCH_MAX_RANK], offsets[SCH_MAX_RANK];
} Phase;
typedef LIST(Phase) PhaseList;

// None, unless it has constant strides, with taps that overlap, and is also a sum over channels.
PhaseList phases_of(Backward *b, const Contribution *contribution);

#endif
