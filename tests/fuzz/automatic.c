#include "fuzz/automatic.h"

#include "auto/variant.h"
#include "schedule/directive.h"

#include <stdlib.h>
#include <string.h>

static SchAutoOptions random_estimates(Arena *arena, Dice *dice, const SchSchedule *schedule,
                                       const Case *c) {
    static const int64_t sizes[] = {1, 3, 20, 100, 700, 700, 3000, 3000, 100000};
    static const int32_t threads[] = {1, 2, 2, 16}, blocks[] = {0, 0, 32, 128};
    TermList scalars = schedule->algorithm->scalars;
    SchSetting *estimates = NEW_ARRAY(arena, SchSetting, scalars.count + 1);
    SchAutoOptions options = SCH_DEFAULT_AUTO_OPTIONS;
    for (int i = 0; i < scalars.count; i++) {
        int64_t size = PICK(dice, sizes);
        if (scalars.items[i]->kind == TERM_SIZE && chance(dice, 80))
            estimates[options.estimate_count++] =
                (SchSetting){scalars.items[i]->name, SCH_OPERAND(size)};
    }
    options.estimates = estimates;
    options.threads = PICK(dice, threads);
    options.block_threads = PICK(dice, blocks);
    options.flags = *c->schedule ? SCH_AUTO_FALL_BACK : 0;
    return options;
}

// The sizes that the case fixes, as in "K:=4".
static void add_settings(Arena *arena, const Case *c, SchOptions *options) {
    LIST(SchSetting) settings = {0};
    for (const char *mark = strstr(c->values, ":="); mark; mark = strstr(mark + 1, ":=")) {
        const char *name = mark;
        while (name > c->values && name[-1] != ' ')
            name--;
        APPEND(arena, &settings,
               (SchSetting){format(arena, "%.*s", (int)(mark - name), name),
                            SCH_OPERAND(strtoll(mark + 2, NULL, 10))});
    }
    options->settings = settings.items;
    options->setting_count = settings.count;
}

static ChoiceList random_choices(Arena *arena, Dice *dice, DecisionList decisions) {
    ChoiceList choices = {0};
    for (int i = 0; i < decisions.count; i++) {
        const Decision *decision = &decisions.items[i];
        if (chance(dice, 30))
            APPEND(arena, &choices,
                   (Choice){decision->name, decision->values[roll(dice, decision->count)]});
    }
    return choices;
}

static Origin choose_schedule(Arena *arena, Dice *dice, Case *c) {
    SchContext *context = sch_context_new();
    SchSchedule *given = sch_schedule_new(
        sch_parse_algorithm(context, "test.algo", c->algorithm, strlen(c->algorithm)));
    sch_parse_schedule(given, "test.sched", c->schedule, strlen(c->schedule));
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = c->target;
    bool may_regroup = c->is_repro && (!c->has_wild_floats || *c->reference);
    options.math = c->is_fast ? SCH_MATH_FAST : may_regroup ? SCH_MATH_REPRO : SCH_MATH_STRICT;
    add_settings(arena, c, &options);
    SchAutoOptions automatic = random_estimates(arena, dice, given, c);

    DecisionList decisions = {0};
    SchSchedule *schedule =
        auto_variant(given, &options, &automatic, (ChoiceList){0}, arena, &decisions);
    Origin origin = ORIGIN_AUTOMATIC;
    // Any choice at all stops the scheduler from checking its first plan.
    Choice none = {"none", 0};
    ChoiceList choices =
        chance(dice, 30) ? random_choices(arena, dice, decisions) : (ChoiceList){0};
    SchSchedule *other =
        auto_variant(given, &options, &automatic,
                     choices.count ? choices : (ChoiceList){&none, 1, 1}, NULL, NULL);
    char *text = sch_print_schedule(schedule), *other_text = sch_print_schedule(other);
    if (!text)
        origin = ORIGIN_NONE;
    else if (choices.count && other_text)
        origin = ORIGIN_VARIANT;
    else if (!choices.count && (!other_text || strcmp(text, other_text) != 0))
        origin = ORIGIN_CAREFUL;
    snprintf(c->schedule, sizeof c->schedule, "%s",
             !text                      ? sch_schedule_error(schedule)
             : origin == ORIGIN_VARIANT ? other_text
                                        : text);
    sch_text_free(text);
    sch_text_free(other_text);
    sch_schedule_free(other);
    sch_schedule_free(schedule);
    sch_schedule_free(given);
    sch_context_free(context);
    return origin;
}

Origin write_automatic_schedule(Case *c) {
    Arena arena = {0};
    Origin origin = choose_schedule(&arena, &(Dice){~c->seed}, c);
    c->is_automatic = false;
    arena_free(&arena);
    return origin;
}
