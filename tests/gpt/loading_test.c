// config.json and the checkpoint: what is accepted, and how the rest is refused.

#include "fixture.h"
#include "weights/weights.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LITERAL(text) ((Text){text, sizeof(text) - 1})

static void assert_refused(const char *message) {
    Config config;
    Weights weights = {0};
    Error error;
    ck_assert(!config_load(&config, model_folder(), &error) ||
              !weights_load(&weights, &config, model_folder(), FORMAT_F32, NULL, 1, &error));
    weights_free(&weights);
    assert_contains(error.text, model_folder());
    assert_contains(error.text, message);
}

static Config load_config(const char *text) {
    write_whole_file(model_file("config.json"), (Text){text, strlen(text)});
    Config config;
    Error error;
    ck_assert_msg(config_load(&config, model_folder(), &error), "%s", error.text);
    return config;
}

START_TEST(absent_fields_take_the_defaults_of_transformers)
{
    Config config = load_config("{\"hidden_size\": 1200, \"n_inner\": null}");
    ck_assert_int_eq(config.vocabulary, 50257);
    ck_assert_int_eq(config.head_width, 100);
    ck_assert_int_eq(config.inner_width, 4800);
    ck_assert_double_eq_tol(config_attention_scale(&config, 5), 0.1, 1e-15);
    ck_assert(config.tied && config_is_end_token(&config, 50256));
}
END_TEST

START_TEST(there_may_be_several_end_tokens_or_none)
{
    Config config = load_config("{\"eos_token_id\": [3, 5]}");
    ck_assert(config_is_end_token(&config, 3) && config_is_end_token(&config, 5));
    ck_assert(!config_is_end_token(&config, 50256));
    config = load_config("{\"eos_token_id\": null, \"bos_token_id\": null}");
    ck_assert(!config_is_end_token(&config, 50256));
    ck_assert_int_eq(config.begin_token, NO_TOKEN);
}
END_TEST

static const struct {
    const char *changes, *message;
} bad_configs[] = {
    {"{\"model_type\": \"mamba\"}", "config.json: \"model_type\" is \"mamba\", but only"},
    {"{\"activation_function\": \"mish\"}", "\"activation_function\" is \"mish\""},
    {"{\"add_cross_attention\": true}", "\"add_cross_attention\" is true"},
    {"{\"quantization_config\": {\"bits\": 4}}", "\"quantization_config\""},
    {"{\"pruned_heads\": {\"0\": [1]}}", "\"pruned_heads\""},
    {"{\"is_causal\": false}", "\"is_causal\" is false, but only true is supported"},
    {"{\"sliding_window\": 8}", "\"sliding_window\" is 8"},
    {"{\"attention_chunk_size\": 8}", "\"attention_chunk_size\" is 8"},
    {"{\"layer_types\": [\"full_attention\", \"sliding_attention\"]}", "\"layer_types\" is"},
    {"{\"per_layer_config\": {\"1\": {\"n_inner\": 8}}}", "\"per_layer_config\" is"},
    {"{\"transformers_weights\": \"other.safetensors\"}", "\"transformers_weights\" is"},
    {"{\"n_head\": 0}", "\"n_head\" is 0, but it must be an integer from 1"},
    {"{\"n_embd\": \"42\"}", "\"n_embd\" is \"42\""},
    {"{\"n_layer\": 4294967298}", "\"n_layer\" is 4294967298"},
    {"{\"n_head\": 5}", "\"n_embd\" (42) is not a multiple of \"n_head\" (5)"},
    {"{\"layer_norm_epsilon\": -1}", "\"layer_norm_epsilon\" is -1"},
    {"{\"scale_attn_weights\": \"no\"}", "it must be true or false"},
    {"{\"eos_token_id\": [\"x\"]}", "\"eos_token_id\" is \"x\""},
    // These disagree with the checkpoint.
    {"{\"n_embd\": 48}", "model.safetensors: tensor transformer.wte.weight has shape [523, 42], "
                         "but config.json calls for [523, 48]"},
    {"{\"vocab_size\": 522}", "calls for [522, 42]"},
    {"{\"n_positions\": 30}", "wpe.weight has shape [29, 42]"},
    {"{\"n_inner\": null}", "c_fc.weight has shape [42, 75], but config.json calls for [42, 168]"},
    {"{\"n_layer\": 3}", "tensor h.2.ln_1.weight is missing"},
    {"{\"n_layer\": 1}", "it holds tensor h.1.ln_1.weight, but \"n_layer\" in config.json is 1"},
    {"{\"tie_word_embeddings\": false}", "tensor lm_head.weight is missing"},
};

START_TEST(a_bad_or_mismatched_config_is_refused)
{
    change_json_text("config.json", bad_configs[_i].changes);
    assert_refused(bad_configs[_i].message);
}
END_TEST

START_TEST(a_config_that_is_not_an_object_is_refused)
{
    write_whole_file(model_file("config.json"), LITERAL("[]"));
    assert_refused("expected a JSON object");
    write_whole_file(model_file("config.json"), LITERAL("{\"n_head\":\n 3"));
    assert_refused("truncated or invalid JSON at line 2");
}
END_TEST

#define ENTRY(name, shape, offsets) \
    "\"" name "\": {\"dtype\": \"F32\", \"shape\": " shape ", \"data_offsets\": " offsets "}"

// Each is followed by 8 bytes of data.
static const struct {
    const char *header, *message;
} bad_headers[] = {
    {"[]", "its header is not a JSON object"},
    {"{\"a\": ", "its header is not a JSON object: "},
    {"{" ENTRY("a", "[1]", "[0, 4]") "," ENTRY("a", "[1]", "[4, 8]") "}", "duplicate"},
    {"{\"a\": 1}", "a: \"dtype\" is missing"},
    {"{" ENTRY("a", "[3]", "[0, 8]") "}", "a: its shape needs 12 bytes, but its offsets span 8"},
    {"{" ENTRY("a", "[-2]", "[0, 8]") "}", "\"shape\" is [-2]"},
    {"{" ENTRY("a", "[4611686018427387906]", "[0, 8]") "}", "\"shape\" is"},
    {"{" ENTRY("a", "[1, 1, 1, 1, 1, 1, 1, 1, 2]", "[0, 8]") "}", "at most 8 extents"},
    {"{" ENTRY("a", "[2]", "[8, 0]") "}", "\"data_offsets\" is [8, 0]"},
    {"{" ENTRY("a", "[2]", "[-4, 4]") "}", "\"data_offsets\" is [-4, 4]"},
    {"{" ENTRY("a", "[2]", "[4, 12]") "}", "truncated: this tensor ends 4 bytes after it"},
    {"{" ENTRY("a", "[2]", "[0, 8]") "," ENTRY("b", "[1]", "[4, 8]") "}", "b: its offsets overlap"},
    {"{" ENTRY("a", "[1]", "[0, 4]") "}", "its last 4 bytes belong to no tensor"},
};

START_TEST(a_damaged_header_is_refused)
{
    write_safetensors("model.safetensors", bad_headers[_i].header, 0, LITERAL("12345678"));
    assert_refused(bad_headers[_i].message);
}
END_TEST

START_TEST(a_truncated_checkpoint_is_refused)
{
    const char *path = model_file("model.safetensors");
    Text whole = read_whole_file(path);
    size_t lengths[] = {0, 7, 8, 100, whole.length / 2, whole.length - 1};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        write_whole_file(path, text_slice(whole, 0, lengths[i]));
        assert_refused("truncated");
    }
}
END_TEST

START_TEST(other_kinds_of_file_are_named)
{
    const char *path = model_file("model.safetensors");
    write_whole_file(path, LITERAL("version https://git-lfs.github.com/spec/v1\n"));
    assert_refused("Git LFS pointer");
    write_whole_file(path, LITERAL("<!DOCTYPE html>"));
    assert_refused("not a safetensors file");
}
END_TEST

START_TEST(other_types_of_weight_are_refused)
{
    TensorList list = tiny_tensors();
    Tensor *bias = find_tensor(list, "transformer.ln_f.bias");
    bias->type = "I16";
    bias->bytes /= 2;
    write_tensors("model.safetensors", list, 0);
    assert_refused("tensor transformer.ln_f.bias is I16, but only F32, F16 and BF16 are supported");
}
END_TEST

START_TEST(data_starts_right_after_the_header)
{
    const float values[] = {1.5f, -2};
    write_safetensors("odd", "{\"a\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]}}", 5,
                      (Text){(const char *)values, sizeof values});
    ck_assert_int_eq(read_whole_file(model_file("odd")).bytes[0], 61);
    Safetensors set = {0};
    Error error;
    ck_assert_msg(safetensors_add_file(&set, model_file("odd"), &error), "%s", error.text);
    ck_assert_mem_eq(safetensors_find(&set, "a")->data, values, sizeof values);
    safetensors_close(&set);
}
END_TEST

START_TEST(a_bad_index_of_shards_is_refused)
{
    const char *index = model_file("model.safetensors.index.json");
    ck_assert_int_eq(rename(model_file("model.safetensors"), model_file("shard")), 0);
    write_whole_file(index, LITERAL("{}"));
    assert_refused("\"weight_map\" is missing");
    write_whole_file(index, LITERAL("{\"weight_map\": {\"a\": \"../shard\"}}"));
    assert_refused("it must name a file in the same folder");
    write_whole_file(index, LITERAL("{\"weight_map\": {\"a\": \"lost\"}}"));
    assert_refused("lost: No such file");
    write_whole_file(index, LITERAL("{\"weight_map\": {\"a\": \"shard\"}}"));
    assert_refused("that file does not hold it");
    write_tensors("copy", tiny_tensors(), 0);
    write_whole_file(index, LITERAL("{\"weight_map\": {\"transformer.wte.weight\": \"shard\","
                                    " \"transformer.wpe.weight\": \"copy\"}}"));
    assert_refused("two of its files hold tensor transformer.");
}
END_TEST

START_TEST(an_adapter_is_refused)
{
    write_whole_file(model_file("adapter_config.json"), LITERAL("{}"));
    assert_refused("adapter_config.json: adapters are not supported");
}
END_TEST

// Makes the tensor zero, but for its last weight, which gets these bits.
static void write_one_weight(const char *name, const char *type, uint32_t bits) {
    TensorList list = tiny_tensors();
    Tensor *tensor = find_tensor(list, name);
    size_t size = strcmp(type, "F32") == 0 ? 4 : 2;
    tensor->type = type;
    tensor->bytes = tensor->bytes / sizeof(float) * size;
    char *data = allocate(tensor->bytes, 1);
    memcpy(data + tensor->bytes - size, &bits, size);
    tensor->data = data;
    write_tensors("model.safetensors", list, 1);
    free(data);
}

static bool load_as(Format format, Error *error) {
    Config config;
    Weights weights;
    ck_assert(config_load(&config, model_folder(), error));
    bool ok = weights_load(&weights, &config, model_folder(), format, NULL, 1, error);
    weights_free(&weights);
    return ok;
}

#define MATRIX "transformer.h.1.mlp.c_fc.weight"

static const struct {
    const char *name, *type;
    uint32_t bits;
    const char *message;
} damaged_weights[] = {
    {MATRIX, "F32", 0x7FC00000, "tensor " MATRIX " holds a NaN, so the checkpoint is damaged"},
    {MATRIX, "F32", 0xFF800000, "tensor " MATRIX " holds an infinity"},
    {MATRIX, "F16", 0xFC01, "tensor " MATRIX " holds a NaN"},
    {MATRIX, "F16", 0x7C00, "tensor " MATRIX " holds an infinity"},
    {MATRIX, "BF16", 0xFFC0, "tensor " MATRIX " holds a NaN"},
    {"transformer.ln_f.bias", "BF16", 0x7F80, "tensor transformer.ln_f.bias holds an infinity"},
    {"transformer.wpe.weight", "F32", 0xFFFFFFFF, "tensor transformer.wpe.weight holds a NaN"},
};

START_TEST(a_weight_that_is_not_finite_is_refused_in_every_format)
{
    write_one_weight(damaged_weights[_i].name, damaged_weights[_i].type, damaged_weights[_i].bits);
    for (Format format = 0; format < FORMAT_COUNT; format++) {
        Error error;
        ck_assert(!load_as(format, &error));
        assert_contains(error.text, damaged_weights[_i].message);
    }
}
END_TEST

START_TEST(a_weight_that_the_format_cannot_hold_is_refused)
{
    Error error;
    write_one_weight(MATRIX, "F16", 0x7BFF); // the largest f16
    ck_assert_msg(load_as(FORMAT_F16, &error), "%s", error.text);

    write_one_weight(MATRIX, "F32", 0xCB189680); // -1e7
    ck_assert_msg(load_as(FORMAT_BF16, &error), "%s", error.text);
    ck_assert(!load_as(FORMAT_Q8, &error) && !load_as(FORMAT_Q4, &error));
    ck_assert(!load_as(FORMAT_F16, &error));
    assert_contains(error.text,
                    "tensor " MATRIX " holds a weight of magnitude 1e+07, but f16 holds "
                    "at most 65504; use --weights f32");
}
END_TEST

START_TEST(the_tokens_of_the_generation_config_come_first)
{
    const char *path = model_file("generation_config.json");
    write_whole_file(path, LITERAL("{\"eos_token_id\": 7, \"bos_token_id\": 8}"));
    Config config = load_config("{\"eos_token_id\": [3, 5]}");
    ck_assert(config_is_end_token(&config, 7) && config.begin_token == 8);
    ck_assert(!config_is_end_token(&config, 3) && !config_is_end_token(&config, 5));
    write_whole_file(path, LITERAL("{\"eos_token_id\": null}"));
    config = load_config("{\"eos_token_id\": 3}");
    ck_assert(config_is_end_token(&config, 3));

    write_whole_file(path, LITERAL("{\"eos_token_id\": \"x\"}"));
    assert_refused("generation_config.json: \"eos_token_id\" is \"x\"");
    ck_assert(remove(path) == 0 && symlink("lost", path) == 0);
    assert_refused("generation_config.json: No such file");
}
END_TEST

START_TEST(an_integer_beyond_64_bits_is_valid_json)
{
    Config config =
        load_config("{\"max_length\": 1000000000000000019884624838656, \"n_layer\": 7}");
    ck_assert_int_eq(config.layers, 7);
    config = load_config(
        "{\"a\": \"\\\"\", \"max_length\": Infinity, \"n_layer\": 5}"); // as Python writes it
    ck_assert_int_eq(config.layers, 5);
    write_whole_file(model_file("config.json"), LITERAL("{\"n_layer\": 18446744073709551618}"));
    assert_refused("\"n_layer\" is 1.84467440737096e19");
}
END_TEST

void add_tests(TCase *tests) {
    use_tiny_model(tests);
    tcase_add_test(tests, absent_fields_take_the_defaults_of_transformers);
    tcase_add_test(tests, there_may_be_several_end_tokens_or_none);
    tcase_add_loop_test(tests, a_bad_or_mismatched_config_is_refused, 0, COUNT_OF(bad_configs));
    tcase_add_test(tests, a_config_that_is_not_an_object_is_refused);
    tcase_add_loop_test(tests, a_damaged_header_is_refused, 0, COUNT_OF(bad_headers));
    tcase_add_test(tests, a_truncated_checkpoint_is_refused);
    tcase_add_test(tests, other_kinds_of_file_are_named);
    tcase_add_test(tests, other_types_of_weight_are_refused);
    tcase_add_test(tests, data_starts_right_after_the_header);
    tcase_add_test(tests, a_bad_index_of_shards_is_refused);
    tcase_add_test(tests, an_adapter_is_refused);
    tcase_add_loop_test(tests, a_weight_that_is_not_finite_is_refused_in_every_format, 0,
                        COUNT_OF(damaged_weights));
    tcase_add_test(tests, a_weight_that_the_format_cannot_hold_is_refused);
    tcase_add_test(tests, the_tokens_of_the_generation_config_come_first);
    tcase_add_test(tests, an_integer_beyond_64_bits_is_valid_json);
}
