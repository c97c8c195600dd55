// The arguments that candidates are run on: those of the caller's calls, one for each shape.

#ifndef TUNE_WORKLOAD_H
#define TUNE_WORKLOAD_H

#include "tune/space.h"
#include "tune/tolerance.h"

#include <sched/tune.h>

typedef struct Array {
    const char *name;
    SchRole role;
    SchBuffer buffer;    // the caller's, never to be written
    Tolerance tolerance; // unless it is an input
} Array;

typedef LIST(SchSetting) SettingList;

// Where the worker, which is another program, finds an extern function.
typedef struct LibraryFunction {
    const char *name, *library;
    uintptr_t offset; // from where the library is loaded
} LibraryFunction;

typedef struct Workload {
    LIST(LibraryFunction) functions;
    LIST(Array) arrays;
    SettingList params;
    SettingList estimates; // the parameters, and the sizes that the arrays give
} Workload;

typedef LIST(Workload) WorkloadList;

// Fails unless each call has all the algorithm's arguments, with shapes that it accepts.
WorkloadList read_workloads(const Space *space, const SchTuneOptions *options);

// "A[64, 32] B[32, -1..9] p=3".
const char *show_workload(Arena *arena, const Workload *workload);
// "N=64 p=0.5".
const char *show_settings(Arena *arena, const SchSetting *settings, int count);

#endif
