// Footprints: the box of each Func and buffer that a run may touch, from the algorithm alone.
//
// They are found for each run by interval arithmetic on its actual sizes and parameters, from the
// outputs back to the inputs. That is done by a small program, written once for a kernel, that the
// interpreter and every schedule share; so all accept the same runs, and generated code has no
// entry checks to compile.

#ifndef ALGO_FOOTPRINT_H
#define ALGO_FOOTPRINT_H

#include "algo/program.h"
#include "values/footprint_program.h"

// Writes the program in `arena`, and sets the footprints of the functions and stages.
FootprintProgram infer_footprints(Program *program, Arena *arena);

#endif
