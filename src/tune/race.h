// Comparing the speeds of a few schedules, on a machine whose own speed wanders.
//
// They take turns, and each is compared with the first within the same round, so that a slow spell
// falls on all of them. The extremes of those ratios are dropped, which removes brief upsets.

#ifndef TUNE_RACE_H
#define TUNE_RACE_H

#include <stdbool.h>

enum { MOST_ENTRANTS = 8, MOST_ROUNDS = 60 };

typedef struct RacePlan {
    int entrants;
    // Between these, it goes on for as long as `seconds` allows.
    int least_rounds, most_rounds;
    double seconds;
    // Ends as soon as the second entrant is clearly the faster of the first two, or unlikely to be.
    bool is_duel;
} RacePlan;

typedef struct Timing {
    double seconds; // of one run
    double gap;     // the logarithm of its time over the first entrant's
    double error;   // the standard error of `gap`
} Timing;

typedef struct Stopwatch {
    void *user;
    // The seconds that one run takes, or a negative number to abandon the race.
    double (*sample)(void *user, int entrant);
    double (*now)(void *user);
} Stopwatch;

// Fills in one placing for each entrant, unless it is abandoned.
bool run_race(RacePlan plan, Stopwatch stopwatch, Timing *timings);

#endif
