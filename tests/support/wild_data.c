#include "support/wild_data.h"

#include "base/arena.h"
#include "support/harness.h"
#include "values/arithmetic.h"

#include <math.h>

// A size of 0 is a zero, and NaN stands for any bits at all.
static const struct {
    double size;
    int weight;
} kinds[] = {
    {1, 30},    {0, 10},    {10, 10},       {50, 8},       {100, 6},  {300, 3},   {1e4, 3},
    {1e7, 3},   {1e9, 4},   {1e18, 3},      {1e30, 4},     {1e37, 8}, {1e-12, 2}, {1e-25, 5},
    {1e-37, 2}, {1e-42, 1}, {-INFINITY, 8}, {INFINITY, 1}, {NAN, 2},
};

static int64_t random_below(WildData *data, int64_t limit) {
    return (int64_t)(next_random(&data->random) % (uint64_t)limit);
}

static double random_fraction(WildData *data) {
    return (double)(next_random(&data->random) >> 11) * 0x1p-53;
}

static int random_kind(WildData *data) {
    int choice = 0;
    for (int kind = 0, total = 0; kind < COUNT(kinds); kind++) {
        total += kinds[kind].weight;
        choice = random_below(data, total) < kinds[kind].weight ? kind : choice;
    }
    return choice;
}

WildData start_wild_data(uint64_t seed, int64_t element_count) {
    WildData data = {.random = seed};
    for (int i = 0; i < WILD_PALETTE_SIZE; i++)
        data.palette[i] = i && random_below(&data, 3) == 0 ? data.palette[0] : random_kind(&data);
    const int64_t lengths[] = {1, 4, element_count / 4 + 1, element_count + 1};
    data.longest_run = lengths[random_below(&data, COUNT(lengths))];
    return data;
}

static void start_run(WildData *data) {
    static const double spreads[] = {0, 0.01, 1, -2, -2}; // the last two give both signs
    data->kind = data->palette[random_below(data, WILD_PALETTE_SIZE)];
    data->left = random_below(data, 4) ? 1 + random_below(data, data->longest_run) : 1;
    data->sign = random_below(data, 2) ? 1 : -1;
    data->spread = spreads[random_below(data, COUNT(spreads))];
}

uint64_t next_wild_element(WildData *data, SchType type) {
    if (!data->left)
        start_run(data);
    data->left--;
    double size = kinds[data->kind].size;
    double factor = data->sign * (1 + data->spread * random_fraction(data));
    if (type == SCH_BOOL)
        return factor > 0;
    if (isnan(size))
        return next_random(&data->random) >> (64 - type_bits(type));
    return round_float(type, isinf(size) ? size : size * factor);
}
