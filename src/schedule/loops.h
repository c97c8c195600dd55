// The directives on a stage's loops, and the steps from which they are made.

#ifndef SCHEDULE_LOOPS_H
#define SCHEDULE_LOOPS_H

#include "schedule/plan.h"

// One directive on one stage.
typedef struct Edit {
    Plan *plan;
    Arena *arena;
    StagePlan *stage;
    const Directive *directive;
} Edit;

// The position of a loop that has not yet been given a kind.
int find_serial_loop(const Edit *edit, const char *name);
// Returns the inner loop.
Loop *split_loop(const Edit *edit, const char *name, const char *outer_name, const char *inner_name,
                 const Term *factor);
void reorder_loops(const Edit *edit, const char *const *names, int count);
// "x.lanes", or the like that is free. No user's name can have its dot.
const char *inner_loop_name(const Edit *edit, const char *name, const char *suffix);

void apply_split(const Edit *edit);
void apply_tile(const Edit *edit);
void apply_fuse(const Edit *edit);
void apply_skew(const Edit *edit);
void apply_reorder(const Edit *edit);
void apply_vectorize(const Edit *edit);
void apply_unroll(const Edit *edit);
void apply_parallel(const Edit *edit);
void apply_tensorize(const Edit *edit);
void apply_atomic(const Edit *edit);
void apply_specialize(const Edit *edit);
void apply_compute_with(const Edit *edit);
void apply_prefetch(const Edit *edit);

// In gpu_loops.c.
void apply_gpu_blocks(const Edit *edit);
void apply_gpu_threads(const Edit *edit);
void apply_gpu_tile(const Edit *edit);
void apply_gpu_lanes(const Edit *edit);
void tensorize_for_warp(const Edit *edit);

static inline bool is_warp_instruction(SchInstruction instruction) {
    return instruction == SCH_MMA || instruction == SCH_FRAGMENT;
}

#endif
