#include "generation_config.h"

#include "weights/config_fields.h"

#include <limits.h>

enum { DEFAULT_TOKENS = 64, DEFAULT_REPLY_TOKENS = 512 };

static const Sampler own_defaults = {.temperature = 0.8, .top_k = 50, .top_p = 1};
static const Sampler transformers_defaults = {.temperature = 1, .top_k = 50, .top_p = 1};

// The fields with which transformers would choose other tokens than gpt does.
static const struct {
    const char *key;
    bool one_is_off; // as for a factor
    bool needs_sampling;
} unsupported[] = {
    {.key = "bad_words_ids"},
    {.key = "begin_suppress_tokens"},
    {.key = "constraints"},
    {.key = "dola_layers"},
    {.key = "encoder_no_repeat_ngram_size"},
    {.key = "encoder_repetition_penalty", .one_is_off = true},
    {.key = "epsilon_cutoff", .needs_sampling = true},
    {.key = "eta_cutoff", .needs_sampling = true},
    {.key = "exponential_decay_length_penalty"},
    {.key = "force_words_ids"},
    {.key = "guidance_scale", .one_is_off = true},
    {.key = "max_time"},
    {.key = "min_length"},
    {.key = "min_new_tokens"},
    {.key = "min_p", .needs_sampling = true},
    {.key = "no_repeat_ngram_size"},
    {.key = "num_beams", .one_is_off = true},
    {.key = "num_return_sequences", .one_is_off = true},
    {.key = "penalty_alpha"},
    {.key = "repetition_penalty", .one_is_off = true},
    {.key = "sequence_bias"},
    {.key = "stop_strings"},
    {.key = "suppress_tokens"},
    {.key = "token_healing"},
    {.key = "top_h", .needs_sampling = true},
    {.key = "typical_p", .one_is_off = true, .needs_sampling = true},
    {.key = "watermarking_config"},
};

static bool refuse(const json_t *root, const char *key, Error *error) {
    return REFUSE_FIELD(error, key, json_object_get(root, key),
                        "that is not supported; remove it to generate without it");
}

static bool require_plain_decoding(const json_t *root, bool is_sampling, Error *error) {
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        const char *key = unsupported[i].key;
        bool is_off =
            !is_in_use(root, key) || (unsupported[i].needs_sampling && !is_sampling) ||
            (unsupported[i].one_is_off && is_integer_in(json_object_get(root, key), 1, 1));
        if (!is_off)
            return refuse(root, key, error);
    }
    const char *const forced_ids[] = {"forced_bos_token_id", "forced_eos_token_id"}; // 0 is an id
    for (size_t i = 0; i < COUNT_OF(forced_ids); i++)
        if (optional_field(root, forced_ids[i]))
            return refuse(root, forced_ids[i], error);
    return true;
}

static bool read_sampler(Sampler *sampler, const json_t *root, Error *error) {
    *sampler = transformers_defaults;
    const json_t *top_k = optional_field(root, "top_k");
    if (top_k && !is_integer_in(top_k, 0, INT_MAX))
        return REFUSE_FIELD(error, "top_k", top_k, "it must be an integer that is not negative");
    if (top_k)
        sampler->top_k = (int)json_integer_value(top_k);
    return read_number(root, "temperature", false, &sampler->temperature, error) &&
           read_number(root, "top_p", false, &sampler->top_p, error) &&
           (sampler->top_p <= 1 ||
            REFUSE_FIELD(error, "top_p", json_object_get(root, "top_p"), "it must be at most 1"));
}

// As in transformers, the settings for sampling count only with "do_sample".
static bool apply(Generator *generator, const json_t *root, bool is_chat, Error *error) {
    bool do_sample = false;
    Sampler defaults = own_defaults, *sampler = &generator->sampler;
    int most_tokens = is_chat ? DEFAULT_REPLY_TOKENS : DEFAULT_TOKENS;
    if (!read_flag(root, "do_sample", &do_sample, error) ||
        (do_sample && !read_sampler(&defaults, root, error)) ||
        !read_size(root, "max_new_tokens", &most_tokens, error))
        return false;
    if (generator->most_tokens == NOT_CHOSEN)
        generator->most_tokens = most_tokens;
    if (sampler->temperature == NOT_CHOSEN)
        sampler->temperature = defaults.temperature;
    if (sampler->top_k == NOT_CHOSEN)
        sampler->top_k = defaults.top_k;
    if (sampler->top_p == NOT_CHOSEN)
        sampler->top_p = defaults.top_p;
    return generator->most_tokens == 0 ||
           require_plain_decoding(root, do_sample && sampler->temperature > 0, error);
}

bool generation_config_apply(Generator *generator, const char *folder, bool is_chat, Error *error) {
    const char *name =
        has_file(folder, "generation_config.json") ? "generation_config.json" : "config.json";
    json_t *root = read_optional_json(folder, name, error);
    bool ok = root && (apply(generator, root, is_chat, error) || fail_in_file(error, folder, name));
    json_decref(root);
    return ok;
}
