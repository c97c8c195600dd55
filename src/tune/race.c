#include "tune/race.h"

#include <math.h>
#include <stdlib.h>

// A few rounds may agree by chance, so their spread is pooled with this one.
static const double usual_spread = 0.04;
// One round is enough to dismiss an entrant that is this far behind.
static const double hopeless_gap = 0.3;

typedef struct Laps {
    double log_seconds[MOST_ENTRANTS][MOST_ROUNDS];
    int rounds;
} Laps;

static int compare_numbers(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

// The mean of the middle half, and its standard error. Sorts the values.
static double trimmed_mean(double *values, int count, double *error) {
    qsort(values, (size_t)count, sizeof *values, compare_numbers);
    int first = (count + 1) / 4, last = count - 1 - first, kept = last - first + 1;
    double mean = 0, squares = usual_spread * usual_spread;
    for (int i = first; i <= last; i++)
        mean += values[i] / kept;
    for (int i = 0; i < count; i++)
        squares += pow(fmin(fmax(values[i], values[first]), values[last]) - mean, 2);
    *error = sqrt(squares) / kept;
    return mean;
}

static Timing place(const Laps *laps, int entrant) {
    double times[MOST_ROUNDS], gaps[MOST_ROUNDS];
    for (int round = 0; round < laps->rounds; round++) {
        times[round] = laps->log_seconds[entrant][round];
        gaps[round] = times[round] - laps->log_seconds[0][round];
    }
    Timing timing;
    timing.seconds = exp(trimmed_mean(times, laps->rounds, &timing.error));
    timing.gap = trimmed_mean(gaps, laps->rounds, &timing.error);
    return timing;
}

static bool is_settled(const Laps *laps) {
    Timing second = place(laps, 1);
    if (laps->rounds == 1)
        return second.gap > hopeless_gap;
    return second.gap > second.error - 0.005 ||
           (laps->rounds >= 3 && second.gap < -3 * second.error);
}

bool run_race(RacePlan plan, Stopwatch stopwatch, Timing *timings) {
    Laps laps = {.rounds = 0};
    double start = stopwatch.now(stopwatch.user);
    bool is_over = false;
    while (!is_over) {
        // Back and forth, so that a steady drift favours nobody.
        for (int turn = 0; turn < plan.entrants; turn++) {
            int entrant = laps.rounds % 2 ? plan.entrants - 1 - turn : turn;
            double seconds = stopwatch.sample(stopwatch.user, entrant);
            if (seconds < 0)
                return false;
            laps.log_seconds[entrant][laps.rounds] = log(seconds);
        }
        laps.rounds++;
        double after_next =
            (stopwatch.now(stopwatch.user) - start) * (laps.rounds + 1) / laps.rounds;
        is_over = laps.rounds >= plan.most_rounds || (plan.is_duel && is_settled(&laps)) ||
                  (laps.rounds >= plan.least_rounds && after_next > plan.seconds);
    }
    for (int entrant = 0; entrant < plan.entrants; entrant++)
        timings[entrant] = place(&laps, entrant);
    return true;
}
