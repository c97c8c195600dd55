// What data costs to bring to the nearest cache. Data that a loop reads again is still in a cache
// if all that one iteration touches fits there.

#ifndef AUTO_CACHES_H
#define AUTO_CACHES_H

#include "auto/graph.h"

// For each byte that was last touched this many bytes ago.
double cycles_per_byte(const Machine *machine, double distance);
// Likewise, where data says which bytes.
double cycles_per_looked_up_byte(const Machine *machine, double distance);
// Likewise, of a Func or buffer when a stage first touches it.
double cycles_per_first_byte(const Graph *graph, const Node *node);

// How long the runs of adjacent bytes are, of which the access has few enough under way at once for
// the prefetcher to follow.
double sequential_bytes(const Def *def, const LinearAccess *access, const double *extents);

// Of the lines that a sum or a transpose touches more than once, while it computes a box with these
// extents.
double reuse_cycles(const Machine *machine, const Def *def, const double *extents);

#endif
