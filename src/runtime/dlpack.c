// Converts between buffers and DLPack tensors.

#include "runtime/buffer.h"

#include <sched/dlpack.h>
#include <stdlib.h>

// The layouts of DLPack 1.x, which a minor version cannot change.

enum { MAJOR_VERSION = 1 };
enum { ON_CPU = 1, ON_CUDA = 2, CUDA_PINNED = 3, ROCM_PINNED = 11, CUDA_MANAGED = 13 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_BOOL = 6 };
enum { IS_READ_ONLY = 1, IS_COPIED = 2 };

typedef struct Tensor {
    void *data;
    struct {
        int32_t device_type, device_id;
    } device;
    int32_t ndim;
    struct {
        uint8_t code, bits;
        uint16_t lanes;
    } dtype;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} Tensor;

struct DLManagedTensor {
    Tensor dl_tensor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensor *self);
};

struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    Tensor dl_tensor;
};

static uint8_t type_code(SchType type) {
    return type == SCH_BOOL   ? CODE_BOOL
           : type <= SCH_I64  ? CODE_INT
           : type <= SCH_U64  ? CODE_UINT
           : type == SCH_BF16 ? CODE_BFLOAT
                              : CODE_FLOAT;
}

// Importing

static const char *import_type(const Tensor *tensor, SchBuffer *buffer) {
    if (tensor->dtype.lanes != 1)
        return "the tensor's elements are vectors: its type must have one lane";
    for (buffer->type = SCH_BOOL; buffer->type <= SCH_F64; buffer->type++)
        if (type_code(buffer->type) == tensor->dtype.code &&
            8 * sch_type_size(buffer->type) == tensor->dtype.bits)
            return NULL;
    return "the tensor's type is not bool, an integer of 8 to 64 bits, f16, bf16, f32 or f64";
}

static const char *import_device(const Tensor *tensor, int device, SchBuffer *buffer) {
    int32_t kind = tensor->device.device_type;
    if (kind == ON_CPU || kind == CUDA_PINNED || kind == ROCM_PINNED || kind == CUDA_MANAGED)
        return NULL;
    if (kind != ON_CUDA)
        return "the tensor is neither in the host's memory nor on a CUDA device";
    buffer->flags = SCH_ON_DEVICE;
    return tensor->device.device_id == device ? NULL
                                              : "the tensor is on another GPU than the one named";
}

static const char *import_layout(const Tensor *tensor, SchBuffer *buffer) {

    if (tensor->ndim < 0 || tensor->ndim > SCH_MAX_RANK)
        return "the tensor's rank is not from 0 to 16";
    if (tensor->ndim && !tensor->shape)
        return "the tensor's shape is NULL";
    buffer->rank = tensor->ndim;
    int64_t dense = 1;
    bool overflows = false;
    for (int d = tensor->ndim; d-- > 0;) {
        if (tensor->shape[d] < 0)
            return "the tensor has a negative extent";
        buffer->dim[d] = (SchDim){.extent = tensor->shape[d],
                                  .stride = tensor->strides ? tensor->strides[d] : dense};
        overflows |= !tensor->strides && __builtin_mul_overflow(dense, tensor->shape[d], &dense);
    }
    if (buffer_is_empty(buffer))
        return NULL;
    ByteSpan span;
    if (overflows || !buffer_span(buffer, &span))
        return "the tensor spans more bytes than fit in 64 bits";
    if (!tensor->data)
        return "the tensor's data is NULL";
    buffer->data = (void *)((uintptr_t)tensor->data + tensor->byte_offset);
    return NULL;
}

const char *sch_buffer_from_dltensor(const void *tensor, int device, SchBuffer *result) {
    if (!tensor)
        return "the tensor is NULL";
    if (callers_size(result) < FIRST_BUFFER_SIZE)
        return "the buffer for the result is NULL, or its struct_size is not set";
    Tensor copy;
    memcpy(&copy, tensor, sizeof copy);
    SchBuffer buffer = {0};
    const char *reason = import_device(&copy, device, &buffer);
    reason = reason ? reason : import_type(&copy, &buffer);
    reason = reason ? reason : import_layout(&copy, &buffer);
    if (!reason)
        write_struct(result, &buffer, sizeof buffer);
    return reason;
}

const char *sch_buffer_from_dlpack(const struct DLManagedTensorVersioned *tensor, int device,
                                   bool will_write, SchBuffer *result) {
    if (!tensor)
        return "the tensor is NULL";
    if (tensor->version.major != MAJOR_VERSION)
        return "the tensor's major version of DLPack is not 1";
    if (will_write && tensor->flags & IS_READ_ONLY)
        return "the tensor is read-only, so it cannot be an output or state";
    if (will_write && tensor->flags & IS_COPIED)
        return "the tensor is a copy, so its producer would not see what is written";
    return sch_buffer_from_dltensor(&tensor->dl_tensor, device, result);
}

// Exporting

// All that a tensor points to, but its data.
typedef struct Export {
    union {
        struct DLManagedTensor legacy;
        struct DLManagedTensorVersioned versioned;
    } as;
    int64_t shape[SCH_MAX_RANK], strides[SCH_MAX_RANK];
    void (*release)(void *owner);
    void *owner;
} Export;

static void delete_export(Export *export) {
    if (export->release)
        export->release(export->owner);
    free(export);
}

static void delete_legacy(struct DLManagedTensor *tensor) {
    delete_export(tensor->manager_ctx);
}

static void delete_versioned(struct DLManagedTensorVersioned *tensor) {
    delete_export(tensor->manager_ctx);
}

// Fills in `buffer` from the caller's.
static const char *check_export(const SchBuffer *given, SchBuffer *buffer, int device,
                                const void *result) {
    if (!result)
        return "the place for the result is NULL";
    if (!read_struct(buffer, sizeof *buffer, given, FIRST_BUFFER_SIZE))
        return "the buffer is NULL, or its struct_size is not set";
    if (!sch_type_size(buffer->type))
        return "the buffer's type is not a SchType";
    if (buffer->rank < 0 || buffer->rank > SCH_MAX_RANK)
        return "the buffer's rank is not from 0 to 16";
    if (buffer->flags & ~(uint64_t)(SCH_ON_DEVICE | SCH_READ_ONLY))
        return "the buffer's flags include one that is unknown";
    if (buffer->flags & SCH_ON_DEVICE && device < 0)
        return "the number of the GPU is negative";
    for (int d = 0; d < buffer->rank; d++)
        if (buffer->dim[d].extent < 0)
            return "the buffer has a negative extent";
    return buffer->data || buffer_is_empty(buffer) ? NULL : "the buffer's data is NULL";
}

static Export *new_export(void (*release)(void *owner), void *owner) {
    Export *export = malloc(sizeof *export);
    if (export)
        *export = (Export){.release = release, .owner = owner};
    return export;
}

static Tensor describe(const SchBuffer *buffer, int device, Export *export) {
    for (int d = 0; d < buffer->rank; d++) {
        export->shape[d] = buffer->dim[d].extent;
        export->strides[d] = buffer->dim[d].stride;
    }
    bool is_on_gpu = buffer->flags & SCH_ON_DEVICE;
    return (Tensor){
        .data = buffer_is_empty(buffer) ? NULL : buffer->data,
        .device = {is_on_gpu ? ON_CUDA : ON_CPU, is_on_gpu ? device : 0},
        .ndim = buffer->rank,
        .dtype = {type_code(buffer->type), (uint8_t)(8 * sch_type_size(buffer->type)), 1},
        .shape = export->shape,
        .strides = export->strides,
    };
}

const char *sch_buffer_to_dlpack(const SchBuffer *buffer, int device, bool is_read_only,
                                 void (*release)(void *owner), void *owner,
                                 struct DLManagedTensorVersioned **result) {
    SchBuffer own;
    const char *reason = check_export(buffer, &own, device, result);
    Export *export = reason ? NULL : new_export(release, owner);
    if (!export)
        return reason ? reason : "out of memory";
    export->as.versioned = (struct DLManagedTensorVersioned){
        .version = {MAJOR_VERSION, 0},
        .manager_ctx = export,
        .deleter = delete_versioned,
        .flags = is_read_only || own.flags & SCH_READ_ONLY ? IS_READ_ONLY : 0,
        .dl_tensor = describe(&own, device, export),
    };
    *result = &export->as.versioned;
    return NULL;
}

const char *sch_buffer_to_legacy_dlpack(const SchBuffer *buffer, int device,
                                        void (*release)(void *owner), void *owner,
                                        struct DLManagedTensor **result) {
    SchBuffer own;
    const char *reason = check_export(buffer, &own, device, result);
    Export *export = reason ? NULL : new_export(release, owner);
    if (!export)
        return reason ? reason : "out of memory";
    export->as.legacy =
        (struct DLManagedTensor){describe(&own, device, export), export, delete_legacy};
    *result = &export->as.legacy;
    return NULL;
}
