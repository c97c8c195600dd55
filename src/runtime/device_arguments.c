// A call's buffers, where kernels on a GPU use them.

#include "runtime/call.h"
#include "runtime/device_run.h"

static bool has_bit(const uint64_t *bits, const Argument *argument) {
    int slot = argument->address_slot;
    return argument->role != SCH_ROLE_PARAM && slot < MAX_DEVICE_SLOTS &&
           bits[slot / 64] >> slot % 64 & 1;
}

static bool is_used_on_device(const SchCall *call, const Argument *argument) {
    return has_bit(call->kernel->traits.device.in_kernels, argument);
}

static int mirror_of(const SchCall *call, const Argument *argument) {
    return call->kernel->traits.block_count + argument->address_slot;
}

static bool is_same_box(const SchBuffer *a, const SchBuffer *b) {
    bool is_same = true;
    for (int d = 0; d < a->rank; d++)
        is_same &= a->dim[d].min == b->dim[d].min && a->dim[d].extent == b->dim[d].extent &&
                   (a->dim[d].stride == b->dim[d].stride || a->dim[d].extent == 1);
    return is_same;
}

SchStatus check_residence(SchCall *call, const Argument *argument, BoundArgument *bound) {
    if (!(bound->buffer.flags & SCH_ON_DEVICE)) {
        if (!is_used_on_device(call, argument))
            return SCH_OK;
        // Only the footprint goes to the device, as one piece.
        SchBuffer footprint = footprint_box(call, argument);
        bound->is_staged |= !is_same_box(&footprint, &bound->buffer);
        return SCH_OK;
    }
    if (!call->kernel->device_code)
        return refuse(call,
                      "'%s' is on a device, but the kernel runs nothing on one\n"
                      "  help: use the target cuda or vulkan, with a schedule that has GPU loops",
                      argument->name);
    if (has_bit(call->kernel->traits.device.on_host, argument))
        return refuse(call,
                      "'%s' is on a device, but a stage on the CPU uses it\n"
                      "  help: give that stage GPU loops, or pass a host buffer",
                      argument->name);
    if (bound->is_staged)
        return refuse(call,
                      "'%s' is on a device, and would need a copy\n"
                      "  note: its last stride must be 1, its elements aligned, and updates of an "
                      "output within its window",
                      argument->name);
    return SCH_OK;
}

static void mirror_argument(SchCall *call, const Argument *argument, BoundArgument *bound) {
    uint64_t origin = call->slots[argument->address_slot];
    if (bound->buffer.flags & SCH_ON_DEVICE) {
        mirror_device_buffer(call->workspace, mirror_of(call, argument), origin);
        return;
    }
    const SchBuffer *dense = bound->is_staged ? &bound->staged : &bound->buffer;
    ByteSpan span = {0};
    if (is_touched(call, argument))
        buffer_span(dense, &span);
    HostContents contents = argument->role == SCH_ROLE_OUTPUT ? CONTENTS_NONE
                            : bound->is_mirrored && is_same_box(dense, &bound->mirrored)
                                ? CONTENTS_UNCHANGED
                                : CONTENTS_NEW;
    mirror_host_buffer(call->workspace, mirror_of(call, argument), dense->data, span.end, origin,
                       contents, argument->name);
    bound->is_mirrored = argument->is_const && span.end > 0;
    if (bound->is_mirrored)
        bound->mirrored = *dense;
}

static bool can_reach(SchCall *call, const Argument *argument, const SchBuffer *buffer) {
    ByteSpan span = {0};
    if (!(buffer->flags & SCH_ON_DEVICE) || !is_touched(call, argument) ||
        !buffer_span(buffer, &span))
        return true;
    return check_device_memory(call->workspace, (uintptr_t)buffer->data + (uint64_t)span.begin,
                               (size_t)(span.end - span.begin), argument->name);
}

bool run_with_device(SchCall *call) {
    const Signature *signature = call->signature;
    if (!begin_device_run(call->workspace))
        return false;
    bool succeeded = true;
    for (int i = 0; i < signature->arguments.count; i++) {
        const Argument *argument = &signature->arguments.items[i];
        if (!is_used_on_device(call, argument))
            continue;
        succeeded = succeeded && can_reach(call, argument, &call->arguments[i].buffer);
        mirror_argument(call, argument, &call->arguments[i]);
    }
    succeeded = succeeded && workspace_run(call->workspace, call->kernel->entry, call->slots);
    for (int i = 0; i < signature->arguments.count && succeeded; i++) {
        const Argument *argument = &signature->arguments.items[i];
        if (is_used_on_device(call, argument) && argument->role != SCH_ROLE_INPUT)
            succeeded = use_mirror(workspace_root(call->workspace), mirror_of(call, argument), 0,
                                   NULL) == 0;
    }
    succeeded &= end_device_run(call->workspace, !succeeded);
    for (int i = 0; i < signature->arguments.count && !succeeded; i++)
        call->arguments[i].is_mirrored = false; // its copy may be what failed
    return succeeded;
}

SchStatus sch_call_set_stream(SchCall *call, SchStream *stream) {
    if (!call)
        return SCH_REFUSED;
    call->error = NULL;
    if (call->kernel->device_code)
        set_stream(call->workspace, stream);
    return SCH_OK;
}
