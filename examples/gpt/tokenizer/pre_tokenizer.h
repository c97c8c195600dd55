// The "pre_tokenizer" of tokenizer.json, which cuts text into words and spells them as the
// vocabulary does. No token spans two words.

#ifndef GPT_PRE_TOKENIZER_H
#define GPT_PRE_TOKENIZER_H

#include "tokenizer/tokenizer_steps.h"

typedef struct PreTokenizer PreTokenizer;

PreTokenizer *pre_tokenizer_new(const json_t *root, Error *error);
void pre_tokenizer_free(PreTokenizer *pre_tokenizer);

// Returning false stops the cutting.
typedef bool WordHandler(void *user, Text word);

// Hands over the words of a UTF-8 text, in order.
bool pre_tokenize(const PreTokenizer *pre_tokenizer, Text text, Place place, WordHandler *handle,
                  void *user, Error *error);

#endif
