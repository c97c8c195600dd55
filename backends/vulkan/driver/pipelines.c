// Makes a compute pipeline of each kernel. A module is compiled without knowing the device, so here
// it is checked against the device's features, and fitted to them.

#include "vulkan/driver/device.h"

#include "vulkan/spirv/module.h"

#include <stdlib.h>
#include <string.h>

// The code of one of our pipelines, on one device.
typedef struct LoadedCode {
    VulkanDevice *device;
    const char *modules;
    Allocation *tables; // or NULL
    int64_t kernel_count;
    VkPipeline kernels[]; // by Launch.number; null until first used
} LoadedCode;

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

static int make_pipeline(LoadedCode *code, const Launch *launch, const uint32_t *words,
                         size_t count) {
    const VulkanDevice *device = code->device;
    VkShaderModuleCreateInfo source = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = count * sizeof *words, .pCode = words};
    VkShaderModule module;
    int result = vulkan.CreateShaderModule(device->handle, &source, NULL, &module);
    if (result)
        return result;

    uint32_t threads = (uint32_t)launch->threads;
    bool has_full_subgroups = threads % device->subgroup_lanes == 0 &&
                              threads / device->subgroup_lanes <= device->most_subgroups;
    struct Values {
        uint64_t tables;
        uint32_t subgroup_lanes, cuts_loops;
    } values = {code->tables ? code->tables->address : 0,
                has_full_subgroups ? device->subgroup_lanes : 1, device->cuts_loops};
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
    result = vulkan.CreateComputePipelines(device->handle, VK_NULL_HANDLE, 1, &request, NULL,
                                           &code->kernels[launch->number]);
    vulkan.DestroyShaderModule(device->handle, module, NULL);
    return result;
}

void *load_vulkan_code(const Device *device, const Launch *launch, Problem *problem) {
    CodeHeader header;
    memcpy(&header, launch->code, sizeof header);
    const char *tables = launch->code + sizeof header;
    LoadedCode *code = calloc(1, sizeof *code + (size_t)launch->kernel_count * sizeof(VkPipeline));
    int result = code ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (code && header.table_bytes)
        result = new_allocation(vulkan_device(device), header.table_bytes, FOR_KERNELS_AND_HOST,
                                &code->tables);
    if (result) {
        explain_vulkan_error(problem, result, "load the GPU's code");
        free(code);
        return NULL;
    }
    if (code->tables)
        memcpy(code->tables->mapped, tables, header.table_bytes);
    code->device = vulkan_device(device);
    code->modules = tables + header.table_bytes;
    code->kernel_count = launch->kernel_count;
    return code;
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
    if (!check_threads(device, launch, loaded->device->most_threads, problem))
        return NULL;
    ModuleHeader header;
    const char *module = choose_module(loaded, launch->number, &header);
    uint32_t *words = malloc(header.word_count * sizeof *words);
    if (!words) {
        note_problem(problem, "out of memory");
        return NULL;
    }
    memcpy(words, module, header.word_count * sizeof *words);
    size_t count = fit_module(loaded->device, words, header.word_count, launch->label, problem);
    int result = *problem->text ? VK_SUCCESS : make_pipeline(loaded, launch, words, count);
    free(words);
    check_driver(device, problem, result, "load the code of %s", launch->label);
    return *problem->text ? NULL : (void *)&loaded->kernels[launch->number];
}

int unload_vulkan_code(void *code) {
    LoadedCode *loaded = code;
    for (int64_t i = 0; i < loaded->kernel_count; i++)
        vulkan.DestroyPipeline(loaded->device->handle, loaded->kernels[i], NULL);
    free_allocation(loaded->device, loaded->tables);
    free(loaded);
    return VK_SUCCESS;
}
