// The formats of the weights, and the files that keep them converted.

#include "running.h"

#include <math.h>
#include <stdio.h>

// The reference has its weights rounded in the same way. With q4 we also round the activations to
// 8 bits, and with q8 to 16. Unrounded weights would miss each tolerance several times over.
START_TEST(each_format_gives_the_logits_of_its_rounded_weights)
{
    const float tolerances[FORMAT_COUNT] = {0, 1e-4f, 1e-4f, 5e-3f, 0.3f};
    char name[32];
    snprintf(name, sizeof name, "%s_logits", format_name((Format)_i));
    const float *wanted = expected_logits(name);
    const float *unrounded =
        expected_logits("logits") + (size_t)(TINY_CONTEXT - 2) * TINY_VOCABULARY;
    Session *session = open_session((Format)_i, true, 2);
    run_sequence(session, 2, TINY_CONTEXT - 1); // A prefill, and then one step of decoding.
    float error = 0, rounding = 0;
    for (int i = 0; i < 2 * TINY_VOCABULARY; i++) {
        ck_assert(isfinite(logits_at(TINY_CONTEXT - 2)[i]));
        error = fmaxf(error, fabsf(logits_at(TINY_CONTEXT - 2)[i] - wanted[i]));
        rounding = fmaxf(rounding, fabsf(unrounded[i] - wanted[i]));
    }
    ck_assert_float_lt(error, tolerances[_i]);
    ck_assert_float_gt(rounding, 3 * tolerances[_i]);
    close_session(session);
}
END_TEST

// The reference does not round its activations, which moves a logit about as far as rounding the
// weights does. The model's inner width is odd, so the last pair is padded.
START_TEST(pairs_of_bf16_also_round_the_activations)
{
    const float *wanted = expected_logits("bf16_logits");
    Session *session = open_session(FORMAT_BF16_PAIRS, _i, 2);
    run_sequence(session, 2, TINY_CONTEXT - 1);
    float error = 0;
    for (int i = 0; i < 2 * TINY_VOCABULARY; i++) {
        ck_assert(isfinite(logits_at(TINY_CONTEXT - 2)[i]));
        error = fmaxf(error, fabsf(logits_at(TINY_CONTEXT - 2)[i] - wanted[i]));
    }
    ck_assert_float_gt(error, 1e-3f);
    ck_assert_float_lt(error, 0.05f);
    close_session(session);
}
END_TEST

// The weights are mapped from the file that the first session stores, and copied before decoding.
// Only attention's rounding differs, which can move a rounded activation by a level.
START_TEST(the_kernels_for_a_short_prompt_give_the_same_logits)
{
    enum { PROMPT = 5 };
    const float tolerances[FORMAT_COUNT] = {1e-4f, 1e-4f, 1e-4f, 1e-3f, 0.05f, 0.02f};
    Session *whole = open_session((Format)_i, true, 2), quick;
    run_sequence(whole, 2, TINY_CONTEXT);
    close_session(whole);
    ModelOptions options = {model_folder(), (Format)_i, 0, 2, SCHEDULING_BY_HAND, NULL};
    Error error;
    ck_assert_msg(session_open_for(&quick, &options, PURPOSE_SHORT_PROMPT, &error), "%s",
                  error.text);
    for (int count = PROMPT, run_count; count <= PROMPT + 1; count++) {
        ck_assert_int_eq(quick.weights.image.is_mapped, count == PROMPT);
        ck_assert(session_predict(&quick, sequence, count, &run_count, &error));
        for (int i = 0; i < TINY_VOCABULARY; i++)
            ck_assert_float_eq_tol(quick.logits[i], logits_at(count - 1)[i], tolerances[_i]);
        ck_assert_msg(session_complete(&quick, &error), "%s", error.text);
    }
    session_close(&quick);
}
END_TEST

START_TEST(a_block_has_the_size_of_ggufs)
{
    const MatrixShape shape = {64, 32};
    ck_assert_uint_eq(packed_bytes(FORMAT_Q8, shape), (size_t)64 * 34);
    ck_assert_uint_eq(packed_bytes(FORMAT_Q4, shape), (size_t)64 * 18);
}
END_TEST

typedef struct Loaded {
    bool was_cached, was_stored;
    uint64_t sum;
} Loaded;

static Loaded load(const char *cache) {
    Config config;
    Weights weights = {0};
    Error error;
    ck_assert_msg(config_load(&config, model_folder(), &error) &&
                      weights_load(&weights, &config, model_folder(), FORMAT_F16, cache, 1, &error),
                  "%s", error.text);
    Loaded loaded = {weights.was_cached, !*weights.cache_problem.text, 0};
    for (size_t i = 0; i < weights.image.size; i++)
        loaded.sum = loaded.sum * 31 + (unsigned char)weights.image.bytes[i];
    weights_free(&weights);
    return loaded;
}

START_TEST(weights_are_converted_once_and_again_after_any_change)
{
    const char *cache = model_file("cache/weights");
    Loaded first = load(cache), second = load(cache);
    ck_assert(!first.was_cached && first.was_stored && second.was_cached);
    ck_assert_uint_eq(second.sum, first.sum);

    char *path = image_path(cache, model_folder(), "f16");
    Text whole = read_whole_file(path);
    write_whole_file(path, text_slice(whole, 0, whole.length - 1));
    free(path);
    Loaded repaired = load(cache);
    ck_assert(!repaired.was_cached && repaired.sum == first.sum && load(cache).was_cached);

    TensorList list = tiny_tensors();
    find_tensor(list, "transformer.ln_f.bias")->data =
        find_tensor(list, "transformer.ln_f.weight")->data;
    write_tensors("model.safetensors", list, 0);
    Loaded changed = load(cache);
    ck_assert(!changed.was_cached && changed.sum != first.sum);
}
END_TEST

START_TEST(a_cache_that_cannot_be_written_costs_only_the_conversion)
{
    Loaded loaded = load(model_file("config.json/weights"));
    ck_assert(!loaded.was_stored);
    ck_assert_uint_eq(loaded.sum, load(NULL).sum);
}
END_TEST

void add_tests(TCase *tests) {
    use_tiny_model(tests);
    tcase_add_loop_test(tests, each_format_gives_the_logits_of_its_rounded_weights, FORMAT_F16,
                        FORMAT_Q4 + 1);
    tcase_add_loop_test(tests, pairs_of_bf16_also_round_the_activations, 0, 2);
    tcase_add_loop_test(tests, the_kernels_for_a_short_prompt_give_the_same_logits, 0,
                        FORMAT_COUNT);
    tcase_add_test(tests, a_block_has_the_size_of_ggufs);
    tcase_add_test(tests, weights_are_converted_once_and_again_after_any_change);
    tcase_add_test(tests, a_cache_that_cannot_be_written_costs_only_the_conversion);
}
