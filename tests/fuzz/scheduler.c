#include "fuzz/scheduler.h"

SchStage present_stage(const Scheduler *s) {
    return sch_update_stage(s->schedule, s->func, s->update);
}

const char *stage_text(Arena *arena, const char *func, int update) {
    return update == SCH_PURE ? func : format(arena, "%s.update(%d)", func, update);
}

bool is_recurrence(const Scheduler *s) {
    return strstr(s->c->algorithm, format(s->arena, "recurrence %s(", s->func));
}

bool add_line(Scheduler *s, int update, const char *name, const char *arguments) {
    if (!arguments)
        return false;
    size_t length = strlen(s->c->schedule);
    char *line = s->c->schedule + length;
    snprintf(line, sizeof s->c->schedule - length, "%s.%s(%s)\n",
             stage_text(s->arena, s->func, update), name, arguments);
    text_add(&s->proposals, "%s", line);

    SchSchedule *longer = sch_schedule_copy(s->schedule);
    sch_parse_schedule(longer, "test.sched", line, strlen(line));
    bool is_kept = !sch_schedule_error(longer);
    sch_schedule_free(is_kept ? s->schedule : longer);
    if (is_kept)
        s->schedule = longer;
    else
        *line = '\0';
    return is_kept;
}

NameList loops_of(const Scheduler *s, SchStage stage) {
    NameList loops = {0};
    for (int i = 0; i < sch_loop_count(stage); i++)
        APPEND(s->arena, &loops, format(s->arena, "%s", sch_nth_loop(stage, i)));
    return loops;
}

NameList present_loops(const Scheduler *s) {
    return loops_of(s, present_stage(s));
}

const char *pick_loop(Scheduler *s, bool wants_bounded) {
    NameList loops = present_loops(s);
    const char *choice = NULL;
    bool takes_any = chance(s->dice, 4);
    int total = 0;
    for (int i = 0; i < loops.count; i++) {
        bool suits = find_name(s->marked_loops, loops.items[i]) < 0 &&
                     (!wants_bounded || find_name(s->bounded_loops, loops.items[i]) >= 0);
        if ((suits || takes_any) && prefers(s->dice, 1, &total))
            choice = loops.items[i];
    }
    return choice;
}

const char *new_name(Scheduler *s, const char *prefix) {
    return format(s->arena, "%s%d", prefix, s->name_count++);
}

const char *new_bounded_loop(Scheduler *s) {
    APPEND(s->arena, &s->bounded_loops, new_name(s, "i"));
    return LAST(s->bounded_loops);
}

int pick_factor(Scheduler *s, int most) {
    static const int factors[] = {1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 5, 6, 7, 8, 8, 16};
    int factor = PICK(s->dice, factors);
    APPEND(s->arena, &s->factors, factor <= most && !s->has_only_pairs ? factor : 2);
    return LAST(s->factors);
}
