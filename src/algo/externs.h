// Calls of C functions, in IR.
//
// The update of an extern stage reads every point of each region, through a reduction variable for
// each window. So footprints and bounds inference need nothing new, and lowering replaces its loops
// with one call.
//
//     f(y, k in 0..W) = fft(a(y, 0..W), W)
//     =>    f(y, k) = fft(a(y, r), W) for k in 0..W, r in 0..W

#ifndef ALGO_EXTERNS_H
#define ALGO_EXTERNS_H

#include "algo/translate.h"

// Gives each of the algorithm's its slots.
void declare_c_functions(Program *program);
const Expr *translate_call(Translator *translator, const Term *call);
void import_extern_call(Translator *translator, const Definition *definition, Stage *stage);

// The values of that update are an OP_CALL of these, and then of loads, and of scalars in 64 bits.
// CALL_TARGET loads the point that it writes, so the first stage sets all of those to zero.
enum { CALL_ADDRESS, CALL_USER, CALL_TARGET, CALL_OPERANDS };

static inline bool is_extern_call(const Stage *stage) {
    return stage->function->is_extern && stage->update != SCH_PURE;
}

#endif
