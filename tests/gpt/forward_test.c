// The tiny model's logits against those of transformers, up to the last position.

#include "running.h"

#include <stdio.h>

static void assert_model_gives(const float *wanted) {
    Session *m = open_session(FORMAT_F32, true, 2);
    run_sequence(m, 2, TINY_CONTEXT - 1); // A prefill, and then one step of decoding.
    assert_logits_near(logits, wanted, TINY_CONTEXT);
    close_session(m);
}

START_TEST(any_batching_gives_the_reference_logits)
{
    Session *m = open_session(FORMAT_F32, _i == 1, 2);
    const float *wanted = expected_logits("logits");
    for (int step = 1; step <= TINY_CONTEXT; step++) {
        run_sequence(m, 2, step);
        assert_logits_near(logits, wanted, TINY_CONTEXT);
    }
    close_session(m);
}
END_TEST

START_TEST(the_thread_count_changes_no_bit)
{
    static float alone[TINY_CONTEXT * TINY_VOCABULARY];
    Session *one = open_session(FORMAT_F32, true, 1), *three = open_session(FORMAT_F32, true, 3);
    for (int step = 1; step <= TINY_CONTEXT; step += TINY_CONTEXT - 1) {
        run_sequence(one, 1, step);
        memcpy(alone, logits, sizeof alone);
        run_sequence(three, 3, step);
        ck_assert_mem_eq(logits, alone, sizeof alone);
    }
    close_session(one);
    close_session(three);
}
END_TEST

START_TEST(config_fields_are_honoured)
{
    change_json("config.json", json_array_get(expected("config_variants"), (size_t)_i));
    Session *m = open_session(FORMAT_F32, true, 2);
    Error error;
    ck_assert(forward_run(m->forward, sequence, TINY_CONTEXT, 0, 1, logits, &error));
    assert_logits_near(logits, expected_logits("variant_logits") + (size_t)_i * TINY_VOCABULARY, 1);
    close_session(m);
}
END_TEST

// As in the original release.
START_TEST(names_may_lack_the_prefix_and_data_may_be_unaligned)
{
    TensorList list = tiny_tensors();
    for (size_t i = 0; i < list.count; i++)
        list.tensors[i].name += strlen("transformer.");
    list.tensors[list.count++] = (Tensor){"h.0.attn.bias", "BOOL", 1, {2}, "\1\1", 2};
    write_tensors("model.safetensors", list, 3);
    assert_model_gives(expected_logits("logits"));
}
END_TEST

START_TEST(a_tied_matrix_may_be_stored_twice_or_under_the_other_name)
{
    TensorList list = tiny_tensors();
    Tensor *head = find_tensor(list, "transformer.wte.weight");
    if (_i == 0) {
        list.tensors[list.count] = *head;
        head = &list.tensors[list.count++];
    }
    head->name = "lm_head.weight";
    write_tensors("model.safetensors", list, 0);
    assert_model_gives(expected_logits("logits"));
}
END_TEST

static float *negated(const void *values, size_t count) {
    float *result = memcpy(allocate(count, sizeof *result), values, count * sizeof *result);
    for (size_t i = 0; i < count; i++)
        result[i] = -result[i];
    return result;
}

START_TEST(an_output_matrix_of_its_own_is_used_whether_or_not_the_config_ties_it)
{
    TensorList list = tiny_tensors();
    Tensor head = *find_tensor(list, "transformer.wte.weight");
    float *matrix = negated(head.data, head.bytes / sizeof(float));
    head.name = "lm_head.weight";
    head.data = matrix;
    list.tensors[list.count++] = head;
    write_tensors("model.safetensors", list, 0);
    if (_i)
        change_json_text("config.json", "{\"tie_word_embeddings\": false}");

    float *wanted = negated(expected_logits("logits"), (size_t)TINY_CONTEXT * TINY_VOCABULARY);
    assert_model_gives(wanted);
    free(wanted);
    free(matrix);
}
END_TEST

START_TEST(a_checkpoint_may_be_in_shards)
{
    TensorList list = tiny_tensors();
    size_t half = list.count / 2;
    write_tensors("first", (TensorList){list.tensors, half}, 0);
    write_tensors("second", (TensorList){list.tensors + half, list.count - half}, 0);
    json_t *map = json_object(), *index = json_pack("{so}", "weight_map", map);
    for (size_t i = 0; i < list.count; i++)
        json_object_set_new(map, list.tensors[i].name, json_string(i < half ? "first" : "second"));
    ck_assert_int_eq(json_dump_file(index, model_file("model.safetensors.index.json"), 0), 0);
    json_decref(index);
    ck_assert_int_eq(remove(model_file("model.safetensors")), 0);
    assert_model_gives(expected_logits("logits"));
}
END_TEST

START_TEST(positions_and_tokens_out_of_range_are_refused)
{
    Session *m = open_session(FORMAT_F32, true, 1);
    Error error;
    ck_assert(!forward_run(m->forward, sequence, 1, TINY_CONTEXT, 1, logits, &error));
    ck_assert_str_eq(error.text, "cannot run 1 tokens at position 29 of a context of 29");
    ck_assert(!forward_run(m->forward, sequence, 2, TINY_CONTEXT - 1, 1, logits, &error));
    ck_assert(!forward_run(m->forward, sequence, 1, 0, 2, logits, &error));

    const int32_t unknown[] = {0, 777};
    ck_assert(!forward_run(m->forward, unknown, 2, 0, 1, logits, &error));
    assert_contains(error.text, "777");
    close_session(m);
}
END_TEST

void add_tests(TCase *tests) {
    enum { CONFIG_VARIANTS = 4 };
    use_tiny_model(tests);
    tcase_add_loop_test(tests, any_batching_gives_the_reference_logits, 0, 2);
    tcase_add_test(tests, the_thread_count_changes_no_bit);
    tcase_add_loop_test(tests, config_fields_are_honoured, 0, CONFIG_VARIANTS);
    tcase_add_test(tests, names_may_lack_the_prefix_and_data_may_be_unaligned);
    tcase_add_loop_test(tests, a_tied_matrix_may_be_stored_twice_or_under_the_other_name, 0, 2);
    tcase_add_loop_test(
        tests, an_output_matrix_of_its_own_is_used_whether_or_not_the_config_ties_it, 0, 2);
    tcase_add_test(tests, a_checkpoint_may_be_in_shards);
    tcase_add_test(tests, positions_and_tokens_out_of_range_are_refused);
}
