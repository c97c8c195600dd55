#include "fuzz/windows.h"

enum { RUNS = 4 };

typedef struct Window {
    Arena *arena;
    Dice *dice;
    Text algorithm, schedule;
    const char *element, *type; // of the input, and of the reduction
    const char *row, *column;   // the indices of a tap
    bool is_float;
} Window;

// Defines p(y, x) at every point.
static void write_source(Window *window) {
    static const char *const sources[] = {
        "= pad_edge(a, M, N)",           "= pad_mirror(a, M, N)",
        "= pad_constant(a, 3, M, N)",    "= a(y % M, x % N)",
        "= a((y + M) % M, (x + N) % N)", "= a(clamp(y, 0, M - 1), (x + 1) % N)"};
    const char *type = window->element;
    text_add(&window->algorithm, "input a: %s[M, N]\ninput w: %s[3]\nrequire M > 0 && N > 0\n",
             type, type);
    if (chance(window->dice, 35)) // the harness makes it just large enough
        text_add(&window->algorithm, "input p: %s[_, _]\n", type);
    else
        text_add(&window->algorithm, "p(y, x) %s\n", PICK(window->dice, sources));
}

static const char *write_term(Window *window) {
    Arena *arena = window->arena;
    const char *type = window->type, *row = window->row, *column = window->column;
    const char *tap = format(arena, "%s(p(%s, %s))", type, row, column);
    switch (roll(window->dice, 8)) {
    case 0:
        return format(arena, "%s - %s(p(%s, %s + 1))", tap, type, row, column);
    case 1:
        return format(arena, "%s * %s(p(%s - 1, %s))", tap, type, row, column);
    case 2:
        return format(arena, "%s(j + 2) * %s * %s(i %% 3)", type, tap, type);
    case 3:
        return format(arena, "%s * %s(w(j %% 3))", tap, type);
    case 4:
        return format(arena, "select(%s < N, %s, %s(7))", column, tap, type);
    default:
        return tap;
    }
}

// The window's ranges move with the point, and may be clipped.
static void write_moving_ranges(Window *window) {
    static const char *const rows[] = {"y..y + 3", "max(y - 2, 0)..min(y + 2, M)",
                                       "reversed(y - 1..y + 2)", "y - M % 3..y + 1",
                                       "max(y, 4)..y + 2"};
    static const char *const columns[] = {"x - 1..x + 4",
                                          "max(x - 3, 0)..min(x + 4, N)",
                                          "2 * x..min(2 * x + 3, N)",
                                          "max(x - 40, 0)..x + 1",
                                          "0..min(x + 1, 5)",
                                          "0..min(x + 1, 3 * M)",
                                          "max(x - 9 * M, 0)..min(x + 2, N)"};
    static const char *const limits[] = {" if i > x - 3 && i <= x", " if abs(x - i) <= 2",
                                         " if i / 2 == x && p(j, i) > 1"};
    Dice *dice = window->dice;
    window->row = "j";
    window->column = "i";
    const char *term = write_term(window), *row = PICK(dice, rows), *column = PICK(dice, columns);
    const char *filter = chance(dice, 20) ? " if p(j, i) > 1" : "";
    if (chance(dice, 35)) {
        column = "0..N";
        filter = PICK(dice, limits);
    }
    text_add(&window->algorithm, "f(y, x) = %s(%s for j in %s, i in %s%s)\n",
             chance(dice, 70) ? "sum" : "max", term, row, column, filter);
    text_add(&window->schedule, "f.update(0).rebase(i)\n%s",
             chance(dice, 85) ? "f.update(0).rebase(j)\n" : "");
}

static void write_reduction(Window *window) {
    static const char *const rows[] = {"y + j", "y + j", "y - j", "y + 2 * j", "2 * y + j"};
    static const char *const columns[] = {"x + i",     "x + i",     "x + i",
                                          "x - i + 9", "x + 2 * i", "3 * x + i"};
    static const char *const operators[] = {"sum", "sum", "sum", "min", "max"};
    static const char *const ends[] = {"2", "3", "4", "4", "M % 4", "N % 7 - 2"};
    Dice *dice = window->dice;
    window->row = PICK(dice, rows);
    window->column = PICK(dice, columns);
    const char *term = write_term(window), *op = PICK(dice, operators), *end = PICK(dice, ends);
    int first = roll(dice, 3) - 2, taps = 2 + roll(dice, chance(dice, 25) ? 60 : 9);
    text_add(&window->algorithm, "f(y, x) = %s(%s for j in %d..%s, i in -2..%d", op, term,
             first / 2, end, taps - 2);
    if (chance(dice, 15))
        text_add(&window->algorithm, " if %s >= 0 && %s < N", window->row, window->column);
    else if (chance(dice, 10))
        text_add(&window->algorithm, " if j <= y && x != i");
    text_add(&window->algorithm, ")\n");
}

// Some steps in time, whose rows are long enough to have an aligned middle.
static void write_steps(Window *window) {
    static const char *const lefts[] = {"x - 1", "(x + N - 1) % N", "max(x - 2, 0)"};
    static const char *const orders[] = {"", "", ".align_storage(x, 16)", ".parallel(y)"};
    Dice *dice = window->dice;
    int border = roll(dice, 2);
    bool is_chequered = chance(dice, 30);
    text_add(
        &window->algorithm,
        "recurrence u(t in 0..3, y in 0..M, x in %d..N - %d): %s else f(y, x)\n"
        "u(t, y, x) = u(t - 1, y, %s) - u(t - 1, y - 1, x) + select(%s, u(t - 1, y, x + 1), 1)\n"
        "out(y, x) = u(2, y, x)\n",
        border, border, window->type, PICK(dice, lefts),
        is_chequered ? "(x + y + t) % 2 == 0" : "true");
    int lanes = 4 << roll(dice, 4);
    text_add(&window->schedule, "u.vectorize(x, %d)%s\n", lanes, PICK(dice, orders));
}

static void coarsen(Window *window, const char *func, char tap, int level) {
    static const char *const places[] = {
        "", ".expand()", ".expand().compute_root().vectorize(x, 8)", ".compute_at(out, y)"};
    const char *blocks = format(window->arena, "%s_blocks%d", func, level);
    text_add(&window->schedule, "%s.update(0).coarsen(%c, %d, %s)\n", func, tap,
             1 + roll(window->dice, 4), blocks);
    const char *place = PICK(window->dice, places);
    if (*place)
        text_add(&window->schedule, "%s%s%s\n", blocks, chance(window->dice, 30) ? "_rest" : "",
                 place);
}

// `taps` are the letters of the Func's reduction variables. Any line may be refused.
static void reshape(Window *window, const char *func, const char *taps) {
    Dice *dice = window->dice;
    if (*taps && chance(dice, 75)) {
        const char *inner = format(window->arena, "%s%c", func, *taps);
        text_add(&window->schedule, "%s.update(0).separate(%c, %s)\n", func, *taps, inner);
        reshape(window, inner, taps + 1);
    }
    for (int level = 0; *taps && chance(dice, 35); level++)
        coarsen(window, func, *taps, level);
    bool is_pure = !*taps || chance(dice, 50);
    if (is_pure && *taps)
        text_add(&window->schedule, "%s.expand()\n", func);
    if (!window->is_float && chance(dice, 60)) {
        text_add(&window->schedule, "%s.narrow(%s_n)\n", func, func);
        func = format(window->arena, "%s_n", func);
    }
    if (chance(dice, 25))
        return;
    static const char *const places[] = {"compute_root()", "compute_root()", "compute_root()",
                                         "store_root().compute_at(out, y)"};
    int lanes = 8 << roll(dice, 4);
    text_add(&window->schedule, "%s.vectorize(x, %d)\n", func, lanes);
    text_add(&window->schedule, "%s.%s\n", func, PICK(dice, places));
    if (!is_pure)
        text_add(&window->schedule, "%s.update(0).vectorize(x, %d)\n", func, lanes);
}

void write_windows(Arena *arena, Dice *dice, Case *c) {
    static const char *const types[][2] = {{"u8", "i32"},  {"u8", "i32"},  {"u8", "u8"},
                                           {"i8", "i32"},  {"u8", "u32"},  {"i16", "i64"},
                                           {"u16", "u16"}, {"f32", "f32"}, {"f64", "f64"}};
    int kind = roll(dice, COUNT(types));
    Window window = {arena,
                     dice,
                     .algorithm.arena = arena,
                     .schedule.arena = arena,
                     .element = types[kind][0],
                     .type = types[kind][1],
                     .is_float = *types[kind][0] == 'f'};
    write_source(&window);
    (chance(dice, 35) ? write_moving_ranges : write_reduction)(&window);
    reshape(&window, "f", chance(dice, 60) ? "ji" : "ij");
    if (chance(dice, 25))
        write_steps(&window);
    else
        text_add(&window.algorithm, "out(y, x) = f(y, x)\n");
    text_add(&window.algorithm, "output out[M, N]\n");
    text_add(&window.schedule, "out.vectorize(x, %d)\n", 8 << roll(dice, 4));

    Text values = {.arena = arena};
    for (int run = 0; run < RUNS; run++) {
        int rows = 1 + roll(dice, 6), columns = 1 + roll(dice, run ? 150 : 10);
        text_add(&values, "%sM=%d N=%d", run ? "; " : "", rows, columns);
    }
    c->is_repro = true; // and its floats are small whole numbers
    snprintf(c->algorithm, sizeof c->algorithm, "%s", text_string(&window.algorithm));
    snprintf(c->schedule, sizeof c->schedule, "%s", text_string(&window.schedule));
    snprintf(c->values, sizeof c->values, "%s", text_string(&values));
}
