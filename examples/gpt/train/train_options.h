// What the flags of --train choose. docs/training.md explains each.

#ifndef GPT_TRAIN_OPTIONS_H
#define GPT_TRAIN_OPTIONS_H

#include "support/support.h"

// How the learning rate falls after the warm-up.
typedef enum Decay { DECAY_COSINE, DECAY_LINEAR, DECAY_NONE, DECAY_COUNT } Decay;

// Stands for a default that depends on the other options.
enum { BY_DEFAULT = -1 };

typedef struct TrainOptions {
    const char *text_path, *out_folder;
    const char *model_folder; // or NULL, for a new model of the sizes below
    bool is_from_scratch;     // whether to leave out the folder's weights
    int layers, width, heads;

    int steps;
    int context;    // tokens in a sequence, or BY_DEFAULT
    int batch;      // sequences that are run together
    int accumulate; // batches in a step
    bool is_in_order;
    uint64_t seed;
    double validation; // the share of the text that is held out

    double learning_rate; // at its peak, or BY_DEFAULT
    int warmup;           // steps, or BY_DEFAULT
    Decay decay;
    double weight_decay;
    double clip; // the greatest norm of a step's gradient, or 0

    int save_every;
    int threads;
    bool is_unscheduled;
} TrainOptions;

extern const TrainOptions default_train_options;

const char *decay_name(Decay decay);

static inline bool starts_from_scratch(const TrainOptions *options) {
    return options->is_from_scratch || !options->model_folder;
}

// Replaces each BY_DEFAULT, for a model that knows this many positions.
void choose_defaults(TrainOptions *options, int positions);

#endif
