#include "sampler.h"

#include "support/heap.h"

#include <math.h>
#include <stdlib.h>

// In [0, 1).
static double draw_uniform(Sampler *sampler) {
    return (double)(random_bits(sampler->seed, sampler->draws++) >> 11) * 0x1p-53;
}

static bool find_likeliest(const float *logits, int count, int32_t *likeliest) {
    int32_t best = 0;
    for (int32_t i = 0; i < count; i++) {
        if (isnan(logits[i]))
            return false;
        if (logits[i] > logits[best])
            best = i;
    }
    *likeliest = best;
    return isfinite(logits[best]);
}

// Leaves the likeliest `kept` tokens in order, as the items of `room`. A heap holds the best so far
// with the worst on top, so most tokens cost one comparison. Of equals, the lowest id is the best.
static void rank_tokens(const float *logits, int count, HeapEntry *room, int kept) {
    Heap heap = {room, 0};
    size_t last = (size_t)count - 1;
    for (size_t i = 0; i <= last; i++) {
        if (heap.count == (size_t)kept && logits[i] > room[0].priority)
            heap_pop(&heap);
        if (heap.count < (size_t)kept)
            heap_push(&heap, logits[i], last - i);
    }
    for (int i = kept; i-- > 0;)
        room[i].item = last - heap_pop(&heap).item;
}

static int32_t draw_token(Sampler *sampler, const float *logits, int count, double top_logit) {
    int kept = sampler->top_k > 0 && sampler->top_k < count ? sampler->top_k : count;
    if (!sampler->room)
        sampler->room = allocate((size_t)count, sizeof *sampler->room);
    HeapEntry *candidates = sampler->room; // each priority becomes a weight
    if (kept < count || sampler->top_p < 1)
        rank_tokens(logits, count, candidates, kept);
    else
        for (int i = 0; i < kept; i++)
            candidates[i].item = (size_t)i;

    double total = 0;
    for (int i = 0; i < kept; i++) {
        candidates[i].priority =
            exp((logits[candidates[i].item] - top_logit) / sampler->temperature);
        total += candidates[i].priority;
    }

    int last = 0;
    double nucleus = candidates[0].priority;
    while (last + 1 < kept && nucleus < sampler->top_p * total)
        nucleus += candidates[++last].priority;

    double target = draw_uniform(sampler) * nucleus;
    int chosen = 0;
    double reached = candidates[0].priority;
    while (chosen < last && reached <= target)
        reached += candidates[++chosen].priority;
    return (int32_t)candidates[chosen].item;
}

void sampler_free(Sampler *sampler) {
    free(sampler->room);
    sampler->room = NULL;
}

bool sample(Sampler *sampler, const float *logits, int count, int32_t *token, Error *error) {
    if (!find_likeliest(logits, count, token))
        return FAIL(error, "the logits are not finite: the model's weights may be damaged");
    if (sampler->temperature > 0)
        *token = draw_token(sampler, logits, count, logits[*token]);
    return true;
}
