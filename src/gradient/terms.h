// Making terms and Funcs for a gradient. Equal terms that come from here are one pointer, so a read
// that is written twice is differentiated once.

#ifndef GRADIENT_TERMS_H
#define GRADIENT_TERMS_H

#include "gradient/backward.h"

// Keeps `shape` with these arguments, which have the types of its own.
const Term *with_arguments(Backward *b, const Term *shape, const Term *const *args);
const Term *apply_term(Backward *b, SchOp op, const Term *const *args, int count);
#define APPLY(b, op, ...)                            \
    apply_term(b, op, (const Term *[]){__VA_ARGS__}, \
               (int)(sizeof((const Term *[]){__VA_ARGS__}) / sizeof(const Term *)))
const Term *integer_term(Backward *b, int64_t value);
const Term *float_term(Backward *b, double value);
const Term *cast_term(Backward *b, Type type, const Term *value);
// With a cast, unless it has that type already, whatever it meets.
const Term *as_type(Backward *b, Type type, const Term *value);
const Term *tuple_term(Backward *b, TermList members);
// The whole of func(indices), or one member of it.
const Term *read_term(Backward *b, const FuncDecl *func, TermList indices);
const Term *member_read(Backward *b, const FuncDecl *func, int member, TermList indices);
const Term *old_read(Backward *b, const FuncDecl *state, TermList indices);
const Term *member_of(Backward *b, const Term *value, int member);

// NULL is true.
const Term *both(Backward *b, const Term *first, const Term *second);
const Term *negation(Backward *b, const Term *condition);
// NULL is 1.
const Term *times(Backward *b, const Term *left, const Term *right);
const Term *or_one(Backward *b, const Term *factor);
// NULL is 0.
const Term *plus(Backward *b, const Term *left, const Term *right);
// The value where the condition, which may be NULL, holds, and otherwise 0.
const Term *only_where(Backward *b, const Term *condition, const Term *value);

// Derivatives of 16-bit floats are computed and summed in f32.
static inline Type working_type(Type type) {
    return type == SCH_F64 ? SCH_F64 : SCH_F32;
}

// Whether it is one value that comes from a Func or buffer.
static inline bool is_read(const Term *term) {
    return term->kind == TERM_MEMBER || (term->kind == TERM_READ && !term->func->is_tuple);
}

static inline const Term *whole_read(const Term *read) {
    return read->kind == TERM_MEMBER ? read->args[0] : read;
}

static inline TermList arguments_of(const Term *term) {
    return (TermList){(const Term **)term->args, term->count, 0};
}

// Copies terms, without their `print`s. Start from {.b = b}.
typedef struct Copier {
    Backward *b;
    // Optional. Gives the replacement, of the same type, of a read whose indices are copied.
    const Term *(*change_read)(struct Copier *copier, const Term *read);
    bool drops_checks; // makes each `checked` a clamp
    Map done;
} Copier;

void replace_variable(Copier *copier, const Term *variable, const Term *value);
// The term may be NULL.
const Term *copy_term(Copier *copier, const Term *term);
// With each of the variables replaced by the value at its position.
const Term *term_at(Backward *b, const Term *term, TermList variables, TermList values);
// Whether it is, or holds, that very term. The first may be NULL.
bool contains_term(Backward *b, const Term *term, const Term *part);
// Appends the reads that no select, && or || guards, each after those in its indices.
void list_sure_reads(Backward *b, const Term *term, Map *seen, TermList *reads);
// The value of a pure Func at the indices of the read; or NULL if it has none as a formula.
const Term *inlined_read(Backward *b, const Term *read);

// Funcs

// A Func that formulas do not see, named `stem_suffix`, with a number if that is taken.
FuncDecl *new_func(Backward *b, const char *stem, const char *suffix);
// Likewise. It is 0 outside the ranges of its variables.
FuncDecl *new_recurrence(Backward *b, const char *stem, const char *suffix, const Type *types,
                         int members, TermList variables);
// The name that is wanted, with a number if a scalar or one of `taken` has it. It joins `taken`.
const char *free_variable_name(Backward *b, NameList *taken, const char *wanted);
const Term *named_variable(Backward *b, const char *name);
const Term *ranged_variable(Backward *b, const char *name, const Term *begin, const Term *end,
                            bool reversed);
// Pure variables that are named like those of the Func's first definition, or else d0, d1 and so
// on, as they are if `like` is NULL.
TermList pure_variables(Backward *b, const FuncDecl *like, int rank);

typedef struct Assignment {
    TermList indices;
    const Term *value, *condition;
    TermList rvars;
} Assignment;

void define_as_written(Backward *b, FuncDecl *func, TermList variables, const Term *value);
// These read copies of the Funcs of other cycles: see copies.h.
void define_func(Backward *b, FuncDecl *func, TermList variables, const Term *value);
void define_sum(Backward *b, FuncDecl *func, Assignment terms);
void update_func(Backward *b, FuncDecl *func, SchOp op, Assignment update);
// Each item of the window is a TERM_WINDOW.
void pad_with_zeros(Backward *b, FuncDecl *func, const FuncDecl *source, TermList window);
// Both ends are NULL for `_`.
const Term *window_term(Backward *b, const Term *begin, const Term *end);

#endif
