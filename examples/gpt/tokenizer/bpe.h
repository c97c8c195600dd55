// Byte-pair encoding: a word starts as one token for each character, and neighbours are merged in
// the order of a learnt list.

#ifndef GPT_BPE_H
#define GPT_BPE_H

#include "support/json.h"

typedef struct Bpe Bpe;

// From the "model" object of tokenizer.json, whose ids must be under `vocabulary`.
Bpe *bpe_new(const json_t *model, int vocabulary, Error *error);
void bpe_free(Bpe *bpe);

// Appends the word's tokens. A character without a token becomes its bytes or the unknown token if
// the model says so. Otherwise this fails, and sets `missing` to that part of the word.
bool bpe_encode(const Bpe *bpe, Text word, Tokens *tokens, Text *missing);

int32_t bpe_token_count(const Bpe *bpe);
bool bpe_find(const Bpe *bpe, Text spelling, int32_t *id);
// How the vocabulary spells an id under `vocabulary`: as nothing, if it is unused.
Text bpe_spelling(const Bpe *bpe, int32_t id);

#endif
