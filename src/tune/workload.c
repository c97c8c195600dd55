#include "tune/workload.h"

#include "algo/builder.h"
#include "algo/operators.h"
#include "runtime/call.h"
#include "schedule/directive.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>

static LibraryFunction locate_function(Arena *arena, const SchCall *call, CFunction function) {
    uintptr_t address = call->slots[function.slot], user = call->slots[function.slot + 1];
    Dl_info symbol;
    struct link_map *library = NULL;
    if (!address)
        fail_as(arena, SCH_ERROR_OPTIONS, "the C function '%s' is not bound in a call to tune for",
                function.name);
    // The program itself has an empty name.
    if (!dladdr1((void *)address, &symbol, (void **)&library, RTLD_DL_LINKMAP) ||
        !*library->l_name || user)
        fail_as(arena, SCH_ERROR_OPTIONS,
                "cannot tune with the C function '%s', since trials run in another program\n"
                "  help: bind one from a shared library, without a `user` pointer",
                function.name);
    return (LibraryFunction){function.name, library->l_name, address - library->l_addr};
}

// Only this and locate_function look inside a call.
static void read_arguments(Arena *arena, const SchCall *call, int number, Workload *workload) {
    if (!call)
        fail_as(arena, SCH_ERROR_OPTIONS, "call %d of those to tune for is NULL", number);
    if (call->has_refused_binding)
        fail_as(arena, SCH_ERROR_OPTIONS, "in call %d of those to tune for, %s", number,
                call->binding_message);
    for (int i = 0; i < call->signature->functions.count; i++)
        APPEND(arena, &workload->functions,
               locate_function(arena, call, call->signature->functions.items[i]));
    for (int i = 0; i < call->signature->arguments.count; i++) {
        const Argument *argument = &call->signature->arguments.items[i];
        const BoundArgument *bound = &call->arguments[i];
        if (!bound->is_bound)
            fail_as(arena, SCH_ERROR_OPTIONS, "'%s' is not bound in call %d of those to tune for",
                    argument->name, number);
        if (argument->role != SCH_ROLE_PARAM) {
            Array array = {.name = argument->name, .role = argument->role, .buffer = bound->buffer};
            array.buffer.struct_size = sizeof array.buffer;
            APPEND(arena, &workload->arrays, array);
            continue;
        }
        Bits bits = call->slots[argument->slot];
        SchOperand value = is_float(argument->type) ? SCH_OPERAND(float_value(argument->type, bits))
                           : is_unsigned(argument->type) ? SCH_OPERAND((uint64_t)bits)
                                                         : SCH_OPERAND((int64_t)bits);
        APPEND(arena, &workload->params, (SchSetting){argument->name, value});
    }
}

static void release_call(void *call) {
    sch_call_free(call);
}

static void release_kernel(void *kernel) {
    sch_kernel_free(kernel);
}

static void release_schedule(void *schedule) {
    sch_schedule_free(schedule);
}

// The caller's kernel may have other sizes fixed than the candidates will.
static const SchKernel *make_interpreter_kernel(const Space *space) {
    SchOptions options = space->options;
    options.target = "interp";
    SchSchedule *schedule = parse_candidate(space->schedule, "");
    arena_defer(space->arena, release_schedule, schedule);
    SchKernel *kernel = sch_compile(schedule, &options);
    if (!kernel)
        arena_abandon_with(space->arena, sch_schedule_error_parts(schedule));
    arena_defer(space->arena, release_kernel, kernel);
    return kernel;
}

static void require_ok(Arena *arena, const SchCall *call, SchStatus status) {
    if (status != SCH_OK)
        fail_as(arena, SCH_ERROR_OPTIONS, "%s", sch_call_error(call));
}

static void check_and_estimate(Arena *arena, const SchKernel *kernel, Workload *workload) {
    SchCall *call = sch_call_new(kernel);
    arena_defer(arena, release_call, call);
    for (int i = 0; i < workload->params.count; i++) {
        SchSetting param = workload->params.items[i];
        require_ok(arena, call, sch_bind_param_fn(call, param.name, param.value));
        APPEND(arena, &workload->estimates, param);
    }
    for (int i = 0; i < workload->arrays.count; i++) {
        const Array *array = &workload->arrays.items[i];
        if (array->buffer.flags & SCH_ON_DEVICE)
            fail_as(arena, SCH_ERROR_OPTIONS,
                    "cannot tune with '%s' on a device\n"
                    "  help: bind host memory; the trials copy it to the GPU before they are timed",
                    array->name);
        if (array->role != SCH_ROLE_OUTPUT && !array->buffer.data &&
            !buffer_is_empty(&array->buffer))
            fail_as(arena, SCH_ERROR_OPTIONS, "cannot tune without data for '%s'", array->name);
        require_ok(arena, call, sch_bind_buffer(call, array->name, &array->buffer));
    }
    for (int i = 0; i < workload->arrays.count; i++) {
        SchBuffer footprint = {.struct_size = sizeof footprint};
        require_ok(arena, call,
                   sch_query_footprint(call, workload->arrays.items[i].name, &footprint));
    }
    int count = sch_query_sizes(call, NULL, 0);
    SchSetting *sizes = NEW_ARRAY(arena, SchSetting, count);
    sch_query_sizes(call, sizes, count);
    for (int i = 0; i < count; i++)
        APPEND(arena, &workload->estimates, sizes[i]);
}

typedef struct Reading {
    const Space *space;
    const SchTuneOptions *options;
    WorkloadList workloads;
} Reading;

static void read_all(void *closure) {
    Reading *reading = closure;
    const Space *space = reading->space;
    Arena *arena = space->arena;
    const SchKernel *kernel = make_interpreter_kernel(space);
    for (int i = 0; i < reading->options->call_count; i++) {
        Workload workload = {0};
        read_arguments(arena, reading->options->calls[i], i, &workload);
        check_and_estimate(arena, kernel, &workload);
        for (int k = 0; k < workload.arrays.count; k++) {
            Array *array = &workload.arrays.items[k];
            array->tolerance =
                find_tolerance(arena, space->schedule->algorithm, array->name, space->options.math);
        }
        APPEND(arena, &reading->workloads, workload);
    }
}

WorkloadList read_workloads(const Space *space, const SchTuneOptions *options) {
    Reading reading = {.space = space, .options = options};
    if (!attempt(space->arena, read_all, &reading))
        arena_abandon(space->arena, space->arena->error);
    return reading.workloads;
}

const char *show_settings(Arena *arena, const SchSetting *settings, int count) {
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++) {
        Number value;
        if (operand_number(settings[i].value, &value))
            text_add(&text, "%s%s=%s", i ? " " : "", settings[i].name, show_number(arena, value));
    }
    return text_string(&text);
}

const char *show_workload(Arena *arena, const Workload *workload) {
    Text text = {.arena = arena};
    for (int i = 0; i < workload->arrays.count; i++) {
        const Array *array = &workload->arrays.items[i];
        text_add(&text, "%s%s[", i ? " " : "", array->name);
        for (int d = 0; d < array->buffer.rank; d++) {
            SchDim dim = array->buffer.dim[d];
            text_add(&text, "%s", d ? ", " : "");
            if (dim.min != 0)
                text_add(&text, "%" PRId64 "..", dim.min);
            text_add(&text, "%" PRId64, dim.min + dim.extent);
        }
        text_add(&text, "]");
    }
    if (workload->params.count)
        text_add(&text, " %s",
                 show_settings(arena, workload->params.items, workload->params.count));
    return text_string(&text);
}
