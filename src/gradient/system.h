// A contribution's iterations, while its indices are being solved for its loops.

#ifndef GRADIENT_SYSTEM_H
#define GRADIENT_SYSTEM_H

#include "gradient/backward.h"

// One bit for each dimension.
typedef uint32_t Dimensions;
enum { ALL_DIMENSIONS = (1 << SCH_MAX_RANK) - 1 };

typedef struct System {
    LoopList loops;  // those that are left
    ExprList slacks; // the first are the contribution's, in their order
    ExprList hints;  // slacks that the others imply, which may serve as bounds
    ExprList known;  // slacks that hold wherever the scalar ones do
    ExprList values; // of the contribution's loops
    ExprList indices;
    Map bounds; // of loop_bounds
} System;

// solve.c

// The system, with no index solved yet.
System system_of(Backward *b, const Contribution *contribution);
// A copy in which that index is its coordinate. Returns false if it finds none that is as quick.
bool solve_index(Backward *b, System *system, int dimension);
void replace_loop(Backward *b, System *system, const Expr *variable, const Expr *value);
bool uses_loops(Backward *b, const System *system, const Expr *e);

// loops.c

typedef struct Nest {
    ExprList variables, begins, ends; // outermost first
    ExprList leftovers;               // the slacks that are in no range, and that may not hold
} Nest;

// Gives each loop a range, and replaces those of one iteration. The facts are about the
// coordinates. Returns false if a loop is unbounded.
bool find_ranges(Backward *b, System *system, Facts facts, Nest *nest);

#endif
