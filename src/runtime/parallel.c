// Shares a parallel loop out among participants, on any executor.
//
// The loop's chunks are cut into one contiguous share for each participant, so a loop that is run
// again finds its data in the same caches. A participant works through its own share and then
// through what is left of the others'. Each claim takes a quarter of what remains of a share: few
// claims in all, and small ones at the end, where they even out the finish.
//
// Threads that the loop has too few chunks for are divided among its participants, for the loops
// nested in it. So a whole run never has more threads than it was given.

#include "base/cancellation.h"
#include "runtime/float_mode.h"
#include "runtime/frame.h"

typedef struct ParallelLoop {
    alignas(CACHE_DISTANCE) ParallelBody *body;
    const void *closure;
    int64_t begin, end;
    uint64_t grain, chunks;
    Frame *const *frames;
    int participants, threads_each;

    alignas(CACHE_DISTANCE) atomic_bool failed;
    atomic_bool all_claimed; // saves later participants a long scan that would find nothing
} ParallelLoop;

static int64_t chunk_start(const ParallelLoop *loop, uint64_t chunk) {
    return chunk < loop->chunks ? (int64_t)((uint64_t)loop->begin + chunk * loop->grain)
                                : loop->end;
}

static bool is_set(const atomic_bool *flag) {
    return atomic_load_explicit(flag, memory_order_relaxed);
}

// The executor orders the bodies' memory accesses, so the claims need no ordering of their own.
static void finish_share(ParallelLoop *loop, int owner, Frame *frame) {
    uint64_t length = loop->chunks / (uint64_t)loop->participants;
    uint64_t longer_shares = loop->chunks % (uint64_t)loop->participants,
             position = (uint64_t)owner;
    uint64_t first = position * length + (position < longer_shares ? position : longer_shares);
    length += position < longer_shares;

    _Atomic uint64_t *claimed = &loop->frames[owner]->claimed;
    uint64_t from = atomic_load_explicit(claimed, memory_order_relaxed);
    while (from < length && !is_set(&loop->failed)) {
        uint64_t to = from + (length - from - 1) / 4 + 1;
        if (!atomic_compare_exchange_weak_explicit(claimed, &from, to, memory_order_relaxed,
                                                   memory_order_relaxed))
            continue;
        if (loop->body(frame, loop->closure, chunk_start(loop, first + from),
                       chunk_start(loop, first + to)) != 0)
            atomic_store_explicit(&loop->failed, true, memory_order_relaxed);
        from = to;
    }
}

static Frame *enter_frame(Frame *frame, int siblings, int threads) {
    frame->siblings = siblings;
    frame->threads = threads;
    return frame;
}

static void participate(void *closure, int index) {
    ParallelLoop *loop = closure;
    FloatMode mode = enter_default_float_mode();
    Frame *frame = enter_frame(loop->frames[index], loop->participants, loop->threads_each);
    for (int i = 0; i < loop->participants && !is_set(&loop->all_claimed); i++)
        finish_share(loop, (index + i) % loop->participants, frame);
    if (loop->participants > 2 && !is_set(&loop->all_claimed))
        atomic_store_explicit(&loop->all_claimed, true, memory_order_relaxed);
    restore_float_mode(mode);
}

int32_t parallel_for(Frame *frame, ParallelBody *body, const void *closure, int64_t begin,
                     int64_t end, int64_t grain) {
    if (begin >= end)
        return 0;
    uint64_t step = grain > 1 ? (uint64_t)grain : 1;
    uint64_t chunks = ((uint64_t)end - (uint64_t)begin - 1) / step + 1;
    int wanted = chunks < (uint64_t)frame->threads ? (int)chunks : frame->threads;
    int participants = frame_provide_children(frame, wanted);
    if (participants == 0) {
        record_failure(frame->workspace, "out of memory: cannot start a parallel loop");
        return 1;
    }
    if (participants == 1)
        return body(enter_frame(frame->children[0], 1, frame->threads), closure, begin, end);

    ParallelLoop loop = {.body = body,
                         .closure = closure,
                         .begin = begin,
                         .end = end,
                         .grain = step,
                         .chunks = chunks,
                         .frames = frame->children,
                         .participants = participants,
                         .threads_each = frame->threads / participants};
    for (int i = 0; i < participants; i++)
        atomic_store_explicit(&frame->children[i]->claimed, 0, memory_order_relaxed);
    const SchExecutor *executor = &frame->workspace->executor;
    CancelState before = defer_cancellation();
    executor->run(executor->user, participants, participate, &loop);
    restore_cancellation(before);
    return is_set(&loop.failed);
}
