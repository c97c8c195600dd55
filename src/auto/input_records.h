// A record is the short last dimensions of an input, such as a pixel or a small matrix
// (lower/lower.h). Lanes that cross records load each in runs, and transpose those.

#ifndef AUTO_INPUT_RECORDS_H
#define AUTO_INPUT_RECORDS_H

#include "auto/graph.h"

// Fills in each LinearAccess.record_reads.
void count_record_reads(Arena *arena, Body *body);
// How many elements of the access's record the block reads, if that is most of them; or else 1.
double elements_of_record(const Def *def, const RegisterTile *block, const LinearAccess *access);
// A block with the same lanes that takes its inputs' records whole, if that is cheaper; or `plain`.
RegisterTile with_whole_records(const Graph *graph, const Def *def, const Body *body,
                                RegisterTile plain);

#endif
