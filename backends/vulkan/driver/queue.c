// A stream's work. Each step is a command buffer of its own, which ends with a barrier and is
// submitted at once. A graph is one command buffer that holds many steps.

#include "vulkan/driver/device.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS_IN_FLIGHT = 16, LEAST_STAGING_BYTES = 64 << 10, MOST_STAGING_BYTES = 16 << 20 };
enum { START_QUERY, STOP_QUERY, QUERY_COUNT };

typedef struct Step {
    VkCommandBuffer commands;
    VkFence done;
    bool is_in_flight;
} Step;

typedef struct Stream {
    VulkanDevice *device;
    VkCommandPool pool;
    Step steps[STEPS_IN_FLIGHT]; // a ring
    int next;
    VkCommandBuffer graph; // that is being recorded, or NULL
    VkQueryPool timer;     // these two are made at their first use
    Allocation *staging;   // through which copies pass
    Allocation *mailbox;
} Stream;

static int new_commands(const Stream *stream, VkCommandBuffer *commands) {
    VkCommandBufferAllocateInfo request = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                           stream->pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    return vulkan.AllocateCommandBuffers(stream->device->handle, &request, commands);
}

int open_vulkan_queue(const Device *device, DeviceQueue *queue) {
    Stream *stream = queue->handle = calloc(1, sizeof *stream);
    if (!stream)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    stream->device = vulkan_device(device);
    VkDevice handle = stream->device->handle;
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                    VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    stream->device->family};
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    int result = vulkan.CreateCommandPool(handle, &pool, NULL, &stream->pool);
    for (Step *step = stream->steps; !result && step < stream->steps + STEPS_IN_FLIGHT; step++) {
        result = new_commands(stream, &step->commands);
        result = result ? result : vulkan.CreateFence(handle, &fence, NULL, &step->done);
    }
    if (!result)
        result =
            new_allocation(stream->device, sizeof(Mailbox), FOR_KERNELS_AND_HOST, &stream->mailbox);
    if (result)
        close_vulkan_queue(queue);
    else
        *mailbox_of(queue) = (Mailbox){.loop_test_length = 2};
    return result;
}

int close_vulkan_queue(DeviceQueue *queue) {
    Stream *stream = queue->handle;
    if (!stream)
        return VK_SUCCESS;
    for (int i = 0; i < STEPS_IN_FLIGHT; i++)
        vulkan.DestroyFence(stream->device->handle, stream->steps[i].done, NULL);
    vulkan.DestroyCommandPool(stream->device->handle, stream->pool, NULL);
    vulkan.DestroyQueryPool(stream->device->handle, stream->timer, NULL);
    free_allocation(stream->device, stream->staging);
    free_allocation(stream->device, stream->mailbox);
    free(stream);
    queue->handle = NULL;
    return VK_SUCCESS;
}

Mailbox *mailbox_of(const DeviceQueue *queue) {
    return ((Stream *)queue->handle)->mailbox->mapped;
}

// Steps

static int finish_step(const Stream *stream, Step *step) {
    if (!step->is_in_flight)
        return VK_SUCCESS;
    int result = vulkan.WaitForFences(stream->device->handle, 1, &step->done, true, UINT64_MAX);
    result = result ? result : vulkan.ResetFences(stream->device->handle, 1, &step->done);
    step->is_in_flight = result != VK_SUCCESS;
    return result;
}

int wait_for_vulkan_queue(const DeviceQueue *queue) {
    Stream *stream = queue->handle;
    if (!stream)
        return VK_SUCCESS;
    int result = VK_SUCCESS;
    for (int i = 0; i < STEPS_IN_FLIGHT && !result; i++)
        result = finish_step(stream, &stream->steps[(stream->next + i) % STEPS_IN_FLIGHT]);
    if (result || !mailbox_of(queue)->loop_was_cut)
        return result;
    mailbox_of(queue)->loop_was_cut = false;
    return LOOP_WAS_CUT;
}

// Takes the ring's next place, which must be free.
static int submit(Stream *stream, VkCommandBuffer commands) {
    Step *step = &stream->steps[stream->next];
    VkSubmitInfo work = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                         .pCommandBuffers = &commands};
    pthread_mutex_lock(&stream->device->lock);
    int result = vulkan.QueueSubmit(stream->device->queue, 1, &work, step->done);
    pthread_mutex_unlock(&stream->device->lock);
    step->is_in_flight = result == VK_SUCCESS;
    stream->next = (stream->next + 1) % STEPS_IN_FLIGHT;
    return result;
}

static int begin_commands(VkCommandBuffer commands, VkCommandBufferUsageFlags usage) {
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, .flags = usage};
    int result = vulkan.ResetCommandBuffer(commands, 0);
    return result ? result : vulkan.BeginCommandBuffer(commands, &begin);
}

static int begin_step(Stream *stream, VkCommandBuffer *commands) {
    Step *step = &stream->steps[stream->next];
    *commands = stream->graph ? stream->graph : step->commands;
    if (stream->graph)
        return VK_SUCCESS;
    int result = finish_step(stream, step);
    return result ? result : begin_commands(*commands, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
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

static int end_step(Stream *stream, VkCommandBuffer commands) {
    add_barrier(commands);
    if (stream->graph)
        return VK_SUCCESS;
    int result = vulkan.EndCommandBuffer(commands);
    return result ? result : submit(stream, commands);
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

static int copy_piece(const DeviceQueue *queue, VkBuffer from, VkBuffer to, VkBufferCopy region) {
    VkCommandBuffer commands;
    int result = begin_step(queue->handle, &commands);
    if (result)
        return result;
    vulkan.CmdCopyBuffer(commands, from, to, 1, &region);
    result = end_step(queue->handle, commands);
    return result ? result : wait_for_vulkan_queue(queue);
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
        if (from_host) {
            memcpy(staging->mapped, from_host + done, piece);
            result = copy_piece(queue, staging->buffer, memory->buffer,
                                (VkBufferCopy){0, offset, piece});
        } else {
            result = copy_piece(queue, memory->buffer, staging->buffer,
                                (VkBufferCopy){offset, 0, piece});
        }
        if (to_host && !result)
            memcpy(to_host + done, staging->mapped, piece);
    }
    return result;
}

int vulkan_upload(const DeviceQueue *queue, DeviceAddress to, const void *from, size_t bytes) {
    return copy(queue, to, NULL, from, bytes);
}

int vulkan_download(const DeviceQueue *queue, void *to, DeviceAddress from, size_t bytes) {
    return copy(queue, from, to, NULL, bytes);
}

int vulkan_clear(const DeviceQueue *queue, DeviceAddress address, size_t bytes) {
    Stream *stream = queue->handle;
    const Allocation *memory = find_allocation(stream->device, address, bytes);
    VkCommandBuffer commands = NULL;
    int result = memory ? begin_step(stream, &commands) : NOT_DEVICE_MEMORY;
    if (result)
        return result;
    vulkan.CmdFillBuffer(commands, memory->buffer, address - memory->address, bytes, 0);
    return end_step(stream, commands);
}

// Launches

// Arguments beyond the push constants go to the mailbox by a command, so that a graph keeps them.
int vulkan_launch(const DeviceQueue *queue, void *pipeline, const Launch *launch,
                  void **arguments) {
    Stream *stream = queue->handle;
    VkCommandBuffer commands;
    int result = begin_step(stream, &commands);
    if (result)
        return result;
    uint64_t words[PUSHED_ARGUMENTS + MAX_LAUNCH_ARGUMENTS + 1] = {[PUSHED_MAILBOX] =
                                                                       stream->mailbox->address};
    size_t count = PUSHED_ARGUMENTS + (size_t)launch->argument_count + (launch->origins != NULL);
    for (size_t i = PUSHED_ARGUMENTS; i < count; i++)
        memcpy(&words[i], arguments[i - PUSHED_ARGUMENTS], sizeof *words);
    if (count > PUSHED_WORDS) {
        vulkan.CmdUpdateBuffer(commands, stream->mailbox->buffer, offsetof(Mailbox, arguments),
                               (count - PUSHED_WORDS) * sizeof *words, words + PUSHED_WORDS);
        add_barrier(commands);
    }
    vulkan.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                           ((Pipeline *)pipeline)->handle);
    uint64_t most = stream->device->most_blocks_in_a_dispatch, total = (uint64_t)launch->blocks[0];
    for (uint64_t first = 0; first < total; first += most) {
        words[PUSHED_FIRST_BLOCK] = first;
        vulkan.CmdPushConstants(commands, stream->device->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                PUSHED_WORDS * sizeof *words, words);
        vulkan.CmdDispatch(commands, (uint32_t)(total - first < most ? total - first : most),
                           (uint32_t)launch->blocks[1], (uint32_t)launch->blocks[2]);
    }
    return end_step(stream, commands);
}

// Timers

static int write_timestamp(Stream *stream, uint32_t query) {
    VkCommandBuffer commands;
    int result = begin_step(stream, &commands);
    if (result)
        return result;
    vulkan.CmdResetQueryPool(commands, stream->timer, query, 1);
    vulkan.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stream->timer, query);
    return end_step(stream, commands);
}

int start_vulkan_timer(DeviceQueue *queue) {
    Stream *stream = queue->handle;
    VkQueryPoolCreateInfo pool = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                  .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = QUERY_COUNT};
    int result = stream->device->timestamp_mask ? VK_SUCCESS : HAS_NO_TIMER;
    if (!result && !stream->timer)
        result = vulkan.CreateQueryPool(stream->device->handle, &pool, NULL, &stream->timer);
    return result ? result : write_timestamp(stream, START_QUERY);
}

int stop_vulkan_timer(DeviceQueue *queue, double *seconds) {
    Stream *stream = queue->handle;
    const VulkanDevice *device = stream->device;
    uint64_t ticks[QUERY_COUNT] = {0};
    int result = write_timestamp(stream, STOP_QUERY);
    result = result ? result : wait_for_vulkan_queue(queue);
    if (!result)
        result = vulkan.GetQueryPoolResults(device->handle, stream->timer, 0, QUERY_COUNT,
                                            sizeof ticks, ticks, sizeof *ticks,
                                            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    uint64_t elapsed = (ticks[STOP_QUERY] - ticks[START_QUERY]) & device->timestamp_mask;
    *seconds = (double)elapsed * device->tick_seconds;
    return result;
}

// Graphs

int begin_vulkan_graph(DeviceQueue *queue) {
    Stream *stream = queue->handle;
    VkCommandBuffer graph = NULL;
    int result = new_commands(stream, &graph);
    result = result ? result : begin_commands(graph, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    stream->graph = result ? NULL : graph; // the pool frees one that could not be begun
    return result;
}

int end_vulkan_graph(DeviceQueue *queue, void **graph) {
    Stream *stream = queue->handle;
    *graph = stream->graph;
    stream->graph = NULL;
    return vulkan.EndCommandBuffer(*graph);
}

int run_vulkan_graph(const DeviceQueue *queue, void *graph) {
    Stream *stream = queue->handle;
    int result =
        stream->graph ? GRAPH_IN_A_GRAPH : finish_step(stream, &stream->steps[stream->next]);
    return result ? result : submit(stream, graph);
}

// The runtime does not wait for a stream that is recording, though replays may still be running.
int free_vulkan_graph(const DeviceQueue *queue, void *graph) {
    const Stream *stream = queue->handle;
    int result = wait_for_vulkan_queue(queue);
    vulkan.FreeCommandBuffers(stream->device->handle, stream->pool, 1, &(VkCommandBuffer){graph});
    return result;
}
