// Gradients whose values are known, where central differences cannot tell: at ties and zeros, under
// masks, and in other types.

#include "base/arena.h"
#include "support/known_answers.h"
#include "support/suite.h"

#define BY_A(body) "input a: f32[N]\n" body "\nout = gradient(loss, a)\noutput out[N]"

static const KnownAnswer answers[] = {
    // Ties go to the first of a reduction, the second operand of max, and the value in a clamp.
    {BY_A("loss() = max(a(i) for i in 0..N)"), .buffers = "a: 1 3 3 2; out: 0 1 0 0", {AUTOMATIC}},
    {BY_A("loss() = sum(max(a(i), 0.0) + abs(a(i)) + 4 * clamp(a(i), 0.0, 1.0) for i in 0..N)"),
     .buffers = "a: -1 0 1 2; out: -1 4 6 2"},
    {BY_A("loss() = product(a(i) for i in 0..N)"), .buffers = "a: 2 0 5; out: 0 10 0"},
    {BY_A("loss() = product(a(i) for i in 0..N)"), .buffers = "a: 0 0 5; out: 0 0 0"},
    {BY_A("loss() = sum(pow(a(i), 0) + pow(0.0, a(i) + 1) + pow(a(i), 2) for i in 0..N)"),
     .buffers = "a: 0 3; out: 0 6"},
    {BY_A("loss() = sum(1 / (1 + exp(-a(i))) for i in 0..N)"),
     .buffers = "a: -200 0 200; out: 0 0.25 0"},
    {BY_A("loss() = sum(a(i) * stop_gradient(a(i) + 1) + round(a(i)) for i in 0..N)"),
     .buffers = "a: 2 5; out: 3 6"},
    {BY_A("loss() = 7.0"), .buffers = "a: 2 5; out: 0 0"},
    {BY_A("loss() = sum(a(i) for i in 0..N - 4)"), .buffers = "a: 2 5; out: 0 0"},

    {BY_A("loss() = atan2(a(0), a(1)) + atan2(a(2), a(3))"),
     .buffers = "a: 0x1p-90 0x1p-90 0x1p90 -0x1p90; out: 0x1p89 -0x1p89 -0x1p-91 -0x1p-91"},
    {BY_A("input id: i32[4]\np = pad_constant(a, 0.0, N)\nloss() = sum(p(id(i)) for i in 0..4)"),
     .buffers = "a: 1 1; id: -2000000000 1 2000000000 1; out: 0 2",
     {AUTOMATIC}},

    // Masks
    {BY_A("root(i) = sqrt(a(i))\ntwice(i) = 2 * root(i)\nloss() = sum(twice(i) for i in 0..N if "
          "a(i) > 0)"),
     .buffers = "a: -1 0 4; out: 0 0 0.5",
     {AUTOMATIC}},
    {BY_A("s(i) = select(i == 1, -inf, a(i))\ntop() = max(s(i) for i in 0..N)\n"
          "loss() = log(sum(exp(s(i) - top()) for i in 0..N)) + top()"),
     .buffers = "a: 3 9 3; out: 0.5 0 0.5"},
    {"input x: f32[M, N]\ninput is_known: bool[M]\ninput w: f32[N, K]\n"
     "y(i, j) = sum(x(i, n) * w(n, j) for n in 0..N)\n"
     "loss() = sum(y(i, j) for i in 0..M, j in 0..K if is_known(i))\nout = gradient(loss, "
     "w)\noutput out[N, K]",
     .buffers = "x 3x2: 1 2 nan inf 3 4; is_known: 1 0 1; w 2x1: 1 1; out 2x1: 4 6",
     {AUTOMATIC}},
    // The corners of the stencil's box are never read.
    {"input a: f32[3, 3]\nr(y, x) = sqrt(a(y, x))\nloss() = r(0, 1) + r(1, 0) + r(1, 2) + r(2, 1)\n"
     "out = gradient(loss, a)\noutput out[3, 3]",
     .buffers = "a 3x3: -1 1 -1 1 -1 1 -1 1 -1; out 3x3: 0 0.5 0 0.5 0 0.5 0 0.5 0"},

    // Second derivatives where the first is 0, under a mask and in a product
    {BY_A("miss(i) = a(i) * a(i) - 4\nfirst() = sum(miss(i) * miss(i) for i in 0..N if a(i) > 0)\n"
          "slope = gradient(first, a)\nloss() = sum(slope(i) for i in 0..N)"),
     .buffers = "a: 2 -2; out: 32 0"},
    {BY_A("all() = product(a(i) for i in 0..N)\nslope = gradient(all, a)\nloss() = slope(0)"),
     .buffers = "a: 0 0 5; out: 0 5 0"},

    // Sums of 16-bit floats are kept in f32. In f16, this one would stop at 2048.
    {"input a: f16[]\nloss() = sum(f32(a()) for i in 0..3000)\nout = gradient(loss, a)\noutput "
     "out[]",
     .buffers = "a: 1; out: 3000"},
    {"input a: f32[N]\ninput dy: f64[N]\ny(i) = f64(a(i)) * f64(bf16(a(i)))\nout = gradient(y, a, "
     "dy)\noutput out[N]",
     .buffers = "a: 2 3; dy: 1 10; out: 4 60"},

    // The points of y, without a buffer of weights
    {"input a: f32[N]\ny(i) = a(i) * a(i + 1)\none(i) = 1.0\nout = gradient(y, a, one)\noutput "
     "out[N]",
     .buffers = "a: 2 3 4; out: 3 6 3"},
    {"input a: f32[N]\ny(i) = a(i) * a(i)\ninput t: f32[2]\ndy(i) = y(i) - t(i)\nout = gradient(y, "
     "a, dy)\noutput out[N]",
     .buffers = "a: 2 3 4; t: 3 4; out: 4 30 0"},
    // By a Func, which is 0 wherever nothing reads it; by y itself; and by a tuple
    {"input a: f32[N]\nh(i) = a(i) + 1\nloss() = h(1) * h(2)\ndh = gradient(loss, h)\nout(i) = "
     "dh(i - 1)\noutput out[5]",
     .buffers = "a: 1 2 3; out: 0 0 4 3 0"},
    {"input a: f32[N]\ny(i) = 2 * a(i)\nout = gradient(y, y, a)\noutput out[3]",
     .buffers = "a: 4 5; out: 4 5 0"},
    {"input a: f32[N]\nt(i) = {a(i), i, a(i) + 1}\nloss() = t(0)[0] * t(1)[2]\nd = gradient(loss, "
     "t)\n"
     "out(i) = 10 * d(i)[0] + f32(d(i)[1]) + d(i)[2]\noutput out[N]",
     .buffers = "a: 4 5; out: 60 4"},

    // The words stay free.
    {"input a: f32[N]\ngradient(i) = a(i) * a(i)\nstop_gradient() = gradient(1)\nout = "
     "gradient(stop_gradient, a)\noutput out[N]",
     .buffers = "a: 4 5; out: 0 10"},
    {"input a: f32[N]\nh(i) = sin(a(i))\nh_adjoint(i) = 3.0\nloss() = h(0) * h(0) + h_adjoint(0) * "
     "a(1)\n"
     "out = gradient(loss, a)\noutput out[N]",
     .buffers = "a: 0 5; out: 0 3"},

    {"input table: f32[N]\ninput id: i32[2]\nloss() = sum(table(checked(id(i), 0, N - 1)) for i in "
     "0..2)\n"
     "out = gradient(loss, table)\noutput out[N]",
     .buffers = "table: 1 1; id: 1 2; out: 0 0", .failure = "checked"},
};

START_TEST(have_the_known_values)
{
    ck_assert_str_eq(describe_mistake(&answers[_i]), "");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, have_the_known_values, 0, COUNT(answers));
}
