// Each worker has a mailbox. A caller reserves free workers, offers each a task, runs its own, and
// then takes back the offers that nobody has accepted. So it waits only for tasks that are running,
// and needs no worker to make progress: that is what makes nesting, many callers at once, a failure
// to create threads and a busy machine all safe.
//
//     ASLEEP <-- IDLE <-> OFFERED --> RUNNING --> IDLE
//        |                  ^            |         ^
//        +------------------+            +-> AWAITED

#include "runtime/pool.h"

#include "base/cancellation.h"
#include "runtime/cpu_count.h"

#include <pthread.h>
#include <sched.h>
#include <sched/runtime.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <time.h>

enum {
    // A thread that waits polls for this long before it sleeps, since waking it would take tens of
    // microseconds. After the first part it lets other threads have its CPU between polls.
    POLL_NANOSECONDS = 200000,
    GREEDY_NANOSECONDS = 20000,
    POLLS_PER_CLOCK_READING = 32,

    RETRY_NANOSECONDS = 100000000,    // after failing to create a thread
    CPU_CHECK_NANOSECONDS = 10000000, // between two looks at one caller's CPUs
    STACK_BYTES = 8 << 20,
};

typedef enum State {
    IDLE,
    ASLEEP, // on `offered`
    OFFERED,
    RUNNING,
    AWAITED, // running, with the caller asleep on `finished`
} State;

typedef struct Worker {
    // The mailbox. A NULL task ends the thread.
    alignas(CACHE_DISTANCE) _Atomic State state;
    int index;
    Task *task;
    void *closure;

    alignas(CACHE_DISTANCE) atomic_bool reserved;
    struct Worker *next_reserved; // by the same caller
    sem_t offered, finished;
    pthread_t thread;
} Worker;

static Worker workers[MOST_THREADS - 1];
static atomic_int worker_count;
static atomic_int cpu_count; // that the workers may use

static pthread_mutex_t growth_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int64_t no_growth_before;
static bool is_closed; // under the lock: the workers' threads may be gone

// Waiting

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static int64_t now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool change_state(Worker *worker, State from, State to) {
    return atomic_load(&worker->state) == from &&
           atomic_compare_exchange_strong(&worker->state, &from, to);
}

// Returns whether the worker leaves `state` soon.
static bool poll_while(Worker *worker, State state) {
    bool crowded = atomic_load(&worker_count) >= atomic_load(&cpu_count);
    for (int64_t start = 0;;) {
        for (int i = 0; i < POLLS_PER_CLOCK_READING; i++) {
            if (atomic_load(&worker->state) != state)
                return true;
            relax();
        }
        int64_t time = now();
        start = start ? start : time;
        if (time - start > POLL_NANOSECONDS)
            return false;
        if (crowded || time - start > GREEDY_NANOSECONDS)
            sched_yield();
    }
}

// Returns once the worker has left `state`. Whoever finds it in `sleeping` must post `semaphore`.
static void wait_while(Worker *worker, State state, State sleeping, sem_t *semaphore) {
    if (poll_while(worker, state) || !change_state(worker, state, sleeping))
        return;
    while (sem_wait(semaphore) != 0) // interrupted by a signal
        continue;
}

// CPUs
//
// A new thread inherits the CPUs of its maker, which may be pinned to one. So all the workers are
// given one mask, which holds the CPUs of every caller so far. It never holds any other, since the
// whole process may have been confined on purpose.

static void set_cpus(const Worker *worker, const CpuMask *mask) {
    pthread_setaffinity_np(worker->thread, sizeof mask->sets, mask->sets);
}

// Under the lock, with at least one worker.
static void add_own_cpus(void) {
    CpuMask old, joined;
    if (!get_cpus(workers[0].thread, &old) || !get_cpus(pthread_self(), &joined))
        return;
    CPU_OR_S(sizeof joined.sets, joined.sets, joined.sets, old.sets);
    atomic_store(&cpu_count, count_usable_cpus(&joined));
    if (CPU_EQUAL_S(sizeof joined.sets, joined.sets, old.sets))
        return;
    for (int position = 0; position < atomic_load(&worker_count); position++)
        set_cpus(&workers[position], &joined);
}

// Looking takes system calls, so a thread does it on its first loop, and then only now and again.
static void share_cpus_with_workers(void) {
    static _Thread_local int64_t next_look;
    int64_t time = read_clock(CLOCK_MONOTONIC_COARSE);
    if (time < next_look || atomic_load(&worker_count) == 0)
        return;
    next_look = time + CPU_CHECK_NANOSECONDS;
    pthread_mutex_lock(&growth_lock);
    if (!is_closed)
        add_own_cpus();
    pthread_mutex_unlock(&growth_lock);
}

// Workers

static void *work(void *argument) {
    Worker *worker = argument;
    for (;;) {
        wait_while(worker, IDLE, ASLEEP, &worker->offered);
        if (!change_state(worker, OFFERED, RUNNING))
            continue;
        if (!worker->task)
            return NULL;
        worker->task(worker->closure, worker->index);
        if (atomic_exchange(&worker->state, IDLE) == AWAITED)
            sem_post(&worker->finished);
    }
}

static bool start_thread(Worker *worker) {
    atomic_store(&worker->state, IDLE);
    atomic_store(&worker->reserved, false);
    sem_init(&worker->offered, 0, 0);
    sem_init(&worker->finished, 0, 0);

    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = pthread_create(&worker->thread, &attributes, work, worker) == 0;
    pthread_attr_destroy(&attributes);
    if (started)
        pthread_setname_np(worker->thread, "sched worker");
    return started;
}

// The program's signals are for its own threads. Faults stay unblocked, to reach its handlers.
static void block_signals(sigset_t *previous) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof faults[0]; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, previous);
}

// Under the lock.
static void add_worker(int position) {
    if (position == 0)
        atomic_store(&cpu_count, sch_default_threads());
    if (!start_thread(&workers[position])) {
        atomic_store(&no_growth_before, now() + RETRY_NANOSECONDS);
        return;
    }
    CpuMask shared;
    if (position > 0 && get_cpus(workers[0].thread, &shared))
        set_cpus(&workers[position], &shared);
    atomic_store(&worker_count, position + 1);
}

// Returns whether worker number `position` exists, after starting it if it is the next one.
static bool grow_to(int position) {
    if (now() < atomic_load(&no_growth_before))
        return false;
    sigset_t signals;
    block_signals(&signals); // a new thread inherits the mask
    pthread_mutex_lock(&growth_lock);
    if (position == atomic_load(&worker_count) && now() >= atomic_load(&no_growth_before))
        add_worker(position);
    pthread_mutex_unlock(&growth_lock);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    return position < atomic_load(&worker_count);
}

// Callers

static bool reserve(Worker *worker) {
    return !atomic_load(&worker->reserved) && !atomic_exchange(&worker->reserved, true);
}

static void offer(Worker *worker, Task *task, void *closure, int index) {
    worker->task = task;
    worker->closure = closure;
    worker->index = index;
    if (atomic_exchange(&worker->state, OFFERED) == ASLEEP)
        sem_post(&worker->offered);
}

// The pool grows until it can fill the CPUs, or serve the largest single request if that is more.
static bool has_worker(int position, int tasks) {
    if (position < atomic_load(&worker_count))
        return true;
    int threads = position + 2; // with the new worker and the caller
    return threads <= MOST_THREADS && (threads <= tasks || threads <= atomic_load(&cpu_count)) &&
           grow_to(position);
}

void pool_run(void *user, int count, Task *task, void *closure) {
    (void)user;
    share_cpus_with_workers();
    Worker *helpers = NULL;
    int next = 1;
    for (int position = 0; next < count && has_worker(position, count); position++) {
        Worker *worker = &workers[position];
        if (reserve(worker)) {
            offer(worker, task, closure, next++);
            worker->next_reserved = helpers;
            helpers = worker;
        }
    }

    if (count > 0)
        task(closure, 0);
    while (next < count)
        task(closure, next++);
    for (Worker *worker = helpers; worker; worker = worker->next_reserved)
        if (change_state(worker, OFFERED, IDLE))
            task(closure, worker->index);

    while (helpers) {
        Worker *worker = helpers;
        helpers = worker->next_reserved;
        wait_while(worker, RUNNING, AWAITED, &worker->finished);
        atomic_store_explicit(&worker->reserved, false, memory_order_release);
    }
}

// The life of the process

// A child has none of its parent's other threads, one of which may have held the lock.
static void forget_workers(void) {
    atomic_store(&worker_count, 0);
    pthread_mutex_init(&growth_lock, NULL);
}

__attribute__((constructor)) static void open_pool(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

// Runs at exit, and before dlclose unmaps the code that the workers are in. Those that a run is
// still using are left to it; the others stay reserved, so later runs do without them.
__attribute__((destructor)) static void close_pool(void) {
    CancelState before = defer_cancellation();
    pthread_mutex_lock(&growth_lock);
    atomic_store(&no_growth_before, INT64_MAX);
    is_closed = true;
    pthread_mutex_unlock(&growth_lock);
    for (int position = 0; position < atomic_load(&worker_count); position++) {
        Worker *worker = &workers[position];
        if (reserve(worker)) {
            offer(worker, NULL, NULL, 0);
            pthread_join(worker->thread, NULL);
        }
    }
    restore_cancellation(before);
}
