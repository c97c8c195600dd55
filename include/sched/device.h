// Memory, streams and graphs on GPUs. docs/gpu.md is the reference. A driver is loaded at its first
// use. With CUDA's, work goes in each device's primary context.

#ifndef SCH_DEVICE_H
#define SCH_DEVICE_H

#include <sched/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

// Each back end numbers its own devices, from 0. `target` is any of its targets, such as "vulkan"
// or "cuda-sm_86". The count is 0 if there is no driver, and a stream on device 0 then says why.
SCH_API int sch_device_count_for(const char *target);
// The same for "cuda".
SCH_API int sch_device_count(void);

// A SchStream is a queue of work on one device, for one thread at a time. Its first error sticks:
// later functions on it do nothing and return SCH_FAILED or NULL.

// These three return NULL only when the host is out of memory; every function accepts that NULL.
SCH_API SchStream *sch_stream_new_for(const char *target, int device);
// The same for "cuda". The stream takes turns with CUDA's default stream.
SCH_API SchStream *sch_stream_new(int device);
// Uses a CUstream or cudaStream_t that stays the caller's. NULL is the default stream.
SCH_API SchStream *sch_stream_wrap(int device, void *native_stream);
// Waits for its work. Free its memory and graphs, and stop calls from using it, first.
SCH_API void sch_stream_free(SchStream *stream);
SCH_API const char *sch_stream_error(const SchStream *stream);
// Such as "NVIDIA H100"; empty if the stream could not be opened.
SCH_API const char *sch_stream_device_name(const SchStream *stream);
// The target to compile for it, such as "cuda-sm_90"; likewise empty.
SCH_API const char *sch_stream_target(const SchStream *stream);
// Lines for people, with its limits and the math modes that it honours; likewise empty.
SCH_API const char *sch_stream_device_summary(const SchStream *stream);
SCH_API SchStatus sch_stream_wait(SchStream *stream);

// Device memory, for a SchBuffer with SCH_ON_DEVICE. The host must not dereference it.
SCH_API void *sch_device_allocate(SchStream *stream, size_t bytes);
SCH_API void sch_device_free(SchStream *stream, void *memory);
// Each follows the stream's earlier work, and returns when it is done.
SCH_API SchStatus sch_copy_to_device(SchStream *stream, void *to, const void *from, size_t bytes);
SCH_API SchStatus sch_copy_to_host(SchStream *stream, void *to, const void *from, size_t bytes);

// The device's own time for the work between the two. The second waits for it.
SCH_API SchStatus sch_stream_start_timer(SchStream *stream);
SCH_API SchStatus sch_stream_stop_timer(SchStream *stream, double *seconds);

// Runs that were recorded, with the arguments that they had, to be replayed in one launch.
typedef struct SchGraph SchGraph;

// Between these two, runs on the stream are recorded and not done. Each call must have run with the
// same shapes before, on device buffers alone, with no CPU stage and no `checked`.
SCH_API SchStatus sch_graph_begin(SchStream *stream);
SCH_API SchGraph *sch_graph_end(SchStream *stream);
// Queues it on that stream, which takes any error.
SCH_API SchStatus sch_graph_run(SchGraph *graph);
// Waits for its replays. Free it before the calls that it recorded.
SCH_API void sch_graph_free(SchGraph *graph);

#ifdef __cplusplus
}
#endif

#endif
