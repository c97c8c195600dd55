// A tokenizer's class can override the steps that tokenizer.json lists.

#ifndef GPT_TOKENIZER_CLASS_H
#define GPT_TOKENIZER_CLASS_H

#include "support/json.h"

// The class that AutoTokenizer would make.
typedef enum TokenizerClass { CLASS_GENERIC, CLASS_GPT2, CLASS_LLAMA } TokenizerClass;

// In both of these, `fields` is the contents of tokenizer_config.json.

// Refuses any other class.
bool find_tokenizer_class(TokenizerClass *found, const json_t *fields, const char *folder,
                          Error *error);
// Changes `description`, the contents of tokenizer.json, as the class and its settings demand. A
// message is about one of the fields.
bool apply_tokenizer_class(json_t *description, TokenizerClass tokenizer_class,
                           const json_t *fields, Error *error);

#endif
