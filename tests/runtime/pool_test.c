#include "runtime/pool.h"
#include "support/suite.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// ThreadSanitizer otherwise refuses to start threads in the child of a threaded program.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
const char *__tsan_default_options(void) {
    return "die_after_fork=0";
}

enum { MOST_TASKS = 2 * MOST_THREADS, LONGER_THAN_WORKERS_POLL_US = 3000 };

// Not atomic, so that ThreadSanitizer checks the pool's ordering.
static void count_call(void *closure, int index) {
    ((int *)closure)[index]++;
}

static bool each_task_runs_once(int count) {
    int calls[MOST_TASKS];
    for (int i = 0; i <= count; i++)
        calls[i] = 0;
    pool_run(NULL, count, count_call, calls);
    for (int i = 0; i <= count; i++)
        if (calls[i] != (i < count))
            return false;
    return true;
}

// Tasks that return only once all have started, which takes a thread each.
typedef struct Meeting {
    int count;
    atomic_int arrived;
    pthread_t threads[16];
    sigset_t blocked[16];
} Meeting;

static void attend(void *closure, int index) {
    Meeting *meeting = closure;
    meeting->threads[index] = pthread_self();
    pthread_sigmask(SIG_BLOCK, NULL, &meeting->blocked[index]);
    atomic_fetch_add(&meeting->arrived, 1);
    while (atomic_load(&meeting->arrived) < meeting->count)
        sched_yield();
}

static void meet(Meeting *meeting, int count) {
    meeting->count = count;
    atomic_init(&meeting->arrived, 0);
    pool_run(NULL, count, attend, meeting);
}

START_TEST(every_task_runs_once)
{
    for (int i = 0; i < 20000; i++) {
        if (!each_task_runs_once(i % 6))
            ck_abort_msg("run %d went wrong", i);
        if (i % 100 == 0) // catches workers as they fall asleep
            usleep((unsigned)i / 50);
    }
    ck_assert(each_task_runs_once(MOST_THREADS + 5));
}
END_TEST

START_TEST(workers_persist_and_keep_their_index)
{
    Meeting first, second;
    meet(&first, 16);
    usleep(LONGER_THAN_WORKERS_POLL_US);
    meet(&second, 16);
    ck_assert(pthread_equal(first.threads[0], pthread_self()));
    for (int i = 0; i < 16; i++)
        ck_assert(pthread_equal(first.threads[i], second.threads[i]));
}
END_TEST

START_TEST(workers_block_signals_but_not_faults)
{
    Meeting meeting;
    meet(&meeting, 2);
    ck_assert(!sigismember(&meeting.blocked[0], SIGINT));
    ck_assert(sigismember(&meeting.blocked[1], SIGINT));
    ck_assert(!sigismember(&meeting.blocked[1], SIGSEGV));
}
END_TEST

static atomic_int slow_tasks_finished;

static void ignore_signal(int number) {
    (void)number;
}

static void interrupt_the_sleeping_caller(void *closure, int index) {
    attend(closure, index);
    for (int i = 0; i < 3 * index; i++) {
        usleep(LONGER_THAN_WORKERS_POLL_US);
        pthread_kill(((Meeting *)closure)->threads[0], SIGUSR1);
    }
    usleep(LONGER_THAN_WORKERS_POLL_US * (unsigned)index);
    atomic_fetch_add(&slow_tasks_finished, 1);
}

START_TEST(the_caller_waits_for_slow_tasks_through_signals)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    pool_run(NULL, 3, interrupt_the_sleeping_caller, &(Meeting){.count = 3});
    ck_assert_int_eq(atomic_load(&slow_tasks_finished), 3);
}
END_TEST

static atomic_int mistakes;

static void run_nested(void *closure, int index) {
    (void)closure;
    if (!each_task_runs_once(2 + index))
        atomic_fetch_add(&mistakes, 1);
}

static void *call_repeatedly(void *argument) {
    for (int i = 0; i < 1000; i++)
        pool_run(NULL, 1 + i % 4, run_nested, NULL);
    return argument;
}

START_TEST(many_callers_may_nest_at_once)
{
    pthread_t callers[8];
    for (int i = 0; i < 8; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, call_repeatedly, NULL), 0);
    for (int i = 0; i < 8; i++)
        pthread_join(callers[i], NULL);
    ck_assert_int_eq(atomic_load(&mistakes), 0);
}
END_TEST

static bool succeeds_in_a_child(void (*work)(void)) {
    pid_t child = fork();
    if (child == 0)
        work();
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void use_new_workers(void) {
    Meeting meeting;
    meet(&meeting, 3);
    _exit(!each_task_runs_once(4));
}

static atomic_bool forks_are_done;

static void *fork_repeatedly(void *argument) {
    for (int i = 0; i < 20; i++)
        if (!succeeds_in_a_child(use_new_workers))
            atomic_fetch_add(&mistakes, 1);
    atomic_store(&forks_are_done, true);
    return argument;
}

START_TEST(a_child_forked_during_a_run_has_its_own_workers)
{
    Meeting meeting;
    meet(&meeting, 4);
    pthread_t forker;
    ck_assert_int_eq(pthread_create(&forker, NULL, fork_repeatedly, NULL), 0);
    while (!atomic_load(&forks_are_done))
        run_nested(NULL, 2);
    pthread_join(forker, NULL);
    ck_assert_int_eq(atomic_load(&mistakes), 0);
}
END_TEST

static void exit_with_idle_workers(void) {
    Meeting meeting;
    meet(&meeting, 4);
    exit(0);
}

static void exit_from_task(void *closure, int index) {
    attend(closure, index);
    if (index == 1)
        exit(0);
}

static void exit_during_a_run(void) {
    pool_run(NULL, 3, exit_from_task, &(Meeting){.count = 3});
}

START_TEST(exit_does_not_hang)
{
    ck_assert(succeeds_in_a_child(exit_with_idle_workers));
    ck_assert(succeeds_in_a_child(exit_during_a_run));
}
END_TEST

static void note_thread(void *closure, int index) {
    usleep(LONGER_THAN_WORKERS_POLL_US);
    ((pthread_t *)closure)[index] = pthread_self();
}

START_TEST(the_caller_does_the_work_when_threads_cannot_start)
{
    char pages[64] = "";
    FILE *statistics = fopen("/proc/self/statm", "r");
    ck_assert(statistics && fgets(pages, sizeof pages, statistics));
    fclose(statistics);
    struct rlimit before;
    getrlimit(RLIMIT_AS, &before);
    // Leaves no room for a worker's stack.
    rlim_t limit = strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) + (4 << 20);
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){limit, before.rlim_max}), 0);
    pthread_t threads[4] = {0};
    pool_run(NULL, 4, note_thread, threads);
    setrlimit(RLIMIT_AS, &before);
    for (int i = 0; i < 4; i++)
        ck_assert(pthread_equal(threads[i], pthread_self()));

    // The pool tries again later.
    while (pthread_equal(threads[1], pthread_self()))
        pool_run(NULL, 2, note_thread, threads);
}
END_TEST

static cpu_set_t all_cpus;

static void pin_to_one_cpu(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
}

typedef struct Census {
    pthread_barrier_t all_started; // so that each task has a thread of its own
    int cpus[MOST_TASKS];
} Census;

static void count_cpus(void *closure, int index) {
    Census *census = closure;
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    census->cpus[index] = CPU_COUNT(&allowed);
    pthread_barrier_wait(&census->all_started);
}

static bool workers_may_use(int cpus, int workers) {
    Census census;
    pthread_barrier_init(&census.all_started, NULL, (unsigned)workers + 1);
    pool_run(NULL, workers + 1, count_cpus, &census);
    pthread_barrier_destroy(&census.all_started);
    for (int i = 1; i <= workers; i++)
        if (census.cpus[i] != cpus)
            return false;
    return true;
}

static void *call_while_pinned(void *workers) {
    pin_to_one_cpu();
    workers_may_use(1, *(int *)workers);
    return NULL;
}

static void grow_from_a_pinned_thread(int workers) {
    pthread_t thread;
    pthread_create(&thread, NULL, call_while_pinned, &workers);
    pthread_join(thread, NULL);
}

START_TEST(a_pinned_caller_does_not_pin_the_workers_of_others)
{
    sched_getaffinity(0, sizeof all_cpus, &all_cpus);
    grow_from_a_pinned_thread(2);
    ck_assert(workers_may_use(CPU_COUNT(&all_cpus), 2));
    grow_from_a_pinned_thread(4);
    ck_assert(workers_may_use(CPU_COUNT(&all_cpus), 4));
}
END_TEST

START_TEST(workers_stay_within_their_callers_cpus_until_those_grow)
{
    sched_getaffinity(0, sizeof all_cpus, &all_cpus);
    pin_to_one_cpu();
    ck_assert(workers_may_use(1, 2) && workers_may_use(1, 3));
    sched_setaffinity(0, sizeof all_cpus, &all_cpus);
    // A caller's CPUs are looked at only now and again.
    while (!workers_may_use(CPU_COUNT(&all_cpus), 3))
        continue;
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_caller_does_the_work_when_threads_cannot_start);
    tcase_add_test(tests, workers_persist_and_keep_their_index);
    tcase_add_test(tests, workers_block_signals_but_not_faults);
    tcase_add_test(tests, the_caller_waits_for_slow_tasks_through_signals);
    tcase_add_test(tests, many_callers_may_nest_at_once);
    tcase_add_test(tests, a_child_forked_during_a_run_has_its_own_workers);
    tcase_add_test(tests, exit_does_not_hang);
    tcase_add_test(tests, every_task_runs_once);
    tcase_add_test(tests, a_pinned_caller_does_not_pin_the_workers_of_others);
    tcase_add_test(tests, workers_stay_within_their_callers_cpus_until_those_grow);
}
