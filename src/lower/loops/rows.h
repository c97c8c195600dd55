// Vectorizes a row only once its clamps are known, where an edge tile would be slow: under a mask
// that the target cannot apply, or with gathers through a boundary clamp.
//
//     for x in 0..(N + 15) / 16:                for X in 0..1, and N - 1..N:
//       vectorized i in 0..16:             =>     f(X) = g(max(X - 1, 0)) + g(min(..))
//         if 16 * x + i < N:                    for x in 0..(N + 13) / 16:
//           f(16 * x + i) = g(max(..)) + ...      let start = min(16 * x + 1, N - 17)
//                                                 vectorized i in 0..16: f(start + i) = ...
//
// The edges are then only the points that need them. The last vector overlaps the one before it,
// so this is for pure definitions. whole_tiles.c finds the interior.

#ifndef LOWER_LOOPS_ROWS_H
#define LOWER_LOOPS_ROWS_H

#include "lower/passes.h"

// Makes each such row one scalar loop, with Stmt.lanes set.
const Stmt *open_rows(Lowering *lw, const Stmt *s);

// `interior`, or an empty range if it is shorter than a vector.
Range at_least_a_vector(Ir *ir, const Stmt *row, Range interior);
const Expr *holds_a_vector(Ir *ir, const Stmt *row, Range interior);
// Runs `body` over such a range, in vectors; or over any range, if they are masked.
const Stmt *vectorize_row(Lowering *lw, const Stmt *row, Range interior, const Stmt *body,
                          bool is_masked);
// For a range that holds a vector. A recurrence gets one at each end, and between them a loop whose
// stores are aligned, as are then the next step's loads from straight above.
const Stmt *vectorize_row_aligned(Lowering *lw, const Stmt *row, Range interior, const Stmt *body);

#endif
