// Recurrences: their values, their storage, and what is refused.

#include "base/arena.h"
#include "support/harness.h"
#include "support/known_answers.h"
#include "support/suite.h"

#define ROW "input a: i32[N]\n"
#define STEPS                                                                    \
    ROW "let T = 3\nrecurrence u(t in 1..T + 1, x in 1..N - 1): i32 else a(x)\n" \
        "u(t, x) = u(t - 1, x - 1) + u(t - 1, x + 1)\nout(x) = u(T, x)\noutput out[N]"
#define TIME_TILES "u.skew(x, t, 1).tile(t, x, ti, xi, 2, 4)"
#define DISTANCE                                                                                \
    "input a: u8[M]\ninput b: u8[N]\nrecurrence d(i in 0..M, j in 0..N): i32 else i32(i + j + " \
    "2)\n"                                                                                      \
    "d(i, j) = min(min(d(i - 1, j), d(i, j - 1)) + 1, d(i - 1, j - 1) + i32(a(i) != b(j)))\n"   \
    "out() = d(M - 1, N - 1)\noutput out[]"
#define WAVEFRONT "d.skew(j, i, 1).reorder(j, i).vectorize(i, 8)"
#define CHOLESKY                                                                        \
    "input A: f64[N, N]\nrecurrence out(i in 0..N, j in 0..i + 1): f64 else 0.0\n"      \
    "s(i, j) = sum(out(i, k) * out(j, k) for k in 0..j)\nr(i, j) = A(i, j) - s(i, j)\n" \
    "out(i, j) = select(j < i, r(i, j) / out(j, j), sqrt(r(i, j)))\noutput out[N, N]"
#define BLOCKED(n) \
    "s.update(0).peel(k, " #n ", far)\nout.tile(i, j, ii, ji, 2, 2)\nfar.compute_at(out, j)"
#define SHORTEST_PATHS                                                                             \
    "input a: i32[N, N]\nrecurrence d(k in 0..N, i in 0..N, j in 0..N): i32 else a(i, j)\n"        \
    "to(k, i) = d(k - 1, i, k)\nfrom(k, j) = d(k - 1, k, j)\n"                                     \
    "d(k, i, j) = min(d(k - 1, i, j), to(k, i) + from(k, j))\nout(i, j) = d(N - 1, i, j)\noutput " \
    "out[N, N]"
#define IN_PLACE "to.compute_at(d, i)\nfrom.compute_at(d, k)\nd.vectorize(j, 2).parallel(i)"
#define NETWORK                                                                   \
    "input W: i32[D, D]\nrecurrence h(t in 0..3, i in 0..D): i32 else 1\n"        \
    "z(t, i) = sum(W(i, k) * h(t - 1, k) for k in 0..D)\nh(t, i) = z(t, i) + 1\n" \
    "out(i) = h(2, i)\noutput out[D]"
#define FIELDS                                                                            \
    ROW "recurrence e(t in 0..2, x in 0..N): i32 else 0\n"                                \
        "recurrence h(t in 0..2, x in 0..N): i32 else select(x >= 0 && x < N, a(x), 0)\n" \
        "h(t, x) = h(t - 1, x) + e(t, x + 1)\ne(t, x) = e(t - 1, x) + h(t - 1, x)\n"      \
        "out(x) = h(1, x)\noutput out[N]"

static const KnownAnswer answers[] = {
    {ROW "recurrence out(i in 0..N): i32 else 0\nout(i) = out(i - 1) + a(i)\noutput out[N + 1]",
     "a: 1 2 3; out: 1 3 6 0", .schedules = {"out.unroll(i, 2)", AUTOMATIC}},
    {ROW
     "recurrence out(i in reversed(0..N)): i32 else 0\nout(i) = out(i + 1) + a(i)\noutput out[2]",
     "a: 1 2 3; out: 6 5", .schedules = {"out.split(i, i, ii, 2)"}},
    {"recurrence f(i in 0..10): {i64, i64} else {0, 1}\nf(i) = {f(i - 1)[1], f(i - 1)[0] + f(i - "
     "1)[1]}\n"
     "out() = f(9)[0]\noutput out[]",
     "out: 55", .schedules = {"f.unroll(i)", AUTOMATIC}},
    {STEPS, "a: 1 0 0 0 2; out: 1 4 3 5 2",
     .schedules = {"u.vectorize(x, 4).parallel(x)", TIME_TILES,
                   TIME_TILES ".skew(x, t, 1).reorder(x, t).parallel(t)", AUTOMATIC}},
    {STEPS, "a: 1 0 0 0 2; out: 1 4 3 5 2",
     .schedules = {"u.gpu_tile(x, xi, 2)", "u.split(x, x, xi, 2).gpu_threads(xi)", AUTOMATIC},
     .target = "cuda"},
    // From "kitten" to "sitting".
    {DISTANCE, "a: 107 105 116 116 101 110; b: 115 105 116 116 105 110 103; out: 3",
     .schedules = {WAVEFRONT, "d.reorder(j, i)",
                   "d.tile(i, j, ii, ji, 2, 2).skew(j, i, 1).reorder(j, i).parallel(i)",
                   AUTOMATIC}},
    {CHOLESKY, "A 3x3: 4 12 -16 12 37 -43 -16 -43 98; out 3x3: 2 0 0 6 1 0 -8 5 3",
     .schedules = {"out.reorder(j, i)", "s.update(0).vectorize(k, 4)",
                   "out.tile(i, j, ii, ji, 2, 2)", AUTOMATIC}},
    {CHOLESKY, "A 3x3: 4 12 -16 12 37 -43 -16 -43 98; out 3x3: 2 0 0 6 1 0 -8 5 3",
     .schedules = {"s.update(0).peel(k, 2, far)", BLOCKED(2)}},
    {NETWORK, "W 2x2: 1 2 3 0; out: 40 40",
     .schedules = {"z.compute_at(h, t)", "h.vectorize(i, 4)", "h.parallel(i)", AUTOMATIC}},
    {FIELDS, "a: 1 2 3; out: 10 11 3",
     .schedules = {"e.vectorize(x, 2)\nh.parallel(x)", AUTOMATIC}},
    {FIELDS, "a: 1 2 3; out: 10 11 3", .schedules = {"e.gpu_tile(x, xi, 2)\nh.gpu_tile(x, xi, 2)"},
     .target = "cuda"},
    {SHORTEST_PATHS, "a 3x3: 0 1 9 9 0 1 1 9 0; out 3x3: 0 1 2 2 0 1 1 2 0",
     .schedules = {IN_PLACE}},
    // Two that take turns within each row as well.
    {"recurrence p(i in 0..2, j in 0..3): i32 else 1\nrecurrence out(i in 0..2, j in 0..3): i32 "
     "else 0\n"
     "p(i, j) = out(i, j - 1) + p(i - 1, j)\nout(i, j) = 2 * p(i, j)\noutput out[2, 4]",
     "out 2x4: 2 6 14 0 2 10 34 0", .schedules = {AUTOMATIC}},
    // A Func at the outer of two such loops is computed in each turn, so it needs the last row
    // whole.
    {"recurrence u(y in 0..2, x in 0..2): i32 else 1\nrecurrence v(y in 0..2, x in 0..2): i32 else "
     "1\n"
     "s(y, x) = sum(u(y - 1, r) for r in 0..2)\nu(y, x) = s(y, x) + v(y, x)\nv(y, x) = u(y, x - "
     "1)\n"
     "out(x) = u(1, x)\noutput out[2]",
     "out: 9 17", .schedules = {"s.compute_at(u, y)", AUTOMATIC}},
    // A knapsack, whose read depends on data.
    {"input weight: u8[N]\ninput worth: i32[N]\nrecurrence best(i in 0..N, w in 0..6): i32 else "
     "select(w < 0, -99, 0)\n"
     "best(i, w) = max(best(i - 1, w), best(i - 1, w - weight(i)) + worth(i))\nout() = best(N - 1, "
     "5)\noutput out[]",
     "weight: 2 3 4; worth: 3 4 6; out: 7", .schedules = {"best.vectorize(w, 4)"}},
    {"input p: i64[N]\nrecurrence out(i in 0..N): i32 else 0\n"
     "out(i) = out(clamp(p(i), -1, i - 1)) + out(min(p(i), i - 2)) + 1\noutput out[N]",
     "p: 5 0 9 -7; out: 1 2 4 1", .schedules = {"out.unroll(i, 2)", AUTOMATIC}},
    {ROW "size D\ninput gap: u8[D]\nrequire D >= 1\nrecurrence out(i in 0..N): i32 else 0\n"
         "out(i) = out(i - D) + a(i)\noutput out[N]",
     "a: 1 2 3 4; gap: 0 0; out: 1 2 4 6", .schedules = {"out.unroll(i, 2)", AUTOMATIC}},
    // A Func of the cycle that is also read from outside.
    {"recurrence s(t in 0..3, i in 0..2): i32 else 1\nz(t) = sum(s(t - 1, k) for k in 0..2)\n"
     "s(t, i) = z(t) + i32(i)\nout(t) = z(t)\noutput out[4]",
     "out: 2 5 11 23",
     .schedules = {"z.compute_at(s, t)", "z.compute_at(s, i)\nout.vectorize(t, 2)"}},
    // Ordinary updates have the same dependence test.
    {"input first: i32[W]\nout(y, x) = select(y == 0, first(x), 0)\n"
     "out(r, s) = out(r - 1, s - 1) + out(r - 1, s + 1) for r in 1..2, s in 1..W - 1\noutput "
     "out[2, W]",
     "first: 1 2 3 4; out 2x4: 1 2 3 4 0 4 6 0",
     .schedules = {"out.update(0).vectorize(s, 4)", "out.update(0).parallel(s)"}},
    {"input A: f64[N, N]\nout(i, j) = A(i, j)\n"
     "out(i, j) += -out(i, k) / out(k, k) * out(k, j) for k in 0..N, i in k + 1..N, j in k + "
     "1..N\noutput out[N, N]",
     "A 3x3: 2 1 1 4 3 3 8 7 9; out 3x3: 2 1 1 4 1 1 8 3 2",
     .schedules = {"out.update(0).parallel(i).vectorize(j, 4)"}},
};

START_TEST(every_schedule_gives_the_right_value)
{
    ck_assert_str_eq(describe_mistake(&answers[_i]), "");
}
END_TEST

static const struct {
    const char *algorithm, *schedule, *allocation;
} rings[] = {
    {ROW "param d: i64\nrequire d >= 1 && d <= 4\nrecurrence s(i in 0..N): i32 else 0\n"
         "s(i) = s(i - d) + a(i)\nout() = s(N - 1)\noutput out[]",
     "", "allocate s: i32[4]"},
    {SHORTEST_PATHS, "", "allocate d: i32[2, "},
    {SHORTEST_PATHS, IN_PLACE, "allocate d: i32[1, "},
    {STEPS, "", "allocate u: i32[2, "},
    {STEPS, TIME_TILES ".vectorize(xi)", "allocate u: i32[2, "},
    {DISTANCE, "", "allocate d: i32[2, "},
    {DISTANCE, WAVEFRONT, "allocate d: i32[3, "},
    {"param T: i64\nrecurrence e(t in 0..T): i32 else 1\nrecurrence h(t in 0..T): i32 else 1\n"
     "e(t) = h(t - 1)\nh(t) = e(t) + e(t - 2)\nout() = h(T - 1)\noutput out[]",
     "", "allocate e: i32[3]"},
    {ROW "recurrence s(i in 0..N): i32 else 0\ns(i) = s(i - 1) * 3 + a(i)\nout() = s(N - "
         "1)\noutput out[]",
     "", "allocate s: i32[1]"},
    {ROW "recurrence s(i in 0..N): i32 else 0\ns(i) = s(i - 1) * 3 + a(i)\nout(k) = s(N - 1 - "
         "k)\noutput out[4]",
     "", "allocate s: i32[4]"},
};

START_TEST(storage_folds_by_itself)
{
    const char *nest = describe_loops(
        &(Trial){.algorithm = rings[_i].algorithm, .schedule = rings[_i].schedule}, "loops");
    ck_assert_msg(strstr(nest, rings[_i].allocation), "%s", nest);
}
END_TEST

START_TEST(a_total_is_found_once_for_each_step)
{
    static const char algorithm[] = ROW "recurrence u(t in 0..9, x in 0..N): i32 else 1\n"
                                        "total(t) = sum(u(t - 1, k) for k in 0..N)\nu(t, x) = "
                                        "total(t) % 7 + a(x)\nout(x) = u(8, x)\noutput out[N]";
    // Once for each point, the second run would take minutes.
    expect_same(algorithm, .schedule = "", .values = "N=5; N=300000", .layouts = 1);
}
END_TEST

START_TEST(a_carried_value_stays_in_a_register)
{
    const char *nest =
        describe_loops(&(Trial){.algorithm = answers[0].algorithm, .schedule = ""}, "carry");
    ck_assert_msg(strstr(nest, "out.carried(0) + a(i)"), "%s", nest);
}
END_TEST

START_TEST(rows_carry_their_last_two_values)
{
    Trial trial = {.algorithm =
                       "input a: i32[M, N]\nrecurrence s(y in 0..M, x in 0..N): i32 else 1\n"
                       "s(y, x) = a(y, x) + 3 * s(y, x - 1) - s(y, x - 2)\noutput s[M, N]",
                   .schedule = "s.split(y, y, row, 2).reorder(x, row).unroll(row)",
                   .values = "M=5 N=9; M=2 N=2; M=4 N=3"};
    ck_assert_str_eq(describe_difference(&trial), "");
    const char *nest = describe_loops(&trial, "carry");
    ck_assert_msg(strstr(nest, "3 * s.carried(row)") && strstr(nest, "- s.carried"), "%s", nest);
}
END_TEST

START_TEST(a_triangular_sum_has_an_accumulator)
{
    Trial trial = {
        .algorithm = "input A: i32[N, K]\nC(i, j) = 0\n"
                     "C(i, r) += A(i, k) * A(r, k) for r in 0..i + 1, k in 0..K\noutput C[N, N]",
        .schedule =
            "C.update(0).tile(i, r, ii, ri, 2, 4).reorder(k, ii, ri).unroll(ii).vectorize(ri)",
        .values = "N=11 K=3; N=1; N=8 K=0"};
    ck_assert_ptr_nonnull(strstr(describe_loops(&trial, "loops"), "C.acc("));
    ck_assert_str_eq(describe_difference(&trial), "");
}
END_TEST

#define DECLARED ROW "recurrence u(t in 0..N, x in 0..N): i32 else 0\n"
#define END "\nout(x) = u(N - 1, x)\noutput out[N]"

static const struct {
    const char *algorithm, *schedule, *message;
} refusals[] = {
    {DECLARED "u(t, x) = u(t + 1, x)" END, "", "u(t, x) cannot read u(t + 1, x)"},
    {DECLARED "u(t, x) = u(t, x + 1)" END, "", "note: that may be at a later 'x'"},
    {DECLARED "u(t, x) = 0 * u(t, x)" END, "", "note: that may be the point itself"},
    {DECLARED "u(t, x) = select(a(x) > 0, u(t, x + 1), 0)" END, "", "may be at a later 'x'"},
    {DECLARED "z(t, x) = sum(u(t, k) for k in 0..x + 1)\nu(t, x) = z(t, x)" END, "",
     "u(t, x) cannot read u(t, k)"},
    {DECLARED "recurrence v(t in 0..N): i32 else 0\nv(t) = u(t, 0)\nu(t, x) = v(t)" END, "",
     "each may need the other"},
    {DECLARED
     "recurrence v(t in reversed(0..N)): i32 else 0\nv(t) = u(t - 1, 0)\nu(t, x) = v(t)" END,
     "", "only one has 't' reversed"},
    {DECLARED "recurrence v(t in 0..N): i32 else u(0, 0)\nv(t) = 1\nu(t, x) = v(t)" END, "",
     "the else value of 'v' reads 'u', which is in its cycle"},
    {DECLARED "z(x) = u(0, x)\nu(t, x) = select(t > 0, z(x), 1)\noutput z[N]", "",
     "so it cannot be an output"},
    {DECLARED "z(t, x) = u(t - 1, x)\nz(t, r) += z(t, r - 1) for r in 1..N\nu(t, x) = z(t, x)" END,
     "", "its updates must keep to one point"},
    {DECLARED "z(t) = sum(checked(u(t - 1, k), 0, 9) for k in 0..N)\nu(t, x) = z(t)" END, "",
     "cannot use checked"},
    {DECLARED END, "", "the recurrence 'u' is declared, but never defined"},
    {DECLARED "u(t, x) = 1\nu(t, x) += 1" END, "", "takes one definition"},
    {DECLARED "u(0, x) = 1" END, "", "has '0' where its declaration has 't'"},
    {DECLARED "u(x, t) = 1" END, "", "help: use the declared variables, in their order"},
    {DECLARED "u(t, x) = select(a(x) < x, u(t, a(x)), 0)" END, "",
     "a comparison of data rules out"},
    {ROW "recurrence u(t in 0..N): i32 else u(0)", "", "the else value of 'u' reads it"},
    {DECLARED "u(t, x) = 0.5" END, "", "0.5"},
    {DECLARED "u(t, x) = {1, 2}" END, "", "is no tuple, but its definition is one of 2"},
    {ROW "recurrence u(t in 0..a(0)): i32 else 0", "", "the range of 't' uses 'a'"},
    {ROW "recurrence u(t in 0..N): i32", "", "expected 'else'"},
    {STEPS, "u.parallel(t)",
     "note: u(t - 1, x - 1) reads what u(t, x) writes, at a distance of 1 in t, 1 in x\n"
     "  help: loops that carry no dependence here: x"},
    {STEPS, "u.tile(t, x, ti, xi, 2, 4)",
     "at a distance of 1 in t, -1 in x, and 'x' would run it first"},
    {DISTANCE, "d.vectorize(j, 4)", "help: skew an inner loop by an outer one"},
    {STEPS, "u.fold_storage(t, 1)", "help: fold to 2 or more"},
    {STEPS, "u.split(x, x, xi, 4, shift)", "shifting visits some points twice"},
    {STEPS, "u.compute_at(out, x)", "a recurrence is computed at the root"},
    {CHOLESKY, "s.compute_at(out, i)", "which is within one iteration of that loop"},
    {CHOLESKY, BLOCKED(1), "cannot compute 'far' at loop 'j' of out"},
    {CHOLESKY, "s.update(0).unroll(k, 2).peel(k, 2, far)", "help: give peel first"},
    {CHOLESKY, "s.update(0).peel(j, 2, far)", "it is not the outermost reduction loop"},
    {CHOLESKY, "out.peel(j, 2, far)", "that is not the first update"},
    {NETWORK, "z.compute_root()", "it is in the cycle of a recurrence"},
    {FIELDS, "e.unroll(t, 2)", "it takes turns with another recurrence there"},
};

START_TEST(a_refusal_names_the_cause)
{
    const char *message = describe_refusal(
        &(Trial){.algorithm = refusals[_i].algorithm, .schedule = refusals[_i].schedule});
    ck_assert_msg(strstr(message, refusals[_i].message), "%s", message);
}
END_TEST

START_TEST(the_builder_and_the_text_agree)
{
    static const char expected[] =
        "recurrence e(t in reversed(0..9)): {f32, i32} else {0, 1}\n"
        "recurrence h(t in reversed(0..9)): f32 else 2\n"
        "e(t) = {h(t + 1), 3}\ng(t) = e(t)[0]\nh(t) = g(t)\noutput h[9]\n";
    SchContext *c = sch_context_new();
    SchVar t = sch_rvar_reversed(c, "t", 0, 9), pure_t = sch_var(c, "t");
    static const SchType types[] = {SCH_F32, SCH_I32};
    SchFunc e = sch_tuple_recurrence(c, "e", types, 2, sch_tuple(c, 0, 1), t);
    SchFunc h = sch_recurrence(c, "h", SCH_F32, 2, t), g = sch_func(c, "g");
    sch_define(sch_at(h, t), sch_at(e, t)); // a mistake has no effect
    ck_assert(sch_context_clear_error(c));
    sch_define(sch_at(g, pure_t), sch_member(sch_at(e, pure_t), 0));
    sch_define(sch_at(h, t), sch_at(g, t));
    sch_define(sch_at(e, t), sch_tuple(c, sch_at(h, sch_add(t, 1)), 3));
    SchPipeline p = sch_pipeline(c, "p");
    sch_output(p, h, 9);
    char *text = sch_print_algorithm(p);
    ck_assert_pstr_eq(text, expected);
    char *again = sch_print_algorithm(sch_parse_algorithm(c, "p.algo", text, strlen(text)));
    ck_assert_pstr_eq(again, expected);
    sch_text_free(again);
    sch_text_free(text);
    sch_context_free(c);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_schedule_gives_the_right_value, 0, COUNT(answers));
    tcase_add_loop_test(tests, storage_folds_by_itself, 0, COUNT(rings));
    tcase_add_loop_test(tests, a_refusal_names_the_cause, 0, COUNT(refusals));
    tcase_add_test(tests, a_total_is_found_once_for_each_step);
    tcase_add_test(tests, a_carried_value_stays_in_a_register);
    tcase_add_test(tests, rows_carry_their_last_two_values);
    tcase_add_test(tests, a_triangular_sum_has_an_accumulator);
    tcase_add_test(tests, the_builder_and_the_text_agree);
}
