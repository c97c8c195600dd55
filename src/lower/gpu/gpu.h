// What the passes on GPU kernels share.

#ifndef LOWER_GPU_GPU_H
#define LOWER_GPU_GPU_H

#include "lower/passes.h"

// In gpu/mma.c. What one thread does for a nest of three tensorized loops. `allocations` has those
// of the kernel, by Buffer.
const Stmt *expand_mma(Ir *ir, const Stmt *loops, const Expr *thread, const Map *allocations);

// In gpu/registers.c. Turns a block's allocation into one for each thread, or refuses it.
const Stmt *spread_over_registers(Ir *ir, const Stmt *allocation, const Stmt *launch);

#endif
