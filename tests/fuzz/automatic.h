// Schedules from the automatic scheduler, and from the tuner's space around it.

#ifndef FUZZ_AUTOMATIC_H
#define FUZZ_AUTOMATIC_H

#include "base/arena.h"
#include "fuzz/case.h"
#include "fuzz/dice.h"

typedef enum Origin {
    ORIGIN_RANDOM,
    ORIGIN_AUTOMATIC, // the scheduler's first plan
    ORIGIN_CAREFUL,   // a later one, because the compiler refused the first
    ORIGIN_VARIANT,   // other choices, which may be refused
    ORIGIN_NONE,      // the scheduler gave an error, which is in the schedule's place
} Origin;

// Replaces c->schedule, keeping it as the user's part if it is not empty. The estimates come
// from the case's seed. They have nothing to do with the sizes that will run, and are often large
// enough to call for tiles and threads.
Origin write_automatic_schedule(Case *c);

#endif
