// The "post_processor" of tokenizer.json, which puts special tokens around a text.

#ifndef GPT_POST_PROCESSOR_H
#define GPT_POST_PROCESSOR_H

#include "support/json.h"

// Starts zeroed. Free it whether or not reading succeeds.
typedef struct PostProcessor {
    Tokens before, after;
    bool has_template;
} PostProcessor;

bool post_processor_read(PostProcessor *processor, const json_t *root, Error *error);
void post_processor_free(PostProcessor *processor);

#endif
