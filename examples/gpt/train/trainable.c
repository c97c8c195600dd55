#include "train/trainable.h"

#include "train/automatic.h"
#include "weights/weight_check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { ARRAY_COUNT = 4, LINE_FLOATS = 16 };

static size_t tensor_floats(const Tensor *tensor) {
    return tensor->bytes / sizeof(float);
}

// Each part starts at a cache line.
static size_t part_floats(const Part *part) {
    size_t floats = 0;
    for (int i = 0; i < part->source_count; i++)
        floats += tensor_floats(part->sources[i]);
    return (floats + LINE_FLOATS - 1) / LINE_FLOATS * LINE_FLOATS;
}

static bool is_decayed(const Part *part) {
    return part->shape.inputs > 0;
}

void trainable_describe(Trainable *model, const Config *config) {
    checkpoint_describe(&model->layout, &model->parameters, config);
    for (size_t i = 0; i < model->layout.part_count; i++) {
        const Part *part = &model->layout.parts[i];
        model->count += part_floats(part);
        model->decayed_count += is_decayed(part) ? part_floats(part) : 0;
    }
}

double trainable_bytes(const Trainable *model) {
    return ARRAY_COUNT * (double)model->count * sizeof(float);
}

static void place_parts(Trainable *model) {
    float *next_matrix = model->weights, *next_vector = model->weights + model->decayed_count;
    Tensor *tensor = model->layout.files.tensors;
    for (size_t i = 0; i < model->layout.part_count; i++) {
        const Part *part = &model->layout.parts[i];
        float **next = is_decayed(part) ? &next_matrix : &next_vector, *values = *next;
        *part->place = values;
        for (int k = 0; k < part->source_count; k++, tensor++) {
            tensor->data = values;
            values += tensor_floats(tensor);
        }
        *next += part_floats(part);
    }
    if (model->layout.shares_embedding)
        model->parameters.unembedding.weight = model->parameters.embedding;
}

bool trainable_allocate(Trainable *model, Error *error) {
    if (!image_allocate(&model->memory, (size_t)trainable_bytes(model), error))
        return false;
    model->weights = (void *)model->memory.bytes;
    model->gradients = model->weights + model->count;
    model->means = model->gradients + model->count;
    model->squares = model->means + model->count;
    place_parts(model);
    return true;
}

void trainable_free(Trainable *model) {
    image_free(&model->memory);
    free(model->parameters.layers);
    checkpoint_close(&model->layout);
}

static float *values_of(Trainable *model, const Tensor *tensor) {
    return model->weights + ((const float *)tensor->data - model->weights);
}

// `widening` is for this type, and is compiled when it is first needed.
static bool widen(Compiled *widening, SchType type, const Tensor *source, float *values,
                  const TrainOptions *options, Error *error) {
    if (!widening->kernel) {
        SchContext *c = sch_context_new();
        SchPipeline pipeline = sch_pipeline(c, "widen");
        SchExpr size = sch_size(c, "T");
        sch_input(c, "narrow", type, size);
        sch_output(pipeline, sch_formula(c, "wide(i) = f32(narrow(i))"), size);
        bool ok = compile_for_pieces(widening, pipeline, options, error);
        sch_context_free(c);
        if (!ok)
            return false;
    }
    size_t count = source->bytes / sch_type_size(type);
    sch_bind_dense(widening->call, "narrow", source->data, type, count);
    sch_bind_dense(widening->call, "wide", values, SCH_F32, count);
    return run_compiled(widening, error);
}

bool trainable_load(Trainable *model, const Checkpoint *source, const TrainOptions *options,
                    Error *error) {
    Compiled from_f16 = {0}, from_bf16 = {0};
    safetensors_prefault(&source->files);
    bool ok = true;
    for (size_t i = 0; ok && i < source->part_count; i++) {
        const Part *part = &source->parts[i];
        ok = check_weights(part, FORMAT_F32, error);
        for (int k = 0; ok && k < part->source_count; k++) {
            float *values = values_of(model, model->layout.parts[i].sources[k]);
            if (part->type == SCH_F32)
                memcpy(values, part->sources[k]->data, part->sources[k]->bytes);
            else
                ok = widen(part->type == SCH_F16 ? &from_f16 : &from_bf16, part->type,
                           part->sources[k], values, options, error);
        }
    }
    compiled_free(&from_f16);
    compiled_free(&from_bf16);
    return ok;
}

// Box and Muller's way from two uniform numbers to a normal one.
static bool compile_normal(Compiled *normal, const TrainOptions *options, Error *error) {
    SchContext *c = sch_context_new();
    SchPipeline pipeline = sch_pipeline(c, "normal");
    SchFunc y = sch_formula(c,
                            "size T\nparam seed: u64\nparam tensor: i64\n"
                            "param mean: f32\nparam deviation: f32\n"
                            "radius(i) = sqrt(-2 * log(1 - random(seed, tensor, i, 0)))\n"
                            "angle(i) = %g * random(seed, tensor, i, 1)\n"
                            "y(i) = mean + deviation * (radius(i) * cos(angle(i)))",
                            2 * M_PI);
    sch_output(pipeline, y, sch_find_scalar(c, "T"));
    bool ok = compile_for_pieces(normal, pipeline, options, error);
    sch_context_free(c);
    return ok;
}

bool trainable_randomize(Trainable *model, const Config *config, double deviation,
                         const TrainOptions *options, Error *error) {
    Compiled normal = {0};
    bool ok = compile_normal(&normal, options, error);
    for (size_t i = 0; ok && i < model->layout.files.tensor_count; i++) {
        const Tensor *tensor = &model->layout.files.tensors[i];
        bool is_vector = tensor->rank == 1, is_gain = is_vector && !strstr(tensor->name, ".bias");
        // GPT-2 shrinks the layers that add to the residual stream, of which a block has two.
        double shrinking = strstr(tensor->name, ".c_proj.") ? sqrt(2.0 * config->layers) : 1;
        sch_bind_param(normal.call, "seed", options->seed);
        sch_bind_param(normal.call, "tensor", i);
        sch_bind_param(normal.call, "mean", is_gain ? 1 : 0);
        sch_bind_param(normal.call, "deviation", is_vector ? 0 : deviation / shrinking);
        sch_bind_dense(normal.call, "y", values_of(model, tensor), SCH_F32, tensor_floats(tensor));
        ok = run_compiled(&normal, error);
    }
    compiled_free(&normal);
    return ok;
}

uint64_t trainable_fingerprint(const Trainable *model) {
    return XXH3_64bits(model->weights, model->count * sizeof(float));
}
