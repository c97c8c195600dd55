#include "fuzz/stencil_chains.h"

enum { MOST_LINKS = 5, RUNS = 4 };

typedef struct Chain {
    Arena *arena;
    Dice *dice;
    Text algorithm, schedule;
    int links; // f0 is the input, and f1 and so on are the Funcs
} Chain;

// Reads one of the Funcs before `reader`, mostly the last.
static void write_stencil(Chain *chain, int reader) {
    static const char *const rows[] = {"y",
                                       "y",
                                       "y",
                                       "y",
                                       "y",
                                       "y",
                                       "y / 2",
                                       "2 * y",
                                       "(y + 1) / 3",
                                       "y - y % 2",
                                       "clamp(y, 0, N)",
                                       "min(y, M)",
                                       "max(y, 1)",
                                       "9 - y"};
    Dice *dice = chain->dice;
    int source = chance(dice, 80) ? reader - 1 : roll(dice, reader);
    const char *row = PICK(dice, rows);
    bool is_clamped = chance(dice, 10);
    for (int tap = 0, taps = 1 + roll(dice, 3); tap < taps; tap++) {
        const char *index = format(chain->arena, "%s + %d", row, roll(dice, 4) - 2);
        text_add(&chain->algorithm, "%s%d * f%d(%s, x + %d)", tap ? " + " : "", 2 * tap + 3, source,
                 is_clamped ? format(chain->arena, "clamp(%s, 0, N)", index) : index,
                 roll(dice, 3) - 1);
    }
}

static void write_func(Chain *chain, const char *name, int position) {
    text_add(&chain->algorithm, "%s(y, x) = ", name);
    write_stencil(chain, position);
    if (chance(chain->dice, 25)) {
        text_add(&chain->algorithm, " - ");
        write_stencil(chain, position);
    }
    text_add(&chain->algorithm, "\n");
    if (chance(chain->dice, 15))
        text_add(&chain->algorithm, "%s(y, x) += f%d(y + r, x) for r in -1..%d\n", name,
                 position - 1, roll(chain->dice, 3));
}

static const char *pick_output_loops(Dice *dice) {
    static const char *const choices[] = {"",
                                          ".vectorize(x, 4)",
                                          ".split(y, y, yi, 2).unroll(yi)",
                                          ".split(y, y, yi, 3, shift)",
                                          ".split(y, strip, y, 4).parallel(strip)",
                                          ".split(y, strip, y, (N + 1) / 2)",
                                          ".split(y, strip, y, 3).unroll(y)",
                                          ".split(x, strip, x, 4).reorder(strip, y, x)"};
    return PICK(dice, choices);
}

static void schedule_link(Chain *chain, int link, const char *storage) {
    Dice *dice = chain->dice;
    Text *text = &chain->schedule;
    int kind = roll(dice, 100);
    if (kind < 8) // inlined, or at the root
        return;
    text_add(text, "f%d.compute_at(out, %s)\n", link, kind < 12 ? "x" : "y");
    if (kind % 10)
        text_add(text, "f%d.%s\n", link, storage);
    else if (chance(dice, 50))
        text_add(text, "f%d.hoist_storage_root()\n", link);
    if (chance(dice, 30))
        text_add(text, "f%d.fold_storage(y, %d)\n", link, 2 + roll(dice, 5));
    if (chance(dice, 30))
        text_add(text, "f%d.vectorize(x, 4)\n", link);
    if (chance(dice, 10))
        text_add(text, "f%d.split(y, y, yi, 2, %s).unroll(yi)\n", link,
                 chance(dice, 50) ? "shift" : "guard");
}

void write_stencil_chain(Arena *arena, Dice *dice, Case *c) {
    static const char *const shapes[] = {"N, M", "N, M", "N + 2, M", "L, N", "-2..N, 1..M"};
    Chain chain = {arena, dice, .algorithm.arena = arena, .schedule.arena = arena,
                   .links = 2 + roll(dice, MOST_LINKS - 1)};
    text_add(&chain.algorithm, "size N\nsize M\ninput a: i32[L]\nf0(y, x) = i32(y * y + 7 * x) + "
                               "a((3 * y + x) %% L)\nrequire L > 0\n");
    for (int link = 1; link <= chain.links; link++)
        write_func(&chain, format(arena, "f%d", link), link);
    write_func(&chain, "out", chain.links + 1);
    text_add(&chain.algorithm, "output out[N, M]\n");
    const char *loops = pick_output_loops(dice);
    text_add(&chain.schedule, "out%s\n", loops);
    if (chance(dice, 35)) {
        write_func(&chain, "other", chain.links + 1);
        text_add(&chain.algorithm, "output other[%s]\n", PICK(dice, shapes));
        text_add(&chain.schedule, "other%s\nother.compute_with(out, y)\n", loops);
    } else if (chance(dice, 20)) {
        text_add(&chain.schedule, "out.specialize(M > 3, wide)\nwide.%s\n",
                 chance(dice, 50) ? "vectorize(x, 2)" : "split(y, y, pair, 2)");
    }
    const char *storage = strstr(loops, "strip") ? "store_at(out, strip)" : "store_root()";
    for (int link = chain.links; link > 0; link--)
        schedule_link(&chain, link, storage);

    Text values = {.arena = arena};
    for (int run = 0; run < RUNS; run++) {
        int rows = roll(dice, 14), columns = roll(dice, 10);
        text_add(&values, "%sN=%d M=%d L=%d", run ? "; " : "", rows, columns, 1 + roll(dice, 12));
    }
    snprintf(c->algorithm, sizeof c->algorithm, "%s", text_string(&chain.algorithm));
    snprintf(c->schedule, sizeof c->schedule, "%s", text_string(&chain.schedule));
    snprintf(c->values, sizeof c->values, "%s", text_string(&values));
}
