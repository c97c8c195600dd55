// Compiled code that outlives the process. Neither function can fail: whatever goes wrong with the
// disk is a miss, or an entry that is not stored.

#ifndef COMPILE_DISK_CACHE_H
#define COMPILE_DISK_CACHE_H

#include "compile/digest.h"
#include "cpu/cpu.h"
#include "runtime/kernel.h"

enum { CACHE_CAPACITY = 256 << 20 };

// All that lowering and code generation give a kernel, or one unit.
typedef struct Compiled {
    KernelTraits traits;
    PartList parts;
    ProbeList probes; // empty unless it is profiled
} Compiled;

// On a hit, the parts and the probes belong to the arena.
bool read_from_cache(Arena *arena, Digest key, Compiled *compiled);
void write_to_cache(Digest key, const Compiled *compiled);

#endif
