// The constants of the cost model, for each kind of machine. tests/bench/fit_costs.py fits them to
// timings of generated pipelines.

#ifndef AUTO_COSTS_H
#define AUTO_COSTS_H

#include "ir/target.h"

// In cycles, where a vector multiply-add counts as half of one; or else a plain ratio.
// clang-format off
#define FOR_EACH_COST(X)                                                                          \
    X(operation)        /* any other simple one on a vector */                                    \
    X(scalar_operation)                                                                           \
    X(latency)          /* of adding to a float accumulator */                                    \
    X(load)             /* of a vector, or of a scalar to broadcast */                            \
    X(store)                                                                                      \
    X(split_move)       /* times as much, for a vector that may lie in two lines */ \
    X(shuffle)          /* for each vector that a strided access touches */                       \
    X(lane_move)        /* of one element of a gather or a scatter */                             \
    X(transposed_move)  /* of one element, where whole rows are moved and transposed */           \
    X(part_line)        /* of coming back to a cache line for another of its elements */ \
    X(unpacked_load)    /* more, for a reused vector whose neighbours in time are far apart */    \
    X(far_broadcast)    /* more, for a scalar whose neighbours in time are in other lines */      \
    X(lane_merge)       /* of a vector of partial sums */                                         \
    X(loop_step)                                                                                  \
    X(loop_start)                                                                                 \
    X(site)             /* of computing a Func once more inside another */                        \
    X(task)                                                                                       \
    X(fork)                                                                                       \
    X(per_l2_byte)                                                                                \
    X(per_l3_byte)                                                                                \
    X(per_memory_byte)                                                                            \
    X(run_bytes)        /* that a run of adjacent bytes wastes, until the prefetcher has it */    \
    X(slow_start)       /* the share more that its bytes cost, until that is far enough ahead */  \
    X(issue_overlap)    /* see `overlapped`: of arithmetic and moves */  \
    X(memory_overlap)   /* likewise, of work and cache misses */                                  \
    X(burst)            /* the share of a reused operand's first fetch that nothing hides */ \
    X(gigahertz)
// clang-format on

typedef struct Costs {
#define DECLARE_COST(name) double name;
    FOR_EACH_COST(DECLARE_COST)
#undef DECLARE_COST
} Costs;

Costs costs_of(const Target *target);

// Of a GPU. The rates are for one multiprocessor and one cycle.
typedef struct GpuCosts {
    double multiprocessors;
    double multiply_adds, tensor_multiply_adds;
    double shared_bytes, l2_bytes;
} GpuCosts;

extern const GpuCosts gpu_costs;

// The time of two things that run at once. They get in each other's way by `share` when they are
// equally long, and hardly at all when one is much the shorter.
static inline double overlapped(double a, double b, double share) {
    double longer = a > b ? a : b, ratio = longer > 0 ? (a + b - longer) / longer : 0;
    return longer * (1 + share * ratio * ratio);
}

#endif
