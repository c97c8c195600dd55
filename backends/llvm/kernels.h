// A pipeline's GPU kernels, as the host's code needs to know them. Free of LLVM's headers.

#ifndef LLVM_KERNELS_H
#define LLVM_KERNELS_H

#include "ir/stmt.h"

// That a stride, in elements, or a buffer's address, in bytes, is a multiple of a power of two.
typedef struct Alignment {
    const void *subject;
    int64_t multiple;
} Alignment;

// A kernel whose vectors reach a caller's buffer has two versions: the first takes wide accesses to
// be aligned, and the launch tests that. For tensor cores the first also takes every stage to be
// needed, since a branch between two of them keeps their instructions from overlapping.
typedef struct DeviceKernel {
    ExprList scalars;   // its first parameters
    BufferUses buffers; // and the next
    bool has_checks;    // then a CheckReport is the last
    NameList origins;
    LIST(Alignment) alignments;
    bool assumes_liveness;
    int first_number;
} DeviceKernel;

static inline bool is_taken_as_true(const DeviceKernel *code, const Expr *scalar) {
    return code->assumes_liveness && scalar->symbol->is_liveness;
}

static inline const char *kernel_symbol(Arena *arena, int number) {
    return format(arena, "sch_kernel_%d", number);
}

typedef struct DeviceKernels {
    Map by_launch;    // Stmt to DeviceKernel
    int count;        // of their versions
    int block_count;  // of the host's scratch, whose mirrors come before those of the caller's
                      // buffers
    const char *code; // what the driver loads, with a 0 after it
    size_t code_size;
    bool is_ptx;      // and so text
    const char *llvm; // the same as LLVM had it; or NULL
} DeviceKernels;

// Lists a launch, with its parameters and one version.
DeviceKernel *add_device_kernel(Ir *ir, DeviceKernels *kernels, const Stmt *launch);
// What a failed `checked` puts in CheckReport.origin.
int number_origin(Ir *ir, DeviceKernel *kernel, const char *origin);

// swizzle_storage keeps element i at i ^ (i >> shift & mask). The pattern repeats every `period`.
typedef struct Swizzle {
    int shift;
    int64_t mask, period;
} Swizzle;
Swizzle swizzle_of(const Stmt *allocation);

#endif
