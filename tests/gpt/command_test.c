// The gpt program, as a user runs it.

#include "fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char program[] = BIN_DIR "/gpt";

#define RUN(...) run_program((const char *[]){program, __VA_ARGS__, NULL})
#define RUN_TINY(prompt, ...) RUN("--model", model_folder(), "--prompt", prompt, __VA_ARGS__)

static const char *reference_prompt(void) {
    return json_string_value(expected("prompt"));
}

static void assert_success(Outcome outcome) {
    ck_assert_msg(outcome.status == 0, "status %d: %s", outcome.status, outcome.messages);
}

static void assert_failure(Outcome outcome, int status, const char *message) {
    assert_contains(outcome.messages, message);
    ck_assert_int_eq(outcome.status, status);
    ck_assert_uint_eq(outcome.output.length, 0);
}

static bool same_text(Text a, Text b) {
    return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

static const char *const modes[] = {"--threads=1", "--threads=3", "--no-kv-cache", "--unscheduled",
                                    "--auto"};

START_TEST(greedy_text_equals_the_reference_until_the_context_is_full)
{
    Outcome outcome = RUN_TINY(reference_prompt(), "--temperature", "0", modes[_i]);
    assert_success(outcome);
    json_t *text = expected("greedy_text");
    ck_assert(same_text(outcome.output, (Text){json_string_value(text), json_string_length(text)}));
    const char *reported[] = {"context of 29 tokens is full", "load: ", "compile: ", "tokens/s"};
    for (size_t i = 0; i < COUNT_OF(reported); i++)
        assert_contains(outcome.messages, reported[i]);
}
END_TEST

START_TEST(an_end_token_stops_the_text)
{
    json_t *changes = json_pack("{sO}", "eos_token_id", json_array_get(expected("greedy_ids"), 0));
    if (_i == 0)
        change_json("config.json", changes);
    else
        json_dump_file(changes, model_file("generation_config.json"), 0);
    json_decref(changes);
    Outcome outcome = RUN_TINY(reference_prompt(), "--temperature", "0");
    assert_success(outcome);
    ck_assert_uint_eq(outcome.output.length, 0);
}
END_TEST

START_TEST(a_seed_repeats_the_text)
{
    Outcome first = RUN_TINY("The", "--tokens", "12", "--top-p", "0.9", "--seed", "5");
    assert_success(first);
    assert_contains(first.messages, "decode: 11 tokens");
    assert_contains(first.messages, "seed: 5\n");
    ck_assert(
        same_text(RUN_TINY("The", "--tokens=12", "--top-p=0.9", "--seed=5").output, first.output));
    ck_assert(
        !same_text(RUN_TINY("The", "--tokens=12", "--top-p=0.9", "--seed=6").output, first.output));
}
END_TEST

START_TEST(logits_are_written_as_npy)
{
    const char *path = model_file("logits.npy");
    Outcome outcome = RUN_TINY(reference_prompt(), "--tokens", "0", "--logits", path);
    assert_success(outcome);
    ck_assert_uint_eq(outcome.output.length, 0);

    int rows = (int)json_integer_value(expected("prompt_length"));
    char header[80];
    snprintf(header, sizeof header,
             "{'descr': '<f4', 'fortran_order': False, 'shape': (%d, 523), }  ", rows);
    Text file = read_whole_file(path);
    ck_assert_uint_eq(file.length, 128 + (size_t)rows * TINY_VOCABULARY * sizeof(float));
    ck_assert_mem_eq(file.bytes, "\x93NUMPY\1\0\x76\0", 10);
    ck_assert_mem_eq(file.bytes + 10, header, strlen(header));
    ck_assert_int_eq(file.bytes[127], '\n');
    // The reference sequence begins with the prompt.
    assert_logits_near((const float *)(file.bytes + 128), expected_logits("logits"), rows);

    assert_failure(RUN_TINY("The", "--logits", model_file("no/folder.npy")), 1, "cannot write");
}
END_TEST

START_TEST(a_prompt_may_fill_the_context_but_not_exceed_it)
{
    char prompt[TINY_CONTEXT + 2] = "";
    memset(prompt, 'Z', TINY_CONTEXT); // No merge involves this letter.
    Outcome full = RUN_TINY(prompt, "--temperature", "0");
    assert_success(full);
    ck_assert_uint_gt(full.output.length, 0);
    assert_contains(full.messages, "context of 29 tokens is full");
    ck_assert(same_text(RUN_TINY(prompt, "--temperature=0", "--tokens=1").output, full.output));

    prompt[TINY_CONTEXT] = 'Z';
    assert_failure(RUN_TINY(prompt, "--tokens=1"), 1,
                   "gpt: the prompt has 30 tokens, but the model's context holds only 29\n");
}
END_TEST

START_TEST(an_empty_prompt_begins_a_text)
{
    Outcome outcome = RUN_TINY("", "--seed=1");
    assert_success(outcome);
    ck_assert(same_text(outcome.output, RUN_TINY("<|endoftext|>", "--seed=1").output));
    change_json_text("config.json", "{\"bos_token_id\": null}");
    assert_failure(RUN_TINY("", "--seed=1"), 1, "the prompt is empty");
}
END_TEST

static void write_text(const char *name, const char *text) {
    write_whole_file(model_file(name), (Text){text, strlen(text)});
}

// Each turn adds three tokens of 'Z', and one that is generated.
START_TEST(later_turns_run_only_their_own_tokens)
{
    write_text("stdin", "ZZZ\r\n\nZZZ\nZZZ");
    const char *turns[] = {program,      "--model",         model_folder(), "--interactive",
                           "--tokens=1", "--temperature=0", NULL,           NULL};
    Outcome cached = run_program(turns);
    assert_success(cached);
    assert_contains(cached.messages, "prefill: 4 tokens");
    ck_assert(!strstr(cached.messages, "prefill: 7 tokens"));
    turns[6] = "--no-kv-cache";
    Outcome uncached = run_program(turns);
    assert_contains(uncached.messages, "prefill: 11 tokens");
    ck_assert(same_text(cached.output, uncached.output));
}
END_TEST

START_TEST(a_turn_that_does_not_fit_spares_the_others)
{
    write_text("stdin", "ZZZZZZZZZZ\nZZ\n");
    Outcome outcome = RUN("--model", model_folder(), "--interactive", "--tokens=1", "--context=8");
    ck_assert_int_eq(outcome.status, 1);
    assert_contains(outcome.messages, "the prompt has 10 tokens");
    assert_contains(outcome.messages, "prefill: 2 tokens");
}
END_TEST

START_TEST(a_chat_goes_through_the_template_and_forgets_old_turns)
{
    assert_failure(RUN_TINY("Z", "--chat"), 1, "chat_template");
    write_text("tokenizer_config.json",
               "{\"chat_template\": \"{% for m in messages %}{{ m.content }}<a>{% endfor %}\"}");
    Outcome chat = RUN_TINY("ZZ", "--system=Z", "--temperature=0", "--tokens=4");
    assert_success(chat);
    ck_assert(
        same_text(chat.output, RUN_TINY("Z<a>ZZ<a>", "--temperature=0", "--tokens=4").output));

    write_text("stdin", "ZZZZZZZZZZ\nZZZZZZZZZZ\nZZZZZZZZZZ\n");
    chat = RUN("--model", model_folder(), "--chat", "--interactive", "--tokens=1", "--seed=1");
    assert_success(chat);
    assert_contains(chat.messages, "forgot the 2 oldest messages");
}
END_TEST

START_TEST(perplexity_is_that_of_the_reference_logits)
{
    int length = (int)json_integer_value(expected("prompt_length"));
    double loss = 0;
    for (int t = 0; t + 1 < length; t++) {
        const float *row = expected_logits("logits") + (size_t)t * TINY_VOCABULARY;
        double total = 0;
        for (int v = 0; v < TINY_VOCABULARY; v++)
            total += exp((double)row[v]);
        loss += log(total) -
                row[json_integer_value(json_array_get(expected("sequence"), (size_t)t + 1))];
    }
    write_text("prose", reference_prompt());
    Outcome outcome = RUN("--model", model_folder(), "--perplexity", model_file("prose"));
    assert_success(outcome);
    ck_assert_double_eq_tol(log(strtod(outcome.output.bytes, NULL)), loss / (length - 1), 1e-4);

    write_text("prose", "ZZZZZZZZZZ");
    outcome = RUN("--model", model_folder(), "--perplexity", model_file("prose"), "--context=4");
    assert_contains(outcome.messages, "scored: 9 tokens");
    write_text("prose", "Z");
    assert_failure(RUN("--model", model_folder(), "--perplexity", model_file("prose")), 1,
                   "fewer than two tokens");
}
END_TEST

static const char *const files[] = {"config.json", "model.safetensors", "tokenizer.json"};

START_TEST(a_truncated_or_missing_file_is_named)
{
    const char *path = model_file(files[_i]);
    Text whole = read_whole_file(path);
    write_whole_file(path, text_slice(whole, 0, whole.length / 2));
    Outcome outcome = RUN_TINY("The", "--tokens=1");
    assert_failure(outcome, 1, path);
    assert_contains(outcome.messages, "truncated");

    ck_assert_int_eq(remove(path), 0);
    outcome = RUN_TINY("The", "--tokens=1");
    assert_failure(outcome, 1, path);
    assert_contains(outcome.messages, "No such file");
}
END_TEST

static const struct {
    const char *argument, *message;
} wrong_usages[] = {
    {"--tokens", "--tokens needs a value"},
    {"--tokens=-1", "--tokens needs an integer from 0 to 2147483647, not '-1'"},
    {"--tokens=3x", "not '3x'"},
    {"--threads=0", "--threads needs an integer from 1"},
    {"--seed=18446744073709551616", "--seed needs an integer"},
    {"--temperature=nan", "--temperature needs a number of 0 or more, not 'nan'"},
    {"--temperature=", "not ''"},
    {"--top-p=1.5", "--top-p needs a number from 0 to 1"},
    {"--weights=q5", "--weights needs f32, f16, bf16, q8 or q4, not 'q5'"},
    {"--perplexity=a", "--perplexity cannot go with --prompt"},
    {"--tokensx", "unknown argument '--tokensx'"},
    {"stray", "unknown argument 'stray'"},
};

START_TEST(wrong_usage_has_status_2)
{
    assert_failure(RUN_TINY("The", wrong_usages[_i].argument), 2, wrong_usages[_i].message);
}
END_TEST

START_TEST(the_model_and_the_prompt_are_required_except_for_help)
{
    assert_failure(RUN("--prompt", "The"), 2, "--model is required");
    assert_failure(RUN("--model", model_folder()), 2, "--prompt is required");
    Outcome help = RUN("--help");
    assert_success(help);
    assert_contains(help.output.bytes, "usage: gpt");
}
END_TEST

#define LITERAL(text) {text, sizeof(text) - 1}

static const struct {
    Text bytes;
    const char *message;
} other_encodings[] = {
    {LITERAL("\xFF\xFEZ\0Z\0"), "not UTF-8 text: byte 1 is 0xFF"}, // UTF-16
    {LITERAL("Z\0Z\0"), "not UTF-8 text: byte 2 is 0x00"},         // the same, without its mark
    {LITERAL("caf\xE9 Z"), "not UTF-8 text: byte 4 is 0xE9"},      // Latin-1
    {LITERAL("ZZ\xE2\x82"), "not UTF-8 text: byte 3 is 0xE2"},     // cut short
};

START_TEST(a_file_that_is_not_utf8_is_refused)
{
    const char *message = other_encodings[_i].message;
    write_whole_file(model_file("stdin"), other_encodings[_i].bytes);
    assert_failure(RUN("--model", model_folder(), "--perplexity", model_file("stdin")), 1, message);
    assert_failure(RUN("--model", model_folder(), "--interactive"), 1, message);
    write_whole_file(model_file("chat_template.jinja"), other_encodings[_i].bytes);
    assert_failure(RUN_TINY("Z", "--chat"), 1, message);
}
END_TEST

START_TEST(an_argument_that_is_not_utf8_is_refused)
{
    assert_failure(RUN_TINY("caf\xE9", "--tokens=1"), 1, "--prompt: not UTF-8 text: byte 4");
    assert_failure(RUN_TINY("Z", "--system=caf\xE9"), 1, "--system: not UTF-8 text: byte 4");
}
END_TEST

START_TEST(a_line_loses_only_its_byte_order_mark_and_its_end)
{
    write_text("stdin", "\xEF\xBB\xBFZZ\rZZ\r\n");
    Outcome outcome = RUN("--model", model_folder(), "--interactive", "--tokens=1");
    assert_success(outcome);
    assert_contains(outcome.messages, "prefill: 5 tokens");
}
END_TEST

START_TEST(a_refused_turn_of_a_chat_forgets_nothing)
{
    write_text("chat_template.jinja", "{% for m in messages %}{{ m.content }}<a>{% endfor %}");
    const char *chat[] = {program,           "--model",       model_folder(),
                          "--chat",          "--tokens=2",    "--interactive",
                          "--temperature=0", "--no-kv-cache", NULL};
    write_text("stdin", "ZZZZ\nZ\n");
    Outcome plain = run_program(chat);
    assert_success(plain);
    write_text("stdin", "ZZZZ\nZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZ\nZ\n");
    Outcome interrupted = run_program(chat);
    assert_contains(interrupted.messages, "line 2 of the input: the prompt has 31 tokens");
    ck_assert(same_text(interrupted.output, plain.output));
    ck_assert_ptr_null(strstr(interrupted.messages, "prefill: 2 tokens"));
}
END_TEST

START_TEST(the_generation_config_gives_the_defaults_of_flags)
{
    Text usual = RUN_TINY("The", "--seed=1", "--tokens=9").output;
    Text asked =
        RUN_TINY("The", "--seed=1", "--tokens=9", "--temperature=3", "--top-k=0", "--top-p=0.9")
            .output;
    ck_assert(!same_text(usual, asked));

    write_text("generation_config.json",
               "{\"temperature\": 3.0, \"top_k\": 0, \"top_p\": 0.9, \"max_new_tokens\": 9}");
    ck_assert(same_text(RUN_TINY("The", "--seed=1").output, usual));
    change_json_text("generation_config.json", "{\"do_sample\": true}");
    ck_assert(same_text(RUN_TINY("The", "--seed=1").output, asked));
    ck_assert(same_text(
        RUN_TINY("The", "--seed=1", "--temperature=0.8", "--top-k=50", "--top-p=1").output, usual));
}
END_TEST

START_TEST(other_ways_to_choose_tokens_are_refused_only_when_they_would_act)
{
    change_json_text("config.json", "{\"num_beams\": 4}");
    assert_failure(RUN_TINY("The", "--tokens=1"), 1, "/config.json: \"num_beams\" is 4");
    write_text("generation_config.json", "{\"repetition_penalty\": 1.0, \"min_length\": 0,"
                                         " \"do_sample\": true, \"min_p\": 0.5}");
    assert_success(RUN_TINY("The", "--tokens=1", "--temperature=0"));
    assert_failure(RUN_TINY("The", "--tokens=1"), 1,
                   "generation_config.json: \"min_p\" is 0.5, but that is not supported; remove it "
                   "to generate without it\n");
    write_text("generation_config.json", "{\"repetition_penalty\": 1.25}");
    assert_failure(RUN_TINY("The", "--temperature=0"), 1, "\"repetition_penalty\" is 1.25");
    assert_success(RUN_TINY("The", "--tokens=0"));
    write_text("generation_config.json", "{\"forced_eos_token_id\": 0}");
    assert_failure(RUN_TINY("The", "--tokens=1"), 1, "\"forced_eos_token_id\" is 0");
}
END_TEST

START_TEST(a_perplexity_that_is_not_finite_is_an_error)
{
    TensorList list = tiny_tensors();
    float gains[42];
    for (size_t i = 0; i < COUNT_OF(gains); i++)
        gains[i] = 3e38F;
    find_tensor(list, "transformer.ln_f.weight")->data = gains;
    write_tensors("model.safetensors", list, 0);
    write_text("prose", "ZZZ");
    assert_failure(RUN("--model", model_folder(), "--perplexity", model_file("prose")), 1,
                   "the logits are not finite");
}
END_TEST

void add_tests(TCase *tests) {
    use_tiny_model(tests);
    tcase_add_loop_test(tests, greedy_text_equals_the_reference_until_the_context_is_full, 0,
                        COUNT_OF(modes));
    tcase_add_loop_test(tests, an_end_token_stops_the_text, 0, 2);
    tcase_add_test(tests, a_seed_repeats_the_text);
    tcase_add_test(tests, logits_are_written_as_npy);
    tcase_add_test(tests, a_prompt_may_fill_the_context_but_not_exceed_it);
    tcase_add_test(tests, an_empty_prompt_begins_a_text);
    tcase_add_test(tests, later_turns_run_only_their_own_tokens);
    tcase_add_test(tests, a_turn_that_does_not_fit_spares_the_others);
    tcase_add_test(tests, a_chat_goes_through_the_template_and_forgets_old_turns);
    tcase_add_test(tests, perplexity_is_that_of_the_reference_logits);
    tcase_add_loop_test(tests, a_truncated_or_missing_file_is_named, 0, COUNT_OF(files));
    tcase_add_loop_test(tests, wrong_usage_has_status_2, 0, COUNT_OF(wrong_usages));
    tcase_add_test(tests, the_model_and_the_prompt_are_required_except_for_help);
    tcase_add_loop_test(tests, a_file_that_is_not_utf8_is_refused, 0, COUNT_OF(other_encodings));
    tcase_add_test(tests, an_argument_that_is_not_utf8_is_refused);
    tcase_add_test(tests, a_line_loses_only_its_byte_order_mark_and_its_end);
    tcase_add_test(tests, a_refused_turn_of_a_chat_forgets_nothing);
    tcase_add_test(tests, the_generation_config_gives_the_defaults_of_flags);
    tcase_add_test(tests, other_ways_to_choose_tokens_are_refused_only_when_they_would_act);
    tcase_add_test(tests, a_perplexity_that_is_not_finite_is_an_error);
}
