// The CUDA Driver API, loaded at run time, and the devices that it offers.

#ifndef CUDA_DRIVER_LIBRARY_H
#define CUDA_DRIVER_LIBRARY_H

#include "runtime/driver.h"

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

typedef struct CudaLibrary {
#define CUDA_MEMBER(name, ...) int (*name)(__VA_ARGS__);
    CUDA_FUNCTIONS(CUDA_MEMBER)
#undef CUDA_MEMBER
} CudaLibrary;

// Filled in once a device has been opened.
extern CudaLibrary cuda;

int count_cuda_devices(void);
const Device *open_cuda_device(int number, Problem *problem);
void explain_cuda_error(Problem *problem, int code, const char *action);

#endif
