// What the passes on GPU kernels share.

#ifndef LOWER_GPU_GPU_H
#define LOWER_GPU_GPU_H

#include "lower/passes.h"

// In gpu/mma.c. What one thread does for a nest of three tensorized loops. `allocations` has those
// of the kernel, by Buffer, and `unrolled` the unrolled loops that are just around the three.
const Stmt *expand_mma(Ir *ir, const Stmt *loops, const Expr *thread, const Map *allocations,
                       StmtList unrolled);

// In gpu/registers.c. Turns a block's allocation into one for each thread, or refuses it.
const Stmt *spread_over_registers(Ir *ir, const Stmt *allocation, const Stmt *launch);

// In gpu/lifetimes.c.

enum { MOST_SHARING_FUNCS = 64 };

static inline bool is_shared_allocation(const Stmt *s) {
    return s->kind == STMT_ALLOCATE && s->allocation.memory == SCH_MEMORY_SHARED;
}

typedef struct SharedFunc {
    const Stmt *allocation; // the largest, if there are several
    uint64_t clashes;       // a bit for each of the first Funcs
} SharedFunc;
typedef LIST(SharedFunc) SharedFuncs;

// Those in shared memory, for the body of a launch that has its barriers.
SharedFuncs find_shared_funcs(Ir *ir, const Stmt *kernel);
// Of two positions in that list.
bool may_share_memory(const SharedFuncs *funcs, int first, int second);

#endif
