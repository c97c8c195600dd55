// Narrowing a contribution by conditions, and handing it to its node.

#ifndef GRADIENT_CASES_H
#define GRADIENT_CASES_H

#include "gradient/backward.h"

Contribution with_slack(Backward *b, Contribution contribution, const Expr *slack);
ContributionList one_case(Backward *b, Contribution contribution);
// The parts of the contributions in which the condition, which may be NULL, holds.
ContributionList restricted(Backward *b, ContributionList all, const Term *condition, Mask mask);
// Clamps each index from data to the limits that the conditions set it. Otherwise a scatter would
// need room for every value of the index's type.
Contribution with_guarded_indices(Backward *b, const Node *node, Contribution contribution);
// Adds it to those of the member, with a case for each outcome of the clamps in its indices.
void deliver(Backward *b, Node *node, int member, Contribution contribution);

#endif
