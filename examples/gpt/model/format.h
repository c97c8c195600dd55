// How a weight matrix is stored. Its rows, one for each output, are packed in panels of 16. A panel
// holds the first inputs of all 16 rows, then the next ones, and so on, so a product reads it once,
// from front to back. Rows and blocks are padded with zeros.
//
//     f32, f16, bf16   one input of each row at a time
//     bf16 in pairs    two of each row
//     q8               two of each row, as i8
//     q4               eight of each row in four bytes: the first four in the low halves, plus 8
//
// In q8 and q4, each block of 32 inputs of a row has an f16 scale. The scales follow the panels.

#ifndef GPT_FORMAT_H
#define GPT_FORMAT_H

#include "support/support.h"

#include <sched/sch.h>

typedef enum Format {
    FORMAT_F32,
    FORMAT_F16,
    FORMAT_BF16,
    FORMAT_Q8,
    FORMAT_Q4,
    FORMAT_BF16_PAIRS, // what bf16 becomes on a CPU that has dot products for it
    FORMAT_COUNT
} Format;

enum { PANEL_ROWS = 16, BLOCK_INPUTS = 32, Q4_ZERO = 8 };

typedef struct MatrixShape {
    int outputs, inputs;
} MatrixShape;

// As the user knows it, which is the same for both kinds of bf16.
const char *format_name(Format format);

// The form in which this machine's CPU should hold weights of that format.
Format format_for_this_cpu(Format format);

static inline bool is_quantized(Format format) {
    return format == FORMAT_Q8 || format == FORMAT_Q4;
}

static inline int block_count(MatrixShape shape) {
    return (shape.inputs + BLOCK_INPUTS - 1) / BLOCK_INPUTS;
}

// With the padding that makes whole pairs.
static inline int paired_inputs(MatrixShape shape) {
    return (shape.inputs + 1) / 2 * 2;
}

// The greatest magnitude that a weight may have. A greater one could be stored as infinite.
float largest_weight(Format format);

// A multiple of 64.
size_t packed_bytes(Format format, MatrixShape shape);

// Declares the inputs "packed" and "scales", and defines weight(n, k), an f32. A quantized matrix
// also has code(n, k), as it is stored, and scale(n, block), an f32.
void declare_packed(SchContext *c, Format format, MatrixShape shape);

// The way there: from "source", of any shape, to the outputs "packed" and "scales". If those
// are quantized, the input "anchors" says which input of each block to keep exact, or is -1.
SchPipeline define_packing(SchContext *context, Format format, SchType source_type,
                           bool is_transposed);

// Binds an array that stays where the model runs.
#define bind_resident(is_on_gpu, ...) \
    ((is_on_gpu) ? sch_bind_device(__VA_ARGS__) : sch_bind_dense(__VA_ARGS__))

// Both bind those two buffers. The second is cheaper, and keeps the shape.
void bind_packed(SchCall *call, Format format, MatrixShape shape, const void *matrix,
                 bool is_on_gpu);
void point_at_packed(SchCall *call, Format format, MatrixShape shape, const void *matrix);

#endif
