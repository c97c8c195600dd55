// Regrouping a float reduction changes only its rounding, or is refused.

#include "base/arena.h"
#include "support/harness.h"
#include "support/known_answers.h"
#include "support/suite.h"

#define WEIGHTED(term)                                                            \
    "input x: f32[N]\ninput v: f32[N]\nm() = -inf\nm() max= x(j) for j in 0..N\n" \
    "e(j) = exp(x(j) - m())\nl() = sum(e(j) for j in 0..N)\n"                     \
    "out() = sum(" term " for j in 0..N)\noutput out[]"
#define SHARES(type, term)                                                     \
    "input w: " type "[N]\nm() = sum(w(j) for j in 0..N)\np(j) = w(j) / m()\n" \
    "out() = sum(" term " for j in 0..N)\noutput out[]"
#define PRODUCT "input a: f32[N]\nout() = 1.0\nout() *= a(j) for j in 0..N\noutput out[]"
#define SPREAD(mean, term)                                                    \
    "input x: f32[N]\nm() = sum(" mean " for j in 0..N)\nd(j) = x(j) - m()\n" \
    "out() = sum(" term " for j in 0..N)\noutput out[]"
// Two queries, with one score for each key.
#define MASKED(weight, result)                                                         \
    "input s: f32[T, N]\ninput keep: bool[T, N]\ninput v: f32[N]\n"                    \
    "z(t, j) = select(keep(t, j), s(t, j), -inf)\n"                                    \
    "m(t) = -inf\nm(t) max= z(t, j) for j in 0..N\ne(t, j) = " weight "\n"             \
    "l(t) = sum(e(t, j) for j in 0..N)\no(t, d) = sum(e(t, j) * v(j) for j in 0..N)\n" \
    "n(t, d) = sum(e(t, j) / l(t) * v(j) for j in 0..N)\n"                             \
    "out(t, d) = " result "\noutput out[T, 1]"
#define GUARDED "select(keep(t, j), exp(z(t, j) - m(t)), 0.0)"

#define HALF_SUM "input a: f16[N]\nout() = sum(a(j) for j in 0..N)\noutput out[]"
#define ONLINE "m.online(j, b, 512, g)"
#define IN_PARALLEL ONLINE "\ng_chunk.compute_root().parallel(b)"

static const KnownAnswer answers[] = {
    {MASKED(GUARDED, "o(t, d) / max(l(t), 1e-9)"),
     "s 2x513: 1*1026; keep 2x513: 0*1025 1; v: 3*512 5; out 2x1: 0 5",
     .schedules = {AUTOMATIC, ONLINE, IN_PARALLEL}},
    // A guard that lets -inf through, or none, gives NaN as it is written.
    {MASKED(GUARDED, "o(t, d)"),
     "s 2x513: -inf*1025 1; keep 2x513: 1*1026; v: 0*512 5; out 2x1: nan 5",
     .schedules = {AUTOMATIC, ONLINE}},
    {MASKED("exp(z(t, j) - m(t))", "o(t, d)"),
     "s 2x513: 1*1026; keep 2x513: 0*1025 1; v: 3*512 5; out 2x1: nan 5",
     .schedules = {AUTOMATIC, ONLINE}},
    {WEIGHTED("select(v(j) > 0, e(j) / l(), 0.0)"), "x: -inf*600; v: 0*600; out: 0",
     .schedules = {ONLINE}},
    {WEIGHTED("e(j) * v(j)"), "x: nan -inf*511 0; v: 1*513; out: nan", .schedules = {ONLINE}},

    // A chunk's weights are larger than the true ones.
    {WEIGHTED("e(j) * v(j)"), "x: 0 -1e9*19999; v: 1 1e37*19999; out: 1",
     .schedules = {AUTOMATIC, ONLINE, IN_PARALLEL}},
    {WEIGHTED("e(j) * v(j)"), "x: -20*19999 0; v: 1e37*19999 1; out: 4.12210e32",
     .schedules = {AUTOMATIC, ONLINE}, .tolerance = 1e-3},
    {WEIGHTED("e(j) / l() * v(j)"), "x: 0*1024; v: 0x1p127*1024; out: 0x1p127",
     .schedules = {AUTOMATIC, ONLINE}},
    {WEIGHTED("e(j) * v(j)"), "x: 0*16384; v: 0x1p-149*16384; out: 0x1p-135",
     .schedules = {AUTOMATIC}},
    {WEIGHTED("exp(x(j) - m() + v(j))"), "x: 0 -100*19999; v: 0 100*19999; out: 20000",
     .schedules = {AUTOMATIC}},

    {WEIGHTED("e(j) * v(j)"), "x: 0 -95 -1000*4094; v: 0 1e37 0*4094; out: 5.52108e-5",
     .schedules = {AUTOMATIC, ONLINE}, .tolerance = 1e-3},
    {WEIGHTED("f32(f16(e(j))) * f32(f16(v(j)))"), "x: 0 -18*19999; v: 1 1000*19999; out: 1",
     .schedules = {AUTOMATIC}},
    {MASKED(GUARDED, "n(t, d)"),
     "s 2x513: 1*1026; keep 2x513: 0*1025 1; v: 3*512 5; out 2x1: nan 5",
     .schedules = {AUTOMATIC, ONLINE}},
    {MASKED("select(z(t, j) > -inf, exp(z(t, j) - m(t)), 0.0)", "n(t, d)"),
     "s 2x513: 1*1026; keep 2x513: 1 0*1024 1; v: 3*512 5; out 2x1: 3 5", .schedules = {ONLINE}},

    // Folding leaves nothing that reads the merged chunks.
    {"input x: f32[N]\nm(i) = -inf\nm(i) max= x(0) for j in 2 * i..2 * i\nout(i) = sum(exp(x(0) - "
     "m(i)) for j in 2 * i..2 * i)\noutput out[N]",
     "x: 1*600; out: 0*600", .schedules = {AUTOMATIC}},

    // Lanes would overflow f16.
    {HALF_SUM, "a: 40000 -40000 40000 -40000 40000 -40000 40000 -40000 3; out: 3",
     .schedules = {AUTOMATIC, "out.update(0).vectorize(j, 2)"}},
    {"input a: f16[N]\nout(i) = sum(a(j) for j in 0..N)\noutput out[1]",
     "a: 40000 -40000 40000 -40000 3; out: 3",
     .schedules = {"out.update(0).gpu_blocks(i).gpu_lanes(j, 2)"}, .target = "cuda"},

    // A factor stays inside its sum.
    {SHARES("f32", "p(j) * p(j)"), "w: 1e-25*2 0*19998; out: 0.5", .schedules = {AUTOMATIC}},
    {SHARES("f16", "p(j) * p(j)"), "w: 300*2 0*19998; out: 0.5", .schedules = {AUTOMATIC}},
    {SHARES("f32", "select(w(j) > 0, p(j), 0.0)"), "w: 0*20000; out: 0", .schedules = {AUTOMATIC}},
    {SPREAD("x(j) / f32(N)", "d(j) * d(j) / f32(N)"), "x: 0x1p62*512 -0x1p62*512; out: 0x1p124",
     .schedules = {AUTOMATIC, ONLINE, "m.online(j, b, 1024, g)"}},

    {PRODUCT, "a: 0 2*199999; out: 0", .schedules = {AUTOMATIC}},
};

START_TEST(every_schedule_gives_the_right_value)
{
    ck_assert_str_eq(describe_mistake(&answers[_i]), "");
}
END_TEST

static const struct {
    const char *algorithm, *schedule, *note;
} refusals[] = {
    {SHARES("f32", "p(j) * p(j)"), ONLINE,
     "'m' would have to leave the sum 'out', which could then overflow or underflow"},
    {WEIGHTED("e(j) * l()"), ONLINE, "'l' would have to leave the sum 'out'"},
    {WEIGHTED("exp(x(j) - m() + v(j))"), ONLINE, "no merge is known for the term exp("},
    {WEIGHTED("exp(fma(x(j), 1, -m()))"), ONLINE, "no merge is known for the term exp("},
    {WEIGHTED("e(j) * v(j) * x(j)"), ONLINE, "in 'out' could overflow f32 in a chunk"},
    {WEIGHTED("e(j) / v(j)"), ONLINE, "in 'out' could overflow f32 in a chunk"},
    {WEIGHTED("f16(e(j)) * f16(v(j))"), ONLINE, "help: take the sum in f32"},
    {WEIGHTED("f32(f16(e(j))) * v(j)"), ONLINE, "accepted"},
    {WEIGHTED("f32(f16(e(j))) * v(j) * 2"), ONLINE, "they are f16, which would underflow"},
    {HALF_SUM, "out.update(0).split(j, j, ji, 8).rfactor(ji, u, part)",
     "a part of an f16 sum can overflow"},
    {HALF_SUM, "out.update(0).split(j, j, ji, 2).vectorize(j, 4)",
     "a part of an f16 sum can overflow"},
    {"input x: f32[N]\nm() = sum(x(j) for j in 0..N)\nd(j) = x(j) - clamp(m(), -1, 1)\nout() = "
     "sum(d(j) * d(j) for j in 0..N)\noutput out[]",
     ONLINE, "no merge is known"},
    {WEIGHTED("f32(f16(e(j))) * f32(f16(v(j)))"), ONLINE, "accepted"},
    {WEIGHTED("e(j) * (v(j) * x(j)) * 2"), ONLINE, "accepted"},
    {SPREAD("x(j) * f32(N - 3)", "d(j) * d(j)"), ONLINE, "no merge is known"},
    {PRODUCT, "out.update(0).vectorize(j, 8)", "a part of a float product can overflow"},
    {PRODUCT, "out.update(0).split(j, j, ji, 8).rfactor(j, u, part)",
     "a part of a float product can overflow"},
    {PRODUCT, "out.update(0).split(j, j, ji, 8).reorder(ji, j)",
     "a part of a float product can overflow"},
    {PRODUCT, "out.online(j, b, 8, g)", "a part of a float product can overflow"},
};

START_TEST(what_cannot_be_proved_is_refused)
{
    const char *message = describe_refusal(&(Trial){
        .algorithm = refusals[_i].algorithm, .schedule = refusals[_i].schedule, .is_repro = true});
    ck_assert_msg(strstr(message, refusals[_i].note), "%s", message);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_schedule_gives_the_right_value, 0, COUNT(answers));
    tcase_add_loop_test(tests, what_cannot_be_proved_is_refused, 0, COUNT(refusals));
}
