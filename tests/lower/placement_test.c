// compute_with, clone_in, hoist_storage, kept Funcs, branches, factors of a run and warm-ups: the
// answers, the shape of the loops, and what is refused.

#include "base/arena.h"
#include "support/harness.h"
#include "support/known_answers.h"
#include "support/suite.h"

#include <string.h>

#define SIBLINGS                                                                  \
    "input a: i32[N]\np(x) = a(x) * 2\nf(x) = p(x) + 1\ng(x) = p(x) + p(x + 1)\n" \
    "out(x) = 100 * f(x + 1) + g(x)\noutput out[N - 1]"
#define TWO_OUTPUTS                                                                \
    "input a: i32[H, W]\np(y, x) = a(y, x) * 2\nf(y, x) = p(y, x) + p(y + 1, x)\n" \
    "g(y, x) = p(y, x) - 1\noutput f[H - 1, W]\noutput g[H - 1, W]"
// Both products of a matrix, as in the biconjugate gradient method.
#define BOTH_PRODUCTS                                                                           \
    "input a: i32[M, N]\nrows(i) = sum(a(i, j) for j in 0..N)\ncols(j) = sum(a(i, j) for i in " \
    "0..M)\n"                                                                                   \
    "out(i, j) = 100 * rows(i) + cols(j)\noutput out[M, N]"
#define SHARES                                                                        \
    "input a: i32[M, N]\ne(i, j) = a(i, j) * 10\ns(i) = sum(e(i, k) for k in 0..N)\n" \
    "out(i, j) = s(i) - e(i, j)\noutput out[M, N]"
#define KEEP "s.compute_at(out, i)\ne.store_at(out, i).compute_at(s, k)\n"
#define CHAIN                                                                      \
    "input a: i32[H, W]\ne(y, x) = a(y, x) * 2\nf(y, x) = e(y, x) + e(y + 2, x)\n" \
    "g(y, x) = f(y, x) + f(y + 2, x)\nout(y, x) = g(y, x) + g(y + 2, x)\noutput out[H - 6, W]"
#define SLIDE(func) func ".store_root().compute_at(out, y)\n"
#define SLIDE_ALL SLIDE("e") SLIDE("f") SLIDE("g")
#define SUM "input a: i32[N]\nout() = sum(a(k) for k in 0..N)\noutput out[]"
#define PIXELS "input a: u8[H, W, C]\nout(y, x, c) = a(y, x, c) + 1\noutput out[H, W, C]"

static const KnownAnswer answers[] = {
    {SIBLINGS, .buffers = "a: 1 2 3 4; out: 506 710 914",
     .schedules =
         {"f.compute_root()\ng.compute_root().compute_with(f, x)\np.compute_at(f, x)",
          "f.compute_root().split(x, x, xi, 2).parallel(x)\n"
          "g.compute_root().split(x, x, xi, 3).parallel(x).compute_with(f, x)\np.compute_at(g, x)",
          "p.compute_root().clone_in(g, q)\nq.compute_at(out, x).hoist_storage_root()"}},
    {BOTH_PRODUCTS, .buffers = "a 2x3: 1 2 3 4 5 6; out 2x3: 605 607 609 1505 1507 1509",
     .schedules = {"cols.update(0).reorder(i, j).vectorize(j, 2)\nrows.update(0).vectorize(j, "
                   "2).compute_with(cols.update(0), i)",
                   "cols.update(0).reorder(i, j)\nrows.update(0).compute_with(cols.update(0), j)",
                   "rows.update(0).compute_with(rows, i)"}},
    // Sharing loops reorders the Funcs, and a copy that `old` reads through stays before the state.
    {"state w: i32[N]\nw(i) += 10\nout(i) = old(w(i))\nout(i) += w(i)\noutput out[N]",
     .buffers = "w: 1 2 3; out: 12 14 16",
     .schedules = {"w.cache_read(w_old, copy(i))\nout.update(0).compute_with(out, i)"}},
    {SHARES, .buffers = "a 2x3: 1 2 3 4 5 6; out 2x3: 50 40 30 110 100 90",
     .schedules = {KEEP, "s.update(0).vectorize(k, 2)\n" KEEP "e.vectorize(j, 2)\nout.parallel(i)",
                   "e.store_root().compute_at(s, i)"}},
    {CHAIN, .buffers = "a 9x1: 1 2 3 4 5 6 7 8 9; out 3x1: 64 80 96",
     .schedules = {SLIDE_ALL, SLIDE_ALL "e.fold_storage(y, 3)\nf.fold_storage(y, 3)"}},
    {SUM, .buffers = "a: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19; out: 190",
     .schedules = {"out.update(0).split(k, ko, ki, (N + 3) / 4)",
                   "out.update(0).split(k, ko, ki, (N + 2) / 3).rfactor(ko, v, "
                   "part)\npart.update(0).parallel(v)",
                   "out.update(0).split(k, ko, ki, 5 - N).vectorize(ki, 4)"}},
    {PIXELS, .buffers = "a 1x2x3: 1 2 3 4 5 6; out 1x2x3: 2 3 4 5 6 7",
     .schedules = {"out.specialize(C == 3 && stride(a, 1) == 3, rgb)\nrgb.reorder(c, "
                   "x).unroll(c).vectorize(x, 4)",
                   "out.specialize(C == 4, rgba).vectorize(c, 2)\nrgba.unroll(c)",
                   "out.specialize(stride(a, 1) == 4)"}},
};

START_TEST(the_answer_is_right)
{
    ck_assert_str_eq(describe_mistake(&answers[_i]), "");
}
END_TEST

static const struct {
    const char *algorithm, *schedule, *pass, *part;
    int times;
} shapes[] = {
    {TWO_OUTPUTS, "g.compute_with(f, y)\np.compute_at(g, y)", "loops", "for y in", 1},
    {TWO_OUTPUTS, "g.compute_with(f, y)\np.compute_at(g, y)", "loops", "= a(", 1},
    {TWO_OUTPUTS, "g.compute_with(f, y)\np.store_root().compute_at(f, y)", "loops",
     "allocate p: i32[2,", 1},
    {TWO_OUTPUTS, "p.clone_in(g, q)\np.compute_at(f, y)\nq.compute_at(g, y)", "loops", "= a(", 2},
    {SHARES, KEEP, "loops", "= a(", 1},
    {CHAIN, "g.compute_at(out, y).hoist_storage_root()", "loops", "from (0, 0)\nfor y in", 1},
    // Without a warm-up, e would need 7 rows and f 5.
    {CHAIN, SLIDE_ALL, "loops", ": i32[4, W]", 3},
    {PIXELS, "out.specialize(C == 3, rgb)\nrgb.unroll(c)", "loops", "unrolled c in 0..3", 1},
    {PIXELS, "out.specialize(C == 3, rgb)\nrgb.unroll(c)", "loops", "for c in 0..C", 1},
    {PIXELS, "out.specialize(stride(a, 1) == 3)", "strides", "x * a.stride1", 1},
    {PIXELS, "out.specialize(stride(a, 1) == 3)", "strides", "3 * x", 1},
};

START_TEST(the_loops_have_the_shape_that_was_asked_for)
{
    const char *loops =
        describe_loops(&(Trial){.algorithm = shapes[_i].algorithm, .schedule = shapes[_i].schedule},
                       shapes[_i].pass);
    int times = 0;
    for (const char *at = loops; (at = strstr(at, shapes[_i].part)); at++)
        times++;
    ck_assert_msg(times == shapes[_i].times, "'%s' is there %d times:\n%s", shapes[_i].part, times,
                  loops);
}
END_TEST

static const struct {
    const char *algorithm, *schedule, *reason;
} refusals[] = {
    {SIBLINGS, "g.compute_root().compute_with(f, x)", "'f' is inlined"},
    {SIBLINGS, "f.compute_root().compute_with(out, x)",
     "'f' must be whole before one of them starts"},
    {SIBLINGS, "f.compute_root()\ng.compute_at(out, x).compute_with(f, x)",
     "are computed in different places"},
    {TWO_OUTPUTS, "g.reorder(x, y).compute_with(f, y)",
     "the loops of f are: y, x; those of g are: x, y"},
    {TWO_OUTPUTS, "g.parallel(y).compute_with(f, y)", "loop 'y' is of a different kind in each"},
    {TWO_OUTPUTS, "f.vectorize(x, 4)\ng.vectorize(x, 4).compute_with(f, x.lanes)",
     "loop 'x.lanes' runs in lanes"},
    {TWO_OUTPUTS, "g.compute_with(f, y)\nf.compute_with(g, y)", "share their loops already"},
    {TWO_OUTPUTS, "g.compute_with(f, y)\np.compute_at(f, x)",
     "needs it, and is not inside that loop"},
    {BOTH_PRODUCTS,
     "rows.split(i, i, ii, 2)\nrows.update(0).split(i, i, ii, 3).compute_with(rows, i)",
     "the later stage could meet points that the earlier has not finished"},
    {SIBLINGS, "a.clone_in(p, b)", "it is an input, and has no definitions"},
    {SIBLINGS, "p.clone_in(out, q)", "no definition of 'out' reads it"},
    {CHAIN, "out.parallel(y)\ng.compute_at(out, y).hoist_storage_root()",
     "outside the parallel loop 'y' of out"},
    {CHAIN, "g.compute_at(out, y).hoist_storage(out, x)", "it is not stored inside that loop"},
    {CHAIN, SLIDE_ALL "e.fold_storage(y, 2)", "3 may be needed at once"},
    {SHARES, KEEP "e.fold_storage(j, 4)", "it is folded"},
    {SHARES, "e.store_root().compute_at(out, j)",
     "s.update(0) reads it, and does not run after out"},
    {"input a: i32[N]\ne(x) = a(x) * 2\ns() = sum(e(2 * k) for k in 0..(N + 1) / 2)\nout(x) = e(x) "
     "+ s()\noutput out[N]",
     "e.store_root().compute_at(s, k)", "out may need points that s.update(0) does not read"},
    {"input a: i32[N]\ne(x) = a(x) * 2\ns() = sum(e(k) for k in 1..N)\nout(x) = e(x) + s()\noutput "
     "out[N]",
     "e.store_root().compute_at(s, k)", "out may need points that s.update(0) does not read"},
    {CHAIN, "out.specialize(W > 8, wide)\nwide.fuse(y, x, t)\ng.compute_at(out, y)",
     "the branch wide has no loop 'y'"},
    {CHAIN, "out.specialize(W > 8, wide)\nwide.parallel(y)\n" SLIDE("g"),
     "outside the parallel loop 'y' of the branch wide"},
    {CHAIN, "out.specialize(W > 8, wide)\nwide.compute_root()",
     "'wide' is a branch, which only takes directives on its loops"},
    {CHAIN, "out.specialize(W > 8, g)", "already has something named 'g'"},
    {CHAIN, "out.specialize(stride(g, 0) == 8)", "'g' has no strides to test"},
    {CHAIN, "out.specialize(stride(a, 2) == 8)", "'a' has rank 2, so it has no dimension 2"},
    {CHAIN, "out.split(x, x, xi, W / 2).vectorize(xi)", "has no constant bound"},
};

START_TEST(a_refusal_gives_its_reason)
{
    const char *message = describe_refusal(
        &(Trial){.algorithm = refusals[_i].algorithm, .schedule = refusals[_i].schedule});
    ck_assert_msg(strstr(message, refusals[_i].reason), "%s", message);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_answer_is_right, 0, COUNT(answers));
    tcase_add_loop_test(tests, the_loops_have_the_shape_that_was_asked_for, 0, COUNT(shapes));
    tcase_add_loop_test(tests, a_refusal_gives_its_reason, 0, COUNT(refusals));
}
