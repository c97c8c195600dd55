// A compiled pipeline: its code, and all that a call needs in order to check its arguments.

#ifndef RUNTIME_KERNEL_H
#define RUNTIME_KERNEL_H

#include "base/text.h"
#include "runtime/ahead.h"
#include "values/footprint_program.h"
#include "values/slots.h"
#include "values/step.h"

#include <sched/runtime.h>

// One end of a declared window.
typedef struct WindowEnd {
    int value;     // a register of the scalar tape; -1 for `_`
    int size_slot; // of the size that stands alone there, or -1
} WindowEnd;

typedef struct Dimension {
    WindowEnd begin, end;
    const char *text; // as written
} Dimension;

// A parameter, or a buffer; each member of a tuple output is one.
typedef struct Argument {
    const char *name;
    SchRole role;
    bool is_const; // of an input
    Type type;
    int rank;

    int slot; // of a parameter
    bool has_default;
    Bits default_value;

    int func, member; // as in the compile's Buffer
    int address_slot;
    const Dimension *dims;
    const BoxRegisters *footprint;
    bool is_skipped[PHASE_COUNT]; // no code of the phase touches it
} Argument;

typedef struct Condition {
    int holds; // a register of the scalar tape
    const char *message;
    LIST(int) slots; // of the sizes and parameters in it
} Condition;

// The extent of a table; or a `bound`, which is the one condition that a schedule can add.
typedef struct Promise {
    int interval, is_live; // registers of the footprint program
    Interval limits;
    const char *message;
} Promise;

// Its address is in `slot`, and its user's pointer in the next.
typedef struct CFunction {
    const char *name;
    int slot;
} CFunction;

typedef struct NamedSlot {
    const char *name; // NULL unless it holds a size or a parameter
    Type type;
    bool is_size;
} NamedSlot;

typedef struct Signature {
    LIST(Argument) arguments;
    Tape scalars; // of sizes and parameters: the shapes and the requirements
    LIST(Condition) requirements;
    FootprintProgram footprints;
    LIST(Promise) promises;
    LIST(CFunction) functions;
    const NamedSlot *slots;
    int slot_count;
} Signature;

enum { MAX_DEVICE_SLOTS = 4096 };

// Code may hold a buffer of at most this many elements in registers, as a table. So it may read all
// of such an input of one dimension, whatever its footprint.
enum { LONGEST_LOOKUP_BUFFER = 1024 };

// What lowering finds out about a pipeline's use of the GPU. The sets are of callers' buffers, by
// address slot.
typedef struct DeviceUse {
    int64_t kernel_count;
    uint64_t in_kernels[MAX_DEVICE_SLOTS / 64], on_host[MAX_DEVICE_SLOTS / 64];
} DeviceUse;

// What lowering finds out about the code. The disk cache stores these bytes beside the object, so
// they hold no pointers.
typedef struct KernelTraits {
    int block_count;             // of scratch
    bool needs_aligned_elements; // for atomics
    AheadLayout ahead;
    DeviceUse device;
} KernelTraits;

struct SchKernel {
    Arena arena;
    Signature signature;
    const char *target;
    KernelEntry *entry;
    bool (*run)(SchCall *call); // does the work if there is no `entry`
    const struct Interpreter *interpreter;
    KernelTraits traits;
    bool is_from_object;
    const struct ProbeTable *probes; // NULL unless it is profiled
    struct DeviceCode *device_code;  // NULL unless it has kernels for a GPU
};

#endif
