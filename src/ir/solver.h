// Whether conditions on indices can all hold at once, for any values of their symbols.

#ifndef IR_SOLVER_H
#define IR_SOLVER_H

#include "ir/index.h"

// False is a proof that they cannot. The indices are folded, but the comparisons and the logic may
// be raw. Whatever is not understood, such as a product or a comparison of data, may be anything.
bool may_hold(Ir *ir, ExprList conditions);
// A raw comparison, && or ||.
const Expr *relate(Ir *ir, Op op, const Expr *a, const Expr *b);

#endif
