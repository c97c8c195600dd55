// The functions that are short formulas in other operators. They are written out when a definition
// is imported, so intervals, folding and every back end have them already.

#ifndef ALGO_COMPOSITES_H
#define ALGO_COMPOSITES_H

#include "algo/program.h"

// `args` have one type, which for `random` is i64. The result is raw.
const Expr *write_composite(Ir *ir, SchOp op, const Expr *const *args, int count);

#endif
