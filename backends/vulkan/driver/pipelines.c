// Makes a compute pipeline of each kernel. A module is compiled without knowing the device, so here
// it is checked against the device's features, and fitted to them.

#include "vulkan/driver/device.h"

#include "vulkan/spirv/module.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// What the device lacks for a capability, or NULL.
static const char *lack_for(const VulkanDevice *device, SpvCapability capability) {
    switch (capability) {
    case SpvCapabilityInt8:
        return device->has_8_bits ? NULL : "8-bit integers, which also hold bools";
    case SpvCapabilityInt16:
        return device->has_16_bits ? NULL : "16-bit integers, which also hold f16 and bf16";
    case SpvCapabilityInt64Atomics:
        return device->has_64_bit_atomics ? NULL : "atomics of 64 bits";
    case SpvCapabilityGroupNonUniformShuffle:
        return device->has_shuffles ? NULL : "subgroup shuffles, for gpu_lanes";
    default:
        return NULL;
    }
}

// Returns whether to keep the instruction. A device that keeps subnormals without promising to must
// not be asked for them.
static bool check_instruction(const VulkanDevice *device, const uint32_t *words, const char *label,
                              Problem *problem) {
    const char *name = device->common.name;
    SpvOp op = words[0] & SpvOpCodeMask;
    if (op == SpvOpCapability && lack_for(device, words[1]))
        note_problem(problem, "%s needs %s, and %s has none", label, lack_for(device, words[1]),
                     name);
    if (op == SpvOpCapability && words[1] == SpvCapabilityDenormPreserve)
        return device->floats[0].promises_subnormals || device->floats[1].promises_subnormals;
    if (op != SpvOpExecutionMode || words[2] == SpvExecutionModeLocalSize)
        return true;
    uint32_t bits = words[3];
    FloatBehaviour floats = device->floats[bits == 64];
    if (!floats.is_usable)
        note_problem(
            problem, "%s computes with f%u, and %s has no such type that follows IEEE 754%s", label,
            bits, name,
            bits == 64 ? "\n  note: pow, and some operations on f16 and bf16, use f64" : "");
    if (words[2] != SpvExecutionModeDenormPreserve)
        return true;
    if (!floats.keeps_subnormals)
        note_problem(problem,
                     "cannot run %s in the strict or the repro math mode: %s flushes subnormal f%u "
                     "to zero\n  help: compile it in the fast mode",
                     label, name, bits);
    return floats.promises_subnormals;
}

// Edits the module in place, and returns its new length.
static size_t fit_module(const VulkanDevice *device, uint32_t *words, size_t count,
                         const char *label, Problem *problem) {
    size_t kept = SPIRV_HEADER_WORDS;
    for (size_t at = kept, length; at < count; at += length) {
        length = words[at] >> SpvWordCountShift;
        if (!check_instruction(device, words + at, label, problem))
            continue;
        memmove(words + kept, words + at, length * sizeof *words);
        kept += length;
    }
    return kept;
}

static int create_pipeline(const VulkanDevice *device, VkShaderModule module, uint32_t threads,
                           DeviceAddress tables, VkPipeline *pipeline) {
    bool has_full_subgroups = threads % device->subgroup_lanes == 0 &&
                              threads / device->subgroup_lanes <= device->most_subgroups;
    struct Values {
        uint64_t tables;
        uint32_t subgroup_lanes, cuts_loops;
    } values = {tables, has_full_subgroups ? device->subgroup_lanes : 1, device->cuts_loops};
    static const VkSpecializationMapEntry entries[] = {
        {SPECIAL_TABLES, offsetof(struct Values, tables), sizeof values.tables},
        {SPECIAL_SUBGROUP_LANES, offsetof(struct Values, subgroup_lanes),
         sizeof values.subgroup_lanes},
        {SPECIAL_CUTS_LOOPS, offsetof(struct Values, cuts_loops), sizeof values.cuts_loops}};
    VkSpecializationInfo constants = {COUNT(entries), entries, sizeof values, &values};
    VkPipelineShaderStageCreateInfo stage = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .flags =
            has_full_subgroups ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
        .stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .module = module,
        .pName = "main",
        .pSpecializationInfo = &constants};
    VkComputePipelineCreateInfo request = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                           .stage = stage, .layout = device->layout};
    return vulkan.CreateComputePipelines(device->handle, VK_NULL_HANDLE, 1, &request, NULL,
                                         pipeline);
}

static int compile_module(const VulkanDevice *device, const uint32_t *words, size_t count,
                          uint32_t threads, DeviceAddress tables, VkPipeline *pipeline) {
    VkShaderModuleCreateInfo request = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = count * sizeof *words, .pCode = words};
    VkShaderModule module;
    int result = vulkan.CreateShaderModule(device->handle, &request, NULL, &module);
    if (result)
        return result;
    result = create_pipeline(device, module, threads, tables, pipeline);
    vulkan.DestroyShaderModule(device->handle, module, NULL);
    return result;
}

bool make_pipeline(VulkanDevice *device, const void *words, size_t word_count, const Launch *launch,
                   DeviceAddress tables, VkPipeline *pipeline, Problem *problem) {
    if (launch->threads > device->most_threads)
        return note_problem(
            problem,
            "%s has %" PRId64 " threads in a block, and %s can run only %d of them\n"
            "  help: use fewer threads",
            launch->label, launch->threads, device->common.name, device->most_threads);
    uint32_t *copy = malloc(word_count * sizeof *copy);
    if (!copy)
        return note_problem(problem, "out of memory");
    memcpy(copy, words, word_count * sizeof *copy);
    word_count = fit_module(device, copy, word_count, launch->label, problem);
    bool is_made =
        !*problem->text && check_driver(&device->common, problem,
                                        compile_module(device, copy, word_count,
                                                       (uint32_t)launch->threads, tables, pipeline),
                                        "load the code of %s", launch->label);
    free(copy);
    return is_made;
}

// A pipeline's code, on one device

typedef struct LoadedCode {
    VulkanDevice *device;
    const char *modules;
    Allocation *tables; // or NULL
    Pipeline *pipelines;
} LoadedCode;

void *load_vulkan_code(const Device *device, const char *code, Problem *problem) {
    CodeHeader header;
    memcpy(&header, code, sizeof header);
    LoadedCode *loaded = calloc(1, sizeof *loaded);
    int result = loaded ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (loaded && header.table_bytes)
        result = new_allocation(vulkan_device(device), header.table_bytes, FOR_KERNELS_AND_HOST,
                                &loaded->tables);
    if (result) {
        explain_vulkan_error(problem, result, "load the GPU's code");
        free(loaded);
        return NULL;
    }
    if (loaded->tables)
        memcpy(loaded->tables->mapped, code + sizeof header, header.table_bytes);
    loaded->device = vulkan_device(device);
    loaded->modules = code + sizeof header + header.table_bytes;
    return loaded;
}

// Returns the words of the kernel's first module that suits the device. Its last suits any.
static const char *choose_module(const LoadedCode *code, int64_t kernel, ModuleHeader *header) {
    const FloatBehaviour *floats = code->device->floats;
    uint32_t fused_widths = (floats[0].fuses ? 32U : 0) | (floats[1].fuses ? 64U : 0);
    for (const char *at = code->modules;; at += header->word_count * sizeof(uint32_t)) {
        memcpy(header, at, sizeof *header);
        at += sizeof *header;
        if (header->kernel == kernel && !(header->fused_widths & ~fused_widths))
            return at;
    }
}

void *find_vulkan_kernel(const Device *device, void *code, const Launch *launch, Problem *problem) {
    LoadedCode *loaded = code;
    ModuleHeader header;
    const char *words = choose_module(loaded, launch->number, &header);
    Pipeline *pipeline = calloc(1, sizeof *pipeline);
    if (!pipeline)
        note_problem(problem, "out of memory");
    if (!pipeline ||
        !make_pipeline(vulkan_device(device), words, header.word_count, launch,
                       loaded->tables ? loaded->tables->address : 0, &pipeline->handle, problem)) {
        free(pipeline);
        return NULL;
    }
    pipeline->next = loaded->pipelines;
    return loaded->pipelines = pipeline;
}

int unload_vulkan_code(void *code) {
    LoadedCode *loaded = code;
    for (Pipeline *next; loaded->pipelines; loaded->pipelines = next) {
        next = loaded->pipelines->next;
        vulkan.DestroyPipeline(loaded->device->handle, loaded->pipelines->handle, NULL);
        free(loaded->pipelines);
    }
    free_allocation(loaded->device, loaded->tables);
    free(loaded);
    return VK_SUCCESS;
}
