// What the files that schedule recurrences share.

#ifndef AUTO_CYCLES_H
#define AUTO_CYCLES_H

#include "auto/loops.h"

enum { LARGE_BODY = 40 }; // operations

// The Funcs that read one another.
typedef struct Cycle {
    Graph *graph;
    const Machine *machine;
    NodeList recurrences;
    NodeList sums;     // that are computed point by point, and not for a whole step at once
    NodeList formulas; // the pure Funcs
} Cycle;

static inline const Def *only_recurrence(const Cycle *cycle) {
    return cycle->recurrences.items[0]->defs.items[0];
}

static inline const char *axis_name(const Def *def, int axis) {
    return def->axes.items[axis].name;
}

static inline double axis_extent(const Def *def, int axis) {
    return span_length(def->axes.items[axis].extent.span);
}

static inline const char *inner_name(Loops *loops, const char *outer) {
    return new_loop_name(loops, format(loops->graph->arena, "%si", outer));
}

// The axes of a recurrence that carry no dependence, in the order in which they are written.
VariableSet find_free_axes(const Graph *graph, const Def *def);
// The axes along which no point reads another, and on which no range depends.
VariableSet independent_axes(const Cycle *cycle, const Def *def);
// Then its storage folds to a few steps or wavefronts.
bool is_read_only_at_the_end(const Node *node, int dimension);
// Whether each step goes over other memory along the axis, which it had better do in long runs.
bool streams_along(const Def *def, int axis);
// Whether the axis is free and long enough, and gathers no more than the `rival` would, if that is
// not NO_AXIS.
bool suits_lanes(const Cycle *cycle, int axis, int rival);
bool has_sums_at_steps(const Cycle *cycle);
// Whether each of its reads of the cycle is of one element or of neighbouring ones, along the axis.
bool is_contiguous(const Def *def, int axis);
// How many of its elements fill a vector.
int vector_lanes(const Machine *machine, const Def *def);
// How many of a recurrence's points to compute at once.
int recurrence_lanes(const Machine *machine, const Def *def);
// Makes the loop over the axis parallel, if that pays for one run of the axes from `first_inside`
// on.
void put_threads(const Cycle *cycle, Loops *loops, int axis, int first_inside, int points_per_turn);

// Runs the tiles of each anti-diagonal in parallel. Returns the inner of the two loops.
const char *put_wavefront(const Cycle *cycle, Loops *loops, const char *outer, const char *inner,
                          bool pays);
// Adds the directives, between two more texts. Returns false if the schedule would not compile.
bool try_loops(const Cycle *cycle, Loops *loops, const char *before, const char *after);

// Where rows are short, or each of their points waits for the one before, but they are separate
// problems: the axis that is worth lanes. Otherwise NO_AXIS.
int axis_across_problems(const Cycle *cycle);
// Where its last axes number the parts of a small state: those, and the axis that is worth lanes.
VariableSet state_axes_of_recurrence(const Def *def);
int axis_across_states(const Cycle *cycle);
// Whether it is a table whose sums cover the rows so far, as in solving for many right sides.
bool has_blocks_of_products(const Cycle *cycle);

// In recurrence_states.c, recurrence_batches.c, recurrence_tiles.c and recurrence_tables.c. Each is
// for a cycle with one recurrence. It adds a schedule for the whole cycle, if that would pay and
// the dependences allow it, and returns whether it did.
bool vectorize_across_states(const Cycle *cycle);
bool separate_problems(const Cycle *cycle);
bool vectorize_across_problems(const Cycle *cycle);
bool block_factorization(const Cycle *cycle);
bool tile_table(const Cycle *cycle);
bool tile_in_time(const Cycle *cycle);
bool vectorize_wavefronts(const Cycle *cycle);
bool interleave_rows(const Cycle *cycle);

#endif
