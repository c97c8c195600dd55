// Making calls, binding their arguments and running them.

#include "runtime/call.h"

#include "runtime/device_run.h"
#include "runtime/float_mode.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool allocate_tables(SchCall *call) {
    Arena *arena = &call->arena;
    const Signature *signature = call->signature;
    ENTER(arena, false);
    call->arguments = NEW_ARRAY(arena, BoundArgument, signature->arguments.count);
    call->slots = NEW_ARRAY(arena, uint64_t, signature->slot_count + 1);
    call->is_slot_known = NEW_ARRAY(arena, bool, signature->slot_count);
    call->scalars = NEW_ARRAY(arena, Bits, signature->scalars.count);
    call->intervals = NEW_ARRAY(arena, Interval, signature->footprints.steps.count);
    return true;
}

static void set_param(SchCall *call, int position, Bits value) {
    int slot = call->signature->arguments.items[position].slot;
    call->is_layout_checked &= call->arguments[position].is_bound && call->slots[slot] == value;
    call->slots[slot] = value;
    call->arguments[position].is_bound = call->is_slot_known[slot] = true;
}

SchCall *sch_call_new(const SchKernel *kernel) {
    SchCall *call = kernel ? calloc(1, sizeof(SchCall)) : NULL;
    if (!call)
        return NULL;
    call->kernel = kernel;
    call->signature = &kernel->signature;
    call->workspace = workspace_new(kernel->traits.block_count + kernel->signature.arguments.count);
    if (!call->workspace || !allocate_tables(call) ||
        (kernel->device_code &&
         !attach_device(call->workspace, kernel->device_code,
                        kernel->traits.block_count + kernel->signature.slot_count))) {
        sch_call_free(call);
        return NULL;
    }
    for (int i = 0; i < kernel->signature.arguments.count; i++)
        if (kernel->signature.arguments.items[i].has_default)
            set_param(call, i, kernel->signature.arguments.items[i].default_value);
    return call;
}

void sch_call_free(SchCall *call) {
    if (!call)
        return;
    arena_free(&call->arena); // first, to stop a profiler that is watching the workspace
    workspace_free(call->workspace);
    sch_prepared_free(call->own);
    free(call);
}

const char *sch_call_error(const SchCall *call) {
    return call ? call->error : "there is no call: out of memory, or it had no kernel";
}

SchStatus refuse(SchCall *call, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(call->message, sizeof call->message, pattern, arguments);
    va_end(arguments);
    call->error = call->message;
    return SCH_REFUSED;
}

int find_argument(SchCall *call, const char *name, bool wants_param) {
    const Signature *signature = call->signature;
    call->error = NULL;
    for (int i = 0; name && i < signature->arguments.count; i++) {
        const Argument *argument = &signature->arguments.items[i];
        if (strcmp(argument->name, name) != 0)
            continue;
        if ((argument->role == SCH_ROLE_PARAM) == wants_param)
            return i;
        refuse(call, "'%s' is a %s", name,
               wants_param ? "buffer, not a parameter" : "parameter, not a buffer");
        return -1;
    }
    refuse(call, "the kernel has no argument named '%.255s'\n  help: its arguments are:",
           name ? name : "(null)");
    for (int i = 0; i < signature->arguments.count; i++) {
        size_t used = strlen(call->message);
        snprintf(call->message + used, sizeof call->message - used, "%s %s", i ? "," : "",
                 signature->arguments.items[i].name);
    }
    return -1;
}

SchStatus finish_binding(SchCall *call) {
    if (call->error && !call->has_refused_binding) {
        call->has_refused_binding = true;
        memcpy(call->binding_message, call->message, sizeof call->message);
    }
    return call->error ? SCH_REFUSED : SCH_OK;
}

static SchStatus refuse_read_only(SchCall *call, const Argument *argument) {
    return refuse(call,
                  "'%s' is written, but its data is const\n  help: give memory that may be written",
                  argument->name);
}

// Fills in `buffer` from the caller's.
static SchStatus read_buffer(SchCall *call, const Argument *argument, const SchBuffer *given,
                             SchBuffer *buffer, ByteSpan *span) {
    const char *name = argument->name;
    if (!read_struct(buffer, sizeof *buffer, given, FIRST_BUFFER_SIZE))
        return refuse(call, "the buffer for '%s' is NULL, or its struct_size is not set", name);
    if (buffer->flags & SCH_READ_ONLY && argument->role != SCH_ROLE_INPUT)
        return refuse_read_only(call, argument);
    buffer->flags &= ~(uint64_t)SCH_READ_ONLY;
    if (buffer->flags & ~(uint64_t)SCH_ON_DEVICE)
        return refuse(call, "the flags of the buffer for '%s' include one that is unknown", name);
    if (buffer->type != argument->type)
        return refuse(call, "'%s' is %s, but its buffer is %s", name, type_name(argument->type),
                      is_public_type(buffer->type) ? type_name(buffer->type) : "of no known type");
    if (buffer->rank != argument->rank)
        return refuse(call, "'%s' has rank %d, but its buffer has rank %d", name, argument->rank,
                      (int)buffer->rank);
    for (int d = 0; d < buffer->rank; d++) {
        SchDim dim = buffer->dim[d];
        if (dim.extent < 0)
            return refuse(call, "dimension %d of '%s' has the negative extent %" PRId64, d, name,
                          dim.extent);
        if (dim.min <= -INDEX_LIMIT || dim.extent >= INDEX_LIMIT ||
            dim.min >= INDEX_LIMIT - dim.extent)
            return refuse(call, "dimension %d of '%s' reaches 2^60, the limit of a coordinate", d,
                          name);
    }
    if (!buffer_span(buffer, span))
        return refuse(call, "the extents and strides of '%s' span more than 2^63 bytes", name);
    return SCH_OK;
}

SchStatus sch_bind_buffer(SchCall *call, const char *name, const SchBuffer *given) {
    if (!call)
        return SCH_REFUSED;
    int position = find_argument(call, name, false);
    if (position < 0)
        return finish_binding(call);
    BoundArgument *bound = &call->arguments[position];
    call->are_pointers_checked = false;
    SchBuffer buffer = {0};
    if (read_buffer(call, &call->signature->arguments.items[position], given, &buffer,
                    &bound->span) != SCH_OK) {
        bound->is_bound = call->is_layout_checked = false;
        return finish_binding(call);
    }
    size_t dims_size = (size_t)buffer.rank * sizeof(SchDim);
    call->is_layout_checked &= bound->is_bound && bound->buffer.flags == buffer.flags &&
                               memcmp(bound->buffer.dim, buffer.dim, dims_size) == 0;
    bool was_bound = bound->is_bound;
    bound->is_bound = true;
    bound->buffer = buffer;
    bound->is_mirrored = false;
    if (is_read_ahead(call, position))
        note_input_bound(call, position, was_bound);
    return finish_binding(call);
}

SchStatus sch_bind_array_fn(SchCall *call, const char *name, const void *data, uint64_t flags,
                            SchType type, const int64_t *extents, int rank) {
    if (rank > 0 && !extents)
        return sch_bind_buffer(call, name, NULL);
    SchBuffer buffer = sch_dense_buffer(data, type, extents, rank);
    buffer.flags = flags;
    return sch_bind_buffer(call, name, &buffer);
}

SchStatus sch_bind_dense_fn(SchCall *call, const char *name, const void *data, SchType type,
                            const int64_t *extents, int rank) {
    return sch_bind_array_fn(call, name, data, 0, type, extents, rank);
}

SchStatus sch_bind_device_fn(SchCall *call, const char *name, const void *data, SchType type,
                             const int64_t *extents, int rank) {
    return sch_bind_array_fn(call, name, data, SCH_ON_DEVICE, type, extents, rank);
}

SchStatus(sch_bind_data)(SchCall *call, const char *name, const void *data) {
    return sch_bind_data_fn(call, name, data, 0);
}

SchStatus sch_bind_data_fn(SchCall *call, const char *name, const void *data, uint64_t flags) {
    if (!call)
        return SCH_REFUSED;
    int position = find_argument(call, name, false);
    if (position < 0)
        return finish_binding(call);
    const Argument *argument = &call->signature->arguments.items[position];
    if (flags & SCH_READ_ONLY && argument->role != SCH_ROLE_INPUT) {
        refuse_read_only(call, argument);
        return finish_binding(call);
    }
    if (!call->arguments[position].is_bound) {
        refuse(
            call,
            "'%s' has no layout yet\n  help: bind it first with sch_bind_buffer or sch_bind_dense",
            name);
        return finish_binding(call);
    }
    call->arguments[position].buffer.data = (void *)data;
    call->arguments[position].is_mirrored = false;
    call->are_pointers_checked = false;
    if (is_read_ahead(call, position))
        note_input_bound(call, position, true);
    return finish_binding(call);
}

static Type type_of_number(SchOperand value) {
    return value.kind == SCH_OPERAND_INT     ? SCH_I64
           : value.kind == SCH_OPERAND_UINT  ? SCH_U64
           : value.kind == SCH_OPERAND_FLOAT ? SCH_F64
                                             : TYPE_NONE;
}

static Bits cast_number(SchOperand value, Type type) {
    Bits given = value.as.uint_value;
    FloatMode mode = enter_default_float_mode();
    Bits bits = apply_op(OP_CAST, type, type_of_number(value), &given);
    restore_float_mode(mode);
    return bits;
}

bool overflows_float(SchOperand value, Type type) {
    enum { LARGEST_F16 = 65504 }; // no float type has a smaller limit
    double size = value.kind == SCH_OPERAND_FLOAT ? fabs(value.as.float_value)
                  : value.kind == SCH_OPERAND_INT ? fabs((double)value.as.int_value)
                                                  : (double)value.as.uint_value;
    return is_float(type) && isfinite(size) && size > LARGEST_F16 &&
           isinf(float_value(type, cast_number(value, type)));
}

// Why the type cannot take the value, or NULL.
static const char *find_misfit(SchOperand value, Type type) {
    Type given = type_of_number(value);
    if (given == TYPE_NONE)
        return "not a number";
    if (is_float(given) && !is_float(type))
        return "a float";
    bool fits = is_float(type) ? !overflows_float(value, type)
                               : interval_contains(interval_of_type(type),
                                                   interval_of_value(given, value.as.uint_value));
    return fits ? NULL : "out of its range";
}

SchStatus sch_bind_param_fn(SchCall *call, const char *name, SchOperand value) {
    if (!call)
        return SCH_REFUSED;
    int position = find_argument(call, name, true);
    if (position < 0)
        return finish_binding(call);
    const Argument *argument = &call->signature->arguments.items[position];
    const char *misfit = find_misfit(value, argument->type);
    if (!misfit) {
        set_param(call, position, cast_number(value, argument->type));
    } else {
        call->arguments[position].is_bound = call->is_slot_known[argument->slot] =
            call->is_layout_checked = false;
        refuse(call, "the parameter '%s' is %s, and the value given is %s", name,
               type_name(argument->type), misfit);
    }
    return finish_binding(call);
}

SchStatus sch_bind_function_fn(SchCall *call, const char *name, SchFunction *function, void *user) {
    if (!call)
        return SCH_REFUSED;
    call->error = NULL;
    const CFunction *named = NULL;
    for (int i = 0; name && i < call->signature->functions.count; i++)
        if (strcmp(call->signature->functions.items[i].name, name) == 0)
            named = &call->signature->functions.items[i];
    if (!named) {
        refuse(call, "the kernel calls no function named '%.255s'", name ? name : "(null)");
        return finish_binding(call);
    }
    call->is_layout_checked &= call->slots[named->slot] == (uintptr_t)function &&
                               call->slots[named->slot + 1] == (uintptr_t)user;
    call->slots[named->slot] = (uintptr_t)function;
    call->slots[named->slot + 1] = (uintptr_t)user;
    return SCH_OK;
}

void sch_call_set_tracer(SchCall *call, SchTracer *tracer, void *user) {
    if (call)
        workspace_set_tracer(call->workspace, tracer, user);
}

SchStatus sch_call_set_threads(SchCall *call, int threads) {
    if (!call)
        return SCH_REFUSED;
    call->error = NULL;
    if (threads < 0)
        return refuse(call,
                      "the number of threads is %d, but must be positive, or 0 for the default",
                      threads);
    workspace_set_threads(call->workspace, threads);
    return SCH_OK;
}

SchStatus sch_call_set_executor(SchCall *call, const SchExecutor *executor) {
    if (!call)
        return SCH_REFUSED;
    call->error = NULL;
    SchExecutor own = {0};
    read_struct(&own, sizeof own, executor, SIZE_THROUGH(SchExecutor, run));
    if (executor && !own.run)
        return refuse(call, "an executor needs its struct_size and its run function");
    workspace_set_executor(call->workspace, executor ? &own : NULL);
    return SCH_OK;
}

SchStatus sch_call_set_allocator(SchCall *call, const SchAllocator *allocator) {
    if (!call)
        return SCH_REFUSED;
    call->error = NULL;
    SchAllocator own = {0};
    read_struct(&own, sizeof own, allocator, SIZE_THROUGH(SchAllocator, release));
    if (allocator && (!own.allocate || !own.release))
        return refuse(call, "an allocator needs its struct_size and both its functions");
    workspace_set_allocator(call->workspace, allocator ? &own : NULL);
    return SCH_OK;
}
