// What generated code needs while it runs: scratch memory, threads and a way to fail.

#ifndef RUNTIME_WORKSPACE_H
#define RUNTIME_WORKSPACE_H

#include <sched/runtime.h>

// The scratch memory of one thread of execution. A kernel starts in the workspace's root frame, and
// each participant of a parallel loop gets a child of the frame that started the loop. Its first
// member is a `const Services *`, through which generated code makes every call to the runtime.
typedef struct Frame Frame;

// Generated functions return 0, or 1 once a failure is recorded.
typedef int32_t KernelEntry(Frame *frame, const uint64_t *slots);
typedef int32_t ParallelBody(Frame *frame, const void *closure, int64_t begin, int64_t end);

struct Launch;

// The order of the members is known to generated code.
typedef struct Services {
    // The frame's block number `block`, of at least `bytes` bytes and with undefined contents. A
    // block is kept from run to run. Negative `bytes` means that the size overflowed. On failure,
    // records that there is no memory for the Func `name` and returns NULL.
    void *(*scratch)(Frame *frame, int32_t block, int64_t bytes, const char *name);
    // Covers begin..end with calls of `body` on disjoint ranges, each but the last a multiple of
    // `grain` long. Stops early after a failure.
    int32_t (*parallel_for)(Frame *frame, ParallelBody *body, const void *closure, int64_t begin,
                            int64_t end, int64_t grain);
    // Records that a `checked` acted. `origin` is like "emb.algo:3: checked in 'x'".
    void (*check_failed)(Frame *frame, const char *origin, int64_t value, int64_t lo, int64_t hi,
                         int32_t is_unsigned);

    // For pipelines with GPU kernels: see device_run.h.

    // Starts a scratch block's mirror afresh. `host` may be NULL.
    void (*reset_mirror)(Frame *frame, int32_t mirror, void *host, int64_t bytes, const char *name);
    // Readies it for one side. `origin`, if given, gets the device's address of element 0.
    int32_t (*use_mirror)(Frame *frame, int32_t mirror, int32_t use, uint64_t *origin);
    int32_t (*launch)(Frame *frame, const struct Launch *launch);

    // See callbacks.h.
    void (*report_events)(Frame *frame, const uint64_t *words);
    int32_t (*call_extern)(Frame *frame, const char *origin, const uint64_t *words);
} Services;

// Belongs to one call.
typedef struct Workspace Workspace;

// NULL when out of memory. Each frame has `block_count` blocks.
Workspace *workspace_new(int block_count);
void workspace_free(Workspace *workspace);

// 0 and NULL mean the defaults. A new allocator releases all scratch.
void workspace_set_threads(Workspace *workspace, int threads);
void workspace_set_executor(Workspace *workspace, const SchExecutor *executor);
void workspace_set_tracer(Workspace *workspace, SchTracer *tracer, void *user);
void workspace_set_allocator(Workspace *workspace, const SchAllocator *allocator);

// Runs the kernel in the default floating-point mode on every thread, and restores the caller's.
// Afterwards each participant's frame holds as much as any of its siblings needed, so that however
// the work is shared out, the same run allocates nothing the next time.
bool workspace_run(Workspace *workspace, KernelEntry *entry, const uint64_t *slots);

// For code outside the kernel, such as staging copies and the interpreter.
Frame *workspace_root(Workspace *workspace);
const Services *frame_services(const Frame *frame);

// The first failure since workspace_clear_error, or NULL.
const char *workspace_error(const Workspace *workspace);
void workspace_clear_error(Workspace *workspace);

#endif
