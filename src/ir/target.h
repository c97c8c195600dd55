// What lowering needs to know about the machine.

#ifndef IR_TARGET_H
#define IR_TARGET_H

#include <stdbool.h>

// The best that a machine has for sums of products of narrow integers.
typedef enum DotProducts {
    DOT_SSE2,
    DOT_SSSE3,
    DOT_AVX2,
    DOT_VNNI,
    DOT_NEON,
    DOT_NEON_DOTPROD
} DotProducts;

// What a kind of GPU allows. A device may allow less, which a run then reports.
typedef struct Gpu {
    const char *name;       // of its target
    int warp_lanes;         // threads that can exchange values; a power of two
    int most_threads;       // in a block
    int most_shared_bytes;  // of a block
    int sure_shared_bytes;  // what an automatic schedule may count on a device to have
    int most_private_bytes; // of one Func in one thread
    bool has_tensor_cores;
    bool converts_halves;         // f32 to and from f16, and to bf16
    bool approximates_exp;        // of f32, which the fast mode then uses
    bool has_typed_shared_memory; // its bytes cannot hold elements of one size and then another
    int exchange_bytes;           // of shared memory, for each thread of a kernel with shuffles
} Gpu;

typedef struct Target {
    int vector_bits;
    int vector_registers;
    int narrowest_masked_bits; // of the elements that it can load and store under a mask
    bool has_fma;
    bool converts_f16;
    bool converts_to_nearest; // LLVM rounds a vector of f32 to i32 in one instruction
    bool permutes_bytes;      // across a whole register
    bool has_fast_gathers;    // they are no slower than a load for each lane
    bool has_bf16_dot_products;
    DotProducts dot_products;
    const Gpu *gpu; // or NULL; with one, the rest describes what the CPU and the GPU both have
} Target;

static inline bool is_neon(const Target *target) {
    return target->dot_products >= DOT_NEON;
}

// AVX without AVX2 has wide vectors, but only for floats.
static inline int integer_vector_bits(const Target *target) {
    return target->dot_products >= DOT_AVX2 ? target->vector_bits : 128;
}

// How many entries of this size one permutation can choose among; 0 if there is none.
static inline int permuted_entries(const Target *target, int bits) {
    if (target->gpu || target->dot_products == DOT_SSE2)
        return 0;
    if (target->vector_bits == 512 && (bits > 8 || target->permutes_bytes))
        return 2 * 512 / bits;
    if (bits == 8)
        return is_neon(target) ? 64 : 16;
    return bits == 32 && integer_vector_bits(target) == 256 ? 8 : 0;
}

// The most entries of a table that it is faster to hold in registers than to read lane by lane.
static inline int longest_permuted_table(const Target *target, int bits) {
    int entries = permuted_entries(target, bits);
    return bits == 8 && entries ? 256 : entries * (target->vector_bits == 512 ? 8 : 4);
}

// Lanes that are at most this many elements apart can be masked as a run with gaps.
enum { LONGEST_MASKED_STRIDE = 4 };

// The shape of tensorize(mma), and the lanes that carry it out.
enum { MMA_LANES = 32, MMA_ROWS = 16, MMA_COLUMNS = 8, MMA_DEPTH = 16, LANES_IN_A_ROW = 4 };

#endif
