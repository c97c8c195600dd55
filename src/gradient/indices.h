// Integer terms as the IR's indices, and back, so that its normal form and its prover serve here.
// Whatever is not exact arithmetic becomes a symbol, or a load at the variables that it uses.

#ifndef GRADIENT_INDICES_H
#define GRADIENT_INDICES_H

#include "gradient/backward.h"

// A variable of the gradient's own, inside all the earlier ones. Terms in which it stands are not
// for the builder until it is replaced.
const Expr *new_variable(Backward *b, const char *name, Interval range);
// Whether the term has only such variables is the caller's concern.
const Expr *index_of(Backward *b, const Term *term);
// NULL unless it only compares exact arithmetic on variables and scalars.
const Expr *condition_of_indices(Backward *b, const Term *condition);
// Of an index or a condition.
const Term *term_of(Backward *b, const Expr *e);
TermList terms_of(Backward *b, ExprList indices);
ExprList coordinates_of(Backward *b, int rank);
bool uses_coordinates(Backward *b, const Expr *e);
// The conjunction of slack >= 0 for each; NULL if there is none.
const Term *slacks_hold(Backward *b, ExprList slacks);

static inline bool is_scalar_index(const Expr *e) {
    return !(e->flags & (HAS_VARIABLE | HAS_LOAD));
}

// Whether a condition on it narrows its variable: it has one at most, and no remainder of that.
bool is_monotonic(const Expr *e);

// What is known everywhere.
Facts scalar_facts(Backward *b);
// Whether a scalar is at least 1. A let of literals is taken to stay so, and the gradient then
// requires it.
bool is_positive(Backward *b, const Facts *facts, const Expr *scalar);
// Makes the gradient refuse the runs in which the condition fails.
void require_of_run(Backward *b, const Term *condition);
// prove_nonnegative, which also sees through quotients by what the facts show to be positive.
bool holds(const Facts *facts, const Expr *slack);
// a * b with the brackets multiplied out, so that equal products meet.
const Expr *expanded_product(Ir *ir, const Expr *a, const Expr *b);
// Its value with every let at its default, or `otherwise` if it needs a size or a parameter.
int64_t likely_value(Backward *b, const Expr *scalar, int64_t otherwise);

#endif
