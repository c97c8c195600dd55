// Where the code generator meets a GPU: what a back end emits for itself inside a kernel, and the
// host's side of a launch.

#ifndef LLVM_DEVICE_H
#define LLVM_DEVICE_H

#include "llvm/access.h"

// Arithmetic, loops and branches are emitted as for a CPU, and the rest by these.
typedef struct DeviceEmitter {
    int private_alignment; // of a thread's arrays, in bytes
    // Of any statement. It calls emit_common_stmt for those that it has no form of.
    void (*statement)(Codegen *cg, const Stmt *s);
    // At the top of a serial loop's body. What it computes is known until the end of that.
    void (*iteration)(Codegen *cg, const Stmt *loop);
    // Of an operator whose arguments are emitted; NULL to have the CPU's form.
    LLVMValueRef (*arithmetic)(Codegen *cg, const Expr *e, LLVMValueRef *args);
    LLVMValueRef (*load)(Codegen *cg, const Expr *load);
    LLVMValueRef (*address)(Codegen *cg, const Buffer *buffer, const Expr *index);
    LLVMValueRef (*shared_memory)(Codegen *cg, const Stmt *allocation);
    LLVMValueRef (*gpu_index)(Codegen *cg, const Symbol *symbol);
    // `values` are the value that failed, the two limits, and whether they are unsigned.
    void (*report_check)(Codegen *cg, const char *origin, const LLVMValueRef *values);
} DeviceEmitter;

// stmt.c
void emit_common_stmt(Codegen *cg, const Stmt *s);
// The same number, of which LLVM's optimiser then knows nothing.
LLVMValueRef opaque_value(const Codegen *cg, LLVMValueRef value);

// module.c. `passes` is a pipeline as `opt -passes` takes it.
Codegen start_module(Ir *ir, Target target, LLVMTargetMachineRef machine);
void optimise_module(Arena *arena, LLVMModuleRef module, const char *passes,
                     LLVMTargetMachineRef machine);

// launch.c
void emit_launch(Codegen *cg, const Stmt *s);
void emit_fetch(Codegen *cg, const Stmt *fetch);
// `host` is the allocation's memory there, or a null pointer.
void emit_mirror(Codegen *cg, const Stmt *allocation, LLVMValueRef host, LLVMValueRef bytes);

#endif
