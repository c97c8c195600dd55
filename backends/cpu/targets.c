// The CPU targets: what each offers to lowering, and whether a machine can run its code.

#include "cpu/cpu.h"
#include "llvm/module.h"

#include <string.h>

static const struct {
    const char *name, *architecture, *model;
    int base;         // the level whose features it also has, or -1
    const char *adds; // the features that our code can use
} levels[] = {
    {"x86-64", "x86_64", "x86-64", -1, "+sse2"},
    {"x86-64-v2", "x86_64", "x86-64-v2", 0, "+ssse3,+sse4.1,+sse4.2,+popcnt"},
    {"x86-64-v3", "x86_64", "x86-64-v3", 1, "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"},
    {"x86-64-v3+vnni", "x86_64", "x86-64-v3", 2, "+avxvnni"},
    {"x86-64-v4", "x86_64", "x86-64-v4", 2, "+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"},
    {"x86-64-v4+vnni", "x86_64", "x86-64-v4", 4, "+avx512vnni"},
    {"x86-64-v4+bf16", "x86_64", "x86-64-v4", 5, "+avx512vbmi,+avx512bf16"},
    {"aarch64", "aarch64", "generic", -1, "+neon"},
    {"aarch64+dotprod", "aarch64", "generic", 7, "+dotprod"},
};

enum { NO_MASKS = 128 };

// Features come in lists like "+avx,-avx512f".

static const char *next_feature(const char *feature) {
    feature += strcspn(feature, ",");
    return feature + (*feature == ',');
}

// `feature` may be followed by the rest of its own list.
static bool has_feature(const char *features, const char *feature) {
    size_t length = strcspn(feature, ",");
    for (const char *at = features; *at; at = next_feature(at))
        if (strcspn(at, ",") == length && strncmp(at, feature, length) == 0)
            return true;
    return false;
}

static const char *join_features(Arena *arena, const char *first, const char *second) {
    return format(arena, "%s%s%s", first, *first ? "," : "", second);
}

static Target describe(const char *features) {
    Target target = {.vector_bits = 128,
                     .vector_registers = 16,
                     .narrowest_masked_bits = NO_MASKS,
                     .has_fma = has_feature(features, "+fma"),
                     .converts_f16 = has_feature(features, "+f16c")};
    target.dot_products = has_feature(features, "+ssse3") ? DOT_SSSE3 : DOT_SSE2;
    if (has_feature(features, "+avx2"))
        target.dot_products = has_feature(features, "+avxvnni") ? DOT_VNNI : DOT_AVX2;
    if (has_feature(features, "+neon")) {
        target.dot_products = has_feature(features, "+dotprod") ? DOT_NEON_DOTPROD : DOT_NEON;
        target.vector_registers = 32;
        target.has_fma = target.converts_f16 = true;
    }
    if (has_feature(features, "+avx")) {
        target.converts_to_nearest = true;
        target.vector_bits = 256;
        target.narrowest_masked_bits = 32;
    }
    if (has_feature(features, "+avx512bw") && has_feature(features, "+avx512vl")) {
        target.vector_bits = 512;
        target.vector_registers = 32;
        target.narrowest_masked_bits = 8;
        target.permutes_bytes = has_feature(features, "+avx512vbmi");
        target.has_bf16_dot_products = has_feature(features, "+avx512bf16");
        // The CPUs that have both came after those whose microcode slows gathers down for safety.
        target.has_fast_gathers = target.permutes_bytes && target.has_bf16_dot_products;
        target.dot_products = has_feature(features, "+avx512vnni") ? DOT_VNNI : DOT_AVX2;
    }
    return target;
}

static const char *architecture_of(Arena *arena, const char *triple) {
    return format(arena, "%.*s", (int)strcspn(triple, "-"), triple);
}

Cpu describe_host(Arena *arena, const char *triple, const char *model, const char *features) {
    // On Arm, LLVM takes the features from /proc/cpuinfo and lists none without it, though NEON is
    // part of the ABI. A model may imply SVE that the system has turned off, and we have no use for
    // it.
    if (strcmp(architecture_of(arena, triple), "aarch64") == 0)
        features = join_features(arena, features, "+neon,-sve,-sme");
    return (Cpu){.name = "host",
                 .triple = triple,
                 .model = model,
                 .features = features,
                 .target = describe(features)};
}

Cpu this_cpu(Arena *arena) {
    const char *triple = take_message(arena, LLVMGetDefaultTargetTriple());
    const char *model = take_message(arena, LLVMGetHostCPUName());
    return describe_host(arena, triple, model, take_message(arena, LLVMGetHostCPUFeatures()));
}

static Cpu describe_level(Arena *arena, int level, const Cpu *host) {
    const char *architecture = levels[level].architecture, *features = levels[level].adds;
    for (int i = levels[level].base; i >= 0; i = levels[i].base)
        features = join_features(arena, levels[i].adds, features);
    Cpu cpu = {.name = levels[level].name,
               .triple = host->triple,
               .model = levels[level].model,
               .features = features,
               .target = describe(features)};

    const char *host_architecture = architecture_of(arena, host->triple);
    if (strcmp(host_architecture, architecture) != 0) {
        cpu.triple = format(arena, "%s-unknown-linux-gnu", architecture);
        cpu.obstacle = format(arena, "its architecture is %s", host_architecture);
    }
    for (const char *at = features; *at && !cpu.obstacle; at = next_feature(at))
        if (!has_feature(host->features, at))
            cpu.obstacle = format(arena, "it has no %.*s", (int)strcspn(at + 1, ","), at + 1);
    return cpu;
}

NameList cpu_levels(Arena *arena) {
    NameList names = {0};
    for (int i = 0; i < COUNT(levels); i++)
        APPEND(arena, &names, levels[i].name);
    return names;
}

Cpu find_level(Arena *arena, const char *name, Cpu host) {
    return describe_level(arena, find_name(cpu_levels(arena), name), &host);
}

Cpu with_gpu(Cpu cpu, const Gpu *gpu) {
    cpu.name = gpu->name;
    cpu.target = (Target){.vector_bits = 128,
                          .vector_registers = cpu.target.vector_registers,
                          .narrowest_masked_bits = NO_MASKS,
                          .has_fma = true,
                          .converts_f16 = cpu.target.converts_f16,
                          .gpu = gpu};
    return cpu;
}

Cpu best_level(Arena *arena, const Cpu *host) {
    for (int level = COUNT(levels); level-- > 0;) {
        Cpu cpu = describe_level(arena, level, host);
        if (!cpu.obstacle)
            return cpu;
    }
    fail_as(arena, SCH_ERROR_OPTIONS,
            "no feature level fits this CPU\n  help: name one as the target");
}
