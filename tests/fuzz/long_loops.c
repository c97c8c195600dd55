#include "fuzz/long_loops.h"

#include <string.h>

enum { RUNS = 4 };

typedef struct Writer {
    Arena *arena;
    Dice *dice;
    const char *type;
    Text algorithm, schedule;
} Writer;

static bool has_floats(const Writer *w) {
    return w->type[0] == 'f';
}

// A formula of about ten operations or more, of the elements of `a` near n.
static const char *dear_value(Writer *w) {
    static const char *const operands[] = {"a(n, 0)",
                                           "a(n, 1)",
                                           "a(n, 2)",
                                           "a(N - 1 - n, 1)",
                                           "edge(n - 3, 0)",
                                           "edge(n + 9, 2)",
                                           "g(n)",
                                           "a(key(n) % N, 1)",
                                           "select(n > 4, a(n - 5, 0), 1)"};
    static const char *const of_floats[] = {"sqrt(abs(%s))", "(3 / %s)", "floor(%s)", "tanh(%s)"};
    static const char *const of_integers[] = {"(%s / 7)", "(%s >> 2)", "popcount(%s)",
                                              "(99 %% %s)"};
    static const char *const operators[] = {"+", "-", "*", "*"};
    const char *value = PICK(w->dice, operands);
    for (int steps = 2 + roll(w->dice, 4); steps > 0; steps--) {
        const char *op = PICK(w->dice, operators), *operand = PICK(w->dice, operands);
        value =
            format(w->arena, has_floats(w) ? PICK(w->dice, of_floats) : PICK(w->dice, of_integers),
                   format(w->arena, "(%s %s %s)", value, op, operand));
    }
    return format(w->arena, "%s(%s)", w->type, value);
}

static void write_scatter(Writer *w) {
    static const char *const operators[] = {"+=", "+=", "max=", "="};
    static const char *const conditions[] = {"",
                                             "",
                                             "",
                                             " if a(n, 0) > 0",
                                             " if n > 2",
                                             " if key(n) > 9 && a(n, 1) < a(n, 2)",
                                             " if h(0) < 3"};
    static const char *const schedules[] = {
        "h.update(0).unroll(i)\n", "h.update(0).unroll(i)\n",
        "h.update(0).unroll(i).split(n, n, ni, 64)\n",
        "h.update(0).unroll(i).split(n, n, ni, 40)\ng.compute_at(h.update(0), n)\n",
        "h.update(0).unroll(i).unroll(n, 2)\n"};
    const char *place = dear_value(w), *term = dear_value(w), *op = PICK(w->dice, operators),
               *condition = PICK(w->dice, conditions);
    text_add(
        &w->algorithm,
        "h(k) = %s(0)\nh((i32(%s) + i32(i)) %% 13) %s %s * %s(i + 1) for n in 0..N, i in 0..2%s\n"
        "output h[13]\n",
        w->type, place, op, term, w->type, condition);
    text_add(&w->schedule, "%s", PICK(w->dice, schedules));
}

static void write_filter(Writer *w) {
    static const char *const ranges[] = {"0..N", "0..N", "3..N", "reversed(0..N)"};
    const char *range = PICK(w->dice, ranges), *first = dear_value(w), *second = dear_value(w);
    char back = range[0] == 'r' ? '+' : '-';
    if (chance(w->dice, 30)) {
        text_add(&w->algorithm, "s() = %s(1)\ns() = max(s(), %s) - %s for n in %s\noutput s[]\n",
                 w->type, first, second, range);
        return;
    }
    text_add(&w->algorithm, "recurrence s(n in %s): %s else 2\n", range, w->type);
    if (chance(w->dice, 30))
        text_add(&w->algorithm, "s(n) = s(n %c 1) + %s\n", back, first);
    else
        text_add(&w->algorithm, "s(n) = s(n %c 1) * %s + min(s(n %c 2), %s)\n", back, first, back,
                 second);
    text_add(&w->algorithm, chance(w->dice, 50) ? "output s[N]\n" : "f() = s(N - 1)\noutput f[]\n");
}

// The least of many terms, for each of several lanes, with its position.
static void write_search(Writer *w) {
    static const char *const positions[] = {"n",         "n", "N - n", "n * 134217728 + 3",
                                            "i * N + n", "i", "n + x", "n * n"};
    static const char *const ranges[] = {"n in 0..N", "n in reversed(0..N)",
                                         "n in 2..N if key(n) > 40"};
    static const char *const schedules[] = {".reorder(i, n, x.lanes)",
                                            ".unroll(n, 2).reorder(i, n, n.copies, x.lanes)",
                                            ".split(n, n, ni, 24).reorder(i, n, x, ni, x.lanes)"};
    const char *op = chance(w->dice, 50) ? "argmin=" : "argmax=",
               *position = PICK(w->dice, positions);
    text_add(&w->algorithm,
             "f(x) = {a(0, 0), i64(-5)}\nf(x) %s {a(n, i) * edge(x, 2), %s} for i in 0..2, "
             "%s\noutput f[N / 8]\n",
             op, position, PICK(w->dice, ranges));
    int lanes = 4 << roll(w->dice, 3);
    text_add(&w->schedule, "f.update(0).vectorize(x, %d)%s\n", lanes, PICK(w->dice, schedules));
}

// It is N problems, each of T steps of a row of K.
static void write_batch(Writer *w) {
    static const char *const steps[] = {
        "u(n, t, k) = sum(u(n, t - 1, j) * m(n, j, k) for j in 0..K) + a(n, 0)",
        "total(n, t) = sum(u(n, t - 1, j) + m(n, j, 0) for j in 0..K)\n"
        "u(n, t, k) = total(n, t) - u(n, t - 1, k) * m(n, k, k)",
        "next(n, t, k) = sum(u(n, t - 1, j) * m(n, k, j) for j in 0..K)\n"
        "u(n, t, k) = next(n, t, k) - max(next(n, t, j) for j in 0..K)",
        "u(n, t, k) = m(n, k, 0) - sum(u(n, t, j) * m(n, k, j) for j in 0..k) + u(n, t - 1, k)",
        "u(n, t, k) = u(n, t - 1, k) * stream(n, t) + u(n, t - 1, k - 1) * m(n, 0, k)",
        "u(n, t, k) = max(u(n, t - 1, k), u(n, t, k - 1)) + m(n, key(t) % K, k)"};
    static const char *const readers[] = {"f(n, k) = u(n, T - 1, k)\noutput f[N, K]",
                                          "f(n, t) = u(n, t, K - 1)\noutput f[N, T]",
                                          "f(n) = sum(u(n, t, 0) for t in 0..T)\noutput f[N]"};
    text_add(&w->algorithm,
             "input m: %s[N, K, K]\ninput bytes: u8[N, T]\nrequire K > 0 && T > 0 && T <= N\n"
             "stream(n, t) = %s(bytes(n, t))\n",
             w->type, w->type);
    if (chance(w->dice, 20)) {
        text_add(&w->algorithm,
                 "recurrence u(n in 0..N, t in 0..T): %s else 1\nu(n, t) = u(n, t - 1) * 3 - "
                 "stream(n, t)\n"
                 "f(n) = u(n, T - 1)\noutput f[N]\n",
                 w->type);
        return;
    }
    const char *outside = chance(w->dice, 50) ? "1" : "g(n)", *step = PICK(w->dice, steps);
    text_add(&w->algorithm, "recurrence u(n in 0..N, t in 0..T, k in 0..K): %s else %s\n%s\n%s\n",
             w->type, outside, step, PICK(w->dice, readers));
    text_add(&w->schedule, "u.vectorize(n, 8).reorder(t, k, n.lanes)\n");
}

void write_long_loop(Arena *arena, Dice *dice, Case *c) {
    static const char *const types[] = {"f32", "f32", "f64", "i32", "u8", "i64", "u16"};
    static void (*const forms[])(Writer *) = {write_scatter, write_filter, write_search,
                                              write_batch};
    Writer w = {arena, dice, PICK(dice, types), {.arena = arena}, {.arena = arena}};
    text_add(&w.algorithm,
             "input a: %s[N, 3]\ninput key: u8[N]\nrequire N > 0\nedge = pad_edge(a, N, _)\n"
             "g(n) = a(n, 0) - a(n, 2)\n",
             w.type);
    PICK(dice, forms)(&w);
    if (chance(dice, 30))
        text_add(&w.schedule, "g.compute_root()\n");
    bool is_batch = strstr(text_string(&w.algorithm), "input m") != NULL;
    Text values = {.arena = arena};
    for (int run = 0; run < RUNS; run++) {
        int points = 1 + roll(dice, is_batch ? 70 : 300), row = 1 + roll(dice, 5);
        text_add(&values, "%sN=%d", run ? "; " : "", points);
        if (is_batch)
            text_add(&values, " K=%d T=%d", row, 1 + roll(dice, points < 6 ? points : 6));
    }
    c->is_repro = chance(dice, 50);
    c->has_wild_floats = true; // so nothing is regrouped
    snprintf(c->algorithm, sizeof c->algorithm, "%s", text_string(&w.algorithm));
    snprintf(c->schedule, sizeof c->schedule, "%s", text_string(&w.schedule));
    snprintf(c->values, sizeof c->values, "%s", text_string(&values));
}
