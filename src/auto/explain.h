// What the scheduler expects of its own plan for a CPU.

#ifndef AUTO_EXPLAIN_H
#define AUTO_EXPLAIN_H

#include "auto/graph.h"

// Of a whole run, priced anew under these costs. It leaves out what is computed ahead, and the
// Funcs whose loops the user chose.
double predicted_milliseconds(Graph *graph, Costs costs);

// A paragraph for each unit, with its time and the choices in it.
const char *explain_plan(Graph *graph);

#endif
