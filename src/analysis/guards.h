// Makes a read under a condition count only where the condition holds.
//
//     select(x < N, a(x), b(x - N))    =>    select(x < N, guarded(x < N, a(x)),
//                                                          guarded(N <= x, b(x - N)))
//
// Footprints shrink by the guards, and back ends skip the loads. That costs a mask or a branch, so
// a read gets a guard only if it needs one: if it might otherwise leave a caller's buffer, or meet
// a point of its cycle that is yet to be computed.

#ifndef ANALYSIS_GUARDS_H
#define ANALYSIS_GUARDS_H

#include "analysis/accesses.h"
#include "ir/facts.h"

void add_guards(Program *program);

// In overreach.c.
typedef struct Overreach {
    Facts facts; // that hold in every run that does anything
    // The loads of callers' buffers that are not plainly within their shapes, and the Funcs that
    // lead to one. Conditions are ignored.
    Map unsafe;
} Overreach;
Overreach find_overreach(const Program *program);

#endif
