// The CUDA back end: a loop nest's kernels as PTX, which the host's code carries and launches.
// `driver` is its other half, which is part of libsched_runtime.

#ifndef CUDA_CUDA_H
#define CUDA_CUDA_H

#include "cpu/cpu.h"

// One for each of its targets, and then one with no name.
extern const Gpu cuda_gpus[];

// Lists the nest's launches in `kernels`, and gives it their code, in the Ir's arena.
void generate_ptx(Ir *ir, const Stmt *nest, Target target, bool keeps_llvm, DeviceKernels *kernels);

#endif
