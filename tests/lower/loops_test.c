// Loop directives, tails and placement give the interpreter's answer, at every awkward extent.

#include "lower/cases.h"

#define ROW "input a: i32[_]\nf(x) = a(x - 1) * 3 + a(x + 1)\noutput f[N]"
#define ROW_FROM_ANYWHERE "input a: i32[_]\nf(x) = a(x) + i32(x)\noutput f[_]"
#define BUMPED "input a: i32[N]\nf(x) = a(x)\nf(x) += f(x) + 10\noutput f[N]"
#define GRID "input a: i16[_, _]\nf(y, x) = a(y, x) - a(x, y + 1)\noutput f[M, N]"
#define CLAMPED                                                   \
    "input a: f32[M + 1, N + 1]\np = pad_edge(a, M + 1, N + 1)\n" \
    "f(y, x) = p(y - 1, x) + p(y, x - 2) * p(y + 2, x + 3)\noutput f[M, N]"
#define BLUR                                                     \
    "input a: u8[_, _]\nbx(y, x) = u16(a(y, x)) + a(y, x + 2)\n" \
    "f(y, x) = bx(y, x) - bx(y + 2, x + 1)\noutput f[M, N]"
#define MATMUL                                         \
    "input A: f32[M, K]\ninput B: f32[K, N]\n"         \
    "C(i, j) = sum(A(i, k) * B(k, j) for k in 0..K)\n" \
    "output C[M, N]"
#define MATMUL_SIZES "K=3 " AROUND_4_BY_4 "; K=0; K=1; K=9"
#define ROW_SUMS                                                                      \
    "input a: i32[_, M]\ns(y) = sum(a(y, k) for k in 0..M)\nf(y) = s(y) - s(y + 1)\n" \
    "output f[N]"
#define CAUSAL "input a: i32[_, _]\nf(i) = sum(a(i, j) for j in 0..i + 1)\noutput f[N]"
#define STRIDED "input a: i32[_]\nparam step: i64\nf(x) = a(x * step)\noutput f[N]"

static const Trial cases[] = {
    // split, with each tail
    CASE(ROW, "f.split(x, xo, xi, 4)", AROUND_4),
    CASE(ROW, "f.split(x, xo, xi, 4, shift).vectorize(xi)", AROUND_4),
    CASE(ROW, "f.split(x, xo, xi, 4, shift).unroll(xi).parallel(xo)", AROUND_4),
    CASE(ROW, "f.split(x, xo, xi, 4, pad).vectorize(xi)", AROUND_4),
    CASE(ROW, "f.split(x, xo, xi, 4).reorder(xi, xo)", AROUND_4),
    CASE(ROW, "f.split(x, x, xi, 4, shift).split(xi, xi, xj, 3, shift).vectorize(xj)", AROUND_4),
    CASE(ROW_FROM_ANYWHERE, "f.split(x, xo, xi, 4, shift).vectorize(xi)",
         "f=-7..-7; f=-7..-6; f=-2..1; f=-3..1; f=-3..2; f=5..23"),
    CASE(BUMPED, "f.update(0).split(x, x, xi, 5).split(xi, xi, xj, 3).unroll(xj)",
         AROUND_4 "; N=6; N=20"),
    CASE(BUMPED, "f.update(0).split(x, x, xi, 4, pad).vectorize(xi)", AROUND_4),

    // tile, fuse and reorder
    CASE(GRID, "f.tile(y, x, yi, xi, 4, 4)", AROUND_4_BY_4),
    CASE(GRID, "f.tile(y, x, yi, xi, 4, 4, shift).unroll(yi).vectorize(xi)", AROUND_4_BY_4),
    CASE(GRID, "f.tile(y, x, yi, xi, 4, 4, pad).vectorize(yi).vectorize(xi)", AROUND_4_BY_4),
    CASE(GRID, "f.fuse(y, x, t).vectorize(t, 4)", AROUND_4_BY_4),
    CASE(GRID, "f.tile(y, x, yi, xi, 4, 4).fuse(y, x, t).parallel(t)", AROUND_4_BY_4),
    CASE(GRID, "f.reorder(x, y).vectorize(y, 4)", AROUND_4_BY_4),
    CASE(CLAMPED, "f.vectorize(x, 4)", AROUND_4_BY_4),

    // vectorize, unroll and parallel
    CASE(ROW, "f.vectorize(x, 4)", AROUND_4),
    CASE(ROW, "f.vectorize(x, 4)", AROUND_4, .target = "x86-64"),
    CASE(ROW, "f.vectorize(x, 19)", "N=0; N=1; N=18; N=19; N=20; N=40"),
    CASE(ROW, "f.vectorize(x)", "N:=5"),
    CASE(ROW, "f.unroll(x, 4)", AROUND_4),
    CASE(ROW, "f.parallel(x, 4)", AROUND_4),
    CASE(GRID, "f.parallel(y).parallel(x)", AROUND_4_BY_4),
    CASE(GRID, "f.vectorize(y, 4)", AROUND_4_BY_4),
    CASE(CAUSAL, "f.update(0).vectorize(i, 4)", AROUND_4),
    CASE(CAUSAL, "f.update(0).reorder(j, i).unroll(j, 4)", AROUND_4),

    // compute_root, compute_at and inline
    CASE(BLUR, "bx.compute_root().vectorize(x, 4)", AROUND_4_BY_4),
    CASE(BLUR, "f.tile(y, x, yi, xi, 4, 4).parallel(y)\nbx.compute_at(f, x).vectorize(x)",
         AROUND_4_BY_4),
    CASE(BLUR, "f.tile(y, x, yi, xi, 4, 4, shift)\nbx.compute_at(f, yi)", AROUND_4_BY_4),
    CASE(BLUR, "f.fuse(y, x, t).split(t, t, ti, 10)\nbx.compute_at(f, t)",
         AROUND_4_BY_4 "; M=5 N=7"),
    CASE(BLUR, "f.split(x, x, xi, 8).vectorize(xi)\nbx.compute_at(f, xi)", "M=1 N=11; N=7; N=8"),
    CASE(ROW_SUMS, "s.inline()\nf.vectorize(y, 4)", AROUND_4_BY_4),

    // cache_read and cache_write
    CASE(MATMUL, "C.update(0).tile(i, j, ii, ji, 4, 4).reorder(k, ii, ji).unroll(ii).vectorize(ji)",
         MATMUL_SIZES),
    CASE(MATMUL,
         "C.update(0).tile(i, j, ii, ji, 4, 4, pad).reorder(k, ii, ji).unroll(ii).vectorize(ji)\n"
         "B.cache_read(C, Bp(k, j))\nBp.compute_at(C, j)",
         MATMUL_SIZES),
    CASE(MATMUL,
         "C.cache_write(acc).tile(i, j, ii, ji, 4, 4, pad).reorder(j, i).vectorize(ji)\n"
         "acc.compute_at(C, i)\nacc.update(0).reorder(k, i, j).unroll(i).vectorize(j)\n"
         "B.cache_read(acc, Bp(k, j))\nBp.compute_at(C, j).vectorize(j)",
         MATMUL_SIZES),

    // specialize and prefetch
    CASE(STRIDED, "f.vectorize(x, 4).specialize(step == 1 && N % 4 == 0).specialize(step == 1)",
         "step=1 " AROUND_4 "; step=2; N=4; step=0; step=-1"),
    CASE(BLUR, "f.specialize(N > 4)\nbx.compute_at(f, y).specialize(M == 4)", AROUND_4_BY_4),
    CASE(BLUR, "f.prefetch(bx, y, 4)\nbx.compute_root().vectorize(x, 4).prefetch(a, x, 1000)",
         AROUND_4_BY_4),
    CASE(BLUR,
         "f.split(x, x, xi, 4).prefetch(bx, y, 1, x).prefetch(f, y, 2, xi)\nbx.compute_root()",
         AROUND_4_BY_4),
    // The box of an iteration is far larger than what it reads.
    CASE("input a: i32[N]\nf(y, x) = select(x == 0, a(x * 1000000000000), 0)\noutput f[M, N]",
         "f.prefetch(a, y, 1)", AROUND_4_BY_4),

    // bound
    CASE(GRID, "f.bound(x, 0, 4).vectorize(x)", "M=2 N=0; N=1; N=3; N=4"),
    CASE(BLUR, "bx.compute_root().bound(y, -1, 6).unroll(y)", "N=5 M=0; M=1; M=3; M=4"),
};

START_TEST(a_schedule_keeps_the_answer)
{
    expect_agreement(cases[_i]);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_schedule_keeps_the_answer, 0, COUNT(cases));
}
