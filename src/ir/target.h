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
    int most_private_bytes; // of one Func in one thread
} Gpu;

typedef struct Target {
    int vector_bits;
    int vector_registers;
    int narrowest_masked_bits; // of the elements that it can load and store under a mask
    bool has_fma;
    bool converts_f16;
    bool converts_to_nearest; // LLVM rounds a vector of f32 to i32 in one instruction
    DotProducts dot_products;
    const Gpu *gpu; // or NULL; with one, the rest describes what the CPU and the GPU both have
} Target;

// The shape of tensorize(mma), and the lanes that carry it out.
enum { MMA_LANES = 32, MMA_ROWS = 16, MMA_COLUMNS = 8, MMA_DEPTH = 16, LANES_IN_A_ROW = 4 };

#endif
