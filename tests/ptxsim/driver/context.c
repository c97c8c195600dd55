// Each device's primary context, and each thread's stack of current ones.

#include "driver/driver.h"

enum { MAX_STACK_DEPTH = 256 };

Context contexts[MAX_DEVICES];

static _Thread_local uint8_t stack[MAX_STACK_DEPTH]; // of devices
static _Thread_local int depth;

Context *current_context(void) {
    return depth > 0 ? &contexts[stack[depth - 1]] : NULL;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE(handle, INVALID_VALUE);
    REQUIRE(device >= 0 && device < settings.device_count, INVALID_DEVICE);
    contexts[device].device = device;
    contexts[device].retains++;
    *handle = (CUcontext)&contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE(device >= 0 && device < settings.device_count, INVALID_DEVICE);
    Context *context = &contexts[device];
    REQUIRE(context->retains > 0, INVALID_CONTEXT);
    if (--context->retains > 0)
        return CUDA_SUCCESS;
    finish_context(context);
    // Newest first: a module destroys only its functions, which are newer and so already gone.
    for (Object *object = newest_object(), *next; object; object = next) {
        next = object->next;
        if (object->context == context)
            destroy_object(object);
    }
    context->sticky_error = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

static CUresult make_current(CUcontext handle, int new_depth) {
    for (int device = 0; device < settings.device_count; device++) {
        if (handle == (CUcontext)&contexts[device]) {
            REQUIRE(new_depth <= MAX_STACK_DEPTH, OUT_OF_MEMORY);
            depth = new_depth;
            stack[depth - 1] = (uint8_t)device;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE(handle, INVALID_VALUE);
    return make_current(handle, depth + 1);
}

CUresult cuCtxPopCurrent_v2(CUcontext *handle) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE(depth > 0, INVALID_CONTEXT);
    if (handle)
        *handle = (CUcontext)current_context();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle) {
    DRIVER_CALL(NEEDS_INIT);
    if (handle)
        return make_current(handle, MAX(depth, 1));
    depth = MAX(depth - 1, 0);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE(handle, INVALID_VALUE);
    *handle = (CUcontext)current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE(current_context(), INVALID_CONTEXT);
    REQUIRE(device, INVALID_VALUE);
    *device = current_context()->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    DRIVER_CALL(NEEDS_CONTEXT);
    TRY(check_context_idle());
    finish_context(current_context());
    return current_context()->sticky_error;
}
