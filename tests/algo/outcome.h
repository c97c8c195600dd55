// Runs an algorithm on values that are written out, and writes out what comes of it.

#ifndef TESTS_ALGO_OUTCOME_H
#define TESTS_ALGO_OUTCOME_H

#include "base/text.h"
#include "support/c_functions.h"
#include "support/suite.h"
#include "values/arithmetic.h"

#include <inttypes.h>
#include <math.h>
#include <sched/sch.h>
#include <stdlib.h>

typedef struct Trial {
    const char *algorithm, *schedule, *target;
    // For each parameter, input and state: "p = 3; a[2, 2] = 1 2 3 4; b[-1..2] = 5". A buffer
    // repeats its last value to its end. Any other name is a setting.
    const char *given;
} Trial;

enum { MAX_GIVEN = 8, MAX_VALUES = 32 };

typedef struct Given {
    const char *name;
    bool is_buffer;
    SchBuffer shape;
    SchOperand values[MAX_VALUES];
    int count;
} Given;

static inline SchOperand read_number(char **at) {
    char *start = *at + strspn(*at, " ");
    SchOperand integer =
        *start == '-' ? SCH_OPERAND(strtoll(start, at, 0)) : SCH_OPERAND(strtoull(start, at, 0));
    return strchr(" ;", **at) ? integer : SCH_OPERAND(strtod(start, at));
}

static inline Given read_given(Arena *arena, char **at) {
    *at += strspn(*at, "; ");
    int length = (int)strcspn(*at, "[ ");
    Given given = {.name = format(arena, "%.*s", length, *at), .is_buffer = (*at)[length] == '['};
    *at += length;
    int64_t mins[SCH_MAX_RANK] = {0}, extents[SCH_MAX_RANK] = {0};
    int rank = 0;
    for (; given.is_buffer && **at != ']' && (*at)[1] != ']'; rank++) {
        extents[rank] = strtoll(*at + 1, at, 10);
        if (**at == '.') {
            mins[rank] = extents[rank];
            extents[rank] = strtoll(*at + 2, at, 10) - mins[rank];
        }
    }
    given.shape = sch_dense_buffer(NULL, 0, extents, rank);
    for (int d = 0; d < rank; d++)
        given.shape.dim[d].min = mins[d];
    *at += strcspn(*at, "=") + 1;
    while (**at && **at != ';')
        given.values[given.count++] = read_number(at);
    return given;
}

static inline int64_t count_elements(const SchBuffer *buffer) {
    int64_t count = 1;
    for (int d = 0; d < buffer->rank; d++)
        count *= buffer->dim[d].extent;
    return count;
}

static inline char *element_at(const SchBuffer *buffer, int64_t position) {
    return (char *)buffer->data + (size_t)position * sch_type_size(buffer->type);
}

// From malloc and of the exact size, so that AddressSanitizer guards it.
static inline void allocate_elements(Arena *arena, SchBuffer *buffer) {
    size_t bytes = (size_t)count_elements(buffer) * sch_type_size(buffer->type);
    buffer->data = memset(malloc(bytes ? bytes : 1), 0xA5, bytes);
    arena_defer(arena, free, buffer->data);
}

static inline void fill_elements(const SchBuffer *buffer, const Given *given) {
    for (int64_t i = 0; i < count_elements(buffer); i++) {
        SchOperand value = given->values[i < given->count ? i : given->count - 1];
        double real =
            value.kind == SCH_OPERAND_FLOAT ? value.as.float_value : (double)value.as.int_value;
        store_bits(buffer->type, element_at(buffer, i),
                   is_float(buffer->type) ? round_float(buffer->type, real) : value.as.uint_value);
    }
}

static inline void add_elements(Text *text, const SchBuffer *buffer) {
    Type type = buffer->type;
    for (int64_t i = 0; i < count_elements(buffer); i++) {
        Bits bits = load_bits(type, element_at(buffer, i));
        if (!is_float(type))
            text_add(text, is_signed(type) ? " %" PRId64 : " %" PRIu64, bits);
        else if (isnan(float_value(type, bits)))
            text_add(text, " nan");
        else
            text_add(text, " %.*g", type == SCH_F64 ? 17 : 9, float_value(type, bits));
    }
}

static inline const char *run_kernel(Arena *arena, const SchKernel *kernel, SchCall *call,
                                     const Given *givens, int given_count) {
    int count = sch_argument_count(kernel);
    SchBuffer *buffers = NEW_ARRAY(arena, SchBuffer, count);
    for (int i = 0; i < count; i++) {
        for (const Given *given = givens; given < givens + given_count; given++) {
            if (!given->is_buffer || strcmp(given->name, sch_argument_name(kernel, i)) != 0)
                continue;
            buffers[i] = given->shape;
            buffers[i].type = sch_argument_type(kernel, i);
            allocate_elements(arena, &buffers[i]);
            fill_elements(&buffers[i], given);
            sch_bind_buffer(call, given->name, &buffers[i]);
        }
    }
    for (int i = 0; i < count; i++) {
        if (sch_argument_role(kernel, i) != SCH_ROLE_OUTPUT || buffers[i].data)
            continue;
        buffers[i].struct_size = sizeof(SchBuffer);
        if (sch_query_shape(call, sch_argument_name(kernel, i), &buffers[i]) != SCH_OK)
            return format(arena, "no shape: %s", sch_call_error(call));
        allocate_elements(arena, &buffers[i]);
        sch_bind_buffer(call, sch_argument_name(kernel, i), &buffers[i]);
    }

    SchStatus status = sch_run(call);
    if (status != SCH_OK)
        return format(arena, "%s: %s", status == SCH_REFUSED ? "refused" : "failed",
                      sch_call_error(call));
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++) {
        SchRole role = sch_argument_role(kernel, i);
        if (role != SCH_ROLE_OUTPUT && role != SCH_ROLE_STATE)
            continue;
        text_add(&text, "%s%s: %s", text.length ? "; " : "", sch_argument_name(kernel, i),
                 sch_type_name(buffers[i].type));
        add_elements(&text, &buffers[i]);
    }
    return text_string(&text);
}

// "f: i32 1 2 3; g: f32 0.5" for the outputs and state, or "refused: ...", "failed: ..." or
// "not compiled: ...". The math mode is strict.
static inline const char *pipeline_outcome(Arena *arena, SchPipeline pipeline, Trial trial) {
    Given givens[MAX_GIVEN];
    SchSetting settings[MAX_GIVEN];
    SchOptions options = {sizeof options, trial.target, settings, 0, SCH_MATH_STRICT, 0};
    int count = 0;
    for (char *at = (char *)trial.given; at && *at; count++) {
        givens[count] = read_given(arena, &at);
        if (!givens[count].is_buffer)
            settings[options.setting_count++] =
                (SchSetting){givens[count].name, givens[count].values[0]};
    }

    SchSchedule *schedule = sch_schedule_new(pipeline);
    if (trial.schedule)
        sch_parse_schedule(schedule, "a.sched", trial.schedule, strlen(trial.schedule));
    SchKernel *kernel = sch_compile(schedule, &options);
    SchCall *call = sch_call_new(kernel);
    bind_test_functions(kernel, call);
    const char *result = kernel ? run_kernel(arena, kernel, call, givens, count)
                                : format(arena, "not compiled: %s", sch_schedule_error(schedule));
    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    return result;
}

static inline void expect_pipeline_outcome(SchPipeline pipeline, Trial trial,
                                           const char *expected) {
    Arena arena = {0};
    const char *found = pipeline_outcome(&arena, pipeline, trial);
    ck_assert_msg(strcmp(found, expected) == 0, "on %s, with %s\n%s\n%s\nexpected %s\nfound    %s",
                  trial.target, trial.given ? trial.given : "nothing",
                  trial.algorithm ? trial.algorithm : "", trial.schedule ? trial.schedule : "",
                  expected, found);
    arena_free(&arena);
}

static inline void expect_outcome(Trial trial, const char *expected) {
    SchContext *context = sch_context_new();
    expect_pipeline_outcome(
        sch_parse_algorithm(context, "a.algo", trial.algorithm, strlen(trial.algorithm)), trial,
        expected);
    sch_context_free(context);
}

#endif
