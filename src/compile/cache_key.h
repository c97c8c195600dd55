// The name under which a compile's result is stored.

#ifndef COMPILE_CACHE_KEY_H
#define COMPILE_CACHE_KEY_H

#include "compile/digest.h"
#include "cpu/cpu.h"

#include <sched/kernel.h>

// What turns a schedule into code.
typedef struct Toolchain {
    const char *build, *llvm_version;
} Toolchain;

// A hash of the library's other object files. cmake/BuildIdentity.cmake writes its definition.
extern const char build_identity[];

// Equal keys mean the same object and the same KernelTraits. Call it under `attempt`.
Digest cache_key(Arena *arena, const SchSchedule *schedule, const SchOptions *options,
                 const Cpu *cpu, Toolchain toolchain);

// The same for one unit, whose form and names are these (lower/units.h).
Digest unit_key(Arena *arena, const char *form, const char *names, const Cpu *cpu,
                Toolchain toolchain);

#endif
