// What a definition's innermost loops cost, while their data is in the nearest cache.

#ifndef AUTO_BLOCK_COST_H
#define AUTO_BLOCK_COST_H

#include "auto/graph.h"

// In elements, for the present layouts. It is INFINITY unless a constant that is small enough for
// shuffles.
double access_stride(const LinearAccess *access, int axis);
// The dimension that alone follows the axis, one for one; or -1.
int dimension_along(const LinearAccess *access, int axis);
// Whether the access is the same in each of a run of this many lanes.
bool is_uniform(const LinearAccess *access, int axis, double lanes);
// If lanes along that axis look up a buffer, or one row of it, that fits in registers: its length.
// Otherwise 0.
double table_entries(const Machine *machine, const LinearAccess *access, int lanes);
// Whether a step of the tap moves it by one lane, as in a(x + k).
bool is_window_along(const LinearAccess *access, int lanes, int tap);
// Whether it reads a Func that will be laid out to suit this block's lanes.
bool can_pack_for(const LinearAccess *read, const RegisterTile *block);

// Of one block.
double block_extent(const Def *def, const RegisterTile *block, int axis);
double registers_needed(const Machine *machine, const Def *def, const Body *body,
                        const RegisterTile *block);
// For each point, in whole blocks.
double block_cycles(const Machine *machine, const Def *def, const Body *body,
                    const RegisterTile *block);
// Likewise, a first guess at the wait for a long sum's operands, before the outer loops are known.
double block_waiting(const Machine *machine, const Def *def, const Body *body,
                     const RegisterTile *block);
// The points that blocks cover, over those of a box with these extents.
double block_waste(const Machine *machine, const Def *def, const RegisterTile *block,
                   const double *extents);

// Whether the target has one instruction for dot products of four bytes.
bool has_byte_dots(const Machine *machine);

#endif
