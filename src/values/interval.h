// The values that an expression can take, as numbers.

#ifndef VALUES_INTERVAL_H
#define VALUES_INTERVAL_H

#include "values/arithmetic.h"

// Both ends are included. For a float type they are ordinals, which sort as the floats do, and the
// interval of the whole type alone includes NaN.
typedef struct Interval {
    Wide lo, hi;
} Interval;

static inline Wide wide_min(Wide a, Wide b) {
    return a < b ? a : b;
}

static inline Wide wide_max(Wide a, Wide b) {
    return a > b ? a : b;
}

static inline Wide floor_divide(Wide a, Wide positive) {
    return a / positive - (a % positive < 0);
}

static inline bool interval_contains(Interval outer, Interval inner) {
    return outer.lo <= inner.lo && inner.hi <= outer.hi;
}

static inline Interval interval_hull(Interval a, Interval b) {
    return (Interval){wide_min(a.lo, b.lo), wide_max(a.hi, b.hi)};
}

// What the entry checks hold index arithmetic to.
static inline Interval interval_of_indices(void) {
    return (Interval){-INDEX_LIMIT, INDEX_LIMIT};
}

Interval interval_of_type(Type type);
Interval interval_of_value(Type type, Bits bits);

// Of a float type: whether it holds neither an infinity nor NaN.
bool is_finite_interval(Type type, Interval a);
typedef struct Magnitudes {
    double least, greatest;
} Magnitudes;
// Of a finite interval of floats.
Magnitudes float_magnitudes(Type type, Interval a);

// Contains apply_op's result for all operands in these intervals.
// Index arithmetic does not wrap: its ends stop at those of i64.
Interval apply_interval(Op op, Type type, Type operand_type, const Interval *operands, int count);

static inline uint64_t greatest_common_divisor(uint64_t a, uint64_t b) {
    return b ? greatest_common_divisor(b, a % b) : a;
}

#endif
