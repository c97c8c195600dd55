// The library is never a cancellation point. A thread that pthread_cancel ended inside it would
// leave locks held, and other threads at work on its stack. So whatever waits, does I/O, or calls
// a driver or the caller's own functions goes between these two. Each costs some nanoseconds, and
// a plain run has neither.

#ifndef BASE_CANCELLATION_H
#define BASE_CANCELLATION_H

#include <pthread.h>

typedef int CancelState;

static inline CancelState defer_cancellation(void) {
    CancelState before;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before;
}

// A request that came meanwhile acts at the thread's next cancellation point.
static inline void restore_cancellation(CancelState before) {
    pthread_setcancelstate(before, &before);
}

#endif
