// tokenizer.json and the files beside it. What they declare is carried out or refused by name,
// because wrong ids would still produce plausible text.

#ifndef GPT_TOKENIZER_H
#define GPT_TOKENIZER_H

#include "support/support.h"

typedef struct Tokenizer Tokenizer;

// For a model that knows `vocabulary` tokens.
Tokenizer *tokenizer_load(const char *folder, int vocabulary, Error *error);
void tokenizer_free(Tokenizer *tokenizer);

// These append the tokens of a text. They refuse one that is not UTF-8, or that has a character for
// which the tokenizer has neither a token nor a fallback.

// Between the special tokens that the file puts around a text, such as a BOS.
bool tokenizer_encode(const Tokenizer *tokenizer, Text text, Tokens *tokens, Error *error);
// Without those special tokens, for a rendered chat.
bool tokenizer_encode_plain(const Tokenizer *tokenizer, Text text, Tokens *tokens, Error *error);
// Also without the space that some tokenizers put first, for text that continues earlier tokens.
bool tokenizer_encode_continuation(const Tokenizer *tokenizer, Text text, Tokens *tokens,
                                   Error *error);

// The bytes that a token stands for: none, if the id is unused.
Text tokenizer_token_text(const Tokenizer *tokenizer, int32_t id);
// The same for the first token of a text, from which some decoders take a space.
Text tokenizer_first_token_text(const Tokenizer *tokenizer, int32_t id);

#endif
