// An algorithm in IR, for one compile: settings applied, lets replaced, literals typed, and every
// shorthand written out. Its expressions are raw, so the interpreter sees what the user wrote.

#ifndef ALGO_PROGRAM_H
#define ALGO_PROGRAM_H

#include "algo/func.h"
#include "ir/bounds.h"
#include "values/slots.h"

#include <sched/kernel.h>

// Indices in begin..end, without end.
typedef struct Range {
    const Expr *begin, *end;
} Range;

// A box, which means nothing unless `is_live` holds. A footprint is one in argument symbols, as the
// entry checks found it for this run (footprint.c).
typedef struct Region {
    const Bounds *bounds;
    const Expr *is_live;
    int first_slot; // of a footprint: each dimension has two slots, and then comes the flag
} Region;

typedef struct Variable {
    const Expr *symbol;
    int position; // of a pure variable among the Func's indices; -1 for a reduction variable
    Range range;  // of a reduction variable
    bool reversed;
    bool may_overshoot; // it counts part of a split range, and only the guards keep it in that
} Variable;

// One definition: for all its variables, if (condition) f(indices) = values.
typedef struct Stage {
    struct Function *function;
    int update; // or SCH_PURE
    Where where;
    LIST(Variable) variables; // in the order of the default loops: pure, then reduction
    ExprList indices;
    ExprList values;       // one for each member, with the update's operator applied
    const Expr *condition; // or NULL
    ExprList guards;       // from rfactor: indices that are >= 0 in the iterations that exist

    Region footprint; // of its variables
    // Its accesses were bounded over its true domain, as in x(i - j) for j in 0..i + 1, so the box
    // of its variables may reach points that no footprint covers.
    bool has_narrowed_footprints;
    // It stands for part of another stage, whose ranges may be empty when its own are not.
    bool is_derived;
    int shared; // of a recurrence: how many of its first variables its host's loops set
} Stage;

// The points whose index `column` is at most their index `row`. The two are equal for no triangle.
typedef struct Triangle {
    int row, column;
} Triangle;

// An input, or a Func with its stages.
typedef struct Function {
    int id; // its position in Program.functions, and Buffer.func
    const char *name;
    Where where;
    SchRole role;
    bool is_needed;
    int rank;
    LIST(const Buffer *) members;
    LIST(Stage *) stages;
    const Range *window;       // of a caller's buffer
    TermList shape;            // the same as written
    Region required, stored;   // what others read of it; all that is read or written
    const Range *table_window; // of a table: where it may be read
    bool is_const;             // of an input
    bool is_snapshot; // what `old` reads: a copy of part of a state, made before that is updated
    bool is_extern;   // a C function does its update: see externs.h
    bool is_passed;   // to a C function, so it is always stored, and as a plain array
    int footprint_id; // of the Func whose footprint the entry checks find for it, or -1
    const struct Function *joined_into; // the tuple that has taken its place; or NULL
    Triangle triangle; // from mirror: no value outside it is used, so loops may skip those

    // See analysis/cycles.h.
    int cycle; // the same for Funcs that read one another, from 1; or 0
    // Its variables all have ranges, and it is stored over those. An output has a second stage, for
    // the rest of its window.
    bool is_recurrence;
    bool is_host;                // a recurrence that only has the loops that others share
    const struct Function *host; // in whose innermost loop it runs; or NULL

    // For `checked`; see schedule/checks.h.
    bool reaches_check;           // in its own definitions, or in the lazy Funcs that they read
    bool is_evaluated_everywhere; // by the interpreter, over its footprint
    bool is_pinned;               // it is computed at the root over its footprint, even if unread
    bool is_check_pass;
} Function;

// What a size, parameter or let stands for; or a knob, or `vec`.
typedef struct Scalar {
    const Term *term;
    const Expr *value; // an index for a size; NULL for an untyped let
    const Expr *index; // an i64 parameter as an index
    Number number;     // of an untyped let; or the setting, if there is one
    bool is_set;
} Scalar;

typedef struct CFunctionSlots {
    const char *name;
    const Expr *address, *user;
} CFunctionSlots;

typedef struct Program {
    Ir *ir;
    const Algorithm *algorithm;
    LIST(Function *) functions;
    LIST(Function *)
    order; // the same, each after all that it reads, but for its cycle's recurrences
    Map functions_by_name;
    Map scalars;     // by Term
    Map c_functions; // CFunctionSlots, by name
    ExprList requirements;
    // A parameter is saturated in a comparison. Wherever it is also an index, the two are equal.
    ExprList identities;
    Map saturated_forms;
    Map implications;     // by condition; see conditions.h
    Map recurrence_reads; // a load of a recurrence, to the value that a read there has
    bool has_checks;      // some Func has a `checked`; known once the check passes are added
    int slot_count;
    bool fuses_multiply_adds;
} Program;

// Takes the settings and the math mode from `options`, and ignores settings that name nothing in
// the algorithm. `has_fma` says whether the machine has a fused multiply-add.
Program *import_program(Ir *ir, const Algorithm *algorithm, const SchOptions *options,
                        bool has_fma);
// The latest setting of this name.
bool find_setting(const SchSetting *settings, int count, const char *name, Number *value);

// In snapshots.c. The first makes the Func when it is first read, and the second, once the states
// are there, gives each its stage.
Function *snapshot_of(Program *program, const FuncDecl *state);
void define_snapshots(Program *program);

// Adds it to the program, just before `next` in the order, or last.
Function *add_function(Program *program, Function shape, const Function *next);
void add_member(Program *program, Function *function, const char *name, Type type);
Stage *add_stage(Program *program, Function *function, Stage shape);
// The pure stage to(variables) = from(variables).
Stage *add_copy_stage(Program *program, Function *to, const Function *from, NameList variables,
                      Where where);

// A variable of a definition, which may be any i64.
const Expr *stage_variable(Ir *ir, const char *name);
// A new slot, or one that exists, as a symbol.
const Expr *new_argument(Program *program, const char *name, Type type, Interval range);
const Expr *slot_symbol(Ir *ir, int slot, const char *name, Type type, Interval range);

// Of a caller's buffer, as the kernel sees it. The last is 1.
const Expr *callers_stride(Ir *ir, const Buffer *buffer, int rank, int d);

static inline Function *loaded_function(const Program *program, const Expr *load) {
    return program->functions.items[load->buffer->func];
}

// Whether its values are more than a formula of the indices.
static inline bool has_updates(const Function *function) {
    return function->role == SCH_ROLE_STATE || function->is_recurrence || function->is_snapshot ||
           function->stages.count > 1;
}

static inline bool has_triangle(const Function *function) {
    return function->triangle.row != function->triangle.column;
}

// A reader outside a cycle computes its Funcs again, since only the recurrences are kept.
static inline bool is_recomputed_for(const Function *function, const Function *reader) {
    return function->cycle && function->cycle != reader->cycle && !function->is_recurrence;
}

// Whether the interpreter evaluates it only where it is read.
static inline bool is_lazy(const Function *function) {
    return function->role == SCH_ROLE_INTERMEDIATE && !has_updates(function) &&
           !function->is_passed;
}

// Whether its points may be computed in any order, and more than once.
static inline bool is_pure_stage(const Stage *stage) {
    return stage->update == SCH_PURE && !stage->function->is_recurrence;
}

// Whether each of its stages writes and reads the Func only at the point of its pure variables.
bool keeps_to_its_point(Ir *ir, const Function *function);
// What the update adds to the Func's one integer, or takes the minimum or maximum with; or NULL.
const Expr *reduced_term(Ir *ir, const Stage *update);

// "f" or "f.update(0)".
const char *stage_name(Arena *arena, const Stage *stage);
// Like `collect`, over the whole stage, its ranges included.
ExprList collect_in_stage(Ir *ir, const Stage *stage, Op op, Map *seen);
ExprList stage_loads(Ir *ir, const Stage *stage);
ReadList stage_reads(Ir *ir, const Stage *stage);
// All its expressions: the ranges, guards, condition, indices and values.
ExprList stage_exprs(Ir *ir, const Stage *stage);
void rewrite_stage(Rewriter *rewriter, Stage *stage);

// A range that differs from one iteration of the stage to another.
static inline bool is_dependent(const Variable *variable) {
    return variable->position < 0 &&
           (variable->range.begin->flags | variable->range.end->flags) & (HAS_VARIABLE | HAS_LOAD);
}

#endif
