// Each kind of algorithm gets the directives that suit it, and keeps its answer.

#include "auto/requests.h"

#define TOTAL "input a: f32[N]\ns() = sum(a(k) for k in 0..N)\noutput s[]"
#define HISTOGRAM \
    "input a: u8[H, W]\nh(v) = 0\nh(a(y, x)) += 1 for y in 0..H, x in 0..W\noutput h[256]"
#define ARGMAX \
    "input a: f32[N]\ns() = {-inf, i64(-1)}\ns() argmax= {a(k), k} for k in 0..N\noutput s[]"
#define WEIGHTED                                                                             \
    "input x: f32[T, N]\ninput v: f32[N, D]\nm(t) = -inf\nm(t) max= x(t, j) for j in 0..N\n" \
    "e(t, j) = exp(x(t, j) - m(t))\nl(t) = sum(e(t, j) for j in 0..N)\n"                     \
    "o(t, d) = sum(e(t, j) * v(j, d) for j in 0..N)\ny(t, d) = o(t, d) / l(t)\noutput y[T, D]"
#define BACKWARD                                                                     \
    "input q: f32[T, 16]\ninput k: f32[T, 16]\ninput dy: f32[T, 16]\n"               \
    "s(t, p) = sum(q(t, c) * k(p, c) for c in 0..16)\ne(t, p) = s(t, p) * s(t, p)\n" \
    "y(t, d) = sum(e(t, p) * k(p, d) for p in 0..t + 1)\ndq = gradient(y, q, dy)\n"  \
    "output y[T, 16]\noutput dq[T, 16]"
#define CONVOLUTION                                                                               \
    "input a: f32[32, 9, 9]\nconst input w: f32[48, 32, 3, 3]\n"                                  \
    "f(o, y, x) = sum(a(k, y + j, x + i) * w(o, k, j, i) for k in 0..32, j in 0..3, i in 0..3)\n" \
    "output f[48, 7, 7]"
#define BYTES                                      \
    "input A: u8[M, K]\nconst input B: i8[K, N]\n" \
    "C(i, j) = sum(i32(A(i, k)) * B(k, j) for k in 0..K)\noutput C[M, N]"
#define COLOURS "input p: u8[H, W, C]\no(y, x, c) = p(y, x, c) + 9\noutput o[H, W, C]"
#define RAGGED                                                              \
    "input v: i32[Z]\ninput row: i8[_]\nat(i) = clamp(i64(row(i)), 0, Z)\n" \
    "y(i) = sum(v(p) for p in at(i)..at(i + 1))\noutput y[M]"
#define HEAT                                                                                       \
    "param T: i64\ninput a: i32[N, N]\n"                                                           \
    "recurrence u(t in 0..T, y in 1..N - 1, x in 1..N - 1): i32 else a(y, x)\n"                    \
    "u(t, y, x) = u(t - 1, y - 1, x) + u(t - 1, y + 1, x) - u(t - 1, y, x - 1) + u(t - 1, y, x + " \
    "1)\n"                                                                                         \
    "f(y, x) = u(T - 1, y, x)\noutput f[N, N]"
#define DISTANCE                                                                                \
    "input a: u8[M]\ninput b: u8[N]\nrecurrence d(i in 0..M, j in 0..N): i32 else i32(i + j + " \
    "2)\n"                                                                                      \
    "d(i, j) = min(d(i - 1, j - 1) + i32(a(i) != b(j)), min(d(i - 1, j), d(i, j - 1)) + 1)\n"   \
    "f() = d(M - 1, N - 1)\noutput f[]"
#define ELIMINATION                                                                                \
    "input A: i32[N, N]\nrecurrence U(i in 0..N, j in 0..N): i32 else 0\n"                         \
    "s(i, j) = sum(U(i, k) * U(k, j) for k in 0..min(i, j))\nU(i, j) = A(i, j) - s(i, j)\noutput " \
    "U[N, N]"
#define GATES                                                                                      \
    "const input w: i32[64, 32]\nrecurrence c(t in 0..5, b in 0..8, j in 0..32): i32 else 1\n"     \
    "recurrence h(t in 0..5, b in 0..8, j in 0..32): i32 else 1\n"                                 \
    "z(t, b, g) = sum(h(t - 1, b, k) * w(g, k) for k in 0..32)\n"                                  \
    "c(t, b, j) = c(t - 1, b, j) + z(t, b, j)\nh(t, b, j) = c(t, b, j) * z(t, b, j + 32)\noutput " \
    "h[5, 8, 32]"
#define FILTER                                                               \
    "input a: f32[H, W]\nrecurrence u(y in 0..H, x in 0..W): f32 else 0.0\n" \
    "u(y, x) = 0.5 * u(y, x - 1) + a(y, x)\noutput u[H, W]"
#define HALVES                                                                                     \
    "input A: bf16[M, K]\ninput B: bf16[K, N]\n"                                                   \
    "C(i, j) = sum(f32(A(i, k)) * f32(B(k, j)) for k in 0..K)\ny(i, j) = max(C(i, j), 0)\noutput " \
    "y[M, N]"
#define PADDED                                                                                  \
    "input a: i32[16, 2, 15]\ninput w: i32[16, 16, 3]\npadded = pad_constant(a, 0, _, _, 15)\n" \
    "f(o, y, x) = sum(padded(k, y, x + i - 1) * w(o, k, i) for k in 0..16, i in 0..3)\noutput " \
    "f[16, 2, 15]"
#define FORCES                                                                              \
    "input p: f32[N, 3]\nr(i, j) = sum(p(i, c) * p(j, c) for c in 0..3)\n"                  \
    "x(i) = sum(sqrt(r(i, j)) for j in 0..N)\ny(i) = max(sqrt(r(i, j)) * p(j, 0) for j in " \
    "0..N)\noutput x[N]\noutput y[N]"
#define ORBITS                                                                                \
    "input a: f32[N]\nrecurrence u(t in 0..50, i in 0..N): f32 else a(i)\nrecurrence v(t in " \
    "0..50, i in 0..N): f32 else 0.0\n"                                                       \
    "u(t, i) = u(t - 1, i) + v(t - 1, i)\nv(t, i) = v(t - 1, i) - u(t, i)\nf(i) = u(49, "     \
    "i)\noutput f[N]"
#define ROTATIONS \
    "input q: f32[T, 32, 64]\nf(t, h, d) = q(t, h, d) * sin(f32(t * d))\noutput f[T, 32, 64]"
#define THREE_BY_THREE(pixel, weight, type)                                 \
    "input a: " pixel "[30, 30, 64]\nconst input w: " weight                \
    "[64, 64, 3, 3]\nf(y, x, o) = sum(" type "(a(y + j, x + i, k)) * " type \
    "(w(o, k, j, i)) for k in 0..64, j in 0..3, i in 0..3)\n"               \
    "output f[28, 28, 64]"
#define PATHS                                                                         \
    "input a: f32[N]\nrecurrence s(n in 0..N, t in 0..30): f32 else a(n)\ns(n, t) = " \
    "sqrt(abs(s(n, t - 1)) + 1)\nf(n) = s(n, 29)\noutput f[N]"
#define KNAPSACK                                                                                \
    "input w: u8[N]\nrecurrence b(i in 0..N, c in 0..900): i32 else 0\nb(i, c) = max(b(i - 1, " \
    "c), b(i - 1, c - i64(w(i))) + 1)\nf() = b(N - 1, 899)\noutput f[]"
#define BOX                                                                                        \
    "input a: i32[H + 8, W + 8]\ninput w: i32[9, 9]\nf(y, x) = sum(a(y + j, x + i) * w(j, i) for " \
    "j in 0..9, i in 0..9)\noutput f[H, W]"
#define SPREAD                                                                                     \
    "input a: i32[32, N]\ninput w: i32[32, 8, 4]\nf(c, x) = 0\nf(c, 2 * x + i) += a(k, x) * w(k, " \
    "c, i) for k in 0..32, x in 0..N, i in 0..4\noutput f[8, N]"
#define GATHERED                                                                                 \
    "input a: i32[32, _]\ninput w: i32[32, 8, 4]\nf(c, x) = sum(a(k, (x - i) / 2) * w(k, c, i) " \
    "for k in 0..32, i in 0..4 if (x - i) % 2 == 0)\noutput f[8, N]"
#define MEAN                                                                                       \
    "input a: u8[H + 14, W + 14]\nf(y, x) = sum(i32(a(y + j, x + i)) for j in 0..15, i in 0..15) " \
    "/ 225\noutput f[H, W]"
#define SOLVE                                                                               \
    "input L: i32[N, N]\ninput B: i32[N, M]\nrecurrence X(i in 0..N, j in 0..M): i32 else " \
    "0\nX(i, j) = B(i, j) - sum(L(i, k) * X(k, j) for k in 0..i)\noutput X[N, M]"
#define GRAM "input a: i32[N, K]\nf(i, j) = sum(a(i, k) * a(j, k) for k in 0..K)\noutput f[N, N]"
#define BOTH_WAYS                                                                       \
    "input a: i32[N, K]\ninput b: i32[N, K]\np(i, j) = sum(a(i, k) * b(j, k) for k in " \
    "0..K)\nf(i, j) = p(i, j) + p(j, i)\noutput f[N, N]"
#define BLOCKS                                                                                    \
    "input a: i8[T, 256]\ninput w: u8[4, 4096]\ninput s: i32[8, 64]\nd(b, t, n) = sum(i32(w(n / " \
    "16, (8 * b + k / 4) * 64 + n % 16 * 4 + k % 4)) * i32(a(t, 32 * b + k)) for k in "           \
    "0..32)\nf(t, n) = sum(d(b, t, n) * s(b, n) for b in 0..8)\noutput f[T, 64]"
#define SPECTRUM                                                                                 \
    "input a: f32[N]\nh(k) = 0\nh(clamp(i32(log(a(n)) * 9), 0, 31)) += 1 for n in 0..N\noutput " \
    "h[32]"
#define PAIRS                                                                                  \
    "input a: f32[N]\ngap(i, j) = max(a(i) * f32(k) - a(j) for k in 0..N / 1000 + 2)\nh(k) = " \
    "0.0\nh(i32(gap(i, j)) & 63) += gap(i, j) for i in 0..N, j in 0..N\noutput h[64]"
#define NEAREST                                                                                    \
    "input q: i32[64, 8]\ninput a: i32[N, 8]\ngap(i, j) = sum(abs(q(i, k % 8) - a(j, k % 8)) for " \
    "k in 0..40)\nf(i) = {999999, i64(-1)}\nf(i) argmin= {gap(i, j), j} for j in 0..N\noutput "    \
    "f[64]"
#define VOTES                                                                                    \
    "input a: u8[H, W + 4]\nf(c, y, x) = sum(i32(i64(a(y, x + i)) == c) for i in 0..5)\noutput " \
    "f[8, H, W]"
#define OFFSETS                                                                               \
    "input a: i32[N + 9]\ntable step: i32[5] = {0, 9, 4, 1, 7}\nf(x) = max(a(x + step(k)) / " \
    "(step(k) + 1) for k in 0..5)\noutput f[N]"
#define CHAINS                                                                                    \
    "input P: i32[B, 14, 14]\nrecurrence p(b in 0..B, t in 0..9, j in 0..14): i32 else 1\np(b, "  \
    "t, j) = sum(p(b, t - 1, i) * P(b, i, j) for i in 0..14)\nf(b, j) = p(b, 8, j)\noutput f[B, " \
    "14]"
#define CHECKSUMS                                                                                  \
    "input a: u8[B, N]\nrecurrence s(b in 0..B, n in 0..N): u32 else 1\ns(b, n) = (s(b, n - 1) * " \
    "31 + u32(a(b, n))) % 65521\nf(b) = s(b, N - 1)\noutput f[B]"

static const struct {
    Request request;
    const char *present[3], *absent;
    const char *values; // to run it on
} patterns[] = {
    {{.algorithm = BLUR}, {"vectorize(x", "parallel(y"}, NULL, "H=70 W=75; H=3 W=3"},
    {{.algorithm = SPECTRUM, .threads = 1}, {"h.vectorize(k"}, "unroll(n", "N=150"},
    {{.algorithm = PAIRS, ESTIMATE("N", 8000), .threads = 1, .math = SCH_MATH_STRICT},
     {"gap.compute_at(h.update(0), i"},
     NULL,
     "N=37"},
    {{.algorithm = NEAREST, ESTIMATE("N", 200000), .threads = 1},
     {"gap.compute_at("},
     NULL,
     "N=300"},
    {{.algorithm = MATMUL, ESTIMATE("M", 8), .threads = 1},
     {"split(k, k, ki, 16)"},
     "B.cache_read",
     "M=9 N=70 K=21"},
    {{.algorithm = "input a: f32[N]\nrecurrence v(t in 0..N): f32 else 1.0\nv(t) = 0.5 * v(t - 1) "
                   "+ abs(a(t))\nl() = max(log(v(t)) for t in 0..N)\noutput l[]",
      ESTIMATE("N", 2000000)},
     {"vectorize("},
     "tally",
     NULL},
    {{.algorithm = "input a: u8[N]\nh(k) = 0\nh(a(n) % 4) += 1 for n in 0..N\noutput h[4]",
      ESTIMATE("N", 2000000)},
     {"align_storage(k, 32)"},
     NULL,
     "N=300"},
    {{.algorithm = VOTES}, {"vectorize(x"}, "scatter", "H=3 W=70"},
    {{.algorithm = OFFSETS}, {"f.expand()"}, "tabulate", "N=70"},
    {{.algorithm = CHAINS}, {"p.vectorize(b", "P_packed.compute_at(p, b)"}, NULL, "B=37; B=1"},
    {{.algorithm = CHECKSUMS},
     {"s.vectorize(b", "a_packed.compute_at(s, n)"},
     NULL,
     "B=37 N=300; B=1 N=1"},
    {{.algorithm = BLUR, .threads = 1}, {"vectorize(x"}, "parallel", "H=9 W=40"},
    {{.algorithm = STEPS, ESTIMATE("H", 8000)},
     {"b.store_at(d", "c.store_at(d"},
     "root",
     "H=150 W=21"},
    {{.algorithm = MATMUL},
     {"B.cache_read(C", "split_storage", ", 6"},
     NULL,
     "M=13 N=37 K=9; M=1 N=1 K=0"},
    {{.algorithm = MATMUL, ESTIMATE("M", 1)}, {"vectorize(j"}, "cache_read", "M=2 N=70 K=150"},
    {{.algorithm = TOTAL, ESTIMATE("N", 1000000)},
     {"rfactor(k", "parallel(part)", "vectorize(ki"},
     NULL,
     "N=70000; N=0"},
    {{.algorithm = TOTAL, ESTIMATE("N", 1000000), .math = SCH_MATH_STRICT},
     {"unroll"},
     "rfactor",
     "N=77"},
    {{.algorithm = TOTAL}, {"vectorize(k"}, "rfactor", "N=77"},
    {{.algorithm = FORCES, .math = SCH_MATH_STRICT}, {"r.expand()"}, "r.compute", "N=37"},
    {{.algorithm = FORCES}, {"r.expand()", "x.join(x_group, y)"}, "r.compute", NULL},
    {{.algorithm = ORBITS, ESTIMATE("N", 9000)},
     {"u.join(u_group, v)", "reorder(i, t)", "parallel(i"},
     NULL,
     "N=70"},
    {{.algorithm = ROTATIONS}, {"f.tabulate(f_table, t, d)"}, NULL, "T=3"},
    {{.algorithm = SPREAD}, {"f.update(0).presum(f_sums)"}, NULL, "N=19"},
    {{.algorithm = GATHERED}, {"polyphase(x, x_phase, 2"}, NULL, "N=19"},
    {{.algorithm = THREE_BY_THREE("u8", "i8", "i32"), .target = "x86-64-v3"},
     {"winograd(f_winograd, j, i)", "tensorize(dot2"},
     "tabulate",
     NULL},
    {{.algorithm = THREE_BY_THREE("f32", "f32", "f32"), .math = SCH_MATH_FAST},
     {"winograd(f_winograd, j, i)", "f_winograd_weights.compute_ahead()"},
     NULL,
     NULL},
    {{.algorithm = THREE_BY_THREE("f32", "f32", "f32")}, {"vectorize(o"}, "winograd", NULL},
    {{.algorithm =
          "input a: f32[4, 96, 96]\ninput b: f32[4, 96, 96]\nf(n, i, j) = sum(a(n, i, k) * "
          "b(n, k, j) for k in 0..96)\noutput f[4, 96, 96]"},
     {"vectorize(j"},
     "unroll(n)",
     NULL},
    {{.algorithm = "input a: i32[M, N]\nf(y, x) = max(a(y, j) for j in max(x - 250, 0)..x + 1)\n"
                   "output f[M, N]"},
     {"rebase(j)", "f_blocks2)"},
     NULL,
     "M=2 N=300"},
    {{.algorithm =
          "input a: i32[N]\ninput w: i32[64]\nf(x) = sum(a(j) * w(x - j) for j in max(x - 63, "
          "0)..x + 1)\noutput f[N]"},
     {"rebase(j)"},
     NULL,
     "N=200"},
    {{.algorithm =
          "input a: i32[N]\nf(x) = sum(a(i) for i in x * N / 7..(x + 1) * N / 7)\noutput f[7]"},
     {"vectorize(i"},
     "unroll(x",
     "N=200"},
    {{.algorithm =
          "input a: u8[N]\nf(p, q) = sum(1 for i in 1..N if i64(a(i - 1)) == p && i64(a(i)) == "
          "q)\noutput f[256, 256]"},
     {"scatter(p)", "scatter(q)"},
     NULL,
     "N=70"},
    {{.algorithm = PATHS}, {"vectorize(n", "split_storage(n"}, NULL, "N=37"},
    {{.algorithm = KNAPSACK}, {"b.vectorize(c"}, NULL, "N=5"},
    {{.algorithm = "input a: i32[20, 20, 64]\ninput w: i32[3, 3, 64]\np = pad_constant(a, 0, 20, "
                   "20, _)\nf(y, x, c) = sum(p(y + j - 1, x + i - 1, c) * w(j, i, c) for j in "
                   "0..3, i in 0..3)\noutput f[N, 20, 64]",
      ESTIMATE("N", 20)},
     {"unroll(j)"},
     "p.compute",
     "N=20"},
    {{.algorithm = "input a: i32[N]\nrecurrence u(t in 0..900, n in 0..N): i32 else a(n)\nu(t, n) "
                   "= 3 * u(t - 1, n) + 1\nf(n) = max(u(t, n) for t in 0..900)\noutput f[N]"},
     {"f.update(0).tally()", "reorder(n, t)"},
     NULL,
     "N=70"},
    {{.algorithm = "input a: i32[N, 300]\nrecurrence u(n in 0..N, t in 0..300): i32 else 1\nu(n, "
                   "t) = 3 * u(n, t - 1) + a(n, t)\nf(n, t) = u(n, 299 - t) / 2\noutput f[N, 300]",
      ESTIMATE("N", 20000)},
     {"u.as_update()", "u.compute_at(f, n"},
     NULL,
     "N=70"},
    {{.algorithm = "input w: i32[40, 40]\ninput a: i32[N]\nrecurrence u(n in 0..N, t in 0..9, i in "
                   "0..40): i32 else a(n)\n"
                   "u(n, t, i) = sum(w(i, j) * u(n, t - 1, j) for j in 0..40) + 1\nf(n, i) = u(n, "
                   "8, i)\noutput f[N, 40]"},
     {"u.steps_first(t)", "u_sum.compute_at(u, t)"},
     NULL,
     "N=13"},
    {{.algorithm = "input a: i32[H, 4096]\nf(y, x) = a(y, x) + 1\ng(y, x) = a(2 * y, 2 * x) - a(2 "
                   "* y + 1, 2 * x + 1)\n"
                   "output f[H, 4096]\noutput g[H / 2, 2048]",
      ESTIMATE("H", 20000)},
     {"split(y, band, y, ", "compute_with("},
     NULL,
     "H=37"},
    {{.algorithm = "input a: f32[N, 300]\ns(n, t) = 0.0\ns(n, t) = a(n, t) / (3 + s(n, t - 1) * "
                   "s(n, t - 1)) for t in 0..300\n"
                   "g(n) = s(n, 299)\noutput g[N]"},
     {"a.cache_read(s, ", "vectorize(n"},
     NULL,
     "N=37"},
    {{.algorithm = "input a: f32[3, N]\nf(n, i, j) = a(i, n) / sqrt(a(j, n))\noutput f[N, 3, 3]"},
     {"unroll(i)", "unroll(j)"},
     NULL,
     "N=19"},
    {{.algorithm = BOX}, {"unroll(j)"}, NULL, "H=19 W=37"},
    {{.algorithm = MEAN},
     {"separate(j, f_sum_j)", "narrow(f_sum_j_narrow)", "f_sum.narrow("},
     NULL,
     "H=9 W=70"},
    {{.algorithm = "input key: u8[N]\ninput a: i32[N, M]\nf(c, d) = sum(a(n, d) for n in 0..N if "
                   "key(n) == c)\noutput f[200, M]"},
     {"scatter(c)"},
     NULL,
     "N=70 M=9"},
    {{.algorithm = "input a: i32[M, N]\nf(y, x) = sum(a(j, i) for j in 0..y + 1, i in 0..x + "
                   "1)\noutput f[M, N]"},
     {"running(j, ", "running(i, "},
     NULL,
     "M=9 N=70"},
    {{.algorithm =
          "input a: u8[M, N]\nf(y, x) = u8(255 * pow(f32(a(y, x)) / 255, 0.45))\noutput f[M, N]"},
     {"f.lookup(", "f_keyed.compute_root"},
     NULL,
     "M=3 N=99"},
    {{.algorithm = "input a: i32[N]\ninput b: i32[N]\nf(n) = sum(a(k) * b((n - k) % N) for k in "
                   "0..N)\noutput f[N]"},
     {"lookup(", "f_keyed.compute_"},
     NULL,
     "N=70"},
    {{.algorithm = "input a: f32[5, 5, 16]\nconst input w: f32[32, 16, 3, 3]\np = pad_constant(a, "
                   "0.0, 5, 5, _)\nf(y, x, o) = sum(p(y + j - 1, x + i - 1, k) * w(o, k, j, i) for "
                   "k in 0..16, j in 0..3, i in 0..3)\noutput f[5, 5, 32]"},
     {"trim(", "f_nans_j.compute_ahead"},
     NULL,
     ""},
    {{.algorithm = "input a: i32[M, N]\nrecurrence u(t in 0..90, y in 0..M, x in 0..N): i32 else "
                   "a(y, x)\nu(t, y, x) = u(t - 1, y, N - 1 - x) + 1\nf(t) = max(u(t, y, x) for y "
                   "in 0..M, x in 0..N)\noutput f[90]"},
     {"f.record(t, "},
     NULL,
     "M=3 N=70"},
    {{.algorithm = GRAM}, {"f.mirror(i, j, f_half)"}, "f_half.compute_at", "N=53 K=5"},
    {{.algorithm = BOTH_WAYS}, {"p.update(0)"}, "p.compute_at", "N=19 K=5"},
    {{.algorithm = BLOCKS}, {"d.compute_at(f", "tensorize(dot4"}, NULL, "T=7"},
    {{.algorithm = "size N\ninput h: f32[K]\ninput a: f32[N + K]\nf(t) = sum(a(t + k) * h(k) for k "
                   "in 0..K)\noutput f[N]",
      .threads = 1},
     {"split(k, k, kv, 8).unroll(k, 4)"},
     NULL,
     "N=70 K=37"},
    {{.algorithm = "input x: i32[N]\nrecurrence b(i in 0..N, k in 0..20): i32 else 1\nb(i, k) = "
                   "x(i) * b(i, k - 1) - b(i, k - 2)\nf(i) = b(i, 19)\noutput f[N]",
      .threads = 1},
     {"b.vectorize(i, 32)", "f.vectorize(i"},
     NULL,
     "N=70"},
    {{.algorithm = "input a: i32[H + 4, W + 4]\nf(y, x) = sum(a(j, i) for j in y..y + 5, i in x..x "
                   "+ 5)\noutput f[H, W]"},
     {"rebase(j)", "separate(j"},
     NULL,
     "H=9 W=40"},
    {{.algorithm = "input a: i32[H + 8, W + 8]\nf(y, x) = {0, 0}\nf(y, x) += {a(y + j, x + i), "
                   "i32(j) * a(y + j, x + i)} for j in 0..9, i in 0..9\noutput f[H, W]"},
     {"separate(i, f_i)"},
     "f_i2",
     "H=3 W=40"},
    {{.algorithm =
          "input a: f32[N]\ng(k) = exp(sin(f32(k)))\nrecurrence v(t in 0..256, j in 0..N): f32 "
          "else a(j)\nv(t, j) = max(v(t - 1, j), g(j - t))\nf(j) = v(255, j)\noutput f[N]"},
     {"g.compute_root()"},
     NULL,
     "N=9"},
    {{.algorithm = SOLVE}, {"peel(k"}, NULL, "N=101 M=37"},
    {{.algorithm = HISTOGRAM}, {"rfactor(y", "reorder_storage(part, v)"}, NULL, "H=70 W=9"},
    {{.algorithm = ARGMAX}, {"rfactor(ki, lane", "vectorize(lane"}, NULL, "N=99; N=0"},
    {{.algorithm = WEIGHTED, ESTIMATE("D", 64)},
     {"m.online(j", "compute_at(merged.update(0), chunk)"},
     NULL,
     NULL},
    {{.algorithm = WEIGHTED, ESTIMATE("N", 100)}, {"vectorize"}, "online", NULL},
    {{.algorithm = WEIGHTED, .math = SCH_MATH_STRICT}, {"vectorize"}, "online", "T=7 N=9 D=20"},
    {{.algorithm = BACKWARD, ESTIMATE("T", 8192)},
     {"\ns.compute_at(", "\ns_for_dq.compute_at("},
     "adjoint.compute_root",
     "T=53"},
    {{.algorithm = "input a: f32[N]\nf(i) = a(i / 3) * f32(i % 3)\noutput f[3 * N]"},
     {"3 * vec"},
     NULL,
     "N=37"},
    // A shifted tile of `out` would make the product gather from its panels.
    {{.algorithm = "input a: f64[K, N]\nu(i, k) = a(k, i) - 1\nv(k, j) = a(k, j) - 1\n"
                   "p(i, j) = sum(u(i, k) * v(k, j) for k in 0..K)\nout(i, j) = p(i, j) / f64(K)\n"
                   "output out[N, N]",
      .threads = 1},
     {"split_storage"},
     "out.split(i, i, iv, 8, shift)",
     "K=5 N=27"},
    {{.algorithm = CONVOLUTION}, {"w_packed.compute_ahead()", "split_storage(o"}, NULL, NULL},
    {{.algorithm = BYTES},
     {"A.widen(", "tensorize(dot2", "B_wide.compute_ahead()"},
     NULL,
     "M=7 N=37 K=11"},
    {{.algorithm = BYTES, ESTIMATE("M", 2)}, {"tensorize(dot4"}, "widen", "M=7 N=37 K=11"},
    {{.algorithm = BYTES, .target = "x86-64-v3+vnni"},
     {"tensorize(dot4", "B_packed.compute_ahead()"},
     "widen",
     NULL},
    {{.algorithm = "input q: f32[12, T, 64]\ns(h, t, p) = sum(q(h, t, c) * q(h, p, c) for c in "
                   "0..64)\ne(h, t, p) = exp(s(h, t, p) - max(s(h, t, j) for j in 0..t + 1))\nl(h, "
                   "t) = sum(e(h, t, j) for j in 0..t + 1)\no(h, t, d) = sum(e(h, t, j) * q(h, j, "
                   "d) for j in 0..t + 1) / l(h, t)\noutput o[12, T, 64]",
      .threads = 1},
     {"merged.update(0).split(t, t, ti"},
     NULL,
     NULL},
    {{.algorithm = "input a: f32[30, N]\nrecurrence u(n in 0..N, p in 0..2, t in 0..30): f32 else "
                   "1.0\nu(n, p, t) = sqrt(abs(a(t, n))) * u(n, p, t - 1) + f32(p)\nf(n) = u(n, 0, "
                   "29) - u(n, 1, 29)\noutput f[N]"},
     {"vectorize(n", "unroll(p)"},
     NULL,
     "N=70; N=3"},
    {{.algorithm = "input w: f32[4, 32]\ninput a: f32[N, 4, 4, 3]\ng(n, u, v, c) = sum(w(i, u) * "
                   "w(j, v) * a(n, i, j, c) for i in 0..4, j in 0..4)\nf(n, u, v, c) = select(c < "
                   "3, g(n, u, v, c), 7)\noutput f[N, 32, 32, 6]"},
     {"g.update(0)"},
     "split_storage",
     NULL},
    {{.algorithm = "input A: i8[M, K]\ninput B: u8[K, N]\ncode(k, j) = B(k, j) & 15\nC(i, j) = "
                   "sum(i32(A(i, k)) * code(k, j) for k in 0..K)\noutput C[M, N]"},
     {"C_tile.update(0)"},
     "widen",
     "M=7 N=37 K=11"},
    {{.algorithm = "input a: f32[D, N]\ninput b: f32[N]\ng(x) = pow(b(x), 5.26)\nf(x) = sum(a(d, "
                   "x) * g(x) for d in 0..D)\noutput f[N]",
      .threads = 1},
     {"g.compute_"},
     NULL,
     "D=9 N=70"},
    {{.algorithm = MATMUL, ESTIMATE("N", 21)}, {"B.cache_read(C"}, NULL, "M=9 N=21 K=5"},
    {{.algorithm = "input a: f32[32, 128, 128]\nconst input w: f32[32, 32]\nf(o, y, x) = "
                   "max(sum(a(k, y, x) * w(o, k) for k in 0..32), 0)\noutput f[32, 128, 128]",
      .threads = 1},
     {"vectorize("},
     "expand",
     NULL},
    {{.algorithm = COLOURS, ESTIMATE("C", 3)},
     {"specialize(C == 3 && stride(p, 1) == 3 && stride(o, 1) == 3)", "vectorize(c, 3)"},
     NULL,
     "H=3 W=70 C=3; H=3 W=70 C=5; H=2 W=9 C=1"},
    {{.algorithm = RAGGED}, {"y.update(0)"}, "update(0).vectorize(i", "M=20 Z=90"},
    {{.algorithm = HEAT, ESTIMATE("T", 100)},
     {"skew(y, t, 1)", "tile(t, y", "parallel(t)"},
     NULL,
     "N=21 T=35"},
    {{.algorithm = DISTANCE}, {"skew(j, i, 1).reorder(j, i).vectorize(i"}, NULL, "M=40 N=23"},
    {{.algorithm = ELIMINATION}, {"peel(k, 96, s_far)", "s_far.compute_at(U, i)"}, NULL, "N=101"},
    {{.algorithm = GATES}, {"w.cache_read(z", "z.update(0)."}, NULL, ""},
    {{.algorithm = FILTER}, {"reorder(x, row).unroll(row)"}, NULL, "H=7 W=9"},
    {{.algorithm = STEPS, .target = "cuda"},
     {"gpu_blocks", "c.compute_at(d, block)", "thread, 256"},
     NULL,
     "H=11 W=35"},
    {{.algorithm = STEPS, .target = "cuda", .block_threads = 512},
     {"yi, 16)", "thread, 512"},
     NULL,
     "H=17 W=5"},
    {{.algorithm = BLUR, .target = "cuda"},
     {"src.cache_read(bx", "src_tile.compute_at(by, block)"},
     NULL,
     "H=12 W=37"},
    {{.algorithm = TOTAL, .target = "cuda", ESTIMATE("N", 1000000)},
     {"rfactor(k", "gpu_lanes(ki, 32)"},
     NULL,
     "N=5000"},
    {{.algorithm = MATMUL, .target = "cuda"},
     {"C_sums.compute_at(C, block).store_in(register)", "A_tile.compute_at(C_sums.update(0), k)",
      "multibuffer(2)"},
     "mma",
     "M=13 N=70 K=19"},
    {{.algorithm = HALVES, .target = "cuda"},
     {"tensorize(mma", "C.compute_at(y, block)"},
     NULL,
     "M=20 N=40 K=40"},
    {{.algorithm = HALVES, .target = "cuda", .math = SCH_MATH_STRICT},
     {"store_in(register)"},
     "mma",
     NULL},
    {{.algorithm = PADDED, .target = "cuda"},
     {"padded_tile.compute_at(f_sums.update(0), k)"},
     NULL,
     ""},
    // What the user gave stays, and the rest is filled in.
    {{.algorithm = BLUR, .schedule = "bx.compute_root()"},
     {"bx.compute_root()", "bx.vectorize(x", "by.vectorize(x"},
     NULL,
     "H=9 W=40"},
    {{.algorithm = BLUR, .schedule = "knob n in {4, 8}\nby.unroll(x, n)"},
     {"knob n in {4, 8}\nby.unroll(x, n)\n"},
     "by.vectorize",
     "H=9 W=40"},
    {{.algorithm = STEPS, .schedule = "b.compute_at(d, y)"},
     {"b.compute_at(d, y)", "b.vectorize(x", "d.vectorize(x"},
     "c.",
     "H=9 W=40"},
    {{.algorithm = "param T: i64\ninput a: i32[N, 3]\n"
                   "recurrence s(t in 0..T, n in 0..N, i in 0..3): i32 else a(n, i)\n"
                   "s(t, n, i) = s(t - 1, n, i) + s(t - 1, n, (i + 1) % 3)\n"
                   "f(n, i) = s(T - 1, n, i)\noutput f[N, 3]"},
     {"s.vectorize(n", "unroll(i).", "reorder_storage(n, t, i, lane)"},
     NULL,
     "N=70 T=5; N=3 T=0"},
    {{.algorithm = "input a: i32[N, 4, 4]\n"
                   "recurrence L(n in 0..N, i in 0..4, j in 0..i + 1): i32 else 0\n"
                   "L(n, i, j) = (a(n, i, j) - sum(L(n, i, k) * L(n, j, k) for k in 0..j)) / (L(n, "
                   "j - 1, j - 1) | 1)\n"
                   "f(n) = L(n, 3, 3)\noutput f[N]"},
     {"L.vectorize(n"},
     NULL,
     "N=37"},
    {{.algorithm = "input K: i32[N, N]\nrecurrence u(t in 0..5, i in 0..N): i32 else 1\n"
                   "v(t, j) = sum(K(i, j) * u(t, i) for i in 0..N) % 7\n"
                   "u(t, i) = sum(K(i, j) * v(t - 1, j) for j in 0..N) % 5\n"
                   "f(i, j) = u(4, i) * v(4, j)\noutput f[N, N]"},
     {"f.tabulate(f_table, j)", "f_table.compute_"},
     NULL,
     "N=19"},
    {{.algorithm =
          "input a: u8[N]\n"
          "f(b) = sum(i32(1) for i in 0..N, j in 0..i if i64(a(i) ^ a(j)) == b)\noutput f[256]"},
     {"scatter(b)"},
     NULL,
     "N=40; N=1"},
    // An update with no loops, which reads a vast sum.
    {{.algorithm = "input a: i32[N, N]\ng(i, j) = sum(a(i, k) * a(k, j) for k in 0..N)\n"
                   "f(x) = 0\nf(1) += g(0, 0) + g(N - 1, N - 1)\noutput f[2]",
      ESTIMATE("N", 9000)},
     {"g.update(0)"},
     NULL,
     "N=5"},
    // In the registers of f, the sum would be computed for all 160 channels.
    {{.algorithm =
          "input a: f32[30, 30, 128]\nconst input w: f32[3, 3, 128, 32]\n"
          "g(y, x, c) = sum(a(y + j, x + i, k) * w(j, i, k, c) for k in 0..128, j in 0..3, i in "
          "0..3)\n"
          "f(y, x, c) = select(c < 128, a(y, x, c), g(y, x, c - 128))\noutput f[28, 28, 160]",
      .target = "x86-64-v4",
      .threads = 1},
     {"g.update(0)"},
     "g.compute_at(f, c).unroll",
     NULL},
    {{.algorithm = STEPS, .schedule = "c.inline()"},
     {"c.inline()\n", "d."},
     "c.compute",
     "H=9 W=40"},
    {{.algorithm = STEPS, .schedule = "c.compute_ahead()"},
     {"c.compute_ahead()"},
     "b.",
     "H=9 W=40"},
    {{.algorithm = STEPS, .schedule = "c.unroll(x, 2)"},
     {"c.compute_root()"},
     "c.vectorize",
     "H=9 W=40"},
};

START_TEST(a_pattern_gets_its_directives)
{
    Request request = patterns[_i].request;
    const char *text = automatic(request);
    for (int i = 0; i < COUNT(patterns[_i].present) && patterns[_i].present[i]; i++)
        expect_part(text, patterns[_i].present[i], true);
    if (patterns[_i].absent)
        expect_part(text, patterns[_i].absent, false);
    if (patterns[_i].values)
        expect_same(request.algorithm, .schedule = text, .values = patterns[_i].values,
                    .target = request.target,
                    .is_repro = strstr(text, "rfactor(k") || strstr(text, "vectorize(k") ||
                                strstr(text, "reorder(k, kv") || strstr(text, "mma") ||
                                strstr(text, "trim("),
                    .has_small_inputs = true);
    arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_pattern_gets_its_directives, 0, COUNT(patterns));
}
