// Expressions: immutable and hash-consed, so equal structure means equal pointers.
//
// An expression is always scalar. Inside a vector loop it means its value in each lane.

#ifndef IR_EXPR_H
#define IR_EXPR_H

#include "base/error.h"
#include "base/map.h"
#include "values/table.h"

typedef struct Expr Expr;
typedef LIST(const Expr *) ExprList;

// Owns the expressions of one compile. Start from {.arena = arena}.
typedef struct Ir {
    Arena *arena;
    const char *name; // of the pipeline, for the symbols of its code; set by lowering
    const char *unit; // the symbol of its code, if it holds a unit and not a whole kernel
    const Expr **table;
    int count, capacity;
    int serial;     // of the latest symbol or buffer
    uint32_t visit; // of the latest search
} Ir;

typedef enum SymbolKind {
    SYMBOL_ARGUMENT,  // fixed for a whole run, and read from a slot of the kernel's arguments
    SYMBOL_VARIABLE,  // of a definition, a loop or a let
    SYMBOL_LANE,      // the lane number of a machine-sized vector
    SYMBOL_GPU_INDEX, // the thread's number in its block or, by `slot` 1 to 3, the block's x, y or
                      // z
} SymbolKind;

// Its identity is its address; the name is only for printing.
typedef struct Symbol {
    const char *name;
    SymbolKind kind;
    int serial;
    int depth; // 0 for an argument; a loop is deeper than everything that is bound around it
    int slot;
    bool is_stride;   // of a caller's buffer
    bool is_liveness; // a bool that says whether the run needs some stage, which it nearly always
                      // does
    Interval range;
} Symbol;

// Storage of one type: an input, a Func, one member of a tuple Func, or an accumulator.
typedef struct Buffer {
    const char *name;
    Type type;
    int serial;
    bool is_input; // never written
    int func;      // the position in the program, or -1 for an accumulator
    int member;
    int address_slot; // of element (0, 0, ...), if a caller provides it; otherwise -1
    int name_slot;    // in a unit, of the name that this call has for it; otherwise 0
    // For an accumulator: lanes that are masked off may be overwritten.
    bool masked_lanes_are_unused;
    bool holds_partial_results; // of a regrouped reduction, each begun from its identity
    const struct Buffer *owner; // that an accumulator stands in for; otherwise NULL
} Buffer;

static inline const Buffer *owner_of(const Buffer *buffer) {
    return buffer->owner ? buffer->owner : buffer;
}

// What an OP_TRACE says of each value that it reports.
typedef struct TraceSite {
    SchEventKind kind;
    const char *func, *text; // as in SchEvent
    int member;
    Type type;
} TraceSite;

enum { TRACE_VALUE, TRACE_CONDITION, TRACE_WORDS }; // positions among its arguments

// What an expression contains, at any depth.
enum {
    HAS_VARIABLE = 1, // or lane
    HAS_LANE = 2,
    HAS_LOAD = 4, // or anything else that is known only by doing it: a call or a trace
    HAS_MUTABLE_LOAD = 8,
    HAS_CHECK = 16,
    HAS_DECISION = 32,   // an index comparison, min, max, / or %, which facts might settle
    HAS_WILD_INDEX = 64, // a value used as an index that may lie beyond INDEX_LIMIT
    HAS_GUARD = 128,
};

struct Expr {
    Op op;
    Type type;
    int count;
    const Expr *const *args;     // for OP_LOAD, the coordinates
    const int64_t *coefficients; // for OP_SUM, one for each argument
    union {
        Bits value; // of OP_CONSTANT; the constant term of OP_SUM; 1 in a rare OP_SELECT;
                    // the length of an OP_LOOKUP
        const Symbol *symbol;
        const Buffer *buffer;
        const Table *table;
        const TraceSite *site;
        const char *origin; // of OP_CHECKED, for the failure's message
        const char *callee; // of OP_CALL; one pointer for each function
    };

    // Derived when the node is made.
    Interval range;
    uint64_t hash;    // of the structure, never of addresses
    uint64_t symbols; // bit (serial % 64) of each variable in it
    int depth;        // of its deepest symbol
    int height;
    int size; // nodes when written as a tree, up to a million
    unsigned flags;
    uint32_t visit;
};

const Expr *make_constant(Ir *ir, Type type, Bits value);
const Expr *make_integer(Ir *ir, Type type, int64_t value);
const Expr *make_float(Ir *ir, Type type, double value);
const Expr *make_bool(Ir *ir, bool value);
const Expr *make_load(Ir *ir, const Buffer *buffer, const Expr *const *coordinates, int rank);

// Each call makes a new symbol or buffer.
const Expr *make_symbol(Ir *ir, Type type, Symbol symbol);
const Expr *make_variable(Ir *ir, const char *name, int depth, Interval range);
const Buffer *make_buffer(Ir *ir, Buffer buffer);

// The node just as `shape` describes it, with no simplification.
const Expr *intern(Ir *ir, const Expr *shape);
const Expr *make_raw(Ir *ir, Op op, Type type, const Expr *const *args, int count);

// These fold constants and keep index arithmetic in normal form (fold.c). Their arguments must be
// folded too. They never change a value, so they never regroup floats.
const Expr *make_unary(Ir *ir, Op op, const Expr *a);
const Expr *make_binary(Ir *ir, Op op, const Expr *a, const Expr *b);
const Expr *make_select(Ir *ir, const Expr *condition, const Expr *a, const Expr *b);
// A select whose condition seldom holds. Generated code computes `rare` only where it does, so that
// may hold no `checked`, and no load that the condition lacks.
const Expr *make_rare_select(Ir *ir, const Expr *condition, const Expr *rare, const Expr *usual);
// `e`, with each of its loads done only if the condition holds (guards.c). If `e` is itself a load,
// the second leaves its indices as they are.
const Expr *guard_every_load(Ir *ir, const Expr *condition, const Expr *e);
const Expr *make_guarded(Ir *ir, const Expr *condition, const Expr *e);
const Expr *make_trace(Ir *ir, const TraceSite *site, const Expr *value, const Expr *condition,
                       ExprList point);
const Expr *make_table_entry(Ir *ir, const Table *table, const Expr *position);
const Expr *make_fma(Ir *ir, const Expr *a, const Expr *b, const Expr *c);
const Expr *make_cast(Ir *ir, Type type, const Expr *a);
const Expr *make_bitcast(Ir *ir, Type type, const Expr *a);
// `e` with other arguments.
const Expr *refold(Ir *ir, const Expr *e, const Expr *const *args);

static inline bool is_constant(const Expr *e) {
    return e->op == OP_CONSTANT;
}

static inline bool is_rare_select(const Expr *e) {
    return e->op == OP_SELECT && e->value;
}

static inline bool is_constant_value(const Expr *e, int64_t value) {
    return e->op == OP_CONSTANT && e->value == (Bits)value;
}

// The order of terms in a sum: by depth, then by structure.
int compare_exprs(const Expr *a, const Expr *b);

// Traversals (walk.c). Each visits a shared node once.

typedef struct Rewriter Rewriter;
// Embed it as the first member of a struct to carry more state.
struct Rewriter {
    Ir *ir;
    // Optional. Returns the replacement of a whole subtree, or NULL to look inside it.
    const Expr *(*before)(Rewriter *rewriter, const Expr *e);
    // Optional. Returns the replacement of a node whose arguments are rewritten and folded.
    const Expr *(*after)(Rewriter *rewriter, const Expr *e);
    enum {
        REWRITE_FOLDED,      // the input is folded, and stays so
        REWRITE_FOLDING_ALL, // the input is raw, and the result folded
        REWRITE_RAW,         // both are raw
    } form;
    Map done;
};
const Expr *rewrite(Rewriter *rewriter, const Expr *e);

// Folds a raw expression.
const Expr *fold(Ir *ir, const Expr *e);

// Replaces variables, all at once. One Substitution can rewrite many expressions.
typedef struct Substitution {
    Rewriter rewriter;
    uint64_t symbols;
} Substitution;
Substitution substitution(Ir *ir, const Expr *const *variables, const Expr *const *values,
                          int count);
const Expr *substitute(Ir *ir, const Expr *e, const Expr *variable, const Expr *value);

bool uses(Ir *ir, const Expr *e, const Expr *variable);

// Appends each node with this operator that is not in `seen`, arguments first.
void collect(Ir *ir, const Expr *e, Op op, Map *seen, ExprList *found);

typedef struct Read {
    const Expr *load;
    const Expr *guard; // or NULL
} Read;
typedef LIST(Read) ReadList;
// Likewise for loads. One appears again for each guard that it has.
void collect_reads(Ir *ir, const Expr *e, Map *seen, ReadList *found);

// For messages and `show` (print.c). A very large expression is abbreviated.
const char *show_expr(Arena *arena, const Expr *e);
const char *show_value(Arena *arena, Type type, Bits value);

#endif
