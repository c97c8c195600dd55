// What the files of the Vulkan driver share. A function that is a member of Driver is described
// there, in runtime/driver.h.

#ifndef VULKAN_DRIVER_DEVICE_H
#define VULKAN_DRIVER_DEVICE_H

#include "vulkan/driver/library.h"
#include "vulkan/spirv/interface.h"

#include <pthread.h>

// How a device computes with f32, or with f64.
typedef struct FloatBehaviour {
    bool is_usable;           // it has the type, ties to even, signed zeros, infinities and NaN
    bool promises_subnormals; // so a module may ask for them
    bool keeps_subnormals;    // by that promise, or as probe.c finds
    bool fuses;               // its multiply-add rounds once, as probe.c finds
} FloatBehaviour;

typedef struct Allocation {
    struct Allocation *next;
    VkBuffer buffer;
    VkDeviceMemory memory;
    DeviceAddress address;
    size_t bytes;
    void *mapped; // or NULL, if the host has no need to reach it
} Allocation;

typedef struct VulkanDevice {
    Device common;
    VkDevice handle;
    VkPipelineLayout layout; // of every kernel
    uint32_t family;         // of the queue

    int most_threads;
    uint32_t most_blocks_in_a_dispatch; // along x
    uint32_t subgroup_lanes, most_subgroups;
    uint64_t largest_allocation;
    uint64_t timestamp_mask; // 0 if it has no timestamps
    double tick_seconds;
    VkPhysicalDeviceMemoryProperties memory;
    bool has_8_bits, has_16_bits, has_64_bit_atomics, has_shuffles;
    bool is_software, cuts_loops;
    FloatBehaviour floats[2]; // f32 and f64

    pthread_mutex_t lock; // of the rest
    VkQueue queue;        // which all streams share
    Allocation *allocations;
} VulkanDevice;

static inline VulkanDevice *vulkan_device(const Device *device) {
    return device->context;
}

// device.c
const Device *open_vulkan_device(int number, Problem *problem);

// probe.c. Finds what the device's properties leave open about its floats.
bool probe_floats(VulkanDevice *device, Problem *problem);

// memory.c
typedef enum MemoryUse {
    FOR_KERNELS,
    FOR_KERNELS_AND_HOST, // small, and mapped
    FOR_COPIES,           // mapped
} MemoryUse;
int new_allocation(VulkanDevice *device, size_t bytes, MemoryUse use, Allocation **allocation);
// It may be NULL.
void free_allocation(VulkanDevice *device, Allocation *allocation);
// The one that has all these bytes, or NULL.
Allocation *find_allocation(VulkanDevice *device, DeviceAddress address, size_t bytes);

// pipelines.c. A kernel is a pointer to its VkPipeline.
void *load_vulkan_code(const Device *device, const Launch *launch, Problem *problem);
void *find_vulkan_kernel(const Device *device, void *code, const Launch *launch, Problem *problem);
int unload_vulkan_code(void *code);
// Of a module that may be unaligned. Returns false after noting the problem.
bool make_pipeline(VulkanDevice *device, const void *words, size_t word_count, const Launch *launch,
                   DeviceAddress tables, VkPipeline *pipeline, Problem *problem);

// driver.c
Mailbox *mailbox_of(const DeviceQueue *queue);

#endif
