// Memory on a device. Callers know it by address, and Vulkan's copies by buffer, so each allocation
// is one buffer, and the device lists them.

#include "vulkan/driver/device.h"

#include <stdlib.h>

// Vulkan lists the types with the fewest properties first, so the first that fits is the best.
static int allocate_with(const VulkanDevice *device, VkMemoryRequirements needs,
                         uint32_t properties, VkDeviceMemory *memory) {
    for (uint32_t i = 0; i < device->memory.memoryTypeCount; i++) {
        VkMemoryType type = device->memory.memoryTypes[i];
        if (!(needs.memoryTypeBits >> i & 1) || (type.propertyFlags & properties) != properties ||
            needs.size > device->memory.memoryHeaps[type.heapIndex].size)
            continue;
        VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                           .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
        VkMemoryAllocateInfo request = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                        i};
        VkDeviceMemory made;
        int result = vulkan.AllocateMemory(device->handle, &request, NULL, &made);
        *memory = result ? VK_NULL_HANDLE : made;
        return result;
    }
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

static int fill_allocation(const VulkanDevice *device, Allocation *a, MemoryUse use) {
    VkBufferCreateInfo request = {
        VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = a->bytes,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    int result = vulkan.CreateBuffer(device->handle, &request, NULL, &buffer);
    if (result)
        return result;
    a->buffer = buffer;
    VkMemoryRequirements needs;
    vulkan.GetBufferMemoryRequirements(device->handle, buffer, &needs);
    result = allocate_with(device, needs, use, &a->memory);
    if (result && use != FOR_KERNELS)
        result = allocate_with(device, needs, MAPPABLE, &a->memory);
    result = result ? result : vulkan.BindBufferMemory(device->handle, buffer, a->memory, 0);
    if (result)
        return result;
    VkBufferDeviceAddressInfo which = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, NULL, buffer};
    a->address = vulkan.GetBufferDeviceAddress(device->handle, &which);
    return use == FOR_KERNELS
               ? VK_SUCCESS
               : vulkan.MapMemory(device->handle, a->memory, 0, VK_WHOLE_SIZE, 0, &a->mapped);
}

int new_allocation(VulkanDevice *device, size_t bytes, MemoryUse use, Allocation **allocation) {
    if (bytes > device->largest_allocation)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    Allocation *a = calloc(1, sizeof *a);
    if (!a)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    a->bytes = bytes;
    int result = fill_allocation(device, a, use);
    if (result) {
        free_allocation(device, a);
        return result;
    }
    pthread_mutex_lock(&device->lock);
    a->next = device->allocations;
    *allocation = device->allocations = a;
    pthread_mutex_unlock(&device->lock);
    return VK_SUCCESS;
}

void free_allocation(VulkanDevice *device, Allocation *allocation) {
    if (!allocation)
        return;
    pthread_mutex_lock(&device->lock);
    Allocation **link = &device->allocations;
    while (*link && *link != allocation)
        link = &(*link)->next;
    if (*link)
        *link = allocation->next;
    pthread_mutex_unlock(&device->lock);
    vulkan.DestroyBuffer(device->handle, allocation->buffer, NULL);
    vulkan.FreeMemory(device->handle, allocation->memory, NULL);
    free(allocation);
}

static bool has_bytes(const Allocation *a, DeviceAddress address, size_t bytes) {
    return address >= a->address && bytes <= a->bytes && address - a->address <= a->bytes - bytes;
}

Allocation *find_allocation(VulkanDevice *device, DeviceAddress address, size_t bytes) {
    pthread_mutex_lock(&device->lock);
    Allocation *a = device->allocations;
    while (a && !has_bytes(a, address, bytes))
        a = a->next;
    pthread_mutex_unlock(&device->lock);
    return a;
}
