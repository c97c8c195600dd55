// The tiny models with --target cuda, against transformers.

#include "running.h"
#include "support/gpu.h"

#include <math.h>

static Session *open_on_gpu(Format format, int context) {
    return open_session_with((ModelOptions){model_folder(), format, context, 2, .is_on_gpu = true});
}

START_TEST(gpt2_gives_the_reference_logits_and_losses)
{
    Session *session = open_on_gpu(FORMAT_F32, 0);
    run_sequence(session, 1, TINY_CONTEXT - 1); // A prefill, and then one step of decoding.
    assert_logits_near(logits, expected_logits("logits"), TINY_CONTEXT);

    float loss;
    Error error;
    ck_assert_msg(forward_losses(session->forward, logits, sequence, 1, &loss, &error), "%s",
                  error.text);
    double total = 0;
    for (int v = 0; v < TINY_VOCABULARY; v++)
        total += exp((double)logits[v]);
    ck_assert_double_eq_tol(loss, log(total) - logits[sequence[0]], 1e-4);
    close_session(session);
}
END_TEST

// The last step of decoding merges three groups of keys.
START_TEST(llama_gives_the_reference_logits)
{
    enum { CONTEXT = 257, ROWS = 6 };
    switch_to_llama();
    Session *session = open_on_gpu(FORMAT_BF16, CONTEXT);
    run_sequence(session, 1, CONTEXT - 1);
    for (size_t i = 0; i < ROWS; i++)
        assert_logits_near(
            logits_at((int)json_integer_value(json_array_get(expected("llama_rows"), i))),
            expected_logits("llama_logits") + i * TINY_VOCABULARY, 1);
    close_session(session);
}
END_TEST

START_TEST(quantized_weights_give_the_logits_of_their_rounded_values)
{
    Session *session = open_on_gpu((Format)_i, 0);
    run_sequence(session, 1, TINY_CONTEXT - 1);
    const float *wanted = expected_logits(_i == FORMAT_Q8 ? "q8_logits" : "q4_logits");
    for (int i = 0; i < 2 * TINY_VOCABULARY; i++)
        ck_assert_float_eq_tol(logits_at(TINY_CONTEXT - 2)[i], wanted[i],
                               _i == FORMAT_Q8 ? 5e-3f : 0.3f);
    close_session(session);
}
END_TEST

void add_tests(TCase *tests) {
    use_test_gpu();
    use_tiny_model(tests);
    tcase_add_test(tests, gpt2_gives_the_reference_logits_and_losses);
    tcase_add_test(tests, llama_gives_the_reference_logits);
    tcase_add_loop_test(tests, quantized_weights_give_the_logits_of_their_rounded_values, FORMAT_Q8,
                        FORMAT_COUNT);
}
