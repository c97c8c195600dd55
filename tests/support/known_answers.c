#include "support/known_answers.h"

#include "base/text.h"
#include "support/c_functions.h"
#include "support/gpu.h"
#include "values/arithmetic.h"

#include <math.h>
#include <sched/sch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Numbers {
    int rank;
    int64_t extents[SCH_MAX_RANK];
    LIST(double) values;
} Numbers;

static Numbers read_numbers(Arena *arena, const char *buffers, const char *name) {
    Numbers numbers = {0};
    const char *at = buffers;
    while (strcspn(at, " :") != strlen(name) || strncmp(at, name, strlen(name)) != 0)
        at = strstr(at, "; ") + 2;
    char *end;
    for (at += strlen(name); *at != ':'; at = end)
        numbers.extents[numbers.rank++] = strtoll(at + 1, &end, 10);
    for (at++; *at && *at != ';'; at = end) {
        double value = strtod(at, &end);
        for (long copies = *end == '*' ? strtol(end + 1, &end, 10) : 1; copies > 0; copies--)
            APPEND(arena, &numbers.values, value);
    }
    numbers.extents[0] = numbers.rank ? numbers.extents[0] : numbers.values.count;
    return numbers;
}

// Returns the output's elements.
static char *bind_buffers(Arena *arena, const KnownAnswer *known, const SchKernel *kernel,
                          SchCall *call) {
    char *output = NULL;
    bind_test_functions(kernel, call);
    for (int i = 0; i < sch_argument_count(kernel); i++) {
        const char *name = sch_argument_name(kernel, i);
        Numbers numbers = read_numbers(arena, known->buffers, name);
        SchType type = sch_argument_type(kernel, i);
        bool is_input = sch_argument_role(kernel, i) != SCH_ROLE_OUTPUT;
        char *data = arena_allocate(arena, (size_t)numbers.values.count + 1, sch_type_size(type));
        for (int k = 0; k < numbers.values.count; k++) {
            Bits bits = round_float(SCH_F64, is_input ? numbers.values.items[k] : 77);
            store_bits(type, data + (size_t)k * sch_type_size(type),
                       apply_op(OP_CAST, type, SCH_F64, &bits));
        }
        SchBuffer buffer =
            sch_dense_buffer(data, type, numbers.extents, sch_argument_rank(kernel, i));
        sch_bind_buffer(call, name, &buffer);
        output = is_input ? output : data;
    }
    return output;
}

static const char *check_output(Arena *arena, const KnownAnswer *known, const SchKernel *kernel,
                                const char *output) {
    int position = 0;
    while (strcmp(sch_argument_name(kernel, position), "out") != 0)
        position++;
    SchType type = sch_argument_type(kernel, position);
    Numbers right = read_numbers(arena, known->buffers, "out");
    for (int k = 0; k < right.values.count; k++) {
        Bits bits = load_bits(type, output + (size_t)k * sch_type_size(type));
        double found = float_value(SCH_F64, apply_op(OP_CAST, SCH_F64, type, &bits));
        double wanted = right.values.items[k];
        bool is_near = isfinite(wanted) && fabs(found - wanted) <= known->tolerance * fabs(wanted);
        if (found != wanted && !is_near && !(isnan(found) && isnan(wanted)))
            return format(arena, "element %d is %.17g, not %.17g", k, found, wanted);
    }
    return NULL;
}

static SchSchedule *choose_schedule(Arena *arena, const KnownAnswer *known, SchSchedule *empty,
                                    const SchOptions *options) {
    enum { MOST_SIZES = 8 };
    SchOptions interpreted = SCH_DEFAULT_OPTIONS;
    interpreted.target = "interp";
    SchKernel *kernel = sch_compile(empty, &interpreted);
    SchCall *call = sch_call_new(kernel);
    bind_buffers(arena, known, kernel, call);
    SchSetting sizes[MOST_SIZES];
    SchAutoOptions automatic = SCH_DEFAULT_AUTO_OPTIONS;
    automatic.threads = 2;
    automatic.estimates = sizes;
    automatic.estimate_count = sch_query_sizes(call, sizes, MOST_SIZES);
    SchSchedule *schedule = sch_auto_schedule(empty, options, &automatic);
    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(empty);
    return schedule;
}

// NULL if the run is right.
static const char *try_schedule(Arena *arena, const KnownAnswer *known, const char *target,
                                const char *directives) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = target;
    options.flags = SCH_NO_DISK_CACHE;
    if (target && strcmp(target, "cuda") == 0)
        use_test_gpu();
    SchContext *context = sch_context_new();
    SchSchedule *schedule = sch_schedule_new(
        sch_parse_algorithm(context, "test.algo", known->algorithm, strlen(known->algorithm)));
    if (strcmp(directives, AUTOMATIC) == 0)
        schedule = choose_schedule(arena, known, schedule, &options);
    else
        sch_parse_schedule(schedule, "test.sched", directives, strlen(directives));
    SchKernel *kernel = sch_compile(schedule, &options);
    SchCall *call = sch_call_new(kernel);
    const char *mistake = sch_schedule_error(schedule);
    if (kernel) {
        const char *output = bind_buffers(arena, known, kernel, call);
        SchStatus status = sch_run(call);
        if (status != SCH_OK)
            mistake = known->failure && strstr(sch_call_error(call), known->failure)
                          ? NULL
                          : sch_call_error(call);
        else
            mistake =
                known->failure ? "the run succeeded" : check_output(arena, known, kernel, output);
    }
    mistake = mistake ? format(arena, "%s, for the target %s and the schedule \"%s\"", mistake,
                               target ? target : "host", directives)
                      : NULL;
    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(context);
    return mistake;
}

const char *describe_mistake(const KnownAnswer *known) {
    static char kept[2000];
    Arena arena = {0};
    const char *mistake = try_schedule(&arena, known, "interp", "");
    mistake = mistake ? mistake : try_schedule(&arena, known, known->target, "");
    for (int i = 0; !mistake && i < MOST_SCHEDULES && known->schedules[i]; i++)
        mistake = try_schedule(&arena, known, known->target, known->schedules[i]);
    snprintf(kept, sizeof kept, "%s", mistake ? mistake : "");
    arena_free(&arena);
    return kept;
}
