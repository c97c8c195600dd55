// The "decoder" of tokenizer.json, which turns a token's spelling back into bytes. Text is
// streamed, so only decoders that can work on one token at a time are accepted.

#ifndef GPT_TOKEN_DECODER_H
#define GPT_TOKEN_DECODER_H

#include "tokenizer/tokenizer_steps.h"

// Starts zeroed, and owns no memory. The steps apply in the order of the fields.
typedef struct TokenDecoder {
    bool byte_level;
    Replacement replacement;
    bool first_drops_replaced; // as Metaspace does to the first token of a text
    bool byte_fallback, fuse;
    Snippet stripped; // once, from the start of a text
    int steps_passed; // while reading: how much of that order lies behind
} TokenDecoder;

bool token_decoder_read(TokenDecoder *decoder, const json_t *root, Error *error);

// Whether a token can stand for other bytes when it is the first of a text.
bool token_decoder_changes_first(const TokenDecoder *decoder);

void decode_token(const TokenDecoder *decoder, Text spelling, bool is_first, TextBuffer *result);

#endif
