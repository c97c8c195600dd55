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

// y(t, d) = weight(tokens(t), d), plus in GPT-2 position_table(position + t, d)
static SchPipeline define_embed(SchContext *c, const Config *config, Format format) {
    SchExpr T = sch_size(c, "T");
    SchFunc tokens = sch_input(c, "tokens", SCH_I32, T), y = sch_func(c, "y");
    SchVar t = sch_var(c, "t"), d = sch_var(c, "d");
    PackedMatrix table = declare_packed(c, format, model_matrix_shape(config, OPERATION_EMBED));
    SchExpr value =
        sch_at(table.weight, sch_checked(sch_at(tokens, t), 0, config->vocabulary - 1), d);
    if (config->family == FAMILY_GPT2) {
        SchFunc places = sch_input(c, "position_table", SCH_F32, config->positions, config->width);
        SchExpr place = sch_add(sch_param(c, "position", SCH_I64), t);
        value = sch_add(value, sch_at(places, sch_checked(place, 0, config->positions - 1), d));
    }
    sch_define(sch_at(y, t, d), value);

    SchPipeline pipeline = sch_pipeline(c, "embed");
    sch_output(pipeline, y, T, config->width);
    return pipeline;
}

// y(t, d) = centred(t, d) / sqrt(mean of centred^2 + epsilon) * gain(d) + bias(d)
// Layer norm centres x on its mean, and RMS norm takes it as it is.
static SchPipeline define_norm(SchContext *c, const Config *config) {
    int width = config->width;
    SchExpr T = sch_size(c, "T");
    SchFunc x = sch_input(c, "x", SCH_F32, T, width), gain = sch_input(c, "gain", SCH_F32, width),
            centred = x;
    SchVar t = sch_var(c, "t"), d = sch_var(c, "d"), k = sch_rvar(c, "k", 0, width);
    if (config->family == FAMILY_GPT2) {
        SchFunc total = sch_func(c, "total");
        sch_define_sum(sch_at(total, t), sch_at(x, t, k), k);
        centred = sch_func(c, "centred");
        sch_define(sch_at(centred, t, d),
                   sch_sub(sch_at(x, t, d), sch_div(sch_at(total, t), width)));
    }

    SchFunc squares = sch_func(c, "squares"), y = sch_func(c, "y");
    sch_define_sum(sch_at(squares, t), sch_mul(sch_at(centred, t, k), sch_at(centred, t, k)), k);
    SchExpr deviation = sch_sqrt(sch_add(sch_div(sch_at(squares, t), width), config->epsilon));
    SchExpr value = sch_mul(sch_mul(sch_at(centred, t, d), sch_div(1, deviation)), sch_at(gain, d));
    if (model_has_bias(config, OPERATION_NORM))
        value = sch_add(value, sch_at(sch_input(c, "bias", SCH_F32, width), d));
    sch_define(sch_at(y, t, d), value);

    SchPipeline pipeline = sch_pipeline(c, "norm");
    sch_output(pipeline, y, T, width);
    return pipeline;
}

static SchExpr activate(Activation activation, SchExpr x) {
    switch (activation) {
    case ACTIVATION_GELU_TANH: {
        SchExpr cubic = sch_add(x, sch_mul(0.044715, sch_mul(x, sch_mul(x, x))));
        return sch_mul(sch_mul(0.5, x), sch_add(1, sch_tanh(sch_mul(sqrt(2 / M_PI), cubic))));
    }
    case ACTIVATION_GELU_ERF:
        return sch_mul(sch_mul(0.5, x), sch_add(1, sch_erf(sch_mul(x, M_SQRT1_2))));
    case ACTIVATION_RELU:
        return sch_max(0, x);
    case ACTIVATION_SILU:
        break;
    }
    return sch_div(x, sch_add(1, sch_exp(sch_neg(x))));
}

// x in blocks like the weights': x(t, 32 b + k) is about step(t, b) * level(t, b, k). The levels
// are as fine as the dot product allows: 16 bits against q8, and 8 against q4.
typedef struct Rounded {
    SchFunc step, level;
} Rounded;

static Rounded define_rounded(SchContext *c, SchFunc x, Format format, int inputs) {
    SchVar t = sch_var(c, "t"), b = sch_var(c, "b"), i = sch_var(c, "i"),
           k = sch_rvar(c, "k", 0, BLOCK_INPUTS);
    SchFunc blocks = sch_func(c, "blocks"), peak = sch_func(c, "peak");
    SchExpr place = sch_add(sch_mul(b, BLOCK_INPUTS), i), value = sch_at(x, t, place);
    if (inputs % BLOCK_INPUTS)
        value = sch_select(sch_lt(place, inputs), sch_at(x, t, sch_min(place, inputs - 1)), 0);
    sch_define(sch_at(blocks, t, b, i), value);
    sch_define(sch_at(peak, t, b), 1e-30);
    sch_update(sch_at(peak, t, b), SCH_MAX, sch_abs(sch_at(blocks, t, b, k)), k);

    double highest = format == FORMAT_Q8 ? INT16_MAX : INT8_MAX;
    Rounded rounded = {sch_func(c, "step"), sch_func(c, "level")};
    sch_define(sch_at(rounded.step, t, b), sch_mul(sch_at(peak, t, b), 1 / highest));
    SchExpr exact = sch_mul(sch_at(blocks, t, b, i), sch_div(highest, sch_at(peak, t, b)));
    sch_define(sch_at(rounded.level, t, b, i),
               sch_cast(format == FORMAT_Q8 ? SCH_I16 : SCH_I8, sch_round(exact)));
    return rounded;
}

// product(t, n) = sum(x(t, k) * weight(n, k)); or, block by block, in integers.
static SchFunc define_product(SchContext *c, SchFunc x, Format format, MatrixShape shape) {
    PackedMatrix matrix = declare_packed(c, format, shape);
    SchVar t = sch_var(c, "t"), n = sch_var(c, "n");
    SchFunc product = sch_func(c, "product");
    if (!is_quantized(format)) {
        SchVar k = sch_rvar(c, "k", 0, shape.inputs);
        sch_define_sum(sch_at(product, t, n), sch_mul(sch_at(x, t, k), sch_at(matrix.weight, n, k)),
                       k);
        return product;
    }

    Rounded rounded = define_rounded(c, x, format, shape.inputs);
    SchVar b = sch_var(c, "b"), k = sch_rvar(c, "k", 0, BLOCK_INPUTS);
    SchExpr level = sch_cast(SCH_I32, sch_at(rounded.level, t, b, k)),
            start = sch_const(c, SCH_I32, 0);
    if (format == FORMAT_Q4) { // whose codes are all too large by the same amount
        SchFunc excess = sch_func(c, "excess");
        sch_define_sum(sch_at(excess, t, b), sch_mul(level, -Q4_ZERO), k);
        start = sch_at(excess, t, b);
    }
    SchFunc dot = sch_func(c, "dot");
    SchExpr code = sch_at(matrix.code, n, sch_add(sch_mul(b, BLOCK_INPUTS), k));
    sch_define(sch_at(dot, b, t, n), start);
    sch_update(sch_at(dot, b, t, n), SCH_ADD, sch_mul(sch_cast(SCH_I32, code), level), k);

    SchVar block = sch_rvar(c, "block", 0, block_count(shape));
    SchExpr unit = sch_mul(sch_at(matrix.scale, n, block), sch_at(rounded.step, t, block));
    sch_define_sum(sch_at(product, t, n),
                   sch_mul(sch_cast(SCH_F32, sch_at(dot, block, t, n)), unit), block);
    return product;
}

static SchPipeline define_linear(SchContext *c, const Config *config, Format format,
                                 Operation operation) {
    MatrixShape shape = model_matrix_shape(config, operation);
    SchExpr T = sch_size(c, "T");
    SchFunc x = sch_input(c, "x", SCH_F32, T, shape.inputs), y = sch_func(c, "y");
    SchVar t = sch_var(c, "t"), n = sch_var(c, "n");
    SchExpr value = sch_at(define_product(c, x, format, shape), t, n);
    if (model_has_bias(config, operation))
        value = sch_add(value, sch_at(sch_input(c, "bias", SCH_F32, shape.outputs), n));
    if (operation == OPERATION_MLP_GATE)
        value = activate(config->activation, value);
    if (model_has_other(operation)) {
        SchExpr other = sch_at(sch_input(c, "other", SCH_F32, T, shape.outputs), t, n);
        value = operation == OPERATION_MLP_UP ? sch_mul(value, other) : sch_add(value, other);
    }
    sch_define(sch_at(y, t, n), value);

    SchPipeline pipeline = sch_pipeline(c, "linear");
    sch_output(pipeline, y, T, shape.outputs);
    return pipeline;
}

// Turns each pair of elements d and d + width / 2 by an angle that grows with the position.
static SchFunc define_rotated(SchContext *c, SchFunc heads, SchExpr position, int width) {
    int half = width / 2;
    SchVar t = sch_var(c, "t"), h = sch_var(c, "h"), d = sch_var(c, "d");
    SchFunc frequencies = sch_input(c, "frequencies", SCH_F32, half);
    SchFunc cosine = sch_func(c, "cosine"), sine = sch_func(c, "sine"),
            rotated = sch_func(c, "rotated");
    SchExpr angle = sch_mul(sch_cast(SCH_F32, sch_add(position, t)), sch_at(frequencies, d));
    sch_define(sch_at(cosine, t, d), sch_cos(angle));
    sch_define(sch_at(sine, t, d), sch_sin(angle));

    SchExpr pair = sch_mod(d, half), low = sch_at(heads, t, h, pair),
            high = sch_at(heads, t, h, sch_add(pair, half));
    SchExpr turned =
        sch_mul(sch_select(sch_lt(d, half), sch_neg(high), low), sch_at(sine, t, pair));
    sch_define(sch_at(rotated, t, h, d),
               sch_add(sch_mul(sch_at(heads, t, h, d), sch_at(cosine, t, pair)), turned));
    return rotated;
}

// Causal attention over a cache. Token t of head h looks at the positions j up to its own, in the
// keys and values that its group of heads shares:
//
//     y(t, h, d) = sum(softmax(scale * dot(query(t, h), keys(group, j))) * values(group, j, d))
static SchPipeline define_attend(SchContext *c, const Config *config) {
    int heads = config->heads, groups = config->key_heads, width = config->head_width;
    SchExpr T = sch_size(c, "T"), position = sch_param(c, "position", SCH_I64);
    SchFunc qkv = sch_input(c, "qkv", SCH_F32, T, heads + 2 * groups, width);
    SchFunc keys = sch_state(c, "keys", SCH_F32, groups, config->context, width);
    SchFunc values = sch_state(c, "values", SCH_F32, groups, config->context, width);
    SchVar t = sch_var(c, "t"), h = sch_var(c, "h"), d = sch_var(c, "d"), p = sch_var(c, "p");
    SchFunc placed = config->family == FAMILY_LLAMA ? define_rotated(c, qkv, position, width) : qkv;

    SchVar i = sch_rvar(c, "i", 0, T);
    SchExpr place = sch_add(position, i);
    sch_update(sch_at(keys, h, place, d), SCH_ASSIGN, sch_at(placed, i, sch_add(h, heads), d), i);
    sch_update(sch_at(values, h, place, d), SCH_ASSIGN,
               sch_at(qkv, i, sch_add(h, heads + groups), d), i);

    SchVar k = sch_rvar(c, "k", 0, width);
    SchExpr group = sch_div(h, heads / groups);
    SchFunc query = sch_func(c, "query"), dot = sch_func(c, "dot"), score = sch_func(c, "score");
    sch_define(sch_at(query, h, t, d), sch_at(placed, t, h, d));
    sch_define_sum(sch_at(dot, h, t, p), sch_mul(sch_at(query, h, t, k), sch_at(keys, group, p, k)),
                   k);
    sch_define(sch_at(score, h, t, p),
               sch_mul(sch_param(c, "scale", SCH_F32), sch_at(dot, h, t, p)));

    // The range is the causal mask. Subtracting the highest score keeps exp from overflowing.
    SchVar j = sch_rvar(c, "j", 0, sch_add(sch_add(position, t), 1));
    SchFunc highest = sch_func(c, "highest"), share = sch_func(c, "share");
    sch_define(sch_at(highest, h, t), -INFINITY);
    sch_update(sch_at(highest, h, t), SCH_MAX, sch_at(score, h, t, j), j);
    sch_define(sch_at(share, h, t, p),
               sch_exp(sch_sub(sch_at(score, h, t, p), sch_at(highest, h, t))));

    SchFunc total = sch_func(c, "total"), mixed = sch_func(c, "mixed"), y = sch_func(c, "y");
    sch_define_sum(sch_at(total, h, t), sch_at(share, h, t, j), j);
    sch_define_sum(sch_at(mixed, h, t, d),
                   sch_mul(sch_at(share, h, t, j), sch_at(values, group, j, d)), j);
    sch_define(sch_at(y, t, h, d), sch_div(sch_at(mixed, h, t, d), sch_at(total, h, t)));

    SchPipeline pipeline = sch_pipeline(c, "attend");
    sch_output(pipeline, y, T, heads, width);
    return pipeline;
}

// y(t) = log(sum(exp(logits(t, v)))) - logits(t, targets(t))
static SchPipeline define_loss(SchContext *c, const Config *config) {
    SchExpr T = sch_size(c, "T");
    SchFunc logits = sch_input(c, "logits", SCH_F32, T, config->vocabulary),
            targets = sch_input(c, "targets", SCH_I32, T);
    SchVar t = sch_var(c, "t"), v = sch_rvar(c, "v", 0, config->vocabulary);
    SchFunc highest = sch_func(c, "highest"), total = sch_func(c, "total"), y = sch_func(c, "y");
    sch_define(sch_at(highest, t), -INFINITY);
    sch_update(sch_at(highest, t), SCH_MAX, sch_at(logits, t, v), v);
    sch_define_sum(sch_at(total, t), sch_exp(sch_sub(sch_at(logits, t, v), sch_at(highest, t))), v);
    SchExpr right = sch_at(logits, t, sch_checked(sch_at(targets, t), 0, config->vocabulary - 1));
    sch_define(sch_at(y, t),
               sch_add(sch_log(sch_at(total, t)), sch_sub(sch_at(highest, t), right)));

    SchPipeline pipeline = sch_pipeline(c, "loss");
    sch_output(pipeline, y, T);
    return pipeline;
}

SchPipeline model_define(SchContext *context, const Config *config, Format format,
                         Operation operation) {
    switch (operation) {
    case OPERATION_EMBED:
        return define_embed(context, config, format);
    case OPERATION_NORM:
        return define_norm(context, config);
    case OPERATION_ATTEND:
        return define_attend(context, config);
    case OPERATION_LOSS:
        return define_loss(context, config);
    default:
        return define_linear(context, config, format, operation);
    }
}
