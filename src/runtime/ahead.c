#include "runtime/frame.h"

#include <stdlib.h>

AheadBlocks *take_blocks(Workspace *workspace, int count) {
    size_t bytes = (size_t)count * sizeof(ScratchBlock);
    AheadBlocks *taken = malloc(sizeof *taken + bytes);
    if (!taken)
        return NULL;
    taken->allocator = workspace->allocator;
    taken->count = count;
    memcpy(taken->blocks, workspace->root->blocks, bytes);
    memset(workspace->root->blocks, 0, bytes);
    return taken;
}

void lend_blocks(Workspace *workspace, const AheadBlocks *blocks) {
    workspace->lent = blocks;
    for (int i = 0; blocks && i < blocks->count; i++)
        release_block(&workspace->allocator, &workspace->root->blocks[i]);
}

void free_blocks(AheadBlocks *blocks) {
    for (int i = 0; blocks && i < blocks->count; i++)
        release_block(&blocks->allocator, &blocks->blocks[i]);
    free(blocks);
}
