// Funcs and pipelines as the user built them.

#ifndef ALGO_FUNC_H
#define ALGO_FUNC_H

#include "algo/term.h"
#include "values/table.h"

#include <sched/algorithm.h>

typedef LIST(const Term *) TermList;

// Zero is empty.
typedef struct Names {
    Map handles;    // the `id` of the latest that has each name
    NameList names; // in the order declared
} Names;

void remember_name(Arena *arena, Names *names, const char *name, const void *handle);

struct SchContext {
    Builder builder;
    Map vars, sizes; // by name
    // What formulas see. The last are the defs of text/macro.h.
    Names funcs, scalars, macros;
    // Stands in for the pipelines that could not be made, so that schedules can find the error.
    struct Pipeline *failed_pipeline;
    // Of src/gradient: the work that gradients share, by the Func that they differentiate, and the
    // names of the Funcs that they have made.
    Map backward_passes, gradient_names;
};

// One statement. Immutable.
typedef struct Definition {
    Where where;
    const Term *target; // a TERM_READ of the Func
    bool is_update;
    SchOp op;              // SCH_ASSIGN in a pure definition
    const Term *value;     // may be a TERM_TUPLE, or a read of a whole tuple
    const Term *condition; // or NULL
    TermList rvars;        // outermost first
    bool is_reduction;     // on both definitions of a Func that is one whole sum, or the like

    // With padding, `value` is NULL except for SCH_PAD_CONSTANT.
    SchPadding padding;
    const struct FuncDecl *source;
    TermList window;    // like a shape
    const Table *table; // in place of `value`; `window` has its extents
    const char *callee; // of an extern stage; then `value` is a tuple of its regions and scalars

    LIST(const struct FuncDecl *) producers;  // the other Funcs that it reads
    LIST(const struct FuncDecl *) old_states; // that it reads as they were before the run
    TermList scalars;                         // the sizes, parameters and lets that it names
} Definition;

// The last is a scalar C function. Its `types` are its result's and then its parameters', and it is
// no member of a pipeline.
typedef enum FuncKind { FUNC_COMPUTED, FUNC_INPUT, FUNC_STATE, FUNC_C_FUNCTION } FuncKind;

// A Func that stands for a reduction inside another's definition.
typedef struct Lifted {
    SchOp op;
    const char *form; // the same for reductions that differ only in the names of variables
    const struct FuncDecl *func;
} Lifted;
typedef LIST(Lifted) LiftedList;

// The `id` of a SchFunc.
typedef struct FuncDecl {
    SchContext *context;
    FuncKind kind;
    const char *name;
    Where where;
    int serial;
    int rank;
    Type *types;                // one for each member; NULL until it is defined
    FloatOrigin *float_origins; // likewise; NULL for a caller's buffer
    int members;
    bool is_tuple;
    bool is_const;                        // an input that stays the same until it is bound again
    bool is_read;                         // by another Func's definition
    TermList shape;                       // of an input or state: each an extent or a TERM_WINDOW
    LIST(const Definition *) definitions; // only grows; state has no pure one
    // Of a recurrence, and otherwise NULL: its variables, and its value outside their ranges. Its
    // one definition lists these producers and scalars too.
    const Definition *outside;
    LiftedList lifted; // from its definitions
    // What a gradient takes for its shape: that of the latest output of it, or of the buffer by
    // which it is itself a gradient. Otherwise empty.
    TermList known_shape;
    const struct FuncDecl *gradient; // the first that depends on its definitions; or NULL
    TermList requirements;           // of any pipeline that has it
} FuncDecl;

typedef struct Output {
    Where where;
    const FuncDecl *func;
    TermList shape; // empty for state, which has its own
} Output;

typedef struct Requirement {
    Where where;
    const Term *condition;
} Requirement;

// The `id` of a SchPipeline.
typedef struct Pipeline {
    SchContext *context;
    const char *name;
    Where where;
    LIST(Output) outputs;
    LIST(Requirement) requirements;
    LIST(const FuncDecl *) included_funcs;
    TermList included_scalars;
} Pipeline;

// A pipeline at one moment: what it contains, checked as a whole.

typedef struct Member {
    const FuncDecl *func;
    const Definition *const *definitions;
    int definition_count;
    const Output *output; // or NULL
    bool is_needed;       // by an output; state always is
    int cycle;            // the same for a recurrence and all that read one another with it; or 0
} Member;

static inline bool is_extern_stage(const FuncDecl *func) {
    return func->definitions.count && LAST(func->definitions)->callee;
}

// The name of the Func that holds what `old` reads of a state.
const char *old_name(Arena *arena, const FuncDecl *state);

// Of an input, an output or state; otherwise empty.
TermList member_shape(const Member *member);

typedef struct CFunctionUse {
    const char *name;
    const FuncDecl *declaration; // NULL for that of a stage
} CFunctionUse;

typedef struct Algorithm {
    const char *name;
    // Inputs, then the rest, each after every Func that it reads. But the Funcs of a cycle stand
    // together, with its recurrences last.
    LIST(Member) members;
    TermList scalars; // sizes, parameters and lets, each after those that it uses
    LIST(Requirement) requirements;
    LIST(CFunctionUse) c_functions;
    NameList built_ins; // those that it uses, of the functions that a Func could hide
} Algorithm;

// Only reads the context. Fails if there is no output, names clash, or no buffer gives some size.
// Call it under `attempt`.
const Algorithm *gather_algorithm(Arena *arena, const Pipeline *pipeline);

#endif
