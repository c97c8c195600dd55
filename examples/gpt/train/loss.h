// The cross-entropy of a batch of sequences, and its gradient with respect to every weight.

#ifndef GPT_LOSS_H
#define GPT_LOSS_H

#include "train/trainable.h"

typedef struct Loss Loss;

// The memory that its activations take.
double loss_bytes(const Config *config, const TrainOptions *options);

// The arguments must outlive the result.
Loss *loss_new(const Config *config, const Trainable *model, const TrainOptions *options,
               Error *error);
void loss_free(Loss *loss);

// Takes a whole batch. A sequence has `context` tokens, and then the target of its last one. Adds
// the losses of the first `counted` sequences' tokens to `total`.
bool loss_evaluate(Loss *loss, const int32_t *const *sequences, int counted, double *total,
                   Error *error);
// Adds to the model's gradients, for the batch just evaluated. Each token counts with `weight`.
bool loss_add_gradients(Loss *loss, float weight, Error *error);

#endif
