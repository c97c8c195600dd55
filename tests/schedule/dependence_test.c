// Holds the dependence test to brute force: random accesses on a small grid, under random loops.

#include "base/text.h"
#include "support/harness.h"
#include "support/suite.h"

enum {
    CASES_PER_SEED = 150,
    SEEDS = 8,
    MOST_LOOPS = 6,
    SIDE = 7,
    POINTS = SIDE * SIDE,
    FAR = 1000
};

// c + a * i + b * j
typedef struct Index {
    int c, a, b;
} Index;

// A loop, as its value at each point of the grid.
typedef struct Loop {
    const char *name;
    int values[POINTS];
    bool is_parallel;
} Loop;

typedef struct Case {
    Arena arena;
    uint64_t dice;
    bool is_recurrence, is_triangular, is_reversed;
    Index write[2], read[2];
    Loop loops[MOST_LOOPS];
    int loop_count;
    Text schedule;
} Case;

static int roll(Case *c, int count) {
    return (int)(next_random(&c->dice) % (uint64_t)count);
}

// Points are numbered in the order in which they are written.
static int row_of(const Case *c, int point) {
    return c->is_reversed ? SIDE - 1 - point / SIDE : point / SIDE;
}

static bool is_in_domain(const Case *c, int point) {
    return !c->is_triangular || point % SIDE <= row_of(c, point);
}

static int element(const Case *c, const Index *indices, int point) {
    int flat = 0;
    for (int d = 0; d < 2; d++)
        flat = flat * FAR + indices[d].c + indices[d].a * row_of(c, point) +
               indices[d].b * (point % SIDE);
    return flat;
}

static bool reads_from(const Case *c, int reader, int writer) {
    return is_in_domain(c, reader) && is_in_domain(c, writer) &&
           element(c, c->read, reader) == element(c, c->write, writer);
}

static bool must_keep_order(const Case *c, int first, int second) {
    bool write_alike = is_in_domain(c, first) && is_in_domain(c, second) &&
                       element(c, c->write, first) == element(c, c->write, second);
    return reads_from(c, second, first) || reads_from(c, first, second) || write_alike;
}

static bool runs_before(const Case *c, int first, int second) {
    for (const Loop *loop = c->loops; loop < c->loops + c->loop_count; loop++)
        if (loop->values[first] != loop->values[second])
            return !loop->is_parallel && loop->values[first] < loop->values[second];
    return false;
}

static bool is_legal(const Case *c) {
    for (int first = 0; first < POINTS; first++) {
        for (int second = first; second < POINTS; second++) {
            if (c->is_recurrence && reads_from(c, first, second))
                return false;
            if (first < second && must_keep_order(c, first, second) &&
                !runs_before(c, first, second))
                return false;
        }
    }
    return true;
}

static void choose_accesses(Case *c) {
    for (int d = 0; d < 2; d++) {
        c->write[d] = (Index){0, d == 0, d == 1};
        if (!c->is_recurrence && roll(c, 6) == 0)
            c->write[d].b = roll(c, 3);
        c->read[d] = c->write[d];
        c->read[d].c = roll(c, 4) - 2;
        if (roll(c, 8) == 0)
            c->read[d].a = roll(c, 3) - 1;
    }
    c->read[0].c *= c->is_reversed ? -1 : 1;
}

static void add_directive(Case *c, int number) {
    int at = roll(c, c->loop_count), kind = roll(c, 4), factor = 1 + roll(c, 3);
    Loop *loop = &c->loops[at], *other = &c->loops[roll(c, c->loop_count)], before = *loop;
    if (kind == 0) {
        memmove(loop + 1, loop, (size_t)(c->loop_count++ - at) * sizeof *loop);
        loop[1].name = format(&c->arena, "n%d", number);
        for (int p = 0; p < POINTS; p++) {
            loop[0].values[p] /= factor + 1;
            loop[1].values[p] %= factor + 1;
        }
        text_add(&c->schedule, ".split(%s, %s, %s, %d)", loop->name, loop->name, loop[1].name,
                 factor + 1);
    } else if (kind == 1 && loop != other) {
        for (int p = 0; p < POINTS; p++)
            loop->values[p] += factor * other->values[p];
        text_add(&c->schedule, ".skew(%s, %s, %d)", loop->name, other->name, factor);
    } else if (loop < other) {
        text_add(&c->schedule, ".reorder(%s, %s)", other->name, loop->name);
        *loop = *other;
        *other = before;
    }
}

static void choose_loops(Case *c) {
    c->loop_count = 2;
    c->loops[0].name = "i";
    c->loops[1].name = "j";
    for (int p = 0; p < POINTS; p++) {
        c->loops[0].values[p] = p / SIDE;
        c->loops[1].values[p] = p % SIDE;
    }
    c->schedule = (Text){.arena = &c->arena};
    text_add(&c->schedule, "%s.reorder(i, j)", c->is_recurrence ? "f" : "f.update(0)");
    for (int count = roll(c, MOST_LOOPS - 1); count > 0; count--)
        add_directive(c, count);
    Loop *loop = &c->loops[roll(c, c->loop_count)];
    loop->is_parallel = roll(c, 2);
    if (loop->is_parallel)
        text_add(&c->schedule, ".parallel(%s)", loop->name);
}

static const char *show_access(Case *c, const Index *x) {
    return format(&c->arena, "f(%d + %d * i + %d * j, %d + %d * i + %d * j)", x[0].c, x[0].a,
                  x[0].b, x[1].c, x[1].a, x[1].b);
}

static const char *show_algorithm(Case *c) {
    const char *ranges =
        format(&c->arena, "i in %s, j in 0..%s", c->is_reversed ? "reversed(0..7)" : "0..7",
               c->is_triangular ? "i + 1" : "7");
    const char *read = show_access(c, c->read);
    if (c->is_recurrence)
        return format(&c->arena,
                      "recurrence f(%s): i32 else 1\nf(i, j) = 3 * %s + 1\noutput f[7, 7]", ranges,
                      read);
    return format(&c->arena, "f(y, x) = i32(y + x)\n%s = 3 * %s + 1 for %s\noutput f[7, 7]",
                  show_access(c, c->write), read, ranges);
}

// It may refuse a legal schedule, since it knows neither where tiles start nor every fact about
// integers. But that must be rare.
START_TEST(what_is_accepted_is_legal_and_most_that_is_legal_is_accepted)
{
    int legal = 0, accepted = 0;
    for (int n = 0; n < CASES_PER_SEED; n++) {
        Case c = {.dice = (uint64_t)_i * CASES_PER_SEED + (uint64_t)n};
        c.dice = next_random(&c.dice);
        c.is_recurrence = roll(&c, 2);
        c.is_triangular = roll(&c, 4) == 0;
        c.is_reversed = roll(&c, 4) == 0;
        choose_accesses(&c);
        choose_loops(&c);
        Trial trial = {.algorithm = show_algorithm(&c), .schedule = text_string(&c.schedule)};
        bool is_accepted = strcmp(describe_refusal(&trial), "accepted") == 0;
        ck_assert_msg(!is_accepted || is_legal(&c), "%s\n%s", trial.algorithm, trial.schedule);
        legal += is_legal(&c);
        accepted += is_accepted;
        arena_free(&c.arena);
    }
    ck_assert_int_gt(CASES_PER_SEED - legal, CASES_PER_SEED / 10);
    ck_assert_int_ge(accepted, legal * 9 / 10);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, what_is_accepted_is_legal_and_most_that_is_legal_is_accepted, 0,
                        SEEDS);
}
