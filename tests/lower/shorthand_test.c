// Reductions inside expressions, defs, tables, old state and interior mirrors give the right
// numbers, and their mistakes are named.

#include "base/arena.h"
#include "support/harness.h"
#include "support/known_answers.h"
#include "support/suite.h"

#define VECTOR "input a: f32[N]\n"
#define INTEGERS "input a: i32[N]\n"

static const KnownAnswer answers[] = {
    // Softmax. Its two maxima are one Func.
    {VECTOR "def e(j) = exp(a(j) - max(a(k) for k in 0..N))\n"
            "out(j) = e(j) / sum(e(j) for j in 0..N)\noutput out[N]",
     .buffers = "a: 1000 1000 -1000 1000 1000; out: 0.25 0.25 0 0.25 0.25",
     .schedules = {"out_max.update(0).vectorize(k, 4)\nout_sum.update(0).vectorize(j, 4)",
                   "out_max.online(k, b, 2, G)", AUTOMATIC},
     .tolerance = 1e-6},
    {INTEGERS "out(x) = product(a(k) for k in 0..x) + 10 * min(a(k) for k in x..N if a(k) > 0)\n"
              "output out[N]",
     .buffers = "a: 3 -2 4 5; out: 31 43 34 26",
     .schedules = {"out_product.inline()\nout_min.compute_at(out, x)", AUTOMATIC}},
    // Empty ones give their identities.
    {"input a: u8[N]\nout(x) = select(x == 0, min(a(k) for k in 0..x), max(a(k) for k in 0..0) + "
     "product(a(k) for k in 1..x))\noutput out[2]",
     .buffers = "a: 7 9; out: 255 1"},
    {VECTOR "out(x) = max(a(k) for k in 0..x)\noutput out[N]",
     .buffers = "a: -5 -7 2; out: -inf -5 -5", .schedules = {"out.update(0).unroll(k, 2)"}},
    {INTEGERS
     "out(x) = i32(max(a(k) > 4 for k in 0..x + 1)) + 2 * i32(min(a(k) > 0 for k in 0..x))\n"
     "output out[N]",
     .buffers = "a: 1 0 5; out: 2 2 1"},
    // Nested, with the inner range over the outer variable.
    {INTEGERS "out() = 1 + sum(a(j) * sum(a(k) for k in 0..j) for j in 0..N)\noutput out[]",
     .buffers = "a: 1 2 3; out: 12", .schedules = {"out_sum.compute_at(out_sum2, j)", AUTOMATIC}},
    // In an update's value, index, range and condition.
    {INTEGERS "out(x) = 0\n"
              "out(clamp(sum(a(k) for k in 0..r), 0, 3)) += max(a(k) for k in r..N) "
              "for r in 0..clamp(min(a(k) + 2 for k in 0..N), 0, N) if sum(1 for k in 0..r) != 1\n"
              "output out[4]",
     .buffers = "a: 1 2 7 3; out: 7 0 0 7"},
    // One Func serves two sets of variables.
    {"input a: i32[N, N]\nout(i, j) = sum(a(i, k) for k in 0..N) - sum(a(j, r) for r in 0..N)\n"
     "output out[N, N]",
     .buffers = "a 2x2: 1 2 10 20; out 2x2: 0 -27 27 0",
     .schedules = {"out_sum.update(0).unroll(k, 2)"}},
    {"input a: f64[N, N]\nrecurrence out(i in 0..N, j in 0..i + 1): f64 else 0.0\n"
     "def rest(i, j) = a(i, j) - sum(out(i, k) * out(j, k) for k in 0..j)\n"
     "out(i, j) = select(j < i, rest(i, j) / out(j, j), sqrt(rest(i, j)))\noutput out[N, N]",
     .buffers = "a 3x3: 4 12 -16 12 37 -43 -16 -43 98; out 3x3: 2 0 0 6 1 0 -8 5 3",
     .schedules = {AUTOMATIC}},

    // A def's variable does not capture its argument's.
    {INTEGERS "def total(v) = sum(v * a(k) for k in 0..N)\n"
              "out(k) = total(i32(k))\noutput out[N]",
     .buffers = "a: 1 2 3; out: 0 6 12"},
    {INTEGERS "def dot(u, v) = sum(u(k) * v(k) for k in 0..N)\ndef apply(f, v) = f(v)\n"
              "def odd(k) = i32(2 * k + 1)\nout() = apply(abs, -dot(a, odd))\noutput out[]",
     .buffers = "a: 1 2 3; out: 22"},

    {"input a: u16[N]\ntable taps: u16[5] = {1, 4, 6, 4, 1}\n"
     "out(x) = sum(taps(r) * a(x + r) for r in 0..5)\noutput out[N - 4]",
     .buffers = "a: 0 0 0 0 1 0 0 2; out: 1 4 6 6",
     .schedules = {"out.update(0).unroll(r).vectorize(x, 4)", "out.update(0).vectorize(r, 4)",
                   "taps.compute_root()", AUTOMATIC}},
    {"input a: u8[N]\ntable m: f32[2, 2] = {{0.5, -1}, {1.0 / 4, inf}}\n"
     "out(x) = m(a(x) & 1, x % 2)\noutput out[N]",
     .buffers = "a: 0 0 1 1 3; out: 0.5 -1 0.25 inf 0.25", .schedules = {"out.vectorize(x, 4)"}},
    // The values of a table bound an index, and a condition guards a read of one.
    {INTEGERS "table order: i64[3] = {2, 0, 1}\nout(x) = select(x < 3, a(order(x)), -1)\n"
              "output out[5]",
     .buffers = "a: 10 20 30; out: 30 10 20 -1 -1",
     .schedules = {"out.vectorize(x, 8)", AUTOMATIC}},
    {"input a: u8[N]\ntable t: f16[3] = {0.5, 2, -4}\nout(x) = t(a(x) % 3) + t(1)\noutput out[N]",
     .buffers = "a: 0 1 5; out: 2.5 4 -2", .schedules = {"out.gpu_tile(x, i, 32)", AUTOMATIC},
     .target = "cuda"},
    {INTEGERS "table t: i32[2] = {1, 2}\nout(x) = t(x) + a(x)\noutput out[N]",
     .buffers = "a: 0 0 0; out: 0*3",
     .failure =
         "dimension 0 of the table 't' is from 0 to 1\n  note: this run needs it from 0 to 2"},

    {INTEGERS "state w: i32[N]\ng(i) = sum(old(w(k)) for k in 0..N if k != i)\n"
              "w(i) = w(i) - g(i) * a(i)\nout(i) = 100 * old(w(i)) + w(i)\noutput out[N]",
     .buffers = "a: 1 1 0; w: 1 2 3; out: 96 198 303",
     .schedules = {"g.inline()", "g.compute_at(w, i)\nw_old.vectorize(d0, 4)", AUTOMATIC}},
    {"state w: i32[N]\nw(i) = old(w(N - 1 - i))\nout(i) = w(i)\noutput out[N]",
     .buffers = "w: 1 2 3 4 5; out: 5 4 3 2 1",
     .schedules = {"w.update(0).vectorize(i, 2).parallel(i)", AUTOMATIC}},
    {"state w: i32[N]\ng(i) = old(w((i + 1) % N))\nw(i) = g(i)\nout(i) = w(i)\noutput out[N]",
     .buffers = "w: 1 2 3; out: 2 3 1", .schedules = {"g.compute_root()", "g.compute_at(w, i)"}},

    {INTEGERS "p = pad_mirror_interior(a, N)\nout(x) = p(x - 5)\noutput out[13]",
     .buffers = "a: 1 2 3; out: 2 1 2 3 2 1 2 3 2 1 2 3 2", .schedules = {"out.vectorize(x, 4)"}},
    {INTEGERS "p = pad_mirror_interior(a, N)\nout(x) = p(x - 2)\noutput out[5]",
     .buffers = "a: 7; out: 7*5"},

    // Literals alone take the float type that they meet, and otherwise are i32.
    {"input a: f64[N]\nlet D = 2\nout(x) = a(x) * rsqrt(D)\noutput out[N]",
     .buffers = "a: 2; out: 1.4142135623730951", .tolerance = 1e-15},
    {"input a: u8[N]\nout(x) = a(x) + mul_high(200, 100) + clz(1)\noutput out[N]",
     .buffers = "a: 2; out: 33"},

    // The new words are not reserved.
    {INTEGERS "def(x) = a(x)\ntable(x) = def(x)\nconst(x) = table(x)\nold(x) = const(x)\n"
              "product(x) = old(x)\npad_mirror_interior(x) = product(x)\n"
              "out(x) = pad_mirror_interior(x) + product(product(k) for k in 0..N)\noutput out[N]",
     .buffers = "a: 2 3; out: 8 9"},
};

START_TEST(the_answer_is_right)
{
    ck_assert_str_eq(describe_mistake(&answers[_i]), "");
}
END_TEST

#define DESCENT \
    "state w: f32[N]\ng(i) = sum(old(w(k)) for k in 0..N if k != i)\nw(i) = w(i) - g(i)\n"

static bool copies_the_state(const char *algorithm, const char *schedule) {
    const char *loops = describe_loops(&(Trial){algorithm, .schedule = schedule}, "loops");
    ck_assert_msg(strstr(loops, "for "), "%s", loops);
    return strstr(loops, "w_old");
}

START_TEST(old_copies_only_what_is_read_after_the_update_begins)
{
    ck_assert(!copies_the_state(DESCENT, ""));
    ck_assert(copies_the_state(DESCENT, "g.compute_at(w, i)"));
    ck_assert(copies_the_state(DESCENT, "w_old.compute_root()"));
    ck_assert(copies_the_state(DESCENT "f(i) = w(i) - old(w(i))\noutput f[N]", ""));
}
END_TEST

// A mistake, and a part of its message.
static const char *const mistakes[][2] = {
    {"table t: u8[2] = {1, 2, 3}", "these braces hold 3, but dimension 0 of 't' is 2"},
    {"table t: u8[2] = {1, 300}", "300 does not fit in u8"},
    {VECTOR "table t: u8[N] = {1}", "an extent of a table must be made of plain numbers"},
    {"table t: u8[1] = {1}\nt(0) = 2", "cannot assign to the table 't'"},
    {"def g(v) = g(v)", "unknown Func or buffer 'g'"},
    {"def g(v) = v + x\nf(x) = g(1)", "unknown name 'x'"},
    {"def g(h) = h(h)\nf(x) = g(g)", "expand to more than 1000000 operations, or too deeply"},
    {VECTOR "def g(v) = v + i8(1)\nf(x) = g(a(x))", "this is in the use of 'g' at test.algo:3"},
    {"f(x) = 0\nf(x) += sum(f(k) for k in 0..2)",
     "this sum reads 'f', which its statement changes"},
    {"f(x) = 1 + sum(k for k in 0..x)\nf_sum(x) = f(x)\noutput f_sum[2]",
     "two things in the pipeline are named 'f_sum'"},
    {VECTOR "f(x) = old(a(x))", "old takes a read of a state, and 'a(x)' is none"},
    {VECTOR "f(x) = random(a(x))", "an argument of random must be an integer"},
    {INTEGERS "f(x) = lerp(a(x), 1, 2)", "'lerp' does not take i32"},
    {VECTOR "f(x) = lerp(a(x), 1, 0.5)\nlerp(x) = f(x)\noutput lerp[N]",
     "the pipeline uses the built-in lerp, and has a Func of that name"},
};

START_TEST(a_mistake_is_named)
{
    const char *message = describe_refusal(&(Trial){.algorithm = mistakes[_i][0]});
    ck_assert_msg(strstr(message, mistakes[_i][1]), "%s", message);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_mistake_is_named, 0, COUNT(mistakes));
    tcase_add_test(tests, old_copies_only_what_is_read_after_the_update_begins);
    tcase_add_loop_test(tests, the_answer_is_right, 0, COUNT(answers));
}
