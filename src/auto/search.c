// Each step of the scheduler is greedy, and guesses at what the later ones will do. So this
// searches by beam: it keeps the few cheapest plans, and plans each again with one early decision
// taken another way, starting with the units where most time goes. The cheapest plan has its turn
// first. The budget is a number of Funcs, so that the result does not depend on the machine's load.

#include "auto/explain.h"
#include "auto/steps.h"

#include <math.h>
#include <string.h>

enum { MOST_FUNCS_PLANNED = 96, BEAM_WIDTH = 3 };

// The model's errors would win any closer contest.
static const double least_gain = 0.05;
static const double least_share = 0.03;
// Times the cheapest. One more change seldom makes up for a greater loss.
static const double dearest_in_beam = 1.5;

typedef struct Candidate {
    const Scheduler *start;
    ChoiceList choices;
    Arena scratch;
    double milliseconds; // 0 if it could not be planned
    int funcs;
    DecisionList decisions; // in the scratch arena
    NameList settled;       // the decisions that it, or a plan that it came from, has had varied
} Candidate;

typedef struct Beam {
    Candidate *plans[BEAM_WIDTH + 1]; // cheapest first
    int count;
    int funcs_planned;
} Beam;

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
    APPEND(arena, &longer, (Choice){name, value});
    for (int i = 0; i < choices.count; i++)
        APPEND(arena, &longer, choices.items[i]);
    return longer;
}

// Each departure from the steps' own choices has to earn its place.
static double score(const Candidate *plan) {
    return plan->milliseconds / pow(1 - least_gain, plan->choices.count);
}

static void admit(Beam *beam, Candidate *plan) {
    int position = beam->count++;
    for (; position > 0 && score(plan) < score(beam->plans[position - 1]); position--)
        beam->plans[position] = beam->plans[position - 1];
    beam->plans[position] = plan;
    double limit = dearest_in_beam * score(position == 0 ? plan : beam->plans[0]);
    while (beam->count > BEAM_WIDTH ||
           (beam->count > 1 && score(beam->plans[beam->count - 1]) > limit))
        release_scratch(beam->plans[--beam->count]);
}

// The unsettled early decision with the largest share; or NULL.
static const Decision *next_decision(const Candidate *plan) {
    const Decision *next = NULL;
    for (int i = 0; i < plan->decisions.count; i++) {
        const Decision *each = &plan->decisions.items[i];
        if (is_early(each) && find_name(plan->settled, each->name) < 0 &&
            (!next || each->share > next->share))
            next = each;
    }
    return next;
}

// The plan may leave the beam meanwhile, so the decision is a copy.
static void vary(Beam *beam, Candidate *plan, Decision decision) {
    Arena *arena = plan->start->arena;
    APPEND(arena, &plan->settled, decision.name);
    for (int i = 0; i < decision.count && beam->funcs_planned < MOST_FUNCS_PLANNED; i++) {
        if (decision.values[i] == decision.taken)
            continue;
        Candidate *other = new_candidate(
            plan->start, with_choice(arena, plan->choices, decision.name, decision.values[i]));
        beam->funcs_planned += plan->funcs;
        for (int k = 0; k < plan->settled.count; k++)
            APPEND(arena, &other->settled, plan->settled.items[k]);
        if (other->milliseconds > 0 && other->milliseconds != plan->milliseconds)
            admit(beam, other);
        else
            release_scratch(other);
    }
}

ChoiceList search_plans(const Scheduler *start) {
    if (start->machine.target.gpu ||
        start->schedule->plan->program->functions.count > MOST_FUNCS_PLANNED / 4)
        return (ChoiceList){0};
    Candidate *first = new_candidate(start, (ChoiceList){0});
    if (first->milliseconds <= 0)
        return first->choices;
    Beam beam = {{first}, 1, first->funcs};
    for (int turn = 0; turn < beam.count && beam.funcs_planned < MOST_FUNCS_PLANNED;) {
        const Decision *next = next_decision(beam.plans[turn]);
        if (next)
            vary(&beam, beam.plans[turn], copy_decision(start->arena, *next));
        turn = next ? 0 : turn + 1;
    }
    return beam.plans[0]->choices;
}
