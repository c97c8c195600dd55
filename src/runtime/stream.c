// The functions of device.h.

#include "runtime/stream.h"

#include <stdlib.h>
#include <string.h>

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

static const Driver *driver_of(const SchStream *stream) {
    return stream->device->driver;
}

static SchStatus leave(SchStream *stream, int result, const char *action) {
    check_driver(stream->device, &stream->problem, result, "%s", action);
    leave_device(stream->device, &stream->problem);
    return *stream->problem.text ? SCH_FAILED : SCH_OK;
}

// Whatever has gone wrong, what can be released still is.
static bool enter_to_release(SchStream *stream) {
    return stream && stream->device && enter_device(stream->device, &stream->problem);
}

bool is_captured(const SchStream *stream, Problem *problem) {
    bool is_recorded = stream->is_recording;
    if (!is_recorded && !stream->queue.is_ours && driver_of(stream)->is_recorded_by_caller)
        check_driver(stream->device, problem,
                     driver_of(stream)->is_recorded_by_caller(&stream->queue, &is_recorded),
                     "use the stream");
    return is_recorded;
}

static SchStream *new_stream(const char *target, int device, void *handle) {
    SchStream *stream = calloc(1, sizeof *stream);
    if (stream) {
        stream->device = open_device(target, device, &stream->problem);
        stream->queue.handle = handle;
    }
    return stream;
}

SchStream *sch_stream_wrap(int device, void *native_stream) {
    return new_stream("cuda", device, native_stream);
}

SchStream *sch_stream_new(int device) {
    return sch_stream_new_for("cuda", device);
}

SchStream *sch_stream_new_for(const char *target, int device) {
    SchStream *stream = new_stream(target, device, NULL);
    if (enter(stream)) {
        int result = driver_of(stream)->open_queue(stream->device, &stream->queue);
        stream->queue.is_ours = result == 0;
        leave(stream, result, "make a stream");
    }
    return stream;
}

void sch_stream_free(SchStream *stream) {
    if (stream && stream->is_recording)
        sch_graph_free(sch_graph_end(stream));
    if (enter_to_release(stream)) {
        int result = driver_of(stream)->wait(&stream->queue);
        int closed = driver_of(stream)->close_queue(&stream->queue);
        leave(stream, result ? result : closed, "free a stream");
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

const char *sch_stream_device_summary(const SchStream *stream) {
    return stream && stream->device ? stream->device->summary : "";
}

const char *sch_stream_target(const SchStream *stream) {
    return stream && stream->device ? stream->device->target : "";
}

SchStatus sch_stream_wait(SchStream *stream) {
    return enter_unless_recording(stream, "wait")
               ? leave(stream, driver_of(stream)->wait(&stream->queue), "finish the GPU's work")
               : SCH_FAILED;
}

void *sch_device_allocate(SchStream *stream, size_t bytes) {
    if (!enter(stream))
        return NULL;
    DeviceAddress address = 0;
    check_driver(stream->device, &stream->problem,
                 driver_of(stream)->allocate(stream->device, &address, bytes ? bytes : 1),
                 "allocate %zu bytes", bytes);
    leave_device(stream->device, &stream->problem);
    void *memory;
    memcpy((void *)&memory, &address, sizeof memory);
    return memory;
}

static void wait_unless_captured(SchStream *stream) {
    if (!is_captured(stream, &stream->problem))
        check_driver(stream->device, &stream->problem, driver_of(stream)->wait(&stream->queue),
                     "finish the GPU's work");
}

void sch_device_free(SchStream *stream, void *memory) {
    if (!memory || !enter_to_release(stream))
        return;
    wait_unless_captured(stream);
    leave(stream, driver_of(stream)->free(stream->device, (uintptr_t)memory), "free GPU memory");
}

static SchStatus copy(SchStream *stream, void *to, const void *from, size_t bytes, bool to_device) {
    if (stream && bytes && (!to || !from))
        note_problem(&stream->problem, "cannot copy to or from NULL");
    if (!enter_unless_recording(stream, "copy"))
        return SCH_FAILED;
    int result = !bytes ? 0
                 : to_device
                     ? driver_of(stream)->upload(&stream->queue, (uintptr_t)to, from, bytes)
                     : driver_of(stream)->download(&stream->queue, to, (uintptr_t)from, bytes);
    return leave(stream, result ? result : driver_of(stream)->wait(&stream->queue),
                 to_device ? "copy to the GPU" : "copy from the GPU");
}

SchStatus sch_copy_to_device(SchStream *stream, void *to, const void *from, size_t bytes) {
    return copy(stream, to, from, bytes, true);
}

SchStatus sch_copy_to_host(SchStream *stream, void *to, const void *from, size_t bytes) {
    return copy(stream, to, from, bytes, false);
}

SchStatus sch_stream_start_timer(SchStream *stream) {
    if (!enter_unless_recording(stream, "start the timer"))
        return SCH_FAILED;
    stream->is_timing = true;
    return leave(stream, driver_of(stream)->start_timer(&stream->queue), "start the timer");
}

SchStatus sch_stream_stop_timer(SchStream *stream, double *seconds) {
    if (stream && !stream->is_timing)
        note_problem(&stream->problem, "cannot stop the timer: it was not started");
    if (!enter_unless_recording(stream, "stop the timer"))
        return SCH_FAILED;
    stream->is_timing = false;
    double unwanted;
    int result = driver_of(stream)->stop_timer(&stream->queue, seconds ? seconds : &unwanted);
    return leave(stream, result, "stop the timer");
}

SchStatus sch_graph_begin(SchStream *stream) {
    if (!enter_unless_recording(stream, "begin a graph"))
        return SCH_FAILED;
    int result = driver_of(stream)->begin_graph(&stream->queue);
    stream->is_recording = result == 0;
    return leave(stream, result, "begin a graph");
}

SchGraph *sch_graph_end(SchStream *stream) {
    if (stream && !stream->is_recording)
        note_problem(&stream->problem, "cannot end a graph: none was begun");
    if (!stream || !stream->is_recording || !enter_to_release(stream))
        return NULL;
    stream->is_recording = false;
    void *executable = NULL;
    int result = driver_of(stream)->end_graph(&stream->queue, &executable);
    SchGraph *graph = malloc(sizeof *graph);
    if (graph) {
        *graph = (SchGraph){stream, executable};
    } else {
        note_problem(&stream->problem, "out of memory");
        result = executable ? driver_of(stream)->free_graph(&stream->queue, executable) : result;
    }
    if (leave(stream, result, "end a graph") == SCH_OK)
        return graph;
    sch_graph_free(graph);
    return NULL;
}

SchStatus sch_graph_run(SchGraph *graph) {
    return graph && enter(graph->stream)
               ? leave(
                     graph->stream,
                     driver_of(graph->stream)->run_graph(&graph->stream->queue, graph->executable),
                     "run a graph")
               : SCH_FAILED;
}

void sch_graph_free(SchGraph *graph) {
    if (graph && graph->executable && enter_to_release(graph->stream)) {
        // A replay may still be using the scratch of calls, which the caller can free next.
        wait_unless_captured(graph->stream);
        leave(graph->stream,
              driver_of(graph->stream)->free_graph(&graph->stream->queue, graph->executable),
              "free a graph");
    }
    free(graph);
}
