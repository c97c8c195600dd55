// A model in training: its weights, its text, and the steps that it has taken.

#ifndef GPT_TRAINER_H
#define GPT_TRAINER_H

#include "train/corpus.h"
#include "train/history.h"
#include "train/loss.h"
#include "train/model_files.h"
#include "train/optimizer.h"

typedef struct Trainer {
    TrainOptions options; // with no BY_DEFAULT left
    Config config;
    ModelFiles files;
    Corpus corpus;
    Trainable model;
    History history;
    Loss *loss;
    Optimizer optimizer;
    const int32_t **batch;
} Trainer;

// Reads the model and the text. It must not move afterwards. Close it whether or not this succeeds.
bool trainer_open(Trainer *trainer, const TrainOptions *options, Error *error);
// The functions after it need this.
bool trainer_compile(Trainer *trainer, Error *error);
void trainer_close(Trainer *trainer);

// These fail if a loss or a gradient is not finite.

// Takes the next step, and records it.
bool trainer_step(Trainer *trainer, Error *error);
// Records the validation loss, if any text is held out.
bool trainer_validate(Trainer *trainer, Error *error);
// Tries the weights on a batch, unless they have just been validated. It records nothing.
bool trainer_check_weights(Trainer *trainer, Error *error);

#endif
