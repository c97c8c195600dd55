// Writes a schedule as a .sched file: its knobs, then its directives in order, one chain a line.

#include "schedule/directive_table.h"
#include "text/printer.h"

#include <sched/text.h>
#include <string.h>

static void print_stage(Text *text, StageName stage) {
    text_add(text, "%s", stage.func);
    if (stage.update != SCH_PURE)
        text_add(text, ".update(%d)", stage.update);
}

static const char *join_from(Arena *arena, NameList names, int first) {
    NameList rest = {.items = names.items + first, .count = names.count - first};
    return join_names(arena, rest);
}

static void print_directive(Text *text, const Directive *directive) {
    NameList loops = directive->loops;
    int next_loop = 0, next_factor = 0;
    text_add(text, ".%s(", directive_name(directive->kind));
    const ArgumentKind *kinds = directive_info(directive->kind)->arguments;
    for (int i = 0; kinds[i] != ARGUMENT_END; i++) {
        if ((kinds[i] == ARGUMENT_FACTOR && !directive->factors[next_factor]) ||
            ((kinds[i] == ARGUMENT_LOOP || kinds[i] == ARGUMENT_MORE_LOOPS) &&
             next_loop == loops.count) ||
            (kinds[i] == ARGUMENT_NEW_FUNC && !directive->new_func) ||
            (kinds[i] == ARGUMENT_TAIL && directive->tail == SCH_TAIL_GUARD))
            break;
        text_add(text, "%s", i ? ", " : "");
        switch (kinds[i]) {
        case ARGUMENT_LOOP:
        case ARGUMENT_NEW_LOOP:
            text_add(text, "%s", loops.items[next_loop++]);
            break;
        case ARGUMENT_MORE_LOOPS:
            text_add(text, "%s", join_from(text->arena, loops, next_loop));
            break;
        case ARGUMENT_TILING:
            text_add(text, "%s, ", join_names(text->arena, loops));
            print_terms(text, directive->factors, loops.count / 2);
            break;
        case ARGUMENT_FACTOR:
        case ARGUMENT_CONDITION:
            print_term(text, directive->factors[next_factor++]);
            break;
        case ARGUMENT_TAIL:
            text_add(text, "%s", tail_name(directive->tail));
            break;
        case ARGUMENT_MEMORY:
            text_add(text, "%s", memory_name(directive->memory));
            break;
        case ARGUMENT_INSTRUCTION:
            text_add(text, "%s", instruction_name(directive->instruction));
            break;
        case ARGUMENT_CONSUMER:
            print_stage(text, directive->consumer);
            break;
        case ARGUMENT_NEW_FUNC:
            text_add(text, "%s", directive->new_func);
            break;
        case ARGUMENT_NEW_FUNC_VARS:
            text_add(text, "%s(%s)", directive->new_func,
                     loops.count ? join_names(text->arena, loops) : "");
            break;
        case ARGUMENT_END:
            break;
        }
    }
    text_add(text, ")");
}

static bool is_same_stage(StageName a, StageName b) {
    return a.update == b.update && strcmp(a.func, b.func) == 0;
}

static void print_schedule(Text *text, const void *subject) {
    const SchSchedule *schedule = subject;
    for (int i = 0; i < schedule->knobs.count; i++) {
        const Term *knob = schedule->knobs.items[i];
        text_add(text, "knob %s in {", knob->name);
        print_terms(text, knob->args, knob->count);
        text_add(text, "}");
        end_line(text);
    }
    const Directive *directives = schedule->directives.items;
    int count = schedule->directives.count;
    for (int i = 0; i < count; i++) {
        if (i == 0 || !is_same_stage(directives[i - 1].stage, directives[i].stage))
            print_stage(text, directives[i].stage);
        print_directive(text, &directives[i]);
        if (i + 1 == count || !is_same_stage(directives[i].stage, directives[i + 1].stage))
            end_line(text);
    }
}

static void print_lone_directive(Text *text, const void *subject) {
    const Directive *directive = subject;
    print_stage(text, directive->stage);
    print_directive(text, directive);
}

static char *print_in_schedule(SchSchedule *schedule, void (*print)(Text *, const void *),
                               const void *subject) {
    if (!schedule_builder(schedule))
        return NULL;
    Arena scratch = {0};
    char *text = run_printer(&scratch, print, subject);
    if (!text)
        schedule_report(schedule, arena_error(&scratch, SCH_ERROR_SCHEDULE));
    arena_free(&scratch);
    return text;
}

char *sch_print_schedule(SchSchedule *schedule) {
    return print_in_schedule(schedule, print_schedule, schedule);
}

char *sch_print_directive(SchSchedule *schedule, int position) {
    if (position < 0 || position >= sch_directive_count(schedule))
        return NULL;
    return print_in_schedule(schedule, print_lone_directive, &schedule->directives.items[position]);
}
