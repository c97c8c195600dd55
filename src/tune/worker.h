// The real TrialRunner. Candidates are compiled and run in another process, which is replaced when
// one of them crashes, hangs or gives a wrong answer.

#ifndef TUNE_WORKER_H
#define TUNE_WORKER_H

#include "tune/process.h"
#include "tune/trial_runner.h"

// Its process ends when the arena is freed.
TrialRunner make_worker(Arena *arena, WorkerSetup setup, const Candidate *start,
                        StopCheck stop_check);

// Asks the worker, so that this process need not open the GPU. Fails if there is none to use.
const char *find_gpu_name(TrialRunner runner);

#endif
