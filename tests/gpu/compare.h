// Holds a GPU example's kernel to the interpreter's results, within a tolerance.

#ifndef TESTS_GPU_COMPARE_H
#define TESTS_GPU_COMPARE_H

#include "base/arena.h"
#include "support/harness.h"
#include "support/suite.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_BUFFERS = 4 };

static inline SchKernel *compile(SchSchedule *schedule, const char *target, SchMath math,
                                 const SchSetting *settings, int count) {
    SchOptions options = {sizeof options, target, settings, count, math, 0};
    SchKernel *kernel = sch_compile(schedule, &options);
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    return kernel;
}

static inline size_t element_count(const SchBuffer *buffer) {
    return (size_t)(buffer->dim[0].extent * buffer->dim[0].stride);
}

static inline void fill(const SchBuffer *buffer, uint64_t seed) {
    for (size_t i = 0; i < element_count(buffer); i++) {
        double wide = (double)(next_random(&seed) % 257) / 128 - 1;
        float value = (float)wide;
        const void *bytes = buffer->type == SCH_F64    ? (const void *)&wide
                            : buffer->type == SCH_BF16 ? (const void *)((const char *)&value + 2)
                            : buffer->type == SCH_F32  ? (const void *)&value
                                                       : (const void *)&seed;
        memcpy((char *)buffer->data + i * sch_type_size(buffer->type), bytes,
               sch_type_size(buffer->type));
    }
}

static inline double element(const SchBuffer *buffer, size_t i) {
    float value = 0;
    if (buffer->type == SCH_BF16)
        memcpy((char *)&value + 2, (const uint16_t *)buffer->data + i, 2);
    return buffer->type == SCH_F64   ? ((const double *)buffer->data)[i]
           : buffer->type == SCH_F32 ? ((const float *)buffer->data)[i]
           : buffer->type == SCH_U8  ? (double)((const uint8_t *)buffer->data)[i]
                                     : value;
}

// `reference` has every size fixed, so it gives the shapes. The output is the last argument.
static inline void compare(const SchKernel *reference, const SchKernel *kernel, double tolerance) {
    SchCall *calls[] = {sch_call_new(reference), sch_call_new(kernel)};
    SchBuffer buffers[MOST_BUFFERS + 1] = {{0}};
    int count = 0;
    for (int i = 0; i < sch_argument_count(reference); i++) {
        const char *name = sch_argument_name(reference, i);
        for (int side = 0; side < 2 && sch_argument_role(reference, i) == SCH_ROLE_PARAM; side++)
            sch_bind_param(calls[side], name, 0.125);
        for (int side = 0; side < 2 && sch_argument_role(reference, i) != SCH_ROLE_PARAM; side++) {
            if (side == 0 || sch_argument_role(reference, i) == SCH_ROLE_OUTPUT) {
                SchBuffer *buffer = &buffers[count++];
                buffer->struct_size = sizeof *buffer;
                ck_assert_int_eq(sch_query_shape(calls[0], name, buffer), SCH_OK);
                buffer->data = malloc(element_count(buffer) * sch_type_size(buffer->type));
                fill(buffer, (uint64_t)count);
            }
            sch_bind_buffer(calls[side], name, &buffers[count - 1]);
        }
    }
    for (int side = 0; side < 2; side++) {
        ck_assert_msg(sch_run(calls[side]) == SCH_OK, "%s", sch_call_error(calls[side]));
        sch_call_free(calls[side]);
    }
    ck_assert_int_ge(count, 3);
    for (size_t i = 0; count >= 3 && i < element_count(&buffers[count - 1]); i++) {
        double wanted = element(&buffers[count - 2], i), found = element(&buffers[count - 1], i);
        if (!(fabs(found - wanted) <= tolerance * fmax(1, fabs(wanted))))
            ck_abort_msg("element %zu is %g, and the interpreter has %g", i, found, wanted);
    }
    while (count > 0)
        free(buffers[--count].data);
}

#endif
