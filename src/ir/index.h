// Index arithmetic in normal form: a constant plus a sorted sum of coefficient * atom.
//
// An atom is a symbol, a product, quotient, remainder, min, max or select of indices, or a value
// cast to an index. Like terms always meet, so (x + 3) - x is 3 by construction.

#ifndef IR_INDEX_H
#define IR_INDEX_H

#include "ir/expr.h"

const Expr *index_constant(Ir *ir, int64_t value);
// a * a_scale + b * b_scale.
const Expr *index_combine(Ir *ir, const Expr *a, int64_t a_scale, const Expr *b, int64_t b_scale);
const Expr *index_add(Ir *ir, const Expr *a, const Expr *b);
const Expr *index_sub(Ir *ir, const Expr *a, const Expr *b);
const Expr *index_offset(Ir *ir, const Expr *a, int64_t offset);
const Expr *index_scale(Ir *ir, const Expr *a, int64_t scale);
const Expr *index_mul(Ir *ir, const Expr *a, const Expr *b);
const Expr *index_div(Ir *ir, const Expr *a, const Expr *b);
const Expr *index_mod(Ir *ir, const Expr *a, const Expr *b);
const Expr *index_min(Ir *ir, const Expr *a, const Expr *b);
const Expr *index_max(Ir *ir, const Expr *a, const Expr *b);
// Rounds up. The divisor is positive.
const Expr *index_div_up(Ir *ir, const Expr *a, int64_t divisor);

// The same for a divisor that need not be constant.
const Expr *index_tile_count(Ir *ir, const Expr *a, const Expr *divisor);

// Any index, seen as a sum.
static inline int term_count(const Expr *e) {
    return e->op == OP_SUM ? e->count : e->op != OP_CONSTANT;
}

static inline const Expr *term_atom(const Expr *e, int i) {
    return e->op == OP_SUM ? e->args[i] : e;
}

static inline int64_t term_coefficient(const Expr *e, int i) {
    return e->op == OP_SUM ? e->coefficients[i] : 1;
}

static inline int64_t constant_term(const Expr *e) {
    return e->op == OP_SUM || e->op == OP_CONSTANT ? (int64_t)e->value : 0;
}

// Writes e as coefficient * variable + rest, if rest can be free of the variable.
bool split_linear(Ir *ir, const Expr *e, const Expr *variable, int64_t *coefficient,
                  const Expr **rest);

// The condition e >= 0, with the negative terms on the other side.
const Expr *make_nonnegative(Ir *ir, const Expr *e);

// Narrows begin..end to the values of the variable for which slack >= 0. Returns false, and changes
// nothing, unless `slack` is linear in the variable and depends on it.
bool solve_for(Ir *ir, const Expr *slack, const Expr *variable, const Expr **begin,
               const Expr **end);

// The terms of e whose coefficients `divisor` does not divide, plus the constant's remainder.
const Expr *indivisible_part(Ir *ir, const Expr *e, int64_t divisor);
// Whether the index, or that term of it, is plainly a multiple of the factor.
bool is_plain_multiple(const Expr *e, int64_t factor);
bool is_term_a_multiple(const Expr *e, int term, int64_t factor);

#endif
