// Makes each `checked` act exactly where the interpreter's does, under every schedule.
//
// The interpreter evaluates a pure Func only where it is read, and any other Func over its whole
// footprint. A schedule departs from that in two ways:
//
// - It stores a pure Func over a box, which may hold points that nothing reads. Such a Func only
//   notes what its checks found, and its readers fail the run (lower/nest/keep_checks.c).
// - It computes a Func with updates tile by tile, and may skip points that nothing reads. The
//   checks of such a stage also run in a pass of their own (check_passes.c).
//
// Neither is needed where the reads plainly fill the footprint (analysis/coverage.c).

#ifndef SCHEDULE_CHECKS_H
#define SCHEDULE_CHECKS_H

#include "schedule/plan.h"

// Adds the passes, and pins the Funcs whose checks cannot have one. It needs the footprints, and
// comes before any directive.
void add_check_passes(Program *program);
// For refusing a directive that would keep a pinned Func from being computed whole.
Hazard why_pinned(Arena *arena, const Function *function);
// Gives the passes their loops and their phase, after the directives.
void schedule_check_passes(Plan *plan, bool has_kernels);

#endif
