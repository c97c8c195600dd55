#include "weights/config_fields.h"

#include <math.h>

// What transformers assumes for a field that the file leaves out.
static const Config defaults = {
    .family = FAMILY_LLAMA,
    .vocabulary = 32000,
    .positions = 2048,
    .layers = 32,
    .width = 4096,
    .heads = 32,
    .inner_width = 11008,
    .epsilon = 1e-6,
    .activation = ACTIVATION_SILU,
    .rope = {.theta = 10000, .slowdown = 1},
    .scale_by_head_width = true,
    .begin_token = 1,
    .end_tokens = {2},
    .end_token_count = 1,
};

static bool read_sizes(Config *config, const json_t *root, Error *error) {
    if (!read_size(root, "vocab_size", &config->vocabulary, error) ||
        !read_size(root, "max_position_embeddings", &config->positions, error) ||
        !read_size(root, "num_hidden_layers", &config->layers, error) ||
        !read_size(root, "hidden_size", &config->width, error) ||
        !read_size(root, "intermediate_size", &config->inner_width, error) ||
        !read_size(root, "num_attention_heads", &config->heads, error))
        return false;
    config->key_heads = config->heads;
    config->head_width = config->width / config->heads;
    if (!read_size(root, "num_key_value_heads", &config->key_heads, error) ||
        !read_size(root, "head_dim", &config->head_width, error))
        return false;
    if (config->heads % config->key_heads != 0)
        return FAIL(
            error, "\"num_attention_heads\" (%d) is not a multiple of \"num_key_value_heads\" (%d)",
            config->heads, config->key_heads);
    if (config->head_width == 0 || config->head_width % 2 != 0 ||
        (int64_t)config->heads * config->head_width > 1 << 24)
        return FAIL(error,
                    "\"head_dim\" is %d, but it must be even, and the heads at most 16777216 wide",
                    config->head_width);
    return true;
}

static bool require_whole_rotation(const json_t *object, Error *error) {
    const json_t *part = optional_field(object, "partial_rotary_factor");
    return !part || json_number_value(part) == 1 ||
           REFUSE_FIELD(error, "partial_rotary_factor", part, "only 1 is supported");
}

static bool read_required(const json_t *object, const char *key, double *number, Error *error) {
    return optional_field(object, key)
               ? read_number(object, key, true, number, error)
               : REFUSE_FIELD(error, key, NULL, "this kind of RoPE needs it");
}

// Older files have "rope_scaling", with the theta beside it; newer ones have "rope_parameters".
static bool read_rope(Rope *rope, int positions, const json_t *root, Error *error) {
    const char *key = is_in_use(root, "rope_scaling") ? "rope_scaling" : "rope_parameters";
    const json_t *fields = optional_field(root, key);
    if (fields && !json_is_object(fields))
        return REFUSE_FIELD(error, key, fields, "it must be an object");
    if (!read_number(root, "rope_theta", true, &rope->theta, error) ||
        !read_number(fields, "rope_theta", true, &rope->theta, error) ||
        !require_whole_rotation(root, error) || !require_whole_rotation(fields, error) ||
        !require_unused(root, "rope_interleaved", error) ||
        !require_unused(fields, "full_attention", error)) // parameters for one type of layer
        return false;

    key = optional_field(fields, "rope_type") ? "rope_type" : "type";
    const json_t *type = optional_field(fields, key);
    if (!type || is_string(type, "default"))
        return true;
    if (is_string(type, "linear"))
        return read_required(fields, "factor", &rope->slowdown, error);
    if (!is_string(type, "llama3"))
        return REFUSE_FIELD(error, key, type, "only default, linear and llama3 are supported");
    const char *trained = "original_max_position_embeddings";
    rope->trained_context = positions;
    return read_required(fields, "factor", &rope->slowdown, error) &&
           read_number(fields, trained, true, &rope->trained_context, error) &&
           read_number(root, trained, true, &rope->trained_context, error) &&
           read_required(fields, "low_freq_factor", &rope->low_turns, error) &&
           read_required(fields, "high_freq_factor", &rope->high_turns, error) &&
           (rope->high_turns > rope->low_turns ||
            FAIL(error, "\"high_freq_factor\" must be above \"low_freq_factor\""));
}

// "pretraining_tp" is not read: it only changes the order of sums.
bool read_llama_config(Config *config, const json_t *root, Error *error) {
    *config = defaults;
    return read_sizes(config, root, error) &&
           read_rope(&config->rope, config->positions, root, error) &&
           read_number(root, "rms_norm_eps", false, &config->epsilon, error) &&
           read_activation(root, "hidden_act", &config->activation, error) &&
           read_flag(root, "attention_bias", &config->attention_bias, error) &&
           read_flag(root, "mlp_bias", &config->mlp_bias, error);
}

double config_rope_frequency(const Config *config, int i) {
    const Rope *rope = &config->rope;
    double frequency = pow(rope->theta, -2.0 * i / config->head_width), kept = 0;
    if (rope->trained_context > 0) {
        double turns = rope->trained_context * frequency / (2 * M_PI);
        kept = fmin(fmax((turns - rope->low_turns) / (rope->high_turns - rope->low_turns), 0), 1);
    }
    return frequency * (kept + (1 - kept) / rope->slowdown);
}
