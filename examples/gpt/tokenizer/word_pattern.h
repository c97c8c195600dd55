// The regular expressions of tokenizer.json. They are written for Oniguruma and run here by PCRE2,
// so only the syntax on which the two agree is accepted.

#ifndef GPT_WORD_PATTERN_H
#define GPT_WORD_PATTERN_H

#include "support/support.h"

typedef struct WordPattern WordPattern;

// With `is_literal`, no character of the source is special.
WordPattern *word_pattern_new(Text source, bool is_literal, Error *error);
void word_pattern_free(WordPattern *pattern);

// Takes text[start, end), which is not empty. Returning false stops the cutting.
typedef bool PieceHandler(void *user, Text text, size_t start, size_t end);

// Hands over, in order, each match and each gap between matches. The text must be valid UTF-8.
bool word_pattern_cut(const WordPattern *pattern, Text text, PieceHandler *handle, void *user,
                      Error *error);

#endif
