// Each gradient is tested along one random direction, in which an error at any point shows.

#include "support/differences.h"

#include "base/text.h"
#include "support/harness.h"
#include "values/arithmetic.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char gradient_prefix[] = "by_";
static const double STEP = 1e-6, TOLERANCE = 1e-6;

// A buffer, or a float parameter.
typedef struct Argument {
    const char *name;
    SchBuffer buffer; // of rank 0 for a parameter
    int64_t count;
    void *start; // its contents before each run
} Argument;

typedef struct Check {
    Arena arena;
    DifferenceVerdict verdict;
    uint64_t random;
    const char *run; // its values, as written
    LIST(SchSetting) settings;
    LIST(Argument) arguments;
    int untested; // gradients
} Check;

static _Noreturn void conclude(Check *check, int outcome, const char *message) {
    check->verdict.outcome = outcome;
    arena_abandon(&check->arena,
                  format(&check->arena, "%s\n  in the run \"%s\"", message, check->run));
}

static void free_context(void *context) {
    sch_context_free(context);
}

static void free_kernel(void *kernel) {
    sch_kernel_free(kernel);
}

static void free_call(void *call) {
    sch_call_free(call);
}

static double random_float(Check *check) {
    return (double)(next_random(&check->random) >> 11) * 0x1p-51 - 2;
}

static const char *without_gradients(Arena *arena, const char *algorithm) {
    Text kept = {.arena = arena};
    for (const char *line = algorithm; *line; line += *line == '\n') {
        const char *own = format(arena, "%.*s", (int)strcspn(line, "\n"), line);
        text_add(&kept, "%s\n", strstr(own, gradient_prefix) ? "" : own);
        line += strlen(own);
    }
    return text_string(&kept);
}

// Takes in the first run of `text`, and returns the rest or NULL. Of two settings the later counts.
static const char *read_run(Check *check, const char *text) {
    Arena *arena = &check->arena;
    int length = (int)strcspn(text, ";");
    check->run = format(arena, "%.*s", length, text);
    char *words = COPY_ARRAY(arena, char, check->run, length + 1), *rest = NULL;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        const char *value = word + strcspn(word, "=") + (strchr(word, '=') != NULL);
        word[strcspn(word, ":=")] = '\0';
        SchOperand number = strchr(value, '.') ? SCH_OPERAND(strtod(value, NULL))
                                               : SCH_OPERAND(strtoll(value, NULL, 10));
        int at = 0;
        while (at < check->settings.count && strcmp(check->settings.items[at].name, word) != 0)
            at++;
        if (at == check->settings.count)
            APPEND(arena, &check->settings, (SchSetting){word, number});
        check->settings.items[at].value = number;
    }
    return text[length] ? text + length + 1 : NULL;
}

static SchPipeline parse(Check *check, const char *algorithm) {
    SchContext *context = sch_context_new();
    arena_defer(&check->arena, free_context, context);
    SchPipeline pipeline = sch_parse_algorithm(context, "test.algo", algorithm, strlen(algorithm));
    if (sch_context_error(context))
        conclude(check, GRADIENTS_INVALID, sch_context_error(context));
    return pipeline;
}

static const SchKernel *interpreter(Check *check, SchPipeline pipeline, int outcome_if_refused) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = "interp";
    options.settings = check->settings.items;
    options.setting_count = check->settings.count;
    SchSchedule *schedule = sch_schedule_new(pipeline);
    SchKernel *kernel = sch_compile(schedule, &options);
    const char *error = kernel ? NULL : format(&check->arena, "%s", sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    if (error)
        conclude(check, outcome_if_refused, error);
    arena_defer(&check->arena, free_kernel, kernel);
    return kernel;
}

static Argument *argument_named(Check *check, const char *name) {
    for (int i = 0; i < check->arguments.count; i++)
        if (strcmp(check->arguments.items[i].name, name) == 0)
            return &check->arguments.items[i];
    return NULL;
}

static void add_argument(Check *check, const char *name, SchBuffer shape) {
    Argument argument = {.name = name, .buffer = shape, .count = 1};
    for (int d = shape.rank; d-- > 0;) {
        argument.buffer.dim[d].extent *= shape.dim[d].extent > 0;
        argument.buffer.dim[d].stride = argument.count;
        argument.count *= argument.buffer.dim[d].extent;
    }
    size_t size = sch_type_size(shape.type);
    argument.start = arena_allocate(&check->arena, (size_t)argument.count, size);
    argument.buffer.data = arena_allocate(&check->arena, (size_t)argument.count, size);
    for (int64_t i = 0; i < argument.count; i++) {
        Bits bits = is_float(shape.type)
                        ? round_float(shape.type, random_float(check))
                        : next_random(&check->random) % (shape.type == SCH_BOOL ? 2 : 8);
        memcpy((char *)argument.start + (size_t)i * size, &bits, size);
    }
    APPEND(&check->arena, &check->arguments, argument);
}

static SchCall *new_call(Check *check, const SchKernel *kernel) {
    SchCall *call = sch_call_new(kernel);
    arena_defer(&check->arena, free_call, call);
    return call;
}

// Returns false if the shapes are refused.
static bool make_arguments(Check *check, const SchKernel *kernel) {
    SchCall *call = new_call(check, kernel);
    check->arguments.count = 0;
    for (int i = 0; i < sch_argument_count(kernel); i++) {
        const char *name = sch_argument_name(kernel, i);
        SchBuffer shape = {.struct_size = sizeof shape, .type = sch_argument_type(kernel, i)};
        bool is_param = sch_argument_role(kernel, i) == SCH_ROLE_PARAM;
        if (is_param && shape.type == SCH_F64)
            sch_bind_param(call, name, 0.0);
    }
    for (int i = 0; i < sch_argument_count(kernel); i++) {
        const char *name = sch_argument_name(kernel, i);
        SchBuffer shape = {.struct_size = sizeof shape, .type = sch_argument_type(kernel, i)};
        bool is_param = sch_argument_role(kernel, i) == SCH_ROLE_PARAM;
        if (!is_param && sch_query_shape(call, name, &shape) != SCH_OK)
            return false;
        if (!is_param || shape.type == SCH_F64)
            add_argument(check, name, shape);
    }
    return true;
}

// Runs from the starting contents, with `moved`, if it is not NULL, that far along the direction.
static SchStatus run(Check *check, const SchKernel *kernel, SchCall *call, const Argument *moved,
                     const double *direction, double distance) {
    for (int i = 0; i < sch_argument_count(kernel); i++) {
        const Argument *argument = argument_named(check, sch_argument_name(kernel, i));
        if (!argument)
            continue;
        const SchBuffer *buffer = &argument->buffer;
        memcpy(buffer->data, argument->start,
               (size_t)argument->count * sch_type_size(buffer->type));
        for (int64_t k = 0; argument == moved && k < argument->count; k++)
            ((double *)buffer->data)[k] += distance * direction[k];
        if (sch_argument_role(kernel, i) == SCH_ROLE_PARAM)
            sch_bind_param(call, argument->name, *(const double *)buffer->data);
        else
            sch_bind_buffer(call, argument->name, buffer);
    }
    return sch_run(call);
}

typedef struct Loss {
    const SchKernel *kernel;
    SchCall *call;
    double value; // at the start
} Loss;

static double loss_at(Check *check, const Loss *loss, const Argument *moved,
                      const double *direction, double distance) {
    if (run(check, loss->kernel, loss->call, moved, direction, distance) != SCH_OK)
        return NAN;
    return *(const double *)argument_named(check, "loss")->buffer.data;
}

static void check_gradient(Check *check, const Loss *loss, const Argument *x,
                           const double *gradient) {
    double *direction = NEW_ARRAY(&check->arena, double, x->count), slope = 0, magnitude = 0;
    for (int64_t k = 0; k < x->count; k++) {
        direction[k] = random_float(check);
        slope += direction[k] * gradient[k];
        magnitude += fabs(direction[k] * gradient[k]);
    }
    double ahead[2], behind[2];
    for (int i = 0; i < 2; i++) {
        ahead[i] = loss_at(check, loss, x, direction, (i + 1) * STEP) - loss->value;
        behind[i] = loss->value - loss_at(check, loss, x, direction, -(i + 1) * STEP);
    }
    // Extrapolated from one side, the slope is right to the square of the step, unless it has a
    // kink.
    double from_ahead = (4 * ahead[0] - ahead[1]) / (2 * STEP);
    double from_behind = (4 * behind[0] - behind[1]) / (2 * STEP);
    double central = (8 * (ahead[0] + behind[0]) - (ahead[1] + behind[1])) / (12 * STEP);
    double rounding = 0x1p-44 * (1 + fabs(loss->value)) / STEP;
    double allowed = rounding + TOLERANCE * (isfinite(magnitude) ? magnitude : fabs(central));
    if (!(fabs(from_ahead - from_behind) <= allowed)) {
        check->untested++;
        return;
    }
    if (!(fabs(slope - central) <= 10 * allowed))
        conclude(check, GRADIENTS_WRONG,
                 format(&check->arena,
                        "the gradient by '%s' gives a slope of %.12g, but differences give %.12g",
                        x->name, slope, central));
    check->verdict.checked++;
    check->verdict.nonzero += fabs(central) > 100 * allowed;
}

static void check_run(Check *check, SchPipeline forward, SchPipeline backward) {
    Loss loss = {.kernel = interpreter(check, forward, GRADIENTS_INVALID)};
    const SchKernel *whole = interpreter(check, backward, GRADIENTS_WRONG);
    loss.call = new_call(check, loss.kernel);
    bool has_loss = make_arguments(check, whole) && argument_named(check, "loss");
    loss.value = has_loss ? loss_at(check, &loss, NULL, NULL, 0) : NAN;
    check->untested += !isfinite(loss.value);
    if (!isfinite(loss.value))
        return;
    check->verdict.runs++;
    SchCall *call = new_call(check, whole);
    SchStatus status = run(check, whole, call, NULL, NULL, 0);
    if (status == SCH_FAILED)
        conclude(check, GRADIENTS_WRONG, sch_call_error(call));
    if (status != SCH_OK) {
        check->verdict.refused_runs++;
        snprintf(check->verdict.message, sizeof check->verdict.message, "%s\n  in the run \"%s\"",
                 sch_call_error(call), check->run);
        return;
    }
    for (int i = 0; i < check->arguments.count; i++) {
        const Argument *x = &check->arguments.items[i];
        const Argument *by =
            argument_named(check, format(&check->arena, "%s%s", gradient_prefix, x->name));
        if (by && (by->count != x->count || x->buffer.type != SCH_F64))
            conclude(check, GRADIENTS_INVALID,
                     format(&check->arena, "'%s' does not suit '%s'", by->name, x->name));
        if (by)
            check_gradient(check, &loss, x, by->buffer.data);
    }
}

static bool check_all_runs(Check *check, const char *algorithm, const char *values) {
    ENTER(&check->arena, false);
    SchPipeline forward = parse(check, without_gradients(&check->arena, algorithm));
    SchPipeline backward = parse(check, algorithm);
    do {
        values = read_run(check, values);
        check_run(check, forward, backward);
    } while (values);
    return true;
}

static Check checked(const char *algorithm, const char *values, uint64_t seed) {
    Check check = {.random = seed, .run = ""};
    if (!check_all_runs(&check, algorithm, values))
        snprintf(check.verdict.message, sizeof check.verdict.message, "%s", check.arena.error);
    arena_free(&check.arena);
    return check;
}

DifferenceVerdict compare_with_differences(const char *algorithm, const char *values,
                                           uint64_t seed) {
    return checked(algorithm, values, seed).verdict;
}

const char *describe_gradient_error(const char *algorithm, const char *values) {
    static Check check;
    check = checked(algorithm, values, 1);
    return *check.verdict.message   ? check.verdict.message
           : check.untested         ? "a loss is refused or not finite, or has a kink"
           : !check.verdict.nonzero ? "every gradient is 0"
                                    : "";
}
