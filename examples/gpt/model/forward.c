// Activations go round these buffers, once for each layer. An output may not overlap an input, so
// the residual stream alternates between `stream` and `halfway`.
//
//     stream  -> norm -> normed -> attention_in -> qkv -> attend -> attended
//                                                      -> attention_out (+ stream) -> halfway
//     halfway -> norm -> normed -> mlp_gate -> gate [-> mlp_up -> inner]
//                                                      -> mlp_out (+ halfway) -> stream

#include "model/forward.h"

#include <stdlib.h>

// Each buffer starts at a cache line, so that no vector straddles two. A long prompt is run in
// batches, which bounds the buffers.
enum { LINE_FLOATS = 16, BATCH = 512 };

struct Forward {
    const Config *config;
    const Weights *weights;
    SchCall *all_calls[PHASE_COUNT][OPERATION_COUNT];
    SchCall **calls; // those of the current phase
    float *stream, *halfway, *normed, *qkv, *attended, *gate, *inner;
    float *keys, *values; // [layers, key_heads, context, head_width]
    float *frequencies;   // of the rotary positions
    void *memory;         // holds all of the above
    double scale;         // that the attention call was last given
    SchStream *gpu;       // or NULL
    char *gpu_weights;

    // Decoding on a GPU, once it has its own kernels.
    bool decodes_by_graph;
    int32_t *step;      // the token and its position
    float *step_logits; // on the device too
    SchGraph *graph;    // of a whole step; or NULL
    int graph_limit;    // the end of the group of keys whose positions it serves
};

static size_t layer_cache_size(const Config *config) {
    return (size_t)config->key_heads * (size_t)config->context * (size_t)config->head_width;
}

static void *copy_to_gpu(Forward *f, const void *data, size_t bytes) {
    void *copy = sch_device_allocate(f->gpu, bytes);
    sch_copy_to_device(f->gpu, copy, data, bytes);
    return copy;
}

// A part of the weights, where the model runs.
static const void *resident(const Forward *f, const void *part) {
    return f->gpu ? f->gpu_weights + ((const char *)part - f->weights->image.bytes) : part;
}

static void set_frequencies(Forward *f) {
    size_t count = (size_t)f->config->head_width / 2;
    float *values = f->gpu ? allocate(count, sizeof *values) : f->frequencies;
    for (size_t i = 0; i < count; i++)
        values[i] = (float)config_rope_frequency(f->config, (int)i);
    if (f->gpu) {
        sch_copy_to_device(f->gpu, f->frequencies, values, count * sizeof *values);
        free(values);
    }
}

static void allocate_buffers(Forward *f) {
    const Config *config = f->config;
    size_t width = (size_t)config->width, inner = (size_t)config->inner_width;
    size_t cache = (size_t)config->layers * layer_cache_size(config);
    const struct {
        float **buffer;
        size_t count;
    } buffers[] = {
        {&f->stream, BATCH * width},
        {&f->halfway, BATCH * width},
        {&f->normed, BATCH * width},
        {&f->qkv, BATCH * (size_t)model_matrix_shape(config, OPERATION_ATTENTION_IN).outputs},
        {&f->attended, BATCH * (size_t)model_matrix_shape(config, OPERATION_ATTENTION_OUT).inputs},
        {&f->gate, BATCH * inner},
        {&f->inner, BATCH * inner},
        {&f->frequencies, (size_t)config->head_width / 2},
        {&f->keys, cache},
        {&f->values, cache},
    };
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        total += buffers[i].count + LINE_FLOATS;

    // The cache is sized for the whole context, but pages that are never touched cost nothing.
    float *next = f->memory = allocate(total, sizeof(float));
    if (f->gpu) {
        f->memory = copy_to_gpu(f, next, total * sizeof(float));
        free(next);
        next = f->memory;
    }
    for (size_t i = 0; next && i < COUNT_OF(buffers); i++) {
        next += (0 - (uintptr_t)next / sizeof(float)) % LINE_FLOATS;
        *buffers[i].buffer = next;
        next += buffers[i].count;
    }
}

// Binding shapes. What differs between layers is bound to NULL here, and is pointed at its data
// just before each use. A refused binding refuses the run, so only runs are checked.

static void choose_phase(Forward *f, int count) {
    f->calls = f->all_calls[count == 1 ? PHASE_DECODE : PHASE_PREFILL];
}

// Whether the calls of the current phase take the token and its position from the device.
static bool reads_step(const Forward *f) {
    return f->decodes_by_graph && f->calls == f->all_calls[PHASE_DECODE];
}

static int group_limit(const Forward *f, int position) {
    int end = (position / KEYS_IN_A_GROUP + 1) * KEYS_IN_A_GROUP;
    return end < f->config->context ? end : f->config->context;
}

static void bind_embed(Forward *f, const int32_t *tokens, int count, int position) {
    const Config *config = f->config;
    const Parameters *parameters = &f->weights->parameters;
    SchCall *call = f->calls[OPERATION_EMBED];
    if (reads_step(f))
        sch_bind_device(call, "step", f->step, SCH_I32, 2);
    else
        sch_bind_dense(call, "tokens", tokens, SCH_I32, count);
    bind_packed(call, f->weights->format, model_matrix_shape(config, OPERATION_EMBED),
                resident(f, parameters->embedding), f->gpu);
    bind_resident(f->gpu, call, "y", f->stream, SCH_F32, count, config->width);
    if (parameters->position_table) {
        if (!reads_step(f))
            sch_bind_param(call, "position", position);
        bind_resident(f->gpu, call, "position_table", resident(f, parameters->position_table),
                      SCH_F32, config->positions, config->width);
    }
}

static void bind_norm(Forward *f, int rows) {
    int width = f->config->width;
    SchCall *call = f->calls[OPERATION_NORM];
    bind_resident(f->gpu, call, "x", NULL, SCH_F32, rows, width);
    bind_resident(f->gpu, call, "gain", NULL, SCH_F32, width);
    if (model_has_bias(f->config, OPERATION_NORM))
        bind_resident(f->gpu, call, "bias", NULL, SCH_F32, width);
    bind_resident(f->gpu, call, "y", f->normed, SCH_F32, rows, width);
}

static void bind_linear(Forward *f, Operation operation, int rows, const float *x,
                        const float *other, float *y) {
    MatrixShape shape = model_matrix_shape(f->config, operation);
    SchCall *call = f->calls[operation];
    bind_resident(f->gpu, call, "x", x, SCH_F32, rows, shape.inputs);
    bind_packed(call, f->weights->format, shape, NULL, f->gpu);
    if (model_has_bias(f->config, operation))
        bind_resident(f->gpu, call, "bias", NULL, SCH_F32, shape.outputs);
    if (other)
        bind_resident(f->gpu, call, "other", other, SCH_F32, rows, shape.outputs);
    bind_resident(f->gpu && (operation != OPERATION_LOGITS || y == f->step_logits), call, "y", y,
                  SCH_F32, rows, shape.outputs);
}

static void bind_attend(Forward *f, int count, int position) {
    const Config *config = f->config;
    int width = config->head_width;
    SchCall *call = f->calls[OPERATION_ATTEND];
    bind_resident(f->gpu, call, "qkv", f->qkv, SCH_F32, count,
                  config->heads + 2 * config->key_heads, width);
    if (reads_step(f)) {
        sch_bind_device(call, "step", f->step, SCH_I32, 2);
        sch_bind_param(call, "limit", group_limit(f, position));
    } else {
        sch_bind_param(call, "position", position);
    }
    if (config->family == FAMILY_LLAMA)
        bind_resident(f->gpu, call, "frequencies", f->frequencies, SCH_F32, width / 2);
    bind_resident(f->gpu, call, "keys", NULL, SCH_F32, config->key_heads, config->context, width);
    bind_resident(f->gpu, call, "values", NULL, SCH_F32, config->key_heads, config->context, width);
    bind_resident(f->gpu, call, "y", f->attended, SCH_F32, count, config->heads, width);
    f->scale = 0;
}

// All that follows attention, for `rows` tokens from `first`. They move to the top of the stream.
static void bind_second_half(Forward *f, int first, int rows) {
    const Config *config = f->config;
    bool is_gated = model_has(config, OPERATION_MLP_UP);
    const float *attended =
        f->attended + (size_t)first * (size_t)(config->heads * config->head_width);
    choose_phase(f, rows);
    bind_norm(f, rows);
    bind_linear(f, OPERATION_ATTENTION_OUT, rows, attended,
                f->stream + (size_t)first * (size_t)config->width, f->halfway);
    bind_linear(f, OPERATION_MLP_GATE, rows, f->normed, NULL, f->gate);
    if (is_gated)
        bind_linear(f, OPERATION_MLP_UP, rows, f->normed, f->gate, f->inner);
    bind_linear(f, OPERATION_MLP_OUT, rows, is_gated ? f->inner : f->gate, f->halfway, f->stream);
}

// Running

static bool run(Forward *f, Operation operation, Error *error) {
    SchCall *call = f->calls[operation];
    return sch_run(call) == SCH_OK ||
           FAIL(error, "cannot run the model: %s", call ? sch_call_error(call) : "out of memory");
}

static bool run_linear(Forward *f, Operation operation, Affine affine, Error *error) {
    SchCall *call = f->calls[operation];
    point_at_packed(call, f->weights->format, model_matrix_shape(f->config, operation),
                    resident(f, affine.weight));
    if (affine.bias)
        sch_bind_data(call, "bias", resident(f, affine.bias));
    return run(f, operation, error);
}

static bool run_norm(Forward *f, const float *x, Affine affine, Error *error) {
    SchCall *call = f->calls[OPERATION_NORM];
    sch_bind_data(call, "x", x);
    sch_bind_data(call, "gain", resident(f, affine.weight));
    if (affine.bias)
        sch_bind_data(call, "bias", resident(f, affine.bias));
    return run(f, OPERATION_NORM, error);
}

static bool run_attend(Forward *f, int layer, Error *error) {
    size_t offset = (size_t)layer * layer_cache_size(f->config);
    SchCall *call = f->calls[OPERATION_ATTEND];
    sch_bind_data(call, "keys", f->keys + offset);
    sch_bind_data(call, "values", f->values + offset);
    if (f->scale !=
        config_attention_scale(f->config, layer)) { // a new value repeats the entry checks
        f->scale = config_attention_scale(f->config, layer);
        sch_bind_param(call, "scale", f->scale);
    }
    return run(f, OPERATION_ATTEND, error);
}

static bool run_first_half(Forward *f, int index, Error *error) {
    const Layer *layer = &f->weights->parameters.layers[index];
    return run_norm(f, f->stream, layer->attention_norm, error) &&
           run_linear(f, OPERATION_ATTENTION_IN, layer->linear[OPERATION_ATTENTION_IN], error) &&
           run_attend(f, index, error);
}

static bool run_second_half(Forward *f, int index, Error *error) {
    const Layer *layer = &f->weights->parameters.layers[index];
    bool ok =
        run_linear(f, OPERATION_ATTENTION_OUT, layer->linear[OPERATION_ATTENTION_OUT], error) &&
        run_norm(f, f->halfway, layer->mlp_norm, error);
    for (Operation operation = OPERATION_MLP_GATE; ok && operation <= OPERATION_MLP_OUT;
         operation++)
        ok = !model_has(f->config, operation) ||
             run_linear(f, operation, layer->linear[operation], error);
    return ok;
}

// After the last attention, only the tokens whose logits are wanted matter.
static bool run_batch(Forward *f, const int32_t *tokens, int count, int position, int rows,
                      float *logits, Error *error) {
    bind_second_half(f, 0, count);
    bind_embed(f, tokens, count, position);
    bind_linear(f, OPERATION_ATTENTION_IN, count, f->normed, NULL, f->qkv);
    bind_attend(f, count, position);
    int last = f->config->layers - 1;
    bool ok = run(f, OPERATION_EMBED, error);
    for (int layer = 0; ok && layer <= last; layer++)
        ok = run_first_half(f, layer, error) && (layer == last || run_second_half(f, layer, error));
    if (!ok || rows == 0)
        return ok;

    if (rows < count)
        bind_second_half(f, count - rows, rows);
    bind_linear(f, OPERATION_LOGITS, rows, f->normed, NULL, logits);
    const Parameters *parameters = &f->weights->parameters;
    return run_second_half(f, last, error) &&
           run_norm(f, f->stream, parameters->final_norm, error) &&
           run_linear(f, OPERATION_LOGITS, parameters->unembedding, error);
}

// A step has about a hundred launches, and a graph makes them one. The first step in each group of
// keys runs as usual, and is then recorded for the rest.
static bool decode_on_gpu(Forward *f, int32_t token, int position, int rows, float *logits,
                          Error *error) {
    if (token < 0 || token >= f->config->vocabulary)
        return FAIL(error, "cannot run the model: it has no token %d", token);
    sch_copy_to_device(f->gpu, f->step, (int32_t[]){token, position}, 2 * sizeof *f->step);
    bool ok = true;
    if (f->graph && f->graph_limit == group_limit(f, position)) {
        sch_graph_run(f->graph);
    } else {
        sch_graph_free(f->graph);
        ok = run_batch(f, NULL, 1, position, 1, f->step_logits, error);
        sch_graph_begin(f->gpu);
        ok = ok && run_batch(f, NULL, 1, position, 1, f->step_logits, error);
        f->graph = sch_graph_end(f->gpu);
        f->graph_limit = ok ? group_limit(f, position) : 0;
    }
    sch_copy_to_host(f->gpu, logits, f->step_logits,
                     (size_t)rows * (size_t)f->config->vocabulary * sizeof *logits);
    return ok && (!sch_stream_error(f->gpu) ||
                  FAIL(error, "cannot run the model: %s", sch_stream_error(f->gpu)));
}

bool forward_run(Forward *f, const int32_t *tokens, int count, int position, int rows,
                 float *logits, Error *error) {
    if (count < 1 || position < 0 || count > f->config->context - position)
        return FAIL(error, "cannot run %d tokens at position %d of a context of %d", count,
                    position, f->config->context);
    if (rows < 0 || rows > count)
        return FAIL(error, "cannot take the logits of %d tokens from a run of %d", rows, count);
    for (int done = 0; done < count; done += BATCH) {
        int batch = count - done < BATCH ? count - done : BATCH,
            wanted = done + batch - (count - rows);
        wanted = wanted < 0 ? 0 : wanted > batch ? batch : wanted;
        if (!(batch == 1 && f->decodes_by_graph
                  ? decode_on_gpu(f, tokens[done], position + done, wanted, logits, error)
                  : run_batch(f, tokens + done, batch, position + done, wanted, logits, error)))
            return false;
        if (wanted)
            logits += (size_t)wanted * (size_t)f->config->vocabulary;
    }
    return true;
}

bool forward_losses(Forward *f, const float *logits, const int32_t *targets, int rows,
                    float *losses, Error *error) {
    choose_phase(f, rows);
    SchCall *call = f->calls[OPERATION_LOSS];
    sch_bind_dense(call, "logits", logits, SCH_F32, rows, f->config->vocabulary);
    sch_bind_dense(call, "targets", targets, SCH_I32, rows);
    sch_bind_dense(call, "y", losses, SCH_F32, rows);
    return run(f, OPERATION_LOSS, error);
}

// Attention's scratch grows with the position, so one step at the last reserves all of it. A
// failure here would show again in a real step.
static void reserve_scratch(Forward *f) {
    Error ignored;
    choose_phase(f, 1);
    if (f->decodes_by_graph)
        sch_copy_to_device(f->gpu, f->step, (int32_t[]){0, f->config->context - 1},
                           2 * sizeof *f->step);
    bind_attend(f, 1, f->config->context - 1);
    run_attend(f, 0, &ignored);
}

void forward_take_kernels(Forward *f, const Kernels *kernels, int threads) {
    sch_graph_free(f->graph);
    f->graph = NULL;
    f->decodes_by_graph = kernels_decode_by_graph(kernels);
    for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
        for (Operation operation = 0; operation < OPERATION_COUNT; operation++) {
            SchCall *call = sch_call_new(kernels_get(kernels, operation, phase));
            sch_call_set_threads(call, threads);
            sch_call_set_stream(call, f->gpu);
            sch_call_free(f->all_calls[phase][operation]);
            f->all_calls[phase][operation] = call;
        }
    }
    reserve_scratch(f);
}

Forward *forward_new(const Config *config, const Weights *weights, const Kernels *kernels,
                     int threads, Error *error) {
    Forward *f = allocate(1, sizeof *f);
    f->config = config;
    f->weights = weights;
    if (kernels_gpu(kernels)) {
        f->gpu = sch_stream_new_for(kernels_gpu(kernels), 0);
        f->gpu_weights = copy_to_gpu(f, weights->image.bytes, weights->image.size);
        f->step = sch_device_allocate(f->gpu, 2 * sizeof *f->step);
        f->step_logits = sch_device_allocate(f->gpu, (size_t)config->vocabulary * sizeof(float));
    }
    allocate_buffers(f);
    if (config->family == FAMILY_LLAMA)
        set_frequencies(f);
    if (kernels_gpu(kernels) && sch_stream_error(f->gpu)) {
        error_set(error, "%s", sch_stream_error(f->gpu));
        forward_free(f);
        return NULL;
    }
    forward_take_kernels(f, kernels, threads);
    return f;
}

void forward_free(Forward *forward) {
    if (!forward)
        return;
    sch_graph_free(forward->graph);
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        for (Operation operation = 0; operation < OPERATION_COUNT; operation++)
            sch_call_free(forward->all_calls[phase][operation]);
    sch_device_free(forward->gpu, forward->gpu_weights);
    sch_device_free(forward->gpu, forward->step);
    sch_device_free(forward->gpu, forward->step_logits);
    forward->gpu ? sch_device_free(forward->gpu, forward->memory) : free(forward->memory);
    sch_stream_free(forward->gpu);
    free(forward);
}
