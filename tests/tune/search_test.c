// The search, against a made-up cost function on a simulated machine. No clock is read.

#include "base/text.h"
#include "support/harness.h"
#include "support/suite.h"
#include "tune/tuner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DECISIONS = 60, VALUE_COUNT = 7, MIDDLE = 3 };

static const int64_t values[VALUE_COUNT] = {0, 1, 2, 3, 4, 5, 6};

// A schedule is one digit for each decision. Each decision has a share of the time, which grows
// with the distance from its ideal value.
typedef struct World {
    int decisions;
    double shares[MOST_DECISIONS];
    int ideals[MOST_DECISIONS];
    double steepness;
    bool has_hazards; // some schedules are refused or crash, and some choices change nothing
    // The last decision exists only while the first is 4, which loses unless the last is then 5.
    bool has_valley;
    // Unless it is 0, so many decisions make a unit, and the units repeat after `unit_kinds`.
    int per_unit, unit_kinds;
    const char *setting; // for the cache

    double run_seconds, compile_seconds;
    double noise; // 1 is a machine that drifts by 30%, and is often interrupted
    double clock, slowness;
    uint64_t random;
    Map checked; // by text
    Candidate *const *entrants;
    int stop_after; // trials, unless 0
    SchTuneProgress result;

    Arena arena;
    Tuner tuner;
} World;

static double uniform(World *world) {
    return (double)(next_random(&world->random) >> 11) * 0x1p-53;
}

static double decision_cost(const World *world, const char *text, int i) {
    return world->shares[i] *
           (1 + world->steepness * pow(abs(text[i] - '0' - world->ideals[i]), 1.3));
}

static const char *unit_name(World *world, int decision) {
    return format(&world->arena, "d%d", decision / world->per_unit * world->per_unit);
}

static double cost_of(const World *world, const char *text) {
    double cost = 0;
    for (int i = 0; i < world->decisions; i++)
        cost += decision_cost(world, text, i);
    return world->has_valley && text[0] == '4' && text[world->decisions - 1] == '5' ? cost / 2
                                                                                    : cost;
}

static const char *realize(void *closure, ChoiceList choices, DecisionList *made) {
    World *world = closure;
    char *text = NEW_ARRAY(&world->arena, char, world->decisions + 1);
    memset(text, '0' + MIDDLE, (size_t)world->decisions);
    for (int i = 0; i < choices.count; i++)
        text[strtol(choices.items[i].name + 1, NULL, 10)] = (char)('0' + choices.items[i].value);
    for (int i = 0; i < world->decisions; i++) {
        if (world->has_valley && i == world->decisions - 1 && text[0] != '4') {
            text[i] = '0' + MIDDLE;
            break;
        }
        // The estimated shares are off by up to three times.
        double estimate = fmin(1, world->shares[i] * pow(3, (i * 7 % 5 - 2) / 2.0));
        APPEND(&world->arena, made,
               (Decision){format(&world->arena, "d%d", i), values, VALUE_COUNT, text[i] - '0',
                          .share = estimate});
        if (world->per_unit) {
            LAST(*made).unit = unit_name(world, i);
            LAST(*made).form = (uint64_t)(i / world->per_unit % world->unit_kinds);
        }
        if (world->has_hazards && text[i] == '6')
            text[i] = '5';
    }
    return text;
}

static double read_clock(void *closure) {
    return ((World *)closure)->clock;
}

static double time_one_run(World *world, const char *text) {
    double seconds = world->run_seconds * cost_of(world, text);
    if (uniform(world) < seconds) // about once a second
        world->slowness = 0.3 * uniform(world);
    double upset = uniform(world) < 0.1 ? 0.5 * uniform(world) : 0;
    seconds *= 1 + world->noise * (world->slowness + 0.08 * uniform(world) + upset);
    world->clock += seconds;
    return seconds;
}

static void expect(void *closure, Candidate *const *entrants, int count) {
    (void)closure, (void)entrants;
    ck_assert_int_le(count, MOST_ENTRANTS);
}

static TrialResult check(void *closure, const Candidate *candidate) {
    World *world = closure;
    if (!may_go_on(&world->tuner))
        return (TrialResult){0};
    if (map_get_name(&world->checked, candidate->text)) {
        ck_assert(world->per_unit || map_get_name(&world->checked, candidate->text) == candidate);
        return (TrialResult){TRIAL_TIMED, NULL,
                             world->run_seconds * cost_of(world, candidate->text)};
    }
    map_put_name(&world->arena, &world->checked, candidate->text, candidate);
    world->clock += world->compile_seconds;
    if (world->has_hazards && strchr(candidate->text, '0'))
        return (TrialResult){candidate->text[0] == '0' ? TRIAL_CRASHED : TRIAL_REFUSED, "no", 0};
    return (TrialResult){TRIAL_TIMED, NULL, time_one_run(world, candidate->text)};
}

static double sample(void *closure, int entrant) {
    World *world = closure;
    return may_go_on(&world->tuner) ? time_one_run(world, world->entrants[entrant]->text) : -1;
}

static TrialResult race(void *closure, RacePlan plan, Candidate *const *entrants, Timing *timings) {
    World *world = closure;
    world->entrants = entrants;
    bool is_whole = run_race(plan, (Stopwatch){world, sample, read_clock}, timings);
    return (TrialResult){is_whole ? TRIAL_TIMED : TRIAL_NONE, NULL, 0};
}

static TrialResult time_units(void *closure, double seconds, Candidate *const *entrants,
                              UnitTimes *times) {
    World *world = closure;
    TrialResult result = check(world, entrants[1]);
    world->clock += seconds;
    for (int entrant = 0; entrant < 2; entrant++)
        for (int i = 0; i < world->decisions; i++)
            APPEND(
                &world->arena, &times[entrant],
                (UnitTime){unit_name(world, i), decision_cost(world, entrants[entrant]->text, i) *
                                                    (1 + 0.02 * world->noise * uniform(world))});
    return result;
}

static bool keep_progress(void *closure, const SchTuneProgress *progress) {
    World *world = closure;
    world->result = *progress;
    return !world->stop_after || progress->trials < world->stop_after;
}

static void draw_landscape(World *world) {
    double total = 0;
    for (int i = 0; i < world->decisions; i++)
        total += world->shares[i] = 1 / (i + 1.0);
    for (int i = 0; i < world->decisions; i++) {
        world->shares[i] /= total;
        world->ideals[i] = world->has_valley ? MIDDLE : 1 + (int)(5 * uniform(world));
    }
}

// Returns the true cost of the result, which is 1 if every decision is ideal.
static double tune(World *world, double seconds) {
    Arena *arena = &world->arena;
    ENTER(arena, NAN);
    Tuner *tuner = &world->tuner;
    *tuner = (Tuner){
        .search = {.arena = arena, .realize = realize, .space = world},
        .runner = {world, 2, read_clock, expect, check, race, time_units},
        .options = {.seconds = seconds, .progress = keep_progress, .user = world},
    };
    ck_assert(begin_search(&tuner->search));
    if (world->per_unit)
        tuner->units = begin_unit_search(arena, tuner->search.start->decisions, world->setting);
    run_tuner(tuner);
    ck_assert_int_eq(world->result.event, SCH_TUNE_FINISHED);
    ck_assert_double_le(world->result.best_ms, world->result.start_ms);
    // A real runner is also stopped in the middle of a compile or a run.
    ck_assert_double_le(world->clock, seconds + world->compile_seconds + 5 * world->run_seconds);
    double cost = cost_of(world, tuner->search.best->text);
    arena_free(arena);
    return cost;
}

static const struct {
    int decisions;
    double run_seconds, compile_seconds, limit;
} pipelines[] = {
    {5, 0.004, 0.1, 1.02},  {15, 0.01, 0.1, 1.05}, {8, 0.15, 0.1, 1.1},
    {40, 0.02, 0.15, 1.25}, {60, 0.05, 0.25, 1.3},
};

// The starting schedules cost about 1.4. Among many decisions, most gain less than the noise hides.
START_TEST(two_minutes_find_the_gains_that_can_be_measured)
{
    enum { SEEDS = 4 };
    double mean = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        World world = {.decisions = pipelines[_i].decisions,
                       .steepness = 0.3,
                       .has_hazards = true,
                       .run_seconds = pipelines[_i].run_seconds,
                       .compile_seconds = pipelines[_i].compile_seconds,
                       .noise = 1,
                       .random = seed};
        draw_landscape(&world);
        mean += tune(&world, 120) / SEEDS;
    }
    ck_assert_double_lt(mean, pipelines[_i].limit);
}
END_TEST

// Like a network, which is slow to compile. Its starting schedule costs about 1.4.
static World world_of_units(int units, int kinds) {
    enum { PER_UNIT = 3 };
    World world = {.decisions = units * PER_UNIT,
                   .per_unit = PER_UNIT,
                   .unit_kinds = kinds,
                   .steepness = 0.3,
                   .run_seconds = 0.02,
                   .compile_seconds = 2,
                   .noise = 1};
    for (int i = 0; i < world.decisions; i++) {
        world.shares[i] = 1.0 / world.decisions;
        world.ideals[i] = 1 + i % (kinds * PER_UNIT) * 7 % 5;
    }
    return world;
}

START_TEST(all_units_are_tuned_at_once)
{
    World by_units = world_of_units(20, 10), as_a_whole = by_units;
    as_a_whole.per_unit = 0;
    ck_assert_double_lt(tune(&by_units, 120), 1.01);
    ck_assert_double_gt(tune(&as_a_whole, 120), 1.3);
}
END_TEST

START_TEST(another_pipeline_starts_from_what_its_units_have_learned)
{
    char cache[] = "/tmp/sched-tune-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(cache));
    setenv("SCHED_CACHE_DIR", cache, 1);
    World first = world_of_units(10, 10), second = world_of_units(_i ? 1 : 14, 10);
    second.stop_after = _i ? 1 : 2;
    World elsewhere = second;
    first.setting = second.setting = "one machine";
    elsewhere.setting = "another";
    tune(&first, 120);
    ck_assert_double_lt(tune(&second, 120), 1.01);
    ck_assert_double_gt(tune(&elsewhere, 120), 1.1);
    ck_assert_int_eq(system("rm -r \"$SCHED_CACHE_DIR\""), 0);
}
END_TEST

START_TEST(jumps_cross_a_valley)
{
    World world = {.decisions = 8,
                   .steepness = 0.3,
                   .has_valley = true,
                   .run_seconds = 0.01,
                   .compile_seconds = 0.1,
                   .noise = 1,
                   .random = (uint64_t)_i};
    draw_landscape(&world);
    ck_assert_double_lt(tune(&world, 120), 0.6);
}
END_TEST

// Every other schedule is a little slower, by much less than the noise.
START_TEST(noise_does_not_displace_a_start_that_is_best)
{
    World world = {.decisions = 4,
                   .shares = {0.25, 0.25, 0.25, 0.25},
                   .ideals = {MIDDLE, MIDDLE, MIDDLE, MIDDLE},
                   .steepness = 0.08,
                   .run_seconds = 0.01,
                   .compile_seconds = 0.05,
                   .noise = 1,
                   .random = (uint64_t)_i,
                   .stop_after = _i % 2 ? 60 : 0};
    ck_assert_double_eq(tune(&world, 30), 1);
}
END_TEST

START_TEST(a_small_space_is_tried_whole_and_once)
{
    World world = {.decisions = 2,
                   .shares = {0.5, 0.5},
                   .ideals = {1, 5},
                   .steepness = 0.3,
                   .has_hazards = true,
                   .run_seconds = 0.01,
                   .compile_seconds = 0.05};
    ck_assert_double_eq(tune(&world, 1000), 1);
    ck_assert_int_eq(world.result.timed, 5 * 5 - 1);
    ck_assert_int_eq(world.result.crashed, 6);
    ck_assert_int_eq(world.result.refused, 5);
    ck_assert_int_eq(world.result.trials, 6 * 6 - 1);
    ck_assert_double_lt(world.clock, 30);
}
END_TEST

START_TEST(the_callback_stops_it_at_once)
{
    World world = {.decisions = 10,
                   .steepness = 0.3,
                   .run_seconds = 0.01,
                   .compile_seconds = 0.05,
                   .stop_after = 9};
    draw_landscape(&world);
    double start = cost_of(&world, "3333333333"), best = tune(&world, 1000);
    ck_assert_double_lt(best, start);
    ck_assert_int_eq(world.result.trials, 9);
    ck_assert_double_eq_tol(world.result.best_ms / world.result.start_ms, best / start, 1e-9);
}
END_TEST

START_TEST(a_clear_loser_gets_one_round)
{
    World world = {.decisions = 1, .shares = {1}, .steepness = 1, .run_seconds = 1};
    world.tuner = (Tuner){.runner = {.self = &world, .now = read_clock}, .deadline = INFINITY};
    Candidate leader = {.text = "0"}, loser = {.text = "1"}, *entrants[] = {&leader, &loser};
    Timing timings[2];
    race(&world, (RacePlan){2, 3, 16, 100, true}, entrants, timings);
    ck_assert_double_eq(world.clock, 1 + 2);
    ck_assert_double_eq_tol(timings[1].gap, log(2), 1e-12);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, two_minutes_find_the_gains_that_can_be_measured, 0,
                        COUNT(pipelines));
    tcase_add_test(tests, all_units_are_tuned_at_once);
    tcase_add_loop_test(tests, another_pipeline_starts_from_what_its_units_have_learned, 0, 2);
    tcase_add_loop_test(tests, jumps_cross_a_valley, 0, 4);
    tcase_add_loop_test(tests, noise_does_not_displace_a_start_that_is_best, 0, 12);
    tcase_add_test(tests, a_small_space_is_tried_whole_and_once);
    tcase_add_test(tests, the_callback_stops_it_at_once);
    tcase_add_test(tests, a_clear_loser_gets_one_round);
}
