#include "runtime/cpu_count.h"

#include "base/cancellation.h"

#include <limits.h>
#include <sched/runtime.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int smaller(int a, int b) {
    return a < b ? a : b;
}

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

// Reads up to two numbers. One that is missing, or is "max", reads as 0.
static void read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char line[64] = "", *rest = line;
    FILE *file = open_in(folder, name);
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    numbers[0] = strtoll(rest, &rest, 10);
    numbers[1] = strtoll(rest, &rest, 10);
}

static int limit_of_group(const char *folder, bool unified) {
    long long quota[2], period[2];
    if (unified) {
        read_numbers(folder, "cpu.max", quota);
        period[0] = quota[1];
    } else {
        read_numbers(folder, "cpu.cfs_quota_us", quota);
        read_numbers(folder, "cpu.cfs_period_us", period);
    }
    if (quota[0] <= 0 || period[0] <= 0)
        return INT_MAX;
    long long cpus = (quota[0] - 1) / period[0] + 1;
    return cpus < INT_MAX ? (int)cpus : INT_MAX;
}

static bool lists_cpu_controller(char *names) {
    while (names)
        if (strcmp(strsep(&names, ","), "cpu") == 0)
            return true;
    return false;
}

// A mount shows the part of the hierarchy under `root`, which in a container is often the group
// itself. Returns the rest of the group's path.
static const char *path_under(const char *root, const char *group) {
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    return strncmp(group, root, length) == 0 && group[length] == '/' ? group + length : "";
}

// `mount` is a line of mountinfo: "37 36 0:33 ROOT MOUNT_POINT rw ... - TYPE SOURCE OPTIONS".
static int limit_in_mount(const char *prefix, char *mount, const char *group, bool unified) {
    char *tail = strstr(mount, " - ");
    if (!tail)
        return INT_MAX;
    *tail = '\0';
    tail += 3;
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (strcmp(type, unified ? "cgroup2" : "cgroup") != 0 ||
        (!unified && !lists_cpu_controller(strsep(&tail, "\n"))))
        return INT_MAX;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&mount, " ");
    const char *root = strsep(&mount, " "), *mount_point = strsep(&mount, " ");
    if (!root || !mount_point)
        return INT_MAX;

    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", prefix, mount_point, path_under(root, group)) >=
        (int)sizeof folder)
        return INT_MAX;
    char *below_mount = folder + strlen(prefix) + strlen(mount_point);
    int limit = limit_of_group(folder, unified);
    for (char *slash; (slash = strrchr(below_mount, '/'));) {
        *slash = '\0';
        limit = smaller(limit, limit_of_group(folder, unified));
    }
    return limit;
}

// `membership` is a line of /proc/self/cgroup: "ID:CONTROLLERS:GROUP", with no controllers in v2.
static int limit_in_hierarchy(const char *prefix, char *membership) {
    strsep(&membership, ":");
    char *controllers = strsep(&membership, ":");
    const char *group = strsep(&membership, "\n");
    if (!controllers || !group)
        return INT_MAX;
    bool unified = controllers[0] == '\0';
    if (!unified && !lists_cpu_controller(controllers))
        return INT_MAX;
    FILE *mounts = open_in(prefix, "proc/self/mountinfo");
    if (!mounts)
        return INT_MAX;
    int limit = INT_MAX;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, mounts) > 0;)
        limit = smaller(limit, limit_in_mount(prefix, line, group, unified));
    free(line);
    fclose(mounts);
    return limit;
}

int cgroup_cpu_limit(const char *prefix) {
    FILE *memberships = open_in(prefix, "proc/self/cgroup");
    if (!memberships)
        return INT_MAX;
    int limit = INT_MAX;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, memberships) > 0;)
        limit = smaller(limit, limit_in_hierarchy(prefix, line));
    free(line);
    fclose(memberships);
    return limit;
}

static int within_quota(int cpus) {
    static atomic_int quota; // read once, since that takes a dozen system calls
    if (!atomic_load(&quota)) {
        CancelState before = defer_cancellation();
        atomic_store(&quota, cgroup_cpu_limit(""));
        restore_cancellation(before);
    }
    return smaller(cpus, atomic_load(&quota));
}

int count_usable_cpus(const CpuMask *mask) {
    return within_quota(CPU_COUNT_S(sizeof mask->sets, mask->sets));
}

int sch_default_threads(void) {
    CpuMask mask;
    if (get_cpus(pthread_self(), &mask))
        return count_usable_cpus(&mask);
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return within_quota(online > 0 ? (int)online : 1);
}
