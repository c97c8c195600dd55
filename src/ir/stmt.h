// The loop-nest IR. Statements are immutable, and all have one shape, so that one traversal serves
// every pass.

#ifndef IR_STMT_H
#define IR_STMT_H

#include "ir/facts.h"

#include <sched/schedule.h>

typedef enum StmtKind {
    STMT_BLOCK, // children, in order
    STMT_LOOP,  // `variable` over exprs[0]..exprs[1]; one child
    STMT_LET,   // `variable` is the index exprs[0]; one child
    STMT_IF,    // exprs[0]; two children, the second often empty
    // `buffer`, for one child. exprs are its extents and then, until flattening, its minimums.
    STMT_ALLOCATE,
    // exprs are pairs of a target, written as a load, and a value. All the values are computed
    // before any is stored.
    STMT_STORE,
    STMT_PREFETCH, // of the address of exprs[0], which is written as a load
    // Calls an extern stage. exprs are the words of runtime/callbacks.h, with each address written
    // as a load.
    STMT_EXTERN,

    // The tree of stages (lower/nest/tree.h), each with one child. The first passes remove them.
    STMT_STORAGE, // a Func is stored for its child
    STMT_STAGE,   // the loops of one definition
    STMT_SITE,    // the top of a loop's body, of a stage, or of the whole nest

    // The stages of a root Func, as one child. lower/units.h turns each into a call.
    STMT_UNIT,
    // Runs a unit. exprs are its arguments. A buffer is written as a load of its element 0.
    STMT_CALL,

    // Runs its child on a GPU, in exprs[0] by exprs[1] by exprs[2] blocks of `threads` threads.
    STMT_LAUNCH,
    STMT_FETCH,   // readies `buffer`, which kernels also use, for the CPU; perhaps to be written
    STMT_BARRIER, // for a block's threads
    STMT_WARP,    // `operation`, for all the lanes of a warp together
} StmtKind;

typedef enum WarpOperation {
    // exprs are loads: the first of 4 f32 sums, of 8 elements of A, and of 4 of B.
    WARP_MMA,
    // exprs are loads: the first of 2 * `matrices` elements to fill, and the row of shared memory
    // that this lane names. A bool for each element may follow, without which it is 0. The second
    // form transposes.
    WARP_LOAD_MATRIX,
    WARP_LOAD_TRANSPOSED,
    WARP_COMMIT_COPIES, // makes a group of the thread's asynchronous stores
    WARP_AWAIT_COPIES,  // until at most `pending_groups` are unfinished
} WarpOperation;

typedef enum GpuLevel { GPU_NONE, GPU_BLOCKS, GPU_THREADS, GPU_LANES } GpuLevel;

typedef enum LoopKind { LOOP_SERIAL, LOOP_PARALLEL, LOOP_UNROLLED, LOOP_VECTOR } LoopKind;

// Unrolled and vector loops run from 0 to a constant. The iterations of vector and parallel loops
// are independent.
typedef struct LoopPayload {
    LoopKind kind;
    bool is_reduction;
    int64_t grain;     // of a parallel loop on the CPU: the iterations in its smallest task
    const Expr *lanes; // the variable that it is still to be vectorized with; see rows.h
    SchInstruction instruction; // that an unrolled loop is to become; or 0

    GpuLevel gpu;          // of a parallel loop
    int block_axis;        // of a loop over blocks
    int64_t thread_stride; // of a loop over threads or lanes: how far apart their numbers are
    int threads;           // of those loops, and of one that becomes mma: the stage's, in all
} LoopPayload;

typedef struct BranchPayload {
    bool is_guard; // the condition holds, except at the edge of a tile
    // Of a guard around an mma: where it fails, the result lands in padding that nothing reads.
    bool guards_padding;
    // In a vector loop: every lane takes the first child if the condition holds in all of them, and
    // otherwise the second. Without this, a condition that varies is a mask.
    bool is_unanimous;
} BranchPayload;

typedef struct AllocationPayload {
    int rank;
    SchMemory memory; // that the schedule asked for; or 0
    bool is_ahead;    // its contents may come from sch_prepare
    int block; // the scratch block that holds it, or its offset in shared memory, or ON_STACK

    bool is_in_kernels, is_on_host; // where one that is made on the host is used
    bool is_swizzled;
    bool has_box;   // its pure definition covers it even at an edge: see lower/gpu/boxes.c
    bool is_spread; // a block's, over its threads' registers
    int replicas;   // of each element of that, in neighbouring lanes; or 0 for one
    int copies;     // for multibuffer, over the loop of `pipelined`; or 0
    const Expr *pipelined;
} AllocationPayload;

typedef struct StorePayload {
    bool is_pure;       // of a pure definition, so doing it twice does no harm
    bool is_repeatable; // of a recurrence, and the same holds within one run of its innermost loop
    bool never_overwrites; // of a recurrence that is stored whole, so each element is written once
    bool is_atomic;        // each value is a reduction into its own target
    bool is_padded;        // it updates an accumulator, and may do so for points outside the region
    bool is_async;         // it may finish as late as WARP_AWAIT_COPIES

    // Unless it is 0, an operator that scans the lanes. The first target gets the running results
    // of the first value, begun from what the second target holds; and that gets the last of them.
    Op scanned;

    // The value comes from another of a group of `shuffle_lanes` lanes: the one whose number
    // differs in the bits of `shuffle_mask`, or the first if that is 0.
    bool is_shuffle;
    int shuffle_lanes, shuffle_mask;
} StorePayload;

typedef struct StoragePayload {
    const char *name;
    const struct Function *function;
    // By dimension, or NULL: the size of its ring buffer, and what tensor cores touch; 0 for none.
    const int64_t *folds, *tiled_extents;
    // Unless it is 0, the ring turns by this much with each step along another dimension, so that a
    // wavefront lies in one row.
    int64_t turn;
    int turned_by;
} StoragePayload;

typedef struct StagePayload {
    const char *name;
    const struct StagePlan *plan;
    struct Domain *domain; // once it has bounds
} StagePayload;

typedef struct SitePayload {
    const struct Site *place;
    // Until it has bounds, it also stands for the loop whose body it is, if there is one.
    const char *loop_name;
    LoopKind loop_kind;
    // After that: what its child was before, and the regions of any Funcs that it has.
    const struct Stmt *unbounded;
    struct Regions *regions;
} SitePayload;

typedef struct ExternPayload {
    const char *origin; // "'fft' of 'spectrum'"
    int first_input;    // the exprs before this one describe what it writes
} ExternPayload;

typedef struct UnitPayload {
    const char *func;
} UnitPayload;

// Is told a unit's Func as soon as the unit has run, on the thread that runs the kernel.
typedef void UnitObserver(const char *func);

// The unit's slots are `first_block`, then the call's exprs, and then its names.
typedef struct CallPayload {
    const char *symbol;
    int first_block; // of scratch; the unit may use that and all later ones
    NameList names;  // of the Funcs that it allocates, for messages
    const char *func;
    UnitObserver *observer; // or NULL
} CallPayload;

enum { FIRST_BLOCK_SLOT, FIRST_ARGUMENT_SLOT };

typedef struct LaunchPayload {
    const char *label; // its stage
    int threads, shared_bytes;
    bool may_approximate; // the math mode is fast
    const Expr *thread;   // the number of each thread in its block
} LaunchPayload;

typedef struct FetchPayload {
    bool is_written;
} FetchPayload;

typedef struct WarpPayload {
    WarpOperation operation;
    int matrices, pending_groups;
} WarpPayload;

typedef struct Stmt {
    StmtKind kind;
    const struct Stmt *const *children;
    int child_count;
    const Expr *const *exprs;
    int expr_count;
    // What it binds, for its children; a fetch only names its buffer.
    const Expr *variable;
    const Buffer *buffer;
    Where where; // of the directive that asked for it, if that may yet be refused

    // Only the member for its kind may be read.
    union {
        LoopPayload loop;
        BranchPayload branch;
        AllocationPayload allocation;
        StorePayload store;
        StoragePayload storage;
        StagePayload stage;
        SitePayload site;
        ExternPayload external;
        UnitPayload unit;
        CallPayload call;
        LaunchPayload launch;
        FetchPayload fetch;
        WarpPayload warp;
    };
} Stmt;

enum { ON_STACK = -1 };

typedef LIST(const Stmt *) StmtList;

// The constructors drop what is empty and flatten nested blocks.
extern const Stmt empty_stmt;
const Stmt *make_stmt(Ir *ir, const Stmt *shape);
const Stmt *make_block(Ir *ir, StmtList stmts);
const Stmt *make_pair(Ir *ir, const Stmt *first, const Stmt *second);
// A loop like `style` in all but these.
const Stmt *make_loop(Ir *ir, const Stmt *style, const Expr *variable, const Expr *begin,
                      const Expr *end, const Stmt *body);
const Stmt *make_let(Ir *ir, const Expr *variable, const Expr *value, const Stmt *body);
const Stmt *make_if(Ir *ir, const Expr *condition, const Stmt *then, const Stmt *otherwise);
const Stmt *make_guard(Ir *ir, const Expr *condition, const Stmt *body);
const Stmt *make_store(Ir *ir, const Expr *target, const Expr *value);
// `s` with another first child.
const Stmt *with_body(Ir *ir, const Stmt *s, const Stmt *body);

static inline bool is_empty(const Stmt *s) {
    return s->kind == STMT_BLOCK && s->child_count == 0;
}

static inline bool is_loop(const Stmt *s, LoopKind kind) {
    return s->kind == STMT_LOOP && s->loop.kind == kind;
}

static inline bool is_thread_loop(const Stmt *s) {
    return s->kind == STMT_LOOP && s->loop.threads;
}

static inline bool is_guard(const Stmt *s) {
    return s->kind == STMT_IF && s->branch.is_guard;
}

static inline bool is_pure_store(const Stmt *s) {
    return s->kind == STMT_STORE && s->store.is_pure;
}

static inline bool is_atomic_store(const Stmt *s) {
    return s->kind == STMT_STORE && s->store.is_atomic;
}

static inline bool is_shuffle(const Stmt *s) {
    return s->kind == STMT_STORE && s->store.is_shuffle;
}

static inline bool is_tensorized(const Stmt *s) {
    return s->kind == STMT_LOOP && s->loop.instruction;
}

static inline bool is_barrier(const Stmt *s) {
    return s->kind == STMT_BARRIER;
}

static inline bool is_matrix_product(const Stmt *s) {
    return s->kind == STMT_WARP && s->warp.operation == WARP_MMA;
}

// Of an unrolled, vector or thread loop.
static inline int64_t constant_extent(const Stmt *loop) {
    return constant_term(loop->exprs[1]);
}

typedef const Stmt *StmtVisitor(void *pass, const Stmt *s);
// `s` with each child replaced by visit(pass, child).
const Stmt *map_children(Ir *ir, const Stmt *s, StmtVisitor *visit, void *pass);
// The same, while `facts` also holds what `s` tells each child.
const Stmt *map_children_knowing(Facts *facts, const Stmt *s, StmtVisitor *visit, void *pass);

bool contains(const Stmt *s, bool (*is_wanted)(const Stmt *s));

bool writes_to(const Stmt *s, const Buffer *buffer);
// Of an allocation.
const Expr *allocated_elements(Ir *ir, const Stmt *s);
// Of an allocation: -1 if it is not constant, and INT32_MAX if it is more than that.
int64_t constant_bytes(const Stmt *s);

// The buffers that are used in `s` and not allocated in it, each once.
typedef struct BufferUse {
    const Buffer *buffer;
    bool is_read, is_written;
} BufferUse;
typedef LIST(BufferUse) BufferUses;
BufferUses buffers_used(Ir *ir, const Stmt *s);
// The same for its own expressions.
BufferUses own_buffers_used(Ir *ir, const Stmt *s);

// Rewrites the expressions of `s` alone, or of `s` and all within it.
const Stmt *rewrite_own_exprs(Rewriter *rewriter, const Stmt *s);
const Stmt *rewrite_stmt(Rewriter *rewriter, const Stmt *s);
const Stmt *substitute_stmt(Ir *ir, const Stmt *s, const Expr *variable, const Expr *value);

// Simplifies every expression, and removes the loops and branches that the facts make trivial.
const Stmt *simplify_stmt(Facts *facts, const Stmt *s);

// In print_stmt.c and verify.c.
const char *show_stmt(Arena *arena, const Stmt *s);
// What is wrong with the statement's types or scopes, or NULL.
const char *verify_stmt(Ir *ir, const Stmt *s);

#endif
