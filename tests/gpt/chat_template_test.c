#include "chat/chat_template.h"
#include "fixture.h"
#include "support/text_buffer.h"

#include <stdlib.h>
#include <time.h>

enum { REFERENCE_CASES = 10, MAX_MESSAGES = 4 };

static const ChatMessage greeting[] = {{"user", "Hi \xFF"}, {"assistant", "Hello"}};

static void write_config(const char *text) {
    write_whole_file(model_file("tokenizer_config.json"), text_of(text));
}

static void write_template(const char *text) {
    write_whole_file(model_file("chat_template.jinja"), text_of(text));
}

static char *render(const ChatMessage *messages, size_t count, bool prompt, Error *error) {
    ChatTemplate *chat = chat_template_load(model_folder(), error);
    char *text = chat ? chat_template_render(chat, messages, count, prompt, error) : NULL;
    chat_template_free(chat);
    return text;
}

static void assert_renders(const ChatMessage *messages, size_t count, bool prompt,
                           const char *wanted) {
    Error error;
    char *text = render(messages, count, prompt, &error);
    ck_assert_msg(text, "%s", error.text);
    ck_assert_str_eq(text, wanted);
    free(text);
}

static void assert_refused(const char *message) {
    Error error;
    ck_assert_ptr_null(render(greeting, COUNT_OF(greeting), true, &error));
    assert_contains(error.text, message);
}

START_TEST(texts_equal_the_reference)
{
    Error error;
    json_t *root = read_json_file(SOURCE_DIR "/tests/gpt/data/chats.json", &error);
    ck_assert_uint_eq(json_array_size(json_object_get(root, "cases")), REFERENCE_CASES);
    const json_t *reference = json_array_get(json_object_get(root, "cases"), (size_t)_i);
    json_dump_file(json_object_get(reference, "config"), model_file("tokenizer_config.json"), 0);

    const json_t *texts = json_object_get(reference, "texts");
    ck_assert_uint_gt(json_array_size(texts), 0);
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const json_t *turns = json_array_get(json_object_get(root, "conversations"), i / 2);
        ChatMessage messages[MAX_MESSAGES];
        ck_assert_uint_le(json_array_size(turns), MAX_MESSAGES);
        for (size_t k = 0; k < json_array_size(turns); k++)
            json_unpack(json_array_get(turns, k), "{ss ss}", "role", &messages[k].role, "content",
                        &messages[k].content);
        assert_renders(messages, json_array_size(turns), i % 2,
                       json_string_value(json_array_get(texts, i)));
    }
    json_decref(root);
}
END_TEST

START_TEST(the_file_comes_before_the_field)
{
    write_config("{\"bos_token\": {\"content\": \"<s>\"}, \"chat_template\": [{\"name\": \"tools\","
                 " \"template\": \"a\"}, {\"name\": \"default\", \"template\": \"b\"}]}");
    assert_renders(greeting, 1, false, "b");
    write_template("{{ bos_token + messages[0].content }}\n");
    assert_renders(greeting, 1, false, "<s>Hi \xFF");
}
END_TEST

START_TEST(a_missing_or_damaged_template_is_named)
{
    assert_refused("the model has no chat template");
    write_config("{\"chat_template\": null}");
    assert_refused("the model has no chat template");
    write_config("{\"chat_template\": []}");
    assert_refused("tokenizer_config.json: \"chat_template\" is []");
    write_config("{\"eos_token\": 2}");
    assert_refused("\"eos_token\" is 2");
    write_config("{");
    assert_refused("tokenizer_config.json: truncated or invalid JSON");
}
END_TEST

static const struct {
    const char *source, *message;
} refusals[] = {
    {"\n{% macro m() %}", "chat_template.jinja: line 2: the statement 'macro' is not supported"},
    {"\n{{ messages | first }}", "chat template: line 2: the filter 'first' is not supported"},
    {"{{ x is odd }}", "the test 'odd'"},
    {"{{ x.split('a') }}", "the method 'split'"},
    {"{% set n = namespace(a=1) %}", "the function 'namespace'"},
    {"{{ 'a'.strip('a') }}", "the method 'strip' is not supported with these arguments"},
    {"{{ 1 | tojson(4) }}", "the filter 'tojson' is not supported with these arguments"},
    {"{{ 1 | tojson(indent=0) }}", "the indent of 'tojson' must be"},
    {"{{ x | tojson }}", "cannot make JSON of an undefined value"},
    {"{{ [1] | reject('odd') | join }}", "the test 'odd'"},
    {"{% if [] | reject %}{% endif %}", "the filter 'reject' is supported only in a 'for'"},
    {"{% for a, b in messages %}{% endfor %}", "a loop with several variables is not supported"},
    {"{{ strftime_now('%%f %f') }}", "'%f' in the format of strftime_now"},
    {"{{ strftime_now }}", "cannot print a function"},
    {"{{ '\\u00e9' }}", "the escape '\\u'"},
    {"{{ 2 * 3 }}", "the syntax at '* 3 }}'"},
    {"{{ 1 < 2 < 3 }}", "the syntax at '< 3 }}'"},
    {"{{ 1.5 }}", "the syntax at '1.5 }}'"},
    {"{% for m in messages if m %}", "the syntax at 'if m %}'"},
    {"{% for m in messages %}{% else %}{% endfor %}", "the syntax at 'else"},
    {"{% if true %}", "the template ends where it needs 'endif'"},
    {"{{ 'a", "the template ends where it needs '''"},
    {"{# a", "the template ends where it needs '#}'"},
    {"{% endif %}", "'endif' belongs to no block"},
    {"\n\n{{ raise_exception('No ' + 'way') }}", "chat template: line 3: No way"},
    {"{{ 'a' + pad_token }}", "cannot add a string and an undefined value"},
    {"{{ messages }}", "cannot print a list"},
    {"{{ messages[5].role }}", "cannot index an undefined value with a string"},
    {"{% for c in 'ab' %}{% endfor %}", "cannot loop over a string"},
    {"{% for m in messages %}{{ loop.revindex }}{% endfor %}", "'loop.revindex' is not supported"},
    {"{{ 1 % 0 }}", "division by zero"},
    {"{{ 2147483647 + 1 }}", "beyond 32 bits"},
};

START_TEST(the_rest_is_refused_by_name)
{
    write_template(refusals[_i].source);
    assert_refused(refusals[_i].message);
}
END_TEST

// The source is `start`, and then `count` times `opening`, and as many times `closing`.
static const struct {
    const char *start, *opening, *closing;
    int count;
    const char *message;
} excesses[] = {
    {"{{ ", "(", "", 50000, "nesting is deeper than 100"},
    {"{{ ", "not ", "", 50000, "nesting is deeper than 100"},
    {"{{ 1", "+1", "", 50000, "nesting is deeper than 100"},
    {"", "{% if 1 %}", "", 20000, "nesting is deeper than 100"},
    {"{% if 0 %}", "{% elif 0 %}", "", 20000, "nesting is deeper than 100"},
    {"", "{% for m in messages %}", "{% endfor %}", 60, "too much time or memory"},
    {"{% set s = 'ab' %}", "{% set s = s + s %}", "", 60, "too much time or memory"},
    {"{{ ", "f(a=", "", 50000, "nesting is deeper than 100"},
    {"{% set s = '\"' %}", "{% set s = s | tojson %}", "", 60, "too much time or memory"},
    {"{% set s = 'a' %}", "{% set s = [s, s] | join(s) %}", "", 60, "too much time or memory"},
    {"", "text", "", 70000, "at most 262144 bytes"},
};

START_TEST(depth_time_and_memory_are_bounded)
{
    TextBuffer source = {0};
    buffer_append(&source, text_of(excesses[_i].start));
    for (int i = 0, count = excesses[_i].count; i < 2 * count; i++)
        buffer_append(&source, text_of(i < count ? excesses[_i].opening : excesses[_i].closing));
    write_template(source.bytes);
    free(source.bytes);
    assert_refused(excesses[_i].message);
}
END_TEST

START_TEST(special_tokens_come_from_where_transformers_looks)
{
    write_template("{{ bos_token }} {{ eos_token }} {{ unk_token }} {{ image_token }}");
    assert_renders(greeting, 1, false, "<|endoftext|> <|endoftext|> <|endoftext|> ");
    write_config("{\"eos_token\": \"E\", \"unk_token\": null, \"image_token\": \"I\","
                 " \"model_max_length\": 1000000000000000019884624838656}");
    write_whole_file(model_file("special_tokens_map.json"),
                     text_of("{\"bos_token\": {\"content\": \"B\"}}"));
    assert_renders(greeting, 1, false, "B E  I");
    write_config("{\"bos_token\": \"C\", \"added_tokens_decoder\": {},"
                 " \"tokenizer_class\": \"TokenizersBackend\"}");
    assert_renders(greeting, 1, false, "C   ");
}
END_TEST

static void write_today(char text[32]) {
    time_t seconds = time(NULL);
    ck_assert_uint_gt(strftime(text, 32, "%d %b %Y", localtime(&seconds)), 0);
}

START_TEST(a_template_can_ask_for_the_date)
{
    write_template("{{ strftime_now('%d %b %Y') if strftime_now is defined else 'unknown' }}");
    char before[32], after[32]; // Midnight may pass.
    Error error;
    write_today(before);
    char *text = render(greeting, 1, false, &error);
    write_today(after);
    ck_assert_msg(text, "%s", error.text);
    ck_assert_str_eq(text, strcmp(text, before) == 0 ? before : after);
    free(text);
}
END_TEST

void add_tests(TCase *tests) {
    use_tiny_model(tests);
    tcase_add_loop_test(tests, texts_equal_the_reference, 0, REFERENCE_CASES);
    tcase_add_test(tests, the_file_comes_before_the_field);
    tcase_add_test(tests, a_missing_or_damaged_template_is_named);
    tcase_add_loop_test(tests, the_rest_is_refused_by_name, 0, COUNT_OF(refusals));
    tcase_add_loop_test(tests, depth_time_and_memory_are_bounded, 0, COUNT_OF(excesses));
    tcase_add_test(tests, special_tokens_come_from_where_transformers_looks);
    tcase_add_test(tests, a_template_can_ask_for_the_date);
}
