// Chooses which a * b + c are rounded once, as fma(a, b, c). Nothing else does: LLVM gets no
// licence to fuse.
//
// The choice is made on a definition as it was written, before any directive, and the interpreter
// shares it. A product behind a read, a let or a cast is rounded by itself, so a Func has the same
// value whether it is inlined or stored.

#ifndef ALGO_MULTIPLY_ADDS_H
#define ALGO_MULTIPLY_ADDS_H

#include "algo/translate.h"

// Whether the term is a product that may be fused into a sum of this type.
bool is_fusable_product(const Translator *translator, const Term *term, Type type);
// `product` is the translation of such a term.
const Expr *raw_multiply_add(Ir *ir, const Expr *product, const Expr *addend);

// The TERM_APPLY as a fused multiply-add of its translated operands, or NULL if it is to be none.
const Expr *choose_multiply_add(const Translator *translator, const Term *term,
                                const Expr *const *operands);

#endif
