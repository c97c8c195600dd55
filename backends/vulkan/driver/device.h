// What the files of the Vulkan driver share. A function that is a member of Driver is described
// there, in runtime/driver.h.

#ifndef VULKAN_DRIVER_DEVICE_H
#define VULKAN_DRIVER_DEVICE_H

#include "vulkan/spirv/interface.h"

#include <pthread.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

// clang-format off
#define VULKAN_FUNCTIONS(X)                                                                        \
    X(EnumeratePhysicalDevices) X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)     \
    X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties)                             \
    X(GetPhysicalDeviceQueueFamilyProperties)                                                      \
    X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit)                              \
    X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(GetBufferDeviceAddress)      \
    X(AllocateMemory) X(FreeMemory) X(BindBufferMemory) X(MapMemory)                               \
    X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineLayout) X(DestroyPipelineLayout)  \
    X(CreateComputePipelines) X(DestroyPipeline)                                                   \
    X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(FreeCommandBuffers)     \
    X(BeginCommandBuffer) X(EndCommandBuffer)                                                      \
    X(CreateFence) X(DestroyFence) X(ResetFences) X(WaitForFences)                                 \
    X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults)                                  \
    X(CmdBindPipeline) X(CmdPushConstants) X(CmdDispatch) X(CmdPipelineBarrier)                    \
    X(CmdCopyBuffer) X(CmdFillBuffer) X(CmdUpdateBuffer) X(CmdResetQueryPool) X(CmdWriteTimestamp)
// clang-format on

// vulkan.CreateDevice is vkCreateDevice.
typedef struct VulkanLibrary {
#define VULKAN_MEMBER(name) PFN_vk##name name;
    VULKAN_FUNCTIONS(VULKAN_MEMBER)
#undef VULKAN_MEMBER
} VulkanLibrary;

// Filled in once the devices have been counted.
extern VulkanLibrary vulkan;

// The driver's functions return a VkResult, which is negative for a failure, or one of these.
enum {
    NOT_DEVICE_MEMORY = 1000,
    LOOP_WAS_CUT,
    HAS_NO_TIMER,
    GRAPH_IN_A_GRAPH,
    OPENED_BEFORE_FORK,
};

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

// library.c
void explain_vulkan_error(Problem *problem, int code, const char *action);
int count_vulkan_devices(void);
const Device *open_vulkan_device(int number, Problem *problem);
int enter_vulkan_device(const Device *device);

// device.c. If it fails, the handle is left NULL.
bool start_vulkan_device(VulkanDevice *device, VkPhysicalDevice physical, int number,
                         Problem *problem);

// probe.c. Finds what the device's properties leave open about its floats.
bool probe_floats(VulkanDevice *device, Problem *problem);

// memory.c
enum { MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT };
// Each is the properties that suit it best.
typedef enum MemoryUse {
    FOR_KERNELS = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    FOR_KERNELS_AND_HOST = MAPPABLE | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, // and small
    FOR_COPIES = MAPPABLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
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

// driver.c
Mailbox *mailbox_of(const DeviceQueue *queue);

#endif
