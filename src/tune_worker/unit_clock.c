#include "unit_clock.h"

#include "tune/protocol.h"

#include <math.h>

static struct {
    Arena *arena;
    UnitTimes *shortest; // NULL between runs
    int position;
    double since;
} timing;

void note_unit(const char *func) {
    if (!timing.shortest)
        return;
    double seconds = seconds_now() - timing.since;
    if (timing.position == timing.shortest->count)
        APPEND(timing.arena, timing.shortest, (UnitTime){func, INFINITY});
    UnitTime *time = &timing.shortest->items[timing.position++];
    time->seconds = fmin(time->seconds, seconds);
    timing.since = seconds_now();
}

void begin_timing_units(Arena *arena, UnitTimes *shortest) {
    timing.arena = arena;
    timing.shortest = shortest;
    timing.position = 0;
    timing.since = seconds_now();
}

void end_timing_units(void) {
    timing.shortest = NULL;
}
