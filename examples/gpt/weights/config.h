// config.json. Every field that affects the arithmetic is honoured or refused by name.

#ifndef GPT_CONFIG_H
#define GPT_CONFIG_H

#include "support/support.h"

typedef enum Family {
    FAMILY_GPT2,  // learnt positions, layer norm, and an MLP of two layers
    FAMILY_LLAMA, // rotary positions, RMS norm, and a gated MLP
} Family;

typedef enum Activation {
    ACTIVATION_GELU_TANH, // GPT-2's own approximation
    ACTIVATION_GELU_ERF,
    ACTIVATION_RELU,
    ACTIVATION_SILU,
} Activation;

// Llama 3 slows only the long waves: those of which fewer than `high_turns` fit in the context
// that it was trained with, and fully those of which fewer than `low_turns` do.
typedef struct Rope {
    double theta, slowdown;
    double trained_context, low_turns, high_turns; // 0 if all are slowed alike
} Rope;

enum { MAX_END_TOKENS = 16, NO_TOKEN = -1 };

typedef struct Config {
    Family family;
    int vocabulary, layers;
    int positions; // that the model knows
    int context;   // those that the cache has room for
    int width;     // of the residual stream
    int heads, key_heads, head_width;
    int inner_width; // between the layers of the MLP
    double epsilon;  // of the norms
    Activation activation;
    Rope rope;
    bool attention_bias, mlp_bias;
    bool scale_by_head_width, scale_by_layer; // of attention scores
    bool tied;                                // whether the embedding may serve as output matrix
    int32_t begin_token;                      // or NO_TOKEN
    int32_t end_tokens[MAX_END_TOKENS];
    int end_token_count;
} Config;

// The context is all the positions. The tokens that generation_config.json names come before those
// of config.json.
bool config_load(Config *config, const char *folder, Error *error);

bool config_is_end_token(const Config *config, int32_t id);

// What the attention scores of a layer are multiplied by.
double config_attention_scale(const Config *config, int layer);
// In radians for each position, of the pair of elements i and i + head_width / 2.
double config_rope_frequency(const Config *config, int i);

#endif
