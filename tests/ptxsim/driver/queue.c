// Work that has been submitted and not yet done. It is put off for as long as the driver's
// documentation allows, so that a missing wait gives a wrong result or a fault.

#include "driver/driver.h"

// As with a real driver, a submission waits when the queue is full.
enum { MOST_PENDING = 1024 };

typedef struct {
    Work work;
    Queue queue;
    Ticket ticket, awaited;
    bool is_due;
} Pending;

static Pending pending[MOST_PENDING];
static size_t pending_count;
static Ticket last_ticket;

static bool take_turns(Queue a, Queue b) {
    return a.context == b.context &&
           (a.handle == b.handle || (!a.handle && b.is_blocking) || (!b.handle && a.is_blocking));
}

static void do_work(const Work *work) {
    if (work->context->sticky_error)
        return;
    if (work->kind == MARK) {
        stamp_event(work->event);
        return;
    }
    // Its memory or its code was freed after it was submitted.
    if ((work->kind == LAUNCH ? run_kernel(work) : run_transfer(work)) != CUDA_SUCCESS)
        work->context->sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
}

// Does the work that is due, and all that must come before it.
static void do_due_work(void) {
    for (size_t later = pending_count; later-- > 0;)
        for (size_t i = 0; pending[later].is_due && i < later; i++)
            pending[i].is_due |= pending[i].ticket == pending[later].awaited ||
                                 take_turns(pending[i].queue, pending[later].queue);
    size_t kept = 0;
    for (size_t i = 0; i < pending_count; i++) {
        if (!pending[i].is_due) {
            pending[kept++] = pending[i];
            continue;
        }
        do_work(&pending[i].work);
        free(pending[i].work.launch.arguments);
    }
    pending_count = kept;
}

bool is_pending(Ticket ticket) {
    bool found = false;
    for (size_t i = 0; i < pending_count; i++)
        found |= pending[i].ticket == ticket;
    return found;
}

void finish_ticket(Ticket ticket) {
    for (size_t i = 0; i < pending_count; i++)
        pending[i].is_due = pending[i].ticket == ticket;
    do_due_work();
}

// Waiting for the legacy stream waits for every blocking one too.
void finish_queue(Queue queue) {
    for (size_t i = 0; i < pending_count; i++)
        pending[i].is_due =
            (!queue.handle || pending[i].queue.handle) && take_turns(pending[i].queue, queue);
    do_due_work();
}

void finish_context(const Context *context) {
    for (size_t i = 0; i < pending_count; i++)
        pending[i].is_due = pending[i].queue.context == context;
    do_due_work();
}

Ticket enqueue(const Work *work, Queue queue, Ticket awaited) {
    if (pending_count == MOST_PENDING)
        finish_ticket(pending[MOST_PENDING / 2].ticket);
    pending[pending_count++] = (Pending){copy_work(work), queue, ++last_ticket, awaited, false};
    return last_ticket;
}

Work copy_work(const Work *work) {
    Work copy = *work;
    size_t bytes = work->launch.argument_bytes;
    if (work->kind == LAUNCH)
        copy.launch.arguments = memcpy(zeroed(bytes, 1), work->launch.arguments, bytes);
    return copy;
}
