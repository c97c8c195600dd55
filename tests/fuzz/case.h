// One algorithm with one schedule and the runs to try, as plain data that processes can share.

#ifndef FUZZ_CASE_H
#define FUZZ_CASE_H

#include "support/harness.h"

#include <stdio.h>

enum { CASE_TEXT_SIZE = 1 << 14 };

// The fields are those of a Trial.
typedef struct Case {
    char algorithm[CASE_TEXT_SIZE], schedule[CASE_TEXT_SIZE], values[CASE_TEXT_SIZE];
    char reference[CASE_TEXT_SIZE]; // or empty
    char target[16];
    int threads;
    bool is_repro, is_fast, has_wild_floats;
    bool is_automatic; // the schedule is only the user's part, and the scheduler has yet to run
    uint64_t seed;
} Case;

Trial case_trial(const Case *c);

// Replaces `length` characters at `at`, which points into one of the texts, with a string that is
// no longer than they are.
void replace_text(char *at, size_t length, const char *replacement);

// The form of the files in regressions/:
//
//     # any number of comment lines
//     target host, 3 threads, strict, seed 12
//     values N=3; N=9
//     THE ALGORITHM
//     ---
//     THE SCHEDULE
//     --- reference
//     THE REFERENCE, if there is one
//
// The words "wild" and "auto" may follow the math mode.
void write_case(FILE *file, const Case *c);
bool load_case(const char *path, Case *c);

#endif
