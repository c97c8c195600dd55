// The names of targets, and the back end for each kind of GPU.

#ifndef COMPILE_TARGETS_H
#define COMPILE_TARGETS_H

#include "cpu/cpu.h"
#include "lower/lower.h"

// Fails, listing the choices, if there is no such target. "interp" is not one.
Cpu find_target(Arena *arena, const char *name);

// The levels of an ahead-of-time object, the best first, from names with commas between them.
// "host" is the best level that the host has, and the name of a GPU gives one to every level.
typedef LIST(Cpu) CpuList;
CpuList find_object_targets(Arena *arena, const char *names);

// The code of a finished nest's launches, in the Ir's arena. With `keeps_llvm`, also as LLVM IR.
const DeviceKernels *generate_kernels(const Lowering *lw, const Stmt *nest, bool keeps_llvm);

#endif
