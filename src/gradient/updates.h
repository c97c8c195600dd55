// Differentiating an update that is no sum.

#ifndef GRADIENT_UPDATES_H
#define GRADIENT_UPDATES_H

#include "gradient/contributions.h"
#include "gradient/terms.h"

// One update of a Func, in terms from terms.h.
typedef struct Update {
    const FuncDecl *func;
    const FuncDecl *before; // a copy of the Func as it is before the update
    Adjoint **adjoints;     // of each member after it; NULL where there is none
    int cycle;
    Where where;
    SchOp op;
    TermList indices, rvars, values; // a value for each member
    const Term *condition;
} Update;

// updates.c

// What the update stores in each member, given what they hold.
TermList stored_values(Backward *b, const Update *update, TermList held);
// Gives each member of the Func at any point the derivative of its term, in these variables.
void contribute_members(Backward *b, const Update *update, TermList variables, TermList values);

// scans.c

// For an update that reads its own Func. Returns false if no recurrence can stand for it.
bool differentiate_scan(Backward *b, const Update *update);

#endif
