// Compiling a schedule to a kernel, and running the kernel through a call.

#ifndef SCH_KERNEL_H
#define SCH_KERNEL_H

#include <sched/device.h>
#include <sched/schedule.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct SchCall SchCall;

// Compiling

typedef enum SchMath {
    SCH_MATH_REPRO = 0, // the same bits on every run; only regrouping a sum changes them
    SCH_MATH_STRICT,    // the interpreter's bits, under every schedule
    SCH_MATH_FAST,      // may also approximate
} SchMath;

// Fixes a size, overrides a knob or a let, or gives a parameter the value that calls start with.
typedef struct SchSetting {
    const char *name;
    SchOperand value; // a number: SCH_OPERAND(768)
} SchSetting;

// Bits of SchOptions.flags.
enum {
    SCH_NO_DISK_CACHE = 1, // neither look for the code in the disk cache nor store it there
    SCH_PROFILE = 2,       // make code that measures itself, for sch_take_profile
};

// Start from `SchOptions options = SCH_DEFAULT_OPTIONS`. See runtime.h for `struct_size`.
typedef struct SchOptions {
    size_t struct_size;
    // "host" (or NULL) for this CPU, "interp" for the reference interpreter, "cuda" for this CPU
    // and an NVIDIA GPU, or a feature level such as "x86-64-v3"; docs/api.md lists them.
    const char *target;
    const SchSetting *settings;
    int32_t setting_count;
    SchMath math;
    uint64_t flags;
} SchOptions;
// clang-format off
#define SCH_DEFAULT_OPTIONS {sizeof(SchOptions), NULL, NULL, 0, SCH_MATH_REPRO, 0}
// clang-format on

// A SchKernel is machine code and its entry checks. It outlives its schedule and context, and any
// number of threads may run it at once, each through its own call.

// NULL options are the defaults. On failure returns NULL, and sch_schedule_error says why. Threads
// may compile at once, even one schedule. The code is kept on disk for later compiles, in
// $SCHED_CACHE_DIR (empty for nowhere), or else libsched/kernels in the user's cache folder.
SCH_API SchKernel *sch_compile(SchSchedule *schedule, const SchOptions *options);
// Free its calls first.
SCH_API void sch_kernel_free(SchKernel *kernel);
// As in its options. For an object with several levels, the one that was chosen for this CPU.
SCH_API const char *sch_kernel_target(const SchKernel *kernel);

// Whether sch_compile would accept the schedule, without generating code.
SCH_API bool sch_schedule_check(SchSchedule *schedule, const SchOptions *options);

typedef enum SchView {
    SCH_VIEW_LOOPS = 1, // the loop nest as scheduled
    SCH_VIEW_IR,        // the loop nest after every pass
    SCH_VIEW_LLVM,      // optimised LLVM IR
    SCH_VIEW_ASM,       // of the CPU
    SCH_VIEW_PTX,       // of the GPU
} SchView;

// One step of a compile, for people to read: not a format. Release it with sch_text_free. On
// failure returns NULL, and sch_schedule_error says why.
SCH_API char *sch_show(SchSchedule *schedule, const SchOptions *options, SchView view);
// The same for the loop nest after one pass of lowering, such as "tree", "bounds" or "slide". The
// error for an unknown name lists them all. NULL is the last.
SCH_API char *sch_show_after(SchSchedule *schedule, const SchOptions *options, const char *pass);
SCH_API void sch_text_free(char *text);

// Profiling. docs/profiling.md is the guide. Only the library makes these structs, and they may
// gain fields at their ends.

typedef struct SchFuncProfile {
    const char *name;
    double seconds;      // of the mean run
    double share;        // of the same, from 0 to 1
    double threads;      // that were working, on average, while it was being computed
    int64_t peak_bytes;  // of its storage, summed over the threads; 0 for a caller's buffer
    int64_t allocations; // requests for scratch memory in the mean run
} SchFuncProfile;

typedef struct SchProfileWarning {
    // "gather", "scalarized", "unvectorized", "spill", "idle_threads" or "allocation"
    const char *kind;
    const char *func;
    const char *message;
} SchProfileWarning;

typedef struct SchProfile {
    int64_t runs, samples;
    double seconds;         // of the mean run
    double waiting_seconds; // of those, when no thread was in any Func
    int32_t func_count, warning_count;
    const SchFuncProfile *const *funcs; // that are not inlined, producers first
    const SchProfileWarning *const *warnings;
    const char *text; // all of it, for people to read: not a format
} SchProfile;

// Covers the call's runs since its last profile, and outlives the call. The kernel must have been
// compiled with SCH_PROFILE. On failure returns NULL, and sch_call_error says why.
SCH_API SchProfile *sch_take_profile(SchCall *call);
SCH_API void sch_profile_free(SchProfile *profile);

// Compiling ahead of time. docs/deploy.md is the guide.

// An ELF object that defines the C functions `function` and `function`_kernel, and their header.
typedef struct SchObjectFiles {
    const void *object;
    size_t object_size;
    const char *header;
} SchObjectFiles;

// The target may be for another architecture, or be a list such as "x86-64-v2,x86-64-v4", of which
// the object runs the best that its CPU has. On failure returns NULL, and sch_schedule_error says
// why.
SCH_API SchObjectFiles *sch_compile_object(SchSchedule *schedule, const SchOptions *options,
                                           const char *function);
SCH_API void sch_object_files_free(SchObjectFiles *files);
// The same, into `path`.o and `path`.h. Neither is replaced until both are written. A header
// that libsched did not generate is never replaced.
SCH_API bool sch_compile_to_files(SchSchedule *schedule, const SchOptions *options,
                                  const char *function, const char *path);

// What follows is also in libsched_runtime, as is sch_kernel_target.

// The kernel's buffers and parameters. Out of range, a name is NULL and the rest are 0.
SCH_API int sch_argument_count(const SchKernel *kernel);
SCH_API const char *sch_argument_name(const SchKernel *kernel, int position);
SCH_API SchRole sch_argument_role(const SchKernel *kernel, int position);
SCH_API SchType sch_argument_type(const SchKernel *kernel, int position);
SCH_API int sch_argument_rank(const SchKernel *kernel, int position);

// Running

// A SchCall has bound arguments and scratch memory, for one thread at a time. Running it again with
// other pointers or scalars allocates nothing, unless the run needs more scratch than any before.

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

#ifdef __cplusplus
}
#endif

#endif
