// Running a call: the entry checks, any staging copies, and the kernel.

#include "runtime/call.h"
#include "runtime/float_mode.h"

// The kernel indexes from element (0, 0, ...) with a last stride of 1. Addresses wrap.
static void pass_buffer(SchCall *call, const Argument *argument, const SchBuffer *buffer) {
    uint64_t offset = 0;
    for (int d = 0; d < buffer->rank; d++) {
        uint64_t stride = d == buffer->rank - 1 ? 1 : (uint64_t)buffer->dim[d].stride;
        call->slots[stride_slot(argument->address_slot, d)] = stride;
        offset += (uint64_t)buffer->dim[d].min * stride;
    }
    call->slots[argument->address_slot] =
        (uintptr_t)buffer->data - offset * (uint64_t)(type_bits(buffer->type) / 8);
}

static SchStatus check_arguments(SchCall *call) {
    if (!call->is_layout_checked ||
        (call->kernel->traits.needs_aligned_elements && !call->are_pointers_checked)) {
        FloatMode mode = enter_default_float_mode();
        SchStatus status = check_layout(call);
        restore_float_mode(mode);
        if (status != SCH_OK)
            return status;
        call->is_layout_checked = true;
        call->are_pointers_checked = false;
    }
    if (!call->are_pointers_checked) {
        if (check_pointers(call) != SCH_OK)
            return SCH_REFUSED;
        for (int i = 0; i < call->signature->arguments.count; i++)
            if (call->signature->arguments.items[i].role != SCH_ROLE_PARAM)
                pass_buffer(call, &call->signature->arguments.items[i], &call->arguments[i].buffer);
        call->are_pointers_checked = true;
    }
    return SCH_OK;
}

static bool stage_in(SchCall *call) {
    Frame *frame = workspace_root(call->workspace);
    for (int i = 0; i < call->signature->arguments.count; i++) {
        const Argument *argument = &call->signature->arguments.items[i];
        SchBuffer *staged = &call->arguments[i].staged;
        if (!call->arguments[i].is_staged)
            continue;
        int64_t bytes = type_bits(argument->type) / 8;
        for (int d = 0; d < staged->rank && bytes >= 0; d++)
            bytes = __builtin_mul_overflow(bytes, staged->dim[d].extent, &bytes) ? -1 : bytes;
        staged->data = frame_services(frame)->scratch(frame, call->kernel->traits.block_count + i,
                                                      bytes, argument->name);
        if (!staged->data)
            return false;
        if (argument->role != SCH_ROLE_OUTPUT)
            buffer_copy(staged, &call->arguments[i].buffer, staged->dim);
        pass_buffer(call, argument, staged);
    }
    return true;
}

static void stage_out(SchCall *call) {
    for (int i = 0; i < call->signature->arguments.count; i++) {
        SchRole role = call->signature->arguments.items[i].role;
        const BoundArgument *bound = &call->arguments[i];
        if (bound->is_staged && role != SCH_ROLE_INPUT && !buffer_is_empty(&bound->buffer))
            buffer_copy(&bound->buffer, &bound->staged,
                        role == SCH_ROLE_OUTPUT ? bound->buffer.dim : bound->staged.dim);
    }
}

static bool compute(SchCall *call) {
    const SchKernel *kernel = call->kernel;
    workspace_clear_error(call->workspace);
    if (call->stages_anything && !stage_in(call))
        return false;
    bool succeeded = kernel->device_code ? run_with_device(call)
                     : kernel->entry ? workspace_run(call->workspace, kernel->entry, call->slots)
                                     : kernel->run(call);
    if (succeeded && call->stages_anything)
        stage_out(call);
    return succeeded;
}

SchStatus run_phase(SchCall *call) {
    call->error = NULL;
    if (call->has_refused_binding) {
        call->has_refused_binding = false;
        return refuse(call, "%s", call->binding_message);
    }
    SchStatus status = check_arguments(call);
    bool has_work = call->writes_anything &&
                    (call_phase(call) != PHASE_AHEAD || call->kernel->traits.ahead.block_count);
    if (status != SCH_OK || !has_work || compute(call))
        return status;
    call->error = workspace_error(call->workspace);
    return SCH_FAILED;
}

SchStatus sch_run(SchCall *call) {
    if (!call)
        return SCH_REFUSED;
    return call->kernel->traits.ahead.is_constant ? run_with_constants(call) : run_phase(call);
}
