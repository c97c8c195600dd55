// What to try next. It knows schedules only as decisions and text, and measures nothing.

#ifndef TUNE_SEARCH_H
#define TUNE_SEARCH_H

#include "base/map.h"
#include "tune/candidate.h"

// The text of the schedule that the choices make, or NULL if they make none. Appends its decisions.
typedef const char *Realizer(void *space, ChoiceList choices, DecisionList *made);

// Fill in the first three fields, and call begin_search.
typedef struct Search {
    Arena *arena;
    Realizer *realize;
    void *space;

    Candidate *start, *best;
    CandidateList tried; // in order, from the start
    Map by_choices, by_text;
    Map moves;             // what is known of each, by "name=value"
    const char *last_gain; // the decision that last gave a new leader, or NULL
    int proposals, misses;
    uint64_t random;
} Search;

// Returns false if there is no starting schedule.
bool begin_search(Search *search);

// A schedule that has not been proposed or recorded before. Returns NULL if this attempt led to
// none, which is worth repeating until the search is exhausted.
Candidate *propose(Search *search);
bool is_exhausted(const Search *search);

// One that is not the search's own idea. `choices` are sorted by name.
Candidate *make_candidate(Search *search, const Candidate *parent, ChoiceList choices);

// Learns from a candidate whose trial has ended, in this search or an earlier one.
void record_trial(Search *search, Candidate *candidate);
void set_leader(Search *search, Candidate *candidate);

// Fills in the timed candidates with the lowest scores, other than the start and the leader, lowest
// first. Returns how many.
int find_runners_up(const Search *search, Candidate **found, int capacity);

// "rows=16 blur.inline=1".
const char *show_choices(Arena *arena, ChoiceList choices);

#endif
