// A random schedule while it is being written.

#ifndef FUZZ_SCHEDULER_H
#define FUZZ_SCHEDULER_H

#include "fuzz/algorithms.h"
#include "fuzz/case.h"

// Limits on the product of the enclosing factors, which keep the code small.
enum { MOST_COPIES = 6, MOST_LANES = 32 };

typedef enum GpuScope { ON_HOST, IN_BLOCK, IN_THREAD } GpuScope;

// A loop that a Func could be computed in.
typedef struct Site {
    const struct Site *parent; // NULL for an outermost loop
    const char *text;          // "g.update(0), x"
    int depth;
    int copies, lanes;
    GpuScope scope;
    bool is_marked; // and so not serial
} Site;

// How a Func is used.
typedef struct Usage {
    const char *func;
    bool is_used;
    const Site *around_uses; // the innermost loop around all of them
    const Site *first_use;   // the innermost loop of the first to run
    const Site *home;        // where it is computed
    NameList dimensions;     // of its storage
} Usage;

// A stage that has its loops.
typedef struct Scheduled {
    const char *func, *lines; // its directives
    int update;
    const Site *home, *innermost;
    NameList loops;
} Scheduled;

typedef struct Scheduler {
    Arena *arena;
    Dice *dice;
    Case *c;
    Text proposals; // every line, kept or not
    SchSchedule *schedule;
    int name_count;
    // Each case leans its own way, so that rare choices also meet one another.
    int busy_stages; // about how many have their loops scheduled
    int place_percent, store_percent, block_percent, layout_percent;
    bool has_only_pairs; // every factor is 2, so a tail is known to have just one element
    FactorList factors;
    NameList bounded_loops;             // whose extent is at most a constant
    NameList marked_loops;              // of the present stage, that are no longer serial
    NameList block_loops, thread_loops; // likewise
    bool is_for_gpu;
    LIST(Usage *) usages;
    LIST(Scheduled) scheduled;
    int share_percent;

    // The stage being scheduled
    const char *func;
    int update;
    Usage *usage;
    int copies, lanes;
} Scheduler;

// Handles last only until the next directive.
SchStage present_stage(const Scheduler *s);
const char *stage_text(Arena *arena, const char *func, int update);
bool is_recurrence(const Scheduler *s);
// Returns whether the line was kept. NULL arguments add nothing.
bool add_line(Scheduler *s, int update, const char *name, const char *arguments);
NameList loops_of(const Scheduler *s, SchStage stage);
NameList present_loops(const Scheduler *s);
// Usually a serial one, and a bounded one if asked. NULL if there is none.
const char *pick_loop(Scheduler *s, bool wants_bounded);
const char *new_name(Scheduler *s, const char *prefix);
const char *new_bounded_loop(Scheduler *s);
int pick_factor(Scheduler *s, int most);

#endif
