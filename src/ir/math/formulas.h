// Builders for formulas that serve both f32 and f64. A constant takes the type of the operand `x`.

#ifndef IR_MATH_FORMULAS_H
#define IR_MATH_FORMULAS_H

#include "ir/shorthand.h"
#include "values/float_format.h"

#include <math.h>

static inline double by_type(const Expr *x, double of_f32, double of_f64) {
    return x->type == SCH_F64 ? of_f64 : of_f32;
}

static inline double exponent_bias(const Expr *x) {
    return by_type(x, BIAS_F32, BIAS_F64);
}

// Adding this to a small number rounds it to an integer, which is then both the excess over this
// and the low bits of the sum's encoding.
static inline double rounder_for(const Expr *x) {
    return by_type(x, 0x1.8p23, 0x1.8p52);
}

static inline const Expr *float_like(Ir *ir, const Expr *x, double value) {
    return make_float(ir, x->type, value);
}

static inline const Expr *add(Ir *ir, const Expr *a, const Expr *b) {
    return make_binary(ir, OP_ADD, a, b);
}

static inline const Expr *subtract(Ir *ir, const Expr *a, const Expr *b) {
    return make_binary(ir, OP_SUB, a, b);
}

static inline const Expr *multiply(Ir *ir, const Expr *a, const Expr *b) {
    return make_binary(ir, OP_MUL, a, b);
}

static inline const Expr *divide(Ir *ir, const Expr *a, const Expr *b) {
    return make_binary(ir, OP_DIV, a, b);
}

static inline const Expr *negate(Ir *ir, const Expr *x) {
    return make_unary(ir, OP_NEG, x);
}

static inline const Expr *subtract_from(Ir *ir, double minuend, const Expr *x) {
    return subtract(ir, float_like(ir, x, minuend), x);
}

// x * factor + addend, rounded once.
static inline const Expr *scale_and_add(Ir *ir, const Expr *x, double factor, const Expr *addend) {
    return make_fma(ir, x, float_like(ir, x, factor), addend);
}

// These two keep a NaN.
static inline const Expr *at_most(Ir *ir, const Expr *x, double hi) {
    return make_binary(ir, OP_MIN, float_like(ir, x, hi), x);
}

static inline const Expr *clamp(Ir *ir, const Expr *x, double lo, double hi) {
    return at_most(ir, make_binary(ir, OP_MAX, float_like(ir, x, lo), x), hi);
}

// Negates `x` if `sign`, an integer as wide, is negative.
static inline const Expr *flip_sign(Ir *ir, const Expr *x, const Expr *sign) {
    const Expr *bit = with_integer(ir, OP_AND, sign, (int64_t)sign_bit_of(x->type));
    return make_bitcast(ir, x->type, make_binary(ir, OP_XOR, encoding_of(ir, x), bit));
}

static inline const Expr *polynomial(Ir *ir, const Expr *x, const double *coefficients, int count) {
    const Expr *sum = float_like(ir, x, coefficients[count - 1]);
    for (int i = count - 1; i-- > 0;)
        sum = make_fma(ir, sum, x, float_like(ir, x, coefficients[i]));
    return sum;
}
#define POLYNOMIAL(ir, x, coefficients) polynomial(ir, x, coefficients, COUNT(coefficients))
#define POLYNOMIAL_BY_TYPE(ir, x, of_f32, of_f64)                 \
    polynomial(ir, x, (x)->type == SCH_F64 ? (of_f64) : (of_f32), \
               (x)->type == SCH_F64 ? COUNT(of_f64) : COUNT(of_f32))

// Estrin's scheme: few of its steps wait for one another. It rounds a little worse than Horner's.
static inline const Expr *pairwise_polynomial(Ir *ir, const Expr *x, const double *coefficients,
                                              int count) {
    if (count == 1)
        return float_like(ir, x, coefficients[0]);
    int lower = 1;
    const Expr *power = x;
    for (; 2 * lower < count; lower *= 2)
        power = multiply(ir, power, power);
    return make_fma(ir, pairwise_polynomial(ir, x, coefficients + lower, count - lower), power,
                    pairwise_polynomial(ir, x, coefficients, lower));
}
#define PAIRWISE_POLYNOMIAL(ir, x, coefficients) \
    pairwise_polynomial(ir, x, coefficients, COUNT(coefficients))

// 1 + x * rest: one more step of Horner's rule.
static inline const Expr *one_plus_product(Ir *ir, const Expr *rest, const Expr *x) {
    return make_fma(ir, rest, x, float_like(ir, x, 1));
}

#endif
