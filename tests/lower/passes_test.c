// What each pass of lowering makes of a small program, on x86-64-v3.

#include "base/arena.h"
#include "support/harness.h"
#include "support/suite.h"

#define STENCIL                                                                                    \
    "input a: i32[H, 4]\ng(y, x) = a(y, x) + 1\nf(y, x) = g(y, x) + g(y + 2, x)\noutput f[H - 2, " \
    "4]"
#define SUM "input a: i32[K]\ns() = sum(a(k) for k in 0..K)\noutput s[]"
#define STRIDED "input a: i32[_]\nparam step: i64\nf(x) = a(x * step)\noutput f[N]"
#define COLUMNS                                                                            \
    "input a: i32[K, 8]\nrequire K > 0\nt(x) = sum(a(k, x) for k in 0..K)\nf(x) = t(x) + " \
    "1\noutput f[8]"
#define ROW "input a: i32[N]\nf(x) = a(x) + 1\noutput f[N]"
#define CLAMPED_ROW(n) \
    "let N = " #n "\ninput a: i32[N]\np = pad_edge(a, N)\nf(x) = p(x - 1) + p(x + 1)\noutput f[N]"
#define TILE "input a: i32[2, 16]\nf(y, x) = a(y, x) + 1\noutput f[2, 16]"
#define HALVES "input a: f16[N]\nf(x) = a(x) + 1\noutput f[N]"

static const struct {
    const char *algorithm, *schedule, *pass, *loops;
} nests[] = {
    // The tree has only the order of things.
    {STENCIL, "g.store_root().compute_at(f, y)", "tree",
     "store g\n"
     "stage f:\n"
     "  for y:\n"
     "    stage g:\n"
     "      for y:\n"
     "        for x:\n"
     "          g(y, x) = a(y, x) + 1\n"
     "    for x:\n"
     "      f(y, x) = g(y, x) + g(y + 2, x)\n"},

    // Each iteration computes all that it needs.
    {STENCIL, "g.store_root().compute_at(f, y)", "bounds",
     "store g\n"
     "stage f:\n"
     "  for y in 0..H - 2:\n"
     "    stage g:\n"
     "      for g.y in 0..3:\n"
     "        for g.x in 0..4:\n"
     "          g(y + g.y, g.x) = a(y + g.y, g.x) + 1\n"
     "    for x in 0..4:\n"
     "      f(y, x) = g(y, x) + g(y + 2, x)\n"},

    // After the first, only what the previous one did not.
    {STENCIL, "g.store_root().compute_at(f, y)", "slide",
     "store g\n"
     "stage f:\n"
     "  for y in 0..H - 2:\n"
     "    stage g:\n"
     "      for g.y in 0..y - select(0 < y, y + 2, y) + 3:\n"
     "        for g.x in 0..4:\n"
     "          g(select(0 < y, y + 2, y) + g.y, g.x) = a(select(0 < y, y + 2, y) + g.y, g.x) + 1\n"
     "    for x in 0..4:\n"
     "      f(y, x) = g(y, x) + g(y + 2, x)\n"},

    // Storage gets its size and its folds.
    {STENCIL, "g.store_root().compute_at(f, y)", "allocate",
     "allocate g: i32[4, 4] from (0, 0)\n"
     "stage f:\n"
     "  for y in 0..H - 2:\n"
     "    stage g:\n"
     "      for g.y in 0..y - select(0 < y, y + 2, y) + 3:\n"
     "        for g.x in 0..4:\n"
     "          g((select(0 < y, y + 2, y) + g.y) % 4, g.x) = a(select(0 < y, y + 2, y) + g.y, "
     "g.x) + 1\n"
     "    for x in 0..4:\n"
     "      f(y, x) = g(y % 4, x) + g((y + 2) % 4, x)\n"},

    // A reduction updates its Func in place,
    {SUM, "", "prefetch",
     "stage s:\n"
     "  s() = 0\n"
     "if 0 < K:\n"
     "  stage s.update(0):\n"
     "    for k in 0..K:\n"
     "      s() = s() + a(k)\n"},

    // until it gets an accumulator.
    {SUM, "", "accumulate",
     "if K <= 0:\n"
     "  stage s:\n"
     "    s() = 0\n"
     "if 0 < K:\n"
     "  stage s.update(0):\n"
     "    allocate s.acc: i32[1] from (0)\n"
     "    s.acc(0) = 0\n"
     "    for k in 0..K:\n"
     "      s.acc(0) = s.acc(0) + a(k)\n"
     "    s() = s.acc(0)\n"},

    // Each branch has a copy of the stage's loops.
    {STRIDED, "f.specialize(step == 1)", "specialize",
     "stage f:\n"
     "  if step == 1:\n"
     "    for x in 0..N:\n"
     "      f(x) = a(x)\n"
     "  else:\n"
     "    for x in 0..N:\n"
     "      f(x) = a(x * step)\n"},

    // A producer covers what one iteration needs.
    {STENCIL, "g.compute_at(f, y)", "loops",
     "for y in 0..H - 2:\n"
     "  allocate g: i32[3, 4] from (y, 0)\n"
     "  for g.y in 0..3:\n"
     "    for g.x in 0..4:\n"
     "      g(y + g.y, g.x) = a(y + g.y, g.x) + 1\n"
     "  for x in 0..4:\n"
     "    f(y, x) = g(y, x) + g(y + 2, x)\n"},

    // A large box is not rounded up whole, since a run may need little of it.
    {"input a: i32[N]\ng(y, x) = y + x\nf(x) = g(x, x)\noutput f[N]",
     "f.split(x, x, xi, 2048)\ng.compute_at(f, x)", "loops",
     "for x in 0..(N + 2047) / 2048:\n"
     "  allocate g: i64[-2048 * x + min(2048 * x + 2047, N - 1) + 1, 2048] from (2048 * x, 2048 * "
     "x)\n"
     "  for g.y in 0..-2048 * x + min(2048 * x + 2047, N - 1) + 1:\n"
     "    for g.x in 0..-2048 * x + min(2048 * x + 2047, N - 1) + 1:\n"
     "      g(2048 * x + g.y, 2048 * x + g.x) = 4096 * x + g.y + g.x\n"
     "  for xi in 0..min(N - 2048 * x, 2048):\n"
     "    f(2048 * x + xi) = g(2048 * x + xi, 2048 * x + xi)\n"},

    // A window slides over a ring of four rows.
    {STENCIL, "g.store_root().compute_at(f, y)", "loops",
     "allocate g: i32[4, 4] from (0, 0)\n"
     "for y in 0..H - 2:\n"
     "  for g.y in 0..y - select(0 < y, y + 2, y) + 3:\n"
     "    for g.x in 0..4:\n"
     "      g((select(0 < y, y + 2, y) + g.y) % 4, g.x) = a(select(0 < y, y + 2, y) + g.y, g.x) + "
     "1\n"
     "  for x in 0..4:\n"
     "    f(y, x) = g(y % 4, x) + g((y + 2) % 4, x)\n"},

    // The target of a reduction stays in an accumulator.
    {SUM, "", "loops",
     "if K <= 0:\n"
     "  s() = 0\n"
     "if 0 < K:\n"
     "  allocate s.acc: i32[1] from (0)\n"
     "  s.acc(0) = 0\n"
     "  for k in 0..K:\n"
     "    s.acc(0) = s.acc(0) + a(k)\n"
     "  s() = s.acc(0)\n"},

    // Lanes hold partial results, which are merged once.
    {SUM, "s.update(0).vectorize(k, 4)", "loops",
     "s() = 0\n"
     "if 0 < K:\n"
     "  allocate s.acc: i32[4] from (0)\n"
     "  vectorized partial in 0..4:\n"
     "    s.acc(partial) = 0\n"
     "  for k in 0..(K + 3) / 4:\n"
     "    vectorized k.lanes in 0..4:\n"
     "      if 4 * k + k.lanes < K:\n"
     "        s.acc(k.lanes) = s.acc(k.lanes) + a(4 * k + k.lanes)\n"
     "  allocate s.acc2: i32[2] from (0)\n"
     "  vectorized partial in 0..2:\n"
     "    s.acc2(partial) = s.acc(partial) + s.acc(partial + 2)\n"
     "  allocate s.acc1: i32[1] from (0)\n"
     "  s.acc1(0) = s.acc2(0) + s.acc2(1)\n"
     "  s() = s.acc1(0) + s()\n"},

    // A specialized copy knows its condition.
    {STRIDED, "f.specialize(step == 1)", "loops",
     "if step == 1:\n"
     "  for x in 0..N:\n"
     "    f(x) = a(x)\n"
     "else:\n"
     "  for x in 0..N:\n"
     "    f(x) = a(x * step)\n"},

    // Requests are shared out among an inner loop's iterations, and reach through a staged copy.
    {"input a: i32[H, 64]\nf(y, x) = a(y, x)\noutput f[H, 64]",
     "a.cache_read(f, b(y, x))\nb.compute_at(f, y)\nf.split(x, x, xi, 32).prefetch(a, y, 1, x)",
     "loops",
     "for y in 0..H:\n"
     "  allocate b: i32[1, 64] from (y, 0)\n"
     "  for b.x in 0..64:\n"
     "    b(y, b.x) = a(y, b.x)\n"
     "  for x in 0..2:\n"
     "    for line in 0..2:\n"
     "      prefetch a(y + 1, 32 * x + 16 * line)\n"
     "    for xi in 0..32:\n"
     "      f(y, 32 * x + xi) = b(y, 32 * x + xi)\n"},

    // A prefetch asks for a later iteration's cache line, which may hold several short rows.
    {STENCIL, "f.prefetch(a, y, 8)", "loops",
     "for y in 0..H - 2:\n"
     "  prefetch a(y + 8, 0)\n"
     "  for x in 0..4:\n"
     "    f(y, x) = a(y, x) + 1 + (a(y + 2, x) + 1)\n"},

    // Every access gets one index.
    {STENCIL, "g.compute_at(f, y)", "flatten",
     "for y in 0..H - 2:\n"
     "  allocate g: i32[3, 4]\n"
     "  for g.y in 0..3:\n"
     "    for g.x in 0..4:\n"
     "      g(4 * g.y + g.x) = a(y * a.stride0 + g.y * a.stride0 + g.x) + 1\n"
     "  for x in 0..4:\n"
     "    f(y * f.stride0 + x) = g(x) + g(x + 8)\n"},

    // A vector loop sinks through a serial one, and widens the buffer between them.
    {COLUMNS, "f.vectorize(x)\nt.inline()", "sink",
     "allocate t: i32[1, 8]\n"
     "allocate t.acc: i32[1, 8]\n"
     "vectorized x in 0..8:\n"
     "  t.acc(x) = 0\n"
     "for t.k in 0..K:\n"
     "  vectorized x in 0..8:\n"
     "    t.acc(x) = t.acc(x) + a(x + t.k * a.stride0)\n"
     "vectorized x in 0..8:\n"
     "  t(x) = t.acc(x)\n"
     "vectorized x in 0..8:\n"
     "  f(x) = t(x) + 1\n"},

    // Whole tiles have no guard.
    {ROW, "f.vectorize(x, 8)", "tiles",
     "for x in 0..N / 8:\n"
     "  vectorized x.lanes in 0..8:\n"
     "    f(8 * x + x.lanes) = a(8 * x + x.lanes) + 1\n"
     "for x in N / 8..(N + 7) / 8:\n"
     "  vectorized x.lanes in 0..8:\n"
     "    if 8 * x + x.lanes < N:\n"
     "      f(8 * x + x.lanes) = a(8 * x + x.lanes) + 1\n"},

    // The interior has no clamps, and the edges are only the points that need them.
    {CLAMPED_ROW(50), "f.vectorize(x, 8)", "tiles",
     "for side in 0..2:\n"
     "  for x in select(side < 1, 0, 49)..select(side < 1, 1, 50):\n"
     "    f(x) = a(max(x - 1, 0)) + a(min(x + 1, 49))\n"
     "  if side < 1:\n"
     "    for x in 0..6:\n"
     "      let x.start = min(8 * x + 1, 41)\n"
     "      vectorized x.lanes in 0..8:\n"
     "        f(x.lanes + x.start) = a(x.lanes + x.start - 1) + a(x.lanes + x.start + 1)\n"},

    // After its first, a long row's vectors are aligned.
    {CLAMPED_ROW(500), "f.vectorize(x, 8)", "tiles",
     "for side in 0..2:\n"
     "  for x in select(side < 1, 0, 499)..select(side < 1, 1, 500):\n"
     "    f(x) = a(max(x - 1, 0)) + a(min(x + 1, 499))\n"
     "  if side < 1:\n"
     "    for part in 0..2:\n"
     "      for x in 0..(select(part < 1, 8, 499) - select(part < 1, 1, 8) + 7) / 8:\n"
     "        let x.start = min(select(part < 1, 1, 8) + 8 * x, 491)\n"
     "        vectorized x.lanes in 0..8:\n"
     "          f(x.lanes + x.start) = a(x.lanes + x.start - 1) + a(x.lanes + x.start + 1)\n"},

    // Rows that have lost their clamps differ by whole strides.
    {"input a: f32[H, 8]\ne = pad_edge(a, H, _)\nf(y, x) = e(y + 1, x)\noutput f[H, 8]",
     "f.split(y, y, yi, 2).reorder(x, yi).unroll(yi)", "spread",
     "for y in 0..(H + 1) / 2:\n"
     "  for x in 0..select(2 * y + 2 < H, 8, 0):\n"
     "    unrolled yi in 0..2:\n"
     "      f(2 * (y * f.stride0) + x + yi * f.stride0) = a(a.stride0 + 2 * (y * a.stride0) + x + "
     "yi * a.stride0)\n"
     "  for x in select(2 * y + 2 < H, 8, 0)..8:\n"
     "    unrolled yi in 0..2:\n"
     "      if 2 * y + yi < H:\n"
     "        f(2 * (y * f.stride0) + x + yi * f.stride0) = a(x + min(2 * y + yi + 1, H - 1) * "
     "a.stride0)\n"},

    // Unrolled loops become copies.
    {TILE, "f.unroll(y)", "unroll",
     "for x in 0..16:\n"
     "  f(x) = a(x) + 1\n"
     "for x in 0..16:\n"
     "  f(f.stride0 + x) = a(a.stride0 + x) + 1\n"},

    // A wide vector is cut into the machine's.
    {TILE, "f.vectorize(y).vectorize(x)", "cut",
     "vectorized lane in 0..8:\n"
     "  f(lane) = a(lane) + 1\n"
     "vectorized lane in 0..8:\n"
     "  f(lane + 8) = a(lane + 8) + 1\n"
     "vectorized lane in 0..8:\n"
     "  f(f.stride0 + lane) = a(a.stride0 + lane) + 1\n"
     "vectorized lane in 0..8:\n"
     "  f(f.stride0 + lane + 8) = a(a.stride0 + lane + 8) + 1\n"},

    // Arithmetic on f16 goes through f32.
    {HALVES, "", "expand",
     "for x in 0..N:\n"
     "  f(x) = f16(f32(a(x)) + 1)\n"},
};

START_TEST(a_pass_does_its_job)
{
    expect_loops(nests[_i].algorithm, nests[_i].schedule, nests[_i].pass, nests[_i].loops);
}
END_TEST

// The end of the nest, which is the edge tile.
#define SEAM(at)                                                             \
    "input a: i32[N, " at "]\ninput b: i32[N, 32]\nf(y, x) = select(x < " at \
    ", a(y, x), b(y, x - " at "))\noutput f[N, 40]"

START_TEST(a_seam_between_vectors_needs_no_mask)
{
    Trial trial = {.algorithm = _i ? SEAM("15") : SEAM("16"),
                   .schedule = "f.vectorize(x, 8).reorder(x, y, x.lanes)",
                   .values = "N=3"};
    const char *nest = describe_loops(&trial, "cut");
    ck_assert_msg(!strstr(nest, "lane < 1") == !_i, "%s", nest);
    ck_assert_str_eq(describe_difference(&trial), "");
}
END_TEST

START_TEST(a_padded_edge_tile_reads_whole_panels)
{
    Trial trial = {
        .algorithm = "input A: u8[K]\ninput B: i8[K, N]\n"
                     "C(j) = sum(i32(A(k)) * B(k, j) for k in 0..K)\noutput C[N]",
        .schedule = "C.update(0).split(j, j, ji, 8, pad).reorder(k, ji).vectorize(ji)\n"
                    "B.cache_read(C, Bp(k, j))\n"
                    "Bp.compute_root().split_storage(j, j, lane, 8).reorder_storage(j, k, lane)"};
    const char *loops = describe_loops(&trial, "pad");
    ck_assert_ptr_nonnull(strstr(loops, "C.acc(ji) = C.acc(ji) + "));
    ck_assert_ptr_null(strstr(loops, "< N:\n          C.acc(ji) = C.acc(ji) + "));
    ck_assert_ptr_null(strstr(loops, "guarded"));
    expect_same(trial.algorithm, .schedule = trial.schedule, .values = "K=5 N=19; K=1 N=1");
}
END_TEST

START_TEST(a_padded_edge_tile_accumulates_with_no_mask)
{
    Trial trial = {.algorithm = "input A: i32[K]\ninput B: i32[K, N]\nrequire K > 0\n"
                                "C(j) = sum(A(k) * B(k, j) for k in 0..K)\noutput C[N]",
                   .schedule = "C.update(0).split(j, j, ji, 8, pad).reorder(k, ji).vectorize(ji)\n"
                               "B.cache_read(C, Bp(k, j))\nBp.compute_at(C, j)"};
    const char *edge = "  vectorized ji in 0..8:\n"
                       "    C.acc(ji) = 0\n"
                       "  for k in 0..K:\n"
                       "    vectorized ji in 0..8:\n"
                       "      C.acc(ji) = C.acc(ji) + A(k) * Bp(8 * k + ji)\n"
                       "  vectorized ji in 0..8:\n"
                       "    if 8 * j + ji < N:\n"
                       "      C(8 * j + ji) = C.acc(ji)\n";
    const char *loops = describe_loops(&trial, "pad");
    ck_assert_uint_gt(strlen(loops), strlen(edge));
    ck_assert_str_eq(loops + strlen(loops) - strlen(edge), edge);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_seam_between_vectors_needs_no_mask, 0, 2);
    tcase_add_loop_test(tests, a_pass_does_its_job, 0, COUNT(nests));
    tcase_add_test(tests, a_padded_edge_tile_reads_whole_panels);
    tcase_add_test(tests, a_padded_edge_tile_accumulates_with_no_mask);
}
