// The inside of a stream.

#ifndef RUNTIME_STREAM_H
#define RUNTIME_STREAM_H

#include "runtime/cuda_driver.h"

struct SchStream {
    const Device *device; // NULL if it could not be opened
    void *handle;         // that takes its work now
    // While a stream of our own records, the one that it usually is; otherwise NULL.
    void *usual_handle;
    bool owns_handle, is_recording, is_timing;
    void *events[2];
    Problem problem;
};

// Whether work for the stream goes into a graph, which may be one that the caller began with CUDA's
// own functions. The device must be entered.
bool is_captured(const SchStream *stream, Problem *problem);

#endif
