// What the passes over the tree of stages ask about a GPU.

#ifndef LOWER_GPU_NEST_H
#define LOWER_GPU_NEST_H

#include "lower/nest/tree.h"

// How many lanes keep a copy of each of the Func's elements; 0 if it has no such copies.
int count_replicas(Plan *plan, const Function *function);

// Fills in what multibuffer and swizzle_storage ask of an allocation.
void describe_gpu_storage(const Walk *walk, const Function *function, Stmt *allocation);

// In boxes.c. A box is a constant extent for each dimension of a Func, or NULL for none.

// Gives boxes to those of the site's Funcs that are in a block's registers, or feed such a Func.
void choose_boxes(Regions *regions);
const int64_t *box_of(const Regions *regions, const Function *function);
// Its Func's box, if these loops may cover it.
const int64_t *box_for_stage(const Regions *regions, const StagePlan *plan);
// For a store or a condition of the present stage, in terms of its variables. Guards the loads that
// could be unsafe beyond the stage's region, and notes that in the Domain.
const Stmt *guard_loads_beyond_region(const Walk *walk, const Stmt *s);

#endif
