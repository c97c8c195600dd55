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

static void append_bytes(Arena *arena, Bytes *to, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        APPEND(arena, to, 0);
    if (count)
        memcpy(to->items + to->count - count, bytes, count);
}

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

// `shader` has only its inputs. Returns whether the module relies on the device's multiply-add.
static bool add_module(Shader shader, bool trusts_fma) {
    Arena *arena = shader.ir->arena;
    Spirv m = spirv_start(arena);
    shader.m = &m;
    shader.trusts_fma = trusts_fma;
    Words words = write_shader(&shader);
    ModuleHeader header = {(uint32_t)shader.kernel->first_number, (uint32_t)words.count,
                           shader.fused_widths};
    append_bytes(arena, &shader.code->modules, &header, sizeof header);
    append_bytes(arena, &shader.code->modules, words.items, header.word_count * sizeof(uint32_t));

    const char *folder = secure_getenv("SCHED_SPIRV_DIR");
    if (folder && *folder)
        save_module(arena, folder, shader.launch->launch.label, words);
    return shader.fused_widths != 0;
}

static void add_kernels(Ir *ir, PipelineCode *code, const Stmt *s) {
    for (int i = 0; i < s->child_count && s->kind != STMT_LAUNCH; i++)
        add_kernels(ir, code, s->children[i]);
    if (s->kind != STMT_LAUNCH || map_get(&code->kernels->by_launch, s))
        return;
    DeviceKernel *kernel = add_device_kernel(ir, code->kernels, s);
    Shader shader = {.ir = ir, .launch = s, .kernel = kernel, .code = code};
    if (add_module(shader, true))
        add_module(shader, false);
}

void generate_spirv(Ir *ir, const Stmt *nest, Target target, bool keeps_llvm,
                    DeviceKernels *kernels) {
    (void)target, (void)keeps_llvm;
    PipelineCode code = {.kernels = kernels};
    add_kernels(ir, &code, nest);
    CodeHeader header = {(uint32_t)code.tables.count};
    Bytes all = {0};
    append_bytes(ir->arena, &all, &header, sizeof header);
    append_bytes(ir->arena, &all, code.tables.items, header.table_bytes);
    append_bytes(ir->arena, &all, code.modules.items, (size_t)code.modules.count);
    kernels->code_size = (size_t)all.count;
    APPEND(ir->arena, &all, 0);
    kernels->code = all.items;
}
