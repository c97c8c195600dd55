#include "runtime/workspace.h"

#include "runtime/callbacks.h"
#include "runtime/device_run.h"
#include "runtime/float_mode.h"
#include "runtime/frame.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void record_failure(Workspace *workspace, const char *format, ...) {
    if (atomic_exchange(&workspace->failed, true))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(workspace->error, sizeof workspace->error, format, arguments);
    va_end(arguments);
}

static void check_failed(Frame *frame, const char *origin, int64_t value, int64_t lo, int64_t hi,
                         int32_t is_unsigned) {
    if (is_unsigned)
        record_failure(frame->workspace,
                       "%.3900s failed: %" PRIu64 " is outside %" PRIu64 " to %" PRIu64, origin,
                       (uint64_t)value, (uint64_t)lo, (uint64_t)hi);
    else
        record_failure(frame->workspace,
                       "%.3900s failed: %" PRId64 " is outside %" PRId64 " to %" PRId64, origin,
                       value, lo, hi);
}

static const Services services = {frame_scratch, parallel_for,     check_failed,  reset_mirror,
                                  use_mirror,    launch_on_device, report_events, call_extern};

Workspace *workspace_new(int block_count) {
    Workspace *workspace = calloc(1, sizeof *workspace);
    if (!workspace)
        return NULL;
    workspace->block_count = block_count;
    workspace->root = frame_new(workspace, &services);
    if (!workspace->root) {
        free(workspace);
        return NULL;
    }
    workspace_set_threads(workspace, 0);
    workspace_set_executor(workspace, NULL);
    return workspace;
}

void workspace_free(Workspace *workspace) {
    if (!workspace)
        return;
    detach_device(workspace);
    frame_free(workspace->root);
    free_tallies(workspace);
    free(workspace);
}

void workspace_set_threads(Workspace *workspace, int threads) {
    if (threads <= 0)
        threads = sch_default_threads();
    workspace->root->threads = threads < MOST_THREADS ? threads : MOST_THREADS;
    atomic_store_explicit(&workspace->uneven, true, memory_order_relaxed);
}

void workspace_set_executor(Workspace *workspace, const SchExecutor *executor) {
    workspace->executor = executor ? *executor : (SchExecutor){.run = pool_run};
}

void workspace_set_tracer(Workspace *workspace, SchTracer *tracer, void *user) {
    workspace->tracer = tracer;
    workspace->tracer_user = user;
}

void workspace_set_allocator(Workspace *workspace, const SchAllocator *allocator) {
    frame_release_blocks(workspace->root);
    workspace->allocator = allocator ? *allocator : (SchAllocator){0};
}

bool workspace_run(Workspace *workspace, KernelEntry *entry, const uint64_t *slots) {
    FloatMode mode = enter_default_float_mode();
    bool succeeded = entry(workspace->root, slots) == 0;
    restore_float_mode(mode);
    if (succeeded && atomic_load_explicit(&workspace->uneven, memory_order_relaxed)) {
        frame_even_out(workspace->root, workspace->root->threads);
        atomic_store_explicit(&workspace->uneven, false, memory_order_relaxed);
    }
    return succeeded;
}

Frame *workspace_root(Workspace *workspace) {
    return workspace->root;
}

const Services *frame_services(const Frame *frame) {
    return frame->services;
}

const char *workspace_error(const Workspace *workspace) {
    return atomic_load_explicit(&workspace->failed, memory_order_relaxed) ? workspace->error : NULL;
}

void workspace_clear_error(Workspace *workspace) {
    atomic_store_explicit(&workspace->failed, false, memory_order_relaxed);
}
