// Footprints are numbers that each run supplies. These find what can be said of them when
// compiling.

#ifndef ANALYSIS_BOXES_H
#define ANALYSIS_BOXES_H

#include "analysis/accesses.h"

// coverage.c

// Sets Function.is_evaluated_everywhere, and returns the set of the stages that every schedule runs
// over their whole footprint.
Map find_covered_stages(Program *program);
// Whether a range is fixed for a run, and its footprint is exactly that range.
bool is_exact_range(Range range);

// needed_box.c

// The part of the Func that others read whenever they read any, in terms of sizes and parameters
// where that is exact, and otherwise as the entry checks find it. `known` keeps earlier answers.
const Bounds *needed_box(const Program *program, const Function *function, Map *known);

#endif
