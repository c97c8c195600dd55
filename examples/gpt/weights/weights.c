#include "weights/weights.h"

#include "model/schedules.h"
#include "weights/weight_check.h"

#include <math.h>
#include <stdlib.h>

static size_t value_count(const Part *part) {
    return (size_t)part->shape.outputs * (size_t)(part->shape.inputs ? part->shape.inputs : 1);
}

// Each part starts at a cache line.
static size_t part_bytes(const Part *part, Format format) {
    return part->is_matrix ? packed_bytes(format, part->shape)
                           : (value_count(part) * sizeof(float) + 63) / 64 * 64;
}

// Converting

typedef enum Conversion { WIDEN, PACK, PACK_TRANSPOSED, CONVERSION_COUNT } Conversion;

typedef struct Converter {
    Format format;
    int threads;
    SchKernel *kernels[CONVERSION_COUNT][SCH_F32 - SCH_F16 + 1]; // by the source's type
    const Parameters *parameters;
    Error *error;
} Converter;

static SchPipeline define_widening(SchContext *c, SchType type) {
    SchExpr N = sch_size(c, "N");
    SchFunc source = sch_input(c, "source", type, N), wide = sch_func(c, "wide");
    SchVar i = sch_var(c, "i");
    sch_define(sch_at(wide, i), sch_cast(SCH_F32, sch_at(source, i)));
    SchPipeline pipeline = sch_pipeline(c, "widen");
    sch_output(pipeline, wide, N);
    return pipeline;
}

static const SchKernel *kernel_for(Converter *converter, Conversion conversion, SchType type) {
    SchKernel **kernel = &converter->kernels[conversion][type - SCH_F16];
    if (*kernel)
        return *kernel;
    SchContext *context = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(conversion == WIDEN ? define_widening(context, type)
                                             : define_packing(context, converter->format, type,
                                                              conversion == PACK_TRANSPOSED));
    if (conversion != WIDEN)
        schedule_packing(schedule, converter->format);
    *kernel = sch_compile(schedule, NULL);
    if (!*kernel)
        error_set(converter->error, "cannot convert the weights: %s", sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    sch_context_free(context);
    return *kernel;
}

// Release the result with free.
static char *joined_sources(const Part *part) {
    char *joined = allocate(value_count(part), sch_type_size(part->type)), *next = joined;
    for (int i = 0; i < part->source_count; next += part->sources[i++]->bytes)
        memcpy(next, part->sources[i]->data, part->sources[i]->bytes);
    return joined;
}

// In GPT-2 the last norm makes three inputs of the output matrix a hundred times the size of the
// rest, and rounding their weights would cost more than all other rounding together. Release it
// with free.
static int32_t *choose_anchors(const Converter *converter, const Part *part) {
    enum { OUTLIER_RATIO = 4 };
    const Parameters *parameters = converter->parameters;
    const float *gains = parameters->final_norm.weight;
    int inputs = *part->place == parameters->unembedding.weight ? part->shape.inputs : 0;
    int32_t *anchors = allocate((size_t)block_count(part->shape), sizeof *anchors);
    for (int block = 0, first = 0; block < block_count(part->shape);
         block++, first += BLOCK_INPUTS) {
        int count = inputs - first < BLOCK_INPUTS ? inputs - first : BLOCK_INPUTS, largest = 0;
        float total = 0;
        for (int i = 0; i < count; i++) {
            total += fabsf(gains[first + i]);
            largest = fabsf(gains[first + i]) > fabsf(gains[first + largest]) ? i : largest;
        }
        anchors[block] =
            count > 0 && fabsf(gains[first + largest]) * (float)count > OUTLIER_RATIO * total
                ? largest
                : -1;
    }
    return anchors;
}

static bool convert(Converter *converter, const Part *part) {
    Conversion conversion = !part->is_matrix ? WIDEN : part->is_transposed ? PACK_TRANSPOSED : PACK;
    const SchKernel *kernel = kernel_for(converter, conversion, part->type);
    if (!kernel)
        return false;
    char *joined = part->source_count > 1 ? joined_sources(part) : NULL;
    const void *source = joined ? joined : part->sources[0]->data;
    int32_t *anchors =
        part->is_matrix && is_quantized(converter->format) ? choose_anchors(converter, part) : NULL;
    SchCall *call = sch_call_new(kernel);
    if (anchors)
        sch_bind_dense(call, "anchors", anchors, SCH_I32, block_count(part->shape));
    sch_call_set_threads(call, converter->threads);
    if (conversion == WIDEN) {
        sch_bind_dense(call, "source", source, part->type, value_count(part));
        sch_bind_dense(call, "wide", *part->place, SCH_F32, value_count(part));
    } else {
        int extents[] = {part->shape.outputs, part->shape.inputs};
        sch_bind_dense(call, "source", source, part->type, extents[part->is_transposed],
                       extents[!part->is_transposed]);
        bind_packed(call, converter->format, part->shape, *part->place, false);
    }
    bool ok = sch_run(call) == SCH_OK || FAIL(converter->error, "cannot convert %s: %s",
                                              part->sources[0]->name, sch_call_error(call));
    sch_call_free(call);
    free(anchors);
    free(joined);
    return ok;
}

// The matrices come last, since the norms' gains guide their rounding.
static bool convert_all(const Checkpoint *checkpoint, const Weights *weights, int threads,
                        Error *error) {
    Converter converter = {.format = weights->format,
                           .parameters = &weights->parameters,
                           .threads = threads,
                           .error = error};
    safetensors_prefault(&checkpoint->files);
    bool ok = true;
    for (size_t i = 0; ok && i < checkpoint->part_count; i++)
        ok = check_weights(&checkpoint->parts[i], weights->format, error);
    for (int matrices = 0; matrices < 2; matrices++)
        for (size_t i = 0; ok && i < checkpoint->part_count; i++)
            ok = checkpoint->parts[i].is_matrix != matrices ||
                 convert(&converter, &checkpoint->parts[i]);
    for (Conversion conversion = 0; conversion < CONVERSION_COUNT; conversion++)
        for (size_t i = 0; i < COUNT_OF(converter.kernels[0]); i++)
            sch_kernel_free(converter.kernels[conversion][i]);
    return ok;
}

// Loading

// Changes with the files, with which tensors are taken from them, and with the layout. The version
// also rises when a new check could refuse weights that are already cached.
static uint64_t fingerprint(const Checkpoint *checkpoint) {
    enum { LAYOUT_VERSION = 3 };
    uint64_t hash = hash_bytes(LAYOUT_VERSION, &checkpoint->files.fingerprint, sizeof hash);
    for (size_t i = 0; i < checkpoint->part_count; i++) {
        const char *name = checkpoint->parts[i].sources[0]->name;
        hash = hash_bytes(hash, name, strlen(name) + 1);
    }
    return hash;
}

static void place_parts(Weights *weights, const Checkpoint *checkpoint) {
    const char *next = weights->image.bytes;
    for (size_t i = 0; i < checkpoint->part_count;
         next += part_bytes(&checkpoint->parts[i++], weights->format))
        *checkpoint->parts[i].place = next;
    if (checkpoint->shares_embedding)
        weights->parameters.unembedding.weight = weights->parameters.embedding;
}

static bool fill_image(Weights *weights, const Checkpoint *checkpoint, const char *path, bool maps,
                       int threads, Error *error) {
    size_t size = 0;
    for (size_t i = 0; i < checkpoint->part_count; i++)
        size += part_bytes(&checkpoint->parts[i], weights->format);
    if (!image_allocate(&weights->image, size, error))
        return false;
    weights->was_cached = path && (maps ? image_map : image_read)(&weights->image, path,
                                                                  fingerprint(checkpoint), threads);
    place_parts(weights, checkpoint);
    if (!weights->was_cached && !convert_all(checkpoint, weights, threads, error))
        return false;
    if (!weights->was_cached && path)
        image_write(&weights->image, path, fingerprint(checkpoint), &weights->cache_problem);
    return true;
}

static bool load(Weights *weights, const Config *config, const char *folder, Format format,
                 const char *cache_folder, bool maps, int threads, Error *error) {
    *weights = (Weights){.format = format};
    Checkpoint checkpoint;
    const char *layout = format == FORMAT_BF16_PAIRS ? "bf16-pairs" : format_name(format);
    char *path = cache_folder ? image_path(cache_folder, folder, layout) : NULL;
    bool ok = checkpoint_open(&checkpoint, &weights->parameters, config, folder, error);
    if (ok && !fill_image(weights, &checkpoint, path, maps, threads, error)) {
        error_locate(error, folder);
        ok = false;
    }
    checkpoint_close(&checkpoint);
    free(path);
    return ok;
}

bool weights_load(Weights *weights, const Config *config, const char *folder, Format format,
                  const char *cache_folder, int threads, Error *error) {
    return load(weights, config, folder, format, cache_folder, false, threads, error);
}

bool weights_map(Weights *weights, const Config *config, const char *folder, Format format,
                 const char *cache_folder, int threads, Error *error) {
    return load(weights, config, folder, format, cache_folder, true, threads, error);
}

void weights_free(Weights *weights) {
    free(weights->parameters.layers);
    image_free(&weights->image);
}
