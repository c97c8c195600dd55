// Gradients through each part of the language, against central differences.

#include "base/text.h"
#include "support/differences.h"
#include "support/harness.h"
#include "support/suite.h"

#include <stdio.h>

// The weights make each point of `f` count differently.
static const char frame[] = "input a: f64[N]\ninput b: f64[N + 2]\ninput m: f64[N, M]\n"
                            "input k: i32[N]\nparam p: f64\n"
                            "%s\n"
                            "loss() = sum(f(i) * sin(f64(3 * i + 1)) for i in 0..N)\n"
                            "output loss[]\n%s";
static const char gradients[] = "by_a = gradient(loss, a)\noutput by_a[N]\n"
                                "by_b = gradient(loss, b)\noutput by_b[N + 2]\n"
                                "by_m = gradient(loss, m)\noutput by_m[N, M]\n"
                                "by_p = gradient(loss, p)\noutput by_p[]\n";

// Each defines f(x).
static const char *const bodies[] = {
    // Operators and functions
    "f(x) = a(x) * b(x) - a(x) / (3 + b(x + 1)) + -p * a(x)",
    "f(x) = a(x) / 3 * 2 + fma(a(x), b(x), p) + lerp(a(x), b(x), p) + absd(a(x), p) + abs(b(x))",
    "u(x) = 0.1 + a(x) * a(x)\nf(x) = sqrt(u(x)) + rsqrt(u(x)) + log(u(x)) + log2(u(x)) + "
    "log1p(u(x))",
    "f(x) = exp(a(x)) + exp2(b(x)) + expm1(p) + erf(a(x) * b(x)) + tanh(a(x)) + sinh(p) * "
    "cosh(b(x))",
    "f(x) = sin(a(x)) * cos(b(x)) + tan(a(x) / 2) + asin(b(x) / 3) + acos(p / 3) + atan(a(x))",
    "f(x) = atan2(a(x), b(x)) + pow(a(x), 3) + pow(2, b(x)) + pow(3 + a(x), p) + pow(b(x), 2)",
    "f(x) = a(x) / (1 + exp(-900 * b(x))) + 1 / (exp(p) + 2)",
    "f(x) = min(a(x), b(x)) + max(a(x), p) + clamp(a(x), b(x), b(x + 1)) + clamp(p, -1, 1)",
    "f(x) = a(x) - floor(a(x)) * round(b(x)) + f64(i32(4 * a(x))) * b(x) + print(p if false)",
    "let q = 2 * p * p\nf(x) = q * a(x) * select(x % 2 == 0, 1, 3) / 7",
    // Conditions
    "f(x) = select(a(x) > 0, log(a(x)), b(x) * a(x))",
    "g(x) = sqrt(a(x)) * b(x)\nh(x) = g(x) * p\nf(x) = select(a(x) > 0, h(x), 0.0)",
    "g(x) = log(a(x))\nf(x) = max(g(x) * p, -1.0)",
    "f(x) = select(x < 2, a(x), b(x - 2)) + select(x != 1 && x + 3 < N, a(x + 3), 0.0)",
    "is_in(x) = 0 <= x && x < N\ng(x) = sin(a(x))\nf(x) = select(is_in(x - 2), g(x - 2), 0.0)",
    "g(x) = a(x) * a(x)\nf(x) = sum(g(x + r) * b(r) for r in 0..3 if x + r < N)",
    "w(x, j) = sqrt(m(x, j))\nf(x) = sum(w(x, j) * b(x) for j in 0..M if m(x, j) > 0)",
    // Indices
    "f(x) = a(N - 1 - x) * b(x + 2) + a(0) * m(x, M - 1) + a(x / 2) * b(x % 3)",
    "g(x) = sin(b(x))\nf(x) = sum(g(2 * (x / 2) + r) * a(x) for r in 0..3)",
    "let S = 2\ne = pad_constant(a, p, N)\nf(x) = sum(e(S * x + r - 3) * b(r) for r in 0..3)",
    "e = pad_constant(a, 0, N)\nf(x) = sum(e(x + 2 * r - 3) * e(3 * x - r) for r in 0..3)",
    "e = pad_constant(m, 0, N, M)\nf(x) = sum(e(2 * x + r - 1, j) * sin(b(r) * f64(j + 1)) for r "
    "in 0..3, j in 0..M)",
    "g(i) = sin(b(i % N))\nh(x, j) = sum(g(3 * x + r) * m(r % N, j) for r in 0..5)\nf(x) = "
    "sum(h(x, j) * h(x, 0) for j in 0..M)",
    "flat(i) = sin(m(i / M, i % M))\nf(x) = sum(flat(x * M + j) * flat(x) for j in 0..M)",
    "f(x) = m(x, min(x, M - 1)) * a(clamp(2 * x - 3, 0, N - 1)) + b(max(1 - x, 0) + max(x - 1, 0))",
    "g(i, j) = a(i) * b(j)\nf(x) = g(x, x) + g(x * x % N, x)",
    "g(x) = exp(a(x))\nf(x) = sum(g(j) * b(x - j) for j in 0..x + 1)",
    "s(i, j) = a(i) * b(max(i - j, 0))\nf(x) = sum(sin(s(j, x)) for j in x..min(x + 3, N))",
    // Reads that follow data
    "g(x) = a(x) * a(x)\nf(x) = g(clamp(k(x), 0, N - 1)) * m(x, k(x) % M)",
    "g(x) = sin(b(checked(k(x), 0, 7) % (N + 2)))\nf(x) = g(x) * g(x / 2) + select(x > 0, g(max(x "
    "- 1, 0)), 0.0)",
    "g(i) = sum(m(i / 4 % N, j) for j in 0..M)\nf(x) = g(i32(clamp(a(x), 0.0, 1.0) * 9.0 + 0.5))",
    "e = pad_edge(b, N + 2)\nat(x) = 3 * a(x)\ni(x) = i32(floor(at(x)))\nf(x) = lerp(e(i(x)), "
    "e(i(x) + 1), at(x) - floor(at(x)))",
    "g(x) = exp(a(x))\nf(x) = sum(g(j) * b(x) for j in 0..clamp(k(x), 0, N))",
    "e = pad_constant(m, p, N, M)\nat(x) = 3 * a(x)\ni(x) = i32(floor(at(x)))\nf(x) = lerp(e(i(x), "
    "k(x)), e(i(x) + 1, k(x) - 2), at(x) - floor(at(x)))",
    "g(x) = sin(p * f64(x))\nf(x) = select(k(x) < 1 || k(x) > N, 0.0, g(k(x) - 1)) + select(k(x) < "
    "3, g(k(x)), p)",
    "recurrence h(t in 0..N): f64 else p\nh(t) = sin(h(t - 1)) * a(t)\nf(x) = sin(h(k(x) - 1))",
    "recurrence h(t in 0..N): f64 else p\nz(t) = sin(h(t - 1))\nh(t) = z(t) * a(t)\nf(x) = z(k(x) "
    "- 1)",
    "g(x) = a(x)\ng(r) += g(r - 1) for r in 1..N\ne = pad_constant(g, 0, N)\nf(x) = sum(e(k(x) - "
    "r) * b(r) for r in 0..3)",
    "h(i) = f64(0)\nh(u8(k(j))) += a(j) * b(j) for j in 0..N\nf(x) = h(x) * h(x + 1)",
    // Padding
    "e = pad_edge(m, N, M)\nf(x) = sum(e(x + i, x + j) * b(i + 2) for i in -2..1, j in -1..2)",
    "g(x) = sin(a(x))\ne = pad_mirror(g, N)\nf(x) = e(3 * x - 9) * e(x - 1)",
    "e = pad_mirror_interior(m, N, M)\nf(x) = e(x - 4, 2 * x) * e(x + 1, -x)",
    "e = pad_wrap(b, 1..N + 1)\nf(x) = sum(e(x + r) * e(r) for r in -3..4)",
    // Reductions
    "f(x) = max(m(x, j) * a(x) for j in 0..M) + min(b(x + r) for r in 0..3)",
    "top() = max(a(i) for i in 0..N)\nf(x) = exp(a(x) - top()) / sum(exp(a(i) - top()) for i in "
    "0..N)",
    "f(x) = a(x)\nf(x) max= m(i, j) * b(x) for i in 0..x, j in 0..M",
    "f(x) = product(m(x, j) for j in 0..M) * product(b(j) for j in 0..x + 1)",
    "f(x) = a(x)\nf(k(j) % N) *= b(j) for j in 0..N",
    "t(x) = {a(x) * p, x, sin(b(x))}\nu(x) = t(x)\nf(x) = u(x)[0] * t(x)[2] * f64(t(x)[1])",
    "best(x) = {f64(-inf), f64(0)}\nbest(x) argmax= {m(x, j), m(x, j) * a(x)} for j in 0..M\nf(x) "
    "= best(x)[0] * best(x)[1]",
    // Other updates
    "f(x) = a(x)\nf(x) = sin(f(x)) * b(x)\nf(1) = f(0) * p\nf(x) *= f(x) if b(x) > 0\nf(x) = f(x) "
    "- m(x, j) for j in 0..M",
    "f(x) = a(x)\nf(k(j) % N) = b(j) for j in 0..N",
    "f(x) = a(x)\nf(r) += f(r - 1) for r in 1..N",
    "f(x) = a(x)\nf(r) = lerp(f(r), f(r - 1), p) for r in 1..N\nf(r) = tanh(f(r) * f(r + 1)) for r "
    "in reversed(0..N - 1)",
    "g(y, x) = m(y, x)\ng(y, M - 1 - r) += p * sin(g(y, M - r)) for r in 1..M\nf(x) = g(x, 0) * "
    "g(x, M - 1)",
    "g(y, x) = m(y, x)\ng(i, j) += g(i - 1, j) * g(i, j - 1) / 4 for i in 1..N, j in 1..M\nf(x) = "
    "g(x, M - 1)",
    "f(x) = a(x)\nf(x) = f(x) * b(x) / 2 + m(i, j) for i in 0..x, j in reversed(0..M)",
    // Recurrences
    "recurrence f(x in 0..N): f64 else p\nf(x) = tanh(f(x - 1) * a(x) + f(x - 2) + b(x))",
    "recurrence u(t in 1..M + 1, x in 1..N - 1): f64 else a(clamp(x, 0, N - 1))\n"
    "u(t, x) = p * sin(u(t - 1, x - 1)) + u(t - 1, x + 1) / 2\nf(x) = u(M, x)",
    "recurrence h(t in 0..M, i in 0..N): f64 else 0.0\nz(t, i) = sum(sin(a(i) + b(j)) * h(t - 1, "
    "j) for j in 0..N)\n"
    "h(t, i) = tanh(z(t, i) + m(i, t))\nf(x) = h(M - 1, x) + z(M, x)",
    "recurrence c(t in reversed(0..N)): {f64, i32, f64} else {1.0, 0, p}\nrecurrence d(t in "
    "reversed(0..N)): f64 else 0.0\n"
    "c(t) = {c(t + 1)[2] * a(t), c(t + 1)[1] + 1, sin(d(t + 1))}\nd(t) = c(t)[0] + b(t) * "
    "f64(c(t)[1])\nf(x) = d(x)",
    "A(i, j) = a(i) * a(j) + select(i == j, 1 + b(i) * b(i), 0.0)\nrecurrence L(i in 0..N, j in "
    "0..i + 1): f64 else 0.0\n"
    "r(i, j) = A(i, j) - sum(L(i, n) * L(j, n) for n in 0..j)\nL(i, j) = select(j < i, r(i, j) / "
    "L(j, j), sqrt(r(i, j)))\n"
    "f(x) = L(N - 1, x) + log(L(x, x))",
    "recurrence v(t in 0..M, i in 0..N): f64 else 0.0\nv(t, i) = m(i, t) + max(v(t - 1, j) + "
    "sin(a(i) * b(j)) for j in 0..N)\nf(x) = v(M - 1, x)",
    "recurrence f(x in 0..N): f64 else 1.0\nf(x) = a(x) * sin(f(min(k(x), x - 1)))",
    "g(x) = sin(a(x % N))\nrecurrence e(t in 0..1): f64 else g(t)\ne(t) = p\n"
    "recurrence h(t in 0..N): f64 else e(t)\nz(t) = h(t - 1) * h(t - 2)\nh(t) = sin(z(t))\nf(x) = "
    "h(x)",
    "recurrence v(t in 0..M, i in 0..N): f64 else 0.0\nbest(t) = {f64(-inf), i64(0)}\nbest(t) "
    "argmax= {v(t - 1, j) + a(j), j} for j in 0..N\nat(t) = clamp(best(t)[1], 0, N - 1)\nv(t, i) = "
    "m(i, t) + sin(v(t - 1, at(t))) * b(at(t))\nf(x) = v(M - 1, x)",
    // Gradients
    "e() = sum(sin(a(i) * b(i + 1)) * a(i / 2) * p for i in 0..N)\nf = gradient(e, a)",
    "g(x) = sum(max(m(x, j) * b(x), 0.0) * a(x) for j in 0..M)\nh(x) = g(x) * g(x)\nf = "
    "gradient(h, b, a)",
    "e() = product(a(i) for i in 0..N)\nf = gradient(e, a)",
    "recurrence h(t in 0..N): f64 else 0.0\nh(t) = tanh(h(t - 1) * p + a(t))\ne() = h(N - 1)\nf = "
    "gradient(e, a)",
    "g(x) = a(x) * b(x)\ne() = sum(exp(g(i)) * g(i / 2) for i in 0..N - 1)\nf = gradient(e, g)",
};

static const char *framed(const char *body) {
    static char algorithm[4000];
    snprintf(algorithm, sizeof algorithm, frame, body, gradients);
    return algorithm;
}

START_TEST(match_central_differences)
{
    const char *error = describe_gradient_error(framed(bodies[_i]), "N=7 M=4; N=3 M=5; N=2 M=1");
    ck_assert_msg(!*error, "%s\n%s", bodies[_i], error);
}
END_TEST

START_TEST(print_as_text_that_gives_the_same_gradients)
{
    SchContext *c = sch_context_new();
    const char *text = framed(bodies[_i]);
    char *printed = sch_print_algorithm(sch_parse_algorithm(c, "test.algo", text, strlen(text)));
    ck_assert_ptr_nonnull(printed);
    char *again =
        sch_print_algorithm(sch_parse_algorithm(c, "again.algo", printed, strlen(printed)));
    ck_assert_msg(again && strcmp(again, printed) == 0, "%s\n%s", bodies[_i],
                  again ? again : sch_context_error(c));
    sch_text_free(printed);
    sch_text_free(again);
    sch_context_free(c);
}
END_TEST

START_TEST(pass_through_state)
{
    ck_assert_str_eq(describe_gradient_error("state s: f64[N]\ninput a: f64[]\n"
                                             "s(1) = a() * old(s(0))\n"
                                             "loss() = sum(sin(s(i)) * old(s(i)) for i in 0..N)\n"
                                             "by_s = gradient(loss, s)\nby_a = gradient(loss, a)\n"
                                             "output loss[]\noutput by_s[N]\noutput by_a[]",
                                             "N=4"),
                     "");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, match_central_differences, 0, COUNT(bodies));
    tcase_add_loop_test(tests, print_as_text_that_gives_the_same_gradients, 0, COUNT(bodies));
    tcase_add_test(tests, pass_through_state);
}
