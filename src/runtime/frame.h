// The inside of a workspace: a tree of frames, one level for each level of parallel loops.

#ifndef RUNTIME_FRAME_H
#define RUNTIME_FRAME_H

#include "runtime/ahead.h"
#include "runtime/pool.h"
#include "runtime/tally.h"
#include "runtime/workspace.h"

#include <stdalign.h>
#include <stdatomic.h>

typedef struct ScratchBlock {
    void *memory; // NULL while the capacity is 0
    size_t capacity;
    int siblings; // the most that its frame has had while using it
} ScratchBlock;

struct Frame {
    const Services *services;
    Tally *tally; // NULL unless the kernel is profiled
    Workspace *workspace;
    int threads;  // that a loop started from this frame may use
    int siblings; // the participants of the loop that it is now in, itself included
    int child_count;
    Frame **children;

    // How many chunks of this participant's share of that loop are taken. Its siblings write it
    // too.
    alignas(CACHE_DISTANCE) _Atomic uint64_t claimed;

    alignas(CACHE_DISTANCE) ScratchBlock blocks[];
};

struct AheadBlocks {
    SchAllocator allocator;
    int count;
    ScratchBlock blocks[];
};

typedef struct DeviceRun DeviceRun;

struct Workspace {
    Frame *root;
    int block_count;
    SchExecutor executor;
    SchAllocator allocator; // all zero for the default
    SchTracer *tracer;      // or NULL
    void *tracer_user;
    const AheadBlocks *lent; // stand in for the first blocks; or NULL
    DeviceRun *device_run;   // or NULL
    atomic_bool uneven;      // some frame may hold less than a sibling
    atomic_bool failed;
    char error[4096];
    size_t tally_bytes; // 0 unless the kernel is profiled
    Tally *_Atomic tallies;
};

// Keeps the first failure. Any thread of a run may call it. (workspace.c)
__attribute__((format(printf, 2, 3))) void record_failure(Workspace *workspace, const char *format,
                                                          ...);

// Frames and their blocks (frame.c)

void release_block(const SchAllocator *allocator, ScratchBlock *block);

// NULL when out of memory.
Frame *frame_new(Workspace *workspace, const Services *services);
// Both also apply to the frame's descendants.
void frame_free(Frame *frame);
void frame_release_blocks(Frame *frame);

// Returns `count`, or as many children as there is memory for.
int frame_provide_children(Frame *frame, int count);
// Gives each descendant as much as any that could have done its work, in runs on `threads`.
void frame_even_out(Frame *frame, int threads);

// Tallies (tally.c)

// Returns false when out of memory.
bool add_tally(Frame *frame);
void free_tallies(Workspace *workspace);

// Services

void *frame_scratch(Frame *frame, int32_t block, int64_t bytes, const char *name);
int32_t parallel_for(Frame *frame, ParallelBody *body, const void *closure, int64_t begin,
                     int64_t end, int64_t grain);

#endif
