// What each kind of statement means, and which runs are refused, in the interpreter and on the
// host.

#include "algo/outcome.h"

typedef struct Example {
    const char *algorithm, *given, *outcome;
} Example;

#define ROW "input a: i32[N]\n"
#define TENS "a[5] = 10 20 30 40 50"

static const Example results[] = {
    // Pure definitions, shapes and scalars
    {"f(y, x) = 10 * y + x\noutput f[2, 3]", NULL, "f: i64 0 1 2 10 11 12"},
    {"f(x) = x\noutput f[-2..1]", NULL, "f: i64 -2 -1 0"},
    {"input a: i32[H, W]\nf(x, y) = a(y, x)\noutput f[W, H]", "a[2, 3] = 1 2 3 4 5 6",
     "f: i32 1 4 2 5 3 6"},
    {"input a: i32[lo..hi]\nf() = {lo, hi, a(lo)}\noutput f[]", "a[-3..-1] = 7 8",
     "f.0: i64 -3; f.1: i64 -1; f.2: i32 7"},
    {"input a: i32[_]\nf(x) = a(x)\noutput f[_]", "a[3..7] = 1 2 3 4; f[4..6] = 0", "f: i32 2 3"},
    {ROW "input b: i32[N + 2]\nf(x) = a(x) + b(x + 2)\noutput f[N]", "a[2] = 1 2; b[4] = 0 0 10 20",
     "f: i32 11 22"},
    {"input s: f32[]\nparam p: f32\nparam on: bool\nf() = select(on, s() * p, 0)\noutput f[]",
     "s[] = 3; p = 0.5; on = 1", "f: f32 1.5"},
    {ROW "let half = N / 2\nf(x) = a(x + half)\nrequire N > 1\noutput f[half]", TENS,
     "f: i32 30 40"},
    {"let step = 2\nlet twice = 2 * step\nf(x) = x * twice\noutput f[N]", "step = 5; N = 3",
     "f: i64 0 10 20"},
    {ROW "f(x) = a(x)\ng(x) = f(x) + f(x + 1)\noutput f[2]\noutput g[N - 1]", TENS,
     "f: i32 10 20; g: i32 30 50 70 90"},
    {ROW "f(y, x) = a(x + 99)\noutput f[0, N]", TENS, "f: i32"},

    // Updates
    {ROW "s() = sum(a(k) for k in 0..N)\noutput s[]", TENS, "s: i32 150"},
    {ROW "s() = sum(u8(a(k)) * 3 for k in 0..N if k != 1)\noutput s[]", TENS, "s: u8 134"},
    {ROW "s() = 7\ns() += a(k) for k in 0..N\ns() += a(99) for k in 3..1\noutput s[]", "a[0] = 0",
     "s: i32 7"},
    {"s() = i64(0)\ns() = 10 * s() + r for r in reversed(1..4)\noutput s[]", NULL, "s: i64 321"},
    {"s() = i64(0)\ns() = 2 * s() + x + 3 * y for y in 0..2, x in 0..3\noutput s[]", NULL,
     "s: i64 57"},
    {ROW "f(i) = sum(a(j) for j in 0..i + 1)\noutput f[N]", TENS, "f: i32 10 30 60 100 150"},
    {"s() = sum(1 for r in 0..4, q in 0..r + 1)\noutput s[]", NULL, "s: i32 10"},
    {ROW "input ends: i32[M]\nf(i) = sum(a(k) for k in 0..clamp(ends(i), 0, N))\noutput f[M]",
     TENS "; ends[3] = 2 -1 99", "f: i32 30 0 150"},
    {ROW "f(i) = a(i)\nf(r) += f(r - 1) for r in 1..N\noutput f[N]", TENS,
     "f: i32 10 30 60 100 150"},
    {"f(x) = 1\nf(x) *= 2\nf(1) = 5\nf(x) += 1 if x > 0\noutput f[3]", NULL, "f: i32 2 6 3"},
    {"input a: u8[N]\nh(b) = 0\nh(a(k)) += 1 for k in 0..N\noutput h[3]", "a[5] = 2 0 2 255 2",
     "h: i32 1 0 3"},
    {"input a: i8[N]\ns() = i64(0)\ns() += a(k) for k in 0..N\noutput s[]", "a[3] = -128",
     "s: i64 -384"},
    {"f(x) = 1\ng(x) = f(x)\nf(x) += 1\noutput g[2]", NULL, "g: i32 2 2"},
    {"input v: f32[N]\nlo() = inf\nlo() min= v(k) for k in 0..N\n"
     "hi() = -inf\nhi() max= v(k) for k in 0..N\noutput lo[]\noutput hi[]",
     "v[5] = nan 2 -1 3 nan", "lo: f32 -1; hi: f32 3"},

    // Tuples
    {"f() = {0, 1}\nf() = {f()[1], f()[0] + f()[1]} for r in 0..10\noutput f[]", NULL,
     "f.0: i32 55; f.1: i32 89"},
    {"input v: f32[N]\nb() = {-inf, i64(-1)}\nb() argmax= {v(r), r} for r in 0..N\noutput b[]",
     "v[5] = nan 1 7 7 2", "b.0: f32 7; b.1: i64 2"},
    {ROW "b() = {99, i64(-1)}\nb() argmin= {a(r), r} for r in reversed(0..N)\noutput b[]",
     "a[4] = 1 5 1 3", "b.0: i32 1; b.1: i64 2"},
    {"f(x) = {x, 0.5}\ng(x) = f(x)\ng(x) += {1, 1}\noutput g[2]", NULL,
     "g.0: i64 1 2; g.1: f32 1.5 1.5"},

    // State
    {"state s: i32[N]\ns(x) += 1\ns(0) *= 10", "s[3] = 1 2 3", "s: i32 20 3 4"},
    {"state s: i32[_]\ns(x) += i32(x)", "s[-1..2] = 10", "s: i32 9 10 11"},
    {"param p: i64\ninput row: i32[D]\nstate s: i32[T, D]\ns(p, d) = row(d)\n"
     "f(d) = sum(s(t, d) for t in 0..p + 1)\noutput f[D]",
     "p = 1; row[2] = 10 20; s[3, 2] = 1 2 3 4 5 6", "s: i32 1 2 10 20 5 6; f: i32 11 22"},

    // Padding
    {ROW "p = pad_edge(a, 1..4)\noutput p[-1..6]", TENS, "p: i32 20 20 20 30 40 40 40"},
    {ROW "p = pad_mirror(a, N)\noutput p[-4..7]", "a[3] = 1 2 3", "p: i32 3 3 2 1 1 2 3 3 2 1 1"},
    {ROW "p = pad_wrap(a, N)\noutput p[-4..5]", "a[3] = 1 2 3", "p: i32 3 1 2 3 1 2 3 1 2"},
    {ROW "p(x) = pad_constant(a, -1, N)\noutput p[-1..4]", "a[3] = 1 2 3", "p: i32 -1 1 2 3 -1"},
    {"f(y, x) = 10 * y + x\np = pad_edge(f, _, 2)\noutput p[4..6, 3]", NULL,
     "p: i64 40 41 41 50 51 51"},

    // Indices
    {ROW "f(x) = a((x - 3) % 5)\noutput f[N]", TENS, "f: i32 30 40 50 10 20"},
    {"param p: i32\ng(x) = x\nf(x) = g((x - 2) / p)\noutput f[4]", "p = -1", "f: i64 2 1 0 -1"},
    {"input a: u8[N]\ng(x) = x\nf(x) = g(a(x) + 200)\noutput f[N]", "a[2] = 1 100",
     "f: i64 201 44"},
    {ROW "f(x) = {a(a(x) % N), a(a(x) & 3), a(clamp(a(x), 0, N - 1))}\noutput f[2]",
     "a[4] = -3 6 7 8", "f.0: i32 6 7; f.1: i32 6 7; f.2: i32 -3 8"},
    {ROW "f(x) = a(checked(a(x) / 10, 0, N - 1))\noutput f[4]", TENS, "f: i32 20 30 40 50"},
};

#define OUTSIDE_INPUT(indices)                                            \
    "refused: the run would go outside the input 'a'\n"                   \
    "  note: dimension 0 is 0..5, and the indices are from " indices "\n" \
    "  help: pass a larger buffer, ask for a smaller output, or extend the input with pad_edge"
#define OUTSIDE_STATE(indices)                                            \
    "refused: the run would go outside the state 's'\n"                   \
    "  note: dimension 0 is 0..3, and the indices are from " indices "\n" \
    "  help: pass a larger buffer, or keep the indices inside it"

static const Example refusals[] = {
    {ROW "input b: i32[N]\nf(x) = a(x) + b(x)\noutput f[N]", TENS "; b[4] = 0",
     "refused: dimension 0 of the input 'b' is 0..4, but its shape says N, which is 0..5"},
    {ROW "input b: i32[N + 2]\nf(x) = a(x) + b(x)\noutput f[N]", TENS "; b[5] = 0",
     "refused: dimension 0 of the input 'b' is 0..5, but its shape says N + 2, which is 0..7"},
    {ROW "f(x) = a(x)\noutput f[N]", "a[1..4] = 0; f[3] = 0",
     "refused: dimension 0 of the input 'a' is 1..4, but its shape says N, which is 0..4"},
    {ROW "f(x) = a(x)\noutput f[N]", "N = 4; " TENS,
     "refused: dimension 0 of the input 'a' is 0..5, but its shape says N, which is 0..4"},
    {ROW "f(x) = a(x)\nrequire N % 2 == 0\noutput f[N]", TENS,
     "refused: a.algo:3: the requirement 'N % 2 == 0' does not hold\n  note: N is 5"},
    {ROW "f(x) = a(x + 1)\noutput f[N]", TENS, OUTSIDE_INPUT("1 to 5")},
    {ROW "f(x) = select(x > 0, a(x - 2), 0)\noutput f[N]", TENS, OUTSIDE_INPUT("-1 to 2")},
    {ROW "f(x) = a(x - 1) > 0 && x > 0\noutput f[N]", TENS, OUTSIDE_INPUT("-1 to 3")},
    {ROW "s() = sum(a(k - 1) for k in 0..N if a(k) > 0)\noutput s[]", TENS,
     OUTSIDE_INPUT("-1 to 4")},
    {ROW "f(x) = a(a(x))\noutput f[N]", "a[2] = 0",
     "refused: the run would go outside the input 'a'\n"
     "  note: dimension 0 is 0..2, and the indices are from -2147483648 to 2147483647\n"
     "  help: an index that comes from data spans its type; bound it with clamp or checked"},
    {ROW "f(x) = a(checked(a(x) / 10, 0, N - 1))\noutput f[N]", TENS,
     "failed: a.algo:2: checked in 'f' failed: 5 is outside 0 to 4"},
    {ROW "param p: i64\nf(x) = a((x + 1) * p * p % N)\noutput f[N]", "p = 4294967296; " TENS,
     "refused: a.algo:3: index arithmetic in 'f' could overflow\n"
     "  note: with these arguments a coordinate may reach 2^60\n"
     "  help: bound what comes from data with clamp or checked"},
    {"param p: i64\nstate s: i32[N]\ns(p) = 1", "p = 3; s[3] = 0", OUTSIDE_STATE("3 to 3")},
    {"state s: i32[N]\nf(x) = s(x + 1)\noutput f[N]", "s[3] = 0", OUTSIDE_STATE("1 to 3")},
    {"let k = 1\nf() = u8(1) + k\noutput f[]", "k = 0.5",
     "not compiled: cannot set 'k' to 0.5: it is an integer"},
};

static const char *const targets[] = {"interp", "host"};

// Printing the algorithm and parsing it again must not change what it computes.
static void check_printed_form(Trial trial, const char *expected) {
    SchContext *context = sch_context_new();
    char *printed = sch_print_algorithm(
        sch_parse_algorithm(context, "a.algo", trial.algorithm, strlen(trial.algorithm)));
    ck_assert_ptr_nonnull(printed);
    trial.algorithm = printed;
    expect_outcome(trial, expected);
    sch_text_free(printed);
    sch_context_free(context);
}

START_TEST(a_statement_gives_the_right_values)
{
    Example example = results[_i];
    for (int i = 0; i < COUNT(targets); i++)
        expect_outcome((Trial){example.algorithm, NULL, targets[i], example.given},
                       example.outcome);
    check_printed_form((Trial){example.algorithm, NULL, "interp", example.given}, example.outcome);
}
END_TEST

START_TEST(a_bad_run_gets_the_same_message_on_every_target)
{
    Example example = refusals[_i];
    for (int i = 0; i < COUNT(targets); i++)
        expect_outcome((Trial){example.algorithm, NULL, targets[i], example.given},
                       example.outcome);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_statement_gives_the_right_values, 0, COUNT(results));
    tcase_add_loop_test(tests, a_bad_run_gets_the_same_message_on_every_target, 0, COUNT(refusals));
}
