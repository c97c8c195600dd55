#include "train/train_options.h"

const TrainOptions default_train_options = {
    .layers = 4,
    .width = 128,
    .heads = 4,
    .steps = 1000,
    .context = BY_DEFAULT,
    .batch = 4,
    .accumulate = 1,
    .validation = 0.1,
    .learning_rate = BY_DEFAULT,
    .warmup = BY_DEFAULT,
    .decay = DECAY_COSINE,
    .weight_decay = 0.1,
    .clip = 1,
    .save_every = 100,
    .threads = 1,
};

const char *decay_name(Decay decay) {
    static const char *const names[DECAY_COUNT] = {"cosine", "linear", "none"};
    return names[decay];
}

void choose_defaults(TrainOptions *options, int positions) {
    enum { USUAL_CONTEXT = 128, STEPS_PER_WARMUP_STEP = 20 };
    if (options->context == BY_DEFAULT)
        options->context = positions < USUAL_CONTEXT ? positions : USUAL_CONTEXT;
    if (options->learning_rate == BY_DEFAULT)
        options->learning_rate = starts_from_scratch(options) ? 2e-3 : 1e-4;
    if (options->warmup == BY_DEFAULT)
        options->warmup = options->steps / STEPS_PER_WARMUP_STEP;
}
