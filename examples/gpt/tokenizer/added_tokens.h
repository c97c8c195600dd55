// The tokens, such as "</s>", that are cut out of a text before the rest is split into words.

#ifndef GPT_ADDED_TOKENS_H
#define GPT_ADDED_TOKENS_H

#include "tokenizer/bpe.h"
#include "tokenizer/normalizer.h"

typedef struct AddedToken {
    TextBuffer text; // normalized, if it is looked for in normalized text
    int32_t id;
    bool is_normalized;
} AddedToken;

// Starts zeroed.
typedef struct AddedTokens {
    AddedToken *tokens;
    size_t count;
    json_t *places;  // maps each token's content to its index
    int32_t new_ids; // how many tokens are not in the model's own vocabulary
} AddedTokens;

typedef enum Repeats { REPEATS_REPLACE, REPEATS_ARE_SKIPPED } Repeats;

// Adds a list of objects, each with a "content" and flags. As in the tokenizers library, an "id" is
// not read: a token keeps its id in the vocabulary, or else takes the next one after it.
bool added_tokens_add(AddedTokens *added, const json_t *list, Repeats repeats, const Bpe *bpe,
                      const Normalizer *normalizer, Error *error);
void added_tokens_free(AddedTokens *added);

// The longest token of one kind with which the text begins, or NULL. The text is not empty.
const AddedToken *added_tokens_match(const AddedTokens *added, bool is_normalized, Text text);

#endif
