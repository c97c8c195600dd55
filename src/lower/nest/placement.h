// Where in the loop nest each Func is computed.

#ifndef LOWER_NEST_PLACEMENT_H
#define LOWER_NEST_PLACEMENT_H

#include "lower/passes.h"

// The top of the body of one loop, the top of a stage, or the root.
typedef struct Site {
    const struct Site *parent;
    const StagePlan *stage; // NULL for the root
    int level;              // how many of the stage's loops are around it
    int depth;
    FunctionList computed;          // here, consumers first
    FunctionList stored;            // here, and computed further in; consumers first
    FunctionList hoisted;           // allocated here, and stored further in
    LIST(const struct Kept *) kept; // by a consumer that is computed here
} Site;

// A Func that is computed in one consumer's loops, and read by others after them.
typedef struct Kept {
    const Function *function;
    const Stage *consumer;
    LIST(const Stage *) later_readers;
} Kept;

typedef struct Placement {
    Site root;
    Map sites; // StagePlan to an array, by level
} Placement;

// Refuses a Func that would be computed where some consumer cannot see it. A Func with updates that
// is inlined is listed at the innermost site of each consumer.
void place_functions(Lowering *lw, Placement *placement);

// In kept.c. `help` may be NULL for the usual one.
_Noreturn void refuse_keeping(Lowering *lw, const Function *function, const char *note,
                              const char *help);

static inline const Site *site_of(const Placement *placement, const StagePlan *stage, int level) {
    return (const Site *)map_get(&placement->sites, stage) + level;
}

#endif
