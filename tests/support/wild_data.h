// Data that is meant to expose a change of rounding, an overflow or a lost guard.

#ifndef TESTS_WILD_DATA_H
#define TESTS_WILD_DATA_H

#include <sched/runtime.h>

enum { WILD_PALETTE_SIZE = 3 };

// A buffer's elements come in runs, each of one kind: moderate, huge, tiny, -inf, all equal and so
// on. A buffer has only a few kinds, since a NaN or an infinity hides whatever it meets.
typedef struct WildData {
    uint64_t random;
    int palette[WILD_PALETTE_SIZE];
    int64_t longest_run;
    // The present run.
    int kind;
    int64_t left;
    double sign, spread; // its elements are sign * the kind's size * (1 + up to spread)
} WildData;

WildData start_wild_data(uint64_t seed, int64_t element_count);
// The bits of the next element, of a float type or bool.
uint64_t next_wild_element(WildData *data, SchType type);

#endif
