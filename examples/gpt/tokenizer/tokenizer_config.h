// What transformers reads beside tokenizer.json: tokenizer_config.json, and the older
// special_tokens_map.json and added_tokens.json.

#ifndef GPT_TOKENIZER_CONFIG_H
#define GPT_TOKENIZER_CONFIG_H

#include "tokenizer/tokenizer_class.h"

// A token is an object with its "content" and flags, as in the "added_tokens" of tokenizer.json.
typedef struct TokenizerConfig {
    TokenizerClass tokenizer_class;
    json_t *fields;          // of tokenizer_config.json
    json_t *named_tokens;    // maps "bos_token" and the like to tokens
    json_t *declared_tokens; // lists tokens whose flags come before those in tokenizer.json
    json_t
        *implied_tokens; // lists tokens to add only if they are still missing, the named included
} TokenizerConfig;

// Any of the files may be absent. Free the result whether or not this succeeds.
bool tokenizer_config_load(TokenizerConfig *config, const char *folder, Error *error);
void tokenizer_config_free(TokenizerConfig *config);

#endif
