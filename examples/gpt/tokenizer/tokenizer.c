// Text is cut at its added tokens, what lies between them is normalized and cut into words, and
// each word is byte-pair encoded.

#include "tokenizer/tokenizer.h"

#include "support/utf8.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/byte_level.h"
#include "tokenizer/post_processor.h"
#include "tokenizer/pre_tokenizer.h"
#include "tokenizer/token_decoder.h"
#include "tokenizer/tokenizer_config.h"

#include <stdlib.h>

// The reference cuts out the added tokens that are not "normalized" before it looks for the rest.
typedef enum Pass { PASS_RAW_TOKENS, PASS_NORMALIZED_TOKENS, PASS_WORDS } Pass;

// Token i stands for storage[starts[i], starts[i + 1]).
typedef struct TextTable {
    TextBuffer storage;
    size_t *starts;
} TextTable;

struct Tokenizer {
    int vocabulary;
    AddedTokens added;
    Normalizer normalizer;
    PreTokenizer *pre_tokenizer;
    Bpe *bpe;
    PostProcessor post_processor;
    TokenDecoder decoder;
    TextTable texts, first_texts; // The second is left empty if it would equal the first.
};

// Loading

static bool add_tokens(Tokenizer *tokenizer, const json_t *list, Repeats repeats,
                       const char *source, Error *error) {
    if (added_tokens_add(&tokenizer->added, list, repeats, tokenizer->bpe, &tokenizer->normalizer,
                         error))
        return true;
    error_locate(error, source);
    return false;
}

static TextTable decode_all(const Tokenizer *tokenizer, bool is_first) {
    size_t count = (size_t)tokenizer->vocabulary;
    const AddedToken **added = allocate(count, sizeof *added);
    for (size_t i = 0; i < tokenizer->added.count; i++) {
        const AddedToken *token = &tokenizer->added.tokens[i];
        if (token->id < tokenizer->vocabulary)
            added[token->id] = token;
    }

    const TokenDecoder *decoder = &tokenizer->decoder;
    TextTable table = {.starts = allocate(count + 1, sizeof *table.starts)};
    for (int32_t id = 0; id < tokenizer->vocabulary; id++) {
        Text spelling =
            added[id] ? buffer_text(&added[id]->text) : bpe_spelling(tokenizer->bpe, id);
        if (added[id] && decoder->byte_level) // Added tokens are not spelled byte by byte.
            buffer_append(&table.storage, spelling);
        else
            decode_token(decoder, spelling, is_first, &table.storage);
        table.starts[id + 1] = table.storage.length;
    }
    free(added);
    return table;
}

static bool check_special_tokens(const Tokenizer *tokenizer, const Tokens *tokens, Error *error) {
    for (size_t i = 0; i < tokens->count; i++)
        if (tokenizer_token_text(tokenizer, tokens->ids[i]).length == 0)
            return FAIL(error, "\"post_processor\" adds id %d, which is no token of the model",
                        tokens->ids[i]);
    return true;
}

// "truncation" and "padding" are not read. They are left over from the last call before the file
// was saved, and transformers too does neither unless its caller asks.
static bool read_description(Tokenizer *tokenizer, const json_t *root, Error *error) {
    const char *key = "added_tokens";
    const json_t *added = optional_field(root, key);
    return normalizer_read(&tokenizer->normalizer, root, error) &&
           (tokenizer->pre_tokenizer = pre_tokenizer_new(root, error)) &&
           post_processor_read(&tokenizer->post_processor, root, error) &&
           token_decoder_read(&tokenizer->decoder, root, error) &&
           (tokenizer->bpe =
                bpe_new(json_object_get(root, "model"), tokenizer->vocabulary, error)) &&
           (!added || json_is_array(added) ||
            REFUSE_FIELD(error, key, added, "it must be a list")) &&
           add_tokens(tokenizer, added, REPEATS_REPLACE, key, error);
}

static bool read_tokenizer(Tokenizer *tokenizer, json_t *root, const TokenizerConfig *config,
                           const char *folder, Error *error) {
    if (!apply_tokenizer_class(root, config->tokenizer_class, config->fields, error))
        return fail_in_file(error, folder, "tokenizer_config.json");
    if (!read_description(tokenizer, root, error))
        return fail_in_file(error, folder, "tokenizer.json");
    if (!add_tokens(tokenizer, config->declared_tokens, REPEATS_REPLACE, "added_tokens_decoder",
                    error))
        return fail_in_file(error, folder, "tokenizer_config.json");
    if (!add_tokens(tokenizer, config->implied_tokens, REPEATS_ARE_SKIPPED, "special tokens",
                    error)) {
        error_locate(error, folder);
        return false;
    }
    tokenizer->texts = decode_all(tokenizer, false);
    if (token_decoder_changes_first(&tokenizer->decoder))
        tokenizer->first_texts = decode_all(tokenizer, true);
    return (check_special_tokens(tokenizer, &tokenizer->post_processor.before, error) &&
            check_special_tokens(tokenizer, &tokenizer->post_processor.after, error)) ||
           fail_in_file(error, folder, "tokenizer.json");
}

Tokenizer *tokenizer_load(const char *folder, int vocabulary, Error *error) {
    Tokenizer *tokenizer = allocate(1, sizeof *tokenizer);
    tokenizer->vocabulary = vocabulary;
    char *path = join_path(folder, "tokenizer.json");
    json_t *root = read_json_file(path, error);
    if (!root)
        error_locate(error, path);
    TokenizerConfig config = {0};
    if (!root || !tokenizer_config_load(&config, folder, error) ||
        !read_tokenizer(tokenizer, root, &config, folder, error)) {
        tokenizer_free(tokenizer);
        tokenizer = NULL;
    }
    tokenizer_config_free(&config);
    json_decref(root);
    free(path);
    return tokenizer;
}

void tokenizer_free(Tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    added_tokens_free(&tokenizer->added);
    pre_tokenizer_free(tokenizer->pre_tokenizer);
    bpe_free(tokenizer->bpe);
    post_processor_free(&tokenizer->post_processor);
    free(tokenizer->texts.storage.bytes);
    free(tokenizer->texts.starts);
    free(tokenizer->first_texts.storage.bytes);
    free(tokenizer->first_texts.starts);
    free(tokenizer);
}

// Decoding

static Text look_up(const Tokenizer *tokenizer, const TextTable *table, int32_t id) {
    if (id < 0 || id >= tokenizer->vocabulary)
        return text_of("");
    return text_slice(buffer_text(&table->storage), table->starts[id], table->starts[id + 1]);
}

Text tokenizer_token_text(const Tokenizer *tokenizer, int32_t id) {
    return look_up(tokenizer, &tokenizer->texts, id);
}

Text tokenizer_first_token_text(const Tokenizer *tokenizer, int32_t id) {
    const TextTable *table = &tokenizer->first_texts;
    return look_up(tokenizer, table->starts ? table : &tokenizer->texts, id);
}

// Encoding

typedef struct Encoder {
    const Tokenizer *tokenizer;
    Place place; // of the text that comes next
    Tokens *tokens;
    Error *error;
} Encoder;

// The tokenizers library would leave the character out, and the model would see another text.
static bool refuse_character(const Encoder *encoder, Text spelling) {
    if (!encoder->tokenizer->decoder.byte_level)
        return FAIL(encoder->error, "the tokenizer has no token for the character U+%04X",
                    utf8_decode(spelling).code_point);
    TextBuffer bytes = {0};
    append_spelled_bytes(&bytes, spelling);
    error_set(encoder->error, "the tokenizer has no token for the byte 0x%02X",
              (uint8_t)bytes.bytes[0]);
    free(bytes.bytes);
    return false;
}

static bool encode_word(void *user, Text word) {
    const Encoder *encoder = user;
    Text missing;
    return bpe_encode(encoder->tokenizer->bpe, word, encoder->tokens, &missing) ||
           refuse_character(encoder, missing);
}

static bool encode_pass(Encoder *encoder, Pass pass, Text text);

static bool encode_around_added_tokens(Encoder *encoder, Pass pass, Text text) {
    const Tokenizer *tokenizer = encoder->tokenizer;
    size_t start = 0;
    for (size_t at = 0; at < text.length;) {
        const AddedToken *token = added_tokens_match(
            &tokenizer->added, pass == PASS_NORMALIZED_TOKENS, text_slice(text, at, text.length));
        if (!token) {
            at++;
            continue;
        }
        // Tokenizers often gain a padding token that their model never did. Only its use is wrong.
        if (token->id >= tokenizer->vocabulary)
            return FAIL(encoder->error,
                        "token \"%s\" has id %d, but \"vocab_size\" in config.json is %d",
                        token->text.bytes, token->id, tokenizer->vocabulary);
        if (!encode_pass(encoder, pass + 1, text_slice(text, start, at)))
            return false;
        tokens_append(encoder->tokens, token->id);
        encoder->place = PLACE_LATER;
        start = at += token->text.length;
    }
    return encode_pass(encoder, pass + 1, text_slice(text, start, text.length));
}

static bool encode_pass(Encoder *encoder, Pass pass, Text text) {
    const Tokenizer *tokenizer = encoder->tokenizer;
    if (pass == PASS_RAW_TOKENS)
        return encode_around_added_tokens(encoder, pass, text);
    if (pass == PASS_WORDS)
        return pre_tokenize(tokenizer->pre_tokenizer, text, encoder->place, encode_word, encoder,
                            encoder->error);
    TextBuffer normalized = normalize(&tokenizer->normalizer, text, encoder->place);
    bool ok = encode_around_added_tokens(encoder, pass, buffer_text(&normalized));
    free(normalized.bytes);
    return ok;
}

static bool encode(Encoder encoder, Text text) {
    return require_utf8(text, encoder.error) && encode_pass(&encoder, PASS_RAW_TOKENS, text);
}

bool tokenizer_encode_plain(const Tokenizer *tokenizer, Text text, Tokens *tokens, Error *error) {
    return encode((Encoder){tokenizer, PLACE_FIRST, tokens, error}, text);
}

bool tokenizer_encode_continuation(const Tokenizer *tokenizer, Text text, Tokens *tokens,
                                   Error *error) {
    return encode((Encoder){tokenizer, PLACE_CONTINUING, tokens, error}, text);
}

static void append_all(Tokens *tokens, const Tokens *more) {
    for (size_t i = 0; i < more->count; i++)
        tokens_append(tokens, more->ids[i]);
}

bool tokenizer_encode(const Tokenizer *tokenizer, Text text, Tokens *tokens, Error *error) {
    append_all(tokens, &tokenizer->post_processor.before);
    if (!tokenizer_encode_plain(tokenizer, text, tokens, error))
        return false;
    append_all(tokens, &tokenizer->post_processor.after);
    return true;
}
