// Times each unit of a kernel that was compiled with `note_unit` as its observer.

#ifndef TUNE_WORKER_UNIT_CLOCK_H
#define TUNE_WORKER_UNIT_CLOCK_H

#include "tune/trial_runner.h"

// A UnitObserver. It does nothing unless a run is being timed.
void note_unit(const char *func);

// Call them around a run, on its thread. Each unit of it is added to `shortest`, or takes the place
// of a longer time there. The names belong to the kernel.
void begin_timing_units(Arena *arena, UnitTimes *shortest);
void end_timing_units(void);

#endif
