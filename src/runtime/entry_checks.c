// What is checked before a kernel's first store. It is the same for every schedule and target.

#include "runtime/call.h"

#include <inttypes.h>
#include <stdio.h>

static const char *role_name(SchRole role) {
    return role == SCH_ROLE_INPUT    ? "input"
           : role == SCH_ROLE_OUTPUT ? "output"
           : role == SCH_ROLE_STATE  ? "state"
                                     : "parameter";
}

static void take_size(SchCall *call, WindowEnd end, int64_t value) {
    if (end.size_slot >= 0 && !call->is_slot_known[end.size_slot]) {
        call->slots[end.size_slot] = (uint64_t)value;
        call->is_slot_known[end.size_slot] = true;
    }
}

void evaluate_scalars(SchCall *call) {
    const Signature *signature = call->signature;
    memset(call->is_slot_known, 0, (size_t)signature->slot_count * sizeof(bool));
    for (int i = 0; i < signature->arguments.count; i++) {
        const Argument *argument = &signature->arguments.items[i];
        if (!call->arguments[i].is_bound)
            continue;
        if (argument->role == SCH_ROLE_PARAM)
            call->is_slot_known[argument->slot] = true;
        for (int d = 0; d < argument->rank; d++) {
            SchDim dim = call->arguments[i].buffer.dim[d];
            take_size(call, argument->dims[d].begin, dim.min);
            take_size(call, argument->dims[d].end, dim.min + dim.extent);
            call->slots[begin_slot(argument->address_slot, d)] = (uint64_t)dim.min;
            call->slots[end_slot(argument->address_slot, d)] = (uint64_t)(dim.min + dim.extent);
        }
    }
    for (int i = 0; i < signature->scalars.count; i++)
        call->scalars[i] = run_step(&signature->scalars.items[i], call->scalars, call->slots, NULL);
}

SchDim declared_window(const SchCall *call, const Dimension *dimension) {
    int64_t begin = (int64_t)call->scalars[dimension->begin.value];
    Wide extent = (Wide)(int64_t)call->scalars[dimension->end.value] - begin;
    return (SchDim){.min = begin, .extent = (int64_t)wide_min(wide_max(extent, 0), INT64_MAX)};
}

static SchStatus check_shape(SchCall *call, int position) {
    const Argument *argument = &call->signature->arguments.items[position];
    for (int d = 0; d < argument->rank; d++) {
        const Dimension *dimension = &argument->dims[d];
        SchDim have = call->arguments[position].buffer.dim[d];
        // The members of a tuple agree even in a `_` dimension.
        SchDim want = dimension->begin.value >= 0
                          ? declared_window(call, dimension)
                          : call->arguments[position - argument->member].buffer.dim[d];
        if (have.min != want.min || have.extent != want.extent)
            return refuse(call,
                          "dimension %d of the %s '%s' is %" PRId64 "..%" PRId64
                          ", but its shape says %s, which is %" PRId64 "..%" PRId64,
                          d, role_name(argument->role), argument->name, have.min,
                          have.min + have.extent, dimension->text, want.min,
                          (int64_t)((uint64_t)want.min + (uint64_t)want.extent));
    }
    return SCH_OK;
}

static SchStatus refuse_requirement(SchCall *call, const Condition *requirement) {
    refuse(call, "%s", requirement->message);
    for (int i = 0; i < requirement->slots.count; i++) {
        const NamedSlot *slot = &call->signature->slots[requirement->slots.items[i]];
        Bits value = call->slots[requirement->slots.items[i]];
        size_t used = strlen(call->message), room = sizeof call->message - used;
        const char *lead = i ? ", " : "\n  note: ";
        if (is_float(slot->type))
            snprintf(call->message + used, room, "%s%s is %g", lead, slot->name,
                     float_value(slot->type, value));
        else if (is_signed(slot->type))
            snprintf(call->message + used, room, "%s%s is %" PRId64, lead, slot->name,
                     (int64_t)value);
        else
            snprintf(call->message + used, room, "%s%s is %" PRIu64, lead, slot->name, value);
    }
    return SCH_REFUSED;
}

SchStatus check_shapes(SchCall *call) {
    const Signature *signature = call->signature;
    for (int i = 0; i < signature->arguments.count; i++)
        if (call->arguments[i].is_bound && check_shape(call, i) != SCH_OK)
            return SCH_REFUSED;
    for (int i = 0; i < signature->requirements.count; i++)
        if (!call->scalars[signature->requirements.items[i].holds])
            return refuse_requirement(call, &signature->requirements.items[i]);

    const FootprintStep *stop =
        run_footprints(&signature->footprints, call->slots, call->intervals);
    if (!stop || stop->kind != FOOTPRINT_CHECKED)
        return stop ? refuse(call, "%s", stop->message) : SCH_OK;
    refuse(call, "%s failed: %" PRId64 " is outside %" PRId64 " to %" PRId64, stop->message,
           (int64_t)call->intervals[stop->operands[0]].lo,
           (int64_t)call->intervals[stop->operands[1]].lo,
           (int64_t)call->intervals[stop->operands[2]].hi);
    return SCH_FAILED;
}

bool is_touched(const SchCall *call, const Argument *argument) {
    return argument->role != SCH_ROLE_PARAM && call->intervals[argument->footprint->is_live].lo;
}

SchBuffer footprint_box(const SchCall *call, const Argument *argument) {
    int64_t minimums[SCH_MAX_RANK] = {0}, extents[SCH_MAX_RANK] = {0};
    for (int d = 0; d < argument->rank && is_touched(call, argument); d++) {
        Interval range = call->intervals[argument->footprint->dims[d]];
        minimums[d] = (int64_t)wide_max(range.lo, -2 * (Wide)INDEX_LIMIT);
        extents[d] =
            (int64_t)wide_max(wide_min(range.hi, 2 * (Wide)INDEX_LIMIT) - minimums[d] + 1, 0);
    }
    SchBuffer box = sch_dense_buffer(NULL, argument->type, extents, argument->rank);
    for (int d = 0; d < argument->rank; d++)
        box.dim[d].min = minimums[d];
    return box;
}

// The first dimension in which the footprint leaves the buffer, or -1.
static int find_overreach(const SchCall *call, const Argument *argument, const SchBuffer *buffer) {
    for (int d = 0; d < argument->rank; d++) {
        Interval window = {buffer->dim[d].min, buffer->dim[d].min + buffer->dim[d].extent - 1};
        if (!interval_contains(window, call->intervals[argument->footprint->dims[d]]))
            return d;
    }
    return -1;
}

static SchStatus refuse_overreach(SchCall *call, const Argument *argument, const SchBuffer *buffer,
                                  int d) {
    Interval range = call->intervals[argument->footprint->dims[d]];
    const char *help =
        argument->footprint->loaded_dims >> d & 1
            ? "an index that comes from data spans its type; bound it with clamp or checked"
        : argument->role == SCH_ROLE_INPUT
            ? "pass a larger buffer, ask for a smaller output, or extend the input with pad_edge"
            : "pass a larger buffer, or keep the indices inside it";
    return refuse(call,
                  "the run would go outside the %s '%s'\n"
                  "  note: dimension %d is %" PRId64 "..%" PRId64
                  ", and the indices are from %" PRId64 " to %" PRId64 "\n  help: %s",
                  role_name(argument->role), argument->name, d, buffer->dim[d].min,
                  buffer->dim[d].min + buffer->dim[d].extent, (int64_t)range.lo, (int64_t)range.hi,
                  help);
}

static SchBuffer box_to_stage(const SchCall *call, const Argument *argument,
                              const SchBuffer *buffer) {
    SchBuffer box = footprint_box(call, argument);
    if (argument->role == SCH_ROLE_INPUT && argument->rank == 1 &&
        buffer->dim[0].extent <= LONGEST_LOOKUP_BUFFER) {
        box.dim[0].min = buffer->dim[0].min;
        box.dim[0].extent = buffer->dim[0].extent;
    }
    return box;
}

static SchStatus check_footprint(SchCall *call, const Argument *argument, BoundArgument *bound) {
    const SchBuffer *buffer = &bound->buffer;
    bool is_written = argument->role == SCH_ROLE_OUTPUT || argument->role == SCH_ROLE_STATE;
    bound->is_staged = false;
    if (is_written && buffer_overlaps_itself(buffer))
        return refuse(call,
                      "the %s '%s' overlaps itself: its strides put two elements in one place",
                      role_name(argument->role), argument->name);
    if (!is_touched(call, argument))
        return SCH_OK;
    int outside = find_overreach(call, argument, buffer), last = argument->rank - 1;
    if (outside >= 0 && argument->role != SCH_ROLE_OUTPUT)
        return refuse_overreach(call, argument, buffer, outside);
    bound->is_staged =
        outside >= 0 ||
        (last >= 0 && buffer->dim[last].stride != 1 && buffer->dim[last].extent > 1) ||
        (is_written && call->kernel->traits.needs_aligned_elements &&
         (uintptr_t)buffer->data % sch_type_size(buffer->type));
    bound->is_staged &= !argument->is_skipped[call_phase(call)];
    if (check_residence(call, argument, bound) != SCH_OK)
        return SCH_REFUSED;
    if (bound->is_staged)
        bound->staged = box_to_stage(call, argument, buffer);
    call->stages_anything |= bound->is_staged;
    call->writes_anything |= is_written;
    return SCH_OK;
}

static SchStatus check_promises(SchCall *call) {
    for (int i = 0; i < call->signature->promises.count; i++) {
        const Promise *promise = &call->signature->promises.items[i];
        Interval needed = call->intervals[promise->interval];
        if (call->intervals[promise->is_live].lo && !interval_contains(promise->limits, needed))
            return refuse(call, "%s\n  note: this run needs it from %" PRId64 " to %" PRId64,
                          promise->message, (int64_t)needed.lo, (int64_t)needed.hi);
    }
    return SCH_OK;
}

SchStatus check_layout(SchCall *call) {
    const Signature *signature = call->signature;
    for (int i = 0; i < signature->arguments.count; i++)
        if (!call->arguments[i].is_bound)
            return refuse(call, "the %s '%s' is not bound",
                          role_name(signature->arguments.items[i].role),
                          signature->arguments.items[i].name);
    for (int i = 0; i < signature->functions.count; i++)
        if (!call->slots[signature->functions.items[i].slot])
            return refuse(call,
                          "the C function '%s' is not bound\n"
                          "  help: use sch_bind_function, or in schedc, --load LIBRARY",
                          signature->functions.items[i].name);
    evaluate_scalars(call);
    SchStatus status = check_shapes(call);
    status = status == SCH_OK ? check_promises(call) : status;
    call->writes_anything = call->stages_anything = false;
    for (int i = 0; i < signature->arguments.count && status == SCH_OK; i++)
        status = check_footprint(call, &signature->arguments.items[i], &call->arguments[i]);
    return status == SCH_OK && call->writes_anything ? check_prepared(call) : status;
}

static bool overlap(const BoundArgument *a, const BoundArgument *b) {
    Wide distance = (Wide)(uintptr_t)b->buffer.data - (Wide)(uintptr_t)a->buffer.data;
    return a->buffer.flags == b->buffer.flags && distance + b->span.begin < a->span.end &&
           a->span.begin < distance + b->span.end && buffers_overlap(&a->buffer, &b->buffer);
}

static bool has_data(const SchCall *call, int position) {
    const BoundArgument *bound = &call->arguments[position];
    return bound->span.begin != bound->span.end &&
           !call->signature->arguments.items[position].is_skipped[call_phase(call)];
}

static SchStatus refuse_null(SchCall *call, int position) {
    const Argument *argument = &call->signature->arguments.items[position];
    bool needs_reason = is_prepared_outdated(call) && argument->is_skipped[PHASE_REST];
    return refuse(call, "the data of the %s '%s' is NULL%s", role_name(argument->role),
                  argument->name,
                  needs_reason ? "\n  note: the prepared Funcs must be computed again, since "
                                 "one of their inputs has been bound"
                               : "");
}

SchStatus check_pointers(SchCall *call) {
    const Signature *signature = call->signature;
    for (int i = 0; i < signature->arguments.count; i++) {
        const Argument *argument = &signature->arguments.items[i];
        const BoundArgument *bound = &call->arguments[i];
        if (!has_data(call, i))
            continue;
        if (!bound->buffer.data)
            return refuse_null(call, i);
        if (bound->buffer.flags & SCH_ON_DEVICE &&
            (uintptr_t)bound->buffer.data % sch_type_size(argument->type))
            return refuse(call, "the %s '%s' is on a device, and its elements are not aligned",
                          role_name(argument->role), argument->name);
        for (int j = 0; argument->role != SCH_ROLE_INPUT && j < signature->arguments.count; j++)
            if (j != i && has_data(call, j) && overlap(bound, &call->arguments[j]))
                return refuse(call,
                              "the %s '%s' overlaps the %s '%s'\n  help: give it memory of its "
                              "own; to update in place, use state",
                              role_name(argument->role), argument->name,
                              role_name(signature->arguments.items[j].role),
                              signature->arguments.items[j].name);
    }
    return SCH_OK;
}
