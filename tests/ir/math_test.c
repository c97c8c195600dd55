// Holds the compiled math functions to the bounds in docs/math.md, against libm.
//
// SCH_TEST_MATH_BATCHES=N tries N batches of 65,536 random inputs, and prints the largest errors.
// SCH_TEST_EVERY_FLOAT does so with all 2^32 inputs of f32.

#include "ir/math.h"
#include "ir/math_cases.h"

#include <stdlib.h>

enum { BATCHES_OF_F32 = 12, BATCHES_OF_F64 = 3, COMPARED_INPUTS = 1 << 13, FOLDED_INPUTS = 400 };

typedef enum Way { VECTORIZED, SCALAR, WITHOUT_FMA, INTERPRETED, WAY_COUNT } Way;

#if defined(__x86_64__)
static const char *const targets[WAY_COUNT] = {"host", "host", "x86-64", "interp"};
#else
static const char *const targets[WAY_COUNT] = {"host", "host", "host", "interp"};
#endif

static Runner compile_way(Subject subject, Way way) {
    return compile(subject, targets[way], way == SCALAR ? "" : "f.vectorize(i, vec)\n");
}

static double expected[BATCH];

// 2^16 of these hold every f32 once, and each is spread over the whole range.
static void fill_with_share_of_f32(int batch) {
    input_count = BATCH;
    for (Bits i = 0; i < BATCH; i++)
        x[i] = float_value(SCH_F32, i << 16 | ((Bits)batch * 40503 + i * 977) % BATCH);
}

START_TEST(errors_are_within_the_documented_bounds)
{
    Subject subject = subject_at(_i);
    const char *asked = getenv("SCH_TEST_MATH_BATCHES");
    bool every_float = getenv("SCH_TEST_EVERY_FLOAT") && subject.type == SCH_F32;
    int usual = subject.type == SCH_F32 ? BATCHES_OF_F32 : BATCHES_OF_F64;
    int batches = every_float ? 1 << 16 : asked ? (int)strtol(asked, NULL, 10) : usual;

    Runner runner = compile_way(subject, VECTORIZED);
    Worst worst = {0};
    for (int batch = 0; batch <= batches; batch++) {
        if (batch == 0)
            fill_with_edges(subject);
        else if (every_float && subject.function->of_one)
            fill_with_share_of_f32(batch);
        else
            fill_with_samples(subject, BATCH);
        run(runner, results);
        check_errors(subject, &worst);
        if (batch == 0)
            check_exact_cases(subject);
    }
    release(runner);
    if (every_float || asked)
        puts(worst.report);
}
END_TEST

// Leaves in `results` what the constant folder makes of a spread of the inputs, and drops the rest.
static void fold_some_inputs(Subject subject) {
    Op op = 0;
    while (!is_math_function(op) || strcmp(operators[op].spelling, subject.function->name) != 0)
        op++;
    Arena arena = {0};
    Ir ir = {.arena = &arena};
    int stride = input_count / FOLDED_INPUTS + 1, kept = 0;
    for (int i = 0; i < input_count; i += stride, kept++) {
        x[kept] = x[i], y[kept] = y[i], expected[kept] = expected[i];
        const Expr *a = make_float(&ir, subject.type, x[kept]);
        const Expr *folded = subject.function->of_one
                                 ? make_unary(&ir, op, a)
                                 : make_binary(&ir, op, a, make_float(&ir, subject.type, y[kept]));
        if (!is_constant(folded))
            ck_abort_msg("%s of %a is not folded", subject.function->name, x[kept]);
        results[kept] = float_value(subject.type, folded->value);
    }
    input_count = kept;
    arena_free(&arena);
}

START_TEST(every_way_of_running_gives_the_same_bits)
{
    Subject subject = subject_at(_i);
    Runner runners[WAY_COUNT];
    for (Way way = 0; way < WAY_COUNT; way++)
        runners[way] = compile_way(subject, way);
    for (int batch = 0; batch < 2; batch++) {
        if (batch == 0)
            fill_with_edges(subject);
        else
            fill_with_samples(subject, COMPARED_INPUTS);
        run(runners[INTERPRETED], expected);
        for (Way way = 0; way < INTERPRETED; way++) {
            run(runners[way], results);
            check_same_bits(subject, expected);
        }
        fold_some_inputs(subject);
        check_same_bits(subject, expected);
    }
    for (Way way = 0; way < WAY_COUNT; way++)
        release(runners[way]);
}
END_TEST

// Every value is tried in vectors, and in one other way, which the functions take in turn.
START_TEST(halves_go_through_f32)
{
    const Function *function = &functions[_i];
    Runner single = compile_way((Subject){function, SCH_F32}, VECTORIZED);
    for (SchType type = SCH_F16; type <= SCH_BF16; type++) {
        input_count = BATCH;
        for (int i = 0; i < BATCH; i++) {
            x[i] = float_value(type, (Bits)i);
            y[i] = float_value(type, random_float(type));
        }
        run(single, expected);
        Subject subject = {function, type};
        Way ways[] = {VECTORIZED, (Way)(SCALAR + (_i + (int)type) % (WAY_COUNT - SCALAR))};
        for (int i = 0; i < COUNT(ways); i++) {
            Runner half = compile_way(subject, ways[i]);
            run(half, results);
            release(half);
            check_same_bits(subject, expected);
        }
    }
    release(single);
}
END_TEST

static Subject power_of(SchType type) {
    Subject subject = {functions, type};
    while (subject.function->of_two != pow)
        subject.function++;
    return subject;
}

static const double constant_exponents[] = {1,   -1,   2,    -2,   3,     -3,   6,     12,   -12,
                                            15,  16,   -16,  0.5,  -0.5,  1.5,  -1.5,  2.5,  -2.5,
                                            3.5, 15.5, -7.5, 0.25, -0.25, 0.75, -1.25, 15.75};

// Those are written out as products and roots.
START_TEST(a_constant_exponent_keeps_the_bound)
{
    Subject subject = power_of(_i % 2 ? SCH_F64 : SCH_F32);
    double exponent = constant_exponents[_i / 2];
    char text[32];
    snprintf(text, sizeof text, "%g", exponent);
    fill_with_samples(subject, COMPARED_INPUTS);
    for (int i = 0; i < input_count; i++) {
        y[i] = exponent;
        double sign = i % 2 ? -1 : 1, edge = _i % 2 ? 1075 : 150;
        if (i < 2 * EDGE_COUNT)
            x[i] = rounded_to(subject.type, sign * edge_at(subject.type, i / 2));
        else if (i < 1000) // whose powers are exact, if they are small enough
            x[i] = pow(i % 40, exponent == rint(exponent) ? 1 : 4);
        else if (i % 4 == 0) // whose powers are almost subnormal, or almost infinite
            x[i] = rounded_to(subject.type,
                              exp2(random_between(edge - 120, edge) / exponent * (i % 8 ? -1 : 1)));
    }
    Runner runners[] = {compile_with(subject, text, "host", "f.vectorize(i, vec)\n"),
                        compile_with(subject, text, "interp", "")};
    run(runners[0], results);
    run(runners[1], expected);
    check_errors(subject, &(Worst){0});
    check_same_bits(subject, expected);
    check_exact_cases(subject);
    release(runners[0]);
    release(runners[1]);
}
END_TEST

START_TEST(powers_that_a_type_can_hold_are_exact)
{
    Subject subject = power_of(_i ? SCH_F64 : SCH_F32);
    double largest_whole = ldexp(2, fraction_bits_of(subject.type));
    input_count = 0;
    for (int base = 2; base < 2000; base++) {
        double power = base;
        for (int exponent = 1; power < largest_whole; exponent++) {
            x[input_count] = base, y[input_count] = exponent, expected[input_count++] = power;
            power *= base;
        }
        x[input_count] = base * base, y[input_count] = 0.5, expected[input_count++] = base;
    }
    Runner runner = compile_way(subject, VECTORIZED);
    run(runner, results);
    release(runner);
    check_same_bits(subject, expected);
}
END_TEST

void add_tests(TCase *tests) {
    if (getenv("SCH_TEST_EVERY_FLOAT") || getenv("SCH_TEST_MATH_BATCHES"))
        tcase_set_timeout(tests, 0);
    tcase_add_loop_test(tests, errors_are_within_the_documented_bounds, 0, SUBJECT_COUNT);
    tcase_add_loop_test(tests, every_way_of_running_gives_the_same_bits, 0, SUBJECT_COUNT);
    tcase_add_loop_test(tests, halves_go_through_f32, 0, COUNT(functions));
    tcase_add_loop_test(tests, a_constant_exponent_keeps_the_bound, 0,
                        2 * COUNT(constant_exponents));
    tcase_add_loop_test(tests, powers_that_a_type_can_hold_are_exact, 0, 2);
}
