// Adding contributions up in Funcs.

#ifndef GRADIENT_ADJOINTS_H
#define GRADIENT_ADJOINTS_H

#include "gradient/pieces.h"

// The adjoint that is the sum of these, which must all lie in the support.
Adjoint *summed_adjoint(Backward *b, const Node *node, int member, const Support *support,
                        ContributionList contributions);
// That of a recurrence: one over the same ranges, backwards. It takes its definition later.
Adjoint *declared_adjoint(Backward *b, const Node *node, int member);
void define_declared_adjoint(Backward *b, const Adjoint *adjoint, ContributionList contributions);
// Defines `func`, which has no definition yet, as the sum.
void define_as_sum(Backward *b, FuncDecl *func, TermList variables, Destination destination,
                   ContributionList contributions);

// A term in the coordinates, which is 0 outside the adjoint's box in these dimensions.
const Term *padded_adjoint(Backward *b, Adjoint *adjoint, Dimensions dimensions);

#endif
