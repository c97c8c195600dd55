// Opens a device, and asks it for its limits and features.

#include "vulkan/driver/device.h"

#include "values/interval.h"

#include <stdio.h>

enum { MOST_FAMILIES = 32 };

typedef struct Features {
    VkPhysicalDeviceFeatures2 base;
    VkPhysicalDeviceVulkan11Features v11;
    VkPhysicalDeviceVulkan12Features v12;
    VkPhysicalDeviceVulkan13Features v13;
} Features;

static void link_features(Features *f) {
    *f = (Features){
        .base = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &f->v11},
        .v11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &f->v12},
        .v12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = &f->v13},
        .v13 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .pNext = NULL},
    };
}

// Those that kernels may use. Vulkan 1.3 requires the last three of every device.
static void choose_features(VulkanDevice *device, VkPhysicalDevice physical, Features *wanted) {
    Features has;
    link_features(&has);
    vulkan.GetPhysicalDeviceFeatures2(physical, &has.base);
    device->has_8_bits = has.v12.shaderInt8 && has.v12.storageBuffer8BitAccess;
    device->has_16_bits = has.base.features.shaderInt16 && has.v11.storageBuffer16BitAccess;
    device->has_64_bit_atomics =
        has.v12.shaderBufferInt64Atomics && has.v12.shaderSharedInt64Atomics;
    device->floats[1].is_usable &= has.base.features.shaderFloat64 != 0;

    link_features(wanted);
    wanted->base.features.shaderInt64 = has.base.features.shaderInt64;
    wanted->base.features.shaderFloat64 = has.base.features.shaderFloat64;
    wanted->v12.shaderInt8 = wanted->v12.storageBuffer8BitAccess = device->has_8_bits;
    wanted->base.features.shaderInt16 = wanted->v11.storageBuffer16BitAccess = device->has_16_bits;
    wanted->v12.shaderBufferInt64Atomics = device->has_64_bit_atomics;
    wanted->v12.shaderSharedInt64Atomics = device->has_64_bit_atomics;
    wanted->v12.bufferDeviceAddress = true;
    wanted->v12.vulkanMemoryModel = true;
    wanted->v13.computeFullSubgroups = true;
}

static void read_limits(VulkanDevice *device, const VkPhysicalDeviceLimits *limits) {
    Device *common = &device->common;
    common->most_shared_bytes = (int)wide_min(limits->maxComputeSharedMemorySize, INT32_MAX);
#define IF_IT_FITS(kibibytes)                           \
    if (common->most_shared_bytes >= (kibibytes) << 10) \
        common->target = VULKAN_TARGET_NAME(kibibytes);
    VULKAN_SHARED_SIZES(IF_IT_FITS)
#undef IF_IT_FITS
    common->most_blocks[0] = INT32_MAX;
    for (int axis = 1; axis < 3; axis++)
        common->most_blocks[axis] =
            (int)wide_min(limits->maxComputeWorkGroupCount[axis], INT32_MAX);
    device->most_blocks_in_a_dispatch = limits->maxComputeWorkGroupCount[0];
    Wide threads =
        wide_min(limits->maxComputeWorkGroupSize[0], limits->maxComputeWorkGroupInvocations);
    device->most_threads = (int)wide_min(threads, INT32_MAX);
    device->tick_seconds = limits->timestampPeriod * 1e-9;
}

static void read_properties(VulkanDevice *device, VkPhysicalDevice physical) {
    VkPhysicalDeviceVulkan13Properties v13 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
    VkPhysicalDeviceVulkan12Properties v12 = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, .pNext = &v13};
    VkPhysicalDeviceVulkan11Properties v11 = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, .pNext = &v12};
    VkPhysicalDeviceProperties2 base = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                        .pNext = &v11};
    vulkan.GetPhysicalDeviceProperties2(physical, &base);
    vulkan.GetPhysicalDeviceMemoryProperties(physical, &device->memory);
    read_limits(device, &base.properties.limits);
    device->is_software = base.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    device->cuts_loops = v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE;
    device->subgroup_lanes = v11.subgroupSize;
    device->most_subgroups = v13.maxComputeWorkgroupSubgroups;
    device->has_shuffles = v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    device->largest_allocation = (uint64_t)wide_min(v11.maxMemoryAllocationSize, v13.maxBufferSize);
    device->floats[0] = (FloatBehaviour){.is_usable = v12.shaderRoundingModeRTEFloat32 &&
                                                      v12.shaderSignedZeroInfNanPreserveFloat32,
                                         .promises_subnormals = v12.shaderDenormPreserveFloat32};
    device->floats[1] = (FloatBehaviour){.is_usable = v12.shaderRoundingModeRTEFloat64 &&
                                                      v12.shaderSignedZeroInfNanPreserveFloat64,
                                         .promises_subnormals = v12.shaderDenormPreserveFloat64};
}

// The first family of queues that can compute.
static bool choose_family(VulkanDevice *device, VkPhysicalDevice physical) {
    VkQueueFamilyProperties families[MOST_FAMILIES];
    uint32_t count = MOST_FAMILIES, i = 0;
    vulkan.GetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    while (i < count && !(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT))
        i++;
    device->family = i;
    if (i < count && families[i].timestampValidBits)
        device->timestamp_mask = UINT64_MAX >> (64 - families[i].timestampValidBits);
    return i < count;
}

static int create_device(VulkanDevice *device, VkPhysicalDevice physical,
                         const Features *features) {
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = device->family, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo request = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features->base,
                                  .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    VkDevice handle;
    int result = vulkan.CreateDevice(physical, &request, NULL, &handle);
    if (result)
        return result;
    device->handle = handle;
    vulkan.GetDeviceQueue(handle, device->family, 0, &device->queue);
    VkPushConstantRange pushed = {VK_SHADER_STAGE_COMPUTE_BIT, 0, PUSHED_WORDS * sizeof(uint64_t)};
    VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &pushed};
    return vulkan.CreatePipelineLayout(handle, &layout, NULL, &device->layout);
}

static const char *math_modes(FloatBehaviour floats) {
    return !floats.is_usable ? "none" : floats.keeps_subnormals ? "strict, repro, fast" : "fast";
}

static void summarize(VulkanDevice *device) {
    snprintf(device->common.summary, sizeof device->common.summary,
             "kind: %s\nblock: %d threads, %d KiB of shared memory\nsubgroup: %u lanes\n"
             "integers: %s%s32 and 64 bits\natomics: 32%s bits\n"
             "math modes for f32: %s\nmath modes for f64: %s\n",
             device->is_software ? "software" : "GPU", device->most_threads,
             device->common.most_shared_bytes >> 10, device->subgroup_lanes,
             device->has_8_bits ? "8, " : "", device->has_16_bits ? "16, " : "",
             device->has_64_bit_atomics ? " and 64" : "", math_modes(device->floats[0]),
             math_modes(device->floats[1]));
}

bool start_vulkan_device(VulkanDevice *device, VkPhysicalDevice physical, int number,
                         Problem *problem) {
    *device = (VulkanDevice){.common = {.driver = vulkan_driver(),
                                        .number = number,
                                        .context = device,
                                        .target = "vulkan"},
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    VkPhysicalDeviceProperties properties;
    vulkan.GetPhysicalDeviceProperties(physical, &properties);
    const char *name = properties.deviceName;
    snprintf(device->common.name, sizeof device->common.name, "%s", name);
    if (properties.apiVersion < VK_API_VERSION_1_3)
        return note_problem(problem,
                            "%s has Vulkan 1.%u, and libsched needs 1.3\n"
                            "  help: install a later driver",
                            name, VK_API_VERSION_MINOR(properties.apiVersion));
    Features features;
    read_properties(device, physical);
    choose_features(device, physical, &features);
    if (!features.base.features.shaderInt64 || !choose_family(device, physical))
        return note_problem(problem, "%s cannot run compute shaders with 64-bit integers", name);
    if (check_driver(&device->common, problem, create_device(device, physical, &features),
                     "open %s", name) &&
        probe_floats(device, problem)) {
        summarize(device);
        return true;
    }
    if (device->handle) {
        vulkan.DestroyPipelineLayout(device->handle, device->layout, NULL);
        vulkan.DestroyDevice(device->handle, NULL);
    }
    device->handle = NULL;
    return false;
}
