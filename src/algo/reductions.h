// Reductions inside expressions. Each becomes a Func of the variables that it uses, when the
// definition that holds it is made.
//
//     p(i, j) = s(i, j) - max(s(i, k) for k in 0..N)    =>    p_max(i) = max(s(i, k) for k in 0..N)
//                                                             p(i, j) = s(i, j) - p_max(i)

#ifndef ALGO_REDUCTIONS_H
#define ALGO_REDUCTIONS_H

#include "algo/func.h"

enum { MAX_REDUCTION_VARIABLES = 32 };

// The parts of an update or a reduction, as the caller gave them.
typedef struct Iterated {
    SchOp op;
    SchOperand value, condition;
    const SchVar *rvars;
    int rvar_count;
} Iterated;

Iterated reduction_parts(Arena *arena, const Term *reduction);
// With new names for those of its variables that are named like an index of `target`.
const Term *reduction_apart_from(const Term *reduction, const Term *target);
// What an empty reduction of `value` gives.
const Term *identity_term(Builder *builder, Where where, SchOp op, const Term *value);
// The variables as listed; or if none is, those of `used`, oldest first.
TermList listed_rvars(Builder *builder, Where where, Iterated given, TermList used);

// Serves one definition of `func`. If that succeeds, `lifted` becomes the Func's.
typedef struct Lifter {
    const FuncDecl *func;
    const Term *target; // whose indices give the order of a new Func's; or NULL
    LiftedList lifted;
    Map done;
} Lifter;

Lifter start_lifting(const FuncDecl *func, const Term *target);
// The term, which may be NULL, with a read in place of each reduction.
const Term *lift_reductions(Lifter *lifter, const Term *term);

// In define.c. Makes the target's Func the identity, and then updates it.
void define_reduction(Builder *builder, Where where, SchExpr target, Iterated parts);

#endif
