// The math functions of f32 and f64, as straight-line IR. docs/math.md gives their measured errors.
//
// Each reduces its argument to a short interval and evaluates a polynomial there. The polynomials
// are minimax fits, weighted for the relative error of the function, and are listed lowest
// coefficient first, with the error of the fit. One whose name ends in a type is printed under that
// name by scripts/fit_polynomials.py. The others were fitted by Lawson's reweighted least squares
// on 1,500 Chebyshev nodes, and likewise rounded one coefficient at a time.

#ifndef IR_MATH_FUNCTIONS_H
#define IR_MATH_FUNCTIONS_H

#include "ir/math/pairs.h"

// exponentials.c

const Expr *expand_exp(Ir *ir, const Expr *x);
const Expr *expand_exp2(Ir *ir, const Expr *x);
const Expr *expand_expm1(Ir *ir, const Expr *x);

// x = n ln(2) + r, with |r| <= ln(2) / 2.
typedef struct ReducedExponent {
    const Expr *n;
    const Expr *scale;     // n, for times_power_of_two
    const Expr *remainder; // r, rounded
    Pair parts;            // r again: an exact part, and a correction that grows with n
} ReducedExponent;

// Gives n + `offset` as the scale.
ReducedExponent reduce_exponent(Ir *ir, const Expr *x, int offset);
// Rounds to a subnormal or overflows as the exact product would, if |n| is under twice the bias.
const Expr *times_power_of_two(Ir *ir, const Expr *x, const Expr *scale);
// e^x of f64, with little more than the error of the last rounding.
const Expr *exp_of_pair(Ir *ir, Pair x);
// 2^(a b) + addend, where 2^(a b) is a normal number. It is shorter and less accurate than exp, for
// formulas that damp its error.
const Expr *rough_power_of_two(Ir *ir, const Expr *a, const Expr *b, double addend);

// logarithms.c

const Expr *expand_log(Ir *ir, const Expr *x);
const Expr *expand_log2(Ir *ir, const Expr *x);
const Expr *expand_log1p(Ir *ir, const Expr *x);

// x = 2^exponent * (1 + fraction), with |fraction| <= 1/3. The fraction is always finite. Where
// log(x) is not, the exponent has its value.
typedef struct Factors {
    const Expr *exponent, *fraction;
} Factors;

Factors factor_out_twos(Ir *ir, const Expr *x);
// log(x) of f64, to about 67 bits. Where it is not finite, only the high part is right.
Pair log_as_pair(Ir *ir, const Expr *x);

// power.c

const Expr *expand_pow(Ir *ir, const Expr *x, const Expr *y);

// hyperbolic.c and erf.c

const Expr *expand_sinh(Ir *ir, const Expr *x);
const Expr *expand_cosh(Ir *ir, const Expr *x);
const Expr *expand_tanh(Ir *ir, const Expr *x);
const Expr *expand_erf(Ir *ir, const Expr *x);

// erf_nodes.c. A row has the function's value at a node, and then its slope.

enum { ERF_NODES = 381, ERF_NODES_PER_UNIT = 64, ERF_ROWS = 512 };
extern const Table erf_nodes;

// angles.c

// An angle as n pi / 2 + r.
typedef struct ReducedAngle {
    const Expr *quadrant;  // an integer as wide as the angle, whose low bits are those of n
    const Expr *remainder; // r, to within an ulp
    Pair precise;          // r, which takes more operations
} ReducedAngle;

// `angle` is |x|.
typedef const Expr *AngleFunction(Ir *ir, const Expr *x, ReducedAngle angle);
// A rare select, unless x is known to be small. Functions of one x share their reduction.
const Expr *of_reduced_angle(Ir *ir, AngleFunction *function, const Expr *x);

// trigonometric.c and inverse_trigonometric.c

const Expr *expand_sin(Ir *ir, const Expr *x);
const Expr *expand_cos(Ir *ir, const Expr *x);
const Expr *expand_tan(Ir *ir, const Expr *x);
const Expr *expand_asin(Ir *ir, const Expr *x);
const Expr *expand_acos(Ir *ir, const Expr *x);
const Expr *expand_atan(Ir *ir, const Expr *x);
const Expr *expand_atan2(Ir *ir, const Expr *y, const Expr *x);

#endif
