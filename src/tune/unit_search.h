// What to try next in each unit of a pipeline. Units run one after another, so a single candidate,
// a *sweep*, can try a move in every one of them, and the clock says which of those gained. Equal
// units are one *kind*: they move together, and what is learned of a kind is kept in the disk cache
// for any pipeline that has it.

#ifndef TUNE_UNIT_SEARCH_H
#define TUNE_UNIT_SEARCH_H

#include "tune/trial_runner.h"

typedef struct UnitSearch UnitSearch;

// `setting` describes all that a unit's speed depends on besides the unit. With NULL, nothing is
// read from the cache or kept there.
UnitSearch *begin_unit_search(Arena *arena, DecisionList of_start, const char *setting);
int count_unit_kinds(const UnitSearch *search);

// Each kind with its next move, or if it has none, with its best choices. The first time, a kind
// that is known from the cache has the choices kept there. Returns false if no kind has a move.
bool next_sweep(UnitSearch *search, ChoiceList *choices);
// The same, with no moves but those from the cache.
bool remembered_sweep(UnitSearch *search, ChoiceList *choices);

// Of the latest sweep, beside the starting schedule. Returns its score, as in Candidate.
double record_sweep(UnitSearch *search, const Candidate *sweep, UnitTimes of_start,
                    UnitTimes of_sweep);
// When it could not be timed.
void abandon_sweep(UnitSearch *search);

// The best choices of every kind, and the score that they promise together.
ChoiceList best_unit_choices(const UnitSearch *search, double *score);

// Keeps each kind's part of the result in the cache, with the moves that it has tried.
void remember_units(const UnitSearch *search, const Candidate *result);

#endif
