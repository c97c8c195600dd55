// Choosing the next token from its logits. As in transformers, the temperature applies first, then
// top-k, and then top-p to what remains.

#ifndef GPT_SAMPLER_H
#define GPT_SAMPLER_H

#include "support/support.h"

typedef struct Sampler {
    double temperature;     // 0 always takes the likeliest token
    int top_k;              // keeps this many of the likeliest tokens; 0 keeps all
    double top_p;           // keeps the fewest tokens whose probabilities add up to this
    uint64_t seed, draws;   // the second counts those made so far
    struct HeapEntry *room; // for the candidates: allocated by the first draw, and kept
} Sampler;

// Fails if a logit is NaN or +inf, or if all are -inf. `count` is the same in every call.
bool sample(Sampler *sampler, const float *logits, int count, int32_t *token, Error *error);
void sampler_free(Sampler *sampler);

#endif
