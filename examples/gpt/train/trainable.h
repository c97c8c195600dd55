// A model's weights as one array of f32, and the arrays of the same layout that training needs.

#ifndef GPT_TRAINABLE_H
#define GPT_TRAINABLE_H

#include "train/train_options.h"
#include "weights/checkpoint.h"
#include "weights/weight_cache.h"

// It starts zeroed.
typedef struct Trainable {
    Checkpoint layout;     // its tensors have the names to save, and point into `weights`
    Parameters parameters; // likewise
    size_t count;          // of floats in each array, with the zeros that pad each part
    size_t decayed_count;  // the matrices come first, and then the gains and biases
    float *weights, *gradients;
    float *means, *squares; // AdamW's moving averages of the gradients, and of their squares
    Image memory;
} Trainable;

// Finds the layout, and takes no memory for the arrays yet.
void trainable_describe(Trainable *model, const Config *config);
double trainable_bytes(const Trainable *model);
// Makes the arrays, as zeros.
bool trainable_allocate(Trainable *model, Error *error);
void trainable_free(Trainable *model);

// Takes the weights of a checkpoint with the same parts.
bool trainable_load(Trainable *model, const Checkpoint *source, const TrainOptions *options,
                    Error *error);
// Draws the weights as transformers does, with `deviation` as its initializer_range.
bool trainable_randomize(Trainable *model, const Config *config, double deviation,
                         const TrainOptions *options, Error *error);

// A hash of the weights.
uint64_t trainable_fingerprint(const Trainable *model);

#endif
