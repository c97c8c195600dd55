// A model's tensors, found in its files and checked against its configuration.

#ifndef GPT_CHECKPOINT_H
#define GPT_CHECKPOINT_H

#include "model/model.h"
#include "weights/safetensors.h"

// Where each part of the model is, once it is converted. A bias is NULL where there is none.
typedef struct Affine {
    const void *weight; // a packed matrix, or a norm's f32 gain
    const void *bias;   // f32
} Affine;

typedef struct Layer {
    Affine attention_norm, mlp_norm;
    Affine linear[OPERATION_LOGITS]; // by Operation
} Layer;

typedef struct Parameters {
    const void *embedding;
    const void *position_table; // f32 [positions, width], or NULL
    Layer *layers;
    Affine final_norm, unembedding;
} Parameters;

enum { MAX_SOURCES = 3, TENSOR_NAME_SIZE = 192 };

// One of those, and the tensors that make it, one after another.
typedef struct Part {
    const void **place;
    const Tensor *sources[MAX_SOURCES];
    int source_count;
    SchType type;
    MatrixShape shape;
    bool is_matrix, is_transposed;
} Part;

typedef struct Checkpoint {
    Safetensors files;
    Part *parts;
    size_t part_count;
    bool shares_embedding;                     // then the output matrix is no part of its own
    char (*described_names)[TENSOR_NAME_SIZE]; // or NULL, if the tensors are from files
} Checkpoint;

// Reads model.safetensors, or the shards that model.safetensors.index.json lists. The parts point
// into `parameters`, whose layers it allocates. Close it whether or not this succeeds.
bool checkpoint_open(Checkpoint *checkpoint, Parameters *parameters, const Config *config,
                     const char *folder, Error *error);
// The same without files: the F32 tensors that transformers would save for the configuration, in
// the order of their parts, and with no data.
void checkpoint_describe(Checkpoint *checkpoint, Parameters *parameters, const Config *config);
void checkpoint_close(Checkpoint *checkpoint);

#endif
