// The part of building the nest that concerns a GPU: which loops may lie in which, how threads are
// numbered, and where a kernel begins.

#ifndef LOWER_GPU_NEST_H
#define LOWER_GPU_NEST_H

#include "lower/nest/domain.h"

// What the loops around a statement make of it.
typedef struct GpuPlace {
    const StagePlan *kernel;   // whose launch it is in, or NULL on the host
    const StagePlan *threaded; // whose thread loop it is in, or NULL
    int threads;               // of that stage
    int idle_lanes;            // that stage's lanes, until a loop over them is open
    const Loop *cpu_loop;      // a parallel or vectorized loop around it
} GpuPlace;

// Returns the place inside the loop, and fills in the GPU's fields of its statement.
GpuPlace enter_gpu_loop(GpuPlace place, const Domain *domain, int position, Stmt *style);
// Makes a kernel of the stage's loops, from the first that is on the GPU.
const Stmt *make_launch(const Domain *domain, const Stmt *loops);

// How many lanes keep a copy of each of the Func's elements; 0 if it has no such copies.
int count_replicas(Plan *plan, const Function *function);
// Refuses a stage that would leave those unequal. `shuffled` is its reduction over lanes, or NULL.
void check_replicas(GpuPlace place, const Domain *domain, const DomainLoop *shuffled);

// Fills in what multibuffer and swizzle_storage ask of an allocation.
void describe_gpu_storage(const Regions *regions, const Function *function, Stmt *allocation);

// In gpu/mma_nest.c, for the first of a stage's tensorized loops. Refuses a stage that tensor cores
// cannot compute, and pads the storage of the Funcs that they use to whole tiles.
void prepare_mma(Domain *domain, const Placement *placement, int position);

#endif
