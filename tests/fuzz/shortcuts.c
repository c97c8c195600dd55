// Each algorithm has a Func f(y, x) and the sizes M, N and K.

#include "fuzz/shortcuts.h"

#include <string.h>

enum { RUNS = 4 };

typedef struct Writer {
    Dice *dice;
    const char *type;
    Text algorithm, schedule;
    bool keeps_order;       // of the terms, and so the bits of any floats
    bool needs_every_point; // of f, or its directive is refused
} Writer;

static void add_some(Writer *writer, const char *const *lines, int count) {
    for (int i = 0; i < count; i++)
        if (roll(writer->dice, count) < 3)
            text_add(&writer->schedule, "%s\n", lines[i]);
}

static void write_groups(Writer *writer) {
    static const char *const keys[] = {"u8", "i8", "i32", "i64", "u16"};
    static const char *const tests[] = {"key(n) % 9 == x",
                                        "x == i64(key(n))",
                                        "i32(key(n)) % 5 - 2 == x",
                                        "i64(key(n)) % 7 + y == x",
                                        "n / 2 == x",
                                        "i64(key(n)) % 9 == x + 1",
                                        "3 - x == i64(key(n)) % 9",
                                        "key(n) % 7 == x - y",
                                        "u8(key(n)) == u8(x)",
                                        "key(n) % 4 == x % 4",
                                        "n > 0 && key(n - 1) % 6 == x",
                                        "key(n) % 8 == x || n == 1"};
    static const char *const forms[] = {"sum(a(y, n) for n in 0..K if %s)",
                                        "max(a(y, n) - b(x) for n in 0..K if %s)",
                                        "sum(select(%s, a(y, n) * b(x), 0) for n in 0..K)",
                                        "sum(select(%s, a(y, n), 1) for n in 0..K)",
                                        "max(select(%s, a(y, n), T(-inf)) for n in 0..K)",
                                        "min(select(%s, a(y, n), 0) for n in 0..K)",
                                        "sum(T(%s) * a(y, n) for n in 0..K)",
                                        "sum(T(%s) for n in 0..K)",
                                        "sum(a(y, m) for m in 0..K, n in 0..m if %s)",
                                        "max(a(y, n) for n in min(max(y, 0), K)..K if %s)",
                                        "sum(b(x) for n in 0..clamp(i64(key(0)), 0, K) if %s)"};
    static const char *const lines[] = {"f.update(0).vectorize(y, 4)", "f.update(0).parallel(y)",
                                        "f.compute_at(out, y)",        "f.compute_at(out, x)",
                                        "f.vectorize(x, 4)",           "f.update(0).unroll(n, 2)"};
    const char *form = PICK(writer->dice, forms), *gap = strstr(form, "%s");
    text_add(&writer->algorithm, "input key: %s[K]\ninput a: %s[M, K]\ninput b: %s[-3..N + 3]\n",
             PICK(writer->dice, keys), writer->type, writer->type);
    text_add(&writer->algorithm, "f(y, x) = %.*s%s%s\n", (int)(gap - form), form,
             PICK(writer->dice, tests), gap + 2);
    text_add(&writer->schedule, "f.update(0).scatter(x)\n");
    add_some(writer, lines, COUNT(lines));
}

static void write_growing_range(Writer *writer) {
    static const char *const ranges[] = {"k in 0..x + 1",
                                         "k in 2..x",
                                         "k in -1..2 * x - 3",
                                         "k in 0..N - x",
                                         "k in reversed(x..N + 1)",
                                         "k in x + 1..N",
                                         "k in reversed(0..x)",
                                         "j in 0..y + 1, k in 0..x + 1",
                                         "k in x..N, j in 0..K - 2",
                                         "k in 0..N",
                                         "k in 1..min(x, K)",
                                         "k in 0..N",
                                         "k in reversed(-2..K)"};
    static const char *const terms[] = {"+= a(y, k)",
                                        "+= a(y, k) * a(0, k)",
                                        "max= a(y, k)",
                                        "+= a(y, k) * T(x)",
                                        "= f(y, x) / 2 + a(y, k)",
                                        "+= select(k < x, a(y, k), 0)",
                                        "max= select(k > x - 1, T(-inf), a(y, k))"};
    static const char *const starts[] = {"T(0)", "T(0)", "a(y, 0)", "a(y, x)"};
    static const char *const conditions[] = {"",
                                             "",
                                             "",
                                             " if a(y, k) > 1",
                                             " if k % 2 == 0",
                                             " if k <= x",
                                             " if x < k && a(y, k) > 1",
                                             " if k < x || k == 3"};
    static const char *const lines[] = {
        "g.compute_at(out, y)", "g.update(0).vectorize(y, 4)", "g.update(0).parallel(y)",
        "f.compute_root()",     "g.vectorize(x, 4)",           "g_terms.compute_at(g.update(0), k)",
        "g.compute_at(out, x)", "g.update(0).reorder(k, y)"};
    const char *range = PICK(writer->dice, ranges), *term = PICK(writer->dice, terms);
    const char *condition = PICK(writer->dice, conditions);
    if (strstr(range, "j in") && chance(writer->dice, 70))
        term = "+= a(j, k)";
    text_add(&writer->algorithm, "input a: %s[-3..M + K + 3, -9..2 * N + K + 9]\nf(y, x) = %s\n",
             writer->type, PICK(writer->dice, starts));
    text_add(&writer->algorithm, "f(y, x) %s for %s%s\n", term, range, condition);
    text_add(&writer->schedule, "f.update(0).running(k, g)\n");
    add_some(writer, lines, COUNT(lines));
    writer->keeps_order = !strstr(range, "j in") && !strstr(range, "x + 1..N") &&
                          !strstr(range, "reversed(0") && strchr(range, 'x');
}

static void write_keyed(Writer *writer) {
    static const char *const formulas[] = {
        "sum(a(y, (x - k) % N) * a(y, k % N) for k in 0..K)",
        "sum(a((y + j) % M, (2 * x + 3 * k - 1) % N) for j in -1..2, k in 0..K)",
        "sum(a(y, k % N) * T(floor(9 * sqrt(f32(abs(x - k))))) for k in 0..K)",
        "max(a(y, (x + k) % N) + T(x) for k in 0..x)",
        "sum(select(x + k < N, a(y, (x + k) % 3 % N), 0) for k in 0..K)",
        "T(100 * pow(level(y, x), 0.45))",
        "T(sqrt(f32(i32(p(y, x)) - i32(p(y, x + 1))))) + a(0, 0)",
        "select(x > 0, T(9 * exp(level(y, x - 1))), a(0, 0) / T(p(y, x)))",
        "sum(w(k % 3, p(y, x + k % 2) % 8) for k in 0..K)"};
    static const char *const lines[] = {"g.compute_root()",
                                        "g.compute_root().vectorize(key, 8)",
                                        "g.compute_at(out, y)",
                                        "out.vectorize(x, 16)",
                                        "level.compute_root()",
                                        "w.compute_root()",
                                        "f.update(0).vectorize(x, 16)"};
    const char *formula = PICK(writer->dice, formulas);
    text_add(&writer->algorithm,
             "input a: %s[M, N]\ninput p: u8[-3..M + 3, -3..N + 4]\nrequire M > 0 && N > 0\n"
             "level(y, x) = f32(p(y, x)) / 255\nw(k, v) = a(0, 0) + T(8 * k + v)\nf(y, x) = %s\n",
             writer->type, formula);
    text_add(&writer->schedule, "f%s.lookup(g)\n", strstr(formula, " for ") ? ".update(0)" : "");
    add_some(writer, lines, COUNT(lines));
}

static void write_padded(Writer *writer) {
    static const char *const columns[] = {"x + i - 1", "2 * x + i - 2", "x - 2 * i + 1",
                                          "x + i + j"};
    static const char *const fills[] = {"0", "0", "0", "1"};
    static const char *const lines[] = {
        "f.update(0).reorder(j, i, k)",
        "f.update(0).split(x, x, xi, 3, pad).reorder(j, i, k, xi).unroll(xi)",
        "f.update(0).reorder(j, i, k, x).unroll(i).unroll(x)",
        "f.update(0).fuse(y, x, yx).split(yx, yx, xi, 4).reorder(j, k, xi).unroll(xi)",
        "f.update(0).vectorize(x, 4).reorder(k, j, i, x.lanes)",
        "f.update(0).reorder(j, y)",
        "p.store_root().compute_at(f.update(0), j)",
        "p.compute_root()",
        "f.compute_at(out, y)",
        "g.compute_ahead()"};
    text_add(
        &writer->algorithm,
        "input a: %s[K, M, 5]\nconst input w: %s[K, 3, 4]\np = pad_constant(a, T(%s), _, M, 5)\n",
        writer->type, writer->type, PICK(writer->dice, fills));
    text_add(
        &writer->algorithm,
        "f(y, x) = sum(p(k, y + j - 1, %s) * w(k, j, i) for k in 0..K, j in 0..3, i in 0..4)\n",
        PICK(writer->dice, columns));
    text_add(&writer->schedule, "f.update(0).trim(g)\n");
    add_some(writer, lines, COUNT(lines));
    writer->keeps_order = false;
}

// One factor may also be an index, or be no plain byte.
static void write_byte_products(Writer *writer) {
    static const char *const bytes[] = {"u8", "i8"};
    static const char *const terms[] = {
        "i32(a(y, k)) * w(x, k)",      "i32(w(x, k)) * p(y, k + x - 3)",
        "i32(p(y, k)) * i32(w(x, k))", "i32(w(x, k)) * w(i64(a(y, k)) % N, k)",
        "i32(w(x, k)) * w(0, k)",      "(i32(a(y, k)) - 3) * w(x, k)"};
    static const char *const conditions[] = {"", "", "", " if w(x, k) > 2", " if k < x"};
    static const char *const lines[] = {
        "h.compute_root()",
        "h.compute_ahead().split_storage(k, k, step, 2).reorder_storage(k, x, step)",
        "g.compute_at(out, y)",
        "g.update(0).tile(x, k, xi, ki, 8, 2, pad).tensorize(dot2, xi, ki)",
        "g.update(0).vectorize(x, 4)",
        "h.vectorize(k, 8)"};
    Dice *dice = writer->dice;
    const char *left = PICK(dice, bytes), *right = PICK(dice, bytes), *term = PICK(dice, terms),
               *condition = PICK(dice, conditions);
    text_add(&writer->algorithm,
             "input a: %s[M, K]\nconst input w: %s[-1..N + 5, K]\nrequire N > 0\n"
             "p = pad_constant(a, 7, M, K)\ng(y, x) = sum(%s for k in 0..K%s)\n"
             "f(y, x) = T(g(y, x) %% 1000)\n",
             left, right, term, condition);
    text_add(&writer->schedule, "w.widen(g, h(x, k))\n");
    if (strstr(term, "p(y") && chance(dice, 70))
        text_add(&writer->schedule, "p.widen(g, q(y, k))\nq.compute_at(g, y)\n");
    add_some(writer, lines, COUNT(lines));
}

static void write_steps(Writer *writer) {
    static const char *const systems[] = {"recurrence u(t in 0..M, i in 0..K): T else a(i)\nu(t, "
                                          "i) = u(t - 1, i) - u(t - 2, K - 1 - i)",
                                          "recurrence u(t in reversed(1..M + 2), i in 0..K): T "
                                          "else T(t)\nu(t, i) = a(i) - u(t + 1, i)",
                                          "recurrence u(t in 0..M, i in 0..K): T else T(1)\n"
                                          "recurrence v(t in 1..M, i in 0..K): T else a(i)\n"
                                          "u(t, i) = v(t - 1, i) + T(1)\nv(t, i) = a(i) - u(t, i)"};
    static const char *const readers[] = {"u(y, x % K)",
                                          "u(y + 1, x % K) - u(y - 1, 0)",
                                          "sum(e(y, i) * T(x) for i in 0..K)",
                                          "max(u(y - 2, i) for i in 0..K) + e(y, 0)",
                                          "select(y > 1 && x > 3, u(y, 0), T(7))",
                                          "u(M - 1 - y, 0)"};
    static const char *const lines[] = {
        "u.vectorize(i, 4)",  "g.vectorize(x, 4)",    "g.parallel(x)", "g_step.compute_at(g, y)",
        "e.compute_at(g, y)", "f.compute_at(out, y)", "u.parallel(i)"};
    Text *text = &writer->algorithm;
    text_add(text, "input a: %s[K]\nrequire K > 0\n", writer->type);
    for (const char *c = PICK(writer->dice, systems); *c; c++)
        *c == 'T' && c[1] == ' ' ? text_add(text, "%s", writer->type) : text_add(text, "%c", *c);
    text_add(text, "\ne(t, i) = u(t, i) + a(i)\nf(y, x) = %s\n", PICK(writer->dice, readers));
    text_add(&writer->schedule, "f.record(%s, g)\n", chance(writer->dice, 90) ? "y" : "x");
    add_some(writer, lines, COUNT(lines));
}

// The recurrence has the points of f, and steps.
static void write_problems(Writer *writer) {
    static const char *const domains[] = {
        "t in 0..K, y in 0..M, x in 0..N", "t in 1..K + 1, y in 0..M, x in 0..N",
        "t in 1..K + 1, y in 0..M, x in 0..N", "t in reversed(0..K), y in 1..M, x in 0..N - 1"};
    static const char *const formulas[] = {
        "u(t P, y, x) + a(y, x + t)", "e(t P, y, x) - u(t P P, y, x)",
        "select(e(t P, y, x) > 3, a(y, x), u(t P, y, N - 1 - x) + T(1))",
        "max(u(t P, y, x), p(y, x + t))"};
    static const char *const ranges[] = {"0..K", "1..K + 1", "0..K + 1",
                                         "2..K", "0..K - 1", "-1..K"};
    static const char *const reductions[] = {
        "sum(e(t, y, x) * a(y, t) for t in %s)",
        "max(u(t, y, x) - u(t - 1, y, x) for t in %s)",
        "sum(p(y, x + t) for t in %s if e(t - 1, y, x) > 1)",
        "sum(u(t + 1, y, x) for t in %s)",
        "sum(select(t > 4, e(t, y, x), T(5)) for t in %s)",
        "min(select(t > 1, u(t, y, x) + p(y, t - 2), T(5)) for t in %s)"};
    static const char *const on_updates[] = {"u.compute_at(out, y)",
                                             "u.compute_at(out, x)",
                                             "u.update(0).vectorize(x, 4)",
                                             "u.update(0).parallel(y)",
                                             "p.compute_at(u.update(0), y)",
                                             "out.vectorize(x, 4)",
                                             "e.compute_root()",
                                             "p.compute_root()"};
    static const char *const on_steps[] = {"u.vectorize(x, 4)", "u.reorder(y, t)",
                                           "p.compute_root()",  "out.vectorize(x, 4)",
                                           "f.compute_root()",  "u.parallel(y)"};
    Dice *dice = writer->dice;
    Text *text = &writer->algorithm;
    const char *domain = PICK(dice, domains), *reduction = PICK(dice, reductions),
               *gap = strstr(reduction, "%s");
    text_add(text, "input a: %s[-3..M + 3, -9..N + K + 9]\np(y, x) = a(y, x) + a(y, x + 1)\n",
             writer->type);
    text_add(text, "recurrence u(%s): %s else a(y, x) + T(t)\n", domain, writer->type);
    text_add(text, "e(t, y, x) = u(t, y, x) / 2 + a(y, 0)\nu(t, y, x) = ");
    for (const char *c = PICK(dice, formulas); *c; c++)
        *c == 'P' ? text_add(text, strstr(domain, "reversed") ? "+ 1" : "- 1")
                  : text_add(text, "%c", *c);
    text_add(text, "\nf(y, x) = %.*s%s%s\n", (int)(gap - reduction), reduction, PICK(dice, ranges),
             gap + 2);
    bool tallies = chance(dice, 60), is_update = !tallies || chance(dice, 25);
    writer->needs_every_point = tallies;
    text_add(&writer->schedule, "%s%s", tallies ? "f.update(0).tally()\n" : "",
             is_update ? "u.as_update()\n" : "");
    is_update ? add_some(writer, on_updates, COUNT(on_updates))
              : add_some(writer, on_steps, COUNT(on_steps));
}

// A batch of recurrences, each of whose steps has a product with the step before. The values
// stay small and whole, so that floats add up exactly in any order.
static void write_batch(Writer *writer) {
    static const char *const ranges[] = {"0..K", "1..K + 1", "reversed(0..K)"};
    static const char *const formulas[] = {
        "min(s(y, t, x), T(9)) + a(y, x + t)", "max(s(y, t, x), u(y, t P, N - 1 - x)) - T(1)",
        "u(y, t P P, x) + T(u(y, t, x - 1) < u(y - 1, t, x + 1))"};
    static const char *const readers[] = {"u(y, K - 1, x)", "sum(u(y, t, x) for t in 0..K)",
                                          "sum(u(y, x, i) * a(0, i) for i in 0..N)"};
    static const char *const lines[] = {"u.reorder(y, t)",  "u.unroll(x, 2)",
                                        "p.compute_root()", "out.vectorize(x, 4)",
                                        "f.compute_root()", "u.split(y, y, yi, 2)"};
    Dice *dice = writer->dice;
    Text *text = &writer->algorithm;
    const char *range = PICK(dice, ranges), *back = strstr(range, "reversed") ? "+ 1" : "- 1";
    text_add(text, "input a: %s[-3..M + 3, -9..N + K + 9]\np(y, x) = a(0, y) - a(1, x)\n",
             writer->type);
    text_add(text, "recurrence u(y in 0..M, t in %s, x in 0..N): %s else T(t + x - y)\n", range,
             writer->type);
    text_add(text,
             "s(y, t, x) = sum(clamp(u(y, t %s, i), p(x, i), T(20)) for i in 0..N)\nu(y, t, x) = ",
             back);
    const char *formula = PICK(dice, formulas);
    for (const char *c = formula; *c; c++)
        *c == 'P' ? text_add(text, "%s", back) : text_add(text, "%c", *c);
    text_add(text, "\nf(y, x) = %s\n", PICK(dice, readers));
    text_add(&writer->schedule, "u.steps_first(t)\n");
    if (*formula != 'u' && chance(dice, 50))
        text_add(&writer->schedule, "s.compute_at(u, t)\n");
    else
        add_some(writer, lines, COUNT(lines));
}

// Some use only a part of each row, which is then all that a strided input has.
static void write_rows_of_tables(Writer *writer) {
    static const char *const formulas[] = {
        "rows(y, p(y, x) & 15)", "rows(y, p(y, x) % 5 - 2) + rows(0, 9)",
        "sum(rows(y, p(y, x + k % 2) % 8 + k % 3) for k in 0..K)",
        "select(x < K, rows(y, p(y, x) / 32 + 3), T(1))"};
    static const char *const lines[] = {"copy.compute_root()",
                                        "copy.compute_root().vectorize(column, 8)",
                                        "copy.compute_at(out, y)",
                                        "out.vectorize(x, 16)",
                                        "f.compute_root().vectorize(x, 16)",
                                        "f.update(0).vectorize(x, 16)"};
    text_add(&writer->algorithm,
             "input rows: %s[M, -2..16]\ninput p: u8[-3..M + 3, -3..N + 4]\nf(y, x) = %s\n",
             writer->type, PICK(writer->dice, formulas));
    text_add(&writer->schedule, "rows.cache_read(f, copy(row, column))\n");
    add_some(writer, lines, COUNT(lines));
}

// Each x is a problem with a small state. The last reader has a part that depends on x alone.
static void write_states(Writer *writer) {
    static const char *const orders[] = {"t, x", "x, t"};
    static const char *const parts[] = {"0..3", "0..2", "-1..5", "0..min(t, 3) + 1"};
    static const char *const formulas[] = {
        "S(t - 1, x, i) + select(i == 0, S(t - 1, x, 1), a(t, x))", "mixed(t - 1, x, i) + a(i, x)",
        "max(mixed(t - 1, x, 1 - i), S(t, x, i - 1) + a(t, i))",
        "S(t - 1, x - 1, i) - S(t - 1, x - 2, 2 - i) + a(t, x)",
        "S(clamp(i64(key(t)), -1, t - 1), x, i) + mixed(t - 1, x, 0)"};
    static const char *const terms[] = {"0..3", "0..6", "0..i", "0..N"};
    static const char *const readers[] = {"S(K - 1, x, y % 3)", "S(min(y, K), x, 1) + a(y, x)",
                                          "max(S(t, x, 0) + a(y, t) for t in 0..K)",
                                          "a(y, x) + mixed(K - 1, x, 1)"};
    static const char *const lines[] = {"s.vectorize(x, 4).reorder(i, x.lanes)",
                                        "s.reorder_storage(t, i, x)", "s.parallel(x)",
                                        "f.vectorize(x, 4)", "f.compute_root()"};
    Dice *dice = writer->dice;
    Text *text = &writer->algorithm;
    const char *order = PICK(dice, orders), *part = PICK(dice, parts),
               *formula = PICK(dice, formulas), *term = PICK(dice, terms),
               *reader = PICK(dice, readers);
    text_add(text, "input key: i8[K]\ninput a: %s[-9..M + K + 9, -9..N + K + 9]\n", writer->type);
    text_add(text, "recurrence s(%s, i in %s): %s else T(i + 1)\n",
             *order == 't' ? "t in 0..K, x in 0..N" : "x in 0..N, t in 0..K", part, writer->type);
    text_add(text, "def S(t, x, i) = s(%s, i)\n", order);
    text_add(text, "mixed(t, x, i) = max(S(t, x, k) - a(0, k) for k in %s) / 2\n", term);
    text_add(text, "s(%s, i) = clamp(%s, -99, 99)\nf(y, x) = %s\n", order, formula, reader);
    if (strstr(reader, "mixed"))
        text_add(&writer->schedule, "f.tabulate(part, x)\npart.compute_root()\n");
    add_some(writer, lines, COUNT(lines));
}

void write_shortcut(Arena *arena, Dice *dice, Case *c) {
    static void (*const kinds[])(Writer *) = {
        write_groups, write_growing_range,  write_keyed,        write_padded,
        write_steps,  write_problems,       write_batch,        write_problems,
        write_states, write_rows_of_tables, write_byte_products};
    static const char *const types[] = {"f32", "f32", "f64", "i32", "i16"};
    static const char *const readers[] = {"f(y, x)\noutput out[M, N]", "f(y, x)\noutput out[M, 5]",
                                          "f(y, x) + f(y, 0)\noutput out[M, N]",
                                          "f(y, x)\noutput out[1..M, -1..N]",
                                          "max(f(y, i) + T(x) for i in 0..N)\noutput out[M, 3]"};
    Writer writer = {
        dice, PICK(dice, types), {.arena = arena}, {.arena = arena}, .keeps_order = true};
    text_add(&writer.algorithm, "input sizes: u8[M, N, K]\ndef T(value) = %s(value)\n",
             writer.type);
    kinds[roll(dice, COUNT(kinds))](&writer);
    text_add(&writer.algorithm, "out(y, x) = %s\n",
             writer.needs_every_point && chance(dice, 80) ? readers[0] : PICK(dice, readers));
    Text values = {.arena = arena};
    for (int run = 0; run < RUNS; run++) {
        int rows = 1 + roll(dice, 9), columns = 1 + roll(dice, 40), terms = roll(dice, 12);
        text_add(&values, "%sM=%d N=%d K=%d", run ? "; " : "", rows, columns, terms);
    }
    c->is_repro = true;
    c->has_wild_floats = writer.keeps_order && chance(dice, 50);
    snprintf(c->algorithm, sizeof c->algorithm, "%s", text_string(&writer.algorithm));
    snprintf(c->schedule, sizeof c->schedule, "%s", text_string(&writer.schedule));
    snprintf(c->values, sizeof c->values, "%s", text_string(&values));
}
