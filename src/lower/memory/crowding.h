// Finds the strides that would crowd a loop's accesses into one set of the nearest cache.

#ifndef LOWER_MEMORY_CROWDING_H
#define LOWER_MEMORY_CROWDING_H

#include "lower/passes.h"

// By Buffer, for crowding_gap. The nest is not yet flattened.
Map find_crowded_dimensions(Lowering *lw, const Stmt *s);
// The elements to add to that stride of the buffer: a cache line's, or none.
int64_t crowding_gap(const Map *crowded, const Buffer *buffer, int dimension, const Expr *stride);

#endif
