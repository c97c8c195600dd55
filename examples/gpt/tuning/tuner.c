// Each kernel is tuned alone, with sch_tune, on the first layer's weights. What wins alone may not
// win among the others, so the whole model then runs with and without the result.

#include "tuning/tuner.h"

#include <math.h>
#include <sched/tune.h>
#include <stdlib.h>

// Prefill is tuned for a short prompt and a long one. No tile divides either.
static const int prompt_lengths[] = {37, 251};
static const double comparing_share = 0.15; // of the time

enum { SHAPE_COUNT = COUNT_OF(prompt_lengths), LEAST_ROUNDS = 3, MOST_ROUNDS = 41, STEPS = 8 };

typedef struct Tuner {
    const ModelOptions *options;
    Session session;
    float *filler; // for every input of floats, other than the weights
    char *log_path;
    Tuning tuning;
    FILE *report;
    Error *error;
} Tuner;

// Prefill asks for the logits of one token, which is a step of decoding.
static bool is_worth_tuning(const Config *config, Operation operation, Phase phase) {
    if (phase == PHASE_DECODE)
        return model_has(config, operation) && is_linear(operation);
    return model_has(config, operation) && schedule_depends_on_phase(operation) &&
           operation != OPERATION_LOGITS;
}

static int prompt_length(const Config *config, int shape) {
    return prompt_lengths[shape] < config->context ? prompt_lengths[shape] : config->context;
}

// Arguments. sch_tune writes to none of them, so all can share the filler.

static float *make_filler(const Config *config) {
    size_t count = (size_t)config->key_heads * (size_t)config->context * (size_t)config->head_width;
    for (Operation operation = OPERATION_ATTENTION_IN; operation < OPERATION_LOGITS; operation++) {
        MatrixShape shape = model_matrix_shape(config, operation);
        size_t rows = (size_t)prompt_length(config, SHAPE_COUNT - 1);
        size_t needed = rows * ((size_t)shape.inputs + (size_t)shape.outputs);
        count = needed > count ? needed : count;
    }
    // At a cache line, like the model's own buffers.
    float *filler = aligned_alloc(64, (count / 16 + 1) * 64);
    for (size_t i = 0; filler && i < count; i++)
        filler[i] = (float)(i * 7919 % 2003) / 2003 - 0.5F;
    return filler;
}

static void bind_linear(const Tuner *t, SchCall *call, Operation operation, int tokens) {
    const Parameters *parameters = &t->session.weights.parameters;
    MatrixShape shape = model_matrix_shape(&t->session.config, operation);
    Affine affine = operation == OPERATION_LOGITS ? parameters->unembedding
                                                  : parameters->layers[0].linear[operation];
    sch_bind_dense(call, "x", t->filler, SCH_F32, tokens, shape.inputs);
    bind_packed(call, t->options->format, shape, affine.weight, false);
    if (affine.bias)
        sch_bind_dense(call, "bias", affine.bias, SCH_F32, shape.outputs);
    if (model_has_other(operation))
        sch_bind_dense(call, "other", t->filler, SCH_F32, tokens, shape.outputs);
    sch_bind_dense(call, "y", NULL, SCH_F32, tokens, shape.outputs);
}

static void bind_attend(const Tuner *t, SchCall *call, int tokens) {
    const Config *config = &t->session.config;
    int groups = config->key_heads, width = config->head_width;
    sch_bind_dense(call, "qkv", t->filler, SCH_F32, tokens, config->heads + 2 * groups, width);
    sch_bind_dense(call, "keys", t->filler, SCH_F32, groups, config->context, width);
    sch_bind_dense(call, "values", t->filler, SCH_F32, groups, config->context, width);
    if (config->family == FAMILY_LLAMA)
        sch_bind_dense(call, "frequencies", t->filler, SCH_F32, width / 2);
    sch_bind_param(call, "position", 0);
    sch_bind_param(call, "scale", config_attention_scale(config, 0));
    sch_bind_dense(call, "y", NULL, SCH_F32, tokens, config->heads, width);
}

// One kernel

static bool keep_progress(void *latest, const SchTuneProgress *progress) {
    *(SchTuneProgress *)latest = *progress;
    return true;
}

static void report_kernel(const Tuner *t, Operation operation, Phase phase,
                          const SchTuneProgress *result) {
    const KernelTuning *kernel = &t->tuning.kernels[phase][operation];
    fprintf(t->report, "%-22s %3d trials  %.2fx ", kernel_name(operation, phase),
            result->resumed + result->trials,
            result->best_ms > 0 ? result->start_ms / result->best_ms : 1);
    for (int i = 0; i < kernel->count; i++)
        fprintf(t->report, " %s=%lld", kernel->knobs[i].name, (long long)kernel->knobs[i].value);
    fputc('\n', t->report);
}

static bool tune_kernel(Tuner *t, Operation operation, Phase phase, double seconds) {
    const Config *config = &t->session.config;
    SchCall *calls[SHAPE_COUNT];
    SchTuneProgress result = {0};
    SchTuneOptions search = SCH_DEFAULT_TUNE_OPTIONS;
    search.calls = calls;
    search.call_count = phase == PHASE_DECODE ? 1 : SHAPE_COUNT;
    search.seconds = seconds;
    search.threads = t->options->threads;
    search.log_path = t->log_path;
    search.progress = keep_progress;
    search.user = &result;
    // A step of decoding reads each weight once, and all of them do not fit in the caches.
    search.flags = phase == PHASE_DECODE ? SCH_TUNE_COLD_INPUTS : 0;
    for (int i = 0; i < search.call_count; i++) {
        int tokens = phase == PHASE_DECODE ? 1 : prompt_length(config, i);
        calls[i] = sch_call_new(kernels_get(t->session.kernels, operation, phase));
        is_linear(operation) ? bind_linear(t, calls[i], operation, tokens)
                             : bind_attend(t, calls[i], tokens);
    }

    SchContext *context = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(model_define(context, config, t->options->format, operation));
    schedule_operation(schedule, config, t->options->format, operation, phase);
    SchSetting one_token = {"T", SCH_OPERAND(1)};
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.math = math_of_operation(t->options->format, operation);
    options.settings = &one_token;
    options.setting_count = phase == PHASE_DECODE ? 1 : 0;

    char *text = sch_tune(schedule, &options, &search);
    bool ok = text || FAIL(t->error, "cannot tune %s: %s", kernel_name(operation, phase),
                           sch_schedule_error(schedule));
    if (ok && result.best_ms < result.start_ms)
        t->tuning.kernels[phase][operation] = read_tuned_knobs(schedule, text);
    if (ok)
        report_kernel(t, operation, phase, &result);
    sch_text_free(text);
    sch_schedule_free(schedule);
    sch_context_free(context);
    for (int i = 0; i < search.call_count; i++)
        sch_call_free(calls[i]);
    return ok;
}

// The time that one does not use goes to those after it.
static bool tune_kernels(Tuner *t, double deadline) {
    const Config *config = &t->session.config;
    int left = 0;
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        for (Operation operation = 0; operation < OPERATION_COUNT; operation++)
            left += is_worth_tuning(config, operation, phase);
    for (Phase phase = PHASE_COUNT; phase-- > 0;)
        for (Operation operation = 0; operation < OPERATION_COUNT; operation++)
            if (is_worth_tuning(config, operation, phase) &&
                !tune_kernel(t, operation, phase, fmax(1e-3, (deadline - now()) / left--)))
                return false;
    return true;
}

// The whole model

static bool time_phase(Tuner *t, Forward *forward, Phase phase, double *seconds) {
    static const int32_t tokens[100];
    int wanted = phase == PHASE_DECODE ? STEPS : (int)COUNT_OF(tokens);
    int length = wanted < t->session.config.context ? wanted : t->session.config.context;
    int step = phase == PHASE_DECODE ? 1 : length;
    double start = now();
    for (int position = 0; position < length; position += step)
        if (!forward_run(forward, tokens, step, position, 1, t->session.logits, t->error))
            return false;
    *seconds = now() - start;
    return true;
}

static int compare_numbers(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

// Runs the untuned and the tuned model by turns, and forgets the phase's tuning unless it is
// faster.
static bool confirm_phase(Tuner *t, Forward *const models[2], Phase phase, double deadline) {
    const char *name = phase == PHASE_DECODE ? "decode" : "prefill";
    int knobs = 0, rounds = 0;
    for (Operation operation = 0; operation < OPERATION_COUNT; operation++)
        knobs += t->tuning.kernels[phase][operation].count;
    if (knobs == 0)
        return fprintf(t->report, "%s: the defaults stay\n", name), true;

    double speedups[MOST_ROUNDS];
    for (; rounds < LEAST_ROUNDS || (rounds < MOST_ROUNDS && now() < deadline); rounds++) {
        double seconds[2];
        for (int turn = rounds; turn < rounds + 2; turn++)
            if (!time_phase(t, models[turn % 2], phase, &seconds[turn % 2]))
                return false;
        speedups[rounds] = seconds[0] / seconds[1];
    }
    qsort(speedups, (size_t)rounds, sizeof *speedups, compare_numbers);
    double speedup = speedups[(rounds - 1) / 2];
    fprintf(t->report, "%s: the whole model is %.2fx as fast%s\n", name, speedup,
            speedup > 1 ? "" : ", so the defaults stay");
    if (speedup <= 1)
        memset(t->tuning.kernels[phase], 0, sizeof t->tuning.kernels[phase]);
    return true;
}

static bool confirm_tuning(Tuner *t, double deadline) {
    const Session *s = &t->session;
    Kernels *kernels[2] = {0};
    Forward *models[2] = {0};
    bool ok = true;
    for (int i = 0; ok && i < 2; i++) {
        kernels[i] = kernels_start(&s->config, t->options->format, true, false, t->options->threads,
                                   i ? &t->tuning : NULL, PURPOSE_ANY);
        ok = kernels_finish(kernels[i], t->error) &&
             (models[i] =
                  forward_new(&s->config, &s->weights, kernels[i], t->options->threads, t->error));
    }
    ok = ok && confirm_phase(t, models, PHASE_DECODE, (now() + deadline) / 2) &&
         confirm_phase(t, models, PHASE_PREFILL, deadline);
    for (int i = 0; i < 2; i++) {
        forward_free(models[i]);
        kernels_free(kernels[i]);
    }
    return ok;
}

static bool tune_and_store(Tuner *t, const char *path, double seconds) {
    double start = now();
    t->filler = make_filler(&t->session.config);
    if (!t->filler)
        return FAIL(t->error, "out of memory");
    t->log_path = allocate(strlen(path) + 2, 1);
    sprintf(t->log_path, "%sl", path); // .jsonl
    make_parent_folders(t->log_path);
    if (!tune_kernels(t, start + (1 - comparing_share) * seconds) ||
        !confirm_tuning(t, start + seconds) || !tuning_write(&t->tuning, path, t->error))
        return false;
    fprintf(t->report, "tuning: stored in %s\n", path);
    return true;
}

bool tune_model(const ModelOptions *options, double seconds, FILE *report, Error *error) {
    Tuner t = {.options = options, .report = report, .error = error};
    bool ok = session_open(&t.session, options, error);
    char *path = ok ? tuning_path(&t.session.config, options->format, options->threads) : NULL;
    if (ok && !path)
        ok = FAIL(error, "there is no folder to keep the tuning in: set GPT_CACHE_DIR to one");
    ok = ok && tune_and_store(&t, path, seconds);
    free(path);
    free(t.log_path);
    free(t.filler);
    session_close(&t.session);
    return ok;
}
