// Operations that are defined by, or compiled to, simpler ones.

#ifndef IR_MATH_H
#define IR_MATH_H

#include "ir/expr.h"

// The definition of `e`, a math function, in basic operators on its arguments (see ir/math/).
// The interpreter and every back end use it, so all give the same bits. It has no loads or
// divisions of integers, and so vectorizes.
const Expr *expand_math_function(Ir *ir, const Expr *e);

// pow(x, y) of a raw `x`, as products and roots; or NULL if the exponent is not small and simple.
// Its last bit may differ from pow's, so only an import, which no schedule affects, may ask for it.
const Expr *raw_constant_power(Ir *ir, const Expr *x, double y);

// The 16-bit floats that a machine has conversions for.
enum { CONVERTS_F16 = 1, NARROWS_TO_BF16 = 2 };

// Rewrites one node that gives or takes f16 or bf16 (but is no math function), so that all that is
// done to those types is to load, select and bitcast them. The casts from or to f32 that `native`
// names may remain too. The result has apply_op's bits, NaN payloads aside. Any other node is
// returned as it is.
const Expr *expand_half(Ir *ir, const Expr *e, unsigned native);

// The multiply-add of three f32, as an f64 that rounds to any narrower type as the exact result
// does.
const Expr *fma_to_odd_f64(Ir *ir, const Expr *const *singles);

#endif
