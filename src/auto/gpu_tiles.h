// What the tiled kernels of gpu_products.c and gpu_attention.c have in common.

#ifndef AUTO_GPU_TILES_H
#define AUTO_GPU_TILES_H

#include "auto/loops.h"

// Nothing yet ties it to a place or a device.
bool is_free_to_change(const Node *node);

// Whether a tile of it is a box in which two dimensions each follow one of the `tiled` axes.
bool can_stage(const LinearAccess *read, VariableSet tiled);

// Whether the update adds products of two f16 or two bf16, in a way that may be regrouped.
bool suits_tensor_cores(const Graph *graph, const Def *sum);

// Each of the node's indices is the definition's axis of the same number.
bool is_read_in_place(const Def *def, const Node *node);

// The last Func that all uses of the sum lead to, by pure Funcs that take it point for point; or
// NULL.
const Def *find_pointwise_host(const Graph *graph, const Node *sum);

// Puts these loops last, in this order.
void move_inwards(Loops *loops, const char *const *last, int count);

// A tile of a sum's operand, which a block's threads bring into shared memory together.
typedef struct SharedCopy {
    const LinearAccess *read;
    const char *reader;       // the sum's Func
    const char *stage, *loop; // where the copy is made
    VariableSet tiled;        // the sum's axes that the tile has
    const int *extents;       // of the tile, by axis
    int threads, copies;
    int across_threads; // an axis whose points neighbouring threads read, or NO_AXIS
} SharedCopy;

void write_shared_copy(Graph *graph, Text *text, SharedCopy copy);

#endif
