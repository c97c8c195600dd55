// What every call goes through: the lock, initialization from the environment, injected failures.

#include "driver/driver.h"

enum { DRIVER_VERSION = 13000, MIB = 1 << 20 };

Settings settings;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool initialized, forked_after_init;
static uint64_t calls, failing_call;
static CUresult injected_error;

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void) {
    pthread_mutex_unlock(&lock);
}

// As with the real driver, a child cannot use what its parent initialized.
static void after_fork_in_child(void) {
    forked_after_init = initialized;
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

int lock_driver(void) {
    return pthread_mutex_lock(&lock);
}

void unlock_driver(const int *guard) {
    (void)guard;
    pthread_mutex_unlock(&lock);
}

uint64_t call_count(void) {
    return calls;
}

void ptxsimFailCall(uint64_t nth, int error) {
    LOCK_DRIVER();
    failing_call = nth ? calls + nth : 0;
    injected_error = (CUresult)error;
}

static void read_failing_call(void) {
    const char *text = getenv("PTXSIM_FAIL_CALL");
    if (!text || !*text)
        return;
    char *end;
    failing_call = strtoull(text, &end, 10);
    injected_error = *end == ':' ? (CUresult)strtol(end + 1, NULL, 10) : CUDA_ERROR_UNKNOWN;
}

CUresult begin_call(Need need) {
    if (calls == 0)
        read_failing_call();
    if (++calls == failing_call)
        return injected_error;
    if (need == NEEDS_NOTHING)
        return CUDA_SUCCESS;
    REQUIRE(initialized && !forked_after_init, NOT_INITIALIZED);
    if (need == NEEDS_INIT)
        return CUDA_SUCCESS;
    const Context *context = current_context();
    REQUIRE(context, INVALID_CONTEXT);
    REQUIRE(context->retains > 0, CONTEXT_IS_DESTROYED);
    return context->sticky_error;
}

static CUresult refuse_setting(const char *name) {
    fprintf(stderr, "ptxsim: cannot understand %s=%s\n", name, getenv(name));
    return CUDA_ERROR_INVALID_VALUE;
}

// Leaves `*value` as it is if the variable is unset or empty.
static CUresult read_number(const char *name, double least, double most, double *value) {
    const char *text = getenv(name);
    if (!text || !*text)
        return CUDA_SUCCESS;
    char *end;
    *value = strtod(text, &end);
    return !*end && *value >= least && *value <= most ? CUDA_SUCCESS : refuse_setting(name);
}

CUresult read_allowed(unsigned *allowed) {
    static const char *const names[] = {"same-value-writes", "global-races", "unwritten-reads",
                                        "unwritten-local-reads"};
    const char *text = getenv("PTXSIM_ALLOW");
    for (*allowed = 0; text && *text; text += *text == ',') {
        size_t length = strcspn(text, ","), i = 0;
        while (strlen(names[i]) != length || strncmp(names[i], text, length) != 0)
            if (++i == COUNT(names))
                return refuse_setting("PTXSIM_ALLOW");
        *allowed |= 1u << i;
        text += length;
    }
    return CUDA_SUCCESS;
}

static CUresult read_settings(void) {
    double devices = 1, mebibytes = 4096, capability = 8, steps = 1e9, quiet = settings.quiet;
    TRY(read_number("PTXSIM_DEVICES", 0, MAX_DEVICES, &devices));
    TRY(read_number("PTXSIM_MEMORY_MB", 0, 1e6, &mebibytes));
    TRY(read_number("PTXSIM_CAPABILITY", 1, 99, &capability));
    TRY(read_number("PTXSIM_STEP_LIMIT", 1, 1e18, &steps));
    TRY(read_number("PTXSIM_QUIET", 0, 1, &quiet));
    settings.device_count = (int)devices;
    settings.memory_bytes = (size_t)(mebibytes * MIB);
    settings.capability = (int)(capability * 10 + 0.25);
    settings.step_limit = (uint64_t)steps;
    settings.quiet = quiet != 0;
    const char *path = getenv("PTXSIM_COUNTERS");
    snprintf(settings.counters_path, sizeof settings.counters_path, "%s", path ? path : "");
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
    DRIVER_CALL(NEEDS_NOTHING);
    REQUIRE(flags == 0, INVALID_VALUE);
    REQUIRE(!forked_after_init, NOT_INITIALIZED);
    if (initialized)
        return CUDA_SUCCESS;
    TRY(read_settings());
    REQUIRE(settings.device_count > 0, NO_DEVICE);
    set_device_capacity(settings.memory_bytes);
    initialized = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    DRIVER_CALL(NEEDS_NOTHING);
    REQUIRE(version, INVALID_VALUE);
    *version = DRIVER_VERSION;
    return CUDA_SUCCESS;
}
