// Compiling the model: each operation once, or once for each phase, on several threads.

#ifndef GPT_KERNELS_H
#define GPT_KERNELS_H

#include "tuning/tuning.h"

typedef struct Kernels Kernels;

typedef enum Scheduling { SCHEDULING_BY_HAND, SCHEDULING_AUTOMATIC, SCHEDULING_NONE } Scheduling;

// What the kernels will be asked to run first.
typedef enum Purpose {
    PURPOSE_ANY,
    PURPOSE_PROMPT,       // one prompt, for the token after it
    PURPOSE_SHORT_PROMPT, // the same, with so few tokens that compiling takes longer than running
} Purpose;

// Starts compiling on `threads` - 1 other threads and returns, so that the caller can load the
// rest of the model meanwhile.
// `tuning` may be NULL. What the purpose does not need is left out.
Kernels *kernels_start(const Config *config, Format format, Scheduling scheduling, const char *gpu,
                       int threads, const Tuning *tuning, Purpose purpose);
// Joins in the work until all of it is done.
bool kernels_finish(Kernels *kernels, Error *error);
// After the prompt, compiles those for decoding.
bool kernels_add_decoding(Kernels *kernels, Error *error);
// May be called without finishing.
void kernels_free(Kernels *kernels);

// Once finished: how many took their tuning, and how many have one for another schedule.
int kernels_count_tuned(const Kernels *kernels);
int kernels_count_stale(const Kernels *kernels);

// The target of the GPU that they run on, or NULL.
const char *kernels_gpu(const Kernels *kernels);
// Whether those for decoding are there, and are from model_define_for_gpu.
bool kernels_decode_by_graph(const Kernels *kernels);
// Where a phase has no kernel of its own, it is the other's.
const SchKernel *kernels_get(const Kernels *kernels, Operation operation, Phase phase);

#endif
