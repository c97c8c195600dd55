// The error function.

#include "ir/math/functions.h"

// For a >= 0: a polynomial below 1, and 1 - 2^(a P(a)) above.
static const Expr *erf_of_f32(Ir *ir, const Expr *a) {
    // (erf(a) - a) / a in a^2: 1.4e-9
    static const double series[] = {0x1.06eba8p-3, -0x1.81273ep-2,  0x1.ce2ce6p-4, -0x1.b7f71ap-6,
                                    0x1.53f224p-8, -0x1.a3515ep-11, 0x1.4771fcp-14};
    // log2(1 - erf(a)) / a in a: 2.4e-9
    static const double tail[] = {-0x1.a0c7a2p+0, -0x1.d5ac96p-1, -0x1.3685ep-3,
                                  0x1.0d4c88p-5,  -0x1.2cf57ep-8, 0x1.3df506p-12};

    a = at_most(ir, a, 4); // the result is 1
    const Expr *near = make_fma(ir, a, POLYNOMIAL(ir, multiply(ir, a, a), series), a);
    const Expr *far = negate(ir, rough_power_of_two(ir, a, POLYNOMIAL(ir, a, tail), -1));
    return make_select(ir, with_float(ir, OP_LT, a, 1), near, far);
}

// The mean of erf's slope over a step from a node, relative to that at the node, minus 1. It is
// Taylor's series up to the step's sixth power, in t = node * step and e = step^2: the coefficient
// of t^i e^j is (-2)^i (-1)^j / (i! j! (i + 2j + 1)).
static const Expr *slope_excess(Ir *ir, const Expr *node, const Expr *step) {
    static const double of_t[] = {-1, 2.0 / 3, -1.0 / 3, 2.0 / 15, -2.0 / 45, 4.0 / 315};
    static const double of_e[] = {-1.0 / 3, 1.0 / 2, -2.0 / 5, 2.0 / 9, -2.0 / 21};
    static const double of_e2[] = {1.0 / 10, -1.0 / 6, 1.0 / 7};
    static const double of_e3 = -1.0 / 42;

    const Expr *t = multiply(ir, node, step), *e = multiply(ir, step, step);
    const Expr *sum = scale_and_add(ir, e, of_e3, POLYNOMIAL(ir, t, of_e2));
    sum = multiply(ir, e, make_fma(ir, e, sum, POLYNOMIAL(ir, t, of_e)));
    return make_fma(ir, t, POLYNOMIAL(ir, t, of_t), sum);
}

// For a >= 0: a step from the nearest node of a table. Polynomials alone would need 40 terms.
static const Expr *erf_of_f64(Ir *ir, const Expr *a) {
    a = at_most(ir, a, (ERF_NODES - 1.0) / ERF_NODES_PER_UNIT); // the result is 1
    double rounder = rounder_for(a) / ERF_NODES_PER_UNIT;
    const Expr *rounded = with_float(ir, OP_ADD, a, rounder);
    const Expr *node = with_float(ir, OP_SUB, rounded, rounder), *step = subtract(ir, a, node);
    const Expr *row = with_integer(ir, OP_AND, encoding_of(ir, rounded), ERF_ROWS - 1);
    const Expr *position = with_integer(ir, OP_MUL, make_cast(ir, TYPE_INDEX, row), 2);
    const Expr *value = make_table_entry(ir, &erf_nodes, position);
    const Expr *slope = make_table_entry(ir, &erf_nodes, with_integer(ir, OP_ADD, position, 1));
    return make_fma(ir, slope, make_fma(ir, step, slope_excess(ir, node, step), step), value);
}

const Expr *expand_erf(Ir *ir, const Expr *x) {
    const Expr *a = make_unary(ir, OP_ABS, x);
    return flip_sign(ir, x->type == SCH_F64 ? erf_of_f64(ir, a) : erf_of_f32(ir, a),
                     encoding_of(ir, x));
}
