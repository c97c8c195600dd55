// Numbers with twice a float's precision, each the unevaluated sum of two floats.

#ifndef IR_MATH_PAIRS_H
#define IR_MATH_PAIRS_H

#include "ir/math/formulas.h"

typedef struct Pair {
    const Expr *high, *low;
} Pair;

// The constant `nearest + excess`, in the type of `x`.
static inline Pair pair_like(Ir *ir, const Expr *x, double nearest, double excess) {
    double high = by_type(x, (float)nearest, nearest);
    return (Pair){float_like(ir, x, high), float_like(ir, x, (nearest - high) + excess)};
}

// Knuth's two-sum.
static inline Pair exact_sum(Ir *ir, const Expr *a, const Expr *b) {
    const Expr *sum = add(ir, a, b), *part_of_b = subtract(ir, sum, a);
    const Expr *lost_of_a = subtract(ir, a, subtract(ir, sum, part_of_b));
    return (Pair){sum, add(ir, lost_of_a, subtract(ir, b, part_of_b))};
}

// Dekker's shorter form. `a` must be a multiple of the ulp of `b`, as it is if it is the larger.
static inline Pair exact_ordered_sum(Ir *ir, const Expr *a, const Expr *b) {
    const Expr *sum = add(ir, a, b);
    return (Pair){sum, add(ir, subtract(ir, a, sum), b)};
}

static inline Pair exact_product(Ir *ir, const Expr *a, const Expr *b) {
    const Expr *product = multiply(ir, a, b);
    return (Pair){product, make_fma(ir, a, b, negate(ir, product))};
}

// a * b + c. The product must be small enough beside `c` that the sum's distance from `c` is a
// float, as it is if they are within a factor of two.
static inline Pair precise_fma(Ir *ir, const Expr *a, const Expr *b, const Expr *c) {
    const Expr *sum = make_fma(ir, a, b, c);
    return (Pair){sum, make_fma(ir, a, b, subtract(ir, c, sum))};
}

// The same for pairs.
static inline Pair fma_of_pairs(Ir *ir, Pair a, Pair b, Pair c) {
    Pair sum = precise_fma(ir, a.high, b.high, c.high);
    const Expr *small_terms = make_fma(ir, a.high, b.low, make_fma(ir, a.low, b.high, c.low));
    return (Pair){sum.high, add(ir, sum.low, small_terms)};
}

static inline Pair multiply_pair(Ir *ir, Pair a, const Expr *b) {
    Pair product = exact_product(ir, a.high, b);
    return (Pair){product.high, make_fma(ir, a.low, b, product.low)};
}

static inline Pair multiply_pairs(Ir *ir, Pair a, Pair b) {
    Pair product = multiply_pair(ir, a, b.high);
    return (Pair){product.high, make_fma(ir, a.high, b.low, product.low)};
}

// Constants, as the last two arguments of pair_like.
#define PRECISE_LN2 M_LN2, 0x1.abc9e3b39803fp-56
#define PRECISE_LOG2E M_LOG2E, 0x1.777d0ffda0d24p-56
#define PRECISE_QUARTER_PI M_PI_4, 0x1.1a62633145c07p-55

#endif
