// Buffers to and from DLPack tensors, without a copy. docs/api.md is the guide.
//
// This header does not need DLPack's, and works before or after it. Each function returns NULL on
// success. Otherwise it returns the reason, as a constant string, and has changed nothing.
// `device` is the GPU that the call's stream is on; it matters only for memory on a GPU.

#ifndef SCH_DLPACK_H
#define SCH_DLPACK_H

#include <sched/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;
struct DLManagedTensorVersioned;

// Describes the tensor's memory, with minimums of 0, in `result`, whose struct_size must be set.
// The tensor stays the caller's, to delete after the last run. Set `will_write` for an output or
// state: a tensor that is read-only, or that its producer made by copying, is then refused.
SCH_API const char *sch_buffer_from_dlpack(const struct DLManagedTensorVersioned *tensor,
                                           int device, bool will_write, SchBuffer *result);
// The same for a DLTensor, or for the DLManagedTensor of DLPack 0.x, which begins with one. Neither
// says whether it may be written.
SCH_API const char *sch_buffer_from_dltensor(const void *tensor, int device, SchBuffer *result);

// Makes a tensor whose index 0 is the buffer's minimum in each dimension. Whoever ends up with it
// calls its deleter, which calls release(owner) unless `release` is NULL.
SCH_API const char *sch_buffer_to_dlpack(const SchBuffer *buffer, int device, bool is_read_only,
                                         void (*release)(void *owner), void *owner,
                                         struct DLManagedTensorVersioned **result);
// The same for consumers of DLPack 0.x.
SCH_API const char *sch_buffer_to_legacy_dlpack(const SchBuffer *buffer, int device,
                                                void (*release)(void *owner), void *owner,
                                                struct DLManagedTensor **result);

#ifdef __cplusplus
}
#endif

#endif
