// The runtime's Driver, on Vulkan 1.3.

#include "vulkan/driver/device.h"

// Vulkan has no current device.
static int enter(const Device *device) {
    (void)device;
    return is_vulkan_inherited() ? OPENED_BEFORE_FORK : VK_SUCCESS;
}

static int leave(void) {
    return VK_SUCCESS;
}

static int allocate(const Device *device, DeviceAddress *address, size_t bytes) {
    Allocation *allocation = NULL;
    int result = new_allocation(vulkan_device(device), bytes, FOR_KERNELS, &allocation);
    *address = allocation ? allocation->address : 0;
    return result;
}

static int free_memory(const Device *device, DeviceAddress address) {
    Allocation *allocation = find_allocation(vulkan_device(device), address, 1);
    if (!allocation || allocation->address != address)
        return NOT_DEVICE_MEMORY;
    free_allocation(vulkan_device(device), allocation);
    return VK_SUCCESS;
}

static bool can_reach(const Device *device, DeviceAddress address, size_t bytes) {
    return find_allocation(vulkan_device(device), address, bytes) != NULL;
}

const Driver *vulkan_driver(void) {
    static const Driver driver = {
        .target = "vulkan",
        .count_devices = count_vulkan_devices,
        .open_device = open_vulkan_device,
        .explain = explain_vulkan_error,
        .enter = enter,
        .leave = leave,
        .allocate = allocate,
        .free = free_memory,
        .can_reach = can_reach,
        .upload = vulkan_upload,
        .download = vulkan_download,
        .clear = vulkan_clear,
        .open_queue = open_vulkan_queue,
        .close_queue = close_vulkan_queue,
        .wait = wait_for_vulkan_queue,
        .start_timer = start_vulkan_timer,
        .stop_timer = stop_vulkan_timer,
        .begin_graph = begin_vulkan_graph,
        .end_graph = end_vulkan_graph,
        .run_graph = run_vulkan_graph,
        .free_graph = free_vulkan_graph,
        .load_code = load_vulkan_code,
        .find_kernel = find_vulkan_kernel,
        .unload_code = unload_vulkan_code,
        .launch = vulkan_launch,
    };
    return &driver;
}
