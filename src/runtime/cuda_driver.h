// The CUDA Driver API, loaded at run time, and the devices that it offers.

#ifndef RUNTIME_CUDA_DRIVER_H
#define RUNTIME_CUDA_DRIVER_H

#include <sched/device.h>

// Handles are pointers, and addresses on a device are 64-bit integers.
typedef unsigned long long DeviceAddress;

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_STUB_LIBRARY = 34,
    CUDA_NO_DEVICE = 100,

    CUDA_STREAM_BLOCKING = 0, // it takes turns with the default stream
    CUDA_STREAM_NON_BLOCKING = 1,
    CUDA_CAPTURE_RELAXED = 2,
    CUDA_JIT_ERROR_LOG = 5,
    CUDA_JIT_ERROR_LOG_BYTES = 6,
    CUDA_FUNCTION_MAX_THREADS = 0,
    CUDA_FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8,
    CUDA_DEVICE_MAX_GRID_X = 5, // and then Y and Z
    CUDA_DEVICE_MAJOR = 75,
    CUDA_DEVICE_MINOR = 76,
    CUDA_DEVICE_MAX_SHARED_BYTES_OPTIN = 97,
};

// Each returns 0 or an error. Where a name has _v2, the one without is an older function.
// cuEventElapsedTime has one too, but only in recent drivers, and with the same meaning.
// clang-format off
#define CUDA_FUNCTIONS(X)                                                                      \
    X(cuInit, unsigned)                                                                        \
    X(cuGetErrorString, int, const char **)                                                    \
    X(cuDeviceGetCount, int *)                                                                 \
    X(cuDeviceGet, int *, int)                                                                 \
    X(cuDeviceGetName, char *, int, int)                                                       \
    X(cuDeviceGetAttribute, int *, int, int)                                                   \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                  \
    X(cuCtxPushCurrent_v2, void *)                                                             \
    X(cuCtxPopCurrent_v2, void **)                                                             \
    X(cuModuleLoadDataEx, void **, const void *, unsigned, int *, void **)                     \
    X(cuModuleUnload, void *)                                                                  \
    X(cuModuleGetFunction, void **, void *, const char *)                                      \
    X(cuFuncGetAttribute, int *, int, void *)                                                  \
    X(cuFuncSetAttribute, void *, int, int)                                                    \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
      unsigned, void *, void **, void **)                                                      \
    X(cuMemAlloc_v2, DeviceAddress *, size_t)                                                  \
    X(cuMemFree_v2, DeviceAddress)                                                             \
    X(cuMemcpyHtoDAsync_v2, DeviceAddress, const void *, size_t, void *)                       \
    X(cuMemcpyDtoHAsync_v2, void *, DeviceAddress, size_t, void *)                             \
    X(cuMemsetD8Async, DeviceAddress, unsigned char, size_t, void *)                           \
    X(cuStreamCreate, void **, unsigned)                                                       \
    X(cuStreamDestroy_v2, void *)                                                              \
    X(cuStreamSynchronize, void *)                                                             \
    X(cuStreamBeginCapture_v2, void *, int)                                                    \
    X(cuStreamIsCapturing, void *, int *)                                                      \
    X(cuStreamEndCapture, void *, void **)                                                     \
    X(cuEventCreate, void **, unsigned)                                                        \
    X(cuEventRecord, void *, void *)                                                           \
    X(cuEventSynchronize, void *)                                                              \
    X(cuEventElapsedTime, float *, void *, void *)                                             \
    X(cuEventDestroy_v2, void *)                                                               \
    X(cuGraphInstantiateWithFlags, void **, void *, unsigned long long)                        \
    X(cuGraphLaunch, void *, void *)                                                           \
    X(cuGraphDestroy, void *)                                                                  \
    X(cuGraphExecDestroy, void *)
// clang-format on

typedef struct CudaDriver {
#define CUDA_MEMBER(name, ...) int (*name)(__VA_ARGS__);
    CUDA_FUNCTIONS(CUDA_MEMBER)
#undef CUDA_MEMBER
} CudaDriver;

// Filled in once a device has been opened.
extern CudaDriver cuda;

// The first thing that went wrong; empty until then.
typedef struct Problem {
    char text[1024];
} Problem;

// Returns false.
__attribute__((format(printf, 2, 3))) bool note_problem(Problem *problem, const char *format, ...);
// Whether `result` is success. `action` is "launch 'f'".
__attribute__((format(printf, 3, 4))) bool check_cuda(Problem *problem, int result,
                                                      const char *action, ...);

enum { MAX_DEVICES = 64 };

typedef struct Device {
    int number;
    void *context; // retained for the life of the process, as making it takes a large part of a
                   // second
    char name[256];
    int most_shared_bytes, most_blocks[3];
} Device;

const Device *open_device(int number, Problem *problem);

// Calls on a device go between these, so the caller's own current context is kept.
bool enter_device(const Device *device, Problem *problem);
bool leave_device(Problem *problem);

#endif
