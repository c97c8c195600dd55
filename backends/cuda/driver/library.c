#include "cuda/driver/library.h"

#include "cuda/driver/architectures.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { OLDEST_MAJOR = 8 };

CudaLibrary cuda;

static Problem driver_problem;
static int device_count;

void explain_cuda_error(Problem *problem, int code, const char *action) {
    const char *reason;
    if (code == CUDA_OUT_OF_MEMORY)
        note_problem(problem, "out of GPU memory: cannot %s", action);
    else
        note_problem(problem, "cannot %s: %s (CUDA error %d)", action,
                     cuda.cuGetErrorString(code, &reason) == 0 ? reason : "unknown error", code);
}

static bool check_cuda(Problem *problem, int code, const char *action) {
    if (code != 0)
        explain_cuda_error(problem, code, action);
    return code == 0;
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

int count_cuda_devices(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return device_count;
}

static const char *target_for(int capability) {
#define CASE(own, shared_kibibytes) \
    case own:                       \
        return CUDA_TARGET_NAME(own);
    switch (capability) {
        CUDA_ARCHITECTURES(CASE)
    default:
        return "cuda";
    }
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
    device->driver = cuda_driver();
    device->number = number;
    device->target = target_for(10 * major + minor);
    snprintf(device->summary, sizeof device->summary,
             "kind: GPU of compute capability %d.%d\nblock: 1024 threads, %d KiB of shared memory\n"
             "math modes: strict, repro, fast\n",
             major, minor, device->most_shared_bytes >> 10);
    device->context = result ? NULL : context;
    return check_driver(device, problem, result, "open GPU %d", number);
}

const Device *open_cuda_device(int number, Problem *problem) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Device devices[MAX_DEVICES];
    if (count_cuda_devices() == 0)
        note_problem(problem, "%s", driver_problem.text);
    else if (number < 0 || number >= device_count)
        note_problem(problem, "there is no GPU %d: they are numbered from 0 to %d", number,
                     device_count - 1);
    if (*problem->text)
        return NULL;
    pthread_mutex_lock(&lock);
    bool is_open = devices[number].context || describe_device(&devices[number], number, problem);
    pthread_mutex_unlock(&lock);
    return is_open ? &devices[number] : NULL;
}
