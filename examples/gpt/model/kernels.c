#include "model/kernels.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { JOB_COUNT = PHASE_COUNT * OPERATION_COUNT };

typedef struct Job {
    SchKernel *kernel;
    Error error;
} Job;

struct Kernels {
    Config config;
    Format format;
    Scheduling scheduling;
    const char *gpu; // its target, or NULL
    Purpose purpose;
    bool decodes; // those for decoding are wanted
    int threads;
    Tuning tuning;
    atomic_int tuned_count, stale_count;
    Job jobs[PHASE_COUNT][OPERATION_COUNT];
    atomic_int next_job;
    pthread_t helpers[JOB_COUNT];
    int helper_count;
};

static bool has_gpu_forms(const Kernels *kernels) {
    return kernels->gpu && kernels->scheduling == SCHEDULING_BY_HAND;
}

// The phase whose kernel serves this one. A prefill kernel takes any number of tokens.
static Phase serving_phase(const Kernels *kernels, Operation operation, Phase phase) {
    bool has_two = schedule_depends_on_phase(operation) ||
                   (has_gpu_forms(kernels) && operation == OPERATION_EMBED);
    return kernels->scheduling != SCHEDULING_NONE && has_two ? phase : PHASE_PREFILL;
}

// Gives the tuned values, if the schedule still has those choices. Returns how many settings that
// makes.
static int set_knobs(Kernels *kernels, const KernelTuning *tuning, SchSchedule *schedule,
                     SchSetting *settings) {
    if (tuning->count == 0)
        return 0;
    TuningFit fit = tuning_fit(tuning, schedule);
    atomic_fetch_add(&kernels->stale_count, fit != TUNING_IS_CURRENT);
    if (fit == TUNING_IS_UNUSABLE)
        return 0;
    atomic_fetch_add(&kernels->tuned_count, 1);
    for (int i = 0; i < tuning->count; i++)
        settings[i] = (SchSetting){tuning->knobs[i].name, SCH_OPERAND(tuning->knobs[i].value)};
    return tuning->count;
}

// For a prompt of some length, or for one token after such a prompt. It frees the empty schedule.
static SchSchedule *choose_schedule(const Kernels *kernels, SchSchedule *empty,
                                    const SchOptions *options, Operation operation, Phase phase) {
    enum { USUAL_TOKENS = 256 };
    int64_t tokens = kernels->config.context / 2 < USUAL_TOKENS ? (kernels->config.context + 1) / 2
                                                                : USUAL_TOKENS;
    SchSetting estimate = {phase == PHASE_DECODE ? "position" : "T", SCH_OPERAND(tokens)};
    SchAutoOptions choosing = SCH_DEFAULT_AUTO_OPTIONS;
    choosing.estimates = &estimate;
    choosing.estimate_count = phase == PHASE_PREFILL || operation == OPERATION_ATTEND;
    choosing.threads = kernels->threads;
    SchSchedule *chosen = sch_auto_schedule(empty, options, &choosing);
    sch_schedule_free(empty);
    return chosen;
}

static void compile(Kernels *kernels, Operation operation, Phase phase) {
    SchContext *context = sch_context_new();
    bool has_tensor_cores = kernels->gpu && strcmp(kernels->gpu, "cuda") == 0;
    bool is_plain = !has_gpu_forms(kernels) || (!has_tensor_cores && phase == PHASE_PREFILL);
    SchSchedule *schedule = sch_schedule_new(
        kernels->gpu ? model_define_for_gpu(context, &kernels->config, kernels->format, operation,
                                            phase, is_plain)
                     : model_define(context, &kernels->config, kernels->format, operation));
    if (has_gpu_forms(kernels))
        schedule_operation_on_gpu(schedule, &kernels->config, kernels->format, operation, phase,
                                  has_tensor_cores);
    else if (kernels->scheduling == SCHEDULING_BY_HAND && phase == PHASE_PREFILL &&
             kernels->purpose == PURPOSE_SHORT_PROMPT)
        schedule_for_few_tokens(schedule, &kernels->config, kernels->format, operation);
    else if (kernels->scheduling == SCHEDULING_BY_HAND)
        schedule_operation(schedule, &kernels->config, kernels->format, operation, phase);

    SchSetting settings[MOST_KNOBS + 1];
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = kernels->gpu ? kernels->gpu : "host";
    options.math = math_of_operation(kernels->format, operation);
    if (kernels->gpu && strcmp(kernels->gpu, "vulkan") == 0)
        options.math = SCH_MATH_FAST; // the only mode of a device that flushes subnormals
    options.settings = settings;
    options.setting_count =
        set_knobs(kernels, &kernels->tuning.kernels[phase][operation], schedule, settings);
    if (phase == PHASE_DECODE)
        settings[options.setting_count++] = (SchSetting){"T", SCH_OPERAND(1)};

    if (kernels->scheduling == SCHEDULING_AUTOMATIC)
        schedule = choose_schedule(kernels, schedule, &options, operation, phase);

    Job *job = &kernels->jobs[phase][operation];
    job->kernel = sch_compile(schedule, &options);
    if (!job->kernel) {
        const char *reason = sch_schedule_error(schedule);
        error_set(&job->error, "cannot compile the model: %s", reason ? reason : "out of memory");
    }
    sch_schedule_free(schedule);
    sch_context_free(context);
}

static bool is_wanted(const Kernels *kernels, Operation operation, Phase phase) {
    if (!model_has(&kernels->config, operation) ||
        serving_phase(kernels, operation, phase) != phase)
        return false;
    if (kernels->purpose == PURPOSE_ANY)
        return true;
    // A prompt needs the logits of one token alone.
    Phase first = operation == OPERATION_LOGITS ? PHASE_DECODE : PHASE_PREFILL;
    return operation != OPERATION_LOSS && (phase == serving_phase(kernels, operation, first) ||
                                           (phase == PHASE_DECODE && kernels->decodes));
}

static void *take_jobs(void *argument) {
    Kernels *kernels = argument;
    for (int job; (job = atomic_fetch_add(&kernels->next_job, 1)) < JOB_COUNT;) {
        Operation operation = (Operation)(job % OPERATION_COUNT);
        Phase phase = (Phase)(job / OPERATION_COUNT);
        if (is_wanted(kernels, operation, phase) && !kernels->jobs[phase][operation].kernel)
            compile(kernels, operation, phase);
    }
    return NULL;
}

// A helper that cannot be started only leaves more work for kernels_finish.
static void start_helpers(Kernels *kernels) {
    atomic_store(&kernels->next_job, 0);
    while (kernels->helper_count < kernels->threads - 1 && kernels->helper_count < JOB_COUNT &&
           pthread_create(&kernels->helpers[kernels->helper_count], NULL, take_jobs, kernels) == 0)
        kernels->helper_count++;
}

static void join_helpers(Kernels *kernels) {
    while (kernels->helper_count > 0)
        pthread_join(kernels->helpers[--kernels->helper_count], NULL);
}

Kernels *kernels_start(const Config *config, Format format, Scheduling scheduling, const char *gpu,
                       int threads, const Tuning *tuning, Purpose purpose) {
    Kernels *kernels = allocate(1, sizeof *kernels);
    kernels->config = *config;
    kernels->scheduling = scheduling;
    kernels->gpu = gpu;
    kernels->format = format;
    if (tuning)
        kernels->tuning = *tuning;
    atomic_init(&kernels->tuned_count, 0);
    atomic_init(&kernels->stale_count, 0);
    atomic_init(&kernels->next_job, 0);
    kernels->threads = threads;
    kernels->purpose = purpose;
    kernels->decodes = purpose == PURPOSE_ANY;
    start_helpers(kernels);
    return kernels;
}

bool kernels_finish(Kernels *kernels, Error *error) {
    take_jobs(kernels);
    join_helpers(kernels);
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        for (Operation operation = 0; operation < OPERATION_COUNT; operation++)
            if (is_wanted(kernels, operation, phase) && !kernels->jobs[phase][operation].kernel)
                return FAIL(error, "%s", kernels->jobs[phase][operation].error.text);
    return true;
}

bool kernels_add_decoding(Kernels *kernels, Error *error) {
    kernels->decodes = true;
    start_helpers(kernels);
    return kernels_finish(kernels, error);
}

void kernels_free(Kernels *kernels) {
    if (!kernels)
        return;
    atomic_store(&kernels->next_job, JOB_COUNT);
    join_helpers(kernels);
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        for (Operation operation = 0; operation < OPERATION_COUNT; operation++)
            sch_kernel_free(kernels->jobs[phase][operation].kernel);
    free(kernels);
}

int kernels_count_tuned(const Kernels *kernels) {
    return atomic_load(&kernels->tuned_count);
}

int kernels_count_stale(const Kernels *kernels) {
    return atomic_load(&kernels->stale_count);
}

const char *kernels_gpu(const Kernels *kernels) {
    return kernels->gpu;
}

bool kernels_decode_by_graph(const Kernels *kernels) {
    return has_gpu_forms(kernels) && kernels->decodes;
}

const SchKernel *kernels_get(const Kernels *kernels, Operation operation, Phase phase) {
    const SchKernel *own = kernels->jobs[phase][operation].kernel;
    Phase other = phase == PHASE_DECODE ? PHASE_PREFILL : PHASE_DECODE;
    return own ? own : kernels->jobs[other][operation].kernel;
}
