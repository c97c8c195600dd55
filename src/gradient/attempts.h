// Choosing which of a contribution's indices to solve, and putting the solution into its terms.

#ifndef GRADIENT_ATTEMPTS_H
#define GRADIENT_ATTEMPTS_H

#include "gradient/system.h"
#include "gradient/terms.h"

// What the Func that a contribution goes into will be asked for.
typedef struct Destination {
    const Support *support; // of the points that are read; an end of its box may be NULL
    Type type;
    int cycle;
} Destination;

typedef struct Attempt {
    const Contribution *contribution;
    Destination destination;
    System system;
    Nest nest;
    bool has_ranges;         // so that the nest is valid
    Dimensions solved;       // whose indices are their coordinates
    Dimensions padded;       // of the source, which is read beyond its support there
    const Term *is_at_point; // compares the indices that come from data with their coordinates
} Attempt;

static inline bool is_scatter(const Attempt *attempt) {
    return attempt->solved + 1 != 1U << attempt->system.indices.count;
}

static inline bool is_cyclic(const Contribution *contribution, Destination destination) {
    return destination.cycle && destination.cycle == contribution->cycle;
}

// attempts.c

Attempt best_attempt(Backward *b, const Contribution *contribution, Destination destination);
bool has_condition_on_coordinates(Backward *b, const Nest *nest);
// Whether it reaches every point of the support.
bool fills_support(Backward *b, const Contribution *contribution, const Support *support);

// footprints.c

// With a clamp for each `checked` in it, or in a pure Func that it reads. A sum in a cycle may
// reach none.
Contribution unchecked(Backward *b, Contribution contribution);
// The conditions and the partial derivative, which may be NULL.
TermList factors_of(Backward *b, const Contribution *contribution);
// Whether it has a read that would count even where a condition on the coordinates fails.
bool has_unguarded_read(Backward *b, const Attempt *attempt);
// Whether some index has two variables that are loops, or coordinates in the support's relations.
bool mixes_variables(Backward *b, const Attempt *attempt, const Support *support);
// Adds conditions that keep each coordinate to the contribution's own box, if the facts do not.
void bound_coordinates(Backward *b, Attempt *attempt, const Facts *facts);
// Keeps each range within the box of its loop, since a condition does not narrow a range's
// footprint.
void bound_ranges(Backward *b, Attempt *attempt);
// The indices of a scatter. The point that an update writes counts whatever its condition is.
ExprList bounded_target(Backward *b, const Attempt *attempt);
// Copies the contribution's terms with the values that the attempt has for its loops.
Copier solution_of(Backward *b, const Attempt *attempt);

#endif
