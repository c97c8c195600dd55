// From terms to raw expressions.

#ifndef ALGO_TRANSLATE_H
#define ALGO_TRANSLATE_H

#include "algo/program.h"

// Serves one definition, or the scalars. The definition's variables go in `indices`.
typedef struct Translator {
    Program *program;
    const char *func; // whose definition it is, or NULL
    ExprList point;   // the indices that it defines, once they are known
    Map values, indices, numbers;
    Map traced; // the terms whose literals are known to be exact
} Translator;

// Converts the term to `type`, which must hold it.
const Expr *translate_value(Translator *translator, const Term *term, Type type);
// An integer as a coordinate: exact arithmetic as far down as it goes, and opaque values below.
const Expr *translate_index(Translator *translator, const Term *term);
// Of an untyped term.
Number translate_number(Translator *translator, const Term *term);
// What a definition's value gives one member of its Func. A read of a whole tuple stands for each.
const Expr *translate_member(Translator *translator, const Term *value, const Buffer *member);
static inline const Term *written_member(const Term *value, int member) {
    return value->kind == TERM_TUPLE ? value->args[member] : value;
}

// One member of the Func at these indices: a load, or for a recurrence a choice of that and its
// value outside the domain.
const Expr *make_read(Program *program, const FuncDecl *func, int member,
                      const Expr *const *indices);
// For the terms of a recurrence's declaration, with its variables at these indices.
Translator inside_recurrence(Program *program, const FuncDecl *func, const Expr *const *indices);
// Whether they are in its domain.
const Expr *translate_domain(Translator *inside, const FuncDecl *func);

const Expr *raw_binary(Ir *ir, Op op, const Expr *a, const Expr *b);
const Expr *raw_select(Ir *ir, const Expr *condition, const Expr *a, const Expr *b);
const Expr *raw_cast(Ir *ir, Type type, const Expr *a);
const Expr *raw_clamp(Ir *ir, const Expr *value, const Expr *lo, const Expr *hi);

#endif
