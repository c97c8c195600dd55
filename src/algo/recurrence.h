// Declaring and defining recurrences.

#ifndef ALGO_RECURRENCE_H
#define ALGO_RECURRENCE_H

#include "algo/func.h"

// sch_define of one that has no definition yet.
void define_recurrence(Builder *builder, Where where, FuncDecl *func, SchExpr target,
                       SchOperand value);

#endif
