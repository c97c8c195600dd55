// What a definition's innermost loops cost, while their data is in the nearest cache.

#ifndef AUTO_BLOCK_COST_H
#define AUTO_BLOCK_COST_H

#include "auto/strides.h"

// Whether it reads a Func that will be laid out to suit this block's lanes.
bool can_pack_for(const LinearAccess *read, const RegisterTile *block);

// Of one block.
double block_extent(const Def *def, const RegisterTile *block, int axis);
double registers_needed(const Machine *machine, const Def *def, const Body *body,
                        const RegisterTile *block);
// Whether it is a scalar scatter whose indices and terms lowering computes in vectors (fission.c).
bool works_ahead_in_vectors(const Def *def, const Body *body, const RegisterTile *block);
// For each point, in whole blocks.
double block_cycles(const Machine *machine, const Def *def, const Body *body,
                    const RegisterTile *block);
// Likewise, a first guess at the wait for a long sum's operands, before the outer loops are known.
double block_waiting(const Machine *machine, const Def *def, const Body *body,
                     const RegisterTile *block);
// The points that blocks cover, over those of a box with these extents.
double block_waste(const Machine *machine, const Def *def, const RegisterTile *block,
                   const double *extents);

// Whether the target lacks masks for something that those lanes load or store.
bool lacks_masks(const Machine *machine, const Def *def, int lanes);
// Whether the target has one instruction for dot products of four bytes.
bool has_byte_dots(const Machine *machine);

static inline bool has_mask_registers(const Machine *machine) {
    return machine->target.narrowest_masked_bits == 8;
}

#endif
