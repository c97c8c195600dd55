// The same chain of operations as in model/forward.c, but every result is kept for the gradient.

#include "train/loss.h"

#include "train/tape.h"

#include <stdlib.h>

// What an activation is. All those of one kind take turns in one array for their gradients.
typedef enum Kind {
    STREAM,  // the residual stream, between layers
    HALFWAY, // the same, between a layer's attention and its MLP
    NORMED,
    QKV,
    ATTENDED,
    GATE,
    UP,
    INNER,
    LOGITS,
    LOSSES,
    KIND_COUNT,
} Kind;

enum { LINE_FLOATS = 16 };

struct Loss {
    const Config *config;
    const Trainable *model;
    const TrainOptions *options;
    Tape *tape;
    Image memory;
    float *gradients[KIND_COUNT];
    float *first_activation, *next_activation;
    float *scales;      // of each layer's attention scores
    float *frequencies; // of the rotary positions
    int32_t *targets;
    Variable losses;
};

// Memory

static size_t batch_tokens(const TrainOptions *options) {
    return (size_t)options->batch * (size_t)options->context;
}

// The floats that one token has.
static size_t width_of(const Config *config, Kind kind) {
    switch (kind) {
    case QKV:
        return (size_t)model_matrix_shape(config, OPERATION_ATTENTION_IN).outputs;
    case ATTENDED:
        return (size_t)model_matrix_shape(config, OPERATION_ATTENTION_OUT).inputs;
    case UP:
        return model_has(config, OPERATION_MLP_UP) ? (size_t)config->inner_width : 0;
    case GATE:
    case INNER:
        return (size_t)config->inner_width;
    case LOGITS:
        return (size_t)config->vocabulary;
    case LOSSES:
        return 1;
    default:
        return (size_t)config->width;
    }
}

// Each array starts at a cache line.
static size_t array_floats(const Config *config, const TrainOptions *options, Kind kind) {
    size_t floats = batch_tokens(options) * width_of(config, kind);
    return (floats + LINE_FLOATS - 1) / LINE_FLOATS * LINE_FLOATS;
}

static int activation_count(const Config *config, Kind kind) {
    switch (kind) {
    case STREAM:
        return config->layers + 1;
    case NORMED:
        return 2 * config->layers + 1;
    case LOGITS:
    case LOSSES:
        return 1;
    default:
        return config->layers;
    }
}

double loss_bytes(const Config *config, const TrainOptions *options) {
    double floats = 0;
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        int arrays = activation_count(config, kind) + 1; // one for their gradients
        floats += arrays * (double)array_floats(config, options, kind);
    }
    return floats * sizeof(float);
}

static Variable new_activation(Loss *loss, Kind kind) {
    Variable activation = {loss->next_activation, loss->gradients[kind]};
    loss->next_activation += array_floats(loss->config, loss->options, kind);
    return activation;
}

// A bias that the model lacks stays NULL.
static Variable weights_at(const Loss *loss, const void *place) {
    if (!place)
        return (Variable){0};
    ptrdiff_t offset = (const float *)place - loss->model->weights;
    return (Variable){loss->model->weights + offset, loss->model->gradients + offset};
}

static Variable from_row(Variable whole, size_t row, size_t width) {
    if (!whole.values)
        return whole;
    return (Variable){(float *)whole.values + row * width, whole.gradient + row * width};
}

// The model

static Variable embed(Loss *loss, const int32_t *const *sequences) {
    const Parameters *parameters = &loss->model->parameters;
    size_t width = (size_t)loss->config->width, context = (size_t)loss->options->context;
    Variable words = weights_at(loss, parameters->embedding),
             places = weights_at(loss, parameters->position_table),
             y = new_activation(loss, STREAM);
    for (size_t t = 0; t < batch_tokens(loss->options); t++) {
        size_t position = t % context, token = (size_t)sequences[t / context][position];
        tape_append(loss->tape, (Record){OPERATION_EMBED,
                                         {{"word", from_row(words, token, width)},
                                          {"place", from_row(places, position, width)},
                                          {"y", from_row(y, t, width)}}});
    }
    return y;
}

static Variable norm(Loss *loss, Affine affine, Variable x) {
    Variable y = new_activation(loss, NORMED);
    tape_append(loss->tape, (Record){OPERATION_NORM,
                                     {{"x", x},
                                      {"gain", weights_at(loss, affine.weight)},
                                      {"bias", weights_at(loss, affine.bias)},
                                      {"y", y}}});
    return y;
}

static Variable linear(Loss *loss, Operation operation, Affine affine, Variable x,
                       Variable residual) {
    static const Kind results[] = {
        [OPERATION_ATTENTION_IN] = QKV, [OPERATION_ATTENTION_OUT] = HALFWAY,
        [OPERATION_MLP_GATE] = GATE,    [OPERATION_MLP_UP] = UP,
        [OPERATION_MLP_OUT] = STREAM,   [OPERATION_LOGITS] = LOGITS};
    Variable y = new_activation(loss, results[operation]);
    tape_append(loss->tape, (Record){(int)operation,
                                     {{"x", x},
                                      {"matrix", weights_at(loss, affine.weight)},
                                      {"bias", weights_at(loss, affine.bias)},
                                      {"other", residual},
                                      {"y", y}}});
    return y;
}

static Variable attend(Loss *loss, int layer, Variable qkv) {
    Variable y = new_activation(loss, ATTENDED);
    size_t context = (size_t)loss->options->context;
    for (size_t first = 0; first < batch_tokens(loss->options); first += context)
        tape_append(loss->tape,
                    (Record){OPERATION_ATTEND,
                             {{"qkv", from_row(qkv, first, width_of(loss->config, QKV))},
                              {"scale", {&loss->scales[layer], NULL}},
                              {"frequencies", {loss->frequencies, NULL}},
                              {"y", from_row(y, first, width_of(loss->config, ATTENDED))}}});
    return y;
}

static Variable activate(Loss *loss, Variable gate, Variable up) {
    Variable y = new_activation(loss, INNER);
    tape_append(loss->tape, (Record){OPERATION_ACTIVATE, {{"x", gate}, {"other", up}, {"y", y}}});
    return y;
}

static Variable block(Loss *loss, int index, Variable x) {
    const Layer *layer = &loss->model->parameters.layers[index];
    const Affine *affines = layer->linear;
    Variable none = {0}, up = none;

    Variable normed = norm(loss, layer->attention_norm, x);
    Variable qkv =
        linear(loss, OPERATION_ATTENTION_IN, affines[OPERATION_ATTENTION_IN], normed, none);
    Variable attended = attend(loss, index, qkv);
    x = linear(loss, OPERATION_ATTENTION_OUT, affines[OPERATION_ATTENTION_OUT], attended, x);

    normed = norm(loss, layer->mlp_norm, x);
    Variable gate = linear(loss, OPERATION_MLP_GATE, affines[OPERATION_MLP_GATE], normed, none);
    if (model_has(loss->config, OPERATION_MLP_UP))
        up = linear(loss, OPERATION_MLP_UP, affines[OPERATION_MLP_UP], normed, none);
    return linear(loss, OPERATION_MLP_OUT, affines[OPERATION_MLP_OUT], activate(loss, gate, up), x);
}

static void record_model(Loss *loss, const int32_t *const *sequences) {
    const Parameters *parameters = &loss->model->parameters;
    tape_clear(loss->tape);
    loss->next_activation = loss->first_activation;

    Variable x = embed(loss, sequences);
    for (int layer = 0; layer < loss->config->layers; layer++)
        x = block(loss, layer, x);
    x = norm(loss, parameters->final_norm, x);
    Variable logits = linear(loss, OPERATION_LOGITS, parameters->unembedding, x, (Variable){0});
    loss->losses = new_activation(loss, LOSSES);
    tape_append(
        loss->tape,
        (Record){OPERATION_LOSS,
                 {{"logits", logits}, {"targets", {loss->targets, NULL}}, {"y", loss->losses}}});
}

// Running

static void set_constants(Loss *loss) {
    const Config *config = loss->config;
    loss->scales = allocate((size_t)config->layers, sizeof(float));
    for (int layer = 0; layer < config->layers; layer++)
        loss->scales[layer] = (float)config_attention_scale(config, layer);
    int pairs = config->family == FAMILY_LLAMA ? config->head_width / 2 : 0;
    loss->frequencies = allocate((size_t)pairs, sizeof(float));
    for (int i = 0; i < pairs; i++)
        loss->frequencies[i] = (float)config_rope_frequency(config, i);
}

Loss *loss_new(const Config *config, const Trainable *model, const TrainOptions *options,
               Error *error) {
    Loss *loss = allocate(1, sizeof *loss);
    *loss = (Loss){.config = config, .model = model, .options = options};
    loss->tape = tape_new(config, options, error);
    if (!loss->tape || !image_allocate(&loss->memory, (size_t)loss_bytes(config, options), error)) {
        loss_free(loss);
        return NULL;
    }
    float *next = (void *)loss->memory.bytes;
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        loss->gradients[kind] = next;
        next += array_floats(config, options, kind);
    }
    loss->first_activation = next;
    loss->targets = allocate(batch_tokens(options), sizeof *loss->targets);
    set_constants(loss);
    return loss;
}

void loss_free(Loss *loss) {
    if (!loss)
        return;
    tape_free(loss->tape);
    image_free(&loss->memory);
    free(loss->scales);
    free(loss->frequencies);
    free(loss->targets);
    free(loss);
}

bool loss_evaluate(Loss *loss, const int32_t *const *sequences, int counted, double *total,
                   Error *error) {
    size_t context = (size_t)loss->options->context;
    for (size_t t = 0; t < batch_tokens(loss->options); t++)
        loss->targets[t] = sequences[t / context][t % context + 1];
    record_model(loss, sequences);
    if (!tape_run_forward(loss->tape, error))
        return false;
    const float *losses = loss->losses.values;
    for (size_t t = 0; t < (size_t)counted * context; t++)
        *total += losses[t];
    return true;
}

bool loss_add_gradients(Loss *loss, float weight, Error *error) {
    for (size_t t = 0; t < batch_tokens(loss->options); t++)
        loss->losses.gradient[t] = weight;
    return tape_run_backward(loss->tape, error);
}
