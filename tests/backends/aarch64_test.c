// NEON code really runs, under qemu-user unless this is an Arm machine, and gives the interpreter's
// bits.

#include "lower/cases.h"
#include "support/emulator.h"

#include <stdio.h>
#include <stdlib.h>

static void expect_agreement_on_arm(Trial trial) {
    trial.target = "aarch64";
    expect_agreement(trial);
}

// f(x) is the tuple of `members`, in which a, b and c are loaded values of the type.
static void expect_members_agree(const char *type, const char *members) {
    char algorithm[4000];
    snprintf(algorithm, sizeof algorithm,
             "input A: %s[N]\ninput B: %s[N]\ninput C: %s[N]\na(x) = A(x)\nb(x) = B(x)\n"
             "c(x) = C(x)\nf(x) = {%s}\noutput f[N]",
             type, type, type, members);
    // Whole vectors need no masks, which keeps a long tuple quick to compile.
    expect_agreement_on_arm((Trial){.algorithm = algorithm,
                                    .schedule = "f.vectorize(x, 8)",
                                    .values = "N:=1024",
                                    .layouts = LAYOUT_BEFORE_GUARD});
}

#define CASTS                                                                                 \
    "bool(a(x)), i8(a(x)), u8(a(x)), i16(a(x)), u16(a(x)), i32(a(x)), u32(a(x)), i64(a(x)), " \
    "u64(a(x)), f16(a(x)), bf16(a(x)), f32(a(x)), f64(a(x))"
#define ARITHMETIC                                                                                 \
    "a(x) + b(x), a(x) - b(x), a(x) * b(x), a(x) / b(x), -a(x), abs(a(x)), min(a(x), b(x)), "      \
    "max(a(x), b(x)), select(a(x) < b(x), a(x), c(x)), a(x) <= b(x), a(x) != b(x), sat_i8(a(x)), " \
    "sat_u16(a(x)), "

static const char *const integer_types[] = {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"};
static const char *const float_types[] = {"f16", "bf16", "f32", "f64"};

START_TEST(integer_operators)
{
    expect_members_agree(integer_types[_i],
                         ARITHMETIC "a(x) % b(x), a(x) / 7, a(x) % 10, a(x) << b(x), a(x) >> b(x), "
                                    "(a(x) & b(x)) | (~a(x) ^ c(x)), " CASTS);
}
END_TEST

START_TEST(float_operators)
{
    expect_members_agree(float_types[_i],
                         ARITHMETIC "floor(a(x)), ceil(a(x)), round(a(x)), "
                                    "trunc(a(x)), sqrt(a(x)), fma(a(x), b(x), c(x)), " CASTS);
}
END_TEST

START_TEST(bool_operators)
{
    expect_members_agree("bool", "a(x) && b(x), a(x) || !b(x), select(a(x), b(x), c(x)), " CASTS);
}
END_TEST

START_TEST(math_functions)
{
    char algorithm[400];
    snprintf(
        algorithm, sizeof algorithm,
        "input a: %s[N]\ninput b: %s[N]\nf(x) = {exp(a(x)), log(a(x)), tanh(a(x)), erf(a(x)), "
        "sin(a(x)), cos(a(x)), pow(a(x), b(x)), log2(a(x)), tan(a(x)), asin(a(x)), acos(a(x)), "
        "atan(a(x)), atan2(a(x), b(x)), sinh(a(x)), cosh(a(x)), exp2(a(x)), log1p(a(x)), "
        "expm1(a(x))}\noutput f[N]",
        float_types[_i], float_types[_i]);
    expect_agreement_on_arm((Trial){.algorithm = algorithm,
                                    .schedule = "f.vectorize(x, vec)",
                                    .values = "N:=400",
                                    .layouts = LAYOUT_BEFORE_GUARD});
}
END_TEST

#define EDGES "N=0; N=1; N=3; N=15; N=16; N=17; N=70"
#define LOOKUP "input i: u8[N]\ninput t: f32[8]\nf(x) = t(checked(i(x), 0, 7))\noutput f[N]"

static const Trial kernels[] = {
    // Guard tails, on elements of every width.
    CASE("input a: u8[N]\nf(x) = {a(x) + 1, i16(a(x)), f32(a(x)), i64(a(x)), a(x) > 9}\n"
         "output f[N]",
         "f.vectorize(x, 16)", EDGES),
    CASE("input a: f16[N]\ninput b: bf16[N]\nf(x) = {a(x) * a(x), b(x) + b(x)}\noutput f[N]",
         "f.vectorize(x, 8)", EDGES),
    // Inputs include signalling NaNs, which fmaxnm and fminnm would let through.
    CASE("input a: f32[N]\nf(x) = {max(a(x), 1), min(a(x), 2), select(a(x) > 3, a(x), 3), "
         "max(a(x) * 2, 1)}\noutput f[N]",
         "f.vectorize(x, 4)", "N=4001", .layouts = LAYOUT_BEFORE_GUARD),
    CASE("input a: f64[N]\nf(x) = clamp(a(x), 1, 2)\noutput f[N]", "", "N=4001",
         .layouts = LAYOUT_BEFORE_GUARD),
    // Gathers, and strided, reversed, padded and transposed accesses.
    CASE("input i: u8[N]\ninput t: i32[256]\nf(x) = t(i(x))\noutput f[N]", "f.vectorize(x, 8)",
         EDGES),
    CASE("input a: u8[_]\nf(x) = a(3 * x) + a(3 * x + 2) + a(100 - x)\noutput f[N]",
         "f.vectorize(x, 16)", EDGES),
    CASE("input a: i16[N]\np = pad_mirror(a, 0..N)\nf(x) = p(x - 2) - p(x + 2)\noutput f[N]",
         "f.vectorize(x, 8)", "N=1; N=7; N=40"),
    CASE("input a: f32[N, M]\nf(y, x) = a(x, y)\noutput f[M, N]",
         "f.tile(y, x, yi, xi, 4, 4).vectorize(yi).unroll(xi)", AROUND_4_BY_4),
    // Reductions.
    CASE("input a: i8[N]\ninput b: i8[N]\nf() = sum(i32(a(r)) * i32(b(r)) for r in 0..N)\n"
         "output f[]",
         "f.update(0).vectorize(r, 16)", EDGES),
    CASE("input a: f32[N]\nf() = sum(a(r) * a(r) for r in 0..N)\noutput f[]",
         "f.update(0).vectorize(r, 2 * vec)", EDGES, .is_repro = true),
    CASE("input a: f32[N, 9]\nf(x) = {-inf, i64(-1)}\nf(x) argmax= {a(x, r), r} for r in 0..9\n"
         "output f[N]",
         "f.update(0).vectorize(x, 4)", EDGES),
    // Parallel loops: atomics, and nested ones with scratch for each thread.
    CASE("input a: u8[N]\nf(x) = {0, u8(0)}\nf(a(r) % 4) = {f(a(r) % 4)[0] + 1, "
         "max(f(a(r) % 4)[1], a(r))} for r in 0..N\noutput f[4]",
         "f.update(0).atomic().parallel(r)", "N=1; N=5000"),
    CASE("input a: f64[_, _]\ng(y, x) = a(y, x) * 3\nf(y, x) = g(y, x) + g(y, x + 1)\n"
         "output f[M, N]",
         "f.parallel(y).vectorize(x, 4).parallel(x)\ng.compute_at(f, y).store_in(heap)",
         AROUND_4_BY_4, .threads = 4),
    // A frame of many pages, which must be probed.
    CASE("input a: i32[_]\ng(x) = a(x) + 1\nf(x) = g(x) * g(x + 1)\noutput f[N]",
         "f.split(x, x, xi, 4000)\ng.compute_at(f, x).store_in(stack).vectorize(x, 4)", "N=4100"),
    CASE("input a: f32[N]\ng(x) = a(x) * 2\nf(y, x) = g(x) + f32(y)\noutput f[3, N]",
         "g.compute_ahead().vectorize(x, 4)\nf.prefetch(g, y, 1)", EDGES),
    CASE(LOOKUP, "f.vectorize(x, 8)", EDGES, .has_small_inputs = true),
    CASE(LOOKUP, "f.vectorize(x, 8).parallel(x)", "N=70", .status = SCH_FAILED),
};

START_TEST(kernels_of_every_shape)
{
    expect_agreement_on_arm(kernels[_i]);
}
END_TEST

START_TEST(a_failure_brings_its_message)
{
    const char *message = describe_difference(
        &(Trial){"f(x) = checked(x - 5, 0, 7)\noutput f[1]", .target = "aarch64"});
    ck_assert_msg(strstr(message, "test.algo:1: checked in 'f'") && strstr(message, "-5"), "%s",
                  message);
}
END_TEST

static const struct {
    const char *stem, *values;
    bool is_repro;
} examples[] = {
    {"matmul/matmul", "M=1 N=1 K=1; M=12 N=16 K=9; M=31 N=45 K=20", true},
    {"matmul/matmul", "M=31 N=45 K=20", false},
    {"blur/blur", "H=3 W=3; H=40 W=300", false},
};

static void read_example(char *text, size_t capacity, const char *stem, const char *extension) {
    snprintf(text, capacity, "%s/examples/%s.%s", SOURCE_DIR, stem, extension);
    FILE *file = fopen(text, "re");
    ck_assert_ptr_nonnull(file);
    text[fread(text, 1, capacity - 1, file)] = '\0';
    fclose(file);
}

START_TEST(the_examples)
{
    char algorithm[8192], schedule[8192];
    read_example(algorithm, sizeof algorithm, examples[_i].stem, "algo");
    read_example(schedule, sizeof schedule, examples[_i].stem, "sched");
    expect_agreement_on_arm(
        (Trial)CASE(algorithm, schedule, examples[_i].values, .is_repro = examples[_i].is_repro));
}
END_TEST

void add_tests(TCase *tests) {
    if (needs_emulator("aarch64") && emulator_obstacle()) {
        printf("Skipped: %s\n", emulator_obstacle());
        exit(EXIT_SKIPPED);
    }
    tcase_add_loop_test(tests, integer_operators, 0, COUNT(integer_types));
    tcase_add_loop_test(tests, float_operators, 0, COUNT(float_types));
    tcase_add_test(tests, bool_operators);
    tcase_add_loop_test(tests, math_functions, 0, COUNT(float_types));
    tcase_add_loop_test(tests, kernels_of_every_shape, 0, COUNT(kernels));
    tcase_add_test(tests, a_failure_brings_its_message);
    tcase_add_loop_test(tests, the_examples, 0, COUNT(examples));
}
