// Which iterations of a stage depend on one another, and whether they may be regrouped even so.
//
// A reduction variable whose iterations provably touch different elements is as free as a pure one.
// The rest are "ordered", and conflicts.h judges their loops one by one, as it does a recurrence's.

#ifndef ANALYSIS_DEPENDENCES_H
#define ANALYSIS_DEPENDENCES_H

#include "analysis/accesses.h"

typedef struct Dependences {
    VariableSet ordered;
    // For each member, the associative and commutative operator with which partial results
    // combine; NULL if there is none.
    const Op *merges;
    Op selection; // OP_MIN for what argmin= makes, OP_MAX for argmax=, and otherwise OP_CONSTANT
} Dependences;

// For raw expressions.
Dependences find_dependences(Ir *ir, const Stage *stage);

#endif
