// Asking a call what shape a buffer must have, and what part of it a run may touch.

#include "runtime/call.h"
#include "runtime/float_mode.h"

// The name of a size or parameter without a value that one of the registers depends on, or NULL.
// Works backwards through the tape, using the registers as marks, so the scalars must be evaluated
// again afterwards.
static const char *find_unknown(SchCall *call, const Argument *argument) {
    const Tape *tape = &call->signature->scalars;
    Bits *is_needed = call->scalars;
    memset(is_needed, 0, (size_t)tape->count * sizeof(Bits));
    for (int d = 0; d < argument->rank; d++)
        if (argument->dims[d].begin.value >= 0)
            is_needed[argument->dims[d].begin.value] = is_needed[argument->dims[d].end.value] =
                true;
    for (int i = tape->count; i-- > 0;) {
        const Step *step = &tape->items[i];
        if (is_needed[i] && step->op == OP_SYMBOL && !call->is_slot_known[step->slot])
            return call->signature->slots[step->slot].name;
        for (int j = 0; is_needed[i] && j < step->count; j++)
            is_needed[step->operands[j]] = true;
    }
    return NULL;
}

static SchStatus find_shape(SchCall *call, int position, SchBuffer *result) {
    const Argument *argument = &call->signature->arguments.items[position];
    const BoundArgument *bound = &call->arguments[position];
    const char *unknown = find_unknown(call, argument);
    if (unknown)
        return refuse(call, "the shape of '%s' depends on '%s', which has no value", argument->name,
                      unknown);
    evaluate_scalars(call);

    int64_t minimums[SCH_MAX_RANK] = {0}, extents[SCH_MAX_RANK] = {0};
    for (int d = 0; d < argument->rank; d++) {
        bool is_any = argument->dims[d].begin.value < 0;
        if (is_any && !bound->is_bound && argument->role != SCH_ROLE_INPUT)
            return refuse(call, "dimension %d of '%s' is `_`, so only a buffer can give its window",
                          d, argument->name);
        SchDim window = !is_any           ? declared_window(call, &argument->dims[d])
                        : bound->is_bound ? bound->buffer.dim[d]
                                          : (SchDim){0};
        minimums[d] = window.min;
        extents[d] = window.extent;
    }
    *result = sch_dense_buffer(NULL, argument->type, extents, argument->rank);
    for (int d = 0; d < argument->rank; d++)
        result->dim[d].min = minimums[d];
    return SCH_OK;
}

static SchStatus find_footprint(SchCall *call, int position, SchBuffer *result) {
    const Signature *signature = call->signature;
    for (int i = 0; i < signature->arguments.count; i++)
        if (!call->arguments[i].is_bound && signature->arguments.items[i].role != SCH_ROLE_INPUT)
            return refuse(call, "footprints depend on '%s', which is not bound",
                          signature->arguments.items[i].name);
    for (int i = 0; i < signature->footprints.steps.count; i++) {
        const FootprintStep *step = &signature->footprints.steps.items[i];
        if (step->kind == FOOTPRINT_ARGUMENT && signature->slots[step->slot].name &&
            !call->is_slot_known[step->slot])
            return refuse(call, "footprints depend on '%s', which has no value",
                          signature->slots[step->slot].name);
    }
    SchStatus status = check_shapes(call);
    if (status == SCH_OK)
        *result = footprint_box(call, &signature->arguments.items[position]);
    return status;
}

static SchStatus query(SchCall *call, const char *name, SchBuffer *result,
                       SchStatus (*find)(SchCall *, int, SchBuffer *)) {
    int position = call ? find_argument(call, name, false) : -1;
    if (position < 0)
        return SCH_REFUSED;
    if (callers_size(result) < FIRST_BUFFER_SIZE)
        return refuse(call, "the buffer for the result is NULL, or its struct_size is not set");
    SchBuffer found = {0};
    call->is_layout_checked = false;
    FloatMode mode = enter_default_float_mode();
    evaluate_scalars(call);
    SchStatus status = find(call, position, &found);
    restore_float_mode(mode);
    if (status == SCH_OK)
        write_struct(result, &found, sizeof found);
    return status;
}

SchStatus sch_query_shape(SchCall *call, const char *name, SchBuffer *result) {
    return query(call, name, result, find_shape);
}

SchStatus sch_query_footprint(SchCall *call, const char *name, SchBuffer *result) {
    return query(call, name, result, find_footprint);
}

int sch_query_sizes(SchCall *call, SchSetting *sizes, int capacity) {
    if (!call)
        return 0;
    call->is_layout_checked = false;
    FloatMode mode = enter_default_float_mode();
    evaluate_scalars(call);
    restore_float_mode(mode);
    int count = 0;
    for (int slot = 0; slot < call->signature->slot_count; slot++) {
        const NamedSlot *named = &call->signature->slots[slot];
        if (!named->is_size || !call->is_slot_known[slot])
            continue;
        if (sizes && count < capacity)
            sizes[count] = (SchSetting){named->name, SCH_OPERAND((int64_t)call->slots[slot])};
        count++;
    }
    return count;
}
