// Every directive, with a way to choose its arguments. A new one needs only a row of the table.

#ifndef FUZZ_DIRECTIVES_H
#define FUZZ_DIRECTIVES_H

#include "fuzz/scheduler.h"

typedef enum Phase {
    PHASE_REWRITE, // adds a Func
    PHASE_PLACE,
    PHASE_STORE,
    PHASE_LAY_OUT,
    PHASE_SHAPE_LOOPS,
    PHASE_MARK_LOOPS,
    PHASE_GPU,
} Phase;

// Returns the name of the directive, or NULL if none was added.
const char *add_directive(Scheduler *s, Phase phase);
// ", shift" or the like, or "".
const char *pick_tail(Scheduler *s);
// Arguments for these directives, or NULL.
const char *fold_storage(Scheduler *s);
const char *online(Scheduler *s);
const char *pick_condition(Scheduler *s);
const char *tensorize(Scheduler *s);

const char *pick_reduction_loop(Scheduler *s);

// In gpu_loops.c.
void add_gpu_loops(Scheduler *s, GpuScope scope);
void add_gpu_storage(Scheduler *s);

// What the report counts: each directive, each tail, and dot products of bf16.
enum { MOST_FEATURES = 64 };
int feature_count(void);
const char *feature_name(int feature);
bool feature_suits(int feature, bool is_gpu);
// Adds to counts[feature] for each use in the schedule.
void count_features(const char *schedule, int *counts);

#endif
