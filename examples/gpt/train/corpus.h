// The tokens of the text, and the sequences that are taken from them.
//
// A sequence is `context` tokens and one more, the target of the last. Which ones a step takes
// depends only on the options and its number, so a run can go on from any step.

#ifndef GPT_CORPUS_H
#define GPT_CORPUS_H

#include "tokenizer/tokenizer.h"
#include "train/train_options.h"

// It starts zeroed; free `tokens.ids` when done.
typedef struct Corpus {
    Tokens tokens;
    size_t training_count; // the tokens after these are held out for validation
} Corpus;

bool corpus_load(Corpus *corpus, const Tokenizer *tokenizer, const TrainOptions *options,
                 Error *error);

// `index` counts the sequences of the whole run.
const int32_t *corpus_training_sequence(const Corpus *corpus, const TrainOptions *options,
                                        uint64_t index);

// They are spread over the held-out tokens, and do not overlap. There may be none.
int corpus_validation_count(const Corpus *corpus, const TrainOptions *options);
const int32_t *corpus_validation_sequence(const Corpus *corpus, const TrainOptions *options,
                                          int index);

#endif
