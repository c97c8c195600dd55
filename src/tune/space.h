// The schedules that a search may reach: a schedule's knobs, and the automatic scheduler's
// decisions about whatever it leaves alone.

#ifndef TUNE_SPACE_H
#define TUNE_SPACE_H

#include "auto/variant.h"

typedef struct Space {
    Arena *arena;
    const SchSchedule *schedule;
    SchOptions options; // to compile with: the caller's, without the settings of knobs
    ChoiceList pinned;  // the knobs that those set
    DecisionList knobs; // the others
    const char *text;   // the schedule as it prints, with the pinned values as defaults
    bool is_automatic;
    SchAutoOptions auto_options;
    const char *error; // why the latest choices made no schedule

    Arena scratch;
} Space;

// `options` have been through read_options. The caller fills in `auto_options`.
Space *make_space(Arena *arena, SchSchedule *schedule, SchOptions options, bool is_automatic);

// A Realizer (search.h), whose closure is a Space.
const char *realize_choices(void *closure, ChoiceList choices, DecisionList *made);

// A new schedule of the same algorithm, from text. Any thread may call it.
SchSchedule *parse_candidate(const SchSchedule *like, const char *text);

// The text that `choices` gave, with the comments and layout of the file that the schedule came
// from, if it did.
const char *restore_layout(Space *space, ChoiceList choices, const char *text);

#endif
