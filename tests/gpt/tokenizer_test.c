#include "fixture.h"
#include "support/text_buffer.h"
#include "support/utf8.h"
#include "tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>

static Tokenizer *load(void) {
    Error error;
    Tokenizer *tokenizer = tokenizer_load(model_folder(), TINY_VOCABULARY, &error);
    ck_assert_msg(tokenizer, "%s", error.text);
    return tokenizer;
}

static Tokens encode(const Tokenizer *tokenizer, Text text) {
    Tokens tokens = {0};
    Error error;
    ck_assert_msg(tokenizer_encode(tokenizer, text, &tokens, &error), "%s", error.text);
    return tokens;
}

// Replaces tokenizer.json with one that has only these tokens and merges.
static Tokenizer *load_small(const char *vocab, const char *merges) {
    char text[512];
    snprintf(
        text, sizeof text,
        "{\"pre_tokenizer\": {\"type\": \"ByteLevel\"}, \"decoder\": {\"type\": \"ByteLevel\"},"
        " \"model\": {\"vocab\": %s, \"merges\": %s}}",
        vocab, merges);
    write_whole_file(model_file("tokenizer.json"), (Text){text, strlen(text)});
    return load();
}

// `pieces` is the text with a bar between each token and the next.
static void assert_pieces(const Tokenizer *tokenizer, const char *text, const char *pieces) {
    Tokens tokens = encode(tokenizer, (Text){text, strlen(text)});
    char shown[128] = "";
    for (size_t i = 0; i < tokens.count; i++) {
        Text piece = tokenizer_token_text(tokenizer, tokens.ids[i]);
        size_t used = strlen(shown);
        snprintf(shown + used, sizeof shown - used, "%s%.*s", i ? "|" : "", (int)piece.length,
                 piece.bytes);
    }
    ck_assert_str_eq(shown, pieces);
    free(tokens.ids);
}

START_TEST(ids_equal_the_reference)
{
    json_t *variant = json_array_get(expected("tokenizer_variants"), (size_t)_i);
    change_json("tokenizer.json", json_object_get(variant, "changes"));
    Tokenizer *tokenizer = load();
    json_t *texts = json_load_file(SOURCE_DIR "/tests/gpt/texts.json", JSON_ALLOW_NUL, NULL);
    json_t *all_ids = json_object_get(variant, "ids");
    ck_assert(json_array_size(texts) > 0 && json_array_size(texts) == json_array_size(all_ids));

    for (size_t i = 0; i < json_array_size(texts); i++) {
        json_t *text = json_array_get(texts, i), *ids = json_array_get(all_ids, i);
        Tokens tokens =
            encode(tokenizer, (Text){json_string_value(text), json_string_length(text)});
        ck_assert_msg(tokens.count == json_array_size(ids), "text %zu has %zu tokens, not %zu", i,
                      tokens.count, json_array_size(ids));
        for (size_t k = 0; k < tokens.count; k++)
            ck_assert_msg(tokens.ids[k] == json_integer_value(json_array_get(ids, k)),
                          "token %zu of text %zu differs", k, i);
        free(tokens.ids);
    }
    json_decref(texts);
    tokenizer_free(tokenizer);
}
END_TEST

START_TEST(any_text_comes_back_unchanged)
{
    enum { LENGTH = 200000 };
    char *text = memset(allocate(LENGTH, 1), 'a', LENGTH);
    uint32_t random = 1;
    for (size_t i = 0; i < LENGTH / 2;) { // Noise, and then one very long word.
        random = random * 1664525 + 1013904223;
        memcpy(text + i, &random, sizeof random);
        Utf8Character character = utf8_decode((Text){text + i, sizeof random});
        memset(text + i + character.length, 'a', sizeof random);
        i += character.status == UTF8_WHOLE ? character.length : 0;
    }
    Tokenizer *tokenizer = load();
    Tokens tokens = encode(tokenizer, (Text){text, LENGTH});
    size_t matched = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        Text piece = tokenizer_token_text(tokenizer, tokens.ids[i]);
        if (piece.length > LENGTH - matched ||
            memcmp(piece.bytes, text + matched, piece.length) != 0)
            ck_abort_msg("the text differs at byte %zu", matched);
        matched += piece.length;
    }
    ck_assert_uint_eq(matched, LENGTH);
    free(tokens.ids);
    free(text);
    tokenizer_free(tokenizer);
}
END_TEST

static const char *const merge_forms[] = {"[\"a b\", \"ab c\"]",
                                          "[[\"a\", \"b\"], [\"ab\", \"c\"]]"};

START_TEST(merges_are_read_in_both_forms)
{
    Tokenizer *tokenizer =
        load_small("{\"a\": 0, \"b\": 1, \"c\": 2, \"ab\": 3, \"abc\": 4}", merge_forms[_i]);
    assert_pieces(tokenizer, "abc", "abc");
    assert_pieces(tokenizer, "cabbc", "c|ab|b|c");
    tokenizer_free(tokenizer);
}
END_TEST

START_TEST(earlier_merges_come_first_and_then_the_leftmost)
{
    Tokenizer *tokenizer = load_small("{\"a\": 0, \"b\": 1, \"ab\": 2, \"aa\": 3, \"bb\": 4}",
                                      "[\"b b\", \"a b\", \"a a\"]");
    assert_pieces(tokenizer, "abb", "a|bb");
    assert_pieces(tokenizer, "aab", "a|ab");
    assert_pieces(tokenizer, "aaa", "aa|a");
    tokenizer_free(tokenizer);
}
END_TEST

static void assert_not_encoded(const Tokenizer *tokenizer, const char *text, const char *message) {
    Tokens tokens = {0};
    Error error;
    ck_assert(!tokenizer_encode(tokenizer, text_of(text), &tokens, &error));
    ck_assert_str_eq(error.text, message);
    free(tokens.ids);
}

START_TEST(text_without_a_token_is_refused)
{
    Tokenizer *tokenizer = load_small("{\"a\": 0, \"aa\": 2}", "[\"a a\"]");
    assert_not_encoded(tokenizer, "a\4a", "the tokenizer has no token for the byte 0x04");
    assert_not_encoded(tokenizer, "a\xFF",
                       "not UTF-8 text: byte 2 is 0xFF; convert it to UTF-8, as iconv can");
    ck_assert_uint_eq(tokenizer_token_text(tokenizer, 1).length, 0);
    tokenizer_free(tokenizer);
}
END_TEST

START_TEST(an_added_token_beyond_the_model_is_refused_when_used)
{
    change_json_text("tokenizer.json", "{\"added_tokens\": [{\"id\": 515, \"content\": \"[P]\"}]}");
    Error error;
    Tokenizer *tokenizer = tokenizer_load(model_folder(), 515, &error);
    ck_assert_msg(tokenizer, "%s", error.text);
    assert_pieces(tokenizer, "P", "P");
    assert_not_encoded(tokenizer, "[P]",
                       "token \"[P]\" has id 515, but \"vocab_size\" in config.json is 515");
    tokenizer_free(tokenizer);
}
END_TEST

START_TEST(truncation_and_padding_are_not_applied)
{
    change_json_text("tokenizer.json",
                     "{\"truncation\": {\"max_length\": 2},"
                     " \"padding\": {\"strategy\": {\"Fixed\": 8}, \"pad_id\": 0}}");
    Tokenizer *tokenizer = load();
    assert_pieces(tokenizer, "ZZZZ", "Z|Z|Z|Z");
    tokenizer_free(tokenizer);
}
END_TEST

START_TEST(a_template_that_adds_nothing_is_accepted)
{
    change_json_text("tokenizer.json", "{\"post_processor\": {\"type\": \"TemplateProcessing\", "
                                       "\"single\": [{\"Sequence\": {\"id\": \"A\"}}]}}");
    Tokenizer *tokenizer = load();
    assert_pieces(tokenizer, "<a>", "<a>");
    tokenizer_free(tokenizer);
}
END_TEST

static const struct {
    const char *changes, *message;
} refusals[] = {
    {"{\"normalizer\": {\"type\": \"NFC\"}}",
     "normalizer: \"type\" is \"NFC\", but only Prepend and Replace are supported"},
    {"{\"normalizer\": {\"type\": \"Replace\", \"pattern\": {\"Regex\": \"a\"}}}",
     "only a String can be replaced"},
    {"{\"normalizer\": {\"type\": \"Prepend\", \"prepend\": \"\"}}", "\"prepend\" is \"\""},
    {"{\"normalizer\": {\"type\": \"Sequence\"}}", "\"normalizers\" is missing"},
    {"{\"pre_tokenizer\": {\"type\": \"Whitespace\"}}",
     "pre_tokenizer: \"type\" is \"Whitespace\""},
    {"{\"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"ab\"}}",
     "it must be one character"},
    {"{\"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"_\"}}",
     "\"prepend_scheme\" is missing"},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"String\": \" \"}, \"behavior\": "
     "\"Removed\"}}",
     "\"behavior\" is \"Removed\""},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {}, \"behavior\": \"Isolated\"}}",
     "a String or a Regex"},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"a|\\\\w+\"}, "
     "\"behavior\": \"Isolated\"}}",
     "the syntax at \"\\w+\""},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"\\\\p{Han}\"}, "
     "\"behavior\": \"Isolated\"}}",
     "the syntax at \"\\p{Han}\""},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"a{1,3}+\"}, "
     "\"behavior\": \"Isolated\"}}",
     "the syntax at \"{1,3}+\""},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"[a&&b]\"}, "
     "\"behavior\": \"Isolated\"}}",
     "the syntax at \"&&b]\""},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"a$\"}, \"behavior\": "
     "\"Isolated\"}}",
     "the syntax at \"$\""},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"(a\"}, \"behavior\": "
     "\"Isolated\"}}",
     "PCRE2 refuses the pattern"},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"a*\"}, \"behavior\": "
     "\"Isolated\"}}",
     "can match the empty text"},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"[a\\\\P{L}]\"}, "
     "\"behavior\": \"Isolated\"}}",
     "the syntax at \"\\P{L}]\""},
    {"{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"\\\\p{Cn}\"}, "
     "\"behavior\": \"Isolated\"}}",
     "the syntax at \"\\p{Cn}\""},
    {"{\"pre_tokenizer\": {\"use_regex\": 1}}", "\"use_regex\" is 1, but it must be true or false"},
    {"{\"post_processor\": {\"type\": \"RobertaProcessing\"}}", "RobertaProcessing"},
    {"{\"post_processor\": {\"type\": \"TemplateProcessing\", \"single\": [{\"SpecialToken\": "
     "{\"id\": \"s\"}}, {\"Sequence\": {\"id\": \"A\"}}]}}",
     "\"special_tokens\" gives no ids"},
    {"{\"post_processor\": {\"type\": \"TemplateProcessing\", \"single\": [{\"Sequence\": {\"id\": "
     "\"A\"}}, {\"Sequence\": {\"id\": \"A\"}}]}}",
     "it must hold the text once"},
    {"{\"post_processor\": {\"type\": \"TemplateProcessing\", \"single\": [{\"SpecialToken\": "
     "{\"id\": \"s\"}}, {\"Sequence\": {\"id\": \"A\"}}], \"special_tokens\": {\"s\": {\"ids\": "
     "[523]}}}}",
     "adds id 523, which is no token"},
    {"{\"decoder\": null}", "\"decoder\" is null"},
    {"{\"decoder\": {\"type\": \"Sequence\", \"decoders\": [{\"type\": \"Fuse\"}, {\"type\": "
     "\"ByteFallback\"}]}}",
     "in that order"},
    {"{\"decoder\": {\"type\": \"Sequence\", \"decoders\": [{\"type\": \"Strip\"}]}}",
     "only after Fuse"},
    {"{\"decoder\": {\"type\": \"Sequence\", \"decoders\": [{\"type\": \"Fuse\"}, {\"type\": "
     "\"Strip\", \"start\": 1, \"stop\": 1}]}}",
     "\"stop\" is 1"},
    {"{\"decoder\": {\"type\": \"WordPiece\"}}", "WordPiece"},
    {"{\"added_tokens\": [{\"id\": 1}]}", "added_tokens: \"content\" is missing"},
    {"{\"added_tokens\": [{\"id\": 1, \"content\": \"x\", \"lstrip\": true}]}", "\"lstrip\""},
    {"{\"added_tokens\": [{\"id\": 1, \"content\": \"x\", \"rstrip\": true}]}", "\"rstrip\""},
    {"{\"added_tokens\": [{\"id\": 1, \"content\": \"x\", \"single_word\": true}]}", "single_word"},
    {"{\"model\": 3}", "\"model\" is 3"},
    {"{\"model\": {\"type\": \"Unigram\"}}", "\"model.type\" is \"Unigram\""},
    {"{\"model\": {\"dropout\": 0.5}}", "\"dropout\" is 0.5"},
    {"{\"model\": {\"end_of_word_suffix\": \"</w>\"}}", "\"end_of_word_suffix\""},
    {"{\"model\": {\"continuing_subword_prefix\": \"##\"}}", "\"continuing_subword_prefix\""},
    {"{\"model\": {\"unk_token\": \"<unk>\"}}", "\"unk_token\" is \"<unk>\""},
    {"{\"model\": {\"vocab\": []}}", "\"vocab\" is []"},
    {"{\"model\": {\"vocab\": {\"new\": -1}}}", "\"new\" is -1"},
    {"{\"model\": {\"vocab\": {\"zzz\": 0}}}", "gives id 0 to two tokens"},
    {"{\"model\": {\"vocab\": {\"zzz\": 523}}}", "\"vocab_size\" in config.json is 523"},
    {"{\"model\": {\"merges\": null}}", "\"merges\" is null"},
    {"{\"model\": {\"merges\": [\"a a\", \"aa\"]}}", "\"merges[1]\" is \"aa\""},
    {"{\"model\": {\"merges\": [\"a a a\"]}}", "\"merges[0]\""},
    {"{\"model\": {\"merges\": [[\"a\", \"a\", \"a\"]]}}", "\"merges[0]\""},
    {"{\"model\": {\"merges\": [[\"a\", 1]]}}", "\"merges[0]\""},
    {"{\"model\": {\"merges\": [7]}}", "\"merges[0]\""},
    {"{\"model\": {\"merges\": [\"Z Z\"]}}", "\"merges[0]\""},
};

START_TEST(the_rest_is_refused_by_name)
{
    change_json_text("tokenizer.json", refusals[_i].changes);
    Error error;
    ck_assert_ptr_null(tokenizer_load(model_folder(), TINY_VOCABULARY, &error));
    assert_contains(error.text, "tokenizer.json: ");
    assert_contains(error.text, refusals[_i].message);
}
END_TEST

void add_tests(TCase *tests) {
    enum { TOKENIZER_VARIANTS = 3 };
    use_tiny_model(tests);
    tcase_add_loop_test(tests, ids_equal_the_reference, 0, TOKENIZER_VARIANTS);
    tcase_add_test(tests, any_text_comes_back_unchanged);
    tcase_add_loop_test(tests, merges_are_read_in_both_forms, 0, COUNT_OF(merge_forms));
    tcase_add_test(tests, earlier_merges_come_first_and_then_the_leftmost);
    tcase_add_test(tests, text_without_a_token_is_refused);
    tcase_add_test(tests, truncation_and_padding_are_not_applied);
    tcase_add_test(tests, an_added_token_beyond_the_model_is_refused_when_used);
    tcase_add_test(tests, a_template_that_adds_nothing_is_accepted);
    tcase_add_loop_test(tests, the_rest_is_refused_by_name, 0, COUNT_OF(refusals));
}
