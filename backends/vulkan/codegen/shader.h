// What the files that write a kernel as a compute shader share.

#ifndef VULKAN_CODEGEN_SHADER_H
#define VULKAN_CODEGEN_SHADER_H

#include "ir/index.h"
#include "vulkan/back_end.h"
#include "vulkan/spirv/interface.h"
#include "vulkan/spirv/module.h"

typedef LIST(char) Bytes;

// What all a pipeline's kernels add to.
typedef struct PipelineCode {
    DeviceKernels *kernels;
    Bytes modules;     // each after its header
    Bytes tables;      // end to end; the driver puts them in global memory
    Map table_offsets; // a Table to an index constant
} PipelineCode;

// Where a buffer's elements are. All memory holds integers, and a bool is a byte there.
typedef struct Home {
    Pointer array;
    int64_t first; // the position in it of element 0
    Swizzle swizzle;
} Home;

// Workgroup memory has types, so there is one array for each size of element: 1, 2, 4 and 8 bytes.
enum { ELEMENT_SIZES = 4 };
typedef struct SharedArray {
    int64_t begin, end; // the bytes that it stands for, of those that lowering laid out
    Pointer pointer;    // these are 0 until it is used
} SharedArray;

typedef struct Shader {
    Ir *ir;
    Spirv *m;
    const Stmt *launch;
    DeviceKernel *kernel;
    PipelineCode *code;
    bool trusts_fma;       // to round once
    uint32_t fused_widths; // as in ModuleHeader
    bool has_loops;

    SpvId thread, blocks[3]; // 32 bits each
    SpvId report;            // the address of the CheckReport
    SpvId tables;            // and of PipelineCode.tables
    Pointer mailbox;         // as 64-bit words
    Map homes;               // by Buffer
    SharedArray shared[ELEMENT_SIZES];

    Map values;     // the id of each expression that is computed on the way to the present place
    ExprList known; // those expressions, in order

    // See lanes.c. These are 0 in a kernel without shuffles.
    SpvId subgroup_lanes;
    Pointer exchange;
    SpvId is_active; // whether this thread takes part in the present statement; 0 if all do
    Map varying;     // the variables that may differ among a block's threads
} Shader;

// expr.c
SpvId shader_expr(Shader *sh, const Expr *e);
// Computes `e` only if the condition holds. The result is otherwise `fallback`, or zero if that is
// 0. A condition of 0 always holds.
SpvId shader_expr_if(Shader *sh, SpvId condition, const Expr *e, SpvId fallback);
void shader_remember(Shader *sh, const Expr *e, SpvId value);
// Forgets all but the first `count` of the known expressions.
void shader_forget(Shader *sh, int count);
// Of the expressions after those, forgets the ones that a store may change.
void shader_forget_loads(Shader *sh, int count);

// arithmetic.c
SpvId shader_operator(Shader *sh, const Expr *e, const SpvId *args);
SpvId shader_compare(Shader *sh, Op op, Type type, SpvId a, SpvId b);
// Truncates an integer, or extends it as its type says.
SpvId shader_resize(Shader *sh, SpvId value, Type from, Type to);
// Between a value and the integer that memory holds for it.
Type stored_type(Type type);
SpvId shader_to_bits(Shader *sh, Type type, SpvId value);
SpvId shader_from_bits(Shader *sh, Type type, SpvId bits);

// soft_float.c. `e` is a multiply-add, a division or a square root of f32 or f64. The result has
// apply_op's bits, NaN payloads aside, and of float arithmetic uses only sums, products and casts.
const Expr *correctly_rounded(Ir *ir, const Expr *e);

// memory.c
void shader_allocate(Shader *sh, const Stmt *allocation);
SpvId shader_load(Shader *sh, const Expr *load);
SpvId shader_table_entry(Shader *sh, const Expr *e);
void shader_store(Shader *sh, const Expr *target, SpvId value);
void shader_store_statement(Shader *sh, const Stmt *store);
void shader_barrier(Shader *sh);
// `args` are the value and the two limits of the OP_CHECKED.
void shader_check(Shader *sh, const Expr *e, const SpvId *args);

// stmt.c
void shader_stmt(Shader *sh, const Stmt *s);

// lanes.c
// Gives the thread its number, and a kernel with shuffles what they need.
void shader_number_threads(Shader *sh);
// Call it on entering a loop, a let or a branch. Returns whether the statement holds a shuffle, and
// its expressions may differ among the block's threads.
bool shader_note_divergence(Shader *sh, const Stmt *s);
// All the block's threads must reach these two together.
SpvId shader_any_thread(Shader *sh, SpvId condition);
void shader_shuffle(Shader *sh, const Stmt *store);

// kernel.c. Returns the module of `sh->launch`.
Words write_shader(Shader *sh);

#endif
