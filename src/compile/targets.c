#include "compile/targets.h"

#include "cuda/cuda.h"
#include "vulkan/back_end.h"

#include <string.h>

typedef struct GpuBackEnd {
    const Gpu *gpus; // up to one with no name
    void (*generate)(Ir *ir, const Stmt *nest, Target target, bool keeps_llvm,
                     DeviceKernels *kernels);
} GpuBackEnd;

static const GpuBackEnd back_ends[] = {
    {cuda_gpus, generate_ptx},
#ifdef SCHED_HAS_VULKAN
    {vulkan_gpus, generate_spirv},
#endif
};

typedef struct GpuTarget {
    const GpuBackEnd *back_end;
    const Gpu *gpu;
} GpuTarget;

// Zero if there is none.
static GpuTarget find_gpu(const char *name) {
    for (int i = 0; i < COUNT(back_ends); i++)
        for (const Gpu *gpu = back_ends[i].gpus; gpu->name; gpu++)
            if (strcmp(gpu->name, name) == 0)
                return (GpuTarget){&back_ends[i], gpu};
    return (GpuTarget){0};
}

const DeviceKernels *generate_kernels(const Lowering *lw, const Stmt *nest, bool keeps_llvm) {
    DeviceKernels *kernels = NEW(lw->ir->arena, DeviceKernels);
    kernels->block_count = lw->block_count;
    find_gpu(lw->target.gpu->name)
        .back_end->generate(lw->ir, nest, lw->target, keeps_llvm, kernels);
    return kernels;
}

Cpu find_target(Arena *arena, const char *name) {
    Cpu host = this_cpu(arena);
    if (strcmp(name, host.name) == 0)
        return host;
    if (find_gpu(name).gpu)
        return with_gpu(host, find_gpu(name).gpu);
    if (strchr(name, ','))
        fail_as(arena, SCH_ERROR_OPTIONS,
                "'%s' is a list of targets, which only an object can hold\n  help: choose one",
                name);
    NameList levels = cpu_levels(arena), gpus = {0};
    if (find_name(levels, name) >= 0)
        return find_level(arena, name, host);
    for (int i = 0; i < COUNT(back_ends); i++) {
        const Gpu *plain = back_ends[i].gpus;
        APPEND(arena, &gpus, plain->name);
        if (strncmp(name, plain->name, strlen(plain->name)) != 0)
            continue;
        NameList own = {0};
        for (const Gpu *gpu = plain; gpu->name; gpu++)
            APPEND(arena, &own, gpu->name);
        fail_as(arena, SCH_ERROR_OPTIONS, "there is no target '%s'\n  help: choose one of %s", name,
                join_names(arena, own));
    }
    fail_as(arena, SCH_ERROR_OPTIONS,
            "there is no target '%s'\n  help: the targets are host, interp, %s, %s", name,
            join_names(arena, gpus), join_names(arena, levels));
}

static NameList split_names(Arena *arena, const char *names) {
    NameList list = {0};
    for (const char *at = names;; at++) {
        int length = (int)strcspn(at, ",");
        APPEND(arena, &list, format(arena, "%.*s", length, at));
        at += length;
        if (!*at)
            return list;
    }
}

CpuList find_object_targets(Arena *arena, const char *names) {
    NameList given = split_names(arena, names), wanted = {0}, levels = cpu_levels(arena);
    if (find_name(given, "interp") >= 0)
        fail_as(arena, SCH_ERROR_OPTIONS,
                "the interpreter has no code to put in an object\n  help: choose the target host");
    Cpu host = this_cpu(arena);
    const Gpu *gpu = NULL;
    for (int i = 0; i < given.count; i++) {
        Cpu cpu = find_target(arena, given.items[i]);
        if (gpu && cpu.target.gpu && cpu.target.gpu != gpu)
            fail_as(arena, SCH_ERROR_OPTIONS,
                    "one object cannot hold code for both %s and %s\n"
                    "  help: %s",
                    gpu->name, cpu.target.gpu->name,
                    find_gpu(gpu->name).back_end == find_gpu(cpu.target.gpu->name).back_end
                        ? "name the one with less shared memory; its code runs on both"
                        : "compile once for each");
        if (cpu.target.gpu)
            gpu = cpu.target.gpu;
        else
            APPEND(arena, &wanted,
                   strcmp(cpu.name, host.name) == 0 ? best_level(arena, &host).name : cpu.name);
    }
    if (!wanted.count)
        APPEND(arena, &wanted, best_level(arena, &host).name);

    CpuList cpus = {0};
    for (int level = levels.count; level-- > 0;) {
        if (find_name(wanted, levels.items[level]) < 0)
            continue;
        Cpu cpu = find_level(arena, levels.items[level], host);
        if (cpus.count && strcmp(cpu.triple, cpus.items[0].triple) != 0)
            fail_as(arena, SCH_ERROR_OPTIONS,
                    "one object cannot hold code for both %s and %s\n"
                    "  help: compile once for each architecture",
                    cpu.name, cpus.items[0].name);
        if (gpu) {
            cpu = with_gpu(cpu, gpu);
            cpu.name = format(arena, "%s,%s", gpu->name, levels.items[level]);
        }
        APPEND(arena, &cpus, cpu);
    }
    return cpus;
}
