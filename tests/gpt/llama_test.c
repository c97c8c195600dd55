// The tiny Llama against transformers. It has grouped queries, an output matrix of its own, and
// bf16 shards.

#include "running.h"

static void assert_reference_logits(void) {
    json_t *rows = expected("llama_rows");
    const float *wanted = expected_logits("llama_logits");
    for (size_t i = 0; i < json_array_size(rows); i++)
        assert_logits_near(logits_at((int)json_integer_value(json_array_get(rows, i))),
                           wanted + i * TINY_VOCABULARY, 1);
}

START_TEST(prefill_and_decoding_give_the_reference_logits)
{
    Session *session = open_session(_i == 2 ? FORMAT_BF16 : FORMAT_F32, _i > 0, 2);
    const int steps[] = {LLAMA_CONTEXT, 1, 100};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        run_sequence(session, 2, steps[i]);
        assert_reference_logits();
    }
    close_session(session);
}
END_TEST

START_TEST(config_fields_are_honoured)
{
    change_json("config.json", json_array_get(expected("llama_variants"), (size_t)_i));
    Session *session = open_session(FORMAT_F32, true, 2);
    run_sequence(session, 2, LLAMA_CONTEXT - 1);
    assert_logits_near(logits_at(LLAMA_CONTEXT - 1),
                       expected_logits("llama_variant_logits") + (size_t)_i * TINY_VOCABULARY, 1);
    close_session(session);
}
END_TEST

START_TEST(older_files_give_the_rope_fields_other_names)
{
    change_json_text("config.json",
                     "{\"rope_parameters\": null, \"rope_theta\": 100, \"head_dim\": 4,"
                     "\"rope_scaling\": {\"type\": \"linear\", \"factor\": 2}}");
    Config config;
    Error error;
    ck_assert_msg(config_load(&config, model_folder(), &error), "%s", error.text);
    ck_assert_double_eq_tol(config_rope_frequency(&config, 0), 0.5, 1e-15);
    ck_assert_double_eq_tol(config_rope_frequency(&config, 1), 0.05, 1e-15);
}
END_TEST

static const struct {
    const char *changes, *message;
} bad_configs[] = {
    {"{\"rope_parameters\": {\"rope_type\": \"yarn\"}}",
     "\"rope_type\" is \"yarn\", but only default, linear and llama3 are supported"},
    {"{\"rope_parameters\": {\"rope_type\": \"llama3\"}}", "\"factor\""},
    {"{\"rope_parameters\": {\"full_attention\": {\"rope_theta\": 5}}}", "\"full_attention\" is"},
    {"{\"partial_rotary_factor\": 0.5}", "\"partial_rotary_factor\" is 0.5"},
    {"{\"rope_interleaved\": true}", "\"rope_interleaved\" is true"},
    {"{\"sliding_window\": 128}", "\"sliding_window\" is 128"},
    {"{\"num_key_value_heads\": 4}", "is not a multiple of \"num_key_value_heads\" (4)"},
    {"{\"num_key_value_heads\": 3}", "k_proj.weight has shape [20, 54]"},
    {"{\"head_dim\": 9}", "\"head_dim\" is 9, but it must be even"},
    {"{\"num_hidden_layers\": 1}", "\"num_hidden_layers\" in config.json is 1"},
};

START_TEST(what_cannot_be_honoured_is_refused_by_name)
{
    change_json_text("config.json", bad_configs[_i].changes);
    Session session;
    Error error;
    ck_assert(!session_open(&session, &(ModelOptions){model_folder(), .threads = 1}, &error));
    session_close(&session);
    assert_contains(error.text, bad_configs[_i].message);
}
END_TEST

static double trained_context_with(const char *changes) {
    change_json_text("config.json", changes);
    Config config;
    Error error;
    ck_assert_msg(config_load(&config, model_folder(), &error), "%s", error.text);
    return config.rope.trained_context;
}

START_TEST(the_trained_context_is_found_where_transformers_looks)
{
    ck_assert_double_eq(
        trained_context_with(
            "{\"rope_scaling\": {}, \"rope_parameters\": {\"rope_type\": \"llama3\","
            " \"factor\": 8, \"low_freq_factor\": 1, \"high_freq_factor\": 4}}"),
        LLAMA_CONTEXT);
    ck_assert_double_eq(
        trained_context_with("{\"rope_parameters\": {\"original_max_position_embeddings\": 64}}"),
        64);
    ck_assert_double_eq(trained_context_with("{\"original_max_position_embeddings\": 32}"), 32);
}
END_TEST

void add_tests(TCase *tests) {
    enum { CONFIG_VARIANTS = 3 };
    use_tiny_llama(tests);
    tcase_add_loop_test(tests, prefill_and_decoding_give_the_reference_logits, 0, 3);
    tcase_add_loop_test(tests, config_fields_are_honoured, 0, CONFIG_VARIANTS);
    tcase_add_test(tests, older_files_give_the_rope_fields_other_names);
    tcase_add_loop_test(tests, what_cannot_be_honoured_is_refused_by_name, 0,
                        COUNT_OF(bad_configs));
    tcase_add_test(tests, the_trained_context_is_found_where_transformers_looks);
}
