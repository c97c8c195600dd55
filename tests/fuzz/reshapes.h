// The directives that reshape Funcs. Each suits few stages, so every stage is offered them.

#ifndef FUZZ_RESHAPES_H
#define FUZZ_RESHAPES_H

#include "fuzz/scheduler.h"

// Perhaps gives one to the present stage.
void reshape_stage(Scheduler *s);

#endif
