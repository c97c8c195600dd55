// The tiny models with --target cuda and vulkan, against transformers.

#include "ptxsim/ptxsim.h"
#include "running.h"
#include "support/gpu.h"

#include <math.h>
#include <stdlib.h>

// Tensor cores get 16 bits of each operand, which moves a logit by about 1e-4. Mistaking one form
// of GELU for the other moves it by 1e-3.
static void assert_logits_close(const float *actual, const float *wanted, int rows) {
    for (int i = 0; i < rows * TINY_VOCABULARY; i++)
        if (!(fabsf(actual[i] - wanted[i]) <= 4e-4f))
            ck_abort_msg("logit %d is %.6f, not %.6f", i, actual[i], wanted[i]);
}

// The test gpt/vulkan sets this.
static bool is_vulkan(void) {
    return getenv("SCHED_TEST_VULKAN") != NULL;
}

static Session *open_on_gpu(Format format, int context) {
    return open_session_with(
        (ModelOptions){model_folder(), format, context, 2, .gpu = is_vulkan() ? "vulkan" : "cuda"});
}

START_TEST(gpt2_gives_the_reference_logits_and_losses)
{
    Session *session = open_on_gpu(FORMAT_F32, 0);
    run_sequence(session, 1, TINY_CONTEXT - 1); // A prefill, and then one step of decoding.
    assert_logits_close(logits, expected_logits("logits"), TINY_CONTEXT);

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
        assert_logits_close(
            logits_at((int)json_integer_value(json_array_get(expected("llama_rows"), i))),
            expected_logits("llama_logits") + i * TINY_VOCABULARY, 1);
    close_session(session);
}
END_TEST

static PtxsimCounts counts(void) {
    PtxsimGetCounts *get_counts;
    find_simulator_function("ptxsimGetCounts", (void *)&get_counts);
    PtxsimCounts found;
    get_counts(&found);
    return found;
}

// The steps cross into a second group of keys, over a cache that holds a later part of the text.
START_TEST(decoding_replays_a_graph_for_each_group_of_keys)
{
    enum { FIRST = KEYS_IN_A_GROUP - 2, END = KEYS_IN_A_GROUP + 2, CONTEXT = END + 2 };
    switch_to_llama();
    Session *session = open_on_gpu(FORMAT_F16, CONTEXT);
    Error error;
    ck_assert(forward_run(session->forward, sequence, CONTEXT, 0, CONTEXT - FIRST, logits, &error));
    for (int position = FIRST; position < END; position++) {
        float stepped[TINY_VOCABULARY];
        uint64_t before = is_simulated() && !is_vulkan() ? counts().calls : 0;
        ck_assert_msg(
            forward_run(session->forward, sequence + position, 1, position, 1, stepped, &error),
            "%s", error.text);
        assert_logits_close(stepped, logits_at(position - FIRST), 1);
        if (before && position % 2) // two copies and a launch, each in the context
            ck_assert_uint_eq(counts().calls - before, 11);
    }
    ck_assert(
        !forward_run(session->forward, (int32_t[]){TINY_VOCABULARY}, 1, 0, 1, logits, &error));
    ck_assert_ptr_nonnull(strstr(error.text, "it has no token"));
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
    is_vulkan() ? require_vulkan(false) : use_test_gpu();
    use_tiny_model(tests);
    tcase_add_test(tests, gpt2_gives_the_reference_logits_and_losses);
    if (is_vulkan() && !getenv("SCHED_TEST_EFFORT")) // lavapipe takes seconds to compile a model
        return;
    tcase_add_test(tests, llama_gives_the_reference_logits);
    tcase_add_test(tests, decoding_replays_a_graph_for_each_group_of_keys);
    tcase_add_loop_test(tests, quantized_weights_give_the_logits_of_their_rounded_values, FORMAT_Q8,
                        FORMAT_Q4 + 1);
}
