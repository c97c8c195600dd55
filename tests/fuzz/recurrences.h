// Random recurrences that are legal by construction.

#ifndef FUZZ_RECURRENCES_H
#define FUZZ_RECURRENCES_H

#include "fuzz/grammar.h"

// Writes one cycle, and adds what the rest of the algorithm may read of it to the sources.
void write_recurrences(Grammar *g, Text *text);

#endif
