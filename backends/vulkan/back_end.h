// The Vulkan back end: a loop nest's kernels as SPIR-V, which the host's code carries and launches.
// `driver` is its other half, which is part of libsched_runtime, as is `spirv`, which both use.

#ifndef VULKAN_BACK_END_H
#define VULKAN_BACK_END_H

#include "ir/target.h"
#include "llvm/kernels.h"

// One for each of its targets, and then one with no name.
extern const Gpu vulkan_gpus[];

// Lists the nest's launches in `kernels`, and gives it their code, in the Ir's arena. There is no
// LLVM IR to keep.
void generate_spirv(Ir *ir, const Stmt *nest, Target target, bool keeps_llvm,
                    DeviceKernels *kernels);

#endif
