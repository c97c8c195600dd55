// What the files of the code generator share.
//
// An expression is emitted as a scalar unless it uses the lane symbol, and then as a vector. bool
// is i1, except in memory; f16 and bf16 are their bits, as i16.

#ifndef LLVM_CODEGEN_H
#define LLVM_CODEGEN_H

#include "llvm/module.h"

enum { MAX_MACHINE_LANES = 64 };

// The LLVM function that is being written: the kernel, or one loop of it.
typedef struct Routine {
    LLVMValueRef function, frame, slots, closure, tally;
    LLVMBasicBlockRef prologue; // for allocas and loads of arguments; it is ended last
    LLVMBasicBlockRef failure;
    LLVMValueRef call_slots; // for the units that it calls
    int call_slot_count;
    Map arguments;               // and what it has taken from its closure
    LIST(const void *) captured; // the variables and buffers in the closure, after the slots
    int loops, blocks;           // written so far
    int depth, accumulators;     // loops and accumulators around the present place
    int loop_depth;              // of the innermost loop's variable

    // Variables, local buffers and expressions, to values that dominate the present block.
    Map values;
    LIST(const void *) value_keys; // oldest first
    // Expressions that read mutable memory; good only within one statement.
    Map fleeting;
    bool is_aside;                       // then all values go in `values`, to be forgotten soon
    Map siblings, loaded_early;          // the loads of the present store, and some of their values
    int vector_loads, vector_operations; // of that store
} Routine;

typedef struct Codegen {
    Ir *ir;
    Target target;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef i32, i64, pointer;
    Routine *routine;
    Map alias_tags;   // by Buffer
    Map tables;       // a Table, to the address of its first entry
    Map natural_bits; // by Expr; see integers.h
    Map elements;     // a width, as an index constant, to the lane symbol of dot products' operands

    struct DeviceEmitter *device; // in a GPU kernel; otherwise NULL
    // On the host, for its launches.
    const DeviceKernels *kernels;
    LLVMValueRef device_code;
    Map mirrored; // a Buffer that they use, to its allocation

    const char *name; // of the pipeline, for symbols

    // When profiling.
    ProbeList *probes;
    int activity;                 // as in Tally, of the statement that is being emitted
    int latest_probe;             // of code
    LLVMBasicBlockRef open_block; // in which that probe may take in the next statement; or NULL
    Probe unheeded;               // takes the notes outside any probe

    // Inside a vector loop.
    const Expr *lane;
    int lanes;
    LLVMValueRef mask; // NULL when every lane is on
    bool pins_stores;  // to accumulators; see pins.c
} Codegen;

// support.c
LLVMTypeRef scalar_type(const Codegen *cg, Type type);
int lane_count(LLVMValueRef vector);
int element_bits_of(LLVMValueRef integers);
// `element`, or a vector of it if `like` is a vector.
LLVMTypeRef shaped_like(LLVMTypeRef element, LLVMValueRef like);
LLVMValueRef constant_like(LLVMValueRef like, int64_t value);
LLVMValueRef constant_i32(const Codegen *cg, int64_t value);
LLVMValueRef constant_i64(const Codegen *cg, int64_t value);
LLVMValueRef constant_vector(const Codegen *cg, LLVMTypeRef element, const int64_t *values);
// A vector is returned as it is.
LLVMValueRef broadcast(const Codegen *cg, LLVMValueRef value);
LLVMValueRef call_intrinsic(const Codegen *cg, const char *name, LLVMTypeRef *overloads,
                            int overload_count, LLVMValueRef *args, int count);
// For an intrinsic whose operands and result all have one type.
LLVMValueRef call_simple_intrinsic(const Codegen *cg, const char *name, LLVMValueRef *args,
                                   int count);
// Calls the member of the frame's Services at this byte offset, passing the frame first.
LLVMValueRef call_service(const Codegen *cg, size_t offset, LLVMTypeRef result,
                          const LLVMValueRef *args, int count);
LLVMValueRef constant_string(const Codegen *cg, const char *text);
LLVMAttributeRef named_attribute(const Codegen *cg, const char *name, uint64_t value);
void add_string_attribute(const Codegen *cg, LLVMValueRef function, const char *name,
                          const char *value);
// Otherwise LLVM splits them in two on some machines with AVX-512.
void allow_wide_vectors(const Codegen *cg, LLVMValueRef function);
LLVMValueRef stack_array(const Codegen *cg, LLVMTypeRef element, int64_t count, const char *name);
LLVMBasicBlockRef new_block(const Codegen *cg, const char *name);
// Goes on in a new block unless `has_failed`, which is unlikely and leads to `on_failure`.
void branch_on_failure(const Codegen *cg, LLVMValueRef has_failed, LLVMBasicBlockRef on_failure);
// What is emitted between these two runs only if the condition holds in some lane. The second gives
// `rare` if it has run, and otherwise `usual`, which was emitted before the first.
typedef struct RarePath {
    LLVMBasicBlockRef usual, joined;
} RarePath;
RarePath begin_rare_path(const Codegen *cg, LLVMValueRef is_rare);
LLVMValueRef end_rare_path(const Codegen *cg, RarePath path, LLVMValueRef rare, LLVMValueRef usual);
// The mask as an integer with a bit for each lane.
LLVMValueRef mask_bits(const Codegen *cg, LLVMValueRef mask);
// One of an array of 8-byte words, loaded on entry to the routine.
LLVMValueRef read_word(Codegen *cg, LLVMValueRef words, int position, LLVMTypeRef type);
LLVMValueRef read_slot(Codegen *cg, int slot, LLVMTypeRef type);
void remember(Codegen *cg, const void *key, LLVMValueRef value);
// Forgets what was remembered since `value_keys` had this many.
void forget_since(Codegen *cg, int count);
// Of a variable or a local buffer. One of a caller's is added to the closure.
LLVMValueRef bound_value(Codegen *cg, const void *key, LLVMTypeRef type);

// arithmetic.c, divide.c and integers.c
LLVMValueRef emit_operator(Codegen *cg, const Expr *e, LLVMValueRef *args);
// `op` is OP_MIN or OP_MAX.
LLVMValueRef extreme(const Codegen *cg, Op op, Type type, LLVMValueRef a, LLVMValueRef b);
// u8(round(x)) and its kin as one operation; NULL for anything else.
LLVMValueRef emit_rounding_cast(Codegen *cg, const Expr *e);
LLVMValueRef divide_integers(Codegen *cg, const Expr *e, LLVMValueRef a, LLVMValueRef b);
// An operator on vectors of integers, by way of narrower lanes; NULL for anything else.
LLVMValueRef emit_narrowed(Codegen *cg, const Expr *e);

// expr.c
// These two go around what runs in a side block or under another mask, so that none of its values
// is used again.
typedef struct Aside {
    int known;
    bool was_aside;
    Map siblings;
} Aside;
Aside step_aside(Codegen *cg);
void step_back(Codegen *cg, Aside before);
LLVMValueRef emit_expr(Codegen *cg, const Expr *e);
// The value that `e` was given, while that still holds; or NULL.
LLVMValueRef recall(const Codegen *cg, const Expr *e);
void note_value(Codegen *cg, const Expr *e, LLVMValueRef value);
// Finds constant offsets for which the index is base + offsets[lane]; offsets[0] is 0.
bool find_lane_offsets(Codegen *cg, const Expr *index, const Expr **base, int64_t *offsets);

// callbacks.c
LLVMValueRef emit_c_call(Codegen *cg, const Expr *e);
LLVMValueRef emit_trace(Codegen *cg, const Expr *e);
void emit_extern(Codegen *cg, const Stmt *s);

// math_calls.c. The function has one argument.
LLVMValueRef emit_math_call(Codegen *cg, const Expr *e);

// table.c
LLVMValueRef emit_table_entry(Codegen *cg, const Expr *e);
LLVMValueRef emit_lookup(Codegen *cg, const Expr *e);

// scan.c
void emit_scan(Codegen *cg, const Stmt *store);

// dot.c. The result is a vector.
LLVMValueRef emit_dot_product(Codegen *cg, const Expr *e);
// An accumulator plus one instruction's worth of products; NULL for anything else.
LLVMValueRef emit_dot_step(Codegen *cg, const Expr *sum);

// access.c, load.c and store.c
LLVMTypeRef memory_type(const Codegen *cg, Type type);
LLVMValueRef base_address(Codegen *cg, const Buffer *buffer);
// Tells LLVM that the instruction touches no other buffer, and returns it.
LLVMValueRef tagged(Codegen *cg, const Buffer *buffer, LLVMValueRef instruction);
LLVMValueRef emit_load(Codegen *cg, const Expr *load);
void emit_store(Codegen *cg, const Stmt *store);
void emit_atomic_store(Codegen *cg, const Stmt *store);
void emit_prefetch(Codegen *cg, const Expr *load);

// stmt.c and call.c
// An array for the arguments of a call. A routine's calls share one, which grows to suit the
// longest.
LLVMValueRef call_words(const Codegen *cg, int count);
void emit_call(Codegen *cg, const Stmt *s);
void emit_stmt(Codegen *cg, const Stmt *s);
void emit_kernel(Codegen *cg, const Stmt *s);

// probes.c. But for the first, they may be called for code that is not profiled, and add nothing.

// Returns false if `s` is in a probe already, or is too large for one.
bool emit_with_probe(Codegen *cg, const Stmt *s);
// Where to note what is slow about the code that is being emitted.
Probe *present_probe(Codegen *cg);
void mark_idle(Codegen *cg);
void count_allocation(Codegen *cg, const Stmt *s, LLVMValueRef bytes);
// The loop's blocks run from `first` to the one before `after`.
void label_loop(const Codegen *cg, const Stmt *loop, LLVMBasicBlockRef first,
                LLVMBasicBlockRef after);

// object.c
void emit_object(const Codegen *cg, const ObjectCode *object);

// signalling_nans.c

// For an optimised module that is bound for AArch64.
void protect_signalling_nans(const Codegen *cg);

// pins.c

// Whether the block has several steps of a sum whose accumulators take much of the registers.
bool is_tight_register_tile(const Codegen *cg, const Stmt *block);
// The same value. No later load is scheduled before it is computed.
LLVMValueRef pin_value(const Codegen *cg, LLVMValueRef value);

// selects.c

// For one that is bound for x86.
void keep_selects_branchless(Codegen *cg);

#endif
