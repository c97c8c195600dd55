#include "auto/costs.h"

// Both were fitted on one core of a Zen 5, the second for x86-64-v3. `fork` is an estimate, and
// `slow_start` was chosen by timings of generated pipelines on a Zen 4.
// clang-format off
static const Costs of_512_bits = {
    .operation = 0.368,
    .scalar_operation = 0.215,
    .latency = 3.8,
    .load = 0.5,
    .store = 1.05,
    .split_move = 2.32,
    .shuffle = 0.409,
    .lane_move = 0.857,
    .transposed_move = 0.385,
    .part_line = 1.06,
    .unpacked_load = 0.452,
    .far_broadcast = 0.172,
    .lane_merge = 6.23,
    .loop_step = 0.271,
    .loop_start = 8.04,
    .site = 22.9,
    .task = 31.7,
    .fork = 6000,
    .per_l2_byte = 0.0168,
    .per_l3_byte = 0.0217,
    .per_memory_byte = 0.164,
    .run_bytes = 87.1,
    .slow_start = 0.3,
    .issue_overlap = 0.301,
    .memory_overlap = 0.8,
    .burst = 0.333,
    .gigahertz = 4,
};

static const Costs of_narrower_vectors = {
    .operation = 0.387,
    .scalar_operation = 0.215,
    .latency = 4.89,
    .load = 0.409,
    .store = 1.05,
    .split_move = 1.04,
    .shuffle = 0.452,
    .lane_move = 0.947,
    .transposed_move = 0.246,
    .part_line = 1.01,
    .unpacked_load = 0.568,
    .far_broadcast = 0.19,
    .lane_merge = 5.1,
    .loop_step = 0.3,
    .loop_start = 8.04,
    .site = 21.8,
    .task = 31.7,
    .fork = 6000,
    .per_l2_byte = 0.0199,
    .per_l3_byte = 0.0255,
    .per_memory_byte = 0.0815,
    .run_bytes = 124,
    .slow_start = 0.3,
    .issue_overlap = 0.35,
    .memory_overlap = 0.623,
    .burst = 0.35,
    .gigahertz = 4,
};
// clang-format on

Costs costs_of(const Target *target) {
    return target->vector_bits == 512 ? of_512_bits : of_narrower_vectors;
}

// An A100's published figures, but for the last, which is an estimate. None has been measured.
const GpuCosts gpu_costs = {.multiprocessors = 108,
                            .multiply_adds = 64,
                            .tensor_multiply_adds = 1024,
                            .shared_bytes = 128,
                            .l2_bytes = 32};
