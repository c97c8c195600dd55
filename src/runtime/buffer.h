// The geometry of a caller's buffer.

#ifndef RUNTIME_BUFFER_H
#define RUNTIME_BUFFER_H

#include "base/struct_size.h"

#include <sched/runtime.h>

#define FIRST_BUFFER_SIZE SIZE_THROUGH(SchBuffer, flags)

// All of these expect a valid type and rank, and extents that are not negative.

bool buffer_is_empty(const SchBuffer *buffer);

// The bytes begin..end, relative to `data`, that hold every element; 0..0 if there are none.
typedef struct ByteSpan {
    int64_t begin, end;
} ByteSpan;
// Returns false if the span does not fit in 64 bits.
bool buffer_span(const SchBuffer *buffer, ByteSpan *span);

// Whether two elements of the buffer, or an element of each buffer, may share a byte. Views that
// interleave, such as the halves or the even and odd columns of one matrix, do not. The spans must
// be representable. A layout too intricate to decide quickly counts as overlapping.
bool buffer_overlaps_itself(const SchBuffer *buffer);
bool buffers_overlap(const SchBuffer *a, const SchBuffer *b);

// Copies the elements of `box` (whose strides are ignored), which lies inside both buffers.
void buffer_copy(const SchBuffer *to, const SchBuffer *from, const SchDim *box);

#endif
