// Compiling a schedule to a kernel, or to an object. runtime.h runs either.

#ifndef SCH_KERNEL_H
#define SCH_KERNEL_H

#include <sched/device.h>
#include <sched/schedule.h>

#ifdef __cplusplus
extern "C" {
#endif

// Compiling

typedef enum SchMath {
    SCH_MATH_REPRO = 0, // the same bits on every run; only regrouping a sum changes them
    SCH_MATH_STRICT,    // the interpreter's bits, under every schedule
    SCH_MATH_FAST,      // may also approximate
} SchMath;

// Bits of SchOptions.flags.
enum {
    SCH_NO_DISK_CACHE = 1, // neither look for the code in the disk cache nor store it there
    SCH_PROFILE = 2,       // make code that measures itself, for sch_take_profile
};

// Start from `SchOptions options = SCH_DEFAULT_OPTIONS`. See runtime.h for `struct_size`.
typedef struct SchOptions {
    size_t struct_size;
    // "host" (or NULL) for this CPU, "interp" for the reference interpreter, "cuda" or "vulkan" for
    // this CPU and a GPU, or a feature level such as "x86-64-v3"; docs/api.md lists them.
    const char *target;
    const SchSetting *settings;
    int32_t setting_count;
    SchMath math;
    uint64_t flags;
} SchOptions;
// clang-format off
#define SCH_DEFAULT_OPTIONS {sizeof(SchOptions), NULL, NULL, 0, SCH_MATH_REPRO, 0}
// clang-format on

// NULL options are the defaults. On failure returns NULL, and sch_schedule_error says why. Threads
// may compile at once, even one schedule. The code is kept on disk for later compiles, in
// $SCHED_CACHE_DIR (empty for nowhere), or else libsched/kernels in the user's cache folder.
SCH_API SchKernel *sch_compile(SchSchedule *schedule, const SchOptions *options);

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

#ifdef __cplusplus
}
#endif

#endif
