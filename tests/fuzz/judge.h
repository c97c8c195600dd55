// Trying a case in a child process, so that a crash or a hang is a finding like any other.

#ifndef FUZZ_JUDGE_H
#define FUZZ_JUDGE_H

#include "fuzz/automatic.h"
#include "fuzz/schedules.h"
#include "support/differences.h"

typedef enum Finding {
    FINDING_NONE,
    FINDING_WRONG_RESULT,
    FINDING_WRONG_GRADIENT,

    FINDING_INTERNAL_ERROR,
    FINDING_CRASH,
    FINDING_HANG,
    FINDING_REFUSED, // an automatic schedule
    FINDING_INVALID, // the generator's fault, or else the front end's
} Finding;

typedef struct Judgement {
    Case c;
    Origin origin;
    Finding finding;
    Verdict verdict; // its message describes the finding
    int tried[MOST_FEATURES];
    int dropped_lines;
    DifferenceVerdict gradients; // zero if the case has none
    int64_t microseconds;        // of processor time
} Judgement;

// The processor time after which a case counts as a hang; by default 20. Set it before judging.
void set_time_limit(int seconds);

// Zeroed memory that later children share. Exits if there is none.
void *shared_memory(size_t bytes);

// The result lasts until the process calls either again. `is_quiet` drops what a crash prints.
const Judgement *judge_case(const Case *c, bool is_quiet);
// Which programs the seeds give.
typedef enum Family {
    FAMILY_ANY,
    FAMILY_GRADIENTS,   // only those with gradients
    FAMILY_DIFFERENCES, // the same, which are held to central differences and then not compiled
} Family;

// Set it before judging.
void set_family(Family wanted);

// Makes the seed's case. While the compiler refuses a line of the schedule, that line is usually
// dropped and the rest tried again. The seed also picks the target, if that is NULL.
const Judgement *judge_seed(uint64_t seed, const char *target, bool is_automatic);

// Ends the child process, if there is one.
void finish_judging(void);

#endif
