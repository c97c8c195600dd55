// Without its sign, a float's bits order as its magnitude does, with infinity and then the NaNs at
// the top. So the largest of those integers tells all that is needed.

#include "weights/weight_check.h"

#include <math.h>
#include <string.h>

// Chunks have a fixed size, so that C compilers vectorize the loops over them.
enum { CHUNK_BYTES = 4096 };

typedef union Chunk {
    int16_t halves[CHUNK_BYTES / sizeof(int16_t)];
    int32_t singles[CHUNK_BYTES / sizeof(int32_t)];
} Chunk;

static int32_t largest_of_halves(const Chunk *chunk) {
    int16_t largest = 0;
    for (size_t i = 0; i < COUNT_OF(chunk->halves); i++) {
        int16_t bits = (int16_t)(chunk->halves[i] & INT16_MAX);
        largest = (int16_t)(bits > largest ? bits : largest);
    }
    return largest;
}

static int32_t largest_of_singles(const Chunk *chunk) {
    int32_t largest = 0;
    for (size_t i = 0; i < COUNT_OF(chunk->singles); i++) {
        int32_t bits = chunk->singles[i] & INT32_MAX;
        largest = bits > largest ? bits : largest;
    }
    return largest;
}

static int32_t largest_bits(const Tensor *tensor, SchType type) {
    int32_t largest = 0;
    for (size_t start = 0; start < tensor->bytes; start += CHUNK_BYTES) {
        size_t size = tensor->bytes - start < CHUNK_BYTES ? tensor->bytes - start : CHUNK_BYTES;
        Chunk chunk;
        memcpy(&chunk, (const char *)tensor->data + start, size);
        memset((char *)&chunk + size, 0, CHUNK_BYTES - size);
        int32_t bits = type == SCH_F32 ? largest_of_singles(&chunk) : largest_of_halves(&chunk);
        largest = bits > largest ? bits : largest;
    }
    return largest;
}

static float f16_magnitude(int32_t bits) {
    enum { FRACTION_BITS = 10, BIAS = 15, SPECIAL_EXPONENT = 31 };
    int exponent = bits >> FRACTION_BITS, fraction = bits % (1 << FRACTION_BITS);
    if (exponent == SPECIAL_EXPONENT)
        return fraction ? NAN : INFINITY;
    if (exponent == 0)
        return ldexpf((float)fraction, 1 - BIAS - FRACTION_BITS);
    return ldexpf((float)(fraction + (1 << FRACTION_BITS)), exponent - BIAS - FRACTION_BITS);
}

// NaN if the tensor holds one.
static float largest_magnitude(const Tensor *tensor, SchType type) {
    int32_t bits = largest_bits(tensor, type);
    if (type == SCH_F16)
        return f16_magnitude(bits);
    if (type == SCH_BF16)
        bits <<= 16; // It is the upper half of an f32.
    float magnitude;
    memcpy(&magnitude, &bits, sizeof magnitude);
    return magnitude;
}

bool check_weights(const Part *part, Format format, Error *error) {
    for (int i = 0; i < part->source_count; i++) {
        const Tensor *tensor = part->sources[i];
        float largest = largest_magnitude(tensor, part->type);
        if (!isfinite(largest))
            return FAIL(error, "tensor %s holds %s, so the checkpoint is damaged", tensor->name,
                        isnan(largest) ? "a NaN" : "an infinity");
        if (part->is_matrix && largest > largest_weight(format))
            return FAIL(error,
                        "tensor %s holds a weight of magnitude %g, but %s holds at most %g; use "
                        "--weights f32",
                        tensor->name, largest, format_name(format), largest_weight(format));
    }
    return true;
}
