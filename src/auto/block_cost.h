// What one point of a definition costs, for a given block and the present layouts.

#ifndef AUTO_BLOCK_COST_H
#define AUTO_BLOCK_COST_H

#include "auto/graph.h"

// How many elements apart the access is from one value of the axis to the next. INFINITY if that is
// not a small constant.
double access_stride(const LinearAccess *access, int axis);

double block_cycles(const Machine *machine, const Def *def, const Body *body,
                    const RegisterTile *block);

#endif
