#include "runtime/cuda_driver.h"

#include "base/cancellation.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

enum { OLDEST_MAJOR = 8 };

CudaDriver cuda;

static Problem driver_problem;
static int device_count;

bool note_problem(Problem *problem, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!*problem->text)
        vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return false;
}

bool check_cuda(Problem *problem, int result, const char *action, ...) {
    if (result == 0)
        return true;
    char what[512];
    va_list arguments;
    va_start(arguments, action);
    vsnprintf(what, sizeof what, action, arguments);
    va_end(arguments);
    if (result == CUDA_OUT_OF_MEMORY)
        return note_problem(problem, "out of GPU memory: cannot %s", what);
    const char *reason;
    if (cuda.cuGetErrorString(result, &reason) != 0)
        reason = "unknown error";
    return note_problem(problem, "cannot %s: %s (CUDA error %d)", what, reason, result);
}

static bool find_function(void *library, const char *name, void *member) {
    void *address = dlsym(library, name);
    memcpy(member, (const void *)&address, sizeof address);
    return address || note_problem(&driver_problem,
                                   "the NVIDIA driver is too old: it has no %s\n"
                                   "  help: install one that supports CUDA 11.4 or later",
                                   name);
}

static void load_driver(void) {
    static const char help[] = "\n  help: install one, or choose the target host";
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        note_problem(&driver_problem, "there is no NVIDIA driver: %s%s", dlerror(), help);
        return;
    }
    bool is_whole = true;
#define FIND(name, ...) is_whole &= find_function(library, #name, (void *)&cuda.name);
    CUDA_FUNCTIONS(FIND)
#undef FIND
    if (!is_whole)
        return;
    int result = cuda.cuInit(0);
    if (result == CUDA_STUB_LIBRARY)
        note_problem(&driver_problem, "there is no NVIDIA driver, only the toolkit's stub%s", help);
    else if (result != CUDA_NO_DEVICE &&
             check_cuda(&driver_problem, result, "start the NVIDIA driver"))
        check_cuda(&driver_problem, cuda.cuDeviceGetCount(&device_count), "count the GPUs");
    if (device_count == 0)
        note_problem(&driver_problem, "the NVIDIA driver finds no GPU\n"
                                      "  help: check nvidia-smi and CUDA_VISIBLE_DEVICES");
    device_count = device_count < MAX_DEVICES ? device_count : MAX_DEVICES;
}

int sch_device_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CancelState before = defer_cancellation();
    pthread_once(&once, load_driver);
    restore_cancellation(before);
    return device_count;
}

static bool describe_device(Device *device, int number, Problem *problem) {
    int handle = 0, major = 0, minor = 0;
    const struct {
        int *value, attribute;
    } facts[] = {{&major, CUDA_DEVICE_MAJOR},
                 {&minor, CUDA_DEVICE_MINOR},
                 {&device->most_shared_bytes, CUDA_DEVICE_MAX_SHARED_BYTES_OPTIN},
                 {&device->most_blocks[0], CUDA_DEVICE_MAX_GRID_X},
                 {&device->most_blocks[1], CUDA_DEVICE_MAX_GRID_X + 1},
                 {&device->most_blocks[2], CUDA_DEVICE_MAX_GRID_X + 2}};
    int result = cuda.cuDeviceGet(&handle, number);
    result = result ? result : cuda.cuDeviceGetName(device->name, sizeof device->name, handle);
    for (size_t i = 0; i < sizeof facts / sizeof *facts && !result; i++)
        result = cuda.cuDeviceGetAttribute(facts[i].value, facts[i].attribute, handle);
    if (!result && major < OLDEST_MAJOR)
        return note_problem(
            problem, "GPU %d (%s) has compute capability %d.%d, and libsched needs %d.0 or later",
            number, device->name, major, minor, OLDEST_MAJOR);
    void *context = NULL;
    result = result ? result : cuda.cuDevicePrimaryCtxRetain(&context, handle);
    device->number = number;
    device->context = result ? NULL : context;
    return check_cuda(problem, result, "open GPU %d", number);
}

const Device *open_device(int number, Problem *problem) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Device devices[MAX_DEVICES];
    if (sch_device_count() == 0)
        note_problem(problem, "%s", driver_problem.text);
    else if (number < 0 || number >= device_count)
        note_problem(problem, "there is no GPU %d: they are numbered from 0 to %d", number,
                     device_count - 1);
    if (*problem->text)
        return NULL;
    CancelState before = defer_cancellation();
    pthread_mutex_lock(&lock);
    bool is_open = devices[number].context || describe_device(&devices[number], number, problem);
    pthread_mutex_unlock(&lock);
    restore_cancellation(before);
    return is_open ? &devices[number] : NULL;
}

// The driver may wait in any of its functions, so cancellation is deferred for as long as the
// thread is in a device's context. Those nest.
static _Thread_local int entered_contexts;
static _Thread_local CancelState state_outside;

static void count_entry(void) {
    if (entered_contexts++ == 0)
        state_outside = defer_cancellation();
}

static void count_exit(void) {
    if (--entered_contexts == 0)
        restore_cancellation(state_outside);
}

bool enter_device(const Device *device, Problem *problem) {
    count_entry();
    bool is_entered = check_cuda(problem, cuda.cuCtxPushCurrent_v2(device->context), "use GPU %d",
                                 device->number);
    if (!is_entered)
        count_exit();
    return is_entered;
}

bool leave_device(Problem *problem) {
    void *context;
    bool has_left =
        check_cuda(problem, cuda.cuCtxPopCurrent_v2(&context), "leave the GPU's context");
    count_exit();
    return has_left;
}
