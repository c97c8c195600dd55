#include "fuzz/pixel_kernels.h"

enum { RUNS = 3, DEEPEST = 3 };

typedef struct Kernel {
    Arena *arena;
    Dice *dice;
    const char *type;    // of the arithmetic
    const char *channel; // as an index
} Kernel;

static const char *const narrow_types[] = {"u8", "u8", "u8", "i8", "u16", "i16", "i16"};
static const char *const all_types[] = {"u8",  "i8",  "u16", "i16", "u32",
                                        "i32", "i32", "i32", "i64", "u64"};

// In a pattern, A and B are each one random value, C is a random constant, K is a count of bits, H
// is half of 1 << K, T is the arithmetic's type, and S is a narrow one.
static const char *const operations[] = {
    "(A + B)",
    "(A - B)",
    "(A * B)",
    "(A * C)",
    "(A * C + B * C)",
    "(A * B + B * C + A * C + C)",
    "((A + B + 1) >> 1)",
    "((A + (B + 1)) / 2)",
    "((A + B) >> 1)",
    "((A + H) >> K)",
    "((A * B) >> K)",
    "((A * C) >> K)",
    "((A * C + H) >> K)",
    "((A * B + H) >> K)",
    "(A << K)",
    "(A >> T(p))",
    "T(sat_S(A + B))",
    "T(sat_S(A - B))",
    "T(sat_S(A))",
    "T(S(A))",
    "min(A + B, C)",
    "max(A - B, 0)",
    "clamp(A + B, 3, 100)",
    "min(A, T(p))",
    "max(T(M), A)",
    "abs(A - B)",
    "T(absd(A, B))",
    "rounding_halving_add(A, B)",
    "T(halving_add(S(A), S(B)))",
    "select(A < B, A + 1, B)",
    "select(A == C || B <= T(p), B, C)",
    "T(A > B)",
    "(A / B)",
    "(A % B)",
    "(A / T(p))",
    "(A % T(S(p)))",
    "(A / C)",
    "(A & C)",
    "(A ^ ~B)",
    "(-A | B)",
    "T(levels(clamp(i64(A), 0, last)))",
    "T(levels(clamp(i32(u8(A)), 0, last)))",
    "T(curve(i32(A) & 15))",
    "T(sat_S(round(f32(A) * 0.7)))",
};

static const char *write_place(const Kernel *kernel, const char *variable) {
    static const char *const places[] = {"i32(floor(f32(%s) * s))", "(%s + i64(a(y, x) & 1))",
                                         "i32(b(y, x) >> 3)", "i64(floor(f32(%s) * 0.5 + s))",
                                         "(i32(%s) + p)"};
    const char *place = PICK(kernel->dice, places), *gap = strchr(place, '%');
    return gap ? format(kernel->arena, "%.*s%s%s", (int)(gap - place), place, variable, gap + 2)
               : place;
}

// Two taps beside one another, and perhaps two more below.
static const char *write_gather(const Kernel *kernel) {
    Dice *dice = kernel->dice;
    const char *column = write_place(kernel, "x"), *row = write_place(kernel, "y");
    if (chance(dice, 40)) // as in a resize, whose lanes may be near
        column = format(kernel->arena, "i32(floor(f32(x) * %.1f - s))", 0.3 * (1 + roll(dice, 12)));
    bool is_padded = chance(dice, 60);
    Text text = {.arena = kernel->arena};
    for (int tap = 0, taps = 1 + roll(dice, 4); tap < taps; tap++)
        text_add(&text,
                 is_padded ? "%s%s(edged(%s + %d, %s + %d, %s))"
                           : "%s%s(photo(clamp(%s + %d, 0, H - 1), clamp(%s - %d, 0, W - 1), %s))",
                 tap ? " + 3 * " : "(", kernel->type, row, tap / 2, column, tap % 2,
                 chance(dice, 80) ? kernel->channel : "0");
    text_add(&text, ")");
    return text_string(&text);
}

static const char *write_leaf(const Kernel *kernel) {
    static const char *const reads[] = {"a(y, x)",         "a(y, x)",     "b(y, x)",
                                        "b(y, x)",         "a(y, x + 1)", "b(y, 2 * x)",
                                        "a(y, 3 * x + 1)", "b(y, x / 2)"};
    if (chance(kernel->dice, 12))
        return write_gather(kernel);
    return format(kernel->arena, "%s(%s)", kernel->type, PICK(kernel->dice, reads));
}

static const char *write_value(const Kernel *kernel, int depth) {
    static const int constants[] = {1,    2,    3,     7,     9,     77, 127,  128,   255,
                                    1000, 9798, 16384, 32767, 65535, -1, -300, -32768};
    static const int counts[] = {1, 2, 4, 7, 8, 14, 15, 15, 16, 16, 17};
    Dice *dice = kernel->dice;
    if (depth == 0 || (depth < DEEPEST && chance(dice, 35)))
        return write_leaf(kernel);
    const char *a = write_value(kernel, depth - 1), *b = write_value(kernel, depth - 1);
    const char *narrow = PICK(dice, narrow_types);
    int count = PICK(dice, counts);
    Text text = {.arena = kernel->arena};
    for (const char *at = PICK(dice, operations); *at; at++) {
        if (strchr("CKH", *at)) {
            int value = *at == 'C' ? PICK(dice, constants) : *at == 'K' ? count : 1 << (count - 1);
            text_add(&text, "%s(i32(%d))", kernel->type, value);
        } else if (strchr("ABTS", *at)) {
            text_add(&text, "%s",
                     *at == 'A'   ? a
                     : *at == 'B' ? b
                     : *at == 'T' ? kernel->type
                                  : narrow);
        } else {
            text_add(&text, "%c", *at);
        }
    }
    return text_string(&text);
}

static void declare_inputs(const Kernel *kernel, Text *text, int channels) {
    static const char *const pixel_types[] = {"u8", "u8", "i16", "u16", "i32", "i64"};
    static const int lengths[] = {3, 16, 20, 64, 100, 256};
    Dice *dice = kernel->dice;
    const char *first = PICK(dice, narrow_types);
    const char *second = chance(dice, 70) ? first : PICK(dice, all_types);
    text_add(text,
             "size N\nsize M\nparam p: i32\nparam s: f32\ninput a: %s[N, _]\ninput b: %s[N, _]\n",
             first, second);
    text_add(text, "input photo: %s[H, W, %d]\nrequire H > 0 && W > 0\n", PICK(dice, pixel_types),
             channels);
    int length = PICK(dice, lengths);
    text_add(text, "edged = pad_edge(photo, H, W, _)\ninput levels: %s[%d]\nlet last = %d\n",
             PICK(dice, pixel_types), length, length - 1);
    text_add(text, "table curve: %s[16] = {", PICK(dice, pixel_types));
    for (int i = 0; i < 16; i++)
        text_add(text, "%s%d", i ? ", " : "", roll(dice, 256));
    text_add(text, "}\n");
}

static void write_scan(const Kernel *kernel, Text *text) {
    static const char *const steps[] = {
        "f(y, x - 1) + term(y, x)",     "term(y, x) - f(y - 1, x - 1) + f(y - 1, x) + f(y, x - 1)",
        "f(y, x - 1) - term(y, x)",     "max(f(y, x - 1), term(y, x))",
        "min(term(y, x), f(y, x - 1))", "f(y, x - 1) ^ term(y, x)",
        "term(y, x) - f(y, x - 1)",     "f(y, x - 1) + f(y, x - 3) + term(y, x)",
        "f(y, x - 1) + f(y, x - 16)",   "f(y, x - 1) + (f(y, x - 1) & term(y, x))"};
    text_add(text, "term(y, x) = %s\n", write_value(kernel, roll(kernel->dice, 2)));
    text_add(text, "recurrence f(y in 0..N, x in 0..M): %s else 7\nf(y, x) = %s\noutput f[N, M]\n",
             kernel->type, PICK(kernel->dice, steps));
}

void write_pixel_kernel(Arena *arena, Dice *dice, Case *c) {
    static const int widths[] = {4, 8, 12, 16, 16, 32, 32, 64, 64, 64};
    static const char *const parameters[] = {"0",  "1",   "2",     "-1",         "7",
                                             "-5", "200", "70000", "2147483647", "-2147483648"};
    static const char *const scales[] = {"0", "0.5", "1", "0.1", "-0.2", "3", "1e10"};
    int channels = 1 + roll(dice, 4), width = PICK(dice, widths), shape = roll(dice, 100);
    Kernel kernel = {arena, dice, PICK(dice, all_types), shape < 30 ? "c" : "0"};
    Text algorithm = {.arena = arena}, values = {.arena = arena};
    declare_inputs(&kernel, &algorithm, channels);
    const char *result = chance(dice, 50) ? PICK(dice, narrow_types) : kernel.type, *schedule = "";
    if (shape < 30) {
        text_add(&algorithm, "f(y, x, c) = %s(%s)\noutput f[N, M, %d]\n", result,
                 write_value(&kernel, DEEPEST - 1), channels);
        schedule = format(
            arena, "f.split(x, x, xi, %d)\nf.reorder(c, xi).unroll(c)\nf.vectorize(xi)\n", width);
    } else if (shape < 42) {
        write_scan(&kernel, &algorithm);
    } else {
        text_add(&algorithm, "f(y, x) = %s(%s)\noutput f[N, M]\n", result,
                 write_value(&kernel, DEEPEST));
        schedule = format(
            arena, shape < 52 ? "f.fuse(y, x, t)\nf.vectorize(t, %d)\n" : "f.vectorize(x, %d)\n",
            width);
    }
    for (int run = 0; run < RUNS; run++) {
        int rows = 1 + roll(dice, 3), columns = roll(dice, 3 * width + 20);
        text_add(&values, "%sN=%d M=%d H=%d", run ? "; " : "", rows, columns, 1 + roll(dice, 6));
        text_add(&values, " W=%d", 1 + roll(dice, 2 * columns + 2));
        text_add(&values, " p=%s", PICK(dice, parameters));
        text_add(&values, " s=%s", PICK(dice, scales));
    }
    snprintf(c->algorithm, sizeof c->algorithm, "%s", text_string(&algorithm));
    snprintf(c->schedule, sizeof c->schedule, "%s", schedule);
    snprintf(c->values, sizeof c->values, "%s", text_string(&values));
}
