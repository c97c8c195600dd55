// The memory that candidates run on, inside the worker process, for one shape. Nothing here is ever
// freed: the process is killed when it is no longer wanted.

#ifndef TUNE_TRIAL_BUFFERS_H
#define TUNE_TRIAL_BUFFERS_H

#include "tune/workload.h"

typedef struct TrialOptions {
    int threads;
    bool has_cold_inputs;
    bool is_for_gpu;
    char target[32]; // a pointer could not go to the worker
} TrialOptions;

typedef struct TrialBuffers TrialBuffers;

// One kernel's call on them. Zero is empty.
typedef struct TrialCall {
    SchCall *call;
    SchPrepared *prepared;
    bool is_on_device; // its buffers are
} TrialCall;

// At the same place in a page as the original, since alignment bears on speed.
char *allocate_like(Arena *arena, const char *original, size_t size);

// Fails through the arena when out of memory, or if a function's library cannot be loaded.
TrialBuffers *make_trial_buffers(Arena *arena, const Workload *workload, TrialOptions options);

// Binds the arguments, with the outputs poisoned and the state as the caller has it, and
// computes what the schedule computes ahead.
SchStatus bind_trial(TrialBuffers *buffers, const SchKernel *kernel, TrialCall *trial);
void free_trial(TrialCall *trial);

// After a trial's first run. The first time, keeps the outputs; later, compares them with those.
bool check_outputs(TrialBuffers *buffers, char *message, size_t capacity);

// From then on the trial uses buffers on the GPU, if its kernel accepts them, so that the times do
// not include copies.
void move_to_device(TrialBuffers *buffers, TrialCall *trial);
SchStatus run_for_timing(TrialBuffers *buffers, const TrialCall *trial);

#endif
