// The forward pass: one sequence's activations and KV cache, and the calls that connect them to
// the weights. Nothing is compiled here, and nothing is computed outside a kernel.

#ifndef GPT_FORWARD_H
#define GPT_FORWARD_H

#include "model/kernels.h"
#include "weights/weights.h"

typedef struct Forward Forward;

// The arguments must outlive the result, and the kernels must be finished. If they are for a GPU,
// the weights are copied there, and the cache is kept there. NULL on failure.
Forward *forward_new(const Config *config, const Weights *weights, const Kernels *kernels,
                     int threads, Error *error);
// Takes up kernels that were added since. It overwrites the last position of the cache.
void forward_take_kernels(Forward *forward, const Kernels *kernels, int threads);
void forward_free(Forward *forward);

// Runs `count` tokens, of which the first stands at `position`. The cache must hold the tokens
// before them, and afterwards holds these too. Writes [rows, vocabulary] logits, for the last
// `rows` of them. After the first token that is run alone, no other allocates on a CPU.
bool forward_run(Forward *forward, const int32_t *tokens, int count, int position, int rows,
                 float *logits, Error *error);

// Writes the cross-entropy of each row of logits against its target.
bool forward_losses(Forward *forward, const float *logits, const int32_t *targets, int rows,
                    float *losses, Error *error);

#endif
