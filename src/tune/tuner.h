// The course of a search: trials, changes of leader, the final race, and the budget for them all.

#ifndef TUNE_TUNER_H
#define TUNE_TUNER_H

#include "tune/log.h"
#include "tune/search.h"
#include "tune/unit_search.h"

#include <sched/tune.h>

// Fill in the first group, with a search that has begun.
typedef struct Tuner {
    Search search;
    TrialRunner runner;
    SchTuneOptions options;
    UnitSearch *units; // or NULL
    Log *log;          // or NULL
    double began_at;   // by the runner's clock

    double best_ratio; // the leader's time over the start's, as last measured
    double start_seconds;
    double compile_seconds,
        sample_seconds;   // of the start: what a step of a trial is likely to cost
    double trial_seconds; // a running mean
    double deadline, last_report;
    int resumed, status_counts[TRIAL_STATUS_COUNT];
    bool is_stopped;
} Tuner;

// Takes up the trials in the log, searches, and leaves the result in search.best. Fails if the
// starting schedule cannot be run.
void run_tuner(Tuner *tuner);

// For a runner to ask while it waits. It also keeps the user's callback informed.
bool may_go_on(void *tuner);

#endif
