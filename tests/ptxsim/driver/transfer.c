// Copies and fills. A copy within the device carries along which bytes are unwritten, and a copy to
// the host turns those into ones, which is a NaN in every floating-point format.

#include "driver/driver.h"

typedef struct {
    uint8_t *bytes, *states; // the host has no states
} Place;

static CUresult find_place(const Work *work, Endpoint endpoint, Place *place) {
    Region *region = find_region(endpoint.address);
    if (!endpoint.on_device) {
        REQUIRE(endpoint.address && !region, INVALID_VALUE);
        *place = (Place){(uint8_t *)(uintptr_t)endpoint.address, NULL};
        return CUDA_SUCCESS;
    }
    REQUIRE(region, INVALID_VALUE);
    uint64_t offset = endpoint.address - region->address;
    REQUIRE(offset < region->size && work->width <= region->size - offset, INVALID_VALUE);
    size_t slack = region->size - offset - work->width;
    REQUIRE(work->height == 1 || work->height - 1 <= slack / endpoint.pitch, INVALID_VALUE);
    *place = (Place){region->bytes + offset, region->states + offset};
    return CUDA_SUCCESS;
}

static Place row_at(Place place, size_t offset) {
    return (Place){place.bytes + offset, place.states ? place.states + offset : NULL};
}

static void copy_row(Place to, Place from, size_t width) {
    memmove(to.bytes, from.bytes, width);
    if (to.states && from.states)
        memmove(to.states, from.states, width);
    else if (to.states)
        memset(to.states, WRITTEN, width);
    else if (from.states && memchr(from.states, UNWRITTEN, width))
        for (size_t i = 0; i < width; i++)
            to.bytes[i] |= from.states[i] == UNWRITTEN ? 0xff : 0;
}

CUresult run_transfer(const Work *work) {
    Place to, from;
    TRY(find_place(work, work->to, &to));
    if (work->kind == FILL) {
        for (size_t i = 0; i < work->width; i++)
            to.bytes[i] = (uint8_t)(work->pattern >> i % 4 * 8);
        if (to.states)
            memset(to.states, WRITTEN, work->width);
        return CUDA_SUCCESS;
    }
    TRY(find_place(work, work->from, &from));
    for (size_t y = 0; y < work->height; y++)
        copy_row(row_at(to, y * work->to.pitch), row_at(from, y * work->from.pitch), work->width);
    return CUDA_SUCCESS;
}

static CUresult submit_transfer(Work work, CUstream stream) {
    if (!work.width || !work.height) {
        Stream *unused;
        return use_stream(stream, &unused);
    }
    Place place;
    TRY(find_place(&work, work.to, &place));
    if (work.kind == COPY)
        TRY(find_place(&work, work.from, &place));
    return submit(&work, stream);
}

static Endpoint on_host(const void *pointer) {
    return (Endpoint){.address = (uintptr_t)pointer};
}

static Endpoint on_device(CUdeviceptr address) {
    return (Endpoint){.on_device = true, .address = address};
}

static CUresult copy_bytes(Endpoint to, Endpoint from, size_t bytes, CUstream stream) {
    DRIVER_CALL(NEEDS_CONTEXT);
    return submit_transfer(
        (Work){.kind = COPY, .to = to, .from = from, .width = bytes, .height = 1}, stream);
}

static CUresult fill(CUdeviceptr to, uint32_t pattern, size_t count, size_t size, CUstream stream) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE(to % size == 0 && count <= SIZE_MAX / size, INVALID_VALUE);
    return submit_transfer((Work){.kind = FILL,
                                  .to = on_device(to),
                                  .pattern = pattern,
                                  .width = count * size,
                                  .height = 1},
                           stream);
}

static CUresult choose_endpoint(int type, const void *host, CUdeviceptr device,
                                Endpoint *endpoint) {
    REQUIRE(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE ||
                type == CU_MEMORYTYPE_UNIFIED,
            INVALID_VALUE);
    *endpoint = type == CU_MEMORYTYPE_HOST ? on_host(host) : on_device(device);
    if (type == CU_MEMORYTYPE_UNIFIED)
        endpoint->on_device = find_region(device) != NULL;
    return CUDA_SUCCESS;
}

static CUresult place_rectangle(const Work *work, size_t x, size_t y, size_t pitch,
                                Endpoint *endpoint) {
    REQUIRE(pitch <= INT32_MAX && x <= pitch && work->width <= pitch - x, INVALID_VALUE);
    endpoint->address += y * pitch + x;
    endpoint->pitch = pitch;
    return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE(copy, INVALID_VALUE);
    Work work = {.kind = COPY, .width = copy->WidthInBytes, .height = copy->Height};
    TRY(choose_endpoint(copy->srcMemoryType, copy->srcHost, copy->srcDevice, &work.from));
    TRY(choose_endpoint(copy->dstMemoryType, copy->dstHost, copy->dstDevice, &work.to));
    TRY(place_rectangle(&work, copy->srcXInBytes, copy->srcY, copy->srcPitch, &work.from));
    TRY(place_rectangle(&work, copy->dstXInBytes, copy->dstY, copy->dstPitch, &work.to));
    return submit_transfer(work, stream);
}

// The plain forms of the copies that involve the host return when they are done.
static CUresult waited_for(CUresult submitted) {
    TRY(submitted);
    LOCK_DRIVER();
    finish_queue(queue_of(NULL));
    return current_context()->sticky_error;
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy) {
    return waited_for(cuMemcpy2DAsync_v2(copy, NULL));
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
    return waited_for(copy_bytes(on_device(to), on_host(from), bytes, NULL));
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return copy_bytes(on_device(to), on_host(from), bytes, stream);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
    return waited_for(copy_bytes(on_host(to), on_device(from), bytes, NULL));
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy_bytes(on_host(to), on_device(from), bytes, stream);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return copy_bytes(on_device(to), on_device(from), bytes, NULL);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy_bytes(on_device(to), on_device(from), bytes, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
    return fill(to, value * 0x01010101u, count, 1, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    return fill(to, value * 0x01010101u, count, 1, stream);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
    return fill(to, value, count, 4, NULL);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    return fill(to, value, count, 4, stream);
}
