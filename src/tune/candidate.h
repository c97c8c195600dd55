// A schedule that the tuner has tried, or is about to.

#ifndef TUNE_CANDIDATE_H
#define TUNE_CANDIDATE_H

#include "auto/variant.h"

typedef enum TrialStatus {
    TRIAL_NONE, // not tried yet, or given up when the search was stopped
    TRIAL_TIMED,
    TRIAL_REFUSED,
    TRIAL_WRONG,
    TRIAL_CRASHED,
    TRIAL_TIMED_OUT,
    TRIAL_STATUS_COUNT,
} TrialStatus;

typedef struct Candidate {
    const struct Candidate *parent; // of which it is a variation; NULL for the starting schedule
    ChoiceList choices;             // where it departs from the starting schedule, sorted by name
    const char *text;
    bool has_decisions; // one that comes from a log has none until they are needed
    DecisionList decisions;

    int number; // of its trial; 0 for the starting schedule
    TrialStatus status;
    const char *message; // why it was not timed, or NULL
    // The logarithm of its time over the starting schedule's. It is measured against the leader of
    // the moment, whose own score is added, so a drift in the machine's speed cancels.
    double score;
} Candidate;

typedef LIST(Candidate *) CandidateList;

#endif
