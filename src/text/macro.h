// `def`: an expression with parameters, which is expanded where it is used.
//
// Its other names mean what they did where it was written, and each argument is built once.

#ifndef TEXT_MACRO_H
#define TEXT_MACRO_H

#include "text/scope.h"

// It lives in the context.
typedef struct Macro {
    const char *name;
    Where where;
    NameList parameters;
    const Syntax *body;
    int size; // in nodes
} Macro;

// After `def`.
void parse_macro(Scope *scope);
SchExpr expand_macro(Scope *scope, const Macro *macro, const Syntax *call);

#endif
