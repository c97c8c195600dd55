// The services through which generated code calls the user's tracer and extern stages. Each takes
// its arguments as an array of 64-bit words.

#ifndef RUNTIME_CALLBACKS_H
#define RUNTIME_CALLBACKS_H

#include "runtime/workspace.h"

// After these come `lanes` values, each an i64, a u64 or an f64, and then `lanes` of each
// coordinate.
enum {
    EVENT_KIND,
    EVENT_FUNC,
    EVENT_TEXT,
    EVENT_MEMBER,
    EVENT_TYPE,
    EVENT_RANK,
    EVENT_LANES,
    EVENT_MASK, // a bit for each lane that is to be reported
    EVENT_VALUES
};

void report_events(Frame *frame, const uint64_t *words);

// After these come the outputs, the inputs and the scalars.
enum {
    EXTERN_FUNCTION,
    EXTERN_USER,
    EXTERN_OUTPUTS,
    EXTERN_INPUTS,
    EXTERN_SCALARS,
    EXTERN_OPERANDS
};
// A buffer is its type, its rank and its first element's address. Each dimension then has the
// address one step along it, its minimum and its extent. A scalar is its type, and its value as in
// an event.
enum { MAX_EXTERN_BUFFERS = 16, MAX_EXTERN_SCALARS = 32 };

int32_t call_extern(Frame *frame, const char *origin, const uint64_t *words);

#endif
