// Making contributions.

#ifndef GRADIENT_CONTRIBUTIONS_H
#define GRADIENT_CONTRIBUTIONS_H

#include "gradient/backward.h"

// One sum that a Func is made of, or has the derivative of: target += factor * value. The factor
// counts as a constant.
typedef struct Statement {
    TermList indices, rvars; // as written
    const Term *value, *factor;
    const Term *condition; // as written
    const Term *selection; // a further one, which picks the terms that a max or the like has kept
    const Term *stored;    // a read that is equal to `value`; or NULL
    Where where;
} Statement;

// Gives a contribution to each source of the value, for the Func that has this adjoint.
void contribute(Backward *b, Adjoint *adjoint, Statement statement);
// The same for a pure Func's value, where `read` is a contribution to that Func. It serves those
// whose indices are unbounded, so that the Func needs no adjoint there.
void contribute_through(Backward *b, Contribution read, TermList variables, const Term *value);
// The contribution of a value, in terms of the coordinates, at its own point of a support.
Contribution at_each_point(Backward *b, const Support *support, const Term *value,
                           const FuncDecl *named_like);

bool is_in_indices(Backward *b, const Contribution *contribution, const Expr *variable);

static inline Mask mask_of(const Contribution *contribution) {
    return stronger_mask(contribution->weight_mask, contribution->condition_mask);
}

#endif
