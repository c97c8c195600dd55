// Lets variants.py see inside the automatic scheduler. It answers each line of its input with one:
//
//     costs                               the table's constants, as NAME=VALUE
//     plan SEED CHANGES ALGO OUT N=V...   the time of a plan with that many random decisions
//                                         taken another way; it writes the schedule to OUT
//     price VALUE...                      the time of each plan so far, under these constants
//
// Times are predicted milliseconds. A plan that cannot be made has the time 0.

#include "auto/explain.h"
#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SIZES = 16 };

static SchOptions options = SCH_DEFAULT_OPTIONS;
static int threads;
static Arena lasting;
static LIST(Graph *) plans;
static Scheduler *usual; // the latest plan with no changes, which those with changes start from

static const char *next_word(void) {
    const char *word = strtok(NULL, " \n");
    return word ? format(&lasting, "%s", word) : NULL;
}

static void print_costs(void) {
    Costs costs = describe_machine(&lasting, &options, &(SchAutoOptions){0}).costs;
#define PRINT_COST(name) printf(#name "=%g ", costs.name);
    FOR_EACH_COST(PRINT_COST)
}

static void price_plans(void) {
    Costs costs;
#define READ_COST(name) costs.name = strtod(next_word(), NULL);
    FOR_EACH_COST(READ_COST)
    for (int i = 0; i < plans.count; i++)
        printf("%g ", plans.items[i] ? predicted_milliseconds(plans.items[i], costs) : 0);
}

// A decision is drawn in proportion to its share of the time.
static Choice draw_choice(DecisionList decisions, uint64_t *random) {
    const Decision *drawn = decisions.items;
    double total = 0;
    for (int i = 0; i < decisions.count; i++) {
        total += decisions.items[i].share;
        if ((double)(next_random(random) >> 11) * 0x1p-53 * total < decisions.items[i].share)
            drawn = &decisions.items[i];
    }
    int64_t value = drawn->values[next_random(random) % (uint64_t)(drawn->count - 1)];
    return (Choice){drawn->name, value == drawn->taken ? drawn->values[drawn->count - 1] : value};
}

// NULL if it fails. Its arena is never freed, since the plan is kept.
static Scheduler *plan(SchSchedule *given, const SchAutoOptions *wishes, ChoiceList choices) {
    AutoRequest *request = NEW(&lasting, AutoRequest);
    Arena *arena = NEW(&lasting, Arena);
    *request = (AutoRequest){given,
                             &options,
                             wishes,
                             {.arena = arena,
                              .offers_choices = true,
                              .skips_search = choices.count > 0,
                              .choices = choices}};
    return attempt(arena, run_scheduler, request) ? &request->scheduler : NULL;
}

static void add_plan(void) {
    uint64_t random = strtoull(next_word(), NULL, 10);
    long changes = strtol(next_word(), NULL, 10);
    const char *algorithm = next_word(), *path = next_word();
    SchAutoOptions wishes = SCH_DEFAULT_AUTO_OPTIONS;
    SchSetting *sizes = NEW_ARRAY(&lasting, SchSetting, MOST_SIZES);
    for (const char *word; wishes.estimate_count < MOST_SIZES && (word = next_word());) {
        int length = (int)strcspn(word, "=");
        sizes[wishes.estimate_count++] =
            (SchSetting){format(&lasting, "%.*s", length, word),
                         SCH_OPERAND(strtoll(word + length + 1, NULL, 10))};
    }
    wishes.estimates = sizes;
    wishes.threads = threads;

    SchSchedule *given = sch_schedule_new(sch_load_algorithm(sch_context_new(), algorithm));
    Scheduler *scheduler = usual = changes ? usual : plan(given, &wishes, (ChoiceList){0});
    if (usual && changes && usual->decisions.count) {
        ChoiceList choices = {0};
        for (int i = 0; i < changes; i++)
            APPEND(&lasting, &choices, draw_choice(usual->decisions, &random));
        for (int i = 0; i < usual->choices.count; i++)
            APPEND(&lasting, &choices, usual->choices.items[i]);
        scheduler = plan(given, &wishes, choices);
    }
    char *text = scheduler ? sch_print_schedule(scheduler->schedule) : NULL;
    FILE *file = text ? fopen(path, "w") : NULL;
    bool is_written = file && fputs(text, file) >= 0;
    is_written &= file && fclose(file) == 0;
    sch_text_free(text);
    APPEND(&lasting, &plans, is_written ? scheduler->graph : NULL);
    printf("%g", LAST(plans) ? predicted_milliseconds(LAST(plans), scheduler->machine.costs) : 0);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: auto_probe TARGET THREADS\n", stderr);
        return 2;
    }
    options.target = argv[1];
    threads = (int)strtol(argv[2], NULL, 10);
    char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        const char *command = strtok(line, " \n");
        if (command && strcmp(command, "plan") == 0)
            add_plan();
        else if (command && strcmp(command, "price") == 0)
            price_plans();
        else
            print_costs();
        puts("");
        fflush(stdout);
    }
    return 0;
}
