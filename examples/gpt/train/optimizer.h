// AdamW with a clipped gradient, as in PyTorch, and its learning rate.

#ifndef GPT_OPTIMIZER_H
#define GPT_OPTIMIZER_H

#include "train/automatic.h"
#include "train/trainable.h"

// It starts zeroed. Free it whether or not compiling succeeds.
typedef struct Optimizer {
    Compiled sum_of_squares, update;
} Optimizer;

bool optimizer_compile(Optimizer *optimizer, const TrainOptions *options, Error *error);
void optimizer_free(Optimizer *optimizer);

// Steps count from 1. The rate rises in a line to its peak at the last step of the warm-up. From
// the next it decays, towards a tenth of the peak at the step after the last.
double learning_rate_at(const TrainOptions *options, int step);

// The Euclidean norm of all the gradients.
bool optimizer_measure(const Optimizer *optimizer, const Trainable *model, double *norm,
                       Error *error);
// Moves the weights, and clears the gradients, which have this norm.
bool optimizer_update(const Optimizer *optimizer, Trainable *model, const TrainOptions *options,
                      int step, double norm, Error *error);

#endif
