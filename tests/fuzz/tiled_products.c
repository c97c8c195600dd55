#include "fuzz/tiled_products.h"

typedef struct Product {
    Dice *dice;
    Text algorithm, schedule;
    int rows, columns, depth;    // of a block's tile
    int warp_rows, warp_columns; // of a warp's part of it
    int copies;                  // for multibuffer; or 0
    bool has_row_results;        // the result uses a reduction of each row of the product
} Product;

static int threads_of(const Product *p) {
    return p->rows / p->warp_rows * (p->columns / p->warp_columns) * 32;
}

// `other` is its loop besides k. Returns its coordinates, which may be shifted.
static const char *pick_coordinates(Product *p, const char *other, bool is_k_last) {
    static const char *const shifts[] = {"", "", "", " + 8", " - 16"};
    const char *along = PICK(p->dice, shifts), *across = PICK(p->dice, shifts);
    return is_k_last ? format(p->algorithm.arena, "%s%s, k%s", other, across, along)
                     : format(p->algorithm.arena, "k%s, %s%s", along, other, across);
}

// Copies an operand's tile, of `width` columns as it is stored, to shared memory.
static void stage_operand(Product *p, const char *name, int width) {
    Text *s = &p->schedule;
    text_add(s, "%ss.compute_at(c, step)", name);
    if (width >= 16 && !(width & (width - 1)) && chance(p->dice, 70))
        text_add(s, ".swizzle_storage()");
    if (p->copies)
        text_add(s, ".multibuffer(%d)", p->copies);
    int lanes = chance(p->dice, 80) ? 8 : 2, across = width / lanes;
    int down = threads_of(p) > across ? threads_of(p) / across : 1;
    text_add(s, ".split(y, y, ty, %d).vectorize(x, %d).gpu_threads(ty, x)\n", down, lanes);
}

static void lay_out(Product *p, const char *row, const char *column) {
    text_add(&p->schedule,
             ".tile(%s, %s, m, n, %d, %d).gpu_threads(%s, %s).tensorize(fragment, m, n)"
             ".unroll(m).unroll(n)\n",
             row, column, p->warp_rows, p->warp_columns, row, column);
}

static void add_row_results(Product *p) {
    static const char *const updates[] = {"max=", "min=", "+="};
    text_add(&p->algorithm, "row(i) = f32(3)\nrow(i) %s c(i, r) for r in 0..%d\n",
             PICK(p->dice, updates), p->columns);
    text_add(&p->schedule,
             "row.compute_at(y, j).store_in(register).split(i, i, m, %d).gpu_threads(i)"
             ".tensorize(fragment, m).unroll(m)\n"
             "row.update(0).split(i, i, m, %d).gpu_threads(i).tensorize(fragment, m, r)"
             ".reorder(m.row, r.pair, r).unroll(m).unroll(r)\n",
             p->warp_rows, p->warp_rows);
}

// Around a tile and its multiples, and often such that rows stay aligned.
static int pick_size(Dice *dice, int tile, int most_tiles) {
    static const int offsets[] = {0, 0, 0, -8, -8, 8, -1, 3};
    int tiles = 1 + roll(dice, most_tiles), size = tiles * tile + PICK(dice, offsets);
    return size > 0 ? size : 1;
}

static void write_values(Product *p, Case *c) {
    Text values = {.arena = p->algorithm.arena};
    bool is_fixed = chance(p->dice, 40);
    for (int run = 0; run < (is_fixed ? 1 : 2); run++) {
        const char *sign = is_fixed ? ":=" : "=";
        text_add(&values, "%sM%s%d", run ? "; " : "", sign, pick_size(p->dice, p->rows, 2));
        text_add(&values, " K%s%d", sign, pick_size(p->dice, p->depth, 5));
        if (!p->has_row_results)
            text_add(&values, " N%s%d", sign, pick_size(p->dice, p->columns, 2));
    }
    snprintf(c->values, sizeof c->values, "%s", text_string(&values));
}

static void pick_tiles(Product *p) {
    p->has_row_results = chance(p->dice, 25);
    p->warp_rows = 16 << roll(p->dice, 2);
    p->warp_columns = 8 * (1 + roll(p->dice, 4));
    p->rows = p->warp_rows << roll(p->dice, 2);
    p->columns = p->warp_columns << roll(p->dice, p->has_row_results ? 1 : 2);
    p->depth = 16 << roll(p->dice, 2);
    p->copies = chance(p->dice, 70) ? 2 + roll(p->dice, 3) : 0;
}

// An operand that is a Func of its own, in shared memory or inlined. Its loops are y and x.
static void place_plain_operand(Product *p, const char *name) {
    Text *s = &p->schedule;
    if (chance(p->dice, 15))
        return;
    text_add(s, "%s.compute_at(c.update(0), step)", name);
    if (p->copies)
        text_add(s, ".multibuffer(%d)", p->copies);
    int down = 1 + roll(p->dice, 4), lanes = 1 << roll(p->dice, 3);
    text_add(s, ".split(y, y, ty, %d).vectorize(x, %d).gpu_threads(ty, x)", down, lanes);
    text_add(s, chance(p->dice, 50) ? ".unroll(y)\n" : "\n");
}

// Without tensor cores, tiles may have any size, and operands may overlap as a convolution's do.
static void write_plain_product(Product *p, Case *c) {
    static const char *const types[] = {"i32", "f32", "i16", "i64"};
    static const char *const reads[] = {"(y, x)", "(y, x)", "(y, x + 4)", "(y, x) + a(y + 1, x)",
                                        "(y, max(x - 1, 0))"};
    static const char *const starts[] = {"1", "j % 3", "b(0, j)"};
    static const char *const rows[] = {"i", "i", "i + k % 2", "i / 2", "2 * i"};
    static const char *const ends[] = {"K", "K", "K", "min(i + 2, K)", "min(j, K)"};
    const char *type = PICK(p->dice, types);
    int down = 1 + roll(p->dice, 4), across = 1 + roll(p->dice, 4), lanes = 1 << roll(p->dice, 3);
    p->rows = down * (1 + roll(p->dice, 3)) + roll(p->dice, 2);
    p->columns = across * lanes * (1 + roll(p->dice, 2));
    p->depth = 4 * (1 + roll(p->dice, 3));
    p->copies = chance(p->dice, 60) ? 2 + roll(p->dice, 3) : 0;
    c->is_repro = true;

    Text *a = &p->algorithm;
    text_add(a, "input a: %s[_, _]\ninput b: %s[_, _]\ninput steps: u8[K]\n", type, type);
    text_add(a, "as(y, x) = a%s\n", PICK(p->dice, reads));
    text_add(a, "bs(y, x) = b%s\n", PICK(p->dice, reads));
    text_add(a, "c(i, j) = %s(%s)", type, PICK(p->dice, starts));
    text_add(a, "\nc(i, j) += as(%s, k) * bs(k, j)", PICK(p->dice, rows));
    text_add(a, " for k in 0..%s\n", PICK(p->dice, ends));
    text_add(a, "y(i, j) = c(i, j) + 1\noutput y[M, N]\n");

    const char *tile =
        format(a->arena, "ty, tx, %d, %d).vectorize(tx, %d)", down, across * lanes, lanes);
    text_add(&p->schedule,
             "y.tile(i, j, ii, ji, %d, %d).gpu_blocks(i, j).tile(ii, ji, %s"
             ".reorder(ty, tx, ii, ji).gpu_threads(ty, tx).unroll(ii).unroll(ji)\n"
             "c.compute_at(y, j).store_in(register).tile(i, j, %s"
             ".reorder(ty, tx, i, j).gpu_threads(ty, tx).unroll(i).unroll(j)\n"
             "c.update(0).tile(i, j, %s.split(k, step, k, %d)"
             ".reorder(step, ty, tx, k, i, j, tx.lanes).gpu_threads(ty, tx).unroll(i).unroll(j)\n",
             p->rows, p->columns, tile, tile, tile, p->depth);
    place_plain_operand(p, "as");
    place_plain_operand(p, "bs");
}

static void write_tensor_product(Product *p, Case *c) {
    Dice *dice = p->dice;
    pick_tiles(p);
    c->is_repro = true;
    c->is_fast = chance(dice, 25); // and then it is causal
    const char *type = chance(dice, 50) ? "f16" : "bf16";
    bool is_k_last[] = {false, false};
    for (int i = 0; i < 2; i++)
        is_k_last[i] = chance(dice, 50);
    const char *a = pick_coordinates(p, "i", is_k_last[0]);
    const char *b = pick_coordinates(p, "j", is_k_last[1]);
    text_add(&p->algorithm,
             "input a: %s[_, _]\ninput b: %s[_, _]\ninput steps: u8[K]\nc(i, j) = f32(j %% 3)\n"
             "c(i, j) += f32(a(%s)) * f32(b(%s)) for k in 0..%s\n",
             type, type, a, b, c->is_fast ? "min(i + 9, K)" : "K");

    text_add(&p->schedule,
             "a.cache_read(c, as(y, x))\nb.cache_read(c, bs(y, x))\n"
             "y.tile(i, j, ii, ji, %d, %d).gpu_blocks(i, j)",
             p->rows, p->columns);
    lay_out(p, "ii", "ji");
    text_add(&p->schedule, "c.compute_at(y, j).store_in(%s)",
             p->has_row_results || chance(dice, 85) ? "register" : "shared");
    lay_out(p, "i", "j");
    text_add(&p->schedule,
             "c.update(0).tile(i, j, m, n, %d, %d).split(k, step, k, %d)"
             ".reorder(step, i, j, k, m, n).gpu_threads(i, j)"
             ".tensorize(mma, m, n, k).unroll(k).unroll(m).unroll(n)\n",
             p->warp_rows, p->warp_columns, p->depth);
    stage_operand(p, "a", is_k_last[0] ? p->depth : p->rows);
    stage_operand(p, "b", is_k_last[1] ? p->depth : p->columns);
    if (p->has_row_results) {
        add_row_results(p);
        text_add(&p->algorithm, "y(i, j) = c(i, j) - row(i)\noutput y[M, %d]\n", p->columns);
    } else {
        text_add(&p->algorithm, "y(i, j) = %s(c(i, j))\noutput y[M, N]\n",
                 chance(dice, 50) ? type : "f32");
    }
}

void write_tiled_product(Arena *arena, Dice *dice, Case *c) {
    Product product = {dice, .algorithm.arena = arena, .schedule.arena = arena}, *p = &product;
    bool has_tensor_cores = strcmp(c->target, "cuda") == 0;
    (chance(dice, 40) || !has_tensor_cores ? write_plain_product : write_tensor_product)(p, c);
    snprintf(c->algorithm, sizeof c->algorithm, "%s", text_string(&p->algorithm));
    snprintf(c->schedule, sizeof c->schedule, "%s", text_string(&p->schedule));
    write_values(p, c);
}
