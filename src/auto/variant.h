// The automatic scheduler, as the tuner sees it: a space of schedules around the one it would pick.

#ifndef AUTO_VARIANT_H
#define AUTO_VARIANT_H

#include "base/list.h"

#include <sched/auto.h>

// A value for one decision.
typedef struct Choice {
    const char *name;
    int64_t value;
} Choice;

typedef LIST(Choice) ChoiceList;

// A point at which the scheduler could have gone another way.
typedef struct Decision {
    const char *name;      // such as "blur.rows": the same in every process, and never a knob's
    const int64_t *values; // ascending
    int count;
    int64_t taken;
    double share;    // of the estimated run time that it bears on, from 0 to 1
    bool is_ranking; // its values number the model's best few, so neighbours are not alike
    // The root Func of the one unit that it changes, or NULL if it may change several. Then `form`
    // is a hash of its own Func, which equal Funcs of any pipeline share.
    const char *unit;
    uint64_t form;
} Decision;

typedef LIST(Decision) DecisionList;

// With all that it points to in the arena.
Decision copy_decision(Arena *arena, Decision decision);

// Like sch_auto_schedule, but takes the `choices` where it meets their decisions, and ignores the
// rest. One choice may change which decisions follow, and their defaults. With any choice, a
// compile may refuse the result. Appends each decision to `made`, in `arena`.
SchSchedule *auto_variant(SchSchedule *schedule, const SchOptions *options,
                          const SchAutoOptions *auto_options, ChoiceList choices, Arena *arena,
                          DecisionList *made);

#endif
