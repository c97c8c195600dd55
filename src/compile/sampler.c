// Runs a profiled kernel while another thread looks at what its frames are doing.

#include "compile/profile.h"
#include "runtime/frame.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { PAUSE_NANOSECONDS = 100000, PAUSES_BEFORE_SLEEP = 100 };

// Lives in the call's arena.
typedef struct Sampler {
    Workspace *workspace;
    pid_t process; // that has the thread, which the child of a fork does not
    pthread_t thread;
    pthread_mutex_t lock; // for the rest
    pthread_cond_t wake;
    bool is_running, has_run, must_stop;
    Measurements sums;
} Sampler;

typedef struct ProfiledCode {
    ProbeTable table; // first, so that the kernel's pointer to it leads here
    KernelEntry *entry;
} ProfiledCode;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// When every CPU is busy, samples come late. Weighing them by time keeps that from favouring the
// serial parts of a run.
static void take_sample(Sampler *sampler, double seconds) {
    int64_t activities[MOST_THREADS];
    int working = 0;
    for (Tally *tally = first_tally(sampler->workspace); tally && working < MOST_THREADS;
         tally = tally->next) {
        activities[working] = atomic_load_explicit(&tally->activity, memory_order_relaxed);
        working += activities[working] != 0;
    }
    for (int i = 0; i < working; i++) {
        ProbeTime *time = &sampler->sums.times[activities[i] - 1];
        time->seconds += seconds / working;
        time->thread_seconds += seconds;
    }
    sampler->sums.samples++;
    sampler->sums.sampled_seconds += seconds;
}

// Its pauses take no notice of runs, so over many runs even the shortest are sampled evenly.
static void *sample(void *closure) {
    Sampler *sampler = closure;
    pthread_mutex_lock(&sampler->lock);
    for (int quiet = 0; !sampler->must_stop;) {
        double start = now();
        pthread_mutex_unlock(&sampler->lock);
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
        pthread_mutex_lock(&sampler->lock);
        if (sampler->is_running)
            take_sample(sampler, now() - start);
        quiet = sampler->is_running || sampler->has_run ? 0 : quiet + 1;
        sampler->has_run = false;
        while (quiet > PAUSES_BEFORE_SLEEP && !sampler->has_run && !sampler->must_stop)
            pthread_cond_wait(&sampler->wake, &sampler->lock);
    }
    pthread_mutex_unlock(&sampler->lock);
    return NULL;
}

static void stop_sampler(void *closure) {
    Sampler *sampler = closure;
    if (sampler->process != getpid())
        return;
    pthread_mutex_lock(&sampler->lock);
    sampler->must_stop = true;
    pthread_cond_signal(&sampler->wake);
    pthread_mutex_unlock(&sampler->lock);
    pthread_join(sampler->thread, NULL);
    pthread_cond_destroy(&sampler->wake);
    pthread_mutex_destroy(&sampler->lock);
}

// The program's signals are for its own threads.
static bool start_thread(Sampler *sampler) {
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    bool has_started = pthread_create(&sampler->thread, NULL, sample, sampler) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return has_started;
}

static bool start_sampler(SchCall *call) {
    Arena *arena = &call->arena;
    arena->error = NULL; // an earlier run may have found no memory
    ENTER(arena, false);
    int count = call->kernel->probes->probes.count;
    Sampler *sampler = NEW(arena, Sampler);
    *sampler = (Sampler){.workspace = call->workspace,
                         .process = getpid(),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .wake = PTHREAD_COND_INITIALIZER,
                         .sums.times = NEW_ARRAY(arena, ProbeTime, count)};
    if (!start_tallies(call->workspace, count) || !start_thread(sampler))
        return false;
    arena_defer(arena, stop_sampler, sampler);
    call->sampler = sampler;
    return true;
}

static bool has_live_sampler(const SchCall *call) {
    return call->sampler && call->sampler->process == getpid();
}

static bool run_sampled(SchCall *call) {
    Workspace *workspace = call->workspace;
    if (!has_live_sampler(call) && !start_sampler(call)) {
        record_failure(workspace, "out of memory or threads: cannot start the profiler");
        return false;
    }
    KernelEntry *entry = ((const ProfiledCode *)call->kernel->probes)->entry;
    Sampler *sampler = call->sampler;
    pthread_mutex_lock(&sampler->lock);
    sampler->is_running = sampler->has_run = true;
    pthread_cond_signal(&sampler->wake);
    pthread_mutex_unlock(&sampler->lock);

    double start = now();
    bool succeeded = workspace_run(workspace, entry, call->slots);
    double seconds = now() - start;

    pthread_mutex_lock(&sampler->lock);
    sampler->is_running = false;
    sampler->sums.runs++;
    sampler->sums.seconds += seconds;
    sampler->sums.threads = workspace->root->threads;
    for (Tally *tally = first_tally(workspace); tally; tally = tally->next)
        atomic_store_explicit(&tally->activity, 0, memory_order_relaxed);
    pthread_mutex_unlock(&sampler->lock);
    return succeeded;
}

void take_measurements(SchCall *call, Measurements *into) {
    Sampler *sampler = call->sampler;
    size_t bytes = (size_t)call->kernel->probes->probes.count * sizeof(ProbeTime);
    if (!has_live_sampler(call)) {
        *into = (Measurements){.times = memset(into->times, 0, bytes)};
        return;
    }
    pthread_mutex_lock(&sampler->lock);
    ProbeTime *times = memcpy(into->times, sampler->sums.times, bytes);
    *into = sampler->sums;
    into->times = times;
    sampler->sums = (Measurements){.times = memset(sampler->sums.times, 0, bytes)};
    pthread_mutex_unlock(&sampler->lock);
}

void profile_kernel(SchKernel *kernel, const Program *program, ProbeList probes) {
    Arena *arena = &kernel->arena;
    ProfiledCode *code = NEW(arena, ProfiledCode);
    for (int i = 0; i < probes.count; i++)
        APPEND(arena, &code->table.probes, probes.items[i]);
    for (int i = 0; i < program->functions.count; i++)
        APPEND(arena, &code->table.names, format(arena, "%s", program->functions.items[i]->name));
    for (int i = 0; i < program->order.count; i++)
        APPEND(arena, &code->table.order, program->order.items[i]->id);
    code->entry = kernel->entry;
    kernel->probes = &code->table;
    kernel->entry = NULL;
    kernel->run = run_sampled;
}
