// Whether two Funcs have the same footprint in every run.

#ifndef ANALYSIS_DEMANDS_H
#define ANALYSIS_DEMANDS_H

#include "analysis/accesses.h"

// What has been worked out for one state of a program. Start it with the program alone.
typedef struct Demands {
    const Program *program;
    Map readers, known; // by Function
} Demands;

// It may say no of two that have. An output passes only if its window is all that is needed of it.
// The program must have its footprints.
bool have_same_footprint(Demands *demands, const Function *a, const Function *b);

#endif
