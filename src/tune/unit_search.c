#include "tune/unit_search.h"

#include "base/text.h"
#include "compile/disk_cache.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Effects are differences of scores, so 0.1 is about a tenth slower.
static const double least_gain = 0.012, clear_loss = 0.04, effect_of_failure = 0.4;
// Below this share of the run, a kind is not worth the time to compile again.
static const double least_share = 0.002;

static const int64_t unset = INT64_MIN;

// Equal units have equal decisions in the same order, so a position stands for one in each.
typedef struct Move {
    int64_t position, value;
    double effect;
} Move;

typedef struct Unit {
    uint64_t form;
    DecisionList decisions; // of the starting schedule
    struct Kind *kind;
} Unit;

typedef struct Kind {
    int number;
    LIST(const Unit *) units;
    int count;              // of each unit's decisions
    int64_t *best, *trying; // by position: a value, or `unset`
    Decision *offered;      // by position, under the best choices; one that is gone has no values
    LIST(Move) tried;
    bool is_recalling; // `trying` comes from the cache, and has not been timed here
    bool is_moving;    // `trying` is the best, but for the last move in `tried`
    double share;      // of the starting schedule's time
    double score;      // of the best choices, against the start's
} Kind;

struct UnitSearch {
    Arena *arena;
    const char *setting;
    LIST(Kind *) kinds;
    Map unit_of_func;
};

// The cache

enum { PART_BEST, PART_TRIED, PART_COUNT };

static Digest key_of(const UnitSearch *search, const Kind *kind) {
    const char *text = format(search->arena, "tuned unit %016" PRIx64 " %d %s",
                              kind->units.items[0]->form, kind->count, search->setting);
    return digest_of(text, strlen(text));
}

static void recall(const UnitSearch *search, Kind *kind) {
    Compiled entry;
    if (!search->setting || !read_from_cache(search->arena, key_of(search, kind), &entry))
        return;
    Code best = entry.parts.items[PART_BEST].code, tried = entry.parts.items[PART_TRIED].code;
    memcpy(kind->trying, best.bytes, best.size);
    for (int i = 0; i < kind->count; i++)
        kind->is_recalling |= kind->trying[i] != unset;
    for (size_t at = 0; at < tried.size; at += sizeof(Move)) {
        Move move;
        memcpy(&move, tried.bytes + at, sizeof move);
        APPEND(search->arena, &kind->tried, move);
    }
}

static int64_t value_in(ChoiceList choices, const char *name) {
    for (int i = 0; i < choices.count; i++)
        if (strcmp(choices.items[i].name, name) == 0)
            return choices.items[i].value;
    return unset;
}

void remember_units(const UnitSearch *search, const Candidate *result) {
    for (int k = 0; search->setting && k < search->kinds.count; k++) {
        const Kind *kind = search->kinds.items[k];
        int64_t *values = COPY_ARRAY(search->arena, int64_t, kind->best, kind->count);
        bool has_choices = false;
        for (int i = 0; i < kind->count; i++) {
            values[i] = value_in(result->choices, kind->units.items[0]->decisions.items[i].name);
            has_choices |= values[i] != unset;
        }
        // A gain in one unit may be too small a part of the whole to have changed the result.
        const int64_t *kept = has_choices ? values : kind->is_recalling ? kind->trying : kind->best;
        int tried = kind->tried.count - kind->is_moving;
        Part parts[PART_COUNT] = {
            [PART_BEST] = {"best", {(const char *)kept, (size_t)kind->count * sizeof *kept}},
            [PART_TRIED] = {
                "tried",
                {tried ? (const char *)kind->tried.items : "", (size_t)tried * sizeof(Move)}}};
        write_to_cache(key_of(search, kind), &(Compiled){.parts = {parts, PART_COUNT, PART_COUNT}});
    }
}

// Kinds

static Kind *new_kind(UnitSearch *search, const Unit *unit) {
    Arena *arena = search->arena;
    int count = unit->decisions.count;
    Kind *kind = NEW(arena, Kind);
    *kind = (Kind){.number = search->kinds.count,
                   .count = count,
                   .best = NEW_ARRAY(arena, int64_t, count),
                   .trying = NEW_ARRAY(arena, int64_t, count),
                   .offered = COPY_ARRAY(arena, Decision, unit->decisions.items, count),
                   .share = 1};
    for (int i = 0; i < count; i++)
        kind->best[i] = kind->trying[i] = unset;
    APPEND(arena, &search->kinds, kind);
    return kind;
}

UnitSearch *begin_unit_search(Arena *arena, DecisionList of_start, const char *setting) {
    UnitSearch *search = NEW(arena, UnitSearch);
    *search = (UnitSearch){.arena = arena, .setting = setting};
    LIST(Unit *) units = {0};
    for (int i = 0; i < of_start.count; i++) {
        Decision decision = of_start.items[i];
        if (!decision.unit)
            continue;
        Unit *unit = map_get_name(&search->unit_of_func, decision.unit);
        if (!unit) {
            unit = NEW(arena, Unit);
            map_put_name(arena, &search->unit_of_func, decision.unit, unit);
            APPEND(arena, &units, unit);
        }
        const char *func = format(arena, "%.*s", (int)strcspn(decision.name, "."), decision.name);
        map_put_name(arena, &search->unit_of_func, func, unit);
        unit->form =
            hash_combine(hash_combine(unit->form, decision.form), (uint64_t)decision.taken);
        APPEND(arena, &unit->decisions, decision);
    }

    Map kind_of_form = {0};
    for (int i = 0; i < units.count; i++) {
        Unit *unit = units.items[i];
        const char *form = format(arena, "%" PRIx64 " %d", unit->form, unit->decisions.count);
        unit->kind = map_get_name(&kind_of_form, form);
        unit->kind = unit->kind ? unit->kind : new_kind(search, unit);
        map_put_name(arena, &kind_of_form, form, unit->kind);
        APPEND(arena, &unit->kind->units, unit);
    }
    for (int k = 0; k < search->kinds.count; k++)
        recall(search, search->kinds.items[k]);
    return search;
}

int count_unit_kinds(const UnitSearch *search) {
    return search->kinds.count;
}

// Moves

static const Move *find_tried(const Kind *kind, int position, int64_t value) {
    for (int i = 0; i < kind->tried.count; i++)
        if (kind->tried.items[i].position == position && kind->tried.items[i].value == value)
            return &kind->tried.items[i];
    return NULL;
}

typedef struct Prospect {
    Move move;
    double promise;
} Prospect;

// The nearest value on one side that has not been tried. It promises less for each that lies
// between, and much less for one that lost, unless the values are the model's ranking.
static Prospect nearest_move(const Kind *kind, int position, int step) {
    const Decision *decision = &kind->offered[position];
    double promise = (decision->share + 1e-6) * (decision->is_ranking ? 2 : 1);
    for (int i = step > 0 ? 0 : decision->count - 1; i >= 0 && i < decision->count; i += step) {
        int64_t value = decision->values[i];
        if (step > 0 ? value <= decision->taken : value >= decision->taken)
            continue;
        const Move *tried = find_tried(kind, position, value);
        if (!tried)
            return (Prospect){{position, value, 0}, promise};
        promise *= decision->is_ranking ? 0.75 : tried->effect > clear_loss ? 0.1 : 0.6;
    }
    return (Prospect){0};
}

static void choose_move(UnitSearch *search, Kind *kind) {
    Prospect best = {0};
    for (int i = 0; i < 2 * kind->count && kind->share >= least_share; i++) {
        Prospect prospect = nearest_move(kind, i / 2, i % 2 ? 1 : -1);
        best = prospect.promise > best.promise ? prospect : best;
    }
    kind->is_moving = best.promise > 0;
    if (!kind->is_moving)
        return;
    kind->trying[best.move.position] = best.move.value;
    APPEND(search->arena, &kind->tried, best.move);
}

static int compare_choices(const void *a, const void *b) {
    return strcmp(((const Choice *)a)->name, ((const Choice *)b)->name);
}

static ChoiceList list_choices(const UnitSearch *search, bool of_best) {
    ChoiceList choices = {0};
    for (int k = 0; k < search->kinds.count; k++) {
        const Kind *kind = search->kinds.items[k];
        const int64_t *values = of_best ? kind->best : kind->trying;
        for (int u = 0; u < kind->units.count; u++)
            for (int i = 0; i < kind->count; i++)
                if (values[i] != unset)
                    APPEND(search->arena, &choices,
                           (Choice){kind->units.items[u]->decisions.items[i].name, values[i]});
    }
    if (choices.count)
        qsort(choices.items, (size_t)choices.count, sizeof(Choice), compare_choices);
    return choices;
}

bool next_sweep(UnitSearch *search, ChoiceList *choices) {
    bool has_news = false;
    for (int k = 0; k < search->kinds.count; k++) {
        Kind *kind = search->kinds.items[k];
        if (!kind->is_recalling)
            choose_move(search, kind);
        has_news |= kind->is_recalling || kind->is_moving;
    }
    *choices = list_choices(search, false);
    return has_news;
}

bool remembered_sweep(UnitSearch *search, ChoiceList *choices) {
    *choices = list_choices(search, false);
    return choices->count > 0;
}

ChoiceList best_unit_choices(const UnitSearch *search, double *score) {
    double ratio = 1;
    for (int k = 0; k < search->kinds.count; k++)
        ratio += search->kinds.items[k]->share * expm1(search->kinds.items[k]->score);
    *score = log(ratio);
    return list_choices(search, true);
}

// Results

// By kind, and then in all. A Func that no decision names counts with the next one that runs.
static double *add_up(const UnitSearch *search, UnitTimes times) {
    double *seconds = NEW_ARRAY(search->arena, double, search->kinds.count + 1), unclaimed = 0;
    for (int i = 0; i < times.count; i++) {
        const Unit *unit = map_get_name(&search->unit_of_func, times.items[i].func);
        seconds[search->kinds.count] += times.items[i].seconds;
        unclaimed += times.items[i].seconds;
        if (unit) {
            seconds[unit->kind->number] += unclaimed;
            unclaimed = 0;
        }
    }
    return seconds;
}

// A unit that has joined another's tiles has no time of its own, which is no gain.
static bool still_runs_alone(const Kind *kind, const Map *timed_funcs) {
    for (int u = 0; u < kind->units.count; u++)
        if (!map_get_name(timed_funcs, kind->units.items[u]->decisions.items[0].unit))
            return false;
    return true;
}

static void adopt(Kind *kind, const Map *decisions, double score) {
    memcpy(kind->best, kind->trying, (size_t)kind->count * sizeof *kind->best);
    kind->score = score;
    for (int i = 0; i < kind->count; i++) {
        const Decision *now =
            map_get_name(decisions, kind->units.items[0]->decisions.items[i].name);
        kind->offered[i] = now ? *now : (Decision){0};
    }
}

static void end_move(Kind *kind, double effect) {
    if (kind->is_moving)
        LAST(kind->tried).effect = effect;
    // What was tried elsewhere says little where the best from there is no gain.
    if (kind->is_recalling && effect >= 0)
        kind->tried.count = 0;
    kind->is_moving = kind->is_recalling = false;
    memcpy(kind->trying, kind->best, (size_t)kind->count * sizeof *kind->best);
}

double record_sweep(UnitSearch *search, const Candidate *sweep, UnitTimes of_start,
                    UnitTimes of_sweep) {
    const double *before = add_up(search, of_start), *after = add_up(search, of_sweep);
    int all = search->kinds.count;
    Map decisions = {0}, timed_funcs = {0};
    for (int i = 0; i < sweep->decisions.count; i++)
        map_put_name(search->arena, &decisions, sweep->decisions.items[i].name,
                     &sweep->decisions.items[i]);
    for (int i = 0; i < of_sweep.count; i++)
        map_put_name(search->arena, &timed_funcs, of_sweep.items[i].func, search);
    for (int k = 0; k < all; k++) {
        Kind *kind = search->kinds.items[k];
        kind->share = before[k] / before[all];
        bool is_timed = before[k] > 0 && still_runs_alone(kind, &timed_funcs);
        double score = is_timed ? log(after[k] / before[k]) : kind->score,
               effect = score - kind->score;
        if (kind->is_moving ? effect < -least_gain : kind->is_recalling && effect < 0)
            adopt(kind, &decisions, score);
        else if (!kind->is_moving && !kind->is_recalling && kind->score < 0)
            kind->score += effect / 2;
        end_move(kind, effect);
    }
    return log(after[all] / before[all]);
}

void abandon_sweep(UnitSearch *search) {
    for (int k = 0; k < search->kinds.count; k++)
        end_move(search->kinds.items[k], effect_of_failure);
}
