// Streams and events.

#include <time.h>

#include "driver/driver.h"

typedef struct {
    Object object;
    bool timed, recorded;
    double milliseconds;
    Ticket ticket;       // of its latest record outside a capture
    uint64_t capture_id; // where it was last recorded, or 0
    Frontier frontier;
} Event;

CUresult find_stream(CUstream handle, Stream **stream) {
    *stream = NULL;
    if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
        return CUDA_SUCCESS;
    *stream = find_object(handle, STREAM);
    REQUIRE(*stream && (*stream)->object.context == current_context(), INVALID_HANDLE);
    return CUDA_SUCCESS;
}

CUresult use_stream(CUstream handle, Stream **stream) {
    TRY(find_stream(handle, stream));
    if (!*stream)
        return handle == CU_STREAM_PER_THREAD ? CUDA_SUCCESS : check_legacy_stream(true);
    REQUIRE(!(*stream)->capture || !(*stream)->capture->invalidated, STREAM_CAPTURE_INVALIDATED);
    return CUDA_SUCCESS;
}

Queue queue_of(CUstream handle) {
    const Stream *stream = find_object(handle, STREAM);
    return (Queue){current_context(), handle == CU_STREAM_LEGACY ? NULL : handle,
                   !stream || stream->blocking};
}

CUresult submit(Work *work, CUstream handle) {
    Stream *stream;
    TRY(use_stream(handle, &stream));
    work->context = current_context();
    if (!stream || !stream->capture) {
        enqueue(work, queue_of(handle), 0);
        return CUDA_SUCCESS;
    }
    Graph *graph = &stream->capture->graph;
    add_node(graph, work, &stream->frontier);
    stream->frontier = (Frontier){1, {(uint32_t)graph->node_count - 1}};
    return CUDA_SUCCESS;
}

static void release_stream(Object *object) {
    Stream *stream = (Stream *)object;
    if (stream->capture && stream->capture->origin == stream)
        end_capture(stream->capture);
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE(handle && flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    Stream *stream = new_object(STREAM, sizeof *stream, current_context(), release_stream);
    stream->blocking = flags != CU_STREAM_NON_BLOCKING;
    *handle = stream->object.handle;
    return CUDA_SUCCESS;
}

static CUresult destroy(const void *handle, Kind kind) {
    DRIVER_CALL(NEEDS_INIT);
    Object *object = find_object(handle, kind);
    REQUIRE(object, INVALID_HANDLE);
    TRY(object->context->sticky_error);
    destroy_object(object);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream handle) {
    return destroy(handle, STREAM);
}

CUresult cuStreamSynchronize(CUstream handle) {
    DRIVER_CALL(NEEDS_CONTEXT);
    Stream *stream;
    TRY(use_stream(handle, &stream));
    if (stream && stream->capture)
        return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(check_unsafe_call());
    finish_queue(queue_of(handle));
    return current_context()->sticky_error;
}

static CUresult merge_frontier(Frontier *into, const Frontier *from) {
    for (size_t i = 0; i < from->count; i++) {
        size_t at = 0;
        while (at < into->count && into->nodes[at] < from->nodes[i])
            at++;
        if (at < into->count && into->nodes[at] == from->nodes[i])
            continue;
        REQUIRE(into->count < COUNT(into->nodes), NOT_SUPPORTED);
        memmove(&into->nodes[at + 1], &into->nodes[at], (into->count++ - at) * sizeof *into->nodes);
        into->nodes[at] = from->nodes[i];
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent event_handle, unsigned flags) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE(flags == 0, INVALID_VALUE);
    const Event *event = find_object(event_handle, EVENT);
    REQUIRE(event, INVALID_HANDLE);
    Stream *stream;
    TRY(use_stream(stream_handle, &stream));
    if (!event->capture_id) {
        if (event->recorded && stream && stream->capture)
            return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
        enqueue(&(Work){.kind = MARK, .context = current_context()}, queue_of(stream_handle),
                event->ticket);
        return CUDA_SUCCESS;
    }

    // Waiting for a captured event draws the stream into that capture.
    Capture *capture = find_capture(event->capture_id);
    REQUIRE(capture, INVALID_VALUE);
    if (!stream)
        return spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return spoil(stream->capture, spoil(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    stream->capture = capture;
    return merge_frontier(&stream->frontier, &event->frontier);
}

CUresult cuEventCreate(CUevent *handle, unsigned flags) {
    DRIVER_CALL(NEEDS_CONTEXT);
    bool timed = !(flags & CU_EVENT_DISABLE_TIMING);
    REQUIRE(handle && flags < 2 * CU_EVENT_INTERPROCESS &&
                !(timed && (flags & CU_EVENT_INTERPROCESS)),
            INVALID_VALUE);
    Event *event = new_object(EVENT, sizeof *event, current_context(), NULL);
    event->timed = timed;
    *handle = event->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle) {
    return destroy(handle, EVENT);
}

void stamp_event(CUevent handle) {
    Event *event = find_object(handle, EVENT);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (event)
        event->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

CUresult cuEventRecord(CUevent event_handle, CUstream stream_handle) {
    DRIVER_CALL(NEEDS_CONTEXT);
    Event *event = find_object(event_handle, EVENT);
    REQUIRE(event && event->object.context == current_context(), INVALID_HANDLE);
    Stream *stream;
    TRY(use_stream(stream_handle, &stream));
    event->recorded = true;
    event->capture_id = stream && stream->capture ? stream->capture->id : 0;
    if (event->capture_id)
        event->frontier = stream->frontier;
    else
        event->ticket =
            enqueue(&(Work){.kind = MARK, .context = current_context(), .event = event_handle},
                    queue_of(stream_handle), 0);
    return CUDA_SUCCESS;
}

static CUresult find_uncaptured_event(CUevent handle, const Event **event) {
    *event = find_object(handle, EVENT);
    REQUIRE(*event, INVALID_HANDLE);
    TRY((*event)->object.context->sticky_error);
    Capture *capture = find_capture((*event)->capture_id);
    if (capture)
        capture->invalidated = true;
    REQUIRE(!(*event)->capture_id, CAPTURED_EVENT);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent handle) {
    DRIVER_CALL(NEEDS_INIT);
    const Event *event;
    TRY(find_uncaptured_event(handle, &event));
    TRY(check_unsafe_call());
    finish_ticket(event->ticket);
    return event->object.context->sticky_error;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE(milliseconds, INVALID_VALUE);
    const Event *first, *last;
    TRY(find_uncaptured_event(start, &first));
    TRY(find_uncaptured_event(end, &last));
    REQUIRE(first->timed && first->recorded && last->timed && last->recorded, INVALID_HANDLE);
    REQUIRE(!is_pending(first->ticket) && !is_pending(last->ticket), NOT_READY);
    *milliseconds = (float)(last->milliseconds - first->milliseconds);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    return cuEventElapsedTime_v2(milliseconds, start, end);
}
