// The values that a Func of integers can have in any run, from its definitions and those that they
// read. An expression's own range takes each load to span its type.

#ifndef ANALYSIS_VALUE_RANGES_H
#define ANALYSIS_VALUE_RANGES_H

#include "algo/program.h"

// Whether it is one integer's formula, with at most sums, minima and maxima at its own point.
bool has_value_range(Ir *ir, const Function *function);
// Holds such a Func's terms, and its results after any of them in any order.
Interval working_range(Program *program, const Function *function);
Interval value_range(Program *program, const Expr *e);

#endif
