// Replaces reads of pure Funcs by their definitions, for analysis.

#ifndef ALGO_WRITE_OUT_H
#define ALGO_WRITE_OUT_H

#include "algo/program.h"

typedef struct WrittenOut {
    const Expr *value;         // folded
    ExprList checks;           // every `checked` on the way, even one whose value folding dropped
    const Function *too_large; // NULL, or the Func at which it gave up; the rest then means nothing
} WrittenOut;

// `is_wanted`, by Function.id, says which Funcs to write out; NULL takes them all.
WrittenOut write_out(const Program *program, const Expr *e, const bool *is_wanted);

#endif
