// What a stage reads and writes, and over which of its variables.

#ifndef ANALYSIS_ACCESSES_H
#define ANALYSIS_ACCESSES_H

#include "algo/program.h"

// A set of a stage's variables, by position.
typedef uint64_t VariableSet;

typedef LIST(const Function *) FunctionList;

// Each distinct one once.
ExprList loads_in(Ir *ir, const Expr *e);
bool reads_function(Ir *ir, const Expr *e, const Function *function);
// The stage's loads of one Func, which may be its own.
ExprList stage_loads_of(Ir *ir, const Stage *stage, const Function *function);
// What it writes of one member of its Func, as a load.
const Expr *stage_target(Ir *ir, const Stage *stage, int member);
// Whether it reads its own Func nowhere else.
bool only_reads_its_target(Ir *ir, const Stage *stage);
// Whether it prints, or calls a C function.
bool has_call_or_trace(Ir *ir, const Expr *e);
bool stage_has_effects(Ir *ir, const Stage *stage);
// The other Funcs that its stages read, each once.
FunctionList producers_of(const Program *program, const Function *function);

VariableSet variables_in(Ir *ir, const Stage *stage, const Expr *e);
VariableSet reduction_variables(const Stage *stage);
// The variables that the left side uses.
VariableSet addressing_variables(Ir *ir, const Stage *stage);

// For finding the bounds of its indices while its first `count` variables lie in `variables`.
BoundsQuery stage_query(Ir *ir, const Stage *stage, const Bounds *variables, int count);

#endif
