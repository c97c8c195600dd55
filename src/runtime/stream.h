// The inside of a stream.

#ifndef RUNTIME_STREAM_H
#define RUNTIME_STREAM_H

#include "runtime/driver.h"

struct SchStream {
    const Device *device; // NULL if it could not be opened
    DeviceQueue queue;
    bool is_recording, is_timing;
    Problem problem;
};

// Whether work for the stream goes into a graph, which may be one that the caller began with the
// driver's own functions. The device must be entered.
bool is_captured(const SchStream *stream, Problem *problem);

#endif
