// What the files that write a kernel as a compute shader share.
//
// A value of ours is a SPIR-V scalar of the same width. f16 and bf16 are 16-bit integers, since
// lowering has written out their arithmetic. All memory holds integers, and a bool is a byte there.

#ifndef VULKAN_CODEGEN_SHADER_H
#define VULKAN_CODEGEN_SHADER_H

#include "ir/index.h"
#include "vulkan/back_end.h"
#include "vulkan/spirv/interface.h"
#include "vulkan/spirv/module.h"

// The tables of all a pipeline's kernels, end to end. The driver puts them in global memory.
typedef struct Tables {
    LIST(char) bytes;
    Map offsets; // a Table to an index constant
} Tables;

// Where a buffer's elements are.
typedef struct Home {
    SpvStorageClass storage;
    SpvId base;     // a pointer to an array or, in global memory, the address of element 0
    uint32_t first; // the position in that array of element 0
    Swizzle swizzle;
    bool is_shared; // threads may pass values through it
} Home;

// Workgroup memory has types, so there is one array for each size of element: 1, 2, 4 and 8 bytes.
enum { ELEMENT_SIZES = 4 };
typedef struct SharedArray {
    int64_t begin, end; // the bytes that it stands for, of those that lowering laid out
    SpvId variable;
} SharedArray;

typedef struct Shader {
    Ir *ir;
    Spirv *m;
    const Stmt *launch;
    DeviceKernel *kernel;
    Tables *tables;
    bool trusts_fma;       // to round once
    uint32_t fused_widths; // as in ModuleHeader
    bool has_loops;

    SpvId thread, blocks[3]; // 32 bits each
    SpvId report;            // the address of the CheckReport
    SpvId table_address;     // or 0 until it is used
    Map homes;               // by Buffer
    SharedArray shared[ELEMENT_SIZES];

    Map values;     // the id of each expression that is computed on the way to the present place
    ExprList known; // those expressions, in order

    // See lanes.c. These are 0 in a kernel without shuffles.
    SpvId subgroup_lanes, exchange;
    SpvId is_active; // whether this thread takes part in the present statement; 0 if all do
    Map varying;     // the variables that may differ among a block's threads
} Shader;

static inline bool is_native_float(Type type) {
    return is_float(type) && !is_half(type);
}

// expr.c
SpvId shader_type(Shader *sh, Type type);
SpvId shader_constant(Shader *sh, Type type, Bits value);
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
SpvId shader_less(Shader *sh, Type type, SpvId a, SpvId b);
// Truncates an integer, or extends it as its type says.
SpvId shader_resize(Shader *sh, SpvId value, Type from, int bits);
// Between a value and the integer that memory holds for it.
SpvId shader_to_bits(Shader *sh, Type type, SpvId value);
SpvId shader_from_bits(Shader *sh, Type type, SpvId bits);

// soft_float.c. `e` is a multiply-add, a division or a square root of f32 or f64. The result has
// apply_op's bits, NaN payloads aside, and of float arithmetic uses only sums, products and casts.
const Expr *correctly_rounded(Ir *ir, const Expr *e);

// memory.c
void shader_lay_out_shared_memory(Shader *sh);
void shader_allocate(Shader *sh, const Stmt *allocation);
SpvId shader_load(Shader *sh, const Expr *load);
SpvId shader_table_entry(Shader *sh, const Expr *e);
void shader_store(Shader *sh, const Expr *target, SpvId value);
void shader_store_statement(Shader *sh, const Stmt *store);
void shader_barrier(Shader *sh);
// The 64-bit word that lies `offset` bytes after an address in global memory.
SpvId shader_read_word(Shader *sh, SpvId address, size_t offset);
void shader_write_word(Shader *sh, SpvId address, size_t offset, SpvId value);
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
