#include "support/heap.h"

#include <stdbool.h>

static bool precedes(HeapEntry a, HeapEntry b) {
    return a.priority < b.priority || (a.priority == b.priority && a.item < b.item);
}

void heap_push(Heap *heap, double priority, size_t item) {
    HeapEntry entry = {priority, item};
    size_t hole = heap->count++;
    while (hole > 0 && precedes(entry, heap->entries[(hole - 1) / 2])) {
        heap->entries[hole] = heap->entries[(hole - 1) / 2];
        hole = (hole - 1) / 2;
    }
    heap->entries[hole] = entry;
}

HeapEntry heap_pop(Heap *heap) {
    HeapEntry *entries = heap->entries;
    HeapEntry first = entries[0], last = entries[--heap->count];
    size_t hole = 0;
    for (size_t child = 1; child < heap->count; child = 2 * hole + 1) {
        if (child + 1 < heap->count && precedes(entries[child + 1], entries[child]))
            child++;
        if (!precedes(entries[child], last))
            break;
        entries[hole] = entries[child];
        hole = child;
    }
    entries[hole] = last;
    return first;
}
