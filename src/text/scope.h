// The names of an .algo file or a formula, and the expressions that use them.

#ifndef TEXT_SCOPE_H
#define TEXT_SCOPE_H

#include "algo/func.h"
#include "text/expression.h"

// A variable, or a parameter of a def. A name that is passed to one may be both a value and
// something to call.
typedef struct Local {
    const char *name;
    SchExpr value;       // or null
    const Token *callee; // or NULL
    const struct Local *outer;
} Local;

// A Func is always followed by a bracket, so a variable may share its name.
typedef struct Scope {
    Resolver resolver;
    Parser *parser;
    SchContext *context;
    SchPipeline pipeline; // null in a formula
    // A file's own, or the context's in a formula.
    Names *funcs;   // with inputs and state
    Names *scalars; // sizes, parameters and lets
    Names *macros;
    const Local *locals; // the innermost
    bool is_in_shape;    // where a new name declares a size
    int expanded_nodes;  // of defs, so far
} Scope;

// With `sees_context`, it has the names of the context, and otherwise none.
void start_scope(Scope *scope, Parser *parser, bool sees_context);

// For a declaration: the next token, which must be a name that is not taken.
const Token *expect_new_name(Scope *scope, const char *what);
void check_name_is_free(Scope *scope, const Token *name);
// Once the builder has made it. Returns `handle`.
void *declare(Scope *scope, Names *names, const Token *name, const void *handle);
// It hides any other variable of that name.
void declare_variable(Scope *scope, const Token *name, SchVar variable);
// For the variables of `ranges`. None may have the name of a local inside `outer`, which may be
// NULL.
const SchVar *declare_ranges(Scope *scope, SyntaxList ranges, const Local *outer);

// These give NULL, or no meaning, for an unknown name.
const Local *find_local(const Local *innermost, const char *name);
const Term *find_scalar(const Scope *scope, const Token *name);
FuncDecl *find_func(const Scope *scope, const Token *name);
Token find_callee(const Scope *scope, const Token *name);
// These fail on it.
SchFunc func_named(Scope *scope, const Token *name);
_Noreturn void fail_on_name(Scope *scope, const Token *name);

// See build_operand.
SchOperand build_value(Scope *scope, const Syntax *syntax);
// func(indices), with the indices of `call`.
SchExpr build_read(Scope *scope, SchFunc func, const Syntax *call);

#endif
