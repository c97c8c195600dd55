// Writes the directives of one definition, keeping track of its loops.

#ifndef AUTO_LOOPS_H
#define AUTO_LOOPS_H

#include "auto/graph.h"

typedef struct Loops {
    Graph *graph;
    const Def *def;
    NameList names; // outermost first
    NameList used;
    Text directives;
} Loops;

Loops start_loops(Graph *graph, const Def *def);
// Adds a line for the definition, unless it has no directives.
void finish_loops(Loops *loops, Text *schedule);

void put_directive(Loops *loops, const char *pattern, ...) PRINTF_LIKE(2);
// `stem`, or the like with a number, such that no loop has had it.
const char *new_loop_name(Loops *loops, const char *stem);

// For a split that the caller has written itself.
void insert_loop_before(Loops *loops, const char *inner, const char *outer);
// The outer loop keeps the name. Each returns the inner one. `tail` may be NULL.
const char *split_off(Loops *loops, const char *loop, const char *stem, const char *factor,
                      const char *tail);
// "vectorize" or "unroll".
const char *split_off_as(Loops *loops, const char *kind, const char *loop, const char *factor);

void reorder_to(Loops *loops, NameList order);
// Fuses `count` loops from position `first` on, and returns the result.
const char *fuse_run(Loops *loops, int first, int count, const char *stem);

#endif
