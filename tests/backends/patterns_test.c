// Narrow integers, strided accesses, gathers and transposes: their answers, and their instructions.

#include "lower/cases.h"

#include "backends/assembly.h"

#define ROW(type, value) "input a: " type "[N]\ninput b: " type "[N]\nf(x) = " value "\noutput f[N]"
#define RGB "input a: u8[N, 3]\n"

static const struct {
    const char *algorithm, *schedule;
    const char *instruction; // that the inner loop is built around
    int most_instructions;
} patterns[] = {
    // Widening and saturation
    {ROW("u8", "sat_u8(i16(a(x)) + b(x))"), "f.vectorize(x, 32)", "vpaddusb", 12},
    {ROW("u8", "sat_u8(i16(a(x)) - b(x))"), "f.vectorize(x, 32)", "vpsubusb", 12},
    {ROW("i16", "sat_i16(i32(a(x)) + b(x))"), "f.vectorize(x, 16)", "vpaddsw", 12},
    {ROW("u8", "u8((u16(a(x)) + b(x) + 1) / 2)"), "f.vectorize(x, 32)", "vpavgb", 12},
    {ROW("u8", "u16(a(x)) * b(x)"), "f.vectorize(x, 16)", "vpmullw", 13},
    {ROW("i16", "i16((i32(a(x)) * b(x)) >> 16)"), "f.vectorize(x, 16)", "vpmulhw", 12},
    {ROW("f32", "sat_u8(round(a(x)))"), "f.vectorize(x, 32)", "vcvtps2dq", 26},
    {ROW("f32", "sat_u16(a(x) * b(x) * 1e4)"), "f.vectorize(x, 16)", "vpackusdw", 26},
    {ROW("f32", "i32(a(x) * b(x) * 1e9)"), "f.vectorize(x, 8)", "vcvttps2dq", 16},

    // Fixed point, whatever types it is written in
    {ROW("u8", "u8((i32(a(x)) + 2 * i32(b(x)) + 2) >> 2)"), "f.vectorize(x, 32)", "vpaddw", 26},
    {ROW("u16", "u16(select(a(x) < 900, (i32(a(x)) + b(x) + 1) / 2, (i32(b(x)) + 8) / 2))"),
     "f.vectorize(x, 16)", "vpavgw", 18},
    {ROW("u16", "u16((i32(a(x)) + 8) >> 4)"), "f.vectorize(x, 16)", "vpavgw", 12},
    {ROW("i16", "i16((i32(a(x)) * 181 + 128) >> 8)"), "f.vectorize(x, 16)", "vpmulhrsw", 12},
    {ROW("u16", "rounding_shift_right(a(x), 3)"), "f.vectorize(x, 16)", "vpavgw", 12},
    {ROW("u16", "u16(u32(a(x)) * 77 >> 8)"), "f.vectorize(x, 16)", "vpmulhuw", 12},
    {ROW("u8", "u8(abs(i32(a(x)) - b(x)))"), "f.vectorize(x, 32)", "vpmaxub", 14},
    {ROW("i16", "sat_i16((i32(a(x)) * 300 + i32(b(x)) * -77) >> 8)"), "f.vectorize(x, 16)",
     "vpmaddwd", 24},

    // Division by what is no constant
    {"param d: u8\n" ROW("u8", "a(x) / d"), "f.vectorize(x, 32)", "vpmulhuw", 32},
    {"param d: u32\n" ROW("u32", "a(x) / d"), "f.vectorize(x, 8)", "vpmuludq", 24},

    // Tables
    {"input levels: u8[16]\n" ROW("u8", "levels(a(x) & 15)"), "f.vectorize(x, 32)", "vpshufb", 12},
    {"input levels: f32[8]\n" ROW("i32", "levels(a(x) & 7)"), "f.vectorize(x, 8)", "vperm", 12},
    {"table t: u8[4] = {9, 3, 200, 1}\n" ROW("u8", "t(a(x) >> 6)"), "f.vectorize(x, 32)", "vpshufb",
     14},

    // Division by constants
    {ROW("u16", "a(x) / 9"), "f.vectorize(x, 16)", "vpmulhuw", 12},
    {ROW("i16", "a(x) / 7"), "f.vectorize(x, 16)", "vpmulhuw", 20},
    {ROW("u8", "299 * i32(a(x)) / 1000"), "f.vectorize(x, 8)", "vpsrld", 16},

    // Interleaved colours, in and out
    {RGB "f(x) = max(max(a(x, 0), a(x, 1)), a(x, 2))\noutput f[N]", "f.vectorize(x, 32)", "vpshufb",
     40},
    {RGB "f(x) = f32(a(x, 0)) - 2 * f32(a(x, 1)) + f32(a(x, 2))\noutput f[N]", "f.vectorize(x, 8)",
     "vpshufb", 20},
    {RGB "f(x) = 299 * i32(a(x, 0)) + 587 * i32(a(x, 1)) + 114 * i32(a(x, 2))\noutput f[N]",
     "f.vectorize(x, 8)", "vpmaddwd", 18},
    {"input a: u8[N, 4]\nf(x) = i32(a(x, 3)) * a(x, 0) + 70 * i32(a(x, 1)) + i32(a(x, 2)) * a(x, "
     "1)\noutput f[N]",
     "f.vectorize(x, 16)", "vpmaddwd", 40},
    {"input a: u8[N, 2]\nf(x) = f32(a(x, 1)) - f32(a(x, 0))\noutput f[N]", "f.vectorize(x, 16)",
     "vcvtdq2ps", 30},
    {"input a: u8[3, N]\nf(x, c) = a(c, x)\noutput f[N, 3]",
     "f.split(x, x, xi, 32).reorder(c, xi).unroll(c).vectorize(xi)", "vpshufb", 40},

    // Strides, resampling and transposes
    {"input a: f32[N]\nf(x) = a(2 * x) + a(2 * x + 1)\noutput f[N / 2]", "f.vectorize(x, 8)", "add",
     16},
    {"input a: f32[N]\nf(x) = a(x / 2)\noutput f[N]", "f.vectorize(x, 8)", "vperm", 14},
    {"input a: f32[N]\nf(x) = a(N - 1 - x)\noutput f[N]", "f.vectorize(x, 8)", "vperm", 14},
    {RGB "f(x, c) = f32(a(x / 2, c))\noutput f[N, 3]", "f.vectorize(x, 8).vectorize(c)",
     "vcvtdq2ps", 40},
    {"input a: f32[N, N]\nf(y, x) = a(x, y)\noutput f[N, N]",
     "f.tile(y, x, yi, xi, 8, 8).unroll(yi).vectorize(xi)", "vunpck", 90},
};

START_TEST(the_inner_loop_is_short_and_never_goes_lane_by_lane)
{
    show_assembly("x86-64-v3", patterns[_i].algorithm, patterns[_i].schedule);
    const char *loop = busiest_loop(patterns[_i].instruction);
    ck_assert_msg(*loop, "no loop has %s:\n%.3000s", patterns[_i].instruction, assembly);
    static const char *const slow[] = {"pinsr", "pextr", "vinsertps", "gather", "div", "call"};
    for (int i = 0; i < COUNT(slow); i++)
        ck_assert_msg(!strstr(loop, slow[i]), "%s is in:%.3000s", slow[i], loop);
    ck_assert_msg(count(loop, "\n\t") <= patterns[_i].most_instructions, "too long:%.3000s", loop);
}
END_TEST

START_TEST(the_answer_is_the_interpreters)
{
    expect_agreement((Trial)CASE(patterns[_i].algorithm, patterns[_i].schedule,
                                 strstr(patterns[_i].algorithm, "param d")
                                     ? "d=0 N=33; d=1; d=2; d=7; d=129; d=255"
                                     : "N=0; N=1; N=7; N=31; N=32; N=33; N=100"));
}
END_TEST

#define WARP(type, shape, channel)                                                          \
    "input a: " type "[H, W" shape "]\ninput u: i16[N]\ninput v: i16[N]\n"                  \
    "def tap(x, j, i) = i32(a(clamp(i32(v(x)) + j, 0, H - 1), clamp(i32(u(x)) + i, 0, W - " \
    "1)" channel "))\n"                                                                     \
    "require H > 0 && W > 0\n"
#define FUSED(value) "input a: f32[H, W]\ninput b: f32[W]\nf(y, x) = " value "\noutput f[H, W]"

// These have branches in their loops, or several versions, so the whole kernel is searched.
static const struct {
    const char *target, *algorithm, *schedule, *values;
    const char *instruction;
    int least, most; // times that it appears
} kernels[] = {
    // A search by bisection has no branch on data.
    {"x86-64-v3",
     "input a: f32[256]\ninput b: f32[N]\nf(x) = 0\nf(x) = select(a((f(x) + (1 << k)) & 255) <= "
     "b(x), f(x) + (1 << k), f(x)) for k in reversed(0..8)\noutput f[N]",
     "f.update(0).unroll(k)", "N=9", "\tcmov", 7, 8},
    // One load for each pair of taps.
    {"x86-64-v4+bf16",
     WARP("u16", "", "") "f(x) = tap(x, 0, 0) + tap(x, 0, 1) + tap(x, 1, 0) + tap(x, 1, 1)\n"
                         "output f[N]",
     "f.vectorize(x, 16)", "N=50 H=20 W=20; H=1 W=1; H=2", "vpgatherdd", 2, 2},
    {"x86-64-v4+bf16", "input levels: u8[256]\n" ROW("u8", "levels(a(x))"), "f.vectorize(x, 64)",
     "N=200", "2b\t", 2, 4},
    {"x86-64-v4", ROW("i32", "sat_u8(a(x) + b(x))"), "f.vectorize(x, 64)", "N=200", "vpackuswb", 1,
     2},
    // The tail of a strided row of bytes is masked, and never goes lane by lane.
    {"x86-64-v4", "size N\ninput a: u8[2 * N]\nf(x) = u8(1)\nf(x) += a(2 * x)\noutput f[N]",
     "f.update(0).vectorize(x, 64)", "N=1; N=63; N=130", "vpinsrb", 0, 0},
    {"x86-64-v3", ROW("u8", "u8((i32(a(x)) + b(x)) / (i32(b(x)) + 1))"), "f.vectorize(x, 8)",
     "N=50", "vdivps", 1, 2},
    {"x86-64-v3", ROW("u8", "255 * u16(a(x)) / u16(b(x))"), "f.vectorize(x, 16)", "N=500",
     "vpmovzxwd", 0, 0},
    // A resize permutes two loads, unless it shrinks too much or runs backwards.
    {"x86-64-v4+bf16",
     "param s: f32\ninput a: u8[W]\nrequire W > 0\nf(x) = a(clamp(i32(f32(x) * s) + 60, 0, min(W - "
     "1, 999)))\noutput f[N]",
     "f.vectorize(x, 16)", "N=50 W=400 s=0.4; s=1.5; s=8.4; s=8.6; s=-1; s=0; W=70 s=1", "2b\t", 1,
     2},
    // Lanes that cross rows are never near, so they are not tested for it.
    {"x86-64-v4+bf16",
     "param s: f32\ninput a: u8[H, W]\nrequire W > 0\nrequire H > 0\nat(x) = i32(f32(x) * s)\n"
     "f(x) = a(clamp(at(x), 0, H - 1), clamp(at(x) + 1, 0, W - 1))\noutput f[N]",
     "f.vectorize(x, 16)", "N=50 H=30 W=40 s=0.4; s=1.5", "2b\t", 0, 0},
    // Both columns of a table come from one load a lane.
    {"x86-64-v3", ROW("f64", "erf(a(x))"), "f.vectorize(x, 4)", "N=50", "vmovhp", 0, 0},
    // Inlining shows that the result is normal, so 2^n takes one step. The interpreter takes two.
    {"x86-64-v3", "c(x) = clamp(f32(x - 500) * 0.177, -86, 86)\nf(x) = exp(c(x))\noutput f[N]",
     "f.vectorize(x, 8)", "N=1000", "vpsrad", 0, 0},
    {"x86-64-v3", "c(x) = clamp(f64(x - 500) * 1.47, -707, 707)\nf(x) = exp(c(x))\noutput f[N]",
     "f.vectorize(x, 4)", "N=1000", "vpsubq", 0, 0},
    // A condition on data needs no mask, so bytes stay in vectors and floats load plainly.
    {"x86-64-v3", ROW("u8", "sum(i32(a(k)) for k in 0..N if b(k) > a(x))"),
     "f.update(0).vectorize(k, 8)", "N=1; N=50", "vpmovzxbd", 1, 4},
    {"x86-64-v3",
     "input a: f32[64]\nf(x) = sum(a(k) for k in 0..64 if k != x && a(k) < a(x))\noutput f[64]",
     "f.update(0).split(x, x, xi, 8).reorder(k, xi).vectorize(xi)", "", "vmaskmov", 0, 0},
    {"x86-64-v3",
     "input a: f32[64]\nf(x) = sum(exp(a(k)) / log(2 + a(x) * a(k) * a(k)) for k in 0..64 if a(k) "
     "< a(x))\noutput f[64]",
     "f.update(0).split(x, x, xi, 8).reorder(k, xi).vectorize(xi)", "", "vmaskmov", 0, 0},
    // A sine and a cosine share their polynomials, and large angles are left to calls.
    {"x86-64-v3", "input a: f32[64]\nf(x) = sin(a(x) * 1e5) - cos(a(x) * 1e5)\noutput f[64]",
     "f.vectorize(x, 8)", "", "callq\tmath_", 2, 2},
    // Seven taps come from two loads.
    {"x86-64-v4", "size N\ninput a: f32[N + 6]\nf(x) = max(a(x + i) for i in 0..7)\noutput f[N]",
     "f.expand().vectorize(x, 16)", "N=1; N=16; N=130", "vperm", 4, 6},
    // Only the ends of a row take a remainder.
    {"x86-64-v4", ROW("f32", "a((x + 1) % N) + b((x + N - 1) % N)"), "f.vectorize(x, 16)",
     "N=1; N=2; N=17; N=18; N=130", "vinsertps", 0, 0},
    // A scan takes three steps for eight lanes, and one more for what came before.
    {"x86-64-v3",
     "input a: u8[N]\nrecurrence f(x in 0..N): i32 else 0\nf(x) = f(x - 1) + a(x)\noutput f[N]", "",
     "N=0; N=8; N=9; N=100", "vpaddd", 4, 5},
    {"x86-64-v3", ROW("f32", "a(x) * b(x)"), "f.vectorize(x, 8)", "N=9", "andq\t$-64, %rsp", 1, 2},
    {"aarch64", ROW("u8", "u8((i32(a(x)) + b(x) + 1) >> 1)"), "f.vectorize(x, 16)", "N=50",
     "urhadd\tv", 1, 1},
    {"aarch64", ROW("i16", "i16((i32(a(x)) * 181 + 128) >> 8)"), "f.vectorize(x, 8)", "N=50",
     "sqrdmulh\tv", 1, 1},
    {"aarch64", "input levels: u8[64]\n" ROW("u8", "levels(a(x) >> 2)"), "f.vectorize(x, 16)",
     "N=50", "tbl\tv", 1, 1},
};

START_TEST(a_kernel_has_the_instruction_and_the_answer)
{
    show_assembly(kernels[_i].target, kernels[_i].algorithm, kernels[_i].schedule);
    int found = count(assembly, kernels[_i].instruction);
    ck_assert_msg(found >= kernels[_i].least && found <= kernels[_i].most, "%d times in:\n%.3000s",
                  found, assembly);
    expect_agreement((Trial)CASE(kernels[_i].algorithm, kernels[_i].schedule, kernels[_i].values));
}
END_TEST

static const struct {
    const char *algorithm, *schedule, *values;
    const char *access; // that the fastest version has
} versions[] = {
    {FUSED("a(y, x) * 2"), "f.fuse(y, x, t).vectorize(t, 8)", "H=5 W=3; W=8; W=21",
     "f(8 * t + lane) = a(8 * t + lane) * 2"},
    {FUSED("a(y, x) * b(x)"), "f.fuse(y, x, t).vectorize(t, 8)", "H=5 W=3; W=8; W=21",
     "b((8 * t) % W + lane)"},
    // A clamp on a value does not keep whole tiles from their own code.
    {"input a: f32[N]\nparam s: f32\nf(x) = a(clamp(i32(f32(x) * s), 0, N - 1))\noutput f[N]",
     "f.vectorize(x, 8)", "N=30 s=0.5; s=3", "vectorized lane in 0..8:\n    f(x.start + lane)"},
    // Nor does a tail that shifts keep the clamps in them.
    {"input a: f32[N]\np = pad_edge(a, N)\nf(x) = p(x - 1)\noutput f[N]",
     "f.split(x, x, xi, 8, shift).vectorize(xi)", "N=30; N=7", "a(min(8 * x, N - 8) + lane - 1)"},
    // The long chains of a math function overlap, two vectors at a time.
    {ROW("f32", "exp(a(x))"), "f.vectorize(x, 40)", "N=39; N=90", "vectorized lane in 0..16"},
    // What waits for no earlier iteration of a scatter or a recurrence is computed in vectors.
    {"input a: f32[N]\nh(k) = 0\nh(clamp(i32(log(a(n)) * 9), 0, 31)) += 1 for n in 0..N\noutput "
     "h[32]",
     "", "N=7; N=8; N=64; N=203", "h(h.part0(n)) = h(h.part0(n)) + 1"},
    {"input a: f32[N]\nrecurrence s(n in 0..N): f32 else 0.0\ns(n) = 0.5 * s(n - 1) + "
     "tanh(a(n))\noutput s[N]",
     "", "N=7; N=8; N=64; N=203", "s.part0(8 * vector + lane) = "},
    // Positions stay in 32-bit lanes, even where they need 64 bits. These take chunks of four.
    {"input a: f32[K, N]\nf(x) = {inf, i64(-7)}\nf(x) argmin= {a(k, x), k * 134217728 + 5} for k "
     "in reversed(0..K)\noutput f[N]",
     "f.update(0).vectorize(x, 16).reorder(k, x.lanes)", "K=0 N=16; K=1 N=3; K=4 N=16; K=41 N=37",
     "f.1.acc.offset(lane + 8)"},
    // An edge tile of bytes that is only short of rows keeps its vectors.
    {"input a: u8[K, M]\ninput b: u8[K, N]\nf(y, x) = max(a(k, y) ^ b(k, x) for k in 0..K)\noutput "
     "f[M, N]",
     "f.update(0).tile(y, x, yi, xi, 3, 32).reorder(k, yi, xi).unroll(yi).vectorize(xi)",
     "K=3 M=4 N=70; K=1 M=1 N=31", "if 32 * x + 31 < N:\n"},
    // A constant channel is stored with the others.
    {RGB "f(x, c) = select(c == 3, 1.0, f32(a(x, min(c, 2))))\noutput f[N, 4]",
     "f.vectorize(x, 32).reorder(c, x.lanes).unroll(c)", "N=70; N=5",
     ", f(128 * x + 4 * lane + 3) ="},
    // A cache line holds 21 pixels.
    {"input a: u8[H, W, 3]\nf(y, x, c) = a(y, x, c)\noutput f[H, W, 3]", "f.prefetch(a, y, 1)",
     "H=3 W=50", "(W + 20) / 21"},
};

START_TEST(the_usual_case_has_plain_accesses)
{
    SchContext *context = sch_context_new();
    SchSchedule *schedule = parse_texts(context, versions[_i].algorithm, versions[_i].schedule);
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = "x86-64-v3";
    assembly = sch_show(schedule, &options, SCH_VIEW_IR);
    ck_assert_msg(strstr(assembly, versions[_i].access), "%.3000s", assembly);
    sch_schedule_free(schedule);
    sch_context_free(context);
    expect_agreement(
        (Trial)CASE(versions[_i].algorithm, versions[_i].schedule, versions[_i].values));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, free_assembly);
    tcase_add_loop_test(tests, the_inner_loop_is_short_and_never_goes_lane_by_lane, 0,
                        COUNT(patterns));
    tcase_add_loop_test(tests, a_kernel_has_the_instruction_and_the_answer, 0, COUNT(kernels));
    tcase_add_loop_test(tests, the_usual_case_has_plain_accesses, 0, COUNT(versions));
    tcase_add_loop_test(tests, the_answer_is_the_interpreters, 0, COUNT(patterns));
}
