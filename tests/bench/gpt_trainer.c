// gpt --train as a few plain functions, for gpt_training.py. Each returns NULL, or an error's text.

#include "train/trainer.h"

#include <stdlib.h>

typedef struct Training {
    Trainer trainer;
    Error error;
} Training;

// At a constant learning rate, on the whole text in order. Close it whether or not this succeeds.
const char *training_open(Training **result, const char *folder, const char *text_path, int steps,
                          int batch, int context, double learning_rate, int threads) {
    Training *t = *result = allocate(1, sizeof *t);
    TrainOptions options = default_train_options;
    options.model_folder = folder;
    options.text_path = text_path;
    options.steps = steps;
    options.batch = batch;
    options.context = context;
    options.learning_rate = learning_rate;
    options.warmup = 0;
    options.decay = DECAY_NONE;
    options.validation = 0;
    options.is_in_order = true;
    options.threads = threads;
    bool ok =
        trainer_open(&t->trainer, &options, &t->error) && trainer_compile(&t->trainer, &t->error);
    return ok ? NULL : t->error.text;
}

void training_close(Training *t) {
    trainer_close(&t->trainer);
    free(t);
}

const char *training_step(Training *t, float *loss) {
    if (!trainer_step(&t->trainer, &t->error))
        return t->error.text;
    *loss = t->trainer.history.records[t->trainer.history.steps_done].loss;
    return NULL;
}
