// From the loop-nest IR to an optimised LLVM module.

#ifndef LLVM_MODULE_H
#define LLVM_MODULE_H

#include "ir/stmt.h"
#include "ir/target.h"
#include "llvm/kernels.h"
#include "llvm/object.h"
#include "llvm/probes.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

// Takes a fully lowered statement. The module is freed with the Ir's arena. `probes`
// is NULL unless the code is to be profiled.
LLVMModuleRef build_module(Ir *ir, const Stmt *s, Target target, LLVMTargetMachineRef machine,
                           const DeviceKernels *kernels, ProbeList *probes);
// Joins the bitcode of a kernel and its units. Only the kernel's symbols stay public.
LLVMModuleRef link_units(Arena *arena, PartList parts, LLVMTargetMachineRef machine);
LLVMModuleRef read_bitcode(Arena *arena, LLVMContextRef context, Code bitcode);
LLVMModuleRef build_object_module(Arena *arena, const ObjectCode *object,
                                  LLVMTargetMachineRef machine);

// Fails with LLVM's message, if there is an error. `action` is "load the code".
void check_llvm(Arena *arena, LLVMErrorRef error, const char *action);
// Makes the arena own one of LLVM's strings.
const char *take_message(Arena *arena, char *message);

#endif
