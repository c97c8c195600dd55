// The runtime's Driver, on the CUDA Driver API. Work goes in each device's primary context.

#include "cuda/driver/library.h"
#include "runtime/launch.h"

#include <string.h>

// What a queue keeps in `spare`. While one of ours records, USUAL_STREAM is the handle that it had.
enum { START_EVENT, STOP_EVENT, USUAL_STREAM };

static int enter(const Device *device) {
    return cuda.cuCtxPushCurrent_v2(device->context);
}

static int leave(void) {
    void *context;
    return cuda.cuCtxPopCurrent_v2(&context);
}

// Memory

static int allocate(const Device *device, DeviceAddress *address, size_t bytes) {
    (void)device;
    return cuda.cuMemAlloc_v2(address, bytes);
}

static int free_memory(const Device *device, DeviceAddress address) {
    (void)device;
    return cuda.cuMemFree_v2(address);
}

static int upload(const DeviceQueue *queue, DeviceAddress to, const void *from, size_t bytes) {
    return cuda.cuMemcpyHtoDAsync_v2(to, from, bytes, queue->handle);
}

static int download(const DeviceQueue *queue, void *to, DeviceAddress from, size_t bytes) {
    return cuda.cuMemcpyDtoHAsync_v2(to, from, bytes, queue->handle);
}

static int clear(const DeviceQueue *queue, DeviceAddress address, size_t bytes) {
    return cuda.cuMemsetD8Async(address, 0, bytes, queue->handle);
}

// Streams

static int open_queue(const Device *device, DeviceQueue *queue) {
    (void)device;
    return cuda.cuStreamCreate(&queue->handle, CUDA_STREAM_BLOCKING);
}

static int close_queue(DeviceQueue *queue) {
    int result = 0;
    for (int event = START_EVENT; event <= STOP_EVENT; event++)
        result |= queue->spare[event] ? cuda.cuEventDestroy_v2(queue->spare[event]) : 0;
    return result | (queue->is_ours ? cuda.cuStreamDestroy_v2(queue->handle) : 0);
}

static int wait_for_queue(const DeviceQueue *queue) {
    return cuda.cuStreamSynchronize(queue->handle);
}

static int record_event(DeviceQueue *queue, int event) {
    int result = queue->spare[event] ? 0 : cuda.cuEventCreate(&queue->spare[event], 0);
    return result ? result : cuda.cuEventRecord(queue->spare[event], queue->handle);
}

static int start_timer(DeviceQueue *queue) {
    return record_event(queue, START_EVENT);
}

static int stop_timer(DeviceQueue *queue, double *seconds) {
    float milliseconds = 0;
    int result = record_event(queue, STOP_EVENT);
    result = result ? result : cuda.cuEventSynchronize(queue->spare[STOP_EVENT]);
    if (!result)
        result = cuda.cuEventElapsedTime(&milliseconds, queue->spare[START_EVENT],
                                         queue->spare[STOP_EVENT]);
    *seconds = milliseconds / 1e3;
    return result;
}

// Graphs

// While a blocking stream records, nobody may use the default stream. So another records for ours.
static int borrow_recorder(DeviceQueue *queue) {
    void *recorder;
    int result = wait_for_queue(queue);
    result = result ? result : cuda.cuStreamCreate(&recorder, CUDA_STREAM_NON_BLOCKING);
    if (!result) {
        queue->spare[USUAL_STREAM] = queue->handle;
        queue->handle = recorder;
    }
    return result;
}

// Returns `result` if that is a failure already.
static int return_recorder(DeviceQueue *queue, int result) {
    if (!queue->spare[USUAL_STREAM])
        return result;
    int destroyed = cuda.cuStreamDestroy_v2(queue->handle);
    queue->handle = queue->spare[USUAL_STREAM];
    queue->spare[USUAL_STREAM] = NULL;
    return result ? result : destroyed;
}

static int begin_graph(DeviceQueue *queue) {
    int result = queue->is_ours ? borrow_recorder(queue) : 0;
    result = result ? result : cuda.cuStreamBeginCapture_v2(queue->handle, CUDA_CAPTURE_RELAXED);
    return result ? return_recorder(queue, result) : 0;
}

static int end_graph(DeviceQueue *queue, void **graph) {
    void *recorded = NULL;
    int result = return_recorder(queue, cuda.cuStreamEndCapture(queue->handle, &recorded));
    result = result ? result : cuda.cuGraphInstantiateWithFlags(graph, recorded, 0);
    int destroyed = recorded ? cuda.cuGraphDestroy(recorded) : 0;
    return result ? result : destroyed;
}

// The default stream cannot be captured.
static int is_recorded_by_caller(const DeviceQueue *queue, bool *is_recorded) {
    int status = 0, result = queue->handle ? cuda.cuStreamIsCapturing(queue->handle, &status) : 0;
    *is_recorded = status != 0;
    return result;
}

static int run_graph(const DeviceQueue *queue, void *graph) {
    return cuda.cuGraphLaunch(graph, queue->handle);
}

static int free_graph(const DeviceQueue *queue, void *graph) {
    (void)queue;
    return cuda.cuGraphExecDestroy(graph);
}

// Kernels

static void *load_code(const Device *device, const Launch *launch, Problem *problem) {
    char log[400] = "";
    int options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_BYTES};
    void *values[] = {log, NULL}, *module = NULL;
    memcpy((void *)&values[1], &(uintptr_t){sizeof log - 1}, sizeof values[1]);
    int result = cuda.cuModuleLoadDataEx(&module, launch->code, 2, options, values);
    bool has_loaded = check_driver(device, problem, result, "load the GPU's code%s%s",
                                   *log ? ", of which the driver says: " : "", log);
    return has_loaded ? module : NULL;
}

static void *find_kernel(const Device *device, void *module, const Launch *launch,
                         Problem *problem) {
    void *function = NULL;
    int most_threads = 0, result = cuda.cuModuleGetFunction(&function, module, launch->symbol);
    if (!result)
        result = cuda.cuFuncSetAttribute(function, CUDA_FUNCTION_MAX_DYNAMIC_SHARED_BYTES,
                                         (int)launch->shared_bytes);
    if (!result)
        result = cuda.cuFuncGetAttribute(&most_threads, CUDA_FUNCTION_MAX_THREADS, function);
    bool is_usable = check_driver(device, problem, result, "load the code of %s", launch->label) &&
                     check_threads(device, launch, most_threads, problem);
    return is_usable ? function : NULL;
}

static int unload_code(void *module) {
    return cuda.cuModuleUnload(module);
}

static int start_kernel(const DeviceQueue *queue, void *kernel, const Launch *launch,
                        void **arguments) {
    const int64_t *blocks = launch->blocks;
    return cuda.cuLaunchKernel(kernel, (unsigned)blocks[0], (unsigned)blocks[1],
                               (unsigned)blocks[2], (unsigned)launch->threads, 1, 1,
                               (unsigned)launch->shared_bytes, queue->handle, arguments, NULL);
}

const Driver *cuda_driver(void) {
    static const Driver driver = {
        .target = "cuda",
        .count_devices = count_cuda_devices,
        .open_device = open_cuda_device,
        .explain = explain_cuda_error,
        .enter = enter,
        .leave = leave,
        .allocate = allocate,
        .free = free_memory,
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
        .is_recorded_by_caller = is_recorded_by_caller,
        .run_graph = run_graph,
        .free_graph = free_graph,
        .load_code = load_code,
        .find_kernel = find_kernel,
        .unload_code = unload_code,
        .launch = start_kernel,
    };
    return &driver;
}
