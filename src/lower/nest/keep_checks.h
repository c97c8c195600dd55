// Keeps a stage's checks through inlining and folding, and defers those of a stored pure Func whose
// box may hold points that nothing reads (see schedule/checks.h).
//
//     f(x) = a(checked(t(x), 0, 9))           f(x) = {a(clamp(t(x), 0, 9)), t(x)}
//     g(x) = f(2 * x)                   =>    g(x) = f(2 * x)[0], and checked(f(2 * x)[1], 0, 9)
//
// The new member is the check's witness.

#ifndef LOWER_NEST_KEEP_CHECKS_H
#define LOWER_NEST_KEEP_CHECKS_H

#include "lower/passes.h"

// For a whole program, whose stages come producers first. Start from {.lw = lw}.
typedef struct CheckKeeper {
    Lowering *lw;
    Map witnesses; // by Function
    Map may_fail;  // the Functions that check, or that read one that does
} CheckKeeper;

// Appends what evaluating this one node obliges a stage to keep: a `checked`, or the load of a Func
// that may fail.
void note_obligations(CheckKeeper *keeper, const Expr *e, ExprList *obligations);

// For a stage that is inlined and folded, with the obligations of its condition and of its body.
void keep_checks(CheckKeeper *keeper, Stage *stage, ExprList of_condition, ExprList of_body);

#endif
