// Code for an NVIDIA GPU, and the host's side of running it.

#ifndef LLVM_DEVICE_H
#define LLVM_DEVICE_H

#include "llvm/access.h"

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3, WIDEST_ACCESS_BYTES = 16 };

// That a stride, in elements, or a buffer's address, in bytes, is a multiple of a power of two.
typedef struct Alignment {
    const void *subject;
    int64_t multiple;
} Alignment;

// A kernel whose vectors reach a caller's buffer has two versions: the first takes wide accesses to
// be aligned, and the launch tests that. For tensor cores the first also takes every stage to be
// needed, since a branch between two of them keeps their instructions from overlapping.
typedef struct DeviceKernel {
    ExprList scalars;   // its first parameters
    BufferUses buffers; // and the next
    bool has_checks;    // then a CheckReport is the last
    NameList origins;
    LIST(Alignment) alignments;
    bool assumes_liveness;
    int first_number;
} DeviceKernel;

// While a kernel is being written.
typedef struct DeviceRoutine {
    DeviceKernel *kernel;
    bool is_usual_version;
    LLVMValueRef report;
    Map allocations;  // by Buffer
    Map divergent;    // the variables that may differ among the lanes of a warp
    bool is_diverged; // some lanes of a warp may not reach the present place
} DeviceRoutine;

static inline bool is_taken_as_true(const DeviceKernel *kernel, const Expr *scalar) {
    return kernel->assumes_liveness && scalar->symbol->is_liveness;
}

static inline const char *kernel_symbol(Arena *arena, int number) {
    return format(arena, "sch_kernel_%d", number);
}

// device_kernel.c
void emit_device_kernels(Codegen *cg, const Stmt *s, DeviceKernels *kernels);
LLVMValueRef emit_gpu_index(Codegen *cg, const Symbol *symbol);
LLVMValueRef shared_address(Codegen *cg, const Stmt *allocation);
// `values` are the value that failed, the two limits, and whether they are unsigned.
void report_check_on_device(Codegen *cg, const char *origin, const LLVMValueRef *values);

// device_access.c
LLVMValueRef device_address(Codegen *cg, const Buffer *buffer, const Expr *index);
LLVMValueRef emit_device_load(Codegen *cg, const Expr *load);
void emit_device_store(Codegen *cg, const Stmt *store);

// device_math.c. NULL for an operator that is the same as on a CPU.
LLVMValueRef emit_device_operator(Codegen *cg, const Expr *e, LLVMValueRef *args);

// device_warp.c
// An instruction that neighbouring threads must reach together, and that may touch any memory.
LLVMValueRef emit_ptx(const Codegen *cg, LLVMTypeRef result, const char *text,
                      const char *constraints, LLVMValueRef *args, int count);
// Call it on entering a loop, a let or a branch. Restore `is_diverged` afterwards.
void note_divergence(Codegen *cg, const Stmt *s);
LLVMValueRef emit_shuffle(Codegen *cg, const Stmt *store, LLVMValueRef value);
void emit_warp_operation(Codegen *cg, const Stmt *s);

// launch.c
void emit_launch(Codegen *cg, const Stmt *s);
void emit_fetch(Codegen *cg, const Stmt *fetch);
// `host` is the allocation's memory there, or a null pointer.
void emit_mirror(Codegen *cg, const Stmt *allocation, LLVMValueRef host, LLVMValueRef bytes);

#endif
