#include "train/corpus.h"

#include "support/text_buffer.h"
#include "support/utf8.h"

#include <stdlib.h>

enum { MOST_VALIDATED = 32 }; // sequences

// A model should learn the same from a file, whichever system's line ends it has.
static void unify_line_ends(TextBuffer *file) {
    size_t kept = 0;
    for (size_t i = 0; i < file->length; i++) {
        char byte = file->bytes[i];
        if (byte == '\r') {
            i += file->bytes[i + 1] == '\n';
            byte = '\n';
        }
        file->bytes[kept++] = byte;
    }
    file->length = kept;
}

static bool encode_file(const char *path, const Tokenizer *tokenizer, Tokens *tokens,
                        Error *error) {
    TextBuffer file = {0};
    bool ok = buffer_append_file(&file, path, SIZE_MAX, error) &&
              require_text_file(buffer_text(&file), error);
    if (ok) {
        unify_line_ends(&file);
        ok =
            tokenizer_encode(tokenizer, without_byte_order_mark(buffer_text(&file)), tokens, error);
    }
    free(file.bytes);
    return ok;
}

// At least one sequence is held out, if any is.
static bool split(Corpus *corpus, const TrainOptions *options, Error *error) {
    size_t count = corpus->tokens.count, sequence = (size_t)options->context + 1;
    size_t held_out = (size_t)((double)count * options->validation);
    if (options->validation > 0 && held_out < sequence)
        held_out = sequence;
    if (count < sequence)
        return FAIL(error,
                    "it has %zu tokens, but a sequence needs %zu; give a longer text, or a shorter "
                    "--context",
                    count, sequence);
    if (count < held_out + sequence)
        return FAIL(error,
                    "it has %zu tokens, too few for a sequence of %zu once %zu are held out; give "
                    "a longer text, a shorter --context, or --validation 0",
                    count, sequence, held_out);
    corpus->training_count = count - held_out;
    return true;
}

bool corpus_load(Corpus *corpus, const Tokenizer *tokenizer, const TrainOptions *options,
                 Error *error) {
    if (encode_file(options->text_path, tokenizer, &corpus->tokens, error) &&
        split(corpus, options, error))
        return true;
    error_locate(error, options->text_path);
    return false;
}

const int32_t *corpus_training_sequence(const Corpus *corpus, const TrainOptions *options,
                                        uint64_t index) {
    size_t context = (size_t)options->context;
    if (options->is_in_order) {
        size_t whole_sequences = (corpus->training_count - 1) / context;
        return corpus->tokens.ids + index % whole_sequences * context;
    }
    size_t starts = corpus->training_count - context;
    return corpus->tokens.ids + random_bits(options->seed, index) % starts;
}

static size_t held_out_sequences(const Corpus *corpus, const TrainOptions *options) {
    size_t held_out = corpus->tokens.count - corpus->training_count;
    return held_out ? (held_out - 1) / (size_t)options->context : 0;
}

int corpus_validation_count(const Corpus *corpus, const TrainOptions *options) {
    size_t count = held_out_sequences(corpus, options);
    return count < MOST_VALIDATED ? (int)count : MOST_VALIDATED;
}

const int32_t *corpus_validation_sequence(const Corpus *corpus, const TrainOptions *options,
                                          int index) {
    size_t all = held_out_sequences(corpus, options);
    size_t chosen = all > MOST_VALIDATED ? (size_t)index * all / MOST_VALIDATED : (size_t)index;
    return corpus->tokens.ids + corpus->training_count + chosen * (size_t)options->context;
}
