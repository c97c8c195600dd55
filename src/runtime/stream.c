// The functions of device.h.

#include "runtime/stream.h"

#include <stdlib.h>

struct SchGraph {
    SchStream *stream;
    void *executable;
};

static bool enter(SchStream *stream) {
    return stream && !*stream->problem.text && enter_device(stream->device, &stream->problem);
}

// For what needs the work to be really done. `action` is "copy".
static bool enter_unless_recording(SchStream *stream, const char *action) {
    if (stream && stream->is_recording)
        note_problem(&stream->problem, "cannot %s while the stream records a graph", action);
    return enter(stream);
}

static SchStatus leave(SchStream *stream, int result, const char *action) {
    check_cuda(&stream->problem, result, "%s", action);
    leave_device(&stream->problem);
    return *stream->problem.text ? SCH_FAILED : SCH_OK;
}

// Whatever has gone wrong, what can be released still is.
static bool enter_to_release(SchStream *stream) {
    return stream && stream->device && enter_device(stream->device, &stream->problem);
}

bool is_captured(const SchStream *stream, Problem *problem) {
    int status = stream->is_recording;
    if (!status && stream->handle && !stream->owns_handle)
        check_cuda(problem, cuda.cuStreamIsCapturing(stream->handle, &status), "use the stream");
    return status != 0;
}

SchStream *sch_stream_wrap(int device, void *native_stream) {
    SchStream *stream = calloc(1, sizeof *stream);
    if (stream) {
        stream->device = open_device(device, &stream->problem);
        stream->handle = native_stream;
    }
    return stream;
}

SchStream *sch_stream_new(int device) {
    SchStream *stream = sch_stream_wrap(device, NULL);
    if (enter(stream)) {
        int result = cuda.cuStreamCreate(&stream->handle, CUDA_STREAM_BLOCKING);
        stream->owns_handle = result == 0;
        leave(stream, result, "make a stream");
    }
    return stream;
}

void sch_stream_free(SchStream *stream) {
    if (stream && stream->is_recording)
        sch_graph_free(sch_graph_end(stream));
    if (enter_to_release(stream)) {
        int result = cuda.cuStreamSynchronize(stream->handle);
        for (int i = 0; i < 2; i++)
            result |= stream->events[i] ? cuda.cuEventDestroy_v2(stream->events[i]) : 0;
        result |= stream->owns_handle ? cuda.cuStreamDestroy_v2(stream->handle) : 0;
        leave(stream, result, "free a stream");
    }
    free(stream);
}

const char *sch_stream_error(const SchStream *stream) {
    return !stream                 ? "there is no stream: out of memory"
           : *stream->problem.text ? stream->problem.text
                                   : NULL;
}

const char *sch_stream_device_name(const SchStream *stream) {
    return stream && stream->device ? stream->device->name : "";
}

SchStatus sch_stream_wait(SchStream *stream) {
    return enter_unless_recording(stream, "wait")
               ? leave(stream, cuda.cuStreamSynchronize(stream->handle), "finish the GPU's work")
               : SCH_FAILED;
}

void *sch_device_allocate(SchStream *stream, size_t bytes) {
    if (!enter(stream))
        return NULL;
    DeviceAddress address = 0;
    check_cuda(&stream->problem, cuda.cuMemAlloc_v2(&address, bytes ? bytes : 1),
               "allocate %zu bytes", bytes);
    leave_device(&stream->problem);
    void *memory;
    memcpy((void *)&memory, &address, sizeof memory);
    return memory;
}

void sch_device_free(SchStream *stream, void *memory) {
    if (!memory || !enter_to_release(stream))
        return;
    if (!is_captured(stream, &stream->problem))
        check_cuda(&stream->problem, cuda.cuStreamSynchronize(stream->handle),
                   "finish the GPU's work");
    leave(stream, cuda.cuMemFree_v2((uintptr_t)memory), "free GPU memory");
}

static SchStatus copy(SchStream *stream, void *to, const void *from, size_t bytes, bool to_device) {
    if (stream && bytes && (!to || !from))
        note_problem(&stream->problem, "cannot copy to or from NULL");
    if (!enter_unless_recording(stream, "copy"))
        return SCH_FAILED;
    int result = !bytes ? 0
                 : to_device
                     ? cuda.cuMemcpyHtoDAsync_v2((uintptr_t)to, from, bytes, stream->handle)
                     : cuda.cuMemcpyDtoHAsync_v2(to, (uintptr_t)from, bytes, stream->handle);
    return leave(stream, result ? result : cuda.cuStreamSynchronize(stream->handle),
                 to_device ? "copy to the GPU" : "copy from the GPU");
}

SchStatus sch_copy_to_device(SchStream *stream, void *to, const void *from, size_t bytes) {
    return copy(stream, to, from, bytes, true);
}

SchStatus sch_copy_to_host(SchStream *stream, void *to, const void *from, size_t bytes) {
    return copy(stream, to, from, bytes, false);
}

static int record_event(SchStream *stream, int which) {
    int result = stream->events[which] ? 0 : cuda.cuEventCreate(&stream->events[which], 0);
    return result ? result : cuda.cuEventRecord(stream->events[which], stream->handle);
}

SchStatus sch_stream_start_timer(SchStream *stream) {
    if (!enter_unless_recording(stream, "start the timer"))
        return SCH_FAILED;
    stream->is_timing = true;
    return leave(stream, record_event(stream, 0), "start the timer");
}

SchStatus sch_stream_stop_timer(SchStream *stream, double *seconds) {
    if (stream && !stream->is_timing)
        note_problem(&stream->problem, "cannot stop the timer: it was not started");
    if (!enter_unless_recording(stream, "stop the timer"))
        return SCH_FAILED;
    stream->is_timing = false;
    float milliseconds = 0;
    int result = record_event(stream, 1);
    result = result ? result : cuda.cuEventSynchronize(stream->events[1]);
    if (!result)
        result = cuda.cuEventElapsedTime(&milliseconds, stream->events[0], stream->events[1]);
    if (seconds)
        *seconds = milliseconds / 1e3;
    return leave(stream, result, "stop the timer");
}

// While a blocking stream records, nobody may use the default stream. So another records for ours.
static int borrow_recorder(SchStream *stream) {
    void *recorder;
    int result = cuda.cuStreamSynchronize(stream->handle);
    result = result ? result : cuda.cuStreamCreate(&recorder, CUDA_STREAM_NON_BLOCKING);
    if (!result) {
        stream->usual_handle = stream->handle;
        stream->handle = recorder;
    }
    return result;
}

static void return_recorder(SchStream *stream) {
    if (!stream->usual_handle)
        return;
    check_cuda(&stream->problem, cuda.cuStreamDestroy_v2(stream->handle), "end a graph");
    stream->handle = stream->usual_handle;
    stream->usual_handle = NULL;
}

SchStatus sch_graph_begin(SchStream *stream) {
    if (!enter_unless_recording(stream, "begin a graph"))
        return SCH_FAILED;
    int result = stream->owns_handle ? borrow_recorder(stream) : 0;
    result = result ? result : cuda.cuStreamBeginCapture_v2(stream->handle, CUDA_CAPTURE_RELAXED);
    stream->is_recording = check_cuda(&stream->problem, result, "begin a graph");
    if (!stream->is_recording)
        return_recorder(stream);
    return leave(stream, 0, "begin a graph");
}

SchGraph *sch_graph_end(SchStream *stream) {
    if (stream && !stream->is_recording)
        note_problem(&stream->problem, "cannot end a graph: none was begun");
    if (!stream || !stream->is_recording || !enter_to_release(stream))
        return NULL;
    stream->is_recording = false;
    SchGraph *graph = calloc(1, sizeof *graph);
    void *recorded = NULL;
    int result = cuda.cuStreamEndCapture(stream->handle, &recorded);
    return_recorder(stream);
    if (!graph)
        note_problem(&stream->problem, "out of memory");
    else if (!result)
        result = cuda.cuGraphInstantiateWithFlags(&graph->executable, recorded, 0);
    if (graph)
        graph->stream = stream;
    if (recorded)
        check_cuda(&stream->problem, cuda.cuGraphDestroy(recorded), "end a graph");
    if (leave(stream, result, "end a graph") == SCH_OK)
        return graph;
    sch_graph_free(graph);
    return NULL;
}

SchStatus sch_graph_run(SchGraph *graph) {
    return graph && enter(graph->stream)
               ? leave(graph->stream, cuda.cuGraphLaunch(graph->executable, graph->stream->handle),
                       "run a graph")
               : SCH_FAILED;
}

void sch_graph_free(SchGraph *graph) {
    if (graph && graph->executable && enter_to_release(graph->stream))
        leave(graph->stream, cuda.cuGraphExecDestroy(graph->executable), "free a graph");
    free(graph);
}
