// The nest of three loops that tensorize gives to tensor cores.

#ifndef LOWER_GPU_TILE_H
#define LOWER_GPU_TILE_H

#include "lower/gpu/gpu.h"

enum { ROW, COLUMN, STEP }; // its loops

typedef struct Tile {
    Ir *ir;
    const Expr *variables[3], *lane;
    const Stmt *loops[3], *store;
    const Expr *operands[2]; // A and B, as f16 or bf16
    StmtList guards;
    StmtList unrolled;      // the loops of that kind around it, in its stage; outermost first
    const Map *allocations; // by Buffer, in the kernel
} Tile;

static inline const Expr *without_casts(const Expr *e) {
    return e->op == OP_CAST ? without_casts(e->args[0]) : e;
}

// In mma_nest.c. Finds the a and b of target + f32(a) * f32(b), of which only a varies with the
// row.
bool find_operands(Ir *ir, const Stmt *store, const Expr *const *variables, const Expr **operands);

#endif
