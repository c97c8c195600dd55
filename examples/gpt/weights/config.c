#include "weights/config_fields.h"

#include <math.h>
#include <stdlib.h>

// What transformers assumes for a field that the file leaves out.
static const Config gpt2_defaults = {
    .vocabulary = 50257,
    .positions = 1024,
    .layers = 12,
    .width = 768,
    .heads = 12,
    .epsilon = 1e-5,
    .activation = ACTIVATION_GELU_TANH,
    .attention_bias = true,
    .mlp_bias = true,
    .scale_by_head_width = true,
    .tied = true,
    .begin_token = 50256,
    .end_tokens = {50256},
    .end_token_count = 1,
};

bool read_size(const json_t *root, const char *key, int *size, Error *error) {
    const json_t *value = optional_field(root, key);
    if (!value)
        return true;
    if (!is_integer_in(value, 1, 16777216))
        return REFUSE_FIELD(error, key, value, "it must be an integer from 1 to 16777216");
    *size = (int)json_integer_value(value);
    return true;
}

static bool read_gpt2_sizes(Config *config, const json_t *root, Error *error) {
    // transformers also accepts its generic names, and lets them win.
    const struct {
        const char *key;
        int *size;
    } fields[] = {
        {"vocab_size", &config->vocabulary},
        {"n_positions", &config->positions},
        {"max_position_embeddings", &config->positions},
        {"n_layer", &config->layers},
        {"num_hidden_layers", &config->layers},
        {"n_embd", &config->width},
        {"hidden_size", &config->width},
        {"n_head", &config->heads},
        {"num_attention_heads", &config->heads},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!read_size(root, fields[i].key, fields[i].size, error))
            return false;
    if (config->width % config->heads != 0)
        return FAIL(error, "\"n_embd\" (%d) is not a multiple of \"n_head\" (%d)", config->width,
                    config->heads);
    config->key_heads = config->heads;
    config->head_width = config->width / config->heads;
    config->inner_width = 4 * config->width;
    return read_size(root, "n_inner", &config->inner_width, error);
}

bool read_number(const json_t *root, const char *key, bool is_positive, double *number,
                 Error *error) {
    const json_t *value = optional_field(root, key);
    if (!value)
        return true;
    if (!json_is_number(value) || json_number_value(value) < 0 ||
        (is_positive && json_number_value(value) == 0))
        return REFUSE_FIELD(error, key, value,
                            is_positive ? "it must be a positive number"
                                        : "it must be a number that is not negative");
    *number = json_number_value(value);
    return true;
}

bool read_activation(const json_t *root, const char *key, Activation *activation, Error *error) {
    static const struct {
        const char *name;
        Activation activation;
    } known[] = {
        {"gelu_new", ACTIVATION_GELU_TANH},
        {"gelu_fast", ACTIVATION_GELU_TANH},
        {"gelu_pytorch_tanh", ACTIVATION_GELU_TANH},
        {"gelu", ACTIVATION_GELU_ERF},
        {"relu", ACTIVATION_RELU},
        {"silu", ACTIVATION_SILU},
        {"swish", ACTIVATION_SILU},
    };

    const json_t *value = optional_field(root, key);
    if (!value)
        return true;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (is_string(value, known[i].name)) {
            *activation = known[i].activation;
            return true;
        }
    }
    return REFUSE_FIELD(error, key, value,
                        "only gelu_new, gelu_fast, gelu_pytorch_tanh, gelu, relu, silu and swish "
                        "are supported");
}

static bool read_token(const json_t *value, const char *key, int32_t *id, Error *error) {
    if (!is_integer_in(value, INT32_MIN, INT32_MAX))
        return REFUSE_FIELD(error, key, value, "it must be a token id");
    *id = (int32_t)json_integer_value(value);
    return true;
}

// Each value may be NULL, which changes nothing, or null: the model has no such token.
static bool read_special_tokens(Config *config, const json_t *begin, const json_t *end,
                                Error *error) {
    if (json_is_null(begin))
        config->begin_token = NO_TOKEN;
    else if (begin && !read_token(begin, "bos_token_id", &config->begin_token, error))
        return false;

    const char *key = "eos_token_id";
    if (!end)
        return true;
    if (!json_is_array(end) && !json_is_null(end)) {
        config->end_token_count = 1;
        return read_token(end, key, &config->end_tokens[0], error);
    }
    if (json_array_size(end) > MAX_END_TOKENS)
        return FAIL(error, "\"%s\" lists more than %d tokens", key, MAX_END_TOKENS);
    config->end_token_count = (int)json_array_size(end);
    for (int i = 0; i < config->end_token_count; i++)
        if (!read_token(json_array_get(end, (size_t)i), key, &config->end_tokens[i], error))
            return false;
    return true;
}

// "reorder_and_upcast_attn" is not read: it only asks for the f32 that is used here anyway.
static bool read_gpt2_config(Config *config, const json_t *root, Error *error) {
    *config = gpt2_defaults;
    return read_gpt2_sizes(config, root, error) &&
           read_number(root, "layer_norm_epsilon", false, &config->epsilon, error) &&
           read_activation(root, "activation_function", &config->activation, error) &&
           read_flag(root, "scale_attn_weights", &config->scale_by_head_width, error) &&
           read_flag(root, "scale_attn_by_inverse_layer_idx", &config->scale_by_layer, error);
}

// transformers reads these fields for any type of model.
static bool require_full_causal_attention(const json_t *root, Error *error) {
    const json_t *is_causal = json_object_get(root, "is_causal");
    if (is_causal && !json_is_true(is_causal))
        return REFUSE_FIELD(error, "is_causal", is_causal, "only true is supported");
    const json_t *types = optional_field(root, "layer_types");
    for (size_t i = 0; i < json_array_size(types); i++)
        if (!is_string(json_array_get(types, i), "full_attention"))
            return REFUSE_FIELD(error, "layer_types", types, "only full_attention is supported");
    return require_unused(root, "sliding_window", error) &&
           require_unused(root, "attention_chunk_size", error) &&
           require_unused(root, "add_cross_attention", error);
}

static bool read_config(Config *config, const json_t *root, Error *error) {
    const json_t *type = optional_field(root, "model_type");
    if (type && !is_string(type, "gpt2") && !is_string(type, "llama"))
        return REFUSE_FIELD(error, "model_type", type, "only \"gpt2\" and \"llama\" are supported");
    return require_full_causal_attention(root, error) &&
           require_unused(root, "pruned_heads", error) &&
           require_unused(root, "per_layer_config", error) &&
           require_unused(root, "quantization_config", error) &&
           require_unused(root, "transformers_weights", error) &&
           (is_string(type, "llama") ? read_llama_config : read_gpt2_config)(config, root, error) &&
           read_flag(root, "tie_word_embeddings", &config->tied, error) &&
           read_special_tokens(config, json_object_get(root, "bos_token_id"),
                               json_object_get(root, "eos_token_id"), error);
}

// A chat model often names the token that ends its turn only in this file.
static bool read_generation_tokens(Config *config, const char *folder, Error *error) {
    const char *name = "generation_config.json";
    json_t *root = read_optional_json(folder, name, error);
    bool ok = root && (read_special_tokens(config, optional_field(root, "bos_token_id"),
                                           optional_field(root, "eos_token_id"), error) ||
                       fail_in_file(error, folder, name));
    json_decref(root);
    return ok;
}

bool config_load(Config *config, const char *folder, Error *error) {
    *config = (Config){0};
    char *path = join_path(folder, "config.json");
    json_t *root = read_json_file(path, error);
    bool ok = root && read_config(config, root, error);
    config->context = config->positions;
    if (!ok)
        error_locate(error, path);
    json_decref(root);
    free(path);
    return ok && read_generation_tokens(config, folder, error);
}

bool config_is_end_token(const Config *config, int32_t id) {
    for (int i = 0; i < config->end_token_count; i++)
        if (config->end_tokens[i] == id)
            return true;
    return false;
}

double config_attention_scale(const Config *config, int layer) {
    double scale = config->scale_by_head_width ? 1 / sqrt(config->head_width) : 1;
    return config->scale_by_layer ? scale / (layer + 1) : scale;
}
