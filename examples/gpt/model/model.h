// GPT-2 and Llama as libsched algorithms: what is computed, and nothing about how.
//
// The model's dimensions are constants, so the code is specialised to them. The size T, the number
// of tokens, and the parameter `position`, where the first of them stands, are given at run time.

#ifndef GPT_MODEL_H
#define GPT_MODEL_H

#include "model/format.h"
#include "weights/config.h"

// A matrix is the buffers of format.h. A `bias` is there only if the model has one.
typedef enum Operation {
    OPERATION_ATTEND, // qkv, position, scale, frequencies -> y, appending to `keys` and `values`
    OPERATION_ATTENTION_IN,  // x, matrix, bias -> y: queries, keys and values
    OPERATION_ATTENTION_OUT, // x, matrix, bias, other -> y, plus the other
    OPERATION_MLP_GATE,      // x, matrix, bias -> y, through the activation
    OPERATION_MLP_UP,        // x, matrix, bias, other -> y, times the other; only in Llama
    OPERATION_MLP_OUT,       // x, matrix, bias, other -> y, plus the other
    OPERATION_LOGITS,        // x, matrix -> y
    OPERATION_EMBED,         // tokens, matrix, position, position_table -> y
    OPERATION_NORM,          // x, gain, bias -> y
    OPERATION_LOSS,          // logits, targets -> y: the cross-entropy of each token
    OPERATION_COUNT,
} Operation;

typedef enum Phase {
    PHASE_PREFILL, // any number of tokens: limited by arithmetic
    PHASE_DECODE,  // one token: limited by how fast the weights stream in from memory
    PHASE_COUNT,
} Phase;

// On a GPU, a step of decoding attends to whole groups of this many keys.
enum { KEYS_IN_A_GROUP = 128 };

static inline bool is_linear(Operation operation) {
    return operation >= OPERATION_ATTENTION_IN && operation <= OPERATION_LOGITS;
}

static inline bool model_has_other(Operation operation) {
    return operation == OPERATION_ATTENTION_OUT || operation == OPERATION_MLP_UP ||
           operation == OPERATION_MLP_OUT;
}

bool model_has(const Config *config, Operation operation);
// Of a linear layer, or of the embedding.
MatrixShape model_matrix_shape(const Config *config, Operation operation);
bool model_has_bias(const Config *config, Operation operation);

// Builds the operation in a context of its own.
SchPipeline model_define(SchContext *c, const Config *config, Format format, Operation operation);
// The same, with a layer norm in f32. Unless it is plain, there are two more differences. A
// prefill's products have bf16 operands, for tensor cores. And decoding can be replayed as a graph:
// the input `step` holds the token and its position, and the parameter `limit` is the end of that
// position's group of keys.
SchPipeline model_define_for_gpu(SchContext *c, const Config *config, Format format,
                                 Operation operation, Phase phase, bool is_plain);

// The same in f32, for training on a fixed number of tokens, with these differences:
//
// - A linear layer takes the input `matrix`, in the layout of the model's files.
// - Attention takes a whole sequence, and has no cache.
// - The embedding is given its rows, as `word` and `place`, so that its gradient touches no others.
// - The MLP's first layers end at their biases, since the gradient needs the values there.
//   model_define_activation does the rest: x, other -> y.
SchPipeline model_define_for_training(SchContext *c, const Config *config, Operation operation,
                                      int tokens);
SchPipeline model_define_activation(SchContext *c, const Config *config, int tokens);

#endif
