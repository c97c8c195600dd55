// Profiled kernels. Their code says what each thread is doing (backends/llvm/probes.c), a thread
// of the call's own samples that (sampler.c), and profile.c makes a report of the sums.

#ifndef COMPILE_PROFILE_H
#define COMPILE_PROFILE_H

#include "algo/program.h"
#include "runtime/call.h"
#include "llvm/probes.h"

typedef struct ProbeTable {
    ProbeList probes;
    NameList names;  // by Function.id
    LIST(int) order; // the same ids, producers first
} ProbeTable;

// Makes the kernel's entry run under a sampler.
void profile_kernel(SchKernel *kernel, const Program *program, ProbeList probes);

// Each sample stands for the time since the one before, which the working threads share equally.
typedef struct ProbeTime {
    double seconds;
    double thread_seconds; // the same, times the number that were working
} ProbeTime;

typedef struct Measurements {
    int64_t runs, samples;
    double seconds;         // of the runs, by the clock
    double sampled_seconds; // what all the samples stand for
    int threads;            // the most that a run could use
    ProbeTime *times;       // by probe
} Measurements;

// Moves the sums so far into `into`, whose `times` has room for them. The call has a sampler.
void take_measurements(SchCall *call, Measurements *into);

#endif
