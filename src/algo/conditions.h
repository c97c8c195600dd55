// What a condition says about variables and sizes, in exact index arithmetic.
//
// The results are raw: `true`, or index comparisons joined by && and ||, with no load or check.
// They hold whenever the condition does, provided that the entry checks have evaluated their
// operands.

#ifndef ALGO_CONDITIONS_H
#define ALGO_CONDITIONS_H

#include "algo/program.h"

// Says what follows from the raw `condition` when it is true, and when it is false.
void note_implications(Program *program, const Expr *condition, const Expr *if_true,
                       const Expr *if_false);
const Expr *implied_condition(const Program *program, const Expr *condition, bool truth);

// For such results. A very large one is weakened.
const Expr *both_hold(Ir *ir, const Expr *a, const Expr *b);
const Expr *either_holds(Ir *ir, const Expr *a, const Expr *b);
const Expr *opposite_condition(Ir *ir, const Expr *condition);
void list_conjuncts(Ir *ir, const Expr *condition, ExprList *conjuncts);
// The part that could bound one of these expressions, or that has no variables.
const Expr *relevant_part(Ir *ir, const Expr *condition, const Expr *const *bounded, int count);

// Wherever the condition holds, all the indices of at least one case are >= 0. They are folded.
typedef LIST(ExprList) CaseList;
CaseList split_cases(Ir *ir, const Expr *condition);

#endif
