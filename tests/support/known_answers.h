// Runs a small algorithm on given numbers, and holds it to the right ones.

#ifndef TESTS_KNOWN_ANSWERS_H
#define TESTS_KNOWN_ANSWERS_H

enum { MOST_SCHEDULES = 6 };

// Stands for the automatic schedule, on two threads, for the sizes of the buffers.
#define AUTOMATIC "--auto"

typedef struct KnownAnswer {
    const char *algorithm;
    // The elements of each input and state, and of the output `out`, with its extents if it has
    // several, as in "a: 1 2; b 2x3: 7 0*5". Here 0*5 is five zeros. Every dimension starts at 0.
    const char *buffers;
    // The interpreter and the empty schedule are always tried, in the default math mode.
    const char *schedules[MOST_SCHEDULES];
    double tolerance;    // relative
    const char *failure; // if every run must fail, a part of its message
    const char *target;  // by default "host"
} KnownAnswer;

// "" if every run is right, and otherwise what went wrong. The text lasts until the next call.
const char *describe_mistake(const KnownAnswer *known);

#endif
