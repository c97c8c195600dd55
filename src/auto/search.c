// Each step of the scheduler is greedy, and guesses at what the later ones will do. So this plans
// the whole pipeline again with one early decision taken another way, and then goes on from the
// cheapest plan so far. Its budget is a number of Funcs, so that the result does not depend on the
// machine's load.

#include "auto/explain.h"
#include "auto/steps.h"

#include <string.h>

enum { MOST_FUNCS_PLANNED = 96 };

// The model's errors would win any closer contest.
static const double least_gain = 0.05;
static const double least_share = 0.03;

typedef struct Candidate {
    const Scheduler *start;
    ChoiceList choices;
    Arena scratch;
    double milliseconds; // 0 if it could not be planned
    int funcs;
    DecisionList decisions; // in the scratch arena
} Candidate;

static bool is_early(const Decision *decision) {
    static const char *const aspects[] = {".inline",       ".last",    ".lanes",
                                          ".in_registers", ".expands", ".joins"};
    for (int i = 0; i < COUNT(aspects); i++)
        if (strcmp(strrchr(decision->name, '.'), aspects[i]) == 0)
            return decision->share >= least_share;
    return false;
}

// The prediction leaves out recurrences and the user's loops, but a plan may move work into them.
static double unpredicted_milliseconds(const Graph *graph) {
    double cycles = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        for (int k = 0; is_stored(node) && k < node->defs.count; k++) {
            const Def *def = node->defs.items[k];
            cycles += def->is_claimed ? def->points * def->block.cycles : 0;
        }
    }
    const Machine *machine = &graph->scheduler->machine;
    return cycles / machine->threads / machine->costs.gigahertz / 1e6;
}

static void plan_candidate(void *closure) {
    Candidate *candidate = closure;
    Scheduler scheduler = *candidate->start;
    scheduler.arena = &candidate->scratch;
    scheduler.offers_choices = true;
    scheduler.choices = candidate->choices;
    Graph *graph = plan_once(&scheduler);
    weigh_decisions(graph);
    candidate->milliseconds =
        predicted_milliseconds(graph, scheduler.machine.costs) + unpredicted_milliseconds(graph);
    for (int i = 0; i < scheduler.decisions.count; i++) { // the prediction leaves out recurrences
        const Node *node = find_node(graph, scheduler.decision_funcs.items[i]);
        if (node && node->function->cycle && !node->is_per_step)
            scheduler.decisions.items[i].share = 0;
    }
    candidate->funcs = graph->nodes.count;
    candidate->decisions = scheduler.decisions;
}

static void release_scratch(void *candidate) {
    arena_free(&((Candidate *)candidate)->scratch);
}

static Candidate *new_candidate(const Scheduler *start, ChoiceList choices) {
    Candidate *candidate = NEW(start->arena, Candidate);
    *candidate = (Candidate){start, .choices = choices};
    arena_defer(start->arena, release_scratch, candidate);
    if (!attempt(&candidate->scratch, plan_candidate, candidate))
        candidate->milliseconds = 0;
    return candidate;
}

static ChoiceList with_choice(Arena *arena, ChoiceList choices, const char *name, int64_t value) {
    ChoiceList longer = {0};
    APPEND(arena, &longer, (Choice){format(arena, "%s", name), value});
    for (int i = 0; i < choices.count; i++)
        APPEND(arena, &longer, choices.items[i]);
    return longer;
}

// The early decision with the largest share that has not been looked at; or NULL.
static const Decision *next_decision(Arena *arena, DecisionList decisions, Map *seen) {
    const Decision *next = NULL;
    for (const Decision *each = decisions.items; each && each < decisions.items + decisions.count;
         each++)
        if (is_early(each) && !map_get_name(seen, each->name) &&
            (!next || each->share > next->share))
            next = each;
    if (next)
        map_put_name(arena, seen, format(arena, "%s", next->name), seen);
    return next;
}

ChoiceList search_plans(const Scheduler *start) {
    Arena *arena = start->arena;
    if (start->machine.target.gpu ||
        start->schedule->plan->program->functions.count > MOST_FUNCS_PLANNED / 4)
        return (ChoiceList){0};
    Candidate *best = new_candidate(start, (ChoiceList){0});
    Map seen = {0};
    int funcs = best->funcs;
    for (const Decision *next;
         best->milliseconds > 0 && (next = next_decision(arena, best->decisions, &seen));) {
        Candidate *base = best;
        for (int i = 0; i < next->count && funcs < MOST_FUNCS_PLANNED; i++) {
            if (next->values[i] == next->taken)
                continue;
            Candidate *other = new_candidate(
                start, with_choice(arena, base->choices, next->name, next->values[i]));
            funcs += base->funcs;
            if (other->milliseconds > 0 &&
                other->milliseconds < (best == base ? 1 - least_gain : 1) * best->milliseconds)
                best = other;
            else
                release_scratch(other);
        }
    }
    return best->choices;
}
