// Where candidates are compiled, checked and timed. worker.c is the real one; tests simulate it.

#ifndef TUNE_TRIAL_RUNNER_H
#define TUNE_TRIAL_RUNNER_H

#include "tune/candidate.h"
#include "tune/race.h"

// TRIAL_TIMED stands for success, and TRIAL_NONE means that the search was stopped meanwhile.
typedef struct TrialResult {
    TrialStatus status;
    const char *message; // or NULL
    double run_seconds;  // of a check: how long its runs took, on fresh memory
} TrialResult;

typedef struct UnitTime {
    const char *func; // at the root
    double seconds;
} UnitTime;

// In the order of the run.
typedef LIST(UnitTime) UnitTimes;

typedef struct TrialRunner {
    void *self;
    int width; // how many candidates it can compile at once
    double (*now)(void *self);
    // Says that these are the candidates wanted next, so that it can compile them side by side and
    // forget the others. At most MOST_ENTRANTS.
    void (*expect)(void *self, Candidate *const *entrants, int count);
    // Compiles it and compares its output with the starting schedule's, unless that is done.
    TrialResult (*check)(void *self, const Candidate *candidate);
    // Of candidates that have just been checked.
    TrialResult (*race)(void *self, RacePlan plan, Candidate *const *entrants, Timing *timings);
    // Runs two of those by turns for about so long, and gives each one's shortest time for each
    // unit. Several shapes are scaled to weigh the same.
    TrialResult (*time_units)(void *self, double seconds, Candidate *const *entrants,
                              UnitTimes *times);
} TrialRunner;

#endif
