// Small GPU schedules, each of which must give the interpreter's bits.

#ifndef TESTS_GPU_SCHEDULE_CASES_H
#define TESTS_GPU_SCHEDULE_CASES_H

#include "lower/cases.h"

#define STENCIL "input a: i32[_]\ng(x) = a(x) * 3\nf(x) = g(x - 1) + g(x + 2)\noutput f[N]"
#define ROW_SUMS(type) "input a: " type "[M, N]\ns(y) = sum(a(y, k) for k in 0..N)\noutput s[M]"
#define HISTOGRAM(type, update)                                        \
    "input a: u8[N]\ns(b) = " type "(3)\ns(a(k) % 5) " update " " type \
    "(a(k)) for k in 0..N\noutput s[5]"
#define PRODUCT(type, a, b)                                            \
    "input a: " type "[_, _]\ninput b: " type "[_, _]\nparam K: i64\n" \
    "c(i, j) = sum(f32(" a ") * f32(" b ") for k in 0..K)\noutput c[M, N]"
#define MMA "c.update(0).tensorize(mma, i, j, k).gpu_blocks(i, j)"
#define STAGED                                                   \
    "a.cache_read(c, as(y, x))\nb.cache_read(c, bs(y, x))\n" MMA \
    "\nas.compute_at(c, k).gpu_threads(y, x)\nbs.compute_at(c, k).gpu_threads(y, x)"
#define CENTRED_ROWS                                                          \
    "input a: i32[M, 16]\ntop(y) = -99\ntop(y) max= a(y, k) for k in 0..16\n" \
    "f(y, x) = a(y, x) - top(y)\noutput f[M, 16]"
#define IN_FRAGMENTS "f.tensorize(fragment, y, x).gpu_blocks(y).unroll(x)\n"
#define ROW_IN_LANES "top.compute_at(f, y).store_in(register).tensorize(fragment, y).unroll(y)\n"
#define OVERLAPS                                                                          \
    "input a: i32[N]\ns(y, x) = 1\ns(y, 5 * r + c) *= a(c) + i32(r) for r in 0..3, c in " \
    "0..8\noutput s[M, 18]"
#define DIAGONALS                                                                                  \
    "size M\nrecurrence f(z in 0..2, y in 0..M, x in 0..8): i32 else 1\nf(z, y, x) = f(z, y - 1, " \
    "x - 1) + i32(x)\n"                                                                            \
    "output f[2, M, 8]"
// Each is stored in a block, and is 128 KiB.
#define LARGE_CHAIN                                                  \
    "input a: i32[_]\ne(x) = a(x) + 1\ng(x) = e(x) + e(x + 32760)\n" \
    "h(x) = g(3) + i32(x)\nf(x) = h(x) + h(x + 32760)\noutput f[8]"
#define TILED_PRODUCT                                                                            \
    "input a: i32[M, K]\ninput b: i32[K, N]\ninput bias: i32[N]\nc(i, j) = bias(j)\nc(i, j) += " \
    "a(i, k) * b(k, j) for k in 0..K\n"                                                          \
    "f(i, j) = c(i, j) + 1\noutput f[M, N]"
#define IN_REGISTERS                                                                            \
    "f.gpu_tile(i, j, ii, ji, 4, 8)\nc.compute_at(f, j).store_in(register).gpu_threads(i, j)\n" \
    "c.update(0).split(k, step, k, 8).reorder(step, i, j, k).gpu_threads(i, j)\n"
#define COPY_OF_A(more) "as.compute_at(c, step)" more ".vectorize(k, 4).gpu_threads(i, k)\n"
#define COPY_OF_B(more) "bs.compute_at(c, step)" more ".vectorize(j, 4).gpu_threads(k, j)\n"
#define CACHES "a.cache_read(c, as(i, k))\nb.cache_read(c, bs(k, j))\n"
#define RAGGED "M=8 N=16 K=16; M=5 N=12 K=20; M=1 N=3 K=1; M=7 N=9 K=19"
#define SHAPES "M=32 N=16 K=32; M=17 N=9; M=1 N=1"

static const Trial cases[] = {
    // Each iteration needs two barriers.
    CASE("s(k, t) = i32(t + k)\no(t) = sum(s(k, 127 - t) for k in 0..8)\noutput o[128]",
         "o.gpu_threads(t)\no.update(0).split(t, b, t, 128).reorder(k, "
         "t).gpu_blocks(b).gpu_threads(t)\n"
         "s.compute_at(o, k).gpu_threads(t)",
         ""),
    CASE(STENCIL, "f.gpu_tile(x, xi, 4)\ng.compute_at(f, x).gpu_threads(x)", AROUND_4),
    CASE(STENCIL, "f.gpu_tile(x, xi, 4)\ng.compute_at(f, x)", AROUND_4),
    CASE(STENCIL, "f.vectorize(x, 4).gpu_tile(x, xi, 2)\ng.compute_at(f, xi)", AROUND_4 "; N=64"),
    // A window slides through shared memory.
    CASE(STENCIL,
         "f.split(x, b, x, 16).split(x, x, t, 4).gpu_blocks(b).gpu_threads(t)\n"
         "g.store_at(f, b).compute_at(f, x).gpu_threads(x)",
         AROUND_4 "; N=49"),
    // The CPU and the GPU take turns, in either order and inside a loop.
    CASE(STENCIL, "f.gpu_tile(x, xi, 4)\ng.compute_root().parallel(x)", AROUND_4),
    CASE(STENCIL, "f.split(x, x, xi, 4)\ng.compute_at(f, x).gpu_tile(x, xi, 2)", AROUND_4),
    CASE(ROW_SUMS("i32"), "s.update(0).reorder(k, y).gpu_tile(y, yi, 4)", AROUND_4_BY_4),
    CASE("input a: i32[K, M, N]\nf(z, y, x) = a(z, y, x) + i32(z)\noutput f[K, M, N]",
         "f.gpu_tile(z, y, x, zi, yi, xi, 2, 3, 4)", "K=3 " AROUND_4_BY_4),
    // Reductions by a warp, by parts of one, and by a whole block.
    CASE(ROW_SUMS("i64"), "s.update(0).gpu_blocks(y).gpu_lanes(k, 32)", "M=3 N=5; N=100; N=0"),
    CASE(ROW_SUMS("u8"), "s.update(0).gpu_tile(y, yi, 3).vectorize(k, 2).gpu_lanes(k, 4)",
         AROUND_4_BY_4),
    CASE(ROW_SUMS("f32"),
         "s.update(0).split(k, k, t, 128).rfactor(t, v, part).gpu_blocks(y).gpu_lanes(t, 32)\n"
         "part.compute_at(s.update(0), y).gpu_threads(v)\npart.update(0).gpu_threads(v)",
         "M=2 N=1000; N=7", .is_repro = true),
    // Each row's result stays in the registers of the four lanes that hold the row.
    CASE(CENTRED_ROWS,
         IN_FRAGMENTS ROW_IN_LANES "top.update(0).tensorize(fragment, y, k)"
                                   ".reorder(y.row, k.pair, k).unroll(y).unroll(k)",
         "M=8; M=19"),
    // The groups of lanes in one block take different branches, and loop for different times.
    CASE("input a: i32[M, 8, 40]\ninput n: u8[M]\nrow(y, r) = sum(a(y, r, k) for k in 0..40)\n"
         "f(y, x) = sum(row(y, r) + i32(x) for r in 0..n(y) % 8)\noutput f[M, 16]",
         "f.update(0).gpu_tile(y, yi, 3).reorder(r, x).gpu_lanes(x)\n"
         "row.compute_at(f.update(0), r)\nrow.update(0).gpu_lanes(k, 16)",
         "M=7"),
    CASE(HISTOGRAM("i32", "+="), "s.update(0).atomic().gpu_tile(k, t, 32)", "N=100"),
    CASE(HISTOGRAM("i64", "max="), "s.update(0).atomic().gpu_tile(k, t, 32)", "N=100"),
    CASE("input a: i32[N]\nf(x) = checked(a(x), 0, 3)\noutput f[N]", "f.gpu_tile(x, xi, 32)",
         "N=100", .status = SCH_FAILED),
    CASE(ROW_SUMS("i32"),
         "a.cache_read(s, copy(y, k))\ns.update(0).split(k, step, k, 8).gpu_tile(y, yi, "
         "4).reorder(step, yi)\n"
         "copy.compute_at(s, step).multibuffer(3).swizzle_storage().vectorize(k, 4).gpu_threads(y, "
         "k)",
         "M=8 N=64; M=5 N=3; N=17"),
    // The last step is short, and so outside the pipeline.
    CASE(ROW_SUMS("i32"),
         "a.cache_read(s, copy(y, k))\ns.update(0).split(k, step, k, 8).gpu_tile(y, yi, "
         "4).reorder(step, yi)\n"
         "copy.compute_at(s, step).multibuffer(2).gpu_threads(y, k)",
         "M:=4 N:=27"),
    // At an edge, registers are computed whole if the operands are in shared memory.
    CASE(TILED_PRODUCT, IN_REGISTERS, RAGGED),
    CASE(TILED_PRODUCT, CACHES IN_REGISTERS COPY_OF_A("") COPY_OF_B(""), RAGGED),
    CASE(TILED_PRODUCT,
         CACHES IN_REGISTERS COPY_OF_A(".multibuffer(3)") COPY_OF_B(".multibuffer(3)"), RAGGED),
    // e and h fit only by taking turns.
    CASE(LARGE_CHAIN,
         "f.gpu_tile(x, xi, 8)\ne.compute_at(f, x).split(x, x, t, 256).gpu_threads(t)\n"
         "g.compute_at(f, x).gpu_threads(x)\nh.compute_at(f, x).split(x, x, t, 256).gpu_threads(t)",
         ""),
    // The threads can wait for one another between the iterations that overlap.
    CASE(OVERLAPS, "s.update(0).gpu_blocks(y).gpu_threads(c)", "M=2 N=8"),
    CASE(DIAGONALS, "f.gpu_blocks(z).gpu_threads(x)", "M=5"),
    // Tensor cores, from global memory and from shared memory in each layout.
    CASE(PRODUCT("f16", "a(i, k)", "b(k, j)"), MMA, "M=17 N=9 K=35", .is_repro = true),
    CASE("input a: f16[M, K]\ninput b: f16[K, N]\nterm(i, j, k) = f32(a(i, k)) * f32(b(k, j))\n"
         "c(i, j) = sum(term(i, j, k) for k in 0..K)\noutput c[M, N]",
         MMA, "M=17 N=9 K=35", .is_repro = true),
    CASE(PRODUCT("bf16", "a(i, k)", "b(k, j)"), STAGED, SHAPES, .is_repro = true),
    CASE(PRODUCT("f16", "a(k, i)", "b(j, k)"), STAGED, SHAPES, .is_repro = true),
};

#endif
