// A gradient's Funcs are those that a person would write, and there are no more of them.

#include "base/arena.h"
#include "support/suite.h"

#include <sched/sch.h>
#include <stdio.h>

typedef struct Form {
    const char *forward; // as it prints
    const char *request, *added;
} Form;

static const Form forms[] = {
    {"input A: f32[M, K]\ninput B: f32[K, N]\ninput dC: f32[M, N]\nC(i, j) = sum(A(i, k) * B(k, j) "
     "for k in 0..K)\n",
     "d = gradient(C, A, dC)\noutput d[M, K]",
     "d(d0, d1) = sum(dC(d0, j) * B(d1, j) for j in 0..N)\n"},
    // A convolution's gradient is a convolution, with or without a stride.
    {"input x: f32[N]\ninput w: f32[3]\ninput dy: f32[N - 2]\ny(i) = sum(x(i + r) * w(r) for r in "
     "0..3)\n",
     "d = gradient(y, x, dy)\noutput d[N]",
     "y_adjoint_padded(d0) = pad_constant(dy, 0.0, 0..N - 2)\n"
     "d(d0) = sum(y_adjoint_padded(d0 - r) * w(r) for r in 0..3)\n"},
    {"input dy: f32[N]\ninput x: f32[2 * N + 2]\ninput w: f32[4]\ny(i) = sum(x(2 * i + r) * w(r) "
     "for r in 0..4)\n",
     "d = gradient(y, x, dy)\noutput d[2 * N + 2]",
     "y_adjoint_padded(d0) = pad_constant(dy, 0.0, 0..N)\n"
     "d(d0) = sum(y_adjoint_padded(d0 / 2 - r) * w(d0 % 2 + 2 * r) for r in 0..2)\n"},
    {"input x: f32[N]\ninput dy: f32[2 * N]\ny(i) = x(i / 2)\n",
     "d = gradient(y, x, dy)\noutput d[N]", "d(d0) = sum(dy(2 * d0 + i) for i in 0..2)\n"},
    {"input dy: f32[H, D]\ninput x: f32[H * D]\ny(h, i) = x(h * D + i)\n",
     "d = gradient(y, x, dy)\noutput d[H * D]",
     "d(d0) = select(0 < D, dy(min(d0 / D, H - 1), d0 % D), 0.0)\n"},
    // A triangle is transposed.
    {"input p: f32[T, T]\ninput v: f32[T]\ninput dy: f32[T]\ny(t) = sum(p(t, j) * v(j) for j in "
     "0..t + 1)\n",
     "d = gradient(y, v, dy)\noutput d[T]", "d(d0) = sum(dy(t) * p(t, d0) for t in d0..T)\n"},
    {"input e: f32[V, D]\ninput id: u8[T]\ninput dy: f32[T, D]\ny(t, i) = e(id(t), i)\n",
     "d = gradient(y, e, dy)\noutput d[V, D]",
     "d(d0, d1) = f32(0)\n"
     "d(id(t), d1) += dy(t, d1) for t in 0..T\n"},
    {"input a: f32[T]\nrecurrence h(t in 0..T): f32 else 0.0\nh(t) = 0.5 * h(t - 1) + a(t)\n",
     "d = gradient(h, a, a)\noutput d[T]",
     "recurrence h_adjoint(t in reversed(0..T)): f32 else f32(0)\n"
     "h_adjoint(t) = a(t) + select(t + 1 < T, h_adjoint(t + 1) * 0.5, 0.0)\n"
     "d(d0) = h_adjoint(d0)\n"},
    {"let S = 2\ninput dy: f32[N]\ninput x: f32[S * N]\ny(i) = x(S * i)\n",
     "d = gradient(y, x, dy)\noutput d[S * N]",
     "d(d0) = select(0 == d0 % S && S + d0 <= S * N, dy(min(d0 / S, N - 1)), 0.0)\n"
     "require S >= 1\n"},
};

START_TEST(are_as_a_person_would_write_them)
{
    char text[1000];
    int length = snprintf(text, sizeof text, "%s%s", forms[_i].forward, forms[_i].request);
    SchContext *c = sch_context_new();
    char *printed = sch_print_algorithm(sch_parse_algorithm(c, "a.algo", text, (size_t)length));
    ck_assert_pstr_eq(sch_context_error(c), NULL);
    *strstr(printed, "output") = '\0';
    ck_assert_str_eq(printed + strlen(forms[_i].forward), forms[_i].added);
    sch_text_free(printed);
    sch_context_free(c);
}
END_TEST

// The Funcs of a network with residual layers, and of its gradients by every layer's weights.
static int count_funcs(int layers) {
    enum { MOST_LAYERS = 200 };
    SchContext *c = sch_context_new();
    SchFunc x = sch_formula(c, "input x: f32[T, D]"), weights[MOST_LAYERS];
    for (int i = 0; i < layers; i++) {
        weights[i] = sch_formula(c, "input w%d: f32[D, D]", i);
        x = sch_formula(c, "x%d(t, n) = %s(t, n) + tanh(sum(%s(t, k) * %s(n, k) for k in 0..D))", i,
                        x, x, weights[i]);
    }
    SchFunc loss = sch_formula(c, "loss() = sum(%s(t, n) for t in 0..T, n in 0..D)", x);
    SchPipeline p = sch_pipeline(c, "network");
    for (int i = 0; i < layers; i++) {
        char name[16];
        snprintf(name, sizeof name, "dw%d", i);
        sch_output(p, sch_gradient(c, name, loss, weights[i]), sch_size(c, "D"), sch_size(c, "D"));
    }
    int count = sch_pipeline_funcs(p, NULL, 0);
    ck_assert_pstr_eq(sch_context_error(c), NULL);
    sch_context_free(c);
    return count;
}

// A layer has its weights, its sum and its result, and an adjoint or a gradient of each.
START_TEST(gradients_share_their_work)
{
    ck_assert_int_eq(count_funcs(200) - count_funcs(100), 100L * 6);
}
END_TEST

// `top` is in the cycle, so a reader outside it would find the maximum again for each term.
START_TEST(a_cycles_reduction_is_read_from_a_copy)
{
    static const char text[] =
        "input a: f32[S, S]\nrecurrence h(t in 0..9, s in 0..S): f32 else 0.0\n"
        "top(t, s) = max(h(t - 1, q) + a(q, s) for q in 0..S)\n"
        "h(t, s) = sum(exp(a(q, s) - stop_gradient(top(t, s))) * h(t - 1, q) for q in 0..S)\n"
        "loss() = h(8, 0)\nd = gradient(loss, a)\noutput d[S, S]";
    SchContext *c = sch_context_new();
    char *printed = sch_print_algorithm(sch_parse_algorithm(c, "test.algo", text, strlen(text)));
    ck_assert_pstr_eq(sch_context_error(c), NULL);
    const char *added = strstr(printed, "recurrence h_adjoint");
    ck_assert_msg(strstr(added, "top_copy(") && !strstr(added, "top("), "%s", added);
    sch_text_free(printed);
    sch_context_free(c);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, are_as_a_person_would_write_them, 0, COUNT(forms));
    tcase_add_test(tests, gradients_share_their_work);
    tcase_add_test(tests, a_cycles_reduction_is_read_from_a_copy);
}
