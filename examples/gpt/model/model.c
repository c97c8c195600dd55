#include "model/model.h"

#include <math.h>

bool model_has(const Config *config, Operation operation) {
    return operation != OPERATION_MLP_UP || config->family == FAMILY_LLAMA;
}

MatrixShape model_matrix_shape(const Config *config, Operation operation) {
    switch (operation) {
    case OPERATION_ATTENTION_IN:
        return (MatrixShape){(config->heads + 2 * config->key_heads) * config->head_width,
                             config->width};
    case OPERATION_ATTENTION_OUT:
        return (MatrixShape){config->width, config->heads * config->head_width};
    case OPERATION_MLP_GATE:
    case OPERATION_MLP_UP:
        return (MatrixShape){config->inner_width, config->width};
    case OPERATION_MLP_OUT:
        return (MatrixShape){config->width, config->inner_width};
    default:
        return (MatrixShape){config->vocabulary, config->width};
    }
}

bool model_has_bias(const Config *config, Operation operation) {
    if (operation == OPERATION_NORM)
        return config->family == FAMILY_GPT2;
    if (operation == OPERATION_ATTENTION_IN || operation == OPERATION_ATTENTION_OUT)
        return config->attention_bias;
    return is_linear(operation) && operation != OPERATION_LOGITS && config->mlp_bias;
}

typedef enum Form {
    FORM_PLAIN,
    FORM_PLAIN_ON_GPU,
    FORM_FOR_TENSOR_CORES,
    FORM_FOR_GRAPHS,
    FORM_FOR_TRAINING
} Form;

// GPT-2's block. For each layer, forward.c runs these as
//
//     x = x + linear(attention(linear(layer_norm(x))))
//     x = x + linear(gelu(linear(layer_norm(x))))
//
// The variable t counts tokens, h heads, and p and j places in the context.

static SchFunc layer_norm(SchContext *c) {
    return sch_formula(c, "total(t) = sum(wide(x(t, k)) for k in 0..D)\n"
                          "centred(t, d) = x(t, d) - total(t) / D\n"
                          "squares(t) = sum(centred(t, k) * centred(t, k) for k in 0..D)\n"
                          "y(t, d) = f32(centred(t, d) * (1 / sqrt(squares(t) / D + epsilon))\n"
                          "              * gain(d) + bias(d))");
}

static void linear(SchContext *c) {
    sch_formula(c, "product(t, n) = sum(x(t, k) * weight(n, k) for k in 0..K)");
}

static void gelu(SchContext *c) {
    sch_formula(c, "def activation(z) = 0.5 * z * (1 + tanh(%g * (z + 0.044715 * (z * (z * z)))))",
                sqrt(2 / M_PI));
}

// The new keys and values join the cache. `qk` holds the queries and the keys.
static void append_to_cache(SchContext *c, SchFunc qk) {
    sch_formula(c, "state keys: f32[G, context, E]\n"
                   "state values: f32[G, context, E]");
    sch_formula(c, "keys(h, here(i), d) = %s(i, h + H, d) for i in 0..T", qk);
    sch_formula(c, "values(h, here(i), d) = qkv(i, h + (H + G), d) for i in 0..T");
}

// Each token looks at the places up to its own: the range of j is the causal mask.
static SchFunc attention(SchContext *c, SchFunc qk) {
    sch_formula(c, "query(h, t, d) = %s(t, h, d)", qk);
    return sch_formula(
        c, "def group(h) = h / (H / G)\n"
           "dot(h, t, p) = sum(query(h, t, k) * keys(group(h), p, k) for k in 0..E)\n"
           "score(h, t, p) = if_seen(t, p, scale * dot(h, t, p), -inf)\n"
           "highest(h, t) = max(score(h, t, j) for j in 0..seen(t))\n"
           "share(h, t, p) = exp(score(h, t, p) - highest(h, t))\n"
           "total(h, t) = sum(share(h, t, j) for j in 0..seen(t))\n"
           "mixed(h, t, d) = sum(share(h, t, j) * if_seen(t, j, values(group(h), j, d), 0)\n"
           "                     for j in 0..seen(t))\n"
           "y(t, h, d) = mixed(h, t, d) / total(h, t)");
}

// What Llama has in their place

static SchFunc rms_norm(SchContext *c) {
    return sch_formula(c, "squares(t) = sum(x(t, k) * x(t, k) for k in 0..D)\n"
                          "y(t, d) = x(t, d) * (1 / sqrt(squares(t) / D + epsilon)) * gain(d)");
}

// Turns each pair of elements d and d + E / 2 by an angle that grows with the position.
static SchFunc rotary_positions(SchContext *c) {
    return sch_formula(c, "let half = E / 2\n"
                          "input frequencies: f32[half]\n"
                          "cosine(t, d) = cos(f32(here(t)) * frequencies(d))\n"
                          "sine(t, d) = sin(f32(here(t)) * frequencies(d))\n"
                          "def partner(t, h, d) = select(d < half, -qkv(t, h, d %% half + half),\n"
                          "                                        qkv(t, h, d %% half))\n"
                          "rotated(t, h, d) = (qkv(t, h, d) * cosine(t, d %% half) +\n"
                          "                    partner(t, h, d) * sine(t, d %% half))");
}

static void define_activation(SchContext *c, Activation activation) {
    switch (activation) {
    case ACTIVATION_GELU_TANH:
        gelu(c);
        break;
    case ACTIVATION_GELU_ERF:
        sch_formula(c, "def activation(z) = 0.5 * z * (1 + erf(z * %g))", M_SQRT1_2);
        break;
    case ACTIVATION_RELU:
        sch_formula(c, "def activation(z) = max(0, z)");
        break;
    case ACTIVATION_SILU:
        sch_formula(c, "def activation(z) = z / (1 + exp(-z))");
        break;
    }
}

// On a GPU

// Tensor cores multiply bf16, which has 8 bits. So each operand is split into a bf16 and what that
// leaves, and the products of those parts keep 16. That of the two remainders is too small to
// count. The terms r are rest * first, first * first and first * rest.
static void linear_in_parts(SchContext *c, Format format) {
    sch_formula(c, "def part(is_rest, z) = bf16(select(is_rest, z - f32(bf16(z)), z))\n"
                   "x_part(p, t, k) = part(p == 0, x(t, k))\n"
                   "weight_part(p, k, n) = part(p == 1, weight(n, k))");
    sch_formula(
        c,
        "product(t, n) = sum(f32(x_part((r + 1) / 2, t, k)) * f32(weight_part(r / 2, k, n))\n"
        "                    for k in 0..K, r in 0..%d)",
        format == FORMAT_BF16 ? 2 : 3);
}

// For training

// A whole sequence is there at once, so there is no cache.
static void take_keys_and_values(SchContext *c, SchFunc qk) {
    sch_formula(c, "keys(h, p, d) = %s(p, h + H, d)", qk);
    sch_formula(c, "values(h, p, d) = qkv(p, h + (H + G), d)");
}

// A matrix changes at every step, so it is not packed. It lies as in the model's files.
static void declare_unpacked(SchContext *c, const Config *config, Operation operation) {
    bool is_transposed = config->family == FAMILY_GPT2 && operation != OPERATION_LOGITS;
    sch_formula(c, is_transposed ? "input matrix: f32[K, N]\ndef weight(n, k) = matrix(k, n)"
                                 : "input matrix: f32[N, K]\ndef weight(n, k) = matrix(n, k)");
}

// Where token t stands, and how far it looks. A graph fixes its parameters, so there the position
// is data, and the places between it and `limit` are masked.
static void define_positions(SchContext *c, Form form) {
    if (form == FORM_FOR_GRAPHS)
        sch_formula(c, "param limit: i64\n"
                       "def here(t) = clamp(i64(step(1)), 0, limit - 1) + t\n"
                       "def seen(t) = limit\n"
                       "def if_seen(t, p, z, masked) = select(p <= here(t), z, masked)");
    else
        sch_formula(c, "def here(t) = position + t\n"
                       "def seen(t) = position + t + 1\n"
                       "def if_seen(t, p, z, masked) = z");
}

// Narrow operands, for dot-product instructions

// The same product as `linear`, with x rounded like the weights.
static void bf16_linear(SchContext *c, MatrixShape shape) {
    sch_formula(c, shape.inputs % 2 ? "rounded(t, k) = bf16(select(k < K, x(t, min(k, K - 1)), 0))"
                                    : "rounded(t, k) = bf16(x(t, k))");
    sch_formula(c, "product(t, n) = sum(f32(rounded(t, k)) * weight(n, k) for k in 0..%d)",
                paired_inputs(shape));
}

// Rounds x in blocks like the weights': x(t, B * b + i) is about step(t, b) * level(t, b, i). The
// levels are as fine as the dot product allows: 16 bits against q8, and 8 against q4.
static void round_to_levels(SchContext *c, Format format, MatrixShape shape) {
    if (shape.inputs % BLOCK_INPUTS)
        sch_formula(c, "blocks(t, b, i) = select(b * B + i < K, x(t, min(b * B + i, K - 1)), 0)");
    else
        sch_formula(c, "blocks(t, b, i) = x(t, b * B + i)");
    sch_formula(c, "let top = %g", format == FORMAT_Q8 ? INT16_MAX : INT8_MAX);
    sch_formula(c, "peak(t, b) = 1e-30\n"
                   "peak(t, b) max= abs(blocks(t, b, k)) for k in 0..B\n"
                   "step(t, b) = peak(t, b) * (1 / top)");
    sch_formula(c, "level(t, b, i) = %s(round(blocks(t, b, i) * (top / peak(t, b))))",
                format == FORMAT_Q8 ? "i16" : "i8");
}

// The same product as `linear`, block by block, in integers.
static void quantized_linear(SchContext *c, Format format, MatrixShape shape) {
    sch_formula(c, "let B = %d", BLOCK_INPUTS);
    round_to_levels(c, format, shape);
    if (format == FORMAT_Q4) { // whose codes are all too large by the same amount
        sch_formula(c, "excess(t, b) = sum(i32(level(t, b, k)) * %d for k in 0..B)", -Q4_ZERO);
        sch_formula(c, "dot(b, t, n) = excess(t, b)");
    } else {
        sch_formula(c, "dot(b, t, n) = i32(0)");
    }
    sch_formula(c,
                "dot(b, t, n) += i32(code(n, b * B + k)) * i32(level(t, b, k)) for k in 0..B\n"
                "product(t, n) = sum(f32(dot(block, t, n)) * (scale(n, block) * step(t, block))\n"
                "                    for block in 0..%d)",
                block_count(shape));
}

// The operations. Each declares its buffers, and adds its output to the pipeline. What the output
// does not use, such as a bias that the model lacks, is no part of that.

static void look_up_rows(SchContext *c, const Config *config, Format format, Form form) {
    declare_packed(c, format, model_matrix_shape(config, OPERATION_EMBED));
    sch_formula(c,
                "let P = %d\n"
                "input tokens: i32[T]\n"
                "input position_table: f32[P, D]",
                config->positions);
    if (form == FORM_FOR_GRAPHS) // which cannot stop for a `checked`, so forward.c checks them
        sch_formula(c, "def word(t, d) = weight(clamp(step(0), 0, V - 1), d)\n"
                       "def place(t, d) = position_table(clamp(step(1), 0, P - 1), d)");
    else
        sch_formula(c, "def word(t, d) = weight(checked(tokens(t), 0, V - 1), d)\n"
                       "def place(t, d) = position_table(checked(position + t, 0, P - 1), d)");
}

static void define_embed(SchContext *c, SchPipeline pipeline, const Config *config, Format format,
                         Form form) {
    if (form == FORM_FOR_TRAINING)
        sch_formula(c, "input word: f32[T, D]\ninput place: f32[T, D]");
    else
        look_up_rows(c, config, format, form);
    SchFunc y = sch_formula(c, config->family == FAMILY_GPT2 ? "y(t, d) = word(t, d) + place(t, d)"
                                                             : "y(t, d) = word(t, d)");
    sch_output(pipeline, y, sch_find_scalar(c, "T"), config->width);
}

// An error in a row's scale moves all its elements one way, and on long prompts GPT-2's attention
// magnifies that most. In f64 it also does not depend on how many lanes share the sums.
static void define_norm(SchContext *c, SchPipeline pipeline, const Config *config, Form form) {
    sch_formula(c, "def wide(z) = %s(z)", form == FORM_PLAIN ? "f64" : "f32");
    sch_formula(c, "let epsilon = %g", config->epsilon);
    sch_formula(c, "input x: f32[T, D]\ninput gain: f32[D]\ninput bias: f32[D]");
    SchFunc y = config->family == FAMILY_GPT2 ? layer_norm(c) : rms_norm(c);
    sch_output(pipeline, y, sch_find_scalar(c, "T"), config->width);
}

// The bias, and the activation or residual that follows, are in the same kernel.
static void define_linear(SchContext *c, SchPipeline pipeline, const Config *config, Format format,
                          Operation operation, Form form) {
    MatrixShape shape = model_matrix_shape(config, operation);
    sch_formula(c, "let N = %d\nlet K = %d", shape.outputs, shape.inputs);
    sch_formula(c, "input x: f32[T, K]\ninput bias: f32[N]\ninput other: f32[T, N]");
    if (form == FORM_FOR_TRAINING)
        declare_unpacked(c, config, operation);
    else
        declare_packed(c, format, shape);
    if (form == FORM_FOR_TENSOR_CORES)
        linear_in_parts(c, format);
    else if (is_quantized(format))
        quantized_linear(c, format, shape);
    else if (format == FORMAT_BF16_PAIRS)
        bf16_linear(c, shape);
    else
        linear(c);
    sch_formula(c, model_has_bias(config, operation) ? "def affine(t, n) = product(t, n) + bias(n)"
                                                     : "def affine(t, n) = product(t, n)");
    define_activation(c, config->activation);
    const char *result = operation == OPERATION_MLP_GATE ? "y(t, n) = activation(affine(t, n))"
                         : operation == OPERATION_MLP_UP ? "y(t, n) = affine(t, n) * other(t, n)"
                         : model_has_other(operation)    ? "y(t, n) = affine(t, n) + other(t, n)"
                                                         : "y(t, n) = affine(t, n)";
    if (form == FORM_FOR_TRAINING &&
        (operation == OPERATION_MLP_GATE || operation == OPERATION_MLP_UP))
        result = "y(t, n) = affine(t, n)";
    sch_output(pipeline, sch_formula(c, result), sch_find_scalar(c, "T"), shape.outputs);
}

// There are H heads of width E. Each of G groups of them shares its keys and values.
static void define_attend(SchContext *c, SchPipeline pipeline, const Config *config, Form form) {
    define_positions(c, form);
    sch_formula(c, "let H = %d\nlet G = %d\nlet E = %d\nlet context = %d", config->heads,
                config->key_heads, config->head_width, config->context);
    SchFunc qkv = sch_formula(c, "input qkv: f32[T, H + 2 * G, E]");
    sch_formula(c, "param scale: f32");
    SchFunc qk = config->family == FAMILY_LLAMA ? rotary_positions(c) : qkv;
    (form == FORM_FOR_TRAINING ? take_keys_and_values : append_to_cache)(c, qk);
    SchFunc y = attention(c, qk);
    sch_output(pipeline, y, sch_find_scalar(c, "T"), config->heads, config->head_width);
}

// The cross-entropy of each token.
static void define_loss(SchContext *c, SchPipeline pipeline) {
    SchFunc y = sch_formula(
        c, "input logits: f32[T, V]\n"
           "input targets: i32[T]\n"
           "highest(t) = max(logits(t, v) for v in 0..V)\n"
           "total(t) = sum(exp(logits(t, v) - highest(t)) for v in 0..V)\n"
           "y(t) = log(total(t)) + (highest(t) - logits(t, checked(targets(t), 0, V - 1)))");
    sch_output(pipeline, y, sch_find_scalar(c, "T"));
}

static SchPipeline define(SchContext *c, const Config *config, Format format, Operation operation,
                          Form form) {
    static const char *const names[OPERATION_COUNT] = {[OPERATION_ATTEND] = "attend",
                                                       [OPERATION_EMBED] = "embed",
                                                       [OPERATION_NORM] = "norm",
                                                       [OPERATION_LOSS] = "loss"};
    SchPipeline pipeline = sch_pipeline(c, is_linear(operation) ? "linear" : names[operation]);
    if (form != FORM_FOR_TRAINING)
        sch_formula(c, "size T\nparam position: i64");
    sch_formula(c, "let D = %d\nlet V = %d", config->width, config->vocabulary);
    if (form == FORM_FOR_GRAPHS && !is_linear(operation))
        sch_formula(c, "input step: i32[2]");
    if (operation == OPERATION_EMBED)
        define_embed(c, pipeline, config, format, form);
    else if (operation == OPERATION_NORM)
        define_norm(c, pipeline, config, form);
    else if (operation == OPERATION_ATTEND)
        define_attend(c, pipeline, config, form);
    else if (operation == OPERATION_LOSS)
        define_loss(c, pipeline);
    else
        define_linear(c, pipeline, config, format, operation, form);
    return pipeline;
}

SchPipeline model_define(SchContext *c, const Config *config, Format format, Operation operation) {
    return define(c, config, format, operation, FORM_PLAIN);
}

SchPipeline model_define_for_gpu(SchContext *c, const Config *config, Format format,
                                 Operation operation, Phase phase, bool is_plain) {
    return define(c, config, format, operation,
                  is_plain                 ? FORM_PLAIN_ON_GPU
                  : phase == PHASE_PREFILL ? FORM_FOR_TENSOR_CORES
                                           : FORM_FOR_GRAPHS);
}

SchPipeline model_define_for_training(SchContext *c, const Config *config, Operation operation,
                                      int tokens) {
    sch_formula(c, "let T = %d\nlet position = 0", tokens);
    return define(c, config, FORMAT_F32, operation, FORM_FOR_TRAINING);
}

SchPipeline model_define_activation(SchContext *c, const Config *config, int tokens) {
    SchPipeline pipeline = sch_pipeline(c, "activate");
    sch_formula(c, "let T = %d\nlet N = %d", tokens, config->inner_width);
    sch_formula(c, "input x: f32[T, N]\ninput other: f32[T, N]");
    define_activation(c, config->activation);
    SchFunc y = sch_formula(c, model_has(config, OPERATION_MLP_UP)
                                   ? "y(t, n) = other(t, n) * activation(x(t, n))"
                                   : "y(t, n) = activation(x(t, n))");
    sch_output(pipeline, y, tokens, config->inner_width);
    return pipeline;
}
