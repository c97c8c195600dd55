#include "fuzz/symmetric_sums.h"
#include <string.h>

enum { RUNS = 4 };

static void write_algorithm(Dice *dice, Text *text) {
    static const char *const types[] = {"f32", "f64", "i32", "i8", "u16"};
    static const char *const terms[] = {"a(i, k) * a(j, k)", "b(k, i) * a(j, k)",
                                        "(a(i, k) - a(j, k)) * (a(i, k) - a(j, k))",
                                        "a(i, k) * a(j, k) * a(0, k)", "a(i, k) + a(j, k)"};
    static const char *const doubtful_terms[] = {
        "abs(a(i, k) - b(k, j))", "min(a(i, k), a(j, k)) + a(0, k)", "a(i, k) * a(0, k) * a(j, k)",
        "(a(i, k) - a(j, k)) * (a(i, k) + a(j, k))"};
    static const char *const operators[] = {"sum", "sum", "sum", "max"};
    static const char *const conditions[] = {
        "", "", "", "", "", "", " if a(i, k) != a(j, k)", " if k <= i"};
    static const char *const readers[] = {
        "f(i, j)\noutput out[N, N]",           "f(i, j) + f(j, j)\noutput out[N, N]",
        "f(j, i) + a(i, 0)\noutput out[N, N]", "f(i, j)\noutput out[1..N, 1..N]",
        "f(i, j)\noutput out[N, N]",           "f(i, j)\noutput out[N, N]",
        "f(i, j)\noutput out[N, N]",           "f(i, j)\noutput out[N, N / 2]"};
    const char *type = PICK(dice, types), *op = PICK(dice, operators);
    const char *term = chance(dice, 75) ? PICK(dice, terms) : PICK(dice, doubtful_terms);
    const char *condition = PICK(dice, conditions);
    text_add(text, "input a: %s[N, K]\nrequire N > 0 && K > 0\nb(k, i) = a(i, k)\n", type);
    text_add(text, "f(i, j) = %s(%s for k in 0..K%s)\n", op, term, condition);
    text_add(text, "out(i, j) = %s\n", PICK(dice, readers));
}

static void write_schedule(Dice *dice, Text *text) {
    static const char *const updates[] = {
        ".parallel(i)",
        ".tile(i, j, ii, ji, 3, 8, pad).reorder(j, i, k, ii, ji).unroll(ii).vectorize(ji)",
        ".tile(i, j, ii, ji, 4, 4).split(k, ko, k, 2).reorder(ko, i, j, k, ii, ji).vectorize(ji)",
        ".fuse(i, j, both).parallel(both, 3)",
        ".split(i, i, ii, 5).reorder(j, k, ii).vectorize(ii)",
        ".split(k, ko, k, 3).rfactor(ko, part, parts)"};
    static const char *const starts[] = {".vectorize(j, 4)", ".split(j, j, ji, 4, shift)",
                                         ".reorder_storage(j, i)", ".compute_at(out, i)",
                                         ".compute_root()"};
    text_add(text, "f.mirror(%s, g)\n", chance(dice, 70) ? "i, j" : "j, i");
    text_add(text, "g.update(0)%s\n", PICK(dice, updates));
    text_add(text, "g%s\n", PICK(dice, starts));
    if (chance(dice, 50))
        text_add(text, "out.tile(i, j, ii, ji, 4, 4).unroll(ii).vectorize(ji)\n");
}

void write_symmetric_sum(Arena *arena, Dice *dice, Case *c) {
    Text algorithm = {.arena = arena}, schedule = {.arena = arena}, values = {.arena = arena};
    write_algorithm(dice, &algorithm);
    write_schedule(dice, &schedule);
    for (int run = 0; run < RUNS; run++) {
        int rows = 1 + roll(dice, 30), terms = 1 + roll(dice, 7);
        text_add(&values, "%sN=%d K=%d", run ? "; " : "", rows, terms);
    }
    c->is_repro = true;
    c->has_wild_floats = !strstr(text_string(&schedule), "rfactor") && chance(dice, 50);
    snprintf(c->algorithm, sizeof c->algorithm, "%s", text_string(&algorithm));
    snprintf(c->schedule, sizeof c->schedule, "%s", text_string(&schedule));
    snprintf(c->values, sizeof c->values, "%s", text_string(&values));
}
