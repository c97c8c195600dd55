// The targets, and the code of a whole pipeline: a module or two for each kernel, and its tables.

#include "vulkan/codegen/shader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GPU(target, least_kibibytes, most_kibibytes) \
    {.name = (target),                               \
     .warp_lanes = 32,                               \
     .most_threads = 1024,                           \
     .sure_shared_bytes = (least_kibibytes) << 10,   \
     .most_shared_bytes = (most_kibibytes) << 10,    \
     .most_private_bytes = 16 << 10,                 \
     .has_typed_shared_memory = true,                \
     .exchange_bytes = sizeof(uint32_t)},
#define SIZED_GPU(kibibytes) GPU(VULKAN_TARGET_NAME(kibibytes), kibibytes, kibibytes)

// The plain target allows what the most generous devices do, and counts on what desktop ones have.
const Gpu vulkan_gpus[] = {GPU("vulkan", 32, 64) VULKAN_SHARED_SIZES(SIZED_GPU){0}};

typedef struct Generator {
    Ir *ir;
    DeviceKernels *kernels;
    Tables tables;
    Words modules; // each after its header
} Generator;

// For spirv-dis and spirv-val. The file is named after its contents, so compiles may share a
// folder.
static void save_module(Arena *arena, const char *folder, const char *label, Words words) {
    uint64_t hash = 0;
    for (int i = 0; i < words.count; i++)
        hash = hash_combine(hash, words.items[i]);
    const char *path =
        format(arena, "%s/%s-%016" PRIx64 ".spv", folder, symbol_text(arena, label), hash);
    FILE *file = fopen(path, "wbe");
    bool is_written = file && fwrite(words.items, (size_t)words.count * sizeof(uint32_t), 1, file);
    if ((file && fclose(file) != 0) || !is_written)
        fail_as(arena, SCH_ERROR_OPTIONS, "cannot write '%s', in $SCHED_SPIRV_DIR: %s", path,
                strerror(errno));
}

// Returns whether the module relies on the device's multiply-add.
static bool add_module(Generator *generator, const Stmt *launch, DeviceKernel *kernel,
                       bool trusts_fma) {
    Arena *arena = generator->ir->arena;
    Spirv m = spirv_start(arena);
    Shader shader = {.ir = generator->ir,
                     .m = &m,
                     .launch = launch,
                     .kernel = kernel,
                     .tables = &generator->tables,
                     .trusts_fma = trusts_fma};
    Words words = write_shader(&shader);
    ModuleHeader header = {(uint32_t)kernel->first_number, (uint32_t)words.count,
                           shader.fused_widths};
    uint32_t header_words[sizeof header / sizeof(uint32_t)];
    memcpy(header_words, &header, sizeof header);
    for (int i = 0; i < COUNT(header_words); i++)
        APPEND(arena, &generator->modules, header_words[i]);
    for (int i = 0; i < words.count; i++)
        APPEND(arena, &generator->modules, words.items[i]);

    const char *folder = secure_getenv("SCHED_SPIRV_DIR");
    if (folder && *folder)
        save_module(arena, folder, launch->launch.label, words);
    return shader.fused_widths != 0;
}

static void add_kernels(Generator *generator, const Stmt *s) {
    Ir *ir = generator->ir;
    for (int i = 0; i < s->child_count && s->kind != STMT_LAUNCH; i++)
        add_kernels(generator, s->children[i]);
    if (s->kind != STMT_LAUNCH || map_get(&generator->kernels->by_launch, s))
        return;
    DeviceKernel *kernel = add_device_kernel(ir, generator->kernels, s);
    if (add_module(generator, s, kernel, true))
        add_module(generator, s, kernel, false);
}

void generate_spirv(Ir *ir, const Stmt *nest, Target target, bool keeps_llvm,
                    DeviceKernels *kernels) {
    (void)target, (void)keeps_llvm;
    Generator generator = {.ir = ir, .kernels = kernels};
    add_kernels(&generator, nest);
    CodeHeader header = {(uint32_t)generator.tables.bytes.count};
    size_t module_bytes = (size_t)generator.modules.count * sizeof(uint32_t);
    kernels->code_size = sizeof header + header.table_bytes + module_bytes;
    char *code = NEW_ARRAY(ir->arena, char, kernels->code_size + 1);
    memcpy(code, &header, sizeof header);
    if (header.table_bytes)
        memcpy(code + sizeof header, generator.tables.bytes.items, header.table_bytes);
    if (module_bytes)
        memcpy(code + sizeof header + header.table_bytes, generator.modules.items, module_bytes);
    kernels->code = code;
}
