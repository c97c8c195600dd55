#include "train/trainer.h"

#include "train/new_model.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

// Opening

static bool read_text(Trainer *t, const char *folder, Error *error) {
    Tokenizer *tokenizer = tokenizer_load(folder, t->config.vocabulary, error);
    bool ok = tokenizer && corpus_load(&t->corpus, tokenizer, &t->options, error);
    tokenizer_free(tokenizer);
    return ok;
}

static bool check_sizes(const Trainer *t, Error *error) {
    const TrainOptions *options = &t->options;
    if (options->context > t->config.positions)
        return FAIL(error, "--context is %d, but the model knows only %d positions",
                    options->context, t->config.positions);
    return options->batch <= INT_MAX / options->context ||
           FAIL(error, "a batch of %d sequences of %d tokens is too large", options->batch,
                options->context);
}

// Pages are taken only as they are touched, so too large a run would otherwise be killed later.
static bool check_memory(const Trainer *t, Error *error) {
    double weights = trainable_bytes(&t->model), activations = loss_bytes(&t->config, &t->options);
    double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return machine <= 0 || weights + activations <= machine ||
           FAIL(error,
                "training needs %.1f GB for the weights and %.1f GB for a batch, but this machine "
                "has %.1f GB%s",
                weights / 1e9, activations / 1e9, machine / 1e9,
                weights < machine ? "; lower --batch or --context, and raise --accumulate" : "");
}

// `source` is NULL for random weights.
static bool make_weights(Trainer *t, const char *folder, const Checkpoint *source, Error *error) {
    if (source)
        t->config.tied = source->shares_embedding;
    trainable_describe(&t->model, &t->config);
    if (!model_files_read(&t->files, folder, &t->config, error) || !check_memory(t, error) ||
        !trainable_allocate(&t->model, error))
        return false;
    if (!source)
        return trainable_randomize(&t->model, &t->config, t->files.initializer_range, &t->options,
                                   error);
    if (trainable_load(&t->model, source, &t->options, error))
        return true;
    error_locate(error, folder);
    return false;
}

static bool read_model(Trainer *t, const char *folder, Error *error) {
    if (!config_load(&t->config, folder, error))
        return false;
    choose_defaults(&t->options, t->config.positions);
    if (!check_sizes(t, error) || !read_text(t, folder, error))
        return false;
    if (starts_from_scratch(&t->options))
        return make_weights(t, folder, NULL, error);
    Checkpoint source;
    Parameters places = {0};
    bool ok = checkpoint_open(&source, &places, &t->config, folder, error) &&
              make_weights(t, folder, &source, error);
    checkpoint_close(&source);
    free(places.layers);
    return ok;
}

static bool read_new_model(Trainer *t, Error *error) {
    choose_defaults(&t->options, INT_MAX);
    char *folder = new_model_create(&t->options, error);
    if (!folder)
        return false;
    bool ok = read_model(t, folder, error);
    new_model_remove(folder);
    return ok;
}

bool trainer_open(Trainer *t, const TrainOptions *options, Error *error) {
    *t = (Trainer){.options = *options};
    t->history.records = allocate((size_t)options->steps + 1, sizeof(StepRecord));
    t->history.records[0] = (StepRecord){NAN, NAN, NAN, NAN};
    t->batch = allocate((size_t)options->batch, sizeof *t->batch);
    return options->model_folder ? read_model(t, options->model_folder, error)
                                 : read_new_model(t, error);
}

bool trainer_compile(Trainer *t, Error *error) {
    t->loss = loss_new(&t->config, &t->model, &t->options, error);
    return t->loss && optimizer_compile(&t->optimizer, &t->options, error);
}

void trainer_close(Trainer *t) {
    optimizer_free(&t->optimizer);
    loss_free(t->loss);
    trainable_free(&t->model);
    model_files_free(&t->files);
    free(t->corpus.tokens.ids);
    free(t->history.records);
    free(t->batch);
}

// Steps

static bool require_finite(double value, const char *what, int step, Error *error) {
    return isfinite(value) || FAIL(error,
                                   "%s step %d is %s\n  help: a lower --learning-rate, with a new "
                                   "--out, may avoid that",
                                   what, step, isnan(value) ? "NaN" : "infinite");
}

// `index` counts the batches of the whole run.
static bool evaluate_training_batch(Trainer *t, uint64_t index, double *total, Error *error) {
    int size = t->options.batch;
    for (int i = 0; i < size; i++)
        t->batch[i] =
            corpus_training_sequence(&t->corpus, &t->options, index * (uint64_t)size + (uint64_t)i);
    return loss_evaluate(t->loss, t->batch, size, total, error);
}

bool trainer_step(Trainer *t, Error *error) {
    const TrainOptions *options = &t->options;
    int step = t->history.steps_done + 1;
    uint64_t first_batch = (uint64_t)t->history.steps_done * (uint64_t)options->accumulate;
    double tokens = (double)options->accumulate * options->batch * options->context;
    double total = 0, norm;
    for (int i = 0; i < options->accumulate; i++)
        if (!evaluate_training_batch(t, first_batch + (uint64_t)i, &total, error) ||
            !require_finite(total, "the loss of", step, error) ||
            !loss_add_gradients(t->loss, (float)(1 / tokens), error))
            return false;
    if (!optimizer_measure(&t->optimizer, &t->model, &norm, error) ||
        !require_finite(norm, "the gradient of", step, error) ||
        !optimizer_update(&t->optimizer, &t->model, options, step, norm, error))
        return false;
    t->history.records[step] = (StepRecord){(float)(total / tokens), NAN,
                                            (float)learning_rate_at(options, step), (float)norm};
    t->history.steps_done = step;
    return true;
}

bool trainer_validate(Trainer *t, Error *error) {
    const TrainOptions *options = &t->options;
    int count = corpus_validation_count(&t->corpus, options), step = t->history.steps_done;
    double total = 0;
    for (int first = 0; first < count; first += options->batch) {
        // A last batch that is short is filled with repeats, which do not count.
        int counted = count - first < options->batch ? count - first : options->batch;
        for (int i = 0; i < options->batch; i++)
            t->batch[i] = corpus_validation_sequence(&t->corpus, options, first + i % counted);
        if (!loss_evaluate(t->loss, t->batch, counted, &total, error))
            return false;
    }
    if (count > 0)
        t->history.records[step].validation_loss = (float)(total / count / options->context);
    return require_finite(total, "the validation loss after", step, error);
}

bool trainer_check_weights(Trainer *t, Error *error) {
    int step = t->history.steps_done;
    double total = 0;
    return !isnan(t->history.records[step].validation_loss) ||
           (evaluate_training_batch(t, (uint64_t)step * (uint64_t)t->options.accumulate, &total,
                                    error) &&
            require_finite(total, "the loss after", step, error));
}
