// What running a kernel needs: element types, buffers, threads and memory. Stands alone.
//
// A struct that begins with `struct_size` may gain fields at its end. Set that field to the
// struct's `sizeof` and zero what you do not use; the library reads and writes no further.

#ifndef SCH_RUNTIME_H
#define SCH_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SCH_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

#define SCH_MAX_RANK 16

// The release of the library that runs kernels, such as "0.1.0".
SCH_API const char *sch_runtime_version(void);

typedef enum SchType {
    SCH_BOOL = 1, // one byte; written as 0 or 1, and any other value reads as true
    SCH_I8,
    SCH_I16,
    SCH_I32,
    SCH_I64,
    SCH_U8,
    SCH_U16,
    SCH_U32,
    SCH_U64,
    SCH_F16,
    SCH_BF16,
    SCH_F32,
    SCH_F64,
} SchType;

// Bytes in one element, or 0 if `type` is not a type.
SCH_API size_t sch_type_size(SchType type);
// The name that the text form uses ("f32"), or NULL if `type` is not a type.
SCH_API const char *sch_type_name(SchType type);

typedef enum SchStatus {
    SCH_OK = 0,
    SCH_REFUSED = 1, // nothing ran, and every buffer is as it was
    SCH_FAILED = 2,  // the run stopped part of the way, and may have written
} SchStatus;

// The coordinates min .. min + extent, `stride` elements apart.
typedef struct SchDim {
    int64_t min, extent, stride;
} SchDim;

// A view of memory that the caller owns. Dimensions are in C order, outermost first. Any strides
// and any alignment work; a last stride other than 1 costs a copy.
typedef struct SchBuffer {
    size_t struct_size;
    void *data; // the element whose coordinates are all at their minimum
    SchType type;
    int32_t rank;
    SchDim dim[SCH_MAX_RANK];
    uint64_t flags;
} SchBuffer;

// Bits of SchBuffer.flags.
enum {
    SCH_ON_DEVICE = 1, // `data` is in the memory of the GPU that the call's stream is on
    SCH_READ_ONLY = 2, // it is refused as an output or state
};

// SCH_READ_ONLY if `data` points to const elements. A `const void *` or `const char *` says
// nothing, since helpers pass any buffer as one. `data` is not evaluated.
// clang-format off
#ifdef __cplusplus
extern "C++" {
template <class T> struct SchConstFlags_ { char size[1 + SCH_READ_ONLY]; };
template <> struct SchConstFlags_<void> { char size[1]; };
template <> struct SchConstFlags_<char> { char size[1]; };
template <class T> SchConstFlags_<T> sch_flags_of_(const T *);
template <class T> char sch_flags_of_(T *);
char sch_flags_of_(...);
}
#define SCH_FLAGS_OF_(data) (sizeof sch_flags_of_(data) - 1)
#else
#define SCH_TYPED_(data) _Generic((data), int: (char *)0, void *: (char *)0,              \
    const void *: (char *)0, const char *: (char *)0, default: (data))
#define SCH_FLAGS_OF_(data) (__builtin_types_compatible_p(__typeof__(&*SCH_TYPED_(data)),  \
    const __typeof__(*SCH_TYPED_(data)) *) ? SCH_READ_ONLY : 0)
#endif
// clang-format on

// Describes `data` as a C array with these extents and minimums of 0. A kernel writes only to its
// outputs and state, so an input may be const.
static inline SchBuffer sch_dense_buffer(const void *data, SchType type, const int64_t *extents,
                                         int rank) {
    SchBuffer buffer;
    memset(&buffer, 0, sizeof buffer);
    buffer.struct_size = sizeof buffer;
    memcpy(&buffer.data, &data, sizeof data);
    buffer.type = type;
    buffer.rank = rank;
    uint64_t stride = 1;
    for (int d = rank <= SCH_MAX_RANK ? rank : 0; d-- > 0;) {
        buffer.dim[d].extent = extents[d];
        buffer.dim[d].stride = (int64_t)stride;
        stride *= (uint64_t)extents[d];
    }
    return buffer;
}

// How many threads a call uses unless told otherwise: the CPUs that this thread may run on,
// limited by its cgroup's quota.
SCH_API int sch_default_threads(void);

// A replacement for the built-in thread pool. `run` calls task(closure, i) once for each i in
// 0..count, in any order and on any threads, and returns when all have returned. Tasks never wait
// for one another, but a task may call `run` again.
typedef struct SchExecutor {
    size_t struct_size;
    void *user;
    void (*run)(void *user, int count, void (*task)(void *closure, int index), void *closure);
} SchExecutor;

// A replacement for the source of a call's scratch memory. Both functions may be called from
// several threads at once. `allocate` returns NULL on failure; memory aligned to 64 bytes is
// fastest, but any will do. `release` is told the size that was asked for.
typedef struct SchAllocator {
    size_t struct_size;
    void *user;
    void *(*allocate)(void *user, size_t bytes);
    void (*release)(void *user, void *memory, size_t bytes);
} SchAllocator;

// Pipelines that were compiled ahead of time. docs/deploy.md is the guide.

typedef struct SchKernel SchKernel;

// Why the latest function of such an object to return on this thread failed, or NULL if it did
// not. The text lasts until the thread calls another.
SCH_API const char *sch_object_error(void);
// Takes the result of an object's NAME_kernel(), and releases all that the object holds, such as
// its function's scratch memory. No call of that kernel may exist, and no thread may be in the
// function. The object's next use loads it again.
SCH_API void sch_object_unload(const SchKernel *kernel);

// The two functions of an object are these. They are for generated code alone.
typedef struct SchObject SchObject;
SCH_API SchStatus sch_object_run(SchObject *object, const uint64_t *arguments);
SCH_API const SchKernel *sch_object_kernel(SchObject *object);

#ifdef __cplusplus
}
#endif

#endif
