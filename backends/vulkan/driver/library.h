// Vulkan's loader, which is opened at run time, and the devices that it offers.

#ifndef VULKAN_DRIVER_LIBRARY_H
#define VULKAN_DRIVER_LIBRARY_H

#include "runtime/driver.h"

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

void explain_vulkan_error(Problem *problem, int code, const char *action);

// Discrete GPUs come first, and software drivers last. $SCHED_VULKAN_DEVICE hides all but one.
int count_vulkan_devices(void);
// NULL after noting why there is none.
VkPhysicalDevice find_vulkan_device(int number, Problem *problem);
// A driver's threads and handles do not survive a fork.
bool is_vulkan_inherited(void);

#endif
