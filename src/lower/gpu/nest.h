// What the passes over the tree of stages ask about a GPU.

#ifndef LOWER_GPU_NEST_H
#define LOWER_GPU_NEST_H

#include "lower/nest/tree.h"

// How many lanes keep a copy of each of the Func's elements; 0 if it has no such copies.
int count_replicas(Plan *plan, const Function *function);

// Fills in what multibuffer and swizzle_storage ask of an allocation.
void describe_gpu_storage(const Walk *walk, const Function *function, Stmt *allocation);

#endif
