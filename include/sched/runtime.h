// Running kernels: element types, buffers, calls, threads and memory. This is libsched_runtime,
// which needs no LLVM; device.h and dlpack.h are its two optional parts.
//
// A struct that begins with `struct_size` may gain fields at its end. Set that field to the
// struct's `sizeof` and zero what you do not use; the library reads and writes no further.

#ifndef SCH_RUNTIME_H
#define SCH_RUNTIME_H

#include <sched/handles.h>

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

// Kernels

// A SchKernel is machine code and its entry checks. It outlives its schedule and context, and any
// number of threads may run it at once, each through its own call.
typedef struct SchKernel SchKernel;

// For one from sch_compile. Free its calls first.
SCH_API void sch_kernel_free(SchKernel *kernel);
// As in its options. For an object with several levels, the one that was chosen for this CPU.
SCH_API const char *sch_kernel_target(const SchKernel *kernel);

typedef enum SchRole {
    SCH_ROLE_INTERMEDIATE = 0,
    SCH_ROLE_INPUT,
    SCH_ROLE_OUTPUT,
    SCH_ROLE_STATE,
    SCH_ROLE_PARAM,
} SchRole;

// Fixes a size, overrides a knob or a let, or gives a parameter the value that calls start with.
typedef struct SchSetting {
    const char *name;
    SchOperand value; // a number: SCH_OPERAND(768)
} SchSetting;

// The kernel's buffers and parameters. Out of range, a name is NULL and the rest are 0.
SCH_API int sch_argument_count(const SchKernel *kernel);
SCH_API const char *sch_argument_name(const SchKernel *kernel, int position);
SCH_API SchRole sch_argument_role(const SchKernel *kernel, int position);
SCH_API SchType sch_argument_type(const SchKernel *kernel, int position);
SCH_API int sch_argument_rank(const SchKernel *kernel, int position);

// Running

// A SchCall has bound arguments and scratch memory, for one thread at a time. Running it again with
// other pointers or scalars allocates nothing, unless the run needs more scratch than any before.
typedef struct SchCall SchCall;
typedef struct SchStream SchStream; // see device.h

// Returns NULL when out of memory or given NULL; every function accepts that NULL.
SCH_API SchCall *sch_call_new(const SchKernel *kernel);
SCH_API void sch_call_free(SchCall *call);

// An argument stays bound until it is bound again. A refused binding also refuses the next run,
// so checking the run is enough.

// Copies the description, not the data. Member k of a tuple output is named "f.k".
SCH_API SchStatus sch_bind_buffer(SchCall *call, const char *name, const SchBuffer *buffer);
// sch_bind_dense(call, "A", a, SCH_F32, 256, 512): a C array with these extents. These three macros
// refuse an array of const elements as an output or state. `flags` are those of a SchBuffer.
SCH_API SchStatus sch_bind_array_fn(SchCall *call, const char *name, const void *data,
                                    uint64_t flags, SchType type, const int64_t *extents, int rank);
#define sch_bind_dense(call, name, data, ...)                                         \
    sch_bind_array_fn(call, name, data, SCH_FLAGS_OF_(data), SCH_FIRST_(__VA_ARGS__), \
                      SCH_INTEGERS_(__VA_ARGS__))
// The same for an array in a GPU's memory.
#define sch_bind_device(call, name, data, ...)                               \
    sch_bind_array_fn(call, name, data, SCH_FLAGS_OF_(data) | SCH_ON_DEVICE, \
                      SCH_FIRST_(__VA_ARGS__), SCH_INTEGERS_(__VA_ARGS__))
// Points a bound buffer at other memory of the same layout. Of the flags, it heeds SCH_READ_ONLY.
SCH_API SchStatus sch_bind_data_fn(SchCall *call, const char *name, const void *data,
                                   uint64_t flags);
#define sch_bind_data(call, name, ...) \
    sch_bind_data_fn(call, name, (__VA_ARGS__), SCH_FLAGS_OF_((__VA_ARGS__)))
// The three as plain functions, for languages that have no const arrays.
SCH_API SchStatus sch_bind_dense_fn(SchCall *call, const char *name, const void *data, SchType type,
                                    const int64_t *extents, int rank);
SCH_API SchStatus sch_bind_device_fn(SchCall *call, const char *name, const void *data,
                                     SchType type, const int64_t *extents, int rank);
SCH_API SchStatus(sch_bind_data)(SchCall *call, const char *name, const void *data);
// Gives a parameter a C number. An integer must fit its type, a bool takes 0 or 1, and a finite
// number must not round to an infinity.
SCH_API SchStatus sch_bind_param_fn(SchCall *call, const char *name, SchOperand value);
#define sch_bind_param(call, name, value) sch_bind_param_fn(call, name, SCH_OPERAND(value))

// The C functions of `extern` declarations. A run is refused until each is bound.

// Any function, cast to this type. A scalar one has the types that it was declared with.
typedef void SchFunction(void);

// What the function of an extern stage is given. It fills the whole of each output, which starts as
// zeros, and returns 0; anything else fails the run. Every last stride is 1. Several threads may
// call it at once, each for its own region.
typedef struct SchExternCall {
    size_t struct_size;
    void *user;
    const SchBuffer *outputs, *inputs; // one for each member, in the order declared
    const SchOperand *scalars;
    int32_t output_count, input_count, scalar_count;
} SchExternCall;
typedef int SchExternStage(const SchExternCall *call);

// sch_bind_function(call, "fft", fft, plan): `user` is for a stage, and may be left out.
SCH_API SchStatus sch_bind_function_fn(SchCall *call, const char *name, SchFunction *function,
                                       void *user);
#define sch_bind_function(call, name, ...)                                     \
    sch_bind_function_fn(call, name, (SchFunction *)(SCH_FIRST_(__VA_ARGS__)), \
                         SCH_SECOND_OR_(NULL, __VA_ARGS__))
// Those that the kernel calls, from position 0 until it gives NULL.
SCH_API const char *sch_function_name(const SchKernel *kernel, int position);

// What `print` and the directive `trace` report.

typedef enum SchEventKind { SCH_EVENT_PRINT = 1, SCH_EVENT_STORE, SCH_EVENT_LOAD } SchEventKind;

// It lasts until the tracer returns.
typedef struct SchEvent {
    size_t struct_size;
    SchEventKind kind;
    const char *func; // that is stored or loaded, or whose definition prints
    const char *text; // of what is printed; otherwise empty
    int32_t member, rank;
    const int64_t *coordinates;
    SchType type;
    SchOperand value;
    int32_t lane; // its place among the events of one vector; 0 starts a vector, or is a scalar
} SchEvent;

// It is called on the thread that does the work, and so perhaps on several at once.
typedef void SchTracer(void *user, const SchEvent *event);
// With NULL, which is the default, each event is a line on standard error.
SCH_API void sch_call_set_tracer(SchCall *call, SchTracer *tracer, void *user);

// Checks types, shapes, requirements, footprints and overlap, and then computes.
SCH_API SchStatus sch_run(SchCall *call);
// Why the latest function on this call did not return SCH_OK, or NULL if it did. The text lasts
// until the next one.
SCH_API const char *sch_call_error(const SchCall *call);

// The Funcs that a schedule computes ahead, such as packed weights. Any number of calls of the same
// kernel may share it, on any threads.
typedef struct SchPrepared SchPrepared;

// Computes them from the inputs as they are now. Every argument must be bound, but data that they
// do not read may be NULL. On failure returns NULL, and sch_call_error says why.
SCH_API SchPrepared *sch_prepare(SchCall *call);
// Runs then use these values and do not compute them. An input that nothing else reads still gives
// its shape, but its data may be NULL. A run whose sizes or parameters would make them differ is
// refused. NULL goes back to computing them in every run, and so does binding data, at any address,
// to an input that they read. docs/api.md has the details.
SCH_API SchStatus sch_bind_prepared(SchCall *call, const SchPrepared *prepared);
// Free it before its kernel, once no call that will be used again has it bound.
SCH_API void sch_prepared_free(SchPrepared *prepared);

// Both fill in `result`, whose struct_size must be set, as a dense buffer with no data.

// The window that the buffer's declared shape asks for, given the parameters and the sizes of the
// buffers bound so far. Use it to allocate outputs. A `_` dimension keeps its bound window.
SCH_API SchStatus sch_query_shape(SchCall *call, const char *name, SchBuffer *result);
// The box of the buffer that a run may touch. Needs the parameters, the outputs and the buffers
// that give sizes to be bound, but their data may be NULL.
SCH_API SchStatus sch_query_footprint(SchCall *call, const char *name, SchBuffer *result);

// The sizes that the buffers bound so far give, without those that were fixed when compiling.
// Fills in at most `capacity` of them, and returns how many there are. The names are the kernel's.
SCH_API int sch_query_sizes(SchCall *call, SchSetting *sizes, int capacity);

// The most threads that a parallel loop uses; 0 means sch_default_threads().
SCH_API SchStatus sch_call_set_threads(SchCall *call, int threads);
// Both copy the struct; NULL restores the default. A new allocator releases the call's scratch.
SCH_API SchStatus sch_call_set_executor(SchCall *call, const SchExecutor *executor);
SCH_API SchStatus sch_call_set_allocator(SchCall *call, const SchAllocator *allocator);
// Where its GPU work goes. With a stream, a run on device buffers alone may return before it is
// done. With NULL, the default, every run uses device 0 and waits.
SCH_API SchStatus sch_call_set_stream(SchCall *call, SchStream *stream);

// Pipelines that were compiled ahead of time. docs/deploy.md is the guide.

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
