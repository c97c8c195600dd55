#include "support/harness.h"

#include "base/text.h"
#include "compile/compile.h"
#include "compile/targets.h"
#include "support/c_functions.h"
#include "support/emulator.h"
#include "support/gpu.h"
#include "support/replay.h"
#include "support/wild_data.h"
#include "values/arithmetic.h"

#include <inttypes.h>
#include <math.h>
#include <sched/inspect.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_THREADS = 3, MOST_ELEMENTS = 1 << 26 };

uint64_t next_random(uint64_t *state) {
    uint64_t mixed = *state += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return mixed ^ mixed >> 31;
}

// Elements

static const struct {
    int fraction_bits, exponent_bits;
} float_formats[SCH_F64 + 1] = {
    [SCH_F16] = {10, 5}, [SCH_BF16] = {7, 8}, [SCH_F32] = {23, 8}, [SCH_F64] = {52, 11}};

static uint64_t infinity_bits(SchType type) {
    return ((UINT64_C(1) << float_formats[type].exponent_bits) - 1)
           << float_formats[type].fraction_bits;
}

static uint64_t one_bits(SchType type) {
    return infinity_bits(type) >> 1 & infinity_bits(type);
}

static uint64_t sign_bit(SchType type) {
    return UINT64_C(1) << (8 * sch_type_size(type) - 1);
}

static uint64_t whole_number_bits(SchType type, uint64_t number) {
    if (type < SCH_F16 || number == 0)
        return type == SCH_BOOL ? number & 1 : number;
    int exponent = 63 - __builtin_clzll(number), fraction_bits = float_formats[type].fraction_bits;
    return one_bits(type) + ((uint64_t)exponent << fraction_bits) +
           ((number - (UINT64_C(1) << exponent)) << (fraction_bits - exponent));
}

// Mostly moderate values, since a NaN hides whatever it is added to, and a few from the edges.
static uint64_t random_bits(SchType type, uint64_t *random) {
    uint64_t bits = next_random(random), choice = next_random(random) % 64, sign = sign_bit(type);
    if (type == SCH_BOOL)
        return bits & 1;
    if (type < SCH_F16) {
        const uint64_t edges[] = {0, 1, UINT64_MAX, sign, sign - 1};
        return choice < COUNT(edges) ? edges[choice] : choice < 36 ? bits % 24 - 6 : bits;
    }
    const uint64_t edges[] = {0, 1, infinity_bits(type), infinity_bits(type) + 1, bits};
    if (choice < 2)
        return (bits & sign) | edges[next_random(random) % COUNT(edges)];
    uint64_t octave = UINT64_C(1) << float_formats[type].fraction_bits;
    return (bits & sign) | (one_bits(type) - 3 * octave + bits % (8 * octave));
}

static bool are_alike(const Trial *trial, SchType type, uint64_t a, uint64_t b) {
    if (a == b || type < SCH_F16)
        return a == b;
    a &= ~sign_bit(type);
    b &= ~sign_bit(type);
    bool ignores_sign_of_zero = trial->is_repro && !trial->has_wild_floats;
    return (a > infinity_bits(type) && b > infinity_bits(type)) ||
           (ignores_sign_of_zero && !a && !b);
}

// Stops at MOST_ELEMENTS.
static int64_t element_count(const SchBuffer *buffer) {
    int64_t count = 1;
    for (int d = 0; d < buffer->rank; d++)
        if (__builtin_mul_overflow(count, buffer->dim[d].extent, &count) || count > MOST_ELEMENTS)
            count = MOST_ELEMENTS;
    return count;
}

// Elements are numbered in C order.
static char *element(const SchBuffer *buffer, int64_t number) {
    int64_t offset = 0;
    for (int d = buffer->rank; d-- > 0; number /= buffer->dim[d].extent)
        offset += number % buffer->dim[d].extent * buffer->dim[d].stride;
    return (char *)buffer->data + offset * (int64_t)sch_type_size(buffer->type);
}

static uint64_t element_bits(const SchBuffer *buffer, int64_t number) {
    uint64_t bits = 0;
    memcpy(&bits, element(buffer, number), sch_type_size(buffer->type));
    return bits;
}

static const char *show_coordinates(Arena *arena, const SchBuffer *buffer, int64_t number) {
    const char *text = "";
    for (int d = buffer->rank; d-- > 0; number /= buffer->dim[d].extent)
        text = format(arena, "%s%" PRId64 "%s", d ? ", " : "",
                      buffer->dim[d].min + number % buffer->dim[d].extent, text);
    return text;
}

// A comparison under way

typedef struct Value {
    const char *name, *text;
    bool is_fixed;
} Value;

typedef struct Comparison {
    Arena arena; // abandoned when the verdict is known early
    const Trial *trial;
    Verdict verdict;
    SchSchedule *schedule;
    SchMath interpreters_math;
    LIST(Value) values;
    const char *run;             // the values of the present run, as written
    const SchKernel *gpu_kernel; // the one under test, if it is for a GPU
} Comparison;

// A buffer in fenced memory.
typedef struct Array {
    SchBuffer buffer;
    char *pages;
    size_t bytes;
} Array;

static _Noreturn void conclude(Comparison *comparison, Outcome outcome, const char *message) {
    comparison->verdict.outcome = outcome;
    arena_abandon(&comparison->arena, format(&comparison->arena, "%s", message));
}

static void free_context(void *context) {
    sch_context_free(context);
}

static void free_schedule(void *schedule) {
    sch_schedule_free(schedule);
}

static void free_kernel(void *kernel) {
    sch_kernel_free(kernel);
}

static void free_call(void *call) {
    sch_call_free(call);
}

static void free_array(void *object) {
    const Array *array = object;
    release_pages(array->pages, array->bytes);
}

static SchSchedule *parse_algorithm(Comparison *comparison, const char *text, bool is_reprinted) {
    SchContext *context = sch_context_new();
    arena_defer(&comparison->arena, free_context, context);
    SchPipeline pipeline = sch_parse_algorithm(context, "test.algo", text, strlen(text));
    if (is_reprinted && !sch_context_error(context)) {
        char *printed = sch_print_algorithm(pipeline);
        pipeline = printed ? sch_parse_algorithm(context, "test.algo", printed, strlen(printed))
                           : pipeline;
        sch_text_free(printed);
    }
    SchSchedule *schedule = sch_schedule_new(pipeline);
    arena_defer(&comparison->arena, free_schedule, schedule);
    if (sch_schedule_error(schedule))
        conclude(comparison, OUTCOME_INVALID, sch_schedule_error(schedule));
    return schedule;
}

static void parse_texts(Comparison *comparison) {
    const Trial *trial = comparison->trial;
    comparison->schedule = parse_algorithm(comparison, trial->algorithm, trial->is_reprinted);
    if (trial->schedule)
        sch_parse_schedule(comparison->schedule, "test.sched", trial->schedule,
                           strlen(trial->schedule));
    if (sch_schedule_error(comparison->schedule))
        conclude(comparison, OUTCOME_REFUSED, sch_schedule_error(comparison->schedule));
}

// The name "f" also stands for the tuple member "f.0".
static Value *find_value(Comparison *comparison, const char *name) {
    size_t length = strcspn(name, ".");
    for (int i = 0; i < comparison->values.count; i++) {
        Value *value = &comparison->values.items[i];
        if (strncmp(value->name, name, length) == 0 && !value->name[length])
            return value;
    }
    return NULL;
}

// Takes in the first run of `text`, and returns the rest or NULL.
static const char *read_values(Comparison *comparison, const char *text) {
    Arena *arena = &comparison->arena;
    text = text ? text + strspn(text, " ") : "";
    int length = (int)strcspn(text, ";");
    comparison->run = format(arena, "%.*s", length, text);
    char *words = COPY_ARRAY(arena, char, comparison->run, length + 1), *rest = NULL;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        char *equals = strchr(word, '=');
        if (!equals || equals == word)
            conclude(comparison, OUTCOME_INVALID, format(arena, "'%s' is not NAME=VALUE", word));
        Value value = {word, equals + 1, equals[-1] == ':'};
        equals[value.is_fixed ? -1 : 0] = '\0';
        Value *earlier = find_value(comparison, word);
        if (earlier)
            *earlier = value;
        else
            APPEND(arena, &comparison->values, value);
    }
    return text[length] ? text + length + 1 : NULL;
}

static SchOperand read_number(const char *text) {
    char *end;
    int64_t integer = strtoll(text, &end, 10);
    if (*end)
        return SCH_OPERAND(strtod(text, NULL));
    return integer == INT64_MAX ? SCH_OPERAND(strtoull(text, NULL, 10)) : SCH_OPERAND(integer);
}

static SchOptions make_options(Comparison *comparison, const char *target, bool fixes_all) {
    SchSetting *settings = NEW_ARRAY(&comparison->arena, SchSetting, comparison->values.count);
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = target;
    options.math = comparison->trial->is_fast    ? SCH_MATH_FAST
                   : comparison->trial->is_repro ? SCH_MATH_REPRO
                                                 : SCH_MATH_STRICT;
    options.flags = SCH_NO_DISK_CACHE;
    options.settings = settings;
    for (int i = 0; i < comparison->values.count; i++) {
        const Value *value = &comparison->values.items[i];
        if ((value->is_fixed || fixes_all) && !strstr(value->text, ".."))
            settings[options.setting_count++] = (SchSetting){value->name, read_number(value->text)};
    }
    return options;
}

static const SchKernel *compile(Comparison *comparison, SchSchedule *schedule, const char *target,
                                bool fixes_all) {
    SchOptions options = make_options(comparison, target, fixes_all);
    bool is_interpreter = target && strcmp(target, "interp") == 0;
    options.math = is_interpreter ? comparison->interpreters_math : options.math;
    if (target && strcmp(target, "cuda") == 0)
        use_test_gpu();
    if (target && strcmp(target, "vulkan") == 0)
        options.target = test_vulkan_target();
    SchKernel *kernel =
        (needs_emulator(target) ? compile_for_emulator : sch_compile)(schedule, &options);
    if (!kernel)
        conclude(comparison, is_interpreter ? OUTCOME_INVALID : OUTCOME_REFUSED,
                 sch_schedule_error(schedule));
    arena_defer(&comparison->arena, free_kernel, kernel);
    return kernel;
}

static void require_success(Comparison *comparison, const SchCall *call, SchStatus status) {
    if (status != SCH_OK)
        conclude(comparison, OUTCOME_INVALID, sch_call_error(call));
}

static SchCall *start_call(Comparison *comparison, const SchKernel *kernel) {
    SchCall *call = sch_call_new(kernel);
    arena_defer(&comparison->arena, free_call, call);
    bind_test_functions(kernel, call);
    for (int i = 0; i < sch_argument_count(kernel); i++) {
        const char *name = sch_argument_name(kernel, i);
        const Value *value = find_value(comparison, name);
        if (value && sch_argument_role(kernel, i) == SCH_ROLE_PARAM)
            require_success(comparison, call, sch_bind_param(call, name, read_number(value->text)));
    }
    return call;
}

static void read_window(const char *text, SchBuffer *shape) {
    char *end;
    for (int d = 0; d < shape->rank && *text; d++, text = end + (*end == ',')) {
        shape->dim[d].min = strtoll(text, &end, 10);
        shape->dim[d].extent = strtoll(end + strspn(end, "."), &end, 10) - shape->dim[d].min;
    }
}

// The window of each argument, by position. An interpreter that has every size fixed knows the
// declared ones; `interpreter` then gives the footprints that fill in the inputs' `_`.
static SchBuffer *find_shapes(Comparison *comparison, SchSchedule *schedule,
                              const SchKernel *interpreter) {
    int count = sch_argument_count(interpreter);
    SchBuffer *shapes = NEW_ARRAY(&comparison->arena, SchBuffer, count);
    SchCall *sized = start_call(comparison, compile(comparison, schedule, "interp", true));
    SchCall *call = start_call(comparison, interpreter);
    for (int i = 0; i < count; i++) {
        const char *name = sch_argument_name(interpreter, i);
        if (sch_argument_role(interpreter, i) == SCH_ROLE_PARAM)
            continue;
        shapes[i] = (SchBuffer){.struct_size = sizeof(SchBuffer),
                                .type = sch_argument_type(interpreter, i),
                                .rank = sch_argument_rank(interpreter, i)};
        const Value *window = find_value(comparison, name);
        if (window)
            read_window(window->text, &shapes[i]);
        else
            require_success(comparison, sized, sch_query_shape(sized, name, &shapes[i]));
        for (int d = 0; d < shapes[i].rank; d++)
            shapes[i].dim[d].extent *= shapes[i].dim[d].extent > 0;
        require_success(comparison, call, sch_bind_buffer(call, name, &shapes[i]));
    }
    for (int i = 0; i < count; i++) {
        const char *name = sch_argument_name(interpreter, i);
        SchBuffer footprint = {.struct_size = sizeof footprint};
        // If the query is refused, so is the run. A shape query keeps only the `_` windows.
        if (sch_argument_role(interpreter, i) == SCH_ROLE_INPUT && !find_value(comparison, name) &&
            sch_query_footprint(call, name, &footprint) == SCH_OK &&
            element_count(&footprint) < MOST_ELEMENTS &&
            sch_bind_buffer(sized, name, &footprint) == SCH_OK)
            require_success(comparison, sized, sch_query_shape(sized, name, &shapes[i]));
    }
    return shapes;
}

static Array *make_array(Comparison *comparison, SchBuffer shape, Layout layout, uint64_t *random) {
    if (element_count(&shape) == MOST_ELEMENTS)
        conclude(comparison, OUTCOME_INVALID, "a buffer is too large for the harness");
    bool is_scattered = layout == LAYOUT_SCATTERED;
    bool is_transposed = is_scattered && next_random(random) % 6 == 0;
    int64_t span = 1, origin = 0;
    for (int i = 0; i < shape.rank; i++) {
        SchDim *dim = &shape.dim[is_transposed ? i : shape.rank - 1 - i];
        // An innermost stride of 1 is the likeliest, because any other is hidden behind a copy.
        bool is_odd = is_scattered && (i > 0 || next_random(random) % 4 == 0);
        dim->stride = span + (is_odd ? (int64_t)(next_random(random) % 4) : 0);
        int64_t reach = dim->extent ? dim->stride * (dim->extent - 1) : 0;
        span += reach;
        if (is_odd && next_random(random) % 3 == 0) {
            dim->stride = -dim->stride;
            origin += reach;
        }
    }
    size_t size = sch_type_size(shape.type);
    Array *array = NEW(&comparison->arena, Array);
    array->bytes = element_count(&shape) ? (size_t)span * size : 0;
    array->bytes += is_scattered ? next_random(random) % 8 : 0;
    array->pages = fenced_pages(array->bytes);
    if (!array->pages)
        conclude(comparison, OUTCOME_INVALID, out_of_memory);
    arena_defer(&comparison->arena, free_array, array);
    array->buffer = shape;
    array->buffer.data = array->pages + slack_before(layout, array->bytes) +
                         (element_count(&shape) ? (size_t)origin * size : 0);
    return array;
}

static void fill(const Trial *trial, const SchBuffer *buffer, uint64_t random) {
    bool is_small = trial->has_small_inputs || (trial->is_repro && buffer->type >= SCH_F16);
    bool is_wild = trial->has_wild_floats && (buffer->type >= SCH_F16 || buffer->type == SCH_BOOL);
    int64_t count = element_count(buffer);
    WildData wild = start_wild_data(random + (uint64_t)count, count);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = is_wild    ? next_wild_element(&wild, buffer->type)
                        : is_small ? whole_number_bits(buffer->type, next_random(&random) % 8)
                                   : random_bits(buffer->type, &random);
        memcpy(element(buffer, i), &bits, sch_type_size(buffer->type));
    }
}

typedef struct Run {
    const SchKernel *kernel;
    Layout layout;
    Array **arrays; // by position; NULL for a parameter
    SchStatus status;
    const char *error;
} Run;

// Prepares from other data, and then binds the true inputs again, which must make the result
// unused.
static SchPrepared *prepare_from_decoys(Comparison *comparison, SchCall *call, const Run *run) {
    int count = sch_argument_count(run->kernel);
    uint64_t random = ~comparison->trial->seed;
    for (int i = 0; i < count; i++) {
        if (sch_argument_role(run->kernel, i) != SCH_ROLE_INPUT)
            continue;
        const Array *decoy =
            make_array(comparison, run->arrays[i]->buffer, LAYOUT_BEFORE_GUARD, &random);
        fill(comparison->trial, &decoy->buffer, next_random(&random));
        sch_bind_buffer(call, sch_argument_name(run->kernel, i), &decoy->buffer);
    }
    SchPrepared *stale = sch_prepare(call);
    sch_bind_prepared(call, stale);
    for (int i = 0; i < count; i++)
        if (sch_argument_role(run->kernel, i) == SCH_ROLE_INPUT)
            sch_bind_buffer(call, sch_argument_name(run->kernel, i), &run->arrays[i]->buffer);
    return stale;
}

// False if the kernel is not one for a GPU, or the run cannot be a graph.
static bool replay_on_device(Comparison *comparison, SchCall *call, const Run *run) {
    if (run->kernel != comparison->gpu_kernel)
        return false;
    LIST(Resident) residents = {0};
    for (int i = 0; i < sch_argument_count(run->kernel); i++) {
        const Array *array = run->arrays[i];
        if (array)
            APPEND(&comparison->arena, &residents,
                   (Resident){sch_argument_name(run->kernel, i), &array->buffer, array->pages,
                              whole_pages(array->bytes)});
    }
    bool has_run =
        run_as_graph(call, sch_kernel_target(run->kernel), residents.items, residents.count);
    comparison->verdict.graphs += has_run;
    return has_run;
}

static const Run *run_kernel(Comparison *comparison, const SchKernel *kernel,
                             const SchBuffer *shapes, Layout layout) {
    const Trial *trial = comparison->trial;
    Run *run = NEW(&comparison->arena, Run);
    run->kernel = kernel;
    run->layout = layout;
    run->arrays = NEW_ARRAY(&comparison->arena, Array *, sch_argument_count(kernel));
    SchCall *call = start_call(comparison, kernel);
    int threads = trial->threads ? trial->threads : DEFAULT_THREADS;
    sch_call_set_threads(call, threads);
    sch_call_set_allocator(call, &(SchAllocator){sizeof(SchAllocator), &run->layout,
                                                 allocate_scratch, release_scratch});
    if (layout == LAYOUT_AFTER_GUARD)
        sch_call_set_executor(call, &(SchExecutor){sizeof(SchExecutor), NULL, run_backwards});
    for (int i = 0; i < sch_argument_count(kernel); i++) {
        if (!shapes[i].type)
            continue;
        const char *name = sch_argument_name(kernel, i);
        uint64_t random = trial->seed; // by name, so that other buffers may come and go
        for (const char *letter = name; *letter; letter++)
            random = next_random(&random) + (uint64_t)*letter;
        uint64_t layout_random = random + (uint64_t)element_count(&shapes[i]);
        run->arrays[i] = make_array(comparison, shapes[i], layout, &layout_random);
        fill(trial, &run->arrays[i]->buffer, random);
        sch_bind_buffer(call, name, &run->arrays[i]->buffer);
    }
    bool is_remote = is_emulated(kernel);
    bool prepares = layout != LAYOUT_BEFORE_GUARD && !is_remote;
    bool rebinds = layout == LAYOUT_AFTER_GUARD && trial->seed % 2 && trial->schedule &&
                   strstr(trial->schedule, "compute_ahead");
    SchPrepared *prepared = NULL;
    if (prepares && rebinds) {
        prepared = prepare_from_decoys(comparison, call, run);
    } else if (prepares) {
        prepared = sch_prepare(call);
        sch_bind_prepared(call, prepared);
    }
    poison_stack();
    if (layout != LAYOUT_AFTER_GUARD || !replay_on_device(comparison, call, run))
        run->status = is_remote ? run_in_emulator(call, layout, threads) : sch_run(call);
    run->error = run->status == SCH_OK ? "success" : sch_call_error(call);
    sch_prepared_free(prepared);
    return run;
}

// NULL if there is none. Poisons the elements of `actual`, in order to check the gaps.
static const char *find_difference(Comparison *comparison, const char *name, const Array *expected,
                                   const Array *actual, bool compares_values) {
    Arena *arena = &comparison->arena;
    const SchBuffer *buffer = &actual->buffer;
    for (int64_t i = 0, count = element_count(buffer); i < count; i++) {
        uint64_t wanted = element_bits(&expected->buffer, i), found = element_bits(buffer, i);
        if (compares_values && !are_alike(comparison->trial, buffer->type, wanted, found))
            return format(arena, "%s(%s) is 0x%" PRIx64 ", but the interpreter has 0x%" PRIx64,
                          name, show_coordinates(arena, buffer, i), found, wanted);
        memset(element(buffer, i), POISON, sch_type_size(buffer->type));
    }
    for (size_t i = 0; i < whole_pages(actual->bytes); i++)
        if (actual->pages[i] != (char)POISON)
            return format(arena, "a byte outside the elements of '%s' was written", name);
    return NULL;
}

static const SchBuffer *buffer_named(const Run *run, const char *name) {
    int i = 0;
    while (strcmp(sch_argument_name(run->kernel, i), name) != 0)
        i++;
    return &run->arrays[i]->buffer;
}

static double element_value(const SchBuffer *buffer, int64_t number) {
    return float_value(buffer->type, element_bits(buffer, number));
}

// `written` is the interpreter's value.
static bool is_within_bound(double found, double written, double exact, double slack) {
    if (slack < 0)
        return true;
    if (!isfinite(written)) // it may have overflowed by its order, but otherwise that must show
        return isfinite(exact) || !isfinite(found);
    return isfinite(found) && !(fabs(found - exact) > slack);
}

// Compares an output with the trial's reference. NULL if it is within the bound.
static const char *find_excess(Comparison *comparison, const char *name, const Run *reference,
                               const SchBuffer *actual) {
    Arena *arena = &comparison->arena;
    const SchBuffer *written = buffer_named(reference, name);
    const SchBuffer *exact = buffer_named(reference, format(arena, "exact_%s", name));
    const SchBuffer *slack = buffer_named(reference, format(arena, "slack_%s", name));
    for (int64_t i = 0, count = element_count(actual); i < count; i++)
        if (!is_within_bound(element_value(actual, i), element_value(written, i),
                             element_value(exact, i), element_value(slack, i)))
            return format(
                arena, "%s(%s) is %.9g, not within %.3g of %.9g; the interpreter has %.9g", name,
                show_coordinates(arena, actual, i), element_value(actual, i),
                element_value(slack, i), element_value(exact, i), element_value(written, i));
    return NULL;
}

// `reference` is NULL unless the trial has one.
static void compare_runs(Comparison *comparison, const Run *expected, const Run *reference,
                         const Run *actual) {
    Arena *arena = &comparison->arena;
    const SchKernel *kernel = actual->kernel;
    const char *difference = NULL;
    if (actual->status != expected->status)
        difference = format(arena, "the status differs\n  kernel: %s\n  interpreter: %s",
                            actual->error, expected->error);
    for (int i = 0; i < sch_argument_count(kernel) && !difference; i++) {
        if (!actual->arrays[i])
            continue;
        const char *name = sch_argument_name(kernel, i);
        bool is_input = sch_argument_role(kernel, i) == SCH_ROLE_INPUT;
        bool is_bounded = reference && !is_input && actual->status == SCH_OK;
        if (is_bounded)
            difference = find_excess(comparison, name, reference, &actual->arrays[i]->buffer);
        if (!difference)
            difference = find_difference(comparison, name, expected->arrays[i], actual->arrays[i],
                                         !is_bounded && (actual->status != SCH_FAILED || is_input));
    }
    if (difference)
        conclude(comparison, OUTCOME_DIFFERENT,
                 format(arena, "%s\n  in the run \"%s\", on %s buffers", difference,
                        comparison->run,
                        actual->layout == LAYOUT_SCATTERED ? "scattered" : "dense"));
}

static void count_run(Verdict *verdict, const SchKernel *kernel, const Run *run) {
    bool writes = false;
    for (int i = 0; i < sch_argument_count(kernel); i++)
        writes |= run->arrays[i] && sch_argument_role(kernel, i) != SCH_ROLE_INPUT &&
                  element_count(&run->arrays[i]->buffer) > 0;
    verdict->runs++;
    verdict->runs_by_status[run->status]++;
    verdict->productive_runs += writes && run->status == SCH_OK;
    if (run->status != SCH_OK)
        snprintf(verdict->message, sizeof verdict->message, "%s", run->error);
}

// The interpreter knows nothing of `bound`, nor of how much shared memory a device has.
static bool is_stopped_by_schedule(const Run *run) {
    return (run->status == SCH_REFUSED && strstr(run->error, " is bound to ")) ||
           (run->status == SCH_FAILED &&
            strstr(run->error, " bytes of shared memory in a block, and "));
}

// The strict mode refuses exactly the schedules that regroup floats.
static void refuse_regrouping(Comparison *comparison, const char *target) {
    SchOptions options = make_options(comparison, target, false);
    options.math = SCH_MATH_STRICT;
    if (!sch_schedule_check(comparison->schedule, &options))
        conclude(comparison, OUTCOME_REFUSED, sch_schedule_error(comparison->schedule));
}

static void draw_page(Comparison *comparison, const char *target) {
    SchOptions options = make_options(comparison, target, false);
    char *page = sch_show_html(comparison->schedule, &options, NULL, 0);
    // The page counts a run with estimated sizes, which the entry checks may refuse.
    if (!page && !strstr(sch_schedule_error(comparison->schedule), "would stop"))
        conclude(comparison, OUTCOME_DIFFERENT, sch_schedule_error(comparison->schedule));
    sch_text_free(page);
}

static bool has_fma(Arena *arena, const char *target) {
    return find_target(arena, target ? target : "host").target.has_fma;
}

static const Run *run_interpreter(Comparison *comparison, SchSchedule *schedule,
                                  const SchKernel *interpreter) {
    return run_kernel(comparison, interpreter, find_shapes(comparison, schedule, interpreter),
                      LAYOUT_BEFORE_GUARD);
}

static bool compare_all_runs(Comparison *comparison) {
    ENTER(&comparison->arena, false);
    Arena *arena = &comparison->arena;
    const Trial *trial = comparison->trial;
    const char *target = trial->target ? trial->target : getenv("SCHED_TEST_TARGET");
    parse_texts(comparison);
    const char *later_runs = read_values(comparison, trial->values);
    comparison->interpreters_math =
        trial->is_repro && has_fma(arena, target) ? SCH_MATH_REPRO : SCH_MATH_STRICT;
    const SchKernel *interpreter = compile(comparison, comparison->schedule, "interp", false);
    if (trial->is_repro && trial->has_wild_floats && !trial->reference)
        refuse_regrouping(comparison, target);
    const SchKernel *kernel = compile(comparison, comparison->schedule, target, false);
    comparison->gpu_kernel = is_gpu_target(target) ? kernel : NULL;
    if (trial->draws_page)
        draw_page(comparison, target);
    SchSchedule *extended =
        trial->reference
            ? parse_algorithm(comparison, format(arena, "%s%s", trial->algorithm, trial->reference),
                              false)
            : NULL;
    const SchKernel *referee = extended ? compile(comparison, extended, "interp", false) : NULL;
    for (;; later_runs = read_values(comparison, later_runs)) {
        const SchBuffer *shapes = find_shapes(comparison, comparison->schedule, interpreter);
        const Run *expected = run_kernel(comparison, interpreter, shapes, LAYOUT_BEFORE_GUARD);
        const Run *reference = referee ? run_interpreter(comparison, extended, referee) : NULL;
        const Run *actual = expected;
        for (unsigned layout = 1; layout <= LAYOUT_SCATTERED; layout *= 2) {
            if (trial->layouts && !(trial->layouts & layout))
                continue;
            actual = run_kernel(comparison, kernel, shapes, (Layout)layout);
            if (!is_stopped_by_schedule(actual))
                compare_runs(comparison, expected, reference, actual);
        }
        count_run(&comparison->verdict, kernel, actual);
        if (!later_runs)
            return true;
    }
}

Verdict compare_with_interpreter(const Trial *trial) {
    Comparison comparison = {.trial = trial};
    Verdict *verdict = &comparison.verdict;
    if (!compare_all_runs(&comparison)) {
        snprintf(verdict->message, sizeof verdict->message, "%s", comparison.arena.error);
        verdict->outcome = verdict->outcome == OUTCOME_SAME ? OUTCOME_INVALID : verdict->outcome;
    }
    arena_free(&comparison.arena);
    return *verdict;
}

// Texts for assertions

static const char *keep(const char *text) {
    static char *kept;
    free(kept);
    kept = text ? strdup(text) : NULL;
    return kept ? kept : out_of_memory;
}

const char *describe_difference(const Trial *trial) {
    Verdict verdict = compare_with_interpreter(trial);
    if (verdict.outcome == OUTCOME_SAME && verdict.runs_by_status[trial->status] == verdict.runs)
        return "";
    return keep(verdict.message[0] ? verdict.message : "every run succeeded");
}

// Without a pass, only checks the schedule. Returns NULL after an error.
static const char *lower_trial(Comparison *comparison, const char *pass) {
    ENTER(&comparison->arena, NULL);
    const char *target = comparison->trial->target;
    parse_texts(comparison);
    read_values(comparison, comparison->trial->values);
    SchOptions options = make_options(comparison, target ? target : "x86-64-v3", false);
    char *loops = pass ? sch_show_after(comparison->schedule, &options, pass) : NULL;
    arena_defer(&comparison->arena, free, loops);
    if (pass ? !loops : !sch_schedule_check(comparison->schedule, &options))
        conclude(comparison, OUTCOME_REFUSED, sch_schedule_error(comparison->schedule));
    return pass ? loops : "accepted";
}

const char *describe_loops(const Trial *trial, const char *pass) {
    Comparison comparison = {.trial = trial};
    const char *text = lower_trial(&comparison, pass);
    text = keep(text ? text : comparison.arena.error);
    arena_free(&comparison.arena);
    return text;
}

const char *describe_refusal(const Trial *trial) {
    return describe_loops(trial, NULL);
}
