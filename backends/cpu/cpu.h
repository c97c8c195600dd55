// The CPU back end: one path from a loop nest to an object in memory, and a JIT that loads it.

#ifndef CPU_CPU_H
#define CPU_CPU_H

#include "ir/stmt.h"
#include "ir/target.h"
#include "runtime/workspace.h"
#include "llvm/kernels.h"
#include "llvm/object.h"
#include "llvm/probes.h"

typedef struct Cpu {
    const char *name;
    const char *triple, *model, *features;   // for LLVM
    Target target;                           // follows from those
    const char *obstacle;                    // why the host cannot run its code, or NULL
    struct LLVMOpaqueTargetMachine *machine; // see with_own_machine; or NULL
} Cpu;

// A copy that keeps LLVM's tables from one piece of code to the next, which saves some time on
// each. It is for one thread at a time, and lasts as long as the arena.
Cpu with_own_machine(Arena *arena, const Cpu *cpu);

// The target "host", on this machine or on one of which LLVM reports this.
Cpu this_cpu(Arena *arena);
Cpu describe_host(Arena *arena, const char *triple, const char *model, const char *features);

// The targets that name a set of features, each architecture's from the least to the best.
NameList cpu_levels(Arena *arena);
// `name` is one of those.
Cpu find_level(Arena *arena, const char *name, Cpu host);
Cpu best_level(Arena *arena, const Cpu *host);
// The same CPU as the host of a GPU.
Cpu with_gpu(Cpu cpu, const Gpu *gpu);

// Of the library that is loaded: "19.1.7".
const char *llvm_version(Arena *arena);

typedef enum CodeForm { CODE_LLVM, CODE_ASSEMBLY, CODE_OBJECT, CODE_BITCODE } CodeForm;

// The result is in the Ir's arena, with a 0 after it. `kernels` is NULL if it launches none. Unless
// `probes` is NULL, the code is for profiling, and they are filled in.
Code generate_code(Ir *ir, const Stmt *s, const DeviceKernels *kernels, const Cpu *cpu,
                   CodeForm form, ProbeList *probes);

// Makes one piece of code from parts that are bitcode.
Code link_parts(Arena *arena, PartList parts, const Cpu *cpu, CodeForm form);

// `cpu` is any of its levels.
Code generate_object(Arena *arena, const ObjectCode *object, const Cpu *cpu);

// Links objects into this process. The code stays loaded until `owner` is freed.
KernelEntry *load_objects(Arena *owner, PartList objects);

#endif
