// The runtime's Driver, on Vulkan 1.3.
//
// Each step of a stream's work is a command buffer of its own, which ends with a barrier and is
// submitted at once. A graph is one command buffer that holds many steps.

#include "vulkan/driver/device.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS_IN_FLIGHT = 16, LEAST_STAGING_BYTES = 64 << 10, MOST_STAGING_BYTES = 16 << 20 };
enum { START_QUERY, STOP_QUERY, QUERY_COUNT };

typedef struct Stream {
    VulkanDevice *device;
    VkCommandPool pool;
    VkCommandBuffer steps[STEPS_IN_FLIGHT]; // a ring
    VkFence is_done[STEPS_IN_FLIGHT];       // for each of those
    int64_t submitted, finished;            // counts of steps
    VkCommandBuffer commands;               // of the present step or graph
    bool is_recording;                      // a graph
    VkQueryPool timer;                      // these two are made at their first use
    Allocation *staging;                    // through which copies pass
    Allocation *mailbox;
} Stream;

// Memory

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

// Streams

Mailbox *mailbox_of(const DeviceQueue *queue) {
    return ((Stream *)queue->handle)->mailbox->mapped;
}

static int new_commands(const Stream *stream, uint32_t count, VkCommandBuffer *commands) {
    VkCommandBufferAllocateInfo request = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                           stream->pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, count};
    return vulkan.AllocateCommandBuffers(stream->device->handle, &request, commands);
}

static int close_queue(DeviceQueue *queue) {
    Stream *stream = queue->handle;
    if (!stream)
        return VK_SUCCESS;
    for (int i = 0; i < STEPS_IN_FLIGHT; i++)
        vulkan.DestroyFence(stream->device->handle, stream->is_done[i], NULL);
    vulkan.DestroyCommandPool(stream->device->handle, stream->pool, NULL);
    vulkan.DestroyQueryPool(stream->device->handle, stream->timer, NULL);
    free_allocation(stream->device, stream->staging);
    free_allocation(stream->device, stream->mailbox);
    free(stream);
    queue->handle = NULL;
    return VK_SUCCESS;
}

static int open_queue(const Device *common, DeviceQueue *queue) {
    Stream *stream = queue->handle = calloc(1, sizeof *stream);
    if (!stream)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VulkanDevice *device = stream->device = vulkan_device(common);
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                    VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    device->family};
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    int result = vulkan.CreateCommandPool(device->handle, &pool, NULL, &stream->pool);
    result = result ? result : new_commands(stream, STEPS_IN_FLIGHT, stream->steps);
    for (int i = 0; i < STEPS_IN_FLIGHT && !result; i++)
        result = vulkan.CreateFence(device->handle, &fence, NULL, &stream->is_done[i]);
    if (!result)
        result = new_allocation(device, sizeof(Mailbox), FOR_KERNELS_AND_HOST, &stream->mailbox);
    if (result)
        close_queue(queue);
    else
        *mailbox_of(queue) = (Mailbox){.loop_test_length = 2};
    return result;
}

// Steps

// Waits for the oldest, until at most `in_flight` are left.
static int finish_steps(Stream *stream, int in_flight) {
    for (; stream->submitted - stream->finished > in_flight; stream->finished++) {
        const VkFence *fence = &stream->is_done[stream->finished % STEPS_IN_FLIGHT];
        int result = vulkan.WaitForFences(stream->device->handle, 1, fence, true, UINT64_MAX);
        result = result ? result : vulkan.ResetFences(stream->device->handle, 1, fence);
        if (result)
            return result;
    }
    return VK_SUCCESS;
}

static int wait_for_queue(const DeviceQueue *queue) {
    if (!queue->handle)
        return VK_SUCCESS;
    int result = finish_steps(queue->handle, 0);
    if (result || !mailbox_of(queue)->loop_was_cut)
        return result;
    mailbox_of(queue)->loop_was_cut = false;
    return LOOP_WAS_CUT;
}

// Takes the ring's next place, which must be free.
static int submit(Stream *stream, VkCommandBuffer commands) {
    VkFence fence = stream->is_done[stream->submitted % STEPS_IN_FLIGHT];
    VkSubmitInfo work = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                         .pCommandBuffers = &commands};
    pthread_mutex_lock(&stream->device->lock);
    int result = vulkan.QueueSubmit(stream->device->queue, 1, &work, fence);
    pthread_mutex_unlock(&stream->device->lock);
    stream->submitted += result == VK_SUCCESS;
    return result;
}

// This also discards what the buffer held.
static int begin_commands(VkCommandBuffer commands, VkCommandBufferUsageFlags usage) {
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, .flags = usage};
    return vulkan.BeginCommandBuffer(commands, &begin);
}

// Until end_step, commands go to `stream->commands`.
static int begin_step(Stream *stream) {
    if (stream->is_recording)
        return VK_SUCCESS;
    stream->commands = stream->steps[stream->submitted % STEPS_IN_FLIGHT];
    int result = finish_steps(stream, STEPS_IN_FLIGHT - 1);
    return result ? result
                  : begin_commands(stream->commands, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
}

// All later work on the device, and the host, will see what the commands so far have written.
static void add_barrier(VkCommandBuffer commands) {
    VkPipelineStageFlags stages =
        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    VkAccessFlags reads =
        VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_HOST_READ_BIT;
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, writes, reads | writes};
    vulkan.CmdPipelineBarrier(commands, stages, stages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier,
                              0, NULL, 0, NULL);
}

static int end_step(Stream *stream) {
    add_barrier(stream->commands);
    if (stream->is_recording)
        return VK_SUCCESS;
    int result = vulkan.EndCommandBuffer(stream->commands);
    return result ? result : submit(stream, stream->commands);
}

// Copies. Each waits for its work, so the staging memory is free between them.

static int provide_staging(Stream *stream, size_t bytes) {
    size_t size = LEAST_STAGING_BYTES;
    while (size < bytes && size < MOST_STAGING_BYTES)
        size *= 2;
    if (stream->staging && stream->staging->bytes >= size)
        return VK_SUCCESS;
    free_allocation(stream->device, stream->staging);
    stream->staging = NULL;
    return new_allocation(stream->device, size, FOR_COPIES, &stream->staging);
}

// One of `to_host` and `from_host` is NULL.
static int copy(const DeviceQueue *queue, DeviceAddress address, char *to_host,
                const char *from_host, size_t bytes) {
    Stream *stream = queue->handle;
    const Allocation *memory = find_allocation(stream->device, address, bytes);
    int result = memory ? provide_staging(stream, bytes) : NOT_DEVICE_MEMORY;
    for (size_t done = 0; !result && done < bytes; done += stream->staging->bytes) {
        const Allocation *staging = stream->staging;
        size_t piece = bytes - done < staging->bytes ? bytes - done : staging->bytes;
        VkDeviceSize offset = address - memory->address + done;
        result = begin_step(stream);
        if (result)
            return result;
        if (from_host) {
            memcpy(staging->mapped, from_host + done, piece);
            vulkan.CmdCopyBuffer(stream->commands, staging->buffer, memory->buffer, 1,
                                 &(VkBufferCopy){0, offset, piece});
        } else {
            vulkan.CmdCopyBuffer(stream->commands, memory->buffer, staging->buffer, 1,
                                 &(VkBufferCopy){offset, 0, piece});
        }
        result = end_step(stream);
        result = result ? result : wait_for_queue(queue);
        if (to_host && !result)
            memcpy(to_host + done, staging->mapped, piece);
    }
    return result;
}

static int upload(const DeviceQueue *queue, DeviceAddress to, const void *from, size_t bytes) {
    return copy(queue, to, NULL, from, bytes);
}

static int download(const DeviceQueue *queue, void *to, DeviceAddress from, size_t bytes) {
    return copy(queue, from, to, NULL, bytes);
}

static int clear(const DeviceQueue *queue, DeviceAddress address, size_t bytes) {
    Stream *stream = queue->handle;
    const Allocation *memory = find_allocation(stream->device, address, bytes);
    int result = memory ? begin_step(stream) : NOT_DEVICE_MEMORY;
    if (result)
        return result;
    vulkan.CmdFillBuffer(stream->commands, memory->buffer, address - memory->address, bytes, 0);
    return end_step(stream);
}

// Launches

// Arguments beyond the push constants go to the mailbox by a command, so that a graph keeps them.
static int start_kernel(const DeviceQueue *queue, void *kernel, const Launch *launch,
                        void **arguments) {
    Stream *stream = queue->handle;
    int result = begin_step(stream);
    if (result)
        return result;
    VkCommandBuffer commands = stream->commands;
    uint64_t words[PUSHED_ARGUMENTS + MAX_LAUNCH_ARGUMENTS + 1] = {0};
    words[PUSHED_MAILBOX] = stream->mailbox->address;
    size_t count = PUSHED_ARGUMENTS + (size_t)launch->argument_count + (launch->origins != NULL);
    for (size_t i = PUSHED_ARGUMENTS; i < count; i++)
        memcpy(&words[i], arguments[i - PUSHED_ARGUMENTS], sizeof *words);
    if (count > PUSHED_WORDS) {
        vulkan.CmdUpdateBuffer(commands, stream->mailbox->buffer, offsetof(Mailbox, arguments),
                               (count - PUSHED_WORDS) * sizeof *words, words + PUSHED_WORDS);
        add_barrier(commands);
    }
    vulkan.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, *(VkPipeline *)kernel);
    uint64_t most = stream->device->most_blocks_in_a_dispatch, total = (uint64_t)launch->blocks[0];
    for (uint64_t first = 0; first < total; first += most) {
        words[PUSHED_FIRST_BLOCK] = first;
        vulkan.CmdPushConstants(commands, stream->device->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                PUSHED_WORDS * sizeof *words, words);
        vulkan.CmdDispatch(commands, (uint32_t)(total - first < most ? total - first : most),
                           (uint32_t)launch->blocks[1], (uint32_t)launch->blocks[2]);
    }
    return end_step(stream);
}

// Timers

static int write_timestamp(Stream *stream, uint32_t query) {
    int result = begin_step(stream);
    if (result)
        return result;
    vulkan.CmdResetQueryPool(stream->commands, stream->timer, query, 1);
    vulkan.CmdWriteTimestamp(stream->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stream->timer,
                             query);
    return end_step(stream);
}

static int start_timer(DeviceQueue *queue) {
    Stream *stream = queue->handle;
    VkQueryPoolCreateInfo pool = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                  .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = QUERY_COUNT};
    int result = stream->device->timestamp_mask ? VK_SUCCESS : HAS_NO_TIMER;
    if (!result && !stream->timer)
        result = vulkan.CreateQueryPool(stream->device->handle, &pool, NULL, &stream->timer);
    return result ? result : write_timestamp(stream, START_QUERY);
}

static int stop_timer(DeviceQueue *queue, double *seconds) {
    Stream *stream = queue->handle;
    const VulkanDevice *device = stream->device;
    uint64_t ticks[QUERY_COUNT] = {0};
    int result = write_timestamp(stream, STOP_QUERY);
    result = result ? result : wait_for_queue(queue);
    if (!result)
        result = vulkan.GetQueryPoolResults(device->handle, stream->timer, 0, QUERY_COUNT,
                                            sizeof ticks, ticks, sizeof *ticks,
                                            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    uint64_t elapsed = (ticks[STOP_QUERY] - ticks[START_QUERY]) & device->timestamp_mask;
    *seconds = (double)elapsed * device->tick_seconds;
    return result;
}

// Graphs

static int begin_graph(DeviceQueue *queue) {
    Stream *stream = queue->handle;
    int result = new_commands(stream, 1, &stream->commands);
    if (!result)
        result = begin_commands(stream->commands, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    stream->is_recording = !result; // the pool frees a graph that could not be begun
    return result;
}

static int end_graph(DeviceQueue *queue, void **graph) {
    Stream *stream = queue->handle;
    *graph = stream->commands;
    stream->is_recording = false;
    return vulkan.EndCommandBuffer(*graph);
}

static int run_graph(const DeviceQueue *queue, void *graph) {
    Stream *stream = queue->handle;
    int result =
        stream->is_recording ? GRAPH_IN_A_GRAPH : finish_steps(stream, STEPS_IN_FLIGHT - 1);
    return result ? result : submit(stream, graph);
}

// The runtime does not wait for a stream that is recording, though replays may still be running.
static int free_graph(const DeviceQueue *queue, void *graph) {
    const Stream *stream = queue->handle;
    int result = wait_for_queue(queue);
    vulkan.FreeCommandBuffers(stream->device->handle, stream->pool, 1, &(VkCommandBuffer){graph});
    return result;
}

const Driver *vulkan_driver(void) {
    static const Driver driver = {
        .target = "vulkan",
        .count_devices = count_vulkan_devices,
        .open_device = open_vulkan_device,
        .explain = explain_vulkan_error,
        .enter = enter_vulkan_device,
        .allocate = allocate,
        .free = free_memory,
        .can_reach = can_reach,
        .upload = upload,
        .download = download,
        .clear = clear,
        .open_queue = open_queue,
        .close_queue = close_queue,
        .wait = wait_for_queue,
        .start_timer = start_timer,
        .stop_timer = stop_timer,
        .begin_graph = begin_graph,
        .end_graph = end_graph,
        .run_graph = run_graph,
        .free_graph = free_graph,
        .load_code = load_vulkan_code,
        .find_kernel = find_vulkan_kernel,
        .unload_code = unload_vulkan_code,
        .launch = start_kernel,
    };
    return &driver;
}
