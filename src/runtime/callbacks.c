#include "runtime/callbacks.h"

#include "base/cancellation.h"
#include "runtime/frame.h"
#include "values/type.h"

#include <inttypes.h>
#include <stdio.h>

static SchOperand operand_of(Type type, uint64_t word) {
    SchOperandKind kind = is_float(type)    ? SCH_OPERAND_FLOAT
                          : is_signed(type) ? SCH_OPERAND_INT
                                            : SCH_OPERAND_UINT;
    return (SchOperand){kind, {.uint_value = word}};
}

// "load f(3, 4) = 0.5", or "f(3, 4): a(x) * 2 = 0.5".
static void print_event(void *unused, const SchEvent *event) {
    (void)unused;
    bool is_print = event->kind == SCH_EVENT_PRINT;
    flockfile(stderr);
    fprintf(stderr, "%s%s(",
            is_print                        ? ""
            : event->kind == SCH_EVENT_LOAD ? "load "
                                            : "store ",
            event->func);
    for (int d = 0; d < event->rank; d++)
        fprintf(stderr, "%s%" PRId64, d ? ", " : "", event->coordinates[d]);
    fputs(")", stderr);
    if (event->member)
        fprintf(stderr, "[%d]", event->member);
    fprintf(stderr, "%s%s = ", is_print ? ": " : "", event->text);
    if (is_float(event->type))
        fprintf(stderr, "%.*g\n", event->type == SCH_F64 ? 17 : 9, event->value.as.float_value);
    else if (event->type == SCH_BOOL)
        fputs(event->value.as.uint_value ? "true\n" : "false\n", stderr);
    else if (is_signed(event->type))
        fprintf(stderr, "%" PRId64 "\n", event->value.as.int_value);
    else
        fprintf(stderr, "%" PRIu64 "\n", event->value.as.uint_value);
    funlockfile(stderr);
}

void report_events(Frame *frame, const uint64_t *words) {
    const Workspace *workspace = frame->workspace;
    int64_t coordinates[SCH_MAX_RANK];
    SchEvent event = {.struct_size = sizeof event,
                      .kind = (SchEventKind)words[EVENT_KIND],
                      .func = (const char *)words[EVENT_FUNC],
                      .text = (const char *)words[EVENT_TEXT],
                      .member = (int32_t)words[EVENT_MEMBER],
                      .rank = (int32_t)words[EVENT_RANK],
                      .coordinates = coordinates,
                      .type = (SchType)words[EVENT_TYPE]};
    CancelState before = defer_cancellation();
    for (uint64_t lane = 0, lanes = words[EVENT_LANES]; lane < lanes; lane++) {
        if (!(words[EVENT_MASK] >> lane & 1))
            continue;
        event.value = operand_of(event.type, words[EVENT_VALUES + lane]);
        for (int d = 0; d < event.rank; d++)
            coordinates[d] = (int64_t)words[EVENT_VALUES + (uint64_t)(d + 1) * lanes + lane];
        (workspace->tracer ? workspace->tracer : print_event)(workspace->tracer_user, &event);
        event.lane++;
    }
    restore_cancellation(before);
}

// A dimension of one element may have any stride, and gets the dense one, which libraries expect.
static SchBuffer read_region(const uint64_t **next) {
    const uint64_t *words = *next;
    SchBuffer buffer = {.struct_size = sizeof buffer,
                        .type = (SchType)words[0],
                        .rank = (int32_t)words[1],
                        .data = (void *)words[2]};
    *next += 3 * (buffer.rank + 1L);
    int64_t dense = 1;
    for (int d = buffer.rank; d-- > 0;) {
        const uint64_t *own = words + 3 * (d + 1L);
        int64_t stride = (int64_t)(own[0] - words[2]) / (int64_t)sch_type_size(buffer.type);
        buffer.dim[d] = (SchDim){(int64_t)own[1], (int64_t)own[2], own[2] == 1 ? dense : stride};
        dense = buffer.dim[d].stride * buffer.dim[d].extent;
    }
    return buffer;
}

int32_t call_extern(Frame *frame, const char *origin, const uint64_t *words) {
    SchBuffer buffers[MAX_EXTERN_BUFFERS];
    SchOperand scalars[MAX_EXTERN_SCALARS];
    SchExternCall call = {.struct_size = sizeof call,
                          .user = (void *)words[EXTERN_USER],
                          .outputs = buffers,
                          .inputs = buffers + words[EXTERN_OUTPUTS],
                          .scalars = scalars,
                          .output_count = (int32_t)words[EXTERN_OUTPUTS],
                          .input_count = (int32_t)words[EXTERN_INPUTS],
                          .scalar_count = (int32_t)words[EXTERN_SCALARS]};
    const uint64_t *next = words + EXTERN_OPERANDS;
    for (int i = 0; i < call.output_count + call.input_count; i++) {
        buffers[i] = read_region(&next);
        buffers[i].flags = i < call.output_count ? 0 : SCH_READ_ONLY;
    }
    for (int i = 0; i < call.scalar_count; i++, next += 2)
        scalars[i] = operand_of((Type)next[0], next[1]);
    CancelState before = defer_cancellation();
    int status = ((SchExternStage *)words[EXTERN_FUNCTION])(&call);
    restore_cancellation(before);
    if (status)
        record_failure(frame->workspace, "the function %.3900s returned %d", origin, status);
    return status != 0;
}
