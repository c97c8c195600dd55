// Runs a call as a program that keeps its data on a GPU does: on device buffers, through a graph.

#ifndef TESTS_REPLAY_H
#define TESTS_REPLAY_H

#include <sched/sch.h>

// A bound buffer, and the host's memory that it lies in.
typedef struct Resident {
    const char *name;
    const SchBuffer *buffer;
    char *memory;
    size_t bytes;
} Resident;

// Leaves in the host's memory what one replay makes of it, and returns true. If the call cannot run
// or be recorded that way, it changes nothing. Either way the call keeps its bindings.
bool run_as_graph(SchCall *call, const char *target, const Resident *residents, int count);

#endif
