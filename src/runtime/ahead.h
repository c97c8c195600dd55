// Funcs that are computed ahead of the runs that use them.
//
// They live in the first scratch blocks. Preparing takes those blocks from a workspace, and any
// number of workspaces can then borrow them.

#ifndef RUNTIME_AHEAD_H
#define RUNTIME_AHEAD_H

#include "runtime/workspace.h"

// Which Funcs a run computes. A kernel finds it in the slot after all the others.
typedef enum Phase { PHASE_BOTH, PHASE_AHEAD, PHASE_REST, PHASE_COUNT } Phase;

enum { MAX_AHEAD_SLOTS = 128 };

typedef struct AheadLayout {
    int32_t block_count;
    int32_t is_constant; // every input that they come from is const
    // The sizes, parameters and footprints that the blocks' contents depend on.
    int32_t slot_count, slots[MAX_AHEAD_SLOTS];
} AheadLayout;

typedef struct AheadBlocks AheadBlocks;

// Takes the first `count` blocks away from the workspace. NULL when out of memory.
AheadBlocks *take_blocks(Workspace *workspace, int count);
// They stand in for the workspace's own, which are released, until it is given others or NULL.
void lend_blocks(Workspace *workspace, const AheadBlocks *blocks);
void free_blocks(AheadBlocks *blocks);

#endif
