// Tokenizers of the Llama family, against what make_tokenizers.py recorded.

#include "fixture.h"
#include "support/text_buffer.h"
#include "tokenizer/byte_level.h"
#include "tokenizer/pre_tokenizer.h"
#include "tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>

#define DATA SOURCE_DIR "/tests/gpt/data"

enum { VARIANTS = 19, VOCABULARY = 520 };

static json_t *read_json(const char *path) {
    Error error;
    json_t *root = read_json_file(path, &error);
    ck_assert_msg(root, "%s: %s", path, error.text);
    return root;
}

static Tokenizer *load(const char *folder) {
    Error error;
    Tokenizer *tokenizer = tokenizer_load(folder, VOCABULARY, &error);
    ck_assert_msg(tokenizer, "%s", error.text);
    return tokenizer;
}

static Tokenizer *load_variant(const json_t *variant) {
    char path[sizeof DATA + 64];
    snprintf(path, sizeof path, DATA "/tokenizers/%s/tokenizer.json",
             json_string_value(json_object_get(variant, "file")));
    write_whole_file(model_file("tokenizer.json"), read_whole_file(path));
    change_json("tokenizer.json", json_object_get(variant, "changes"));
    ck_assert_int_eq(remove(model_file("config.json")), 0);
    json_t *files = json_object_get(variant, "files");
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
        write_whole_file(model_file(json_object_iter_key(at)),
                         string_text(json_object_iter_value(at)));
    return load(model_folder());
}

static void assert_ids(const Tokens *tokens, const json_t *ids, size_t text) {
    ck_assert_msg(tokens->count == json_array_size(ids), "text %zu has %zu tokens, not %zu", text,
                  tokens->count, json_array_size(ids));
    for (size_t i = 0; i < tokens->count; i++)
        ck_assert_msg(tokens->ids[i] == json_integer_value(json_array_get(ids, i)),
                      "token %zu of text %zu differs", i, text);
}

static void assert_decodes_to(const Tokenizer *tokenizer, const Tokens *tokens, Text wanted) {
    TextBuffer text = {0};
    for (size_t i = 0; i < tokens->count; i++)
        buffer_append(&text, i == 0 ? tokenizer_first_token_text(tokenizer, tokens->ids[i])
                                    : tokenizer_token_text(tokenizer, tokens->ids[i]));
    ck_assert_msg(texts_equal(buffer_text(&text), wanted), "\"%s\" is not \"%s\"",
                  buffer_text(&text).bytes, wanted.bytes);
    free(text.bytes);
}

START_TEST(ids_and_texts_equal_the_reference)
{
    json_t *root = read_json(DATA "/tokenizers/expected.json");
    const json_t *texts = json_object_get(root, "texts");
    const json_t *variants = json_object_get(root, "variants");
    ck_assert(json_array_size(texts) > 0 && json_array_size(variants) == VARIANTS);
    const json_t *variant = json_array_get(variants, (size_t)_i);
    Tokenizer *tokenizer = load_variant(variant);

    Error error;
    for (size_t i = 0; i < json_array_size(texts); i++) {
        Text text = string_text(json_array_get(texts, i));
        Tokens tokens = {0};
        ck_assert(tokenizer_encode_plain(tokenizer, text, &tokens, &error));
        assert_ids(&tokens, json_array_get(json_object_get(variant, "plain_ids"), i), i);
        assert_decodes_to(tokenizer, &tokens,
                          string_text(json_array_get(json_object_get(variant, "decoded"), i)));

        const json_t *with_special = json_array_get(json_object_get(variant, "first_ids"), i);
        if (with_special) {
            tokens.count = 0;
            ck_assert(tokenizer_encode(tokenizer, text, &tokens, &error));
            assert_ids(&tokens, with_special, i);
        }
        free(tokens.ids);
    }
    tokenizer_free(tokenizer);
    json_decref(root);
}
END_TEST

START_TEST(a_continuation_gains_no_space)
{
    json_t *root = read_json(DATA "/tokenizers/expected.json");
    Tokenizer *tokenizer =
        load_variant(json_array_get(json_object_get(root, "variants"), (size_t)_i));
    Tokens tokens = {0};
    Error error;
    ck_assert(tokenizer_encode_plain(tokenizer, text_of("mean"), &tokens, &error));
    size_t first = tokens.count;
    ck_assert(tokenizer_encode_continuation(tokenizer, text_of("ing of"), &tokens, &error));
    TextBuffer text = {0};
    for (size_t i = first; i < tokens.count; i++)
        buffer_append(&text, tokenizer_token_text(tokenizer, tokens.ids[i]));
    ck_assert_str_eq(text.bytes, "ing of");
    free(text.bytes);
    free(tokens.ids);
    tokenizer_free(tokenizer);
    json_decref(root);
}
END_TEST

static const struct {
    const char *file, *contents, *message;
} refusals[] = {
    {"tokenizer_config.json", "{\"tokenizer_class\": \"T5Tokenizer\"}",
     "tokenizer_config.json: \"tokenizer_class\" is \"T5Tokenizer\", but only"},
    {"config.json", "{\"tokenizer_class\": \"T5Tokenizer\"}",
     "/config.json: \"tokenizer_class\" is"},
    {"tokenizer_config.json", "{\"split_special_tokens\": true}",
     "\"split_special_tokens\" is true"},
    {"tokenizer_config.json", "{\"add_prefix_space\": 1}", "\"add_prefix_space\" is 1"},
    {"tokenizer_config.json",
     "{\"added_tokens_decoder\": {\"9\": {\"content\": \"<a>\", \"rstrip\": true}}}",
     "tokenizer_config.json: added_tokens_decoder: <a>: \"rstrip\" is true"},
    {"special_tokens_map.json", "{\"mask_token\": {\"content\": \"<m>\", \"lstrip\": true}}",
     "special tokens: <m>: \"lstrip\" is true"},
    {"special_tokens_map.json", "{\"additional_special_tokens\": [3]}",
     "special_tokens_map.json: \"additional_special_tokens\" is 3"},
    {"added_tokens.json", "[", "added_tokens.json: truncated or invalid JSON"},
};

START_TEST(other_settings_are_refused_by_name)
{
    write_whole_file(model_file(refusals[_i].file), text_of(refusals[_i].contents));
    Error error;
    ck_assert_ptr_null(tokenizer_load(model_folder(), TINY_VOCABULARY, &error));
    assert_contains(error.text, refusals[_i].message);
}
END_TEST

static bool show_word(void *shown, Text word) {
    TextBuffer bytes = {0};
    append_spelled_bytes(&bytes, word);
    buffer_append(shown, buffer_text(&bytes));
    buffer_append(shown, text_of("|"));
    free(bytes.bytes);
    return true;
}

// A letter and a digit that came with Unicode 16.
#define LETTER "\U000105C0"
#define DIGIT "\U00010D40"

static const struct {
    const char *path, *words;
} cuts[] = {
    {DATA "/tiny/tokenizer.json", "I|'m| | ok| 12345| a" LETTER "b|" DIGIT "7|!|"},
    {DATA "/tokenizers/llama3/tokenizer.json", "I|'m| | ok| |123|45| a" LETTER "b|" DIGIT "7|!|"},
};

START_TEST(words_are_cut_as_the_file_says)
{
    json_t *root = read_json(cuts[_i].path);
    Error error;
    PreTokenizer *cutter = pre_tokenizer_new(root, &error);
    ck_assert_msg(cutter, "%s", error.text);
    TextBuffer shown = {0};
    ck_assert(pre_tokenize(cutter, text_of("I'm  ok 12345 a" LETTER "b" DIGIT "7!"), PLACE_FIRST,
                           show_word, &shown, &error));
    ck_assert_str_eq(shown.bytes, cuts[_i].words);
    free(shown.bytes);
    pre_tokenizer_free(cutter);
    json_decref(root);
}
END_TEST

void add_tests(TCase *tests) {
    use_tiny_model(tests);
    tcase_add_loop_test(tests, ids_and_texts_equal_the_reference, 0, VARIANTS);
    tcase_add_loop_test(tests, a_continuation_gains_no_space, 0, VARIANTS);
    tcase_add_loop_test(tests, other_settings_are_refused_by_name, 0, COUNT_OF(refusals));
    tcase_add_loop_test(tests, words_are_cut_as_the_file_says, 0, COUNT_OF(cuts));
}
