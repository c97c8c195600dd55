// Public structs that begin with `struct_size` may gain fields, so a caller's may be shorter or
// longer than ours. A field that a caller lacks reads as 0, which must therefore be its default.

#ifndef BASE_STRUCT_SIZE_H
#define BASE_STRUCT_SIZE_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

// The size that a struct had when `member` was its last. No caller's is smaller than the first.
#define SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

static inline size_t callers_size(const void *callers) {
    return callers ? *(const size_t *)callers : 0;
}

// Returns false, and leaves `ours` alone, if `callers` is NULL or smaller than `first_size`.
static inline bool read_struct(void *ours, size_t our_size, const void *callers,
                               size_t first_size) {
    size_t size = callers_size(callers);
    if (size < first_size)
        return false;
    size = size < our_size ? size : our_size;
    memcpy(ours, callers, size);
    memset((char *)ours + size, 0, our_size - size);
    return true;
}

// Fills in the fields that both have, and leaves the caller's struct_size as it is.
static inline void write_struct(void *callers, const void *ours, size_t our_size) {
    size_t size = callers_size(callers) < our_size ? callers_size(callers) : our_size;
    memcpy((size_t *)callers + 1, (const size_t *)ours + 1, size - sizeof(size_t));
}

#endif
