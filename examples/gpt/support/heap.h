// A priority queue of token ids or positions. The lowest priority comes first, and among equal
// priorities the lowest item.

#ifndef GPT_HEAP_H
#define GPT_HEAP_H

#include <stddef.h>
#include <stdint.h>

typedef struct HeapEntry {
    double priority;
    size_t item;
} HeapEntry;

// The caller provides `entries`, with room for everything that it will push.
typedef struct Heap {
    HeapEntry *entries;
    size_t count;
} Heap;

void heap_push(Heap *heap, double priority, size_t item);
// The heap must not be empty.
HeapEntry heap_pop(Heap *heap);

#endif
