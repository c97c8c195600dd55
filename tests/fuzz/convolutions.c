#include "fuzz/convolutions.h"

#include <string.h>

enum { RUNS = 3 };

typedef struct Layer {
    Dice *dice;
    const char *pixel, *weight, *sum; // types
    int channels, filters;
} Layer;

static void write_source(const Layer *layer, Text *text) {
    static const char *const sources[] = {
        "pad_constant(a, 3, M, N, _)", "pad_edge(a, M, N, _)", "pad_wrap(a, M, N, _)",
        "select(y >= 0 && y < M && x >= 0 && x < N, a(y, x, k), 1)"};
    text_add(text, "input a: %s[M, N, %d]\n%sinput w: %s[%d, %d, 3, 3]\nrequire M > 0 && N > 0\n",
             layer->pixel, layer->channels, chance(layer->dice, 70) ? "const " : "", layer->weight,
             layer->filters, layer->channels);
    if (chance(layer->dice, 40)) // the harness makes it just large enough
        text_add(text, "input p: %s[_, _, _]\n", layer->pixel);
    else
        text_add(text, "p(y, x, k) = %s\n", PICK(layer->dice, sources));
}

static void write_algorithm(const Layer *layer, Text *text) {
    static const char *const rows[] = {"y + j", "y + j", "y + j", "y - j", "2 * y + j"};
    static const char *const columns[] = {"x + i - 1", "x + i - 1", "x - i + 2", "x + i"};
    static const char *const boxes[] = {"M, N", "M, N", "1..M, -1..N", "5, 6", "1..4, 3..11"};
    static const char *const readers[] = {"f(y, x, o)", "max(f(y, x, o), 0)",
                                          "f(y, x, o) - f(y + 1, x - 1, o)"};
    Dice *dice = layer->dice;
    const char *type = layer->sum, *row = PICK(dice, rows), *column = PICK(dice, columns);
    write_source(layer, text);
    text_add(text, "f(y, x, o) = %s(%s)\n", type, chance(dice, 70) ? "0" : "o - x % 3 + 5");
    text_add(text, "f(y, x, o) += (%s(p(%s, %s, k))%s)", type, row, column,
             chance(dice, 25) ? " - 2" : "");
    int first = roll(dice, 2);
    text_add(text, " * %s(w(o, k, j + %d, i)) for k in 0..%d, j in %d..%d, i in 0..3\n", type,
             first, layer->channels, -first, 3 - first);
    text_add(text, "out(y, x, o) = %s\n", PICK(dice, readers));
    text_add(text, "output out[%s, %d]\n", PICK(dice, boxes), layer->filters);
}

// The sum `func` in tiles of dot products over the channels, or of plain vectors.
static void write_tiles(const Layer *layer, Text *text, const char *func, bool has_bytes) {
    Dice *dice = layer->dice;
    text_add(text, "%s.update(0).split(x, x, xu, 3, pad).split(o, o, ov, 8, pad)\n", func);
    int steps = has_bytes && chance(dice, 50) ? 4 : 2;
    text_add(text,
             "%s.update(0).split(k, k, kd, %d).reorder(j, i, o, y, x, k, xu, ov, kd).unroll(xu)\n",
             func, steps);
    if (strcmp(layer->sum, "i32") == 0 && layer->filters > 8 && layer->channels > 1)
        text_add(text, "%s.update(0).tensorize(dot%d, ov, kd)\n", func, steps);
    else
        text_add(text, "%s.update(0).reorder(kd, ov).vectorize(ov)\n", func);
}

// Any line may be refused.
static void write_schedule(const Layer *layer, Text *text) {
    Dice *dice = layer->dice;
    static const char *const taps[] = {"j, i", "j, i", "i, j", "i", "j"};
    static const char *const places[] = {"compute_root()", "compute_at(out, y)", "inline()",
                                         "compute_root().unroll(j).unroll(i)"};
    static const char *const outputs[] = {"vectorize(o, 8)", "vectorize(x, 8)",
                                          "split(y, y, yi, 3).parallel(y)"};
    text_add(text, "out.%s\n", PICK(dice, outputs));
    if (chance(dice, 25)) {
        if (chance(dice, 50))
            text_add(text, "w.cache_read(f, packed(o, k, j, i))\npacked.compute_root()\n");
        write_tiles(layer, text, "f", strlen(layer->pixel) == strlen("u8"));
        return;
    }
    text_add(text, "f.update(0).winograd(g, %s)\n", PICK(dice, taps));
    text_add(text, "g_tiles.%s\n", PICK(dice, places));
    if (chance(dice, 40))
        text_add(text, "g.compute_at(out, y)\n");
    text_add(text, "g_inputs.%s\n", PICK(dice, places));
    text_add(text,
             "g_weights.split_storage(o, o, lane, 8).reorder_storage(o, k, lane).compute_%s\n",
             chance(dice, 50) ? "ahead()" : "root()");
    if (chance(dice, 60))
        write_tiles(layer, text, "g", false);
}

void write_convolution(Arena *arena, Dice *dice, Case *c) {
    static const char *const types[][3] = {
        {"u8", "i8", "i32"},  {"u8", "i8", "i32"},   {"i8", "i8", "i32"},   {"u8", "u8", "u32"},
        {"i16", "i8", "i32"}, {"i16", "i16", "i64"}, {"f32", "f32", "f32"}, {"f64", "f64", "f64"}};
    static const int counts[] = {1, 3, 7, 16, 32, 33, 64};
    const char *const *kind = types[roll(dice, COUNT(types))];
    Layer layer = {dice, kind[0], kind[1], kind[2], .channels = PICK(dice, counts)};
    layer.filters = counts[roll(dice, COUNT(counts) - 1)];
    Text algorithm = {.arena = arena}, schedule = {.arena = arena}, values = {.arena = arena};
    write_algorithm(&layer, &algorithm);
    write_schedule(&layer, &schedule);
    for (int run = 0; run < RUNS; run++) {
        int rows = 1 + roll(dice, 5), columns = 1 + roll(dice, run ? 4 : 10);
        text_add(&values, "%sM=%d N=%d", run ? "; " : "", rows, columns);
    }
    c->is_repro = true;
    c->is_fast = *layer.sum == 'f'; // and its floats are small whole numbers
    snprintf(c->algorithm, sizeof c->algorithm, "%s", text_string(&algorithm));
    snprintf(c->schedule, sizeof c->schedule, "%s", text_string(&schedule));
    snprintf(c->values, sizeof c->values, "%s", text_string(&values));
}
