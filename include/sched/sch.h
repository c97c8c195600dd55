// All of libsched. Write an algorithm (algorithm.h, expr.h), give it a schedule (schedule.h),
// compile the two (kernel.h) and run the result on buffers (runtime.h). text.h reads and writes
// the .algo and .sched forms, auto.h and tune.h find schedules, inspect.h explains them, device.h
// has memory and streams on GPUs, and dlpack.h shares buffers with other libraries.

#ifndef SCH_SCH_H
#define SCH_SCH_H

#include <sched/algorithm.h>
#include <sched/auto.h>
#include <sched/device.h>
#include <sched/dlpack.h>
#include <sched/expr.h>
#include <sched/formula.h>
#include <sched/inspect.h>
#include <sched/kernel.h>
#include <sched/runtime.h>
#include <sched/schedule.h>
#include <sched/text.h>
#include <sched/tune.h>

#endif
