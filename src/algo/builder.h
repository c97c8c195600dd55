// What the files that implement the public builder functions share.

#ifndef ALGO_BUILDER_H
#define ALGO_BUILDER_H

#include "algo/func.h"

// Opens a public function on a builder that may be NULL. See ENTER.
#define ENTER_BUILDER(builder, on_error) \
    if (!(builder))                      \
        return on_error;                 \
    ENTER(&(builder)->arena, on_error)

static inline Builder *context_builder(SchContext *context) {
    return context ? &context->builder : NULL;
}

// Of a builder that is no schedule's.
static inline SchContext *builder_context(Builder *builder) {
    return (SchContext *)builder;
}

static inline SchOperand term_operand(const Term *term) {
    return term ? sch_from_expr_((SchExpr){term}) : sch_none_();
}

static inline const Term *operand_handle(SchOperand operand) {
    return operand.kind == SCH_OPERAND_HANDLE ? operand.as.handle : NULL;
}

// A copy of a name that the text form can spell. `what` is "a Func", for the message.
const char *checked_name(Builder *builder, Where where, const char *name, const char *what);
void check_type(Builder *builder, Where where, Type type);
void check_count(Builder *builder, Where where, const void *items, int count, int limit,
                 const char *what);
// The Func behind a handle of this builder.
FuncDecl *own_func(Builder *builder, Where where, SchFunc handle);

// In declare.c: sch_var_fn; and a Func that formulas do not see until it is given to named_func.
const Term *pure_variable(Builder *builder, Where where, const char *name);
FuncDecl *new_hidden_func(SchContext *context, Where where, FuncKind kind, const char *name);
SchFunc named_func(FuncDecl *func);
// In extern.c: sch_at_fn, for a C function.
const Term *call_c_function(Builder *builder, Where where, const FuncDecl *function,
                            const SchOperand *arguments, int count);
// In define.c: the Func on a left side, which must have no definition yet.
FuncDecl *undefined_target(Builder *builder, Where where, SchExpr target);
// Refuses a C function.
FuncDecl *own_func_with_points(Builder *builder, Where where, SchFunc handle);
// In apply.c: sch_at_fn.
const Term *read_at(Builder *builder, Where where, const FuncDecl *func, const SchOperand *indices,
                    int count);

// Keeps `shape`, and derives its height and flags.
Term *new_term(Builder *builder, Where where, Term shape);
// Returns false unless the operand is a number.
bool operand_number(SchOperand operand, Number *number);
// Any handle of this builder or its context, or a new literal.
const Term *operand_term(Builder *builder, Where where, SchOperand operand);
// The same, but only what has one value; or also a tuple, or a read of one.
const Term *operand_value(Builder *builder, Where where, SchOperand operand);
const Term *operand_value_or_tuple(Builder *builder, Where where, SchOperand operand);
// `what` is "an index", for the message.
const Term *operand_integer(Builder *builder, Where where, SchOperand operand, const char *what);
void check_is_scalar(Builder *builder, Where where, const Term *term, const char *what);
TermList checked_shape(Builder *builder, Where where, const SchOperand *shape, int rank);

#endif
