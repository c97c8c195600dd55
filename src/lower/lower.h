// Lowering: from a program and its plan to the loop nest that a back end compiles.

#ifndef LOWER_LOWER_H
#define LOWER_LOWER_H

#include "ir/target.h"
#include "runtime/kernel.h"
#include "schedule/plan.h"

// A record is the short last dimensions of a caller's buffer, such as a pixel or a small matrix.
// Whole tiles have a version for records with no gaps.
enum { LONGEST_RECORD_AXIS = 9, LARGEST_RECORD = 128 };

typedef struct Lowering {
    // Given by the caller. The program has its footprints, and its factors are bound.
    Plan *plan;
    Program *program;
    Ir *ir;
    Target target;
    const char *last_pass; // stop after the pass of this name; NULL runs them all
    bool wants_units;      // the caller can compile them; see units.h
    // Or NULL. The code has its address, so it is for this process alone.
    UnitObserver *unit_observer;

    bool has_stopped;  // at the last pass
    struct Tree *tree; // while the nest is still a tree of stages
    Facts facts;       // at the place that is being built or rewritten
    Map dense_strides; // a stride between short rows of a caller's buffer, to its likely value
    // A Buffer that is allocated around the present place, or a short input, to its element count.
    Map buffer_sizes;
    bool has_padding, has_atomics;
    bool suits_units; // whether or not they are wanted
    int block_count;  // of scratch, once assigned
    AheadLayout ahead;
    DeviceUse device;
} Lowering;

// The result has only serial and parallel loops, and vector loops of one machine vector around a
// single store; buffers have one dimension; and no operator needs expanding. Refuses what the
// schedule cannot legally do.
const Stmt *lower(Lowering *lw);

// The same in two halves, between which units are cut out. The second needs no plan or program.
const Stmt *lower_to_flat_nest(Lowering *lw);
const Stmt *finish_lowering(Lowering *lw, const Stmt *s);

#endif
