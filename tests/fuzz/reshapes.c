#include "fuzz/reshapes.h"

#include <string.h>

// Mostly for a Func whose first update has a range of numbers.
static const char *expand_arguments(Scheduler *s) {
    const char *line = strstr(s->c->algorithm, format(s->arena, "\n%s(", s->func));
    const char *range = line ? strstr(line, " in ") : NULL;
    bool is_constant =
        range &&
        !strpbrk(format(s->arena, "%.*s", (int)strcspn(range + 4, ")\n"), range + 4), "KLMNpxyz(");
    return sch_update_count(present_stage(s)) > 0 && (is_constant || chance(s->dice, 10)) ? ""
                                                                                          : NULL;
}

static const char *tabulate_arguments(Scheduler *s) {
    NameList loops = present_loops(s), chosen = {0};
    for (int i = 0; i < loops.count; i++)
        if (chance(s->dice, 85))
            APPEND(s->arena, &chosen, loops.items[i]);
    return chosen.count
               ? format(s->arena, "%s, %s", new_name(s, "kept"), join_names(s->arena, chosen))
               : NULL;
}

static const char *polyphase(Scheduler *s) {
    NameList loops = present_loops(s);
    if (s->update != 0 || !loops.count || sch_is_reduction_loop(present_stage(s), 0))
        return NULL;
    int position =
        loops.count > 1 && !sch_is_reduction_loop(present_stage(s), 1) && chance(s->dice, 50);
    const char *phase = new_bounded_loop(s);
    int period = pick_factor(s, 4);
    return format(s->arena, "%s, %s, %d, %s", loops.items[position], phase, period,
                  new_name(s, "phased"));
}

static const char *presum(Scheduler *s) {
    return s->update != SCH_PURE && !is_recurrence(s) && present_loops(s).count &&
                   sch_is_reduction_loop(present_stage(s), present_loops(s).count - 1)
               ? new_name(s, "sums")
               : NULL;
}

static const char *separate(Scheduler *s) {
    const char *name = presum(s);
    return name ? format(s->arena, "%s, %s", LAST(present_loops(s)), name) : NULL;
}

// With its sister, with the other recurrences, or with any Func at all.
static const char *join_arguments(Scheduler *s) {
    NameList others = {0};
    const char *first = s->func;
    bool is_brother = strncmp(first, "brother", strlen("brother")) == 0,
         takes_recurrences = is_recurrence(s);
    for (int i = 0; i < sch_stage_count(s->schedule); i++) {
        SchStage stage = sch_nth_stage(s->schedule, i);
        s->func = format(s->arena, "%s", sch_stage_func(stage));
        bool suits =
            is_brother
                ? strcmp(s->func, format(s->arena, "sister%s", first + strlen("brother"))) == 0
            : takes_recurrences ? is_recurrence(s)
                                : !others.count && chance(s->dice, 30);
        if (suits && sch_stage_update(stage) == SCH_PURE && strcmp(s->func, first) != 0)
            APPEND(s->arena, &others, s->func);
    }
    s->func = first;
    return others.count
               ? format(s->arena, "%s, %s", new_name(s, "tuple"), join_names(s->arena, others))
               : NULL;
}

// Whether the Func's first line has an operation that is worth a table.
static bool has_dear_formula(const Scheduler *s) {
    static const char *const marks[] = {"exp", "sin", "cos", "sqrt",   "log",
                                        "tan", "pow", "erf", "select("};
    const char *line = strstr(s->c->algorithm, format(s->arena, "\n%s(", s->func));
    line = line ? format(s->arena, "%.*s", (int)strcspn(line + 1, "\n"), line + 1) : "";
    for (int i = 0; i < COUNT(marks); i++)
        if (strstr(line, marks[i]))
            return true;
    return false;
}

void reshape_stage(Scheduler *s) {
    bool is_brother = strncmp(s->func, "brother", strlen("brother")) == 0;
    if (s->update != SCH_PURE) {
        if (chance(s->dice, 10))
            add_line(s, s->update, "polyphase", polyphase(s));
        else if (chance(s->dice, 8))
            add_line(s, s->update, "presum", presum(s));
        else if (chance(s->dice, 4))
            add_line(s, s->update, "separate", separate(s));
        else if (chance(s->dice, 3))
            add_line(s, s->update, "tabulate", tabulate_arguments(s));
    } else if (chance(s->dice, is_brother ? 90 : is_recurrence(s) ? 15 : 1)) {
        add_line(s, SCH_PURE, "join", join_arguments(s));
    } else if (!is_recurrence(s) && has_dear_formula(s) && chance(s->dice, 30)) {
        add_line(s, SCH_PURE, "tabulate", tabulate_arguments(s));
    } else if (chance(s->dice, 25)) {
        add_line(s, SCH_PURE, "expand", expand_arguments(s));
    } else if (!is_recurrence(s) && chance(s->dice, 9)) {
        add_line(s, SCH_PURE, "narrow", new_name(s, "narrowed"));
    }
}
