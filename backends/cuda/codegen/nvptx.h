// What the files that write kernels for LLVM's NVPTX target share.

#ifndef CUDA_CODEGEN_NVPTX_H
#define CUDA_CODEGEN_NVPTX_H

#include "llvm/device.h"

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3, WIDEST_ACCESS_BYTES = 16, WARP_LANES = 32 };

// While a kernel is being written.
typedef struct DeviceRoutine {
    DeviceEmitter emitter; // first, so that Codegen.device leads here
    DeviceKernel *kernel;
    bool is_usual_version;
    LLVMValueRef report;
    Map allocations;  // by Buffer
    Map divergent;    // the variables that may differ among the lanes of a warp
    bool is_diverged; // some lanes of a warp may not reach the present place
} DeviceRoutine;

static inline DeviceRoutine *device_routine(const Codegen *cg) {
    return (DeviceRoutine *)cg->device;
}

// kernel.c
void emit_device_kernels(Codegen *cg, const Stmt *s, DeviceKernels *kernels);

// access.c
LLVMValueRef device_address(Codegen *cg, const Buffer *buffer, const Expr *index);
LLVMValueRef emit_device_load(Codegen *cg, const Expr *load);
void emit_device_store(Codegen *cg, const Stmt *store);

// math.c. NULL for an operator that is the same as on a CPU.
LLVMValueRef emit_device_operator(Codegen *cg, const Expr *e, LLVMValueRef *args);

// warp.c
// An instruction that neighbouring threads must reach together, and that may touch any memory.
LLVMValueRef emit_ptx(const Codegen *cg, LLVMTypeRef result, const char *text,
                      const char *constraints, LLVMValueRef *args, int count);
// Call it on entering a loop, a let or a branch. Restore `is_diverged` afterwards.
void note_divergence(Codegen *cg, const Stmt *s);
LLVMValueRef emit_shuffle(Codegen *cg, const Stmt *store, LLVMValueRef value);
void emit_warp_operation(Codegen *cg, const Stmt *s);

#endif
