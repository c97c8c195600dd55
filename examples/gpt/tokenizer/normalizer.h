// The "normalizer" of tokenizer.json, which rewrites text before it is cut into words.

#ifndef GPT_NORMALIZER_H
#define GPT_NORMALIZER_H

#include "tokenizer/tokenizer_steps.h"

// Starts zeroed, and owns no memory.
typedef struct Normalizer {
    Replacement steps[MAX_STEPS]; // One with nothing to replace prepends.
    size_t count;
} Normalizer;

bool normalizer_read(Normalizer *normalizer, const json_t *root, Error *error);

// Free the result's bytes.
TextBuffer normalize(const Normalizer *normalizer, Text text, Place place);

#endif
