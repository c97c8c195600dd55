// Expressions as the user wrote them. They keep names, lets and untyped literals, so that they
// print as they were built; import.c turns them into IR once settings are known.

#ifndef ALGO_TERM_H
#define ALGO_TERM_H

#include "base/error.h"
#include "base/map.h"
#include "values/interval.h"

#include <sched/expr.h>

enum {
    MAX_TERM_HEIGHT = 10000,
    MAX_NAME_LENGTH = 255,
    MAX_TUPLE_MEMBERS = 64,
};

// What terms are built in: the first member of a context and of a schedule.
typedef struct Builder {
    Arena arena;                   // with the sticky error
    Map sources;                   // by key
    int serial;                    // of the latest term or Func
    const struct Builder *context; // of a schedule; NULL in a context
} Builder;

// Makes later places whose file is the source's key refer to a copy of it, which it returns.
const Source *builder_add_source(Builder *builder, Source source);
Where builder_where(Builder *builder, SchWhere where);
// Makes a copy of it the builder's error, unless it has one.
void builder_set_error(Builder *builder, SchError error);

// sch_apply_fn in a given builder, such as a schedule whose context owns all the operands.
SchExpr builder_apply(Builder *builder, SchWhere where, SchOp op, const SchOperand *operands,
                      int count);

// Likewise sch_convert_fn.
SchExpr builder_convert(Builder *builder, SchWhere where, SchOp op, SchType type, SchOperand value);

// An untyped value. An integer lies between INT64_MIN and UINT64_MAX.
typedef struct Number {
    bool is_float;
    Wide integer;
    double real;
} Number;

typedef enum TermKind {
    TERM_LITERAL, // `number`, which may be negative, infinite or NaN
    TERM_VAR,
    TERM_RVAR, // over args[0]..args[1], perhaps `reversed`
    TERM_SIZE,
    TERM_PARAM,
    TERM_LET,     // names args[0]
    TERM_KNOB,    // args are its choices, as literals
    TERM_MACHINE, // `vec` or `registers`
    TERM_STRIDE,  // of dimension `member` of `func`, in a schedule; its name is how it is written
    TERM_APPLY,   // `op` on args
    TERM_CONVERT, // SCH_CAST, SCH_SAT_CAST or SCH_BITCAST of args[0] to `type`
    TERM_READ,    // func(args), or old(func(args))
    TERM_CALL,    // of the C function `func`
    TERM_REGION,  // what an extern stage is given of `func`: each arg is an index or a window
    TERM_MEMBER,  // args[0][member], of a TERM_READ
    TERM_TUPLE,
    TERM_WINDOW, // args[0]..args[1], or `_` with no args
    // `op` over its first `member` args, which are variables, of the next, if the one after that
    // holds. A definition keeps none: see reductions.h.
    TERM_REDUCTION,
} TermKind;

// What a term contains, at any depth.
enum { TERM_HAS_VARIABLE = 1, TERM_HAS_READ = 2, TERM_HAS_REDUCTION = 4, TERM_HAS_CALL = 8 };

// Why a value is an f32.
typedef enum FloatOrigin {
    FLOAT_AS_WRITTEN,         // a declaration or a cast says so
    FLOAT_BY_DEFAULT,         // it comes from literals that met no typed operand
    FLOAT_ROUNDED_BY_DEFAULT, // likewise, and it has lost digits
} FloatOrigin;

// The `id` of a SchExpr, SchVar or SchWindow. Terms may be shared, so they form a DAG.
typedef struct Term {
    TermKind kind;
    Builder *owner;
    Where where;
    int serial;
    const char *name;
    const struct Term *const *args;
    int count;
    SchOp op;
    const struct FuncDecl *func;
    int member;
    bool reversed;
    bool is_old;

    Type type; // TYPE_NONE if untyped, or a tuple, a window or the left side of a definition
    Type operand_type; // of TERM_APPLY: what its operands are converted to
    bool is_untyped;   // then `number` is its value, with lets and knobs at their defaults
    Number number;
    // A select, min, max or clamp among literals, or float arithmetic on that and literals. Like
    // them, it takes the type of what it meets; `type` is what it has otherwise.
    bool is_choice;
    Interval literals; // of a choice among integers
    FloatOrigin float_origin;
    int height;
    unsigned flags;
} Term;

// "+=", or NULL if `op` is no update operator.
const char *update_spelling(SchOp op);
// "sum" for SCH_ADD, or NULL if `op` makes no reduction.
const char *reduction_name(SchOp op);
// "pad_edge" for SCH_PAD_EDGE, or NULL if `padding` is no SchPadding.
const char *padding_name(int padding);

// Keywords, types and built-in functions. `size`, `knob` and `vec` are not among them.
bool is_reserved_word(const char *name);

// Appends the term in the text form, with no more brackets than it needs. It parses back to the
// same value and type. Recursive, so call it under `attempt`; fails if sharing makes it enormous.
void print_term(Text *text, const Term *term);
// `k in 0..N, r in reversed(0..k)`. Also recursive.
void print_ranges(Text *text, const Term *const *rvars, int count);
void print_number(Text *text, Number number);
// For messages, on any stack: abbreviated if it is long.
const char *show_term(Arena *arena, const Term *term);

#endif
