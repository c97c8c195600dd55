#include "auto/costs.h"

// clang-format off
static const Costs of_512_bits = {
    .operation = 0.35,
    .scalar_operation = 0.35,
    .latency = 4,
    .load = 0.5,
    .store = 1,
    .split_move = 1.8,
    .shuffle = 0.6,
    .lane_move = 1.1,
    .transposed_move = 0.35,
    .part_line = 3,
    .unpacked_load = 0.5,
    .far_broadcast = 0.2,
    .lane_merge = 10,
    .loop_step = 0.5,
    .loop_start = 15,
    .site = 40,
    .task = 60,
    .fork = 6000,
    .per_l2_byte = 0.02,
    .per_l3_byte = 0.05,
    .per_memory_byte = 0.13,
    .run_bytes = 300,
    .issue_overlap = 0.35,
    .memory_overlap = 0.45,
    .burst = 0.5,
    .gigahertz = 4,
};

static const Costs of_narrower_vectors = {
    .operation = 0.35,
    .scalar_operation = 0.35,
    .latency = 4,
    .load = 0.5,
    .store = 1,
    .split_move = 1.4,
    .shuffle = 0.6,
    .lane_move = 1.1,
    .transposed_move = 0.4,
    .part_line = 3,
    .unpacked_load = 0.4,
    .far_broadcast = 0.2,
    .lane_merge = 10,
    .loop_step = 0.5,
    .loop_start = 15,
    .site = 40,
    .task = 60,
    .fork = 6000,
    .per_l2_byte = 0.03,
    .per_l3_byte = 0.06,
    .per_memory_byte = 0.16,
    .run_bytes = 300,
    .issue_overlap = 0.35,
    .memory_overlap = 0.45,
    .burst = 0.5,
    .gigahertz = 4,
};
// clang-format on

Costs costs_of(const Target *target) {
    return target->vector_bits == 512 ? of_512_bits : of_narrower_vectors;
}
