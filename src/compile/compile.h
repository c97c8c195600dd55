// The compiler's driver, beyond the public functions of sched/kernel.h.

#ifndef COMPILE_COMPILE_H
#define COMPILE_COMPILE_H

#include "compile/signature.h"
#include "cpu/cpu.h"
#include "lower/lower.h"

#include <sched/kernel.h>

// The code stays loaded until `owner` is freed.
typedef KernelEntry *Loader(Arena *owner, Code object);
// Like sch_compile. A loader takes the place of the JIT, and then the target may be any CPU.
SchKernel *compile_with_loader(SchSchedule *schedule, const SchOptions *options, Loader *loader);
// Like sch_compile, for options that have SCH_NO_DISK_CACHE.
SchKernel *compile_with_observer(SchSchedule *schedule, const SchOptions *options,
                                 UnitObserver *observer);

#endif
