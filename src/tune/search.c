// A local search. A *move* gives one decision another value, and most proposals are the leader with
// its most promising move: a neighbouring value of a decision that bears on much of the time.
//
// What a move did to one leader is a fair guess at what it will do to the next, so its effect is
// remembered. Gains too small to take the lead alone are tried together. As single moves run out,
// more proposals are jumps of several, to leave a local minimum. A change of structure often loses
// at first because the decisions that it brings have not been tuned, so some jumps start from such
// a loser and move those.

#include "tune/search.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    COMBINING_PERIOD = 5,
    BASE_ATTEMPTS = 12,
    JUMP_ATTEMPTS = 100,
    MOST_MISSES = 100, // in a row
};

// Effects are differences of scores, so 0.1 is about a tenth slower.
static const double slight_gain = -0.005, clear_change = 0.04, effect_of_failure = 0.4,
                    effect_of_nothing = 0.2;

typedef struct Experience {
    int tries;
    double effect; // a mean that favours the latest
} Experience;

typedef struct Move {
    Choice choice;
    double promise;
} Move;

typedef LIST(Move) MoveList;

// From 0 to 1.
static double random_fraction(Search *search) {
    search->random = hash_combine(search->random, 1);
    return (double)(search->random >> 11) * 0x1p-53;
}

static int random_below(Search *search, int limit) {
    return (int)(random_fraction(search) * limit);
}

// Choices

const char *show_choices(Arena *arena, ChoiceList choices) {
    Text text = {.arena = arena};
    for (int i = 0; i < choices.count; i++)
        text_add(&text, "%s%s=%" PRId64, i ? " " : "", choices.items[i].name,
                 choices.items[i].value);
    return text_string(&text);
}

static ChoiceList with_choice(Arena *arena, ChoiceList choices, Choice added) {
    ChoiceList result = {NEW_ARRAY(arena, Choice, choices.count + 1), 0, choices.count + 1};
    int i = 0;
    while (i < choices.count && strcmp(choices.items[i].name, added.name) < 0)
        result.items[result.count++] = choices.items[i++];
    result.items[result.count++] = added;
    for (; i < choices.count; i++)
        if (strcmp(choices.items[i].name, added.name) != 0)
            result.items[result.count++] = choices.items[i];
    return result;
}

static bool has_choice(ChoiceList choices, Choice wanted) {
    for (int i = 0; i < choices.count; i++)
        if (choices.items[i].value == wanted.value &&
            strcmp(choices.items[i].name, wanted.name) == 0)
            return true;
    return false;
}

// The one move that leads to the candidate from its parent, or NULL if it took several.
static const Choice *only_move(const Candidate *candidate) {
    const Choice *move = NULL;
    for (int i = 0; candidate->parent && i < candidate->choices.count; i++) {
        if (has_choice(candidate->parent->choices, candidate->choices.items[i]))
            continue;
        if (move)
            return NULL;
        move = &candidate->choices.items[i];
    }
    return move;
}

static DecisionList decisions_of(Search *search, Candidate *candidate) {
    if (!candidate->has_decisions)
        search->realize(search->space, candidate->choices, &candidate->decisions);
    candidate->has_decisions = true;
    return candidate->decisions;
}

// Experience

static Experience *experience_of(Search *search, Choice move, Arena *scratch) {
    const char *key = show_choices(scratch, (ChoiceList){&move, 1, 1});
    Experience *experience = map_get_name(&search->moves, key);
    if (!experience) {
        experience = NEW(search->arena, Experience);
        map_put_name(search->arena, &search->moves, format(search->arena, "%s", key), experience);
    }
    return experience;
}

static void learn(Search *search, const Choice *move, double effect) {
    if (!move)
        return;
    Experience *experience = experience_of(search, *move, search->arena);
    experience->effect = experience->tries++ ? (experience->effect + effect) / 2 : effect;
}

void record_trial(Search *search, Candidate *candidate) {
    Arena *arena = search->arena;
    APPEND(arena, &search->tried, candidate);
    map_put_name(arena, &search->by_choices, show_choices(arena, candidate->choices), candidate);
    map_put_name(arena, &search->by_text, candidate->text, candidate);
    search->random = hash_combine(search->random, (uint64_t)candidate->number);
    if (candidate->parent)
        learn(search, only_move(candidate),
              candidate->status == TRIAL_TIMED ? candidate->score - candidate->parent->score
                                               : effect_of_failure);
}

void set_leader(Search *search, Candidate *candidate) {
    if (candidate == search->best)
        return;
    search->best = candidate;
    search->misses = 0;
    const Choice *move = only_move(candidate);
    search->last_gain =
        move && candidate->parent->score - candidate->score > clear_change ? move->name : NULL;
    // Moving back would lose what was gained.
    for (int i = 0; move && i < candidate->parent->decisions.count; i++) {
        const Decision *decision = &candidate->parent->decisions.items[i];
        if (strcmp(decision->name, move->name) == 0)
            learn(search, &(Choice){move->name, decision->taken},
                  candidate->parent->score - candidate->score);
    }
}

int find_runners_up(const Search *search, Candidate **found, int capacity) {
    int count = 0;
    for (int i = 0; i < search->tried.count; i++) {
        Candidate *candidate = search->tried.items[i];
        if (candidate->status != TRIAL_TIMED || candidate == search->best ||
            candidate == search->start)
            continue;
        int place = count;
        count += count < capacity;
        for (; place > 0 && found[place - 1]->score > candidate->score; place--)
            if (place < capacity)
                found[place] = found[place - 1];
        if (place < capacity)
            found[place] = candidate;
    }
    return count;
}

// Moves

// Relative to a move that has not been tried.
static double promise_of(const Experience *experience) {
    if (experience->tries == 0)
        return 1;
    if (experience->effect < 0)
        return (0.3 - 60 * experience->effect) / experience->tries;
    return 0.3 / experience->tries / (1 + pow(experience->effect / 0.05, 2));
}

// Lists the values on one side of the one taken. Each is less promising than the one before it, and
// much less if that one lost.
static void add_side(Search *search, const Decision *decision, int step, Arena *scratch,
                     MoveList *moves) {
    double reach = decision->share + 0.02;
    if (search->last_gain && strcmp(search->last_gain, decision->name) == 0)
        reach *= 3;
    for (int i = step > 0 ? 0 : decision->count - 1; i >= 0 && i < decision->count; i += step) {
        Choice choice = {decision->name, decision->values[i]};
        if (step > 0 ? choice.value <= decision->taken : choice.value >= decision->taken)
            continue;
        const Experience *experience = experience_of(search, choice, scratch);
        APPEND(scratch, moves, (Move){choice, reach * promise_of(experience)});
        reach *= experience->effect > clear_change ? 0.15 : 0.45;
    }
}

static MoveList moves_of(Search *search, DecisionList decisions, Arena *scratch) {
    MoveList moves = {0};
    for (int i = 0; i < decisions.count; i++) {
        add_side(search, &decisions.items[i], 1, scratch, &moves);
        add_side(search, &decisions.items[i], -1, scratch, &moves);
    }
    return moves;
}

// Proposals

// Zero is none.
typedef struct Proposal {
    const Candidate *base;
    ChoiceList choices;
    double promise;
} Proposal;

static bool is_new(const Search *search, ChoiceList choices, Arena *scratch) {
    return !map_get_name(&search->by_choices, show_choices(scratch, choices));
}

static Proposal best_single_move(Search *search, Arena *scratch) {
    MoveList moves = moves_of(search, decisions_of(search, search->best), scratch);
    Proposal best = {0};
    for (int i = 0; i < moves.count; i++) {
        double promise = moves.items[i].promise * (0.7 + 0.6 * random_fraction(search));
        if (best.base && promise <= best.promise)
            continue;
        ChoiceList choices = with_choice(scratch, search->best->choices, moves.items[i].choice);
        if (is_new(search, choices, scratch))
            best = (Proposal){search->best, choices, promise};
    }
    return best;
}

// The leader with every move that seemed to gain. Each is believed less from then on.
static Proposal combine_gains(Search *search, Arena *scratch) {
    DecisionList decisions = decisions_of(search, search->best);
    ChoiceList choices = search->best->choices;
    LIST(Experience *) used = {0};
    for (int i = 0; i < decisions.count; i++) {
        const Decision *decision = &decisions.items[i];
        Experience *greatest = NULL;
        for (int k = 0; k < decision->count; k++) {
            Choice move = {decision->name, decision->values[k]};
            Experience *experience = experience_of(search, move, scratch);
            if (move.value == decision->taken ||
                experience->effect >= (greatest ? greatest->effect : slight_gain))
                continue;
            greatest = experience;
            choices = with_choice(scratch, choices, move);
        }
        if (greatest)
            APPEND(scratch, &used, greatest);
    }
    if (used.count < 2 || !is_new(search, choices, scratch))
        return (Proposal){0};
    for (int i = 0; i < used.count; i++)
        used.items[i]->effect /= 3;
    return (Proposal){.base = search->best, .choices = choices};
}

// With a `boldness` of 0 each is as likely as it is promising, and with 1 all are alike.
static Choice draw_move(Search *search, MoveList moves, double boldness) {
    double total = 0;
    Choice drawn = moves.items[0].choice;
    for (int i = 0; i < moves.count; i++) {
        double weight = pow(moves.items[i].promise, 1 - boldness);
        total += weight;
        if (random_fraction(search) * total < weight)
            drawn = moves.items[i].choice;
    }
    return drawn;
}

static Proposal jump_from(Search *search, const Candidate *base, MoveList moves, int least_length,
                          Arena *scratch) {
    for (int attempt = 0; moves.count > 0 && attempt < JUMP_ATTEMPTS; attempt++) {
        // Whatever is left of a small space is far away.
        double boldness = fmin(1, 0.4 + 0.02 * (attempt + search->misses));
        int length = least_length + random_below(search, 2 + attempt / 10);
        ChoiceList choices = base->choices;
        for (int i = 0; i < length; i++)
            choices = with_choice(scratch, choices, draw_move(search, moves, boldness));
        if (is_new(search, choices, scratch))
            return (Proposal){.base = base, .choices = choices};
    }
    return (Proposal){0};
}

// Those that the leader does not have, or that came out otherwise without being chosen.
static DecisionList opened_decisions(Search *search, const Candidate *candidate, Arena *scratch) {
    DecisionList known = decisions_of(search, search->best), opened = {0};
    for (int i = 0; i < candidate->decisions.count; i++) {
        Decision decision = candidate->decisions.items[i];
        bool is_known = has_choice(candidate->choices, (Choice){decision.name, decision.taken});
        for (int k = 0; k < known.count; k++) {
            Choice other = {known.items[k].name, known.items[k].taken};
            if (strcmp(other.name, decision.name) == 0)
                is_known |=
                    other.value == decision.taken || has_choice(search->best->choices, other);
        }
        if (!is_known)
            APPEND(scratch, &opened, decision);
    }
    return opened;
}

// A timed candidate. The nearer it is to the leader's time, the likelier.
static const Candidate *draw_base(Search *search) {
    const Candidate *drawn = search->start;
    double total = 0;
    for (int i = 0; i < search->tried.count; i++) {
        const Candidate *candidate = search->tried.items[i];
        double behind = fmax(0, candidate->score - search->best->score);
        double weight = candidate->status == TRIAL_TIMED ? exp(-behind / 0.15) : 0;
        total += weight;
        if (random_fraction(search) * total < weight)
            drawn = candidate;
    }
    return drawn;
}

static Proposal jump(Search *search, Arena *scratch) {
    Proposal proposal = {0};
    int attempts = random_fraction(search) < 0.5 ? BASE_ATTEMPTS : 0;
    while (attempts-- > 0 && !proposal.base) {
        const Candidate *base = draw_base(search);
        MoveList moves = moves_of(search, opened_decisions(search, base, scratch), scratch);
        proposal = jump_from(search, base, moves, 1, scratch);
    }
    if (proposal.base)
        return proposal;
    MoveList moves = moves_of(search, decisions_of(search, search->best), scratch);
    return jump_from(search, search->best, moves, 2, scratch);
}

static Proposal choose(Search *search, Arena *scratch) {
    Proposal combined = ++search->proposals % COMBINING_PERIOD == 0 ? combine_gains(search, scratch)
                                                                    : (Proposal){0};
    if (combined.base)
        return combined;
    Proposal single = best_single_move(search, scratch);
    double jump_chance = single.base ? 0.12 + 0.6 / (1 + single.promise / 0.01) : 1;
    Proposal far = random_fraction(search) < jump_chance ? jump(search, scratch) : (Proposal){0};
    return far.base ? far : single;
}

Candidate *make_candidate(Search *search, const Candidate *parent, ChoiceList choices) {
    Arena *arena = search->arena;
    Candidate *candidate = NEW(arena, Candidate);
    candidate->parent = parent;
    for (int i = 0; i < choices.count; i++)
        APPEND(arena, &candidate->choices, choices.items[i]);
    candidate->text = search->realize(search->space, choices, &candidate->decisions);
    candidate->has_decisions = true;
    map_put_name(arena, &search->by_choices, show_choices(arena, choices), candidate);
    return candidate;
}

// Returns whether it is worth a trial. If not, what it shows about its move is known already.
static bool admit(Search *search, Candidate *candidate) {
    const Candidate *twin =
        candidate->text ? map_get_name(&search->by_text, candidate->text) : NULL;
    if (candidate->text && !twin) {
        map_put_name(search->arena, &search->by_text, candidate->text, candidate);
        return true;
    }
    bool is_measured = twin && twin != candidate->parent && twin->status == TRIAL_TIMED;
    learn(search, only_move(candidate),
          is_measured ? fmax(0, twin->score - candidate->parent->score) : effect_of_nothing);
    return false;
}

Candidate *propose(Search *search) {
    // Running out of memory loses the scratch, which is small.
    Arena scratch = {.escape = search->arena->escape};
    Proposal proposal = choose(search, &scratch);
    Candidate *candidate =
        proposal.base ? make_candidate(search, proposal.base, proposal.choices) : NULL;
    arena_free(&scratch);
    bool is_found = candidate && admit(search, candidate);
    search->misses = is_found ? 0 : search->misses + 1;
    return is_found ? candidate : NULL;
}

bool is_exhausted(const Search *search) {
    return search->misses >= MOST_MISSES;
}

bool begin_search(Search *search) {
    search->start = search->best = make_candidate(search, NULL, (ChoiceList){0});
    if (!search->start->text)
        return false;
    search->start->status = TRIAL_TIMED;
    record_trial(search, search->start);
    return true;
}
