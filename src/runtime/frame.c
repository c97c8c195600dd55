#include "runtime/frame.h"

#include "base/cancellation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SCRATCH_ALIGNMENT = 64, HUGE_PAGE_BYTES = 2 << 20 };

// The size is rounded up too, so that two threads' blocks never share a cache line.
static void *allocate_aligned(size_t alignment, size_t bytes) {
    return aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

// Blocks

void release_block(const SchAllocator *allocator, ScratchBlock *block) {
    if (!allocator->allocate) {
        free(block->memory);
    } else if (block->memory) {
        CancelState before = defer_cancellation();
        allocator->release(allocator->user, block->memory, block->capacity);
        restore_cancellation(before);
    }
    block->memory = NULL;
    block->capacity = 0;
}

// Huge pages save a large block most of its page faults and TLB misses.
static void *allocate_block(size_t bytes) {
    if (bytes < HUGE_PAGE_BYTES)
        return allocate_aligned(SCRATCH_ALIGNMENT, bytes);
    void *memory = allocate_aligned(HUGE_PAGE_BYTES, bytes);
    if (memory)
        madvise(memory, bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return memory;
}

static bool resize_block(const SchAllocator *allocator, ScratchBlock *block, size_t bytes) {
    release_block(allocator, block);
    CancelState before = defer_cancellation();
    block->memory =
        allocator->allocate ? allocator->allocate(allocator->user, bytes) : allocate_block(bytes);
    restore_cancellation(before);
    block->capacity = block->memory ? bytes : 0;
    return block->memory != NULL;
}

// Our own blocks grow by at least half, for sizes that creep up from run to run. A user's allocator
// is asked for exactly what is needed.
static bool grow_block(const SchAllocator *allocator, ScratchBlock *block, size_t bytes) {
    size_t roomy = block->capacity + block->capacity / 2;
    return (!allocator->allocate && roomy > bytes && resize_block(allocator, block, roomy)) ||
           resize_block(allocator, block, bytes);
}

void *frame_scratch(Frame *frame, int32_t block, int64_t bytes, const char *name) {
    static alignas(SCRATCH_ALIGNMENT) char no_bytes[1];
    Workspace *workspace = frame->workspace;
    ScratchBlock *held = &frame->blocks[block];
    if (workspace->lent && block < workspace->lent->count)
        return workspace->lent->blocks[block].memory ? workspace->lent->blocks[block].memory
                                                     : no_bytes;
    if (bytes == 0)
        return held->memory ? held->memory : no_bytes;
    if (bytes < 0 || (uint64_t)bytes > SIZE_MAX / 2) {
        record_failure(workspace, "out of memory: the size of '%.3900s' in bytes overflows", name);
        return NULL;
    }
    if ((size_t)bytes <= held->capacity && frame->siblings <= held->siblings)
        return held->memory;

    atomic_store_explicit(&workspace->uneven, true, memory_order_relaxed);
    if (held->siblings < frame->siblings)
        held->siblings = frame->siblings;
    if ((size_t)bytes > held->capacity && !grow_block(&workspace->allocator, held, (size_t)bytes))
        record_failure(workspace, "out of memory: cannot allocate %" PRId64 " bytes for '%.3900s'",
                       bytes, name);
    return held->memory;
}

// Frames

Frame *frame_new(Workspace *workspace, const Services *services) {
    size_t bytes = sizeof(Frame) + (size_t)workspace->block_count * sizeof(ScratchBlock);
    Frame *frame = allocate_aligned(alignof(Frame), bytes);
    if (!frame)
        return NULL;
    memset(frame, 0, bytes);
    frame->services = services;
    frame->workspace = workspace;
    frame->threads = frame->siblings = 1;
    if (workspace->tally_bytes && !add_tally(frame)) {
        free(frame);
        return NULL;
    }
    return frame;
}

void frame_release_blocks(Frame *frame) {
    for (int i = 0; i < frame->workspace->block_count; i++)
        release_block(&frame->workspace->allocator, &frame->blocks[i]);
    for (int i = 0; i < frame->child_count; i++)
        frame_release_blocks(frame->children[i]);
}

void frame_free(Frame *frame) {
    while (frame->child_count > 0)
        frame_free(frame->children[--frame->child_count]);
    frame_release_blocks(frame);
    free((void *)frame->children);
    free(frame);
}

int frame_provide_children(Frame *frame, int count) {
    if (count <= frame->child_count)
        return count;
    atomic_store_explicit(&frame->workspace->uneven, true, memory_order_relaxed);
    Frame **children = (Frame **)realloc((void *)frame->children, (size_t)count * sizeof(Frame *));
    if (!children)
        return frame->child_count;
    frame->children = children;
    for (; frame->child_count < count; frame->child_count++)
        if (!(children[frame->child_count] = frame_new(frame->workspace, frame->services)))
            break;
    return frame->child_count;
}

// Gives `to` whatever `from` holds and `to` could need. It is child number `position` of a frame
// with at most `threads`, so it is used only in loops with more participants than `position`.
// Running out of memory here is no failure: a later run that needs the block will ask again.
static void match(Frame *to, const Frame *from, int position, int threads) {
    for (int i = 0; i < to->workspace->block_count; i++) {
        ScratchBlock *block = &to->blocks[i];
        const ScratchBlock *model = &from->blocks[i];
        if (position >= model->siblings)
            continue;
        if (block->siblings < model->siblings)
            block->siblings = model->siblings;
        if (block->capacity < model->capacity)
            resize_block(&to->workspace->allocator, block, model->capacity);
    }
    threads /= position + 1;
    int children =
        frame_provide_children(to, from->child_count < threads ? from->child_count : threads);
    for (int i = 0; i < children; i++)
        match(to->children[i], from->children[i], i, threads);
}

void frame_even_out(Frame *frame, int threads) {
    if (frame->child_count == 0)
        return;
    Frame *first = frame->children[0];
    for (int i = 1; i < frame->child_count; i++)
        match(first, frame->children[i], 0, threads);
    frame_even_out(first, threads);
    for (int i = 1; i < frame->child_count; i++)
        match(frame->children[i], first, i, threads);
}
