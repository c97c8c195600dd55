// The places in profiled code that report to a Tally. Free of LLVM's headers.

#ifndef LLVM_PROBES_H
#define LLVM_PROBES_H

#include "base/list.h"

enum { NO_FUNC = -1 };

// Either a piece of one Func's code, no larger than an innermost loop, or the storage of one of its
// members. Funcs are given by Buffer.func. The disk cache stores these bytes.
typedef struct Probe {
    int32_t func;
    int32_t member; // of storage; -1 for code

    // Of code, which does these things to vectors one lane at a time.
    int32_t gathered, scattered; // a Func, or NO_FUNC
    bool masks, divides;

    bool has_vectors;
    int32_t spills; // of vector registers, in each iteration of its loop
} Probe;

typedef LIST(Probe) ProbeList;

// The blocks of an innermost loop have this name, then the number of its last probe and a dot.
#define PROBE_BLOCK "probe."

// Reads the comments in LLVM's verbose assembly.
void count_spills(const char *assembly, ProbeList *probes);

#endif
