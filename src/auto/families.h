// A family is a set of dimensions, of different Funcs, that some loop moves along together. The
// batch of a pipeline is one, and so are the channels between two convolutions.

#ifndef AUTO_FAMILIES_H
#define AUTO_FAMILIES_H

#include "auto/graph.h"

typedef struct Families {
    int *parents; // of a forest, with SCH_MAX_RANK places for each node; a root stands for its tree
    int count;    // of those places
} Families;

Families find_families(const Graph *graph);
// The node's last dimension in the family of that root; or -1.
int dimension_in_family(const Families *families, const Node *node, int root);

#endif
