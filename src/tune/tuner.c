// Each trial is a short duel with the leader. The winner of one has been picked for its luck as
// well as its speed, so it takes the lead only after a second, longer race. The starting schedule
// runs in that too, unless it is far behind: a search that is stopped at any moment then has a
// leader that is known to be no slower.

#include "tune/tuner.h"

#include "base/error.h"

#include <math.h>
#include <string.h>

enum { FINALISTS = 3 }; // besides the leader and the start
enum { MOST_CHOICES_SHOWN = 12, SWEEPS_BETWEEN_DUELS = 6 };

static const double least_gain = 0.003;   // that is worth a change of schedule
static const double far_ahead = 0.8;      // of the start's time
static const double final_share = 0.08;   // of the budget
static const double sweeping_share = 0.8; // likewise, at most
static const double longest_final = 10.0; // seconds

static double elapsed(const Tuner *tuner) {
    return tuner->runner.now(tuner->runner.self) - tuner->began_at;
}

static int count_trials(const Tuner *tuner) {
    int count = 0;
    for (TrialStatus status = TRIAL_TIMED; status < TRIAL_STATUS_COUNT; status++)
        count += tuner->status_counts[status];
    return count;
}

static void report(Tuner *tuner, SchTuneEvent event, const char *message) {
    SchTuneProgress progress = {
        .struct_size = sizeof progress,
        .event = event,
        .message = message,
        .seconds = tuner->last_report = elapsed(tuner),
        .start_ms = 1e3 * tuner->start_seconds,
        .best_ms = 1e3 * tuner->start_seconds * tuner->best_ratio,
        .resumed = tuner->resumed,
        .trials = count_trials(tuner),
        .timed = tuner->status_counts[TRIAL_TIMED],
        .refused = tuner->status_counts[TRIAL_REFUSED],
        .wrong = tuner->status_counts[TRIAL_WRONG],
        .crashed = tuner->status_counts[TRIAL_CRASHED],
        .timed_out = tuner->status_counts[TRIAL_TIMED_OUT],
    };
    if (tuner->options.progress && !tuner->options.progress(tuner->options.user, &progress))
        tuner->is_stopped = true;
}

bool may_go_on(void *closure) {
    Tuner *tuner = closure;
    if (!tuner->is_stopped && elapsed(tuner) - tuner->last_report >= 0.1)
        report(tuner, SCH_TUNE_WAITING, NULL);
    return !tuner->is_stopped && elapsed(tuner) < tuner->deadline;
}

static void lead(Tuner *tuner, Candidate *candidate, double ratio) {
    set_leader(&tuner->search, candidate);
    tuner->best_ratio = candidate == tuner->search.start ? 1 : fmin(ratio, 1);
}

// Adds a line to the log: of a trial, or with NULL, of the leader alone.
static void write_down(Tuner *tuner, const Candidate *candidate) {
    Standing standing = {tuner->search.best, tuner->best_ratio, tuner->start_seconds};
    const char *problem = tuner->log ? log_append(tuner->log, candidate, standing) : NULL;
    if (problem)
        report(tuner, SCH_TUNE_NOTICE, problem);
}

static void resume(Tuner *tuner) {
    History history = log_resume(tuner->log, tuner->search.start);
    for (int i = 0; i < history.trials.count; i++)
        record_trial(&tuner->search, history.trials.items[i]);
    tuner->resumed = history.trials.count;
    tuner->start_seconds = history.standing.start_seconds;
    lead(tuner, history.standing.best, history.standing.ratio);
    if (history.notice)
        report(tuner, SCH_TUNE_NOTICE, history.notice);
}

// Returns false if the search was stopped first.
static bool time_start(Tuner *tuner) {
    const TrialRunner *runner = &tuner->runner;
    Candidate *start = tuner->search.start;
    double before = elapsed(tuner);
    TrialResult result = runner->check(runner->self, start);
    tuner->compile_seconds = fmax(0, elapsed(tuner) - before - result.run_seconds);

    RacePlan plan = {.entrants = 1, .least_rounds = 3, .most_rounds = 3};
    Timing timing = {0};
    before = elapsed(tuner);
    if (result.status == TRIAL_TIMED)
        result = runner->race(runner->self, plan, &start, &timing);
    if (result.status == TRIAL_NONE)
        return false;
    if (result.status != TRIAL_TIMED)
        fail(tuner->search.arena, (Where){0}, "the starting schedule cannot be run: %s",
             result.message);
    tuner->sample_seconds = (elapsed(tuner) - before) / plan.most_rounds;
    tuner->trial_seconds = tuner->compile_seconds + 4 * tuner->sample_seconds;
    tuner->start_seconds = timing.seconds;
    report(tuner, SCH_TUNE_STARTED, NULL);
    return true;
}

// Trials

// A leader that comes from a log may not work in this release, or on today's data.
static TrialResult check_leader(Tuner *tuner) {
    Candidate *best = tuner->search.best;
    TrialResult result = tuner->runner.check(tuner->runner.self, best);
    if (result.status == TRIAL_TIMED || result.status == TRIAL_NONE)
        return result;
    Arena *arena = tuner->search.arena;
    if (best == tuner->search.start) {
        report(tuner, SCH_TUNE_NOTICE,
               format(arena, "the starting schedule no longer runs: %s", result.message));
        tuner->is_stopped = true;
        return (TrialResult){TRIAL_NONE, NULL, 0};
    }
    best->status = result.status;
    lead(tuner, tuner->search.start, 1);
    write_down(tuner, NULL);
    report(tuner, SCH_TUNE_NOTICE,
           format(arena, "trial %d no longer works, and has lost the lead: %s", best->number,
                  result.message));
    return check_leader(tuner);
}

// It is worth spending on a measurement about what it cost to get the candidate.
static double duel_seconds(const Tuner *tuner) {
    return fmax(0.1, tuner->compile_seconds);
}

// Whether it is ahead of `other` by more than `errors` standard errors.
static bool is_ahead(Timing timing, Timing other, double errors) {
    double error = other.gap == 0 ? timing.error : hypot(timing.error, other.error);
    return other.gap - timing.gap > fmax(least_gain, errors * error);
}

// The second race. Sets the candidate's score, and its ratio if it should take the lead.
static TrialResult confirm(Tuner *tuner, Candidate *candidate, double *ratio) {
    const Search *search = &tuner->search;
    Candidate *entrants[] = {search->best, candidate, search->start};
    bool has_start = search->best != search->start && tuner->best_ratio > far_ahead;
    RacePlan plan = {2 + has_start, 4, 40, 2 * duel_seconds(tuner), true};
    Timing timings[COUNT(entrants)];
    TrialResult result = tuner->runner.race(tuner->runner.self, plan, entrants, timings);
    if (result.status != TRIAL_TIMED)
        return result;
    candidate->score = search->best->score + timings[1].gap;
    if (is_ahead(timings[1], timings[0], search->best == search->start ? 2 : 0.5) &&
        (!has_start || is_ahead(timings[1], timings[2], 1)))
        *ratio = has_start ? exp(timings[1].gap - timings[2].gap)
                           : tuner->best_ratio * exp(timings[1].gap);
    return result;
}

static TrialResult measure(Tuner *tuner, Candidate *candidate, double *ratio) {
    const TrialRunner *runner = &tuner->runner;
    TrialResult leader = check_leader(tuner);
    TrialResult result =
        leader.status == TRIAL_TIMED ? runner->check(runner->self, candidate) : leader;
    if (result.status != TRIAL_TIMED)
        return result;
    Candidate *entrants[] = {tuner->search.best, candidate};
    // A first run that is long, and far longer than the leader's, is not worth repeating.
    if (result.run_seconds > 3 * leader.run_seconds + 0.1) {
        candidate->score = entrants[0]->score + log(result.run_seconds / leader.run_seconds);
        return result;
    }
    Timing timings[COUNT(entrants)];
    result = runner->race(runner->self, (RacePlan){2, 3, 16, duel_seconds(tuner), true}, entrants,
                          timings);
    if (result.status != TRIAL_TIMED)
        return result;
    candidate->score = entrants[0]->score + timings[1].gap;
    return is_ahead(timings[1], timings[0], 0.7) ? confirm(tuner, candidate, ratio) : result;
}

// `ratio` is 0 unless the candidate should take the lead.
static void end_trial(Tuner *tuner, Candidate *candidate, TrialResult result, double ratio) {
    Search *search = &tuner->search;
    if (result.status == TRIAL_NONE)
        return;
    candidate->status = result.status;
    candidate->message = result.message;
    candidate->number = LAST(search->tried)->number + 1;
    tuner->status_counts[result.status]++;
    record_trial(search, candidate);
    if (ratio > 0)
        lead(tuner, candidate, ratio);
    write_down(tuner, candidate);

    const char *choices = candidate->choices.count > MOST_CHOICES_SHOWN
                              ? format(search->arena, "%d choices", candidate->choices.count)
                              : show_choices(search->arena, candidate->choices);
    if (ratio > 0)
        report(tuner, SCH_TUNE_IMPROVED, choices);
    else
        report(tuner, SCH_TUNE_TRIED,
               result.message ? format(search->arena, "%s: %s", choices, result.message) : NULL);
}

static void run_trial(Tuner *tuner, Candidate *candidate) {
    double ratio = 0;
    TrialResult result = measure(tuner, candidate, &ratio);
    end_trial(tuner, candidate, result, ratio);
}

// Returns false if there was nothing to try.
static bool run_batch(Tuner *tuner) {
    enum { RIVALS = 2 };
    Search *search = &tuner->search;
    double before = elapsed(tuner);
    int wanted = (int)fmin(tuner->runner.width, MOST_ENTRANTS - RIVALS), count = 0;
    if (tuner->options.trials)
        wanted = (int)fmin(wanted, tuner->options.trials - count_trials(tuner));
    Candidate *batch[MOST_ENTRANTS];
    while (count < wanted && !is_exhausted(search) && may_go_on(tuner))
        if ((batch[count] = propose(search)))
            count++;

    for (int i = 0; i < count && may_go_on(tuner); i++) {
        Candidate *entrants[MOST_ENTRANTS] = {search->start, search->best};
        for (int k = i; k < count; k++)
            entrants[RIVALS + k - i] = batch[k];
        tuner->runner.expect(tuner->runner.self, entrants, RIVALS + count - i);
        run_trial(tuner, batch[i]);
    }
    if (count > 0)
        tuner->trial_seconds += ((elapsed(tuner) - before) / count - tuner->trial_seconds) / 4;
    return count > 0;
}

// Unit by unit

static bool has_trials_left(const Tuner *tuner, double share) {
    return !tuner->options.trials || count_trials(tuner) < share * tuner->options.trials;
}

static void expect_beside_rivals(Tuner *tuner, Candidate *candidate) {
    Candidate *entrants[] = {tuner->search.start, tuner->search.best, candidate};
    tuner->runner.expect(tuner->runner.self, entrants, COUNT(entrants));
}

static void run_sweep(Tuner *tuner, ChoiceList choices) {
    const TrialRunner *runner = &tuner->runner;
    Candidate *start = tuner->search.start, *sweep = make_candidate(&tuner->search, start, choices);
    if (!sweep->text || map_get_name(&tuner->search.by_text, sweep->text)) {
        abandon_sweep(tuner->units);
        return;
    }
    expect_beside_rivals(tuner, sweep);
    UnitTimes times[2] = {0};
    TrialResult result = runner->time_units(runner->self, duel_seconds(tuner) / 2,
                                            (Candidate *[]){start, sweep}, times);
    if (result.status == TRIAL_TIMED && times[0].count && times[1].count)
        sweep->score = record_sweep(tuner->units, sweep, times[0], times[1]);
    else if (result.status != TRIAL_NONE)
        abandon_sweep(tuner->units);
    end_trial(tuner, sweep, result, 0);
}

// A sweep may have had the same choices, but it had no duel.
static void try_choices(Tuner *tuner, ChoiceList choices) {
    Search *search = &tuner->search;
    Candidate *candidate = has_trials_left(tuner, 1) && may_go_on(tuner)
                               ? make_candidate(search, search->start, choices)
                               : NULL;
    if (!candidate || !candidate->text || strcmp(candidate->text, search->best->text) == 0)
        return;
    expect_beside_rivals(tuner, candidate);
    run_trial(tuner, candidate);
}

static void try_best_of_units(Tuner *tuner) {
    double score;
    ChoiceList choices = best_unit_choices(tuner->units, &score);
    if (score < log(tuner->best_ratio) - 2 * least_gain)
        try_choices(tuner, choices);
}

// With one kind of unit a sweep is a single move, which the search proper makes better.
static void search_units(Tuner *tuner, double budget) {
    ChoiceList choices;
    if (count_unit_kinds(tuner->units) < 2) {
        if (!tuner->resumed && remembered_sweep(tuner->units, &choices))
            try_choices(tuner, choices);
        return;
    }
    for (int sweeps = 1; elapsed(tuner) + 2 * tuner->trial_seconds < sweeping_share * budget &&
                         has_trials_left(tuner, sweeping_share) && may_go_on(tuner) &&
                         next_sweep(tuner->units, &choices);
         sweeps++) {
        run_sweep(tuner, choices);
        if (sweeps % SWEEPS_BETWEEN_DUELS == 1)
            try_best_of_units(tuner);
    }
    try_best_of_units(tuner);
}

// The final

// Puts the leader first, and then the start unless it leads. Returns how many there are.
static int choose_finalists(const Tuner *tuner, Candidate **entrants) {
    const Search *search = &tuner->search;
    int count = 0;
    entrants[count++] = search->best;
    if (search->best != search->start)
        entrants[count++] = search->start;
    int end = count + find_runners_up(search, entrants + count, FINALISTS);
    while (count < end && entrants[count]->score < search->best->score + 0.03)
        count++;
    return count;
}

// What the final needs, at the least, to compile and check its runners-up and be worth running.
static double least_final_seconds(const Tuner *tuner, int entrants) {
    double compiles = ceil(fmax(0, entrants - 2) / tuner->runner.width);
    return 1.5 * compiles * tuner->compile_seconds +
           7 * tuner->sample_seconds * (1 + (entrants - 1) * tuner->best_ratio);
}

static void run_final(Tuner *tuner) {
    const TrialRunner *runner = &tuner->runner;
    if (!may_go_on(tuner) || check_leader(tuner).status != TRIAL_TIMED)
        return;
    Candidate *finalists[MOST_ENTRANTS], *entrants[MOST_ENTRANTS];
    int finalist_count = choose_finalists(tuner, finalists), count = 0;
    while (finalist_count > 2 &&
           least_final_seconds(tuner, finalist_count) > tuner->deadline - elapsed(tuner))
        finalist_count--;
    runner->expect(runner->self, finalists, finalist_count);
    for (int i = 0; i < finalist_count; i++)
        if (i == 0 || runner->check(runner->self, finalists[i]).status == TRIAL_TIMED)
            entrants[count++] = finalists[i];
    int start = entrants[0] != tuner->search.start;
    if (count < 2 || entrants[start] != tuner->search.start)
        return;

    double seconds = fmin(longest_final, 0.9 * (tuner->deadline - elapsed(tuner)));
    RacePlan plan = {count, 5, MOST_ROUNDS, seconds, false};
    Timing timings[MOST_ENTRANTS];
    if (runner->race(runner->self, plan, entrants, timings).status != TRIAL_TIMED)
        return;
    // The leader has won two races already, so a tie goes to it.
    int winner = 0;
    for (int i = 1; i < count; i++)
        if (is_ahead(timings[i], timings[0], 1) && timings[i].gap < timings[winner].gap)
            winner = i;
    if (!is_ahead(timings[winner], timings[start], winner == 0 ? 0 : 2))
        winner = start;
    tuner->start_seconds = timings[start].seconds;
    lead(tuner, entrants[winner], exp(timings[winner].gap - timings[start].gap));
    write_down(tuner, NULL);
}

// Leaves the final its share of the budget.
static void search_until(Tuner *tuner, double budget) {
    do {
        double reserve = fmax(fmin(final_share * budget, longest_final),
                              fmin(least_final_seconds(tuner, 2 + FINALISTS), budget / 3));
        tuner->deadline = budget - reserve;
    } while (elapsed(tuner) + tuner->trial_seconds / 2 < tuner->deadline && run_batch(tuner));
    tuner->deadline = budget;
}

void run_tuner(Tuner *tuner) {
    double budget = tuner->options.seconds > 0 ? tuner->options.seconds : INFINITY;
    tuner->deadline = budget;
    tuner->best_ratio = 1;
    if (tuner->log)
        resume(tuner);
    if (time_start(tuner)) {
        if (tuner->units)
            search_units(tuner, budget);
        search_until(tuner, budget);
        run_final(tuner);
        if (tuner->units)
            remember_units(tuner->units, tuner->search.best);
    }
    report(tuner, SCH_TUNE_FINISHED, NULL);
}
