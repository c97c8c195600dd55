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
    Map allocations; // by Buffer
    Map counters;    // by pipelined loop
    bool has_matrix_products;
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

// counters.c. Call the first before a serial loop, and the second at the top of its body.
void start_counters(Codegen *cg, const Stmt *loop);
void step_counters(Codegen *cg, const Stmt *loop);

// guards.c. Call the first at the top of a serial loop's body, so that all its branches share what
// their guards have in common. The second returns NULL for a comparison that it leaves alone.
void prepare_guards(Codegen *cg, const Stmt *loop);
LLVMValueRef emit_narrow_comparison(Codegen *cg, const Expr *e);
// Call it before a guard. It finds the address of a store under it, for the next ones to share.
void prepare_guarded_store(Codegen *cg, const Stmt *guard);

// math.c. NULL for an operator that is the same as on a CPU.
LLVMValueRef emit_device_operator(Codegen *cg, const Expr *e, LLVMValueRef *args);

// warp.c
// An instruction that neighbouring threads must reach together, and that may touch any memory.
LLVMValueRef emit_ptx(const Codegen *cg, LLVMTypeRef result, const char *text,
                      const char *constraints, LLVMValueRef *args, int count);
// `seen` starts empty.
bool differs_among_lanes(const Codegen *cg, const Expr *e, Map *seen);
// Call it on entering a loop, a let or a branch. Restore `is_diverged` afterwards.
void note_divergence(Codegen *cg, const Stmt *s);
LLVMValueRef emit_shuffle(Codegen *cg, const Stmt *store, LLVMValueRef value);
void emit_warp_operation(Codegen *cg, const Stmt *s);

#endif
