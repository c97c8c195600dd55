#include "weights/checkpoint.h"

#include "support/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME_SIZE = 96, SHAPE_TEXT_SIZE = 24 * MAX_TENSOR_RANK };

// Opening the checkpoint

static bool add_file(Safetensors *checkpoint, const char *folder, const char *name, Error *error) {
    char *path = join_path(folder, name);
    bool ok = safetensors_add_file(checkpoint, path, error);
    free(path);
    return ok;
}

// The index maps each tensor's name to its file. `added` collects the names of those files.
static bool add_shards(Safetensors *checkpoint, const char *folder, json_t *map, json_t *added,
                       Error *error) {
    if (!json_is_object(map))
        return REFUSE_FIELD(error, "weight_map", map, "it must map tensors to files");
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *file = json_object_iter_value(at);
        const char *file_name = json_string_value(file);
        if (!file_name || strchr(file_name, '/'))
            return REFUSE_FIELD(error, name, file, "it must name a file in the same folder");
        if (!json_object_get(added, file_name) && !add_file(checkpoint, folder, file_name, error))
            return false;
        json_object_set_new(added, file_name, json_true());
        if (!safetensors_find(checkpoint, name))
            return REFUSE_FIELD(error, name, file, "that file does not hold it");
    }
    for (size_t i = 0; i < checkpoint->tensor_count; i++)
        if (safetensors_find(checkpoint, checkpoint->tensors[i].name) != &checkpoint->tensors[i])
            return FAIL(error, "two of its files hold tensor %s", checkpoint->tensors[i].name);
    return true;
}

static bool open_shards(Safetensors *checkpoint, const char *folder, const char *index_path,
                        Error *error) {
    json_t *index = read_json_file(index_path, error), *added = json_object();
    bool ok =
        index && add_shards(checkpoint, folder, json_object_get(index, "weight_map"), added, error);
    json_decref(added);
    if (!ok)
        error_locate(error, index_path);
    json_decref(index);
    return ok;
}

// Finding the tensors

typedef struct Loader {
    Checkpoint *checkpoint;
    const Config *config;
    char scope[NAME_SIZE / 2]; // "h.3."
    Error *error;
} Loader;

static void add_prefix(char prefixed[TENSOR_NAME_SIZE], const Config *config, const char *name) {
    snprintf(prefixed, TENSOR_NAME_SIZE, "%s.%s",
             config->family == FAMILY_GPT2 ? "transformer" : "model", name);
}

// A model with a head saves its names with a prefix, and a bare one without.
static const Tensor *find(const Loader *loader, const char *name) {
    char prefixed[TENSOR_NAME_SIZE];
    add_prefix(prefixed, loader->config, name);
    const Tensor *tensor = safetensors_find(&loader->checkpoint->files, prefixed);
    return tensor ? tensor : safetensors_find(&loader->checkpoint->files, name);
}

static const char *show_shape(char text[SHAPE_TEXT_SIZE], const int64_t *shape, int rank) {
    int length = 0;
    text[0] = '\0';
    for (int d = 0; d < rank; d++)
        length += snprintf(text + length, (size_t)(SHAPE_TEXT_SIZE - length), "%s%lld",
                           d ? ", " : "", (long long)shape[d]);
    return text;
}

static Part *begin_part(const Loader *loader, Part part) {
    Checkpoint *checkpoint = loader->checkpoint;
    checkpoint->parts = reallocate(checkpoint->parts, checkpoint->part_count + 1, sizeof part);
    checkpoint->parts[checkpoint->part_count] = part;
    return &checkpoint->parts[checkpoint->part_count++];
}

static const Tensor *describe_tensor(const Loader *loader, const char *name, const int64_t *shape,
                                     int rank) {
    Safetensors *files = &loader->checkpoint->files;
    char *full_name = loader->checkpoint->described_names[files->tensor_count];
    if (strcmp(name, "lm_head.weight") == 0)
        snprintf(full_name, TENSOR_NAME_SIZE, "%s", name);
    else
        add_prefix(full_name, loader->config, name);
    Tensor *tensor = &files->tensors[files->tensor_count++];
    *tensor = (Tensor){.name = full_name, .type = "F32", .rank = rank, .bytes = sizeof(float)};
    for (int d = 0; d < rank; d++) {
        tensor->shape[d] = shape[d];
        tensor->bytes *= (size_t)shape[d];
    }
    return tensor;
}

// Adds a tensor with this many outputs to the part. One with no inputs is a vector.
static bool add_source(const Loader *loader, Part *part, const char *module, const char *kind,
                       int outputs) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s%s.%s", loader->scope, module, kind);
    int inputs = part->shape.inputs, rank = inputs ? 2 : 1;
    const int64_t shape[] = {part->is_transposed ? inputs : outputs,
                             part->is_transposed ? outputs : inputs};
    const Tensor *tensor = loader->checkpoint->described_names
                               ? describe_tensor(loader, name, shape, rank)
                               : find(loader, name);
    if (!tensor)
        return FAIL(loader->error, "tensor %s is missing, but config.json calls for it", name);
    SchType type = strcmp(tensor->type, "F32") == 0   ? SCH_F32
                   : strcmp(tensor->type, "F16") == 0 ? SCH_F16
                                                      : SCH_BF16;
    if (type == SCH_BF16 && strcmp(tensor->type, "BF16") != 0)
        return FAIL(loader->error, "tensor %s is %s, but only F32, F16 and BF16 are supported",
                    tensor->name, tensor->type);
    if (part->source_count && type != part->type)
        return FAIL(loader->error, "tensor %s is %s, but %s is %s", tensor->name, tensor->type,
                    part->sources[0]->name, part->sources[0]->type);

    if (tensor->rank != rank || memcmp(tensor->shape, shape, (size_t)rank * sizeof *shape) != 0) {
        char found[SHAPE_TEXT_SIZE], wanted[SHAPE_TEXT_SIZE];
        return FAIL(loader->error, "tensor %s has shape [%s], but config.json calls for [%s]",
                    tensor->name, show_shape(found, tensor->shape, tensor->rank),
                    show_shape(wanted, shape, rank));
    }
    part->type = type;
    part->shape.outputs += outputs;
    part->sources[part->source_count++] = tensor;
    return true;
}

static bool take_vector(const Loader *loader, const void **place, const char *module,
                        const char *kind) {
    return add_source(loader, begin_part(loader, (Part){.place = place}), module, kind,
                      loader->config->width);
}

static bool take_norm(const Loader *loader, Affine *norm, const char *module) {
    return take_vector(loader, &norm->weight, module, "weight") &&
           (!model_has_bias(loader->config, OPERATION_NORM) ||
            take_vector(loader, &norm->bias, module, "bias"));
}

// Llama keeps queries, keys and values apart, and GPT-2 stores its matrices transposed.
static bool take_linear(const Loader *loader, Affine *linear, Operation operation) {
    static const char *const modules[][OPERATION_LOGITS][MAX_SOURCES] = {
        [FAMILY_GPT2] = {[OPERATION_ATTENTION_IN] = {"attn.c_attn"},
                         [OPERATION_ATTENTION_OUT] = {"attn.c_proj"},
                         [OPERATION_MLP_GATE] = {"mlp.c_fc"},
                         [OPERATION_MLP_OUT] = {"mlp.c_proj"}},
        [FAMILY_LLAMA] = {
            [OPERATION_ATTENTION_IN] = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
            [OPERATION_ATTENTION_OUT] = {"self_attn.o_proj"},
            [OPERATION_MLP_GATE] = {"mlp.gate_proj"},
            [OPERATION_MLP_UP] = {"mlp.up_proj"},
            [OPERATION_MLP_OUT] = {"mlp.down_proj"}}};
    const Config *config = loader->config;
    const char *const *names = modules[config->family][operation];
    MatrixShape shape = model_matrix_shape(config, operation);
    int keys = config->key_heads * config->head_width,
        outputs[] = {shape.outputs - (names[1] ? 2 * keys : 0), keys, keys};
    Part kinds[] = {{.place = &linear->weight,
                     .shape.inputs = shape.inputs,
                     .is_matrix = true,
                     .is_transposed = config->family == FAMILY_GPT2},
                    {.place = &linear->bias}};
    for (int is_bias = 0; is_bias <= model_has_bias(config, operation); is_bias++) {
        Part *part = begin_part(loader, kinds[is_bias]);
        for (int i = 0; i < MAX_SOURCES && names[i]; i++)
            if (!add_source(loader, part, names[i], is_bias ? "bias" : "weight", outputs[i]))
                return false;
    }
    return true;
}

static const struct {
    const char *layers, *layer_count, *attention_norm, *mlp_norm, *final_norm, *embedding;
} spellings[] = {
    [FAMILY_GPT2] = {"h", "n_layer", "ln_1", "ln_2", "ln_f", "wte"},
    [FAMILY_LLAMA] = {"layers", "num_hidden_layers", "input_layernorm", "post_attention_layernorm",
                      "norm", "embed_tokens"},
};

static bool take_layers(Loader loader, Parameters *parameters) {
    const Config *config = loader.config;
    const char *layers = spellings[config->family].layers,
               *first_norm = spellings[config->family].attention_norm;
    parameters->layers = allocate((size_t)config->layers, sizeof *parameters->layers);
    for (int i = 0; i < config->layers; i++) {
        Layer *layer = &parameters->layers[i];
        snprintf(loader.scope, sizeof loader.scope, "%s.%d.", layers, i);
        if (!take_norm(&loader, &layer->attention_norm, first_norm) ||
            !take_norm(&loader, &layer->mlp_norm, spellings[config->family].mlp_norm))
            return false;
        for (Operation operation = OPERATION_ATTENTION_IN; operation < OPERATION_LOGITS;
             operation++)
            if (model_has(config, operation) &&
                !take_linear(&loader, &layer->linear[operation], operation))
                return false;
    }
    char surplus[NAME_SIZE];
    snprintf(surplus, sizeof surplus, "%s.%d.%s.weight", layers, config->layers, first_norm);
    if (find(&loader, surplus))
        return FAIL(loader.error, "it holds tensor %s, but \"%s\" in config.json is %d", surplus,
                    spellings[config->family].layer_count, config->layers);
    return true;
}

static bool take_table(const Loader *loader, const void **place, const char *module, int rows,
                       bool is_matrix) {
    Part table = {.place = place, .shape.inputs = loader->config->width, .is_matrix = is_matrix};
    return add_source(loader, begin_part(loader, table), module, "weight", rows);
}

static bool are_identical(const Tensor *a, const Tensor *b) {
    return strcmp(a->type, b->type) == 0 && a->bytes == b->bytes &&
           memcmp(a->data, b->data, a->bytes) == 0;
}

// A tied checkpoint may hold the shared matrix under either name, or under both. If the two differ,
// they were trained apart whatever config.json says, and transformers uses both too.
static bool take_embeddings(const Loader *loader, Parameters *parameters) {
    const Config *config = loader->config;
    const char *input = spellings[config->family].embedding;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s.weight", input);
    const Tensor *embedding = find(loader, name), *output = find(loader, "lm_head.weight");
    bool is_shared = config->tied && (!embedding || !output || are_identical(embedding, output));
    if (is_shared && !embedding && output)
        input = "lm_head";
    loader->checkpoint->shares_embedding = is_shared;
    return take_table(loader, &parameters->embedding, input, config->vocabulary, true) &&
           (is_shared || take_table(loader, &parameters->unembedding.weight, "lm_head",
                                    config->vocabulary, true)) &&
           (config->family != FAMILY_GPT2 ||
            take_table(loader, &parameters->position_table, "wpe", config->positions, false));
}

static bool take_all(const Loader *loader, Parameters *parameters) {
    return take_embeddings(loader, parameters) && take_layers(*loader, parameters) &&
           take_norm(loader, &parameters->final_norm, spellings[loader->config->family].final_norm);
}

// With PEFT installed, transformers would add the adapter's weights to the model's.
static bool require_no_adapter(const char *folder, Error *error) {
    const char *name = "adapter_config.json";
    if (!has_file(folder, name))
        return true;
    error_set(error,
              "adapters are not supported; merge this one into the model, or remove the file "
              "to run without it");
    return fail_in_file(error, folder, name);
}

bool checkpoint_open(Checkpoint *checkpoint, Parameters *parameters, const Config *config,
                     const char *folder, Error *error) {
    *checkpoint = (Checkpoint){0};
    if (!require_no_adapter(folder, error))
        return false;
    char *whole = join_path(folder, "model.safetensors");
    char *index = join_path(folder, "model.safetensors.index.json");
    bool sharded = access(whole, F_OK) != 0 && access(index, F_OK) == 0;
    bool ok = sharded ? open_shards(&checkpoint->files, folder, index, error)
                      : safetensors_add_file(&checkpoint->files, whole, error);
    if (ok && !take_all(&(Loader){checkpoint, config, "", error}, parameters)) {
        error_locate(error, sharded ? index : whole);
        ok = false;
    }
    free(whole);
    free(index);
    return ok;
}

void checkpoint_describe(Checkpoint *checkpoint, Parameters *parameters, const Config *config) {
    // Parts point at the tensors, so those must not move. The rest of a model has fewer than a
    // layer.
    enum { MOST_IN_A_LAYER = 18 };
    size_t most = ((size_t)config->layers + 1) * MOST_IN_A_LAYER;
    *checkpoint = (Checkpoint){.files.tensors = allocate(most, sizeof(Tensor)),
                               .described_names = allocate(most, TENSOR_NAME_SIZE)};
    Error never_set;
    take_all(&(Loader){checkpoint, config, "", &never_set}, parameters);
}

void checkpoint_close(Checkpoint *checkpoint) {
    free(checkpoint->described_names);
    free(checkpoint->parts);
    safetensors_close(&checkpoint->files);
}
