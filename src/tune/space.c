#include "tune/space.h"

#include "algo/operators.h"
#include "algo/program.h"
#include "schedule/directive.h"
#include "tune/knob_text.h"

#include <sched/text.h>
#include <stdlib.h>
#include <string.h>

SchSchedule *parse_candidate(const SchSchedule *like, const char *text) {
    SchSchedule empty = {.builder.context = like->builder.context, .algorithm = like->algorithm};
    SchSchedule *schedule = sch_schedule_copy(&empty);
    sch_parse_schedule(schedule, "candidate", text, strlen(text));
    return schedule;
}

static void release_schedule(void *schedule) {
    sch_schedule_free(schedule);
}

static void release_scratch(void *space) {
    arena_free(&((Space *)space)->scratch);
}

// Empties it of the last use's memory and schedules.
static Arena *fresh_scratch(Space *space) {
    arena_free(&space->scratch);
    space->scratch.escape = space->arena->escape;
    return &space->scratch;
}

static SchSchedule *owned_by(Arena *arena, SchSchedule *schedule) {
    arena_defer(arena, release_schedule, schedule);
    return schedule;
}

// NULL if the schedule has an error.
static const char *print_in(Arena *arena, SchSchedule *schedule) {
    char *text = sch_print_schedule(schedule);
    arena_defer(arena, free, text);
    return text;
}

static const char *with_defaults(Arena *arena, const char *text, ChoiceList choices) {
    for (int i = 0; i < choices.count; i++)
        text = with_knob_default(arena, text, choices.items[i]);
    return text;
}

static int compare_values(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static Decision knob_decision(Arena *arena, const Term *knob) {
    int64_t *values = NEW_ARRAY(arena, int64_t, knob->count);
    for (int i = 0; i < knob->count; i++)
        values[i] = (int64_t)knob->args[i]->number.integer;
    qsort(values, (size_t)knob->count, sizeof *values, compare_values);
    int count = 1;
    for (int i = 1; i < knob->count; i++)
        if (values[i] != values[count - 1])
            values[count++] = values[i];
    // Whoever made it a knob thought that it matters.
    return (Decision){knob->name, values, count, (int64_t)knob->number.integer, .share = 0.5};
}

static void sort_knobs(Space *space, SchOptions options) {
    Arena *arena = space->arena;
    NameList names = {0};
    for (int i = 0; i < space->schedule->knobs.count; i++) {
        const Term *knob = space->schedule->knobs.items[i];
        APPEND(arena, &names, knob->name);
        Number value;
        if (!find_setting(options.settings, options.setting_count, knob->name, &value))
            APPEND(arena, &space->knobs, knob_decision(arena, knob));
        else if (number_fits(value, SCH_I64))
            APPEND(arena, &space->pinned, (Choice){knob->name, (int64_t)value.integer});
        else
            refuse_knob_value(arena, knob, value);
    }
    LIST(SchSetting) others = {0};
    for (int i = 0; i < options.setting_count; i++)
        if (find_name(names, options.settings[i].name) < 0)
            APPEND(arena, &others, options.settings[i]);
    space->options = options;
    space->options.settings = others.items;
    space->options.setting_count = others.count;
    space->options.flags |= SCH_NO_DISK_CACHE;
}

Space *make_space(Arena *arena, SchSchedule *schedule, SchOptions options, bool is_automatic) {
    Space *space = NEW(arena, Space);
    *space = (Space){.arena = arena, .schedule = schedule};
    space->is_automatic = is_automatic || schedule->knobs.count + schedule->directives.count == 0;
    arena_defer(arena, release_scratch, space);
    sort_knobs(space, options);
    const char *text = print_in(arena, schedule);
    if (!text)
        arena_abandon_with(arena, sch_schedule_error_parts(schedule));
    space->text = with_defaults(arena, text, space->pinned);
    return space;
}

// Returns NULL after setting the space's error.
static const char *add_automatic_part(Space *space, const char *text, ChoiceList choices,
                                      DecisionList *made) {
    Arena *arena = space->arena, *scratch = &space->scratch;
    SchSchedule *given = owned_by(scratch, parse_candidate(space->schedule, text));
    DecisionList decisions = {0};
    SchSchedule *variant =
        auto_variant(given, &space->options, &space->auto_options, choices, scratch, &decisions);
    scratch->escape = arena->escape;
    text = print_in(scratch, owned_by(scratch, variant));
    if (!text) {
        space->error = format(arena, "%s", sch_schedule_error(variant));
        return NULL;
    }
    for (int i = 0; i < decisions.count; i++)
        APPEND(arena, made, copy_decision(arena, decisions.items[i]));
    return text;
}

const char *realize_choices(void *closure, ChoiceList choices, DecisionList *made) {
    Space *space = closure;
    Arena *scratch = fresh_scratch(space);
    const char *text = space->text;
    for (int i = 0; i < space->knobs.count; i++) {
        Decision knob = space->knobs.items[i];
        for (int k = 0; k < choices.count; k++)
            if (strcmp(choices.items[k].name, knob.name) == 0)
                knob.taken = choices.items[k].value;
        text = with_knob_default(scratch, text, (Choice){knob.name, knob.taken});
        APPEND(space->arena, made, knob);
    }
    text = space->is_automatic ? add_automatic_part(space, text, choices, made) : text;
    return text ? format(space->arena, "%s", text) : NULL;
}

// The text that the schedule starts with, or NULL if it starts in C.
static const char *source_of(const SchSchedule *schedule) {
    const Source *source = schedule->knobs.count        ? schedule->knobs.items[0]->where.source
                           : schedule->directives.count ? schedule->directives.items[0].where.source
                                                        : NULL;
    return source ? source->text : NULL;
}

// The directives that the automatic scheduler put after the schedule's own. They are not simply the
// end of `text`, where the first of them may continue the schedule's last line.
static const char *print_additions(Space *space, const char *text) {
    SchSchedule *whole = owned_by(&space->scratch, parse_candidate(space->schedule, text));
    int own_count = space->schedule->directives.count;
    if (sch_schedule_error(whole) || whole->directives.count <= own_count)
        return "";
    whole->knobs.count = 0;
    whole->directives.items += own_count;
    whole->directives.count -= own_count;
    return print_in(&space->scratch, whole);
}

const char *restore_layout(Space *space, ChoiceList choices, const char *text) {
    Arena *scratch = fresh_scratch(space);
    const char *source = source_of(space->schedule), *added = print_additions(space, text);
    // A text that failed to parse would have left the schedule with an error, so this one lexes.
    if (!source || !added)
        return text;
    source = with_defaults(scratch, with_defaults(scratch, source, space->pinned), choices);
    bool ends_line = *source && source[strlen(source) - 1] == '\n';
    const char *restored = format(space->arena, "%s%s%s", source,
                                  !*added     ? ""
                                  : ends_line ? "\n"
                                              : "\n\n",
                                  added);
    // The schedule may have gone on in C, or in another file.
    const char *printed =
        print_in(scratch, owned_by(scratch, parse_candidate(space->schedule, restored)));
    return printed && strcmp(printed, text) == 0 ? restored : text;
}
