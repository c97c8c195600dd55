// Which CPUs a thread may use, and how many. sch_default_threads is built on this.

#ifndef RUNTIME_CPU_COUNT_H
#define RUNTIME_CPU_COUNT_H

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

// Linux can be built for at most this many, and refuses a mask that is shorter than its own.
enum { MOST_CPUS = 8192 };

typedef struct CpuMask {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
} CpuMask;

static inline bool get_cpus(pthread_t thread, CpuMask *mask) {
    return pthread_getaffinity_np(thread, sizeof mask->sets, mask->sets) == 0;
}

// How many threads those CPUs can run at once, within the cgroup's quota.
int count_usable_cpus(const CpuMask *mask);

// The tightest CPU quota of the process's cgroup (v1 or v2) and its ancestors, in whole CPUs
// rounded up, or INT_MAX if there is none. `prefix` goes before every path; it is "" except in
// tests.
int cgroup_cpu_limit(const char *prefix);

#endif
