#include "session.h"

#include <stdlib.h>
#include <unistd.h>

static bool choose_context(Config *config, int wanted, Error *error) {
    if (wanted > config->positions)
        return FAIL(error, "--context is %d, but the model knows only %d positions", wanted,
                    config->positions);
    config->context = wanted                                ? wanted
                      : config->positions < DEFAULT_CONTEXT ? config->positions
                                                            : DEFAULT_CONTEXT;
    return true;
}

static bool load_files(Session *s, const ModelOptions *options, Error *error) {
    char *cache_folder = default_cache_folder();
    bool ok = (s->lacks_kernels || options->gpu ? weights_map : weights_load)(
        &s->weights, &s->config, options->folder, options->format, cache_folder, options->threads,
        error);
    free(cache_folder);
    s->tokenizer = ok ? tokenizer_load(options->folder, s->config.vocabulary, error) : NULL;
    return s->tokenizer != NULL;
}

static void start_kernels(Session *s, const ModelOptions *options, Purpose purpose) {
    bool is_tunable = options->scheduling == SCHEDULING_BY_HAND && !options->gpu;
    char *path = is_tunable ? tuning_path(&s->config, options->format, options->threads) : NULL;
    Tuning tuning;
    tuning_read(&tuning, path, &s->tuning_problem);
    // A stored tuning is checked against every kernel at once.
    s->lacks_kernels &= !path || access(path, F_OK) != 0;
    free(path);
    s->kernels = kernels_start(&s->config, options->format, options->scheduling, options->gpu,
                               options->threads, &tuning, s->lacks_kernels ? purpose : PURPOSE_ANY);
}

bool session_open_for(Session *s, const ModelOptions *options, Purpose purpose, Error *error) {
    *s = (Session){.threads = options->threads, .lacks_kernels = purpose != PURPOSE_ANY};
    double start = now();
    if (!config_load(&s->config, options->folder, error) ||
        !choose_context(&s->config, options->context, error))
        return false;
    start_kernels(s, options, purpose);
    if (!load_files(s, options, error))
        return false;
    s->load_seconds = now() - start;
    if (options->threads == 1)
        start = now(); // There was no other thread to begin compiling.
    if (!kernels_finish(s->kernels, error))
        return false;
    s->compile_seconds = now() - start;
    if (kernels_count_stale(s->kernels) > 0)
        error_set(&s->tuning_problem, "it does not fit %d of the kernels",
                  kernels_count_stale(s->kernels));

    s->forward = forward_new(&s->config, &s->weights, s->kernels, options->threads, error);
    if (!s->forward)
        return false;
    s->cached = allocate((size_t)s->config.context, sizeof *s->cached);
    s->logits = allocate((size_t)s->config.vocabulary, sizeof *s->logits);
    return true;
}

bool session_open(Session *s, const ModelOptions *options, Error *error) {
    return session_open_for(s, options, PURPOSE_ANY, error);
}

bool session_complete(Session *s, Error *error) {
    if (!s->lacks_kernels)
        return true;
    if (!kernels_add_decoding(s->kernels, error) ||
        (!kernels_gpu(s->kernels) && !image_unmap(&s->weights.image, s->threads, error)))
        return false;
    forward_take_kernels(s->forward, s->kernels, s->threads);
    s->cached_count -= s->cached_count == s->config.context;
    s->lacks_kernels = false;
    return true;
}

void session_close(Session *s) {
    free(s->logits);
    free(s->cached);
    forward_free(s->forward);
    kernels_free(s->kernels);
    tokenizer_free(s->tokenizer);
    weights_free(&s->weights);
}

bool session_predict(Session *s, const int32_t *text, int count, int *run_count, Error *error) {
    int kept = 0;
    while (kept < s->cached_count && kept < count - 1 && s->cached[kept] == text[kept])
        kept++;
    s->cached_count = kept;
    *run_count = count - kept;
    if (!forward_run(s->forward, text + kept, count - kept, kept, 1, s->logits, error))
        return false;
    memcpy(s->cached + kept, text + kept, (size_t)(count - kept) * sizeof *text);
    s->cached_count = count;
    return true;
}
