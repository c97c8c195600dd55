#include "fuzz/bf16_products.h"

// The inputs are whole numbers from 0 to 7. An operand may then have either sign and all eight bits
// of a bf16, or be rounded, while the sums stay exact in f32.
static void write_operand(Text *text, Dice *dice, const char *name) {
    static const char *const reads[] = {"i, k",
                                        "k, i",
                                        "k / 2, 2 * i + k % 2",
                                        "i, k + 1",
                                        "i / 16, (k / 2 * 16 + i % 16) * 2 + k % 2",
                                        "i, 3 * k"};
    static const char *const scales[] = {"", "", " * 73 - 255", " * 45 + 1"};
    const char *type = chance(dice, 70) ? "bf16" : "f32", *read = PICK(dice, reads),
               *scale = PICK(dice, scales);
    text_add(text, "input %s_in: %s[_, _]\n%s(i, k) = bf16(%s_in(%s)%s)\n", name, type, name, name,
             read, scale);
}

static void stage_operand(Text *text, Dice *dice, const char *name) {
    if (chance(dice, 60))
        return;
    text_add(text, "%s.%s\n", name, chance(dice, 50) ? "compute_root()" : "compute_at(y, n)");
    if (chance(dice, 60))
        text_add(text, "%s.split_storage(k, ko, ki, 2).reorder_storage(ko, i, ki)\n", name);
}

void write_bf16_product(Arena *arena, Dice *dice, Case *c) {
    static const char *const depths[] = {"K", "2 * K", "32"}, *const tails[] = {"", ", pad"};
    static const int widths[] = {2, 4, 7, 8, 16, 16, 24, 32}, step_counts[] = {2, 2, 2, 4, 8};
    Text algorithm = {.arena = arena}, schedule = {.arena = arena};
    text_add(&algorithm, "size M\nsize N\nparam K: i64\n");
    write_operand(&algorithm, dice, "a");
    write_operand(&algorithm, dice, "b");
    const char *product =
        chance(dice, 50) ? "f32(a(m, k)) * f32(b(n, k))" : "f32(b(n, k)) * f32(a(m, k))";
    const char *start = chance(dice, 50) ? "0" : "m - n";
    text_add(&algorithm,
             "c(m, n) = f32(%s)\nc(m, n) += %s for k in 0..%s\n"
             "y(m, n) = c(m, n) + f32(K)\noutput y[M, N]\n",
             start, product, PICK(dice, depths));

    int rows = 1 + roll(dice, 4), width = PICK(dice, widths), steps = PICK(dice, step_counts);
    text_add(&schedule,
             "y.tile(m, n, mi, ni, %d, %d%s).vectorize(ni)\nc.compute_at(y, n)\n"
             "c.update(0).split(k, k, step, %d).split(n, n, pairs, %d)"
             ".reorder(n, k, m, pairs, step)%s.tensorize(dot2, pairs, step)\n",
             rows, width, PICK(dice, tails), steps, width, rows > 1 ? ".unroll(m)" : "");
    stage_operand(&schedule, dice, "a");
    stage_operand(&schedule, dice, "b");

    snprintf(c->algorithm, sizeof c->algorithm, "%s", text_string(&algorithm));
    snprintf(c->schedule, sizeof c->schedule, "%s", text_string(&schedule));
    int m = 1 + roll(dice, 3 * rows), n = 1 + roll(dice, 3 * width), k = 1 + roll(dice, 40);
    snprintf(c->values, sizeof c->values, "M=%d N=%d K=%d; M=%d N=%d K=%d", 2 * rows, 2 * width,
             2 * steps, m, n, k);
    c->is_repro = c->is_fast = true;
}
