// A Func has one value at each point, however it is read and wherever it is computed.

#include "base/arena.h"
#include "support/harness.h"
#include "support/known_answers.h"
#include "support/suite.h"

#include <stdio.h>

#define RESIZE                                            \
    "input a: f32[N]\np = pad_edge(a, N)\nsize M\n"       \
    "pos(x) = (f32(x) + 0.5) * (f32(N) / f32(M)) - 0.5\n" \
    "i(x) = clamp(i32(floor(pos(x))), -1, i32(N))\n"      \
    "t(x) = pos(x) - floor(pos(x))\n"                     \
    "out(x) = round(p(i(x)) * (1 - t(x)) + p(i(x) + 1) * t(x))\noutput out[M]"
#define RESIZED "a: 0 100 200; out: 0 0 0 5 21 37 53 68 84 100 116 132 147 163 179 195 200 200 200"
#define PEAK(score) "input x: f32[N]\ns(j) = " score "\nm() = -inf\nm() max= s(j) for j in 0..N\n"

static const KnownAnswer answers[] = {
    {RESIZE, RESIZED, .schedules = {"pos.compute_root()", "out.vectorize(x, 8)", AUTOMATIC}},
    {RESIZE, RESIZED, .schedules = {"out.gpu_tile(x, xi, 8)"}, .target = "cuda"},
    {PEAK("x(j) * 0.1 + 1.0") "out() = -1\nout() = i32(j) for j in 0..N if s(j) == m()\noutput "
                              "out[]",
     "x: 0 9; out: 1", .schedules = {"s.compute_root()", AUTOMATIC}},
    {PEAK("x(j) * 0.1") "e(j) = exp(s(j) - m())\nl() = sum(e(j) for j in 0..N)\n"
                        "out(j) = e(j) / l()\noutput out[N]",
     "x: -1e30 -1e30; out: 0.5 0.5", .schedules = {"s.compute_root()", AUTOMATIC}},
    // The same with the product written out twice.
    {"input x: f32[N]\nm() = -inf\nm() max= x(j) * 0.1 for j in 0..N\n"
     "out() = sum(exp(x(j) * 0.1 - m()) for j in 0..N)\noutput out[]",
     "x: -1e30 -1e30; out: 2", .schedules = {"m.online(j, b, 1, g)"}},
    // (1 + 2^-12)^2 is 1 + 2^-11 + 2^-24, and the last term shows only if the product is not
    // rounded.
    {"input a: f32[N]\nout(i) = a(i) * a(i) - 1\noutput out[N]", "a: 0x1.001p0; out: 0x1.0008p-11",
     .target = "interp"},
    {"input a: f32[N]\nout(i) = f32(a(i) * a(i)) - 1\noutput out[N]", "a: 0x1.001p0; out: 0x1p-11",
     .tolerance = 0},
    {"input a: f32[N]\nsquare(i) = a(i) * a(i)\nout(i) = square(i) - 1\noutput out[N]",
     "a: 0x1.001p0; out: 0x1p-11", .schedules = {"square.compute_root()"}},

    // Literals
    {"input a: f64[N]\nout(i) = a(i) * select(i == 0, 1.0 / 3, 0.1)\noutput out[N]",
     "a: 1 1; out: 0.3333333333333333 0.1", .schedules = {"out.vectorize(i, 4)"}},
    {"input a: f64[N]\nout(i) = a(i) + max(select(i == 0, 0.1, 1e50), 0.3)\noutput out[N]",
     "a: 0 0; out: 0.3 1e50", .tolerance = 0},
    {"input a: f64[N]\nout(i) = a(i) * -select(i == 0, 0.1, 0.2) + f64(0.1 * select(i == 0, 0, "
     "4))\noutput out[N]",
     "a: 1 1; out: -0.1 0.2", .tolerance = 0},
    {"out(i) = f64(select(i == 0, 0.1, 16777217))\noutput out[2]", "out: 0.1 16777217",
     .tolerance = 0},
    {"out(i) = i + select(i == 0, 1 << 40, 1)\noutput out[2]", "out: 0x1p40 2", .tolerance = 0},
    {"input a: u8[N]\nout(i) = a(i) + select(i == 0, 1, 2)\noutput out[N]", "a: 255 1; out: 0 3",
     .tolerance = 0},
    {"input a: u8[N]\nout(i) = a(i) + select(i == 0, 1, 300)\noutput out[N]",
     "a: 255 1; out: 256 301", .tolerance = 0},
    {"input a: f64[N]\nhalf(i) = 1.0 / 2\nout(i) = a(i) * half(i)\noutput out[N]",
     "a: 0.2; out: 0.1", .tolerance = 0},

    {"input a: f32[N]\nout(i) = sin(a(i))\noutput out[N]",
     "a: 1 1e7 -0x1p100; out: 0.84147098 0.42054779 0.87218361",
     .schedules = {"out.vectorize(i, 8)"}, .tolerance = 2e-7},
    {"input a: f32[N]\nout(i) = cos(a(i)) + 0 * sin(a(i))\noutput out[N]",
     "a: 1 1e7; out: 0.54030231 -0.90727039", .schedules = {"out.vectorize(i, 2).gpu_blocks(i)"},
     .tolerance = 2e-7, .target = "cuda"},

    {"input a: i32[2]\no() = {a(0), 0}\no() argmin= {a(1), 1}\nout() = o()[1]\noutput out[]",
     "a: 5 3; out: 1", .schedules = {AUTOMATIC}},
};

START_TEST(every_schedule_gives_the_right_value)
{
    ck_assert_str_eq(describe_mistake(&answers[_i]), "");
}
END_TEST

static const char *const rounded_by_default[] = {
    "w(i) = 1.0 / 3",
    "w(i) = select(i == 0, 0.5, 0.1)",
    "w(i) = 2 * select(i == 0, 0.5, 0.1)",
    "one(i) = 1.0\nw(i) = one(i) / 3",
    "w(i) = sum(0.1 for k in 0..N)",
    "t(i) = {1, 0.1}\nw(i) = t(i)[1]",
    "one(i) = 1.0\nw = pad_constant(one, 0.1, N)",
    "let s = select(N > 1, 0.1, 0.2)\nw(i) = s",
};

START_TEST(a_float_that_lost_digits_by_default_is_not_widened)
{
    char text[300];
    snprintf(text, sizeof text, "input a: f64[N]\n%s\nb(i) = a(i) * w(i)\noutput b[N]",
             rounded_by_default[_i]);
    const char *message = describe_refusal(&(Trial){.algorithm = text});
    ck_assert_msg(strstr(message, "'w(i)' is f32 only by default, and may have lost digits") &&
                      strstr(message, "help: write f64(...)"),
                  "%s", message);
    snprintf(text, sizeof text, "input a: f64[N]\n%s\nb(i) = a(i) * f64(w(i))\noutput b[N]",
             rounded_by_default[_i]);
    ck_assert_str_eq(describe_refusal(&(Trial){.algorithm = text}), "accepted");
}
END_TEST

START_TEST(settings_are_held_to_the_same_rules)
{
    Trial trial = {.algorithm =
                       "let k = 0.5\ninput a: f64[N]\nw(i) = k\nb(i) = a(i) * w(i)\noutput b[N]",
                   .values = "k:=0.25"};
    ck_assert_str_eq(describe_refusal(&trial), "accepted");
    trial.values = "k:=0.1";
    ck_assert(strstr(describe_refusal(&trial), "'w(i)' is f32 only by default"));
    trial.values = "k:=1e40";
    ck_assert(strstr(describe_refusal(&trial), "'k' is 1e+40, which does not fit in f32"));
}
END_TEST

START_TEST(a_float_that_met_an_f32_is_widened)
{
    expect_refusal("input a: f64[N]\ninput x: f32[N]\nw(i) = 0.1\nw(i) += x(i)\nv(i) = 0.1 * x(i)\n"
                   "b(i) = a(i) * w(i) * v(i)\noutput b[N]",
                   "", "accepted");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_schedule_gives_the_right_value, 0, COUNT(answers));
    tcase_add_loop_test(tests, a_float_that_lost_digits_by_default_is_not_widened, 0,
                        COUNT(rounded_by_default));
    tcase_add_test(tests, settings_are_held_to_the_same_rules);
    tcase_add_test(tests, a_float_that_met_an_f32_is_widened);
}
