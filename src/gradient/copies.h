// An ordinary Func in the cycle of a recurrence is computed again by each reader outside it, even
// if it is a sum. So a gradient reads a copy instead, which is outside the cycle and can be stored.
//
//     z(t, i) = sum(W(i, k) * h(t - 1, k) for k in 0..D)    gives    z_copy, defined alike

#ifndef GRADIENT_COPIES_H
#define GRADIENT_COPIES_H

#include "gradient/backward.h"

// Finds the Funcs that y reads in cycles.
void note_forward_cycles(Backward *b);
// Says that a new Func is among the adjoints of that cycle of the graph, unless that is 0.
void note_cycle(Backward *b, const FuncDecl *func, int cycle);
// The term, which may be NULL, as a definition of `reader` should have it.
const Term *with_copies(Backward *b, const FuncDecl *reader, const Term *term);

#endif
