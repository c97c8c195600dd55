// A call: one thread's arguments for a kernel, and what has been checked about them.

#ifndef RUNTIME_CALL_H
#define RUNTIME_CALL_H

#include "runtime/buffer.h"
#include "runtime/kernel.h"

enum { MESSAGE_BYTES = 2048 };

typedef struct BoundArgument {
    bool is_bound;
    int64_t bound_at; // on the call's clock, if Funcs are computed ahead from it
    SchBuffer buffer;
    ByteSpan span;
    // The kernel works on a dense copy of the footprint when the last stride is not 1, when an
    // output is needed beyond its window, or when atomics would be misaligned.
    bool is_staged;
    SchBuffer staged;
    // Of a const input in the host's memory: the box that a GPU was given since it was last bound.
    bool is_mirrored;
    SchBuffer mirrored;
} BoundArgument;

struct SchCall {
    Arena arena;
    const SchKernel *kernel;
    const Signature *signature;
    Workspace *workspace;
    BoundArgument *arguments;
    uint64_t *slots;     // and then the Phase
    bool *is_slot_known; // for sizes and parameters
    Bits *scalars;
    Interval *intervals;

    // prepare.c explains these. The clock ticks when an input of the Funcs ahead is bound.
    int64_t clock;
    const SchPrepared *prepared; // that is bound, though runs may be doing without it
    int64_t prepared_at;
    const SchPrepared *newest; // from sch_prepare, until any result is bound; only compared
    SchPrepared *own;          // what a run prepared from const inputs; or NULL

    // A rerun repeats only the checks that its changes could upset.
    bool is_layout_checked, are_pointers_checked;
    bool writes_anything, stages_anything;

    const char *error;
    bool has_refused_binding; // since the last run
    char message[MESSAGE_BYTES], binding_message[MESSAGE_BYTES];
    struct Sampler *sampler; // from the first run of a profiled kernel
};

static inline Phase call_phase(const SchCall *call) {
    return (Phase)call->slots[call->signature->slot_count];
}

static inline bool is_read_ahead(const SchCall *call, int position) {
    const Argument *argument = &call->signature->arguments.items[position];
    return call->kernel->traits.ahead.block_count > 0 && argument->role != SCH_ROLE_PARAM &&
           !argument->is_skipped[PHASE_AHEAD];
}

// In run.c: all of sch_run, in the call's present phase.
SchStatus run_phase(SchCall *call);
// In prepare.c. Refuses sizes and parameters that the prepared Funcs were not computed for.
SchStatus check_prepared(SchCall *call);
// Also there. Prepares whatever is not prepared yet, and runs.
SchStatus run_with_constants(SchCall *call);
// Also there. Call it after a buffer for which is_read_ahead holds has been given data or a layout.
void note_input_bound(SchCall *call, int position, bool was_bound);
// Whether a result is bound, but an input has replaced one that it was computed from.
static inline bool is_prepared_outdated(const SchCall *call) {
    return call->prepared && call_phase(call) == PHASE_BOTH;
}
// Keeps the first refused binding for the next run to report.
SchStatus finish_binding(SchCall *call);

// Whether a finite number would become an infinity in `type`. Any other change is rounding.
bool overflows_float(SchOperand value, Type type);

SchStatus refuse(SchCall *call, const char *pattern, ...) PRINTF_LIKE(2);
// The argument's position, or -1 after refusing. `wants_param` says which kind it must be.
int find_argument(SchCall *call, const char *name, bool wants_param);

// In entry_checks.c. Takes sizes from the buffers that are bound, and evaluates the scalar tape.
void evaluate_scalars(SchCall *call);
// The window that the shape asks for, once the scalars are evaluated.
SchDim declared_window(const SchCall *call, const Dimension *dimension);
// Checks the shapes of the bound buffers and the requirements, and finds the footprints.
SchStatus check_shapes(SchCall *call);
// The footprint as a dense buffer with no data.
SchBuffer footprint_box(const SchCall *call, const Argument *argument);
bool is_touched(const SchCall *call, const Argument *argument);
// Everything that does not depend on where the data is; and then what does.
SchStatus check_layout(SchCall *call);
SchStatus check_pointers(SchCall *call);

// In device_arguments.c. The first refuses a device buffer that cannot be used in place, and stages
// a host buffer that cannot be copied in one piece.
SchStatus check_residence(SchCall *call, const Argument *argument, BoundArgument *bound);
bool run_with_device(SchCall *call);

#endif
