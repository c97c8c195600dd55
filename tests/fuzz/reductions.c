// Each formula is written once, and stands for both the algorithm and its reference:
//
//     $(e)      is e in the algorithm, and f64(e) in the reference
//     #name     is that Func in the algorithm, and its exact twin in the reference
//
// Some formulas cannot be regrouped safely. The compiler must refuse to, or get them right.

#include "fuzz/reductions.h"

// Half an ulp of f32, and the spacing of its subnormals.
#define ROUNDING "6e-8"
#define TINY "1.5e-45"
// A sum of magnitudes beyond this may overflow in some order, so nothing is promised.
#define LARGE "8e37"

typedef struct Writer {
    Arena *arena;
    Dice *dice;
    Text algorithm, reference;
    const char *range;
} Writer;

// One sum over the range.
typedef struct Sum {
    const char *name, *variables, *term;
    const char *allowance; // for the error of each term, in f64
    const char *excuse;    // a condition under which nothing is promised, or NULL
} Sum;

static const char *spelled(const Writer *w, const char *formula, bool is_exact) {
    Text text = {.arena = w->arena};
    for (const char *at = formula; *at; at++) {
        if (*at == '$')
            text_add(&text, "%s", is_exact ? "f64" : "");
        else if (*at == '#')
            text_add(&text, "%s", is_exact ? "exact_" : "");
        else
            text_add(&text, "%c", *at);
    }
    return text_string(&text);
}

static void write_output(Writer *w, const char *name, const char *variables) {
    const char *shape = strchr(variables, 'd') ? "M, K" : strchr(variables, 'x') ? "M, N" : "M";
    text_add(&w->algorithm, "out_%s(%s) = %s(%s)\noutput out_%s[%s]\n", name, variables, name,
             variables, name, shape);
    text_add(&w->reference, "exact_out_%s(%s) = exact_%s(%s)\noutput exact_out_%s[%s]\n", name,
             variables, name, variables, name, shape);
    text_add(&w->reference, "output slack_out_%s[%s]\n", name, shape);
}

static void write_sum(Writer *w, Sum sum, bool is_output) {
    const char *name = sum.name, *at = sum.variables, *exact = spelled(w, sum.term, true);
    text_add(&w->algorithm, "%s(%s) = sum(%s%s)\n", name, at, spelled(w, sum.term, false),
             w->range);
    text_add(&w->reference, "exact_%s(%s) = sum(%s%s)\n", name, at, exact, w->range);
    text_add(&w->reference, "size_%s(%s) = sum(abs(%s)%s)\n", name, at, exact, w->range);
    text_add(&w->reference, "allowed_%s(%s) = sum(f64(%s)%s)\n", name, at,
             spelled(w, sum.allowance, true), w->range);
    // Each addition and merge rounds, and so does an exponent of up to 104.
    text_add(&w->reference,
             "slack_out_%s(%s) = select(size_%s(%s) > " LARGE " || %s, -1, allowed_%s(%s) + "
             "size_%s(%s) * f64(4 * N + 500) * " ROUNDING ")\n",
             name, at, name, at, sum.excuse ? sum.excuse : "false", name, at, name, at);
    if (is_output)
        write_output(w, name, at);
}

// An output that needs no sum, and is within `ulps` of `exact`.
static void write_near(Writer *w, const char *name, const char *at, const char *exact,
                       const char *ulps) {
    text_add(&w->reference, "exact_%s(%s) = %s\n", name, at, exact);
    text_add(&w->reference,
             "slack_out_%s(%s) = (abs(exact_%s(%s)) * 2 * " ROUNDING " + " TINY ") * %s\n", name,
             at, name, at, ulps);
    write_output(w, name, at);
}

// With 0 for the variable d.
static const char *in_first_column(const Writer *w, const char *formula) {
    char *copy = COPY_ARRAY(w->arena, char, formula, strlen(formula) + 1);
    for (char *at = copy; (at = strstr(at, ", d)"));)
        at[2] = '0';
    return copy;
}

static void write_softmax(Writer *w) {
    static const char *const starts[] = {"inf", "inf", "inf", "inf", "3e38", "100.0", "0.0"};
    static const char *const exponents[] = {"%s",
                                            "%s",
                                            "%s",
                                            "%s",
                                            "(%s) * 0.25",
                                            "(%s) / 3",
                                            "(%s) * $(f32(p) * 0.5)",
                                            "%s + $(bias(y, x))"};
    static const char *const terms[] = {
        "#share(y, r) * $(v(r, d))",
        "#share(y, r) * $(v(r, d))",
        "#share(y, r) * $(v(r, d))",
        "#share(y, r) / #second(y) * $(v(r, d))",
        "#share(y, r) / #second(y) * $(v(r, d))",
        "select(keep(y, r), #share(y, r) * $(v(r, d)), 0.0)",
        "select(keep(y, r), #share(y, r) / #second(y), 0.0) * $(v(r, d))",
        "#share(y, r) * $(v(r, d)) * #share(y, r)",
        "#share(y, r) * $(v(r, d)) * 4",
        "#share(y, r) * $(v(r, d)) - #share(y, r) * $(c(y, r))",
        "#share(y, r) * $(v(r, d)) * $(c(y, r))",
        "#share(y, r) * $(v(r, d)) * #second(y)",
    };
    bool is_max = chance(w->dice, 85), is_guarded = chance(w->dice, 30);
    text_add(&w->algorithm, "first_f(y) = %s%s\n", is_max ? "-" : "", PICK(w->dice, starts));
    text_add(&w->algorithm, "first_f(y) %s= score(y, r)%s\n", is_max ? "max" : "min", w->range);
    const char *gap = is_max ? "$(score(y, x)) - $(first_f(y))" : "$(first_f(y)) - $(score(y, x))";
    const char *share =
        format(w->arena, "exp(%s)", filled(w->arena, PICK(w->dice, exponents), gap));
    share = is_guarded ? format(w->arena, "select(keep(y, x), %s, 0.0)", share) : share;
    text_add(&w->algorithm, "share(y, x) = %s\n", spelled(w, share, false));
    text_add(&w->reference, "exact_share(y, x) = %s\n", spelled(w, share, true));
    // With a negative factor, a weight can overflow even f64. The reference may then be NaN where
    // the true sum is 0.
    text_add(&w->reference,
             "overflows(y) = false\n"
             "overflows(y) max= exact_share(y, r) == inf && abs(score(y, r)) < inf%s\n",
             w->range);

    // A weight, or a term, may be scaled down by 8 N and so become subnormal; twice if it is
    // squared.
    const char *underflow = "f64(64 * N * N) * " TINY " * (1 + #share(y, r) * #share(y, r))";
    bool has_third = chance(w->dice, 80);
    write_sum(w, (Sum){"second", "y", "#share(y, r)", underflow, NULL},
              !has_third || chance(w->dice, 25));
    const char *term = PICK(w->dice, terms);
    const char *allowance = format(w->arena, "%s * (1 + abs($(v(r, d))))", underflow);
    if (strstr(term, "c(y, r)"))
        allowance = format(w->arena, "%s * (1 + abs($(c(y, r))))", allowance);
    if (strstr(term, "second"))
        allowance = format(w->arena, "%s * (#second(y) + 1 / #second(y))", allowance);
    if (strstr(term, " - ")) // the two products may cancel
        allowance =
            format(w->arena, "%s + #share(y, r) * abs($(c(y, r))) * f64(8 * N + 1000) * " ROUNDING,
                   allowance);
    if (has_third && chance(w->dice, 70))
        write_sum(w, (Sum){"third", "y, d", term, allowance, "overflows(y)"}, true);
    else if (has_third) // each weight serves one term
        write_sum(w,
                  (Sum){"third", "y", in_first_column(w, term), in_first_column(w, allowance),
                        "overflows(y)"},
                  true);
}

static void write_deviation(Writer *w) {
    static const char *const weights[] = {"", "", " / $(f32(N))", " * 0.125", " * $(f32(p))"};
    static const struct {
        const char *term, *centre;
    } means[] = {{"$(score(y, r))", "#first_f(y) / $(f32(N))"},
                 {"$(score(y, r))", "#first_f(y) * $(1 / f32(N))"},
                 {"$(score(y, r)) / $(f32(N))", "#first_f(y)"},
                 {"$(score(y, r)) * $(f32(p))", "#first_f(y)"}};
    int mean = roll(w->dice, COUNT(means));
    write_sum(w, (Sum){"first_f", "y", means[mean].term, TINY, NULL}, false);
    const char *gap = format(w->arena, "$(score(y, x)) - %s", means[mean].centre);
    text_add(&w->algorithm, "gap(y, x) = %s\n", spelled(w, gap, false));
    text_add(&w->reference, "exact_gap(y, x) = %s\n", spelled(w, gap, true));
    // Any mean, of a chunk or of all, is within `drift` of its exact value.
    text_add(&w->reference, "peak(y) = f64(0)\npeak(y) max= abs(f64(score(y, r)))%s\n", w->range);
    text_add(&w->reference,
             "drift(y) = (peak(y) + size_first_f(y) * %s) * f64(N + 8) * " ROUNDING "\n",
             mean == COUNT(means) - 1 ? "1" : "0");
    const char *weight = PICK(w->dice, weights);
    write_sum(
        w,
        (Sum){"second", "y", format(w->arena, "#gap(y, r) * #gap(y, r)%s", weight),
              format(w->arena, "abs(16 * drift(y) * (abs(#gap(y, r)) + drift(y))%s) + 16 * " TINY,
                     weight),
              "size_first_f(y) > " LARGE " || allowed_second(y) > " LARGE},
        true);
}

static void write_shares_of_a_sum(Writer *w) {
    static const char *const terms[] = {"#share(y, r) * #share(y, r)",
                                        "select(score(y, r) != 0, #share(y, r), 0.0)",
                                        "#share(y, r)"};
    write_sum(w, (Sum){"first_f", "y", "abs($(score(y, r)))", "0", NULL}, false);
    const char *share = "abs($(score(y, x))) / #first_f(y)";
    text_add(&w->algorithm, "share(y, x) = %s\n", spelled(w, share, false));
    text_add(&w->reference, "exact_share(y, x) = %s\n", spelled(w, share, true));
    write_sum(w,
              (Sum){"second", "y", PICK(w->dice, terms), "4 * " TINY, "size_first_f(y) > " LARGE},
              true);
}

// Its terms are near the top of f16, and alternate in sign.
static void write_f16_sum(Writer *w) {
    text_add(&w->algorithm,
             "h(y, x) = f16(select(x %% 2 == 0, 40000, -40000) + clamp(score(y, x), -99, 99))\n");
    text_add(&w->algorithm, "f(y) = sum(h(y, r)%s)\n", w->range);
    text_add(&w->reference, "exact_f(y) = sum(f64(h(y, r))%s)\n", w->range);
    // A condition can leave terms of one sign, and then some part of the sum does overflow.
    text_add(&w->reference, "slack_out_f(y) = f64(%s)\n",
             strstr(w->range, " if ") ? "-1" : "select(N > 200, -1, 32 * N)");
    write_output(w, "f", "y");
}

// These have only the interpreter's own value to go by.
static void write_product_or_extreme(Writer *w) {
    static const char *const updates[] = {
        "1.0\nf(y) *=", "0.0\nf(y) *=", "1e-30\nf(y) *=", "-inf\nf(y) max=", "5.0\nf(y) min="};
    text_add(&w->algorithm, "f(y) = %s score(y, r)%s\n", PICK(w->dice, updates), w->range);
    write_near(w, "f", "y", "f64(f(y))", "f64(N)");
}

// The interpreter shares the math functions and the types of literals, so only this checks them.
static void write_pointwise(Writer *w) {
    static const char *const functions[] = {"exp", "log", "tanh", "erf",
                                            "sin", "sin", "cos",  "cos"};
    static const char *const choices[] = {"select(keep(y, x), $(1.0 / 3), $(0.1))",
                                          "max(select(x > 2, $(0.7), $(1e-50)), $(0.3))",
                                          "min($(1e60), select(keep(y, x), $(1e50), $(-0.2)))"};
    const char *function = PICK(w->dice, functions), *choice = PICK(w->dice, choices);
    text_add(&w->algorithm, "f(y, x) = %s(score(y, x))\n", function);
    write_near(w, "f", "y, x", format(w->arena, "%s(f64(score(y, x)))", function), "2");
    text_add(&w->algorithm, "g(y, x) = f64(c(y, x)) * %s\n", spelled(w, choice, false));
    write_near(w, "g", "y, x", format(w->arena, "f64(c(y, x)) * %s", spelled(w, choice, true)),
               "0");
}

RandomAlgorithm random_reductions(Arena *arena, Dice *dice) {
    static const char *const value_types[] = {"f32", "f32", "f32", "f16", "bf16"};
    static const char *const values[] = {"f32(b(x, d))", "f32(b(x, d))", "select(x < 2, 1, 2e38)",
                                         "clamp(f32(b(x, d)), -3, 3) * 1e38"};
    static const char *const scores[] = {"-bias(y, x)",
                                         "select(x == 1, 0.0, -30.0)",
                                         "clamp(a(y, x), -40, 40)",
                                         "a(y, x)",
                                         "a(y, x)",
                                         "a(y, x) * 0.1",
                                         "select(keep(y, x), a(y, x), -inf)",
                                         "select(keep(y, x), a(y, x) * 0.3, -1e9)",
                                         "a(y, x) * 0.125 + c(y, x)"};
    static const char *const ranges[] = {"0..N",
                                         "0..N",
                                         "0..N",
                                         "0..N",
                                         "reversed(0..N)",
                                         "y..N",
                                         "0..min(N, 9 * y)",
                                         "0..N if keep(y, r)"};
    Writer w = {arena, dice, {.arena = arena}, {.arena = arena}, NULL};
    w.range = format(arena, " for r in %s", PICK(dice, ranges));
    text_add(&w.algorithm,
             "input a: f32[M, N]\ninput b: %s[N, K]\ninput c: f32[M, N]\ninput keep: bool[M, N]\n"
             "param p: i64\nparam q: f32\nlet L = N / 2 + 1\nbias(y, x) = select(keep(y, x), 0.0, "
             "100.0)\n",
             PICK(dice, value_types));
    text_add(&w.algorithm, "v(x, d) = %s\n", PICK(dice, values));
    text_add(&w.algorithm, "score(y, x) = %s\n", PICK(dice, scores));
    int family = roll(dice, 100);
    if (family < 50)
        write_softmax(&w);
    else if (family < 68)
        write_deviation(&w);
    else if (family < 74)
        write_shares_of_a_sum(&w);
    else if (family < 80)
        write_sum(&w, (Sum){"f", "y, d", "$(score(y, r)) * $(v(r, d))", TINY, NULL}, true);
    else if (family < 83)
        write_f16_sum(&w);
    else if (family < 94)
        write_product_or_extreme(&w);
    else
        write_pointwise(&w);
    return (RandomAlgorithm){.text = text_string(&w.algorithm),
                             .reference = text_string(&w.reference)};
}
