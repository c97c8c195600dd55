// Holds the compiled math functions to the bounds in docs/math.md, against libm's f64 functions.
// With SCH_TEST_EVERY_FLOAT set it tries all 2^32 inputs, and prints the largest errors.

#include "base/arena.h"
#include "ir/samples.h"
#include "support/suite.h"

#include <float.h>
#include <sched/sch.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Function {
    const char *name;
    double (*reference)(double); // NULL for pow
    double ulps;
} Function;

static const Function functions[] = {
    {"exp", exp, 0.9}, {"log", log, 1},   {"tanh", tanh, 1.6}, {"erf", erf, 1.2},
    {"sin", sin, 1.7}, {"cos", cos, 1.9}, {"pow", NULL, 0.6},  {"log2", log2, 1.6},
};

enum { BATCH = 1 << 16, SAMPLED_BATCHES = 64, COMPARED_BATCHES = 2 };

static float x[BATCH], y[BATCH], results[BATCH];

// Running a function

typedef enum Way { VECTORIZED, SCALAR, WITHOUT_FMA, INTERPRETED, WAY_COUNT } Way;

#if defined(__x86_64__)
static const char *const targets[WAY_COUNT] = {"host", "host", "x86-64", "interp"};
#else
static const char *const targets[WAY_COUNT] = {"host", "host", "host", "interp"};
#endif

typedef struct Runner {
    SchType type;
    SchKernel *kernel;
    SchCall *call;
} Runner;

static Runner compile(const Function *function, SchType type, Way way) {
    char algorithm[200];
    snprintf(algorithm, sizeof algorithm,
             "input x: %s[N]\ninput y: %s[N]\nf(i) = %s(x(i)%s)\noutput f[N]\n", type_name(type),
             type_name(type), function->name, function->reference ? "" : ", y(i)");
    const char *directives = way == SCALAR ? "" : "f.vectorize(i, vec)\n";
    SchContext *context = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(sch_parse_algorithm(context, "math.algo", algorithm, strlen(algorithm)));
    sch_parse_schedule(schedule, "math.sched", directives, strlen(directives));
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = targets[way];
    SchKernel *kernel = sch_compile(schedule, &options);
    ck_assert_msg(kernel, "%s", sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    sch_context_free(context);
    return (Runner){type, kernel, sch_call_new(kernel)};
}

static void run(Runner runner, const void *first, const void *second, void *output) {
    sch_bind_dense(runner.call, "x", first, runner.type, BATCH);
    sch_bind_dense(runner.call, "y", second, runner.type, BATCH);
    sch_bind_dense(runner.call, "f", output, runner.type, BATCH);
    if (sch_run(runner.call) != SCH_OK)
        ck_abort_msg("%s", sch_call_error(runner.call));
}

static void release(Runner runner) {
    sch_call_free(runner.call);
    sch_kernel_free(runner.kernel);
}

// Inputs

static float from_bits(Bits bits) {
    float value;
    store_bits(SCH_F32, &value, bits);
    return value;
}

static double random_between(double lo, double hi) {
    return lo + (hi - lo) * (double)(random_bits() >> 11) * 0x1p-53;
}

// Special values, the places where a function changes its method, overflows or underflows, and
// their neighbours; in every pair.
static void fill_with_edges(void) {
    static const float edges[] = {0,
                                  FLT_TRUE_MIN,
                                  FLT_MIN,
                                  0x1p-24F,
                                  0.25F,
                                  1.0F / 3,
                                  0.5F,
                                  2.0F / 3,
                                  0.6875F,
                                  1,
                                  4.0F / 3,
                                  1.5F,
                                  2,
                                  3,
                                  4,
                                  9,
                                  10,
                                  87.33655F,
                                  88.72284F,
                                  103.97208F,
                                  127,
                                  128,
                                  149,
                                  150,
                                  175.5F,
                                  1e5F,
                                  1e6F,
                                  0x1p22F,
                                  0x1p23F,
                                  0x1p24F,
                                  0x1p31F,
                                  0x1p64F,
                                  FLT_MAX,
                                  INFINITY,
                                  (float)M_PI_4,
                                  (float)M_PI_2,
                                  (float)M_PI};
    float values[6 * COUNT(edges)];
    for (int i = 0; i < COUNT(values); i++) {
        Bits near = load_bits(SCH_F32, &edges[i / 6]) + (Bits)(i % 3) - 1;
        values[i] = from_bits(i % 6 < 3 ? near : near ^ sign_bit_of(SCH_F32));
    }
    _Static_assert(COUNT(values) * COUNT(values) <= BATCH, "every pair fits in one batch");
    for (int i = 0; i < BATCH; i++) {
        x[i] = values[i % COUNT(values)];
        y[i] = values[i / COUNT(values) % COUNT(values)];
    }
}

// Random pairs mostly overflow or underflow, so most exponents are chosen to give a finite power.
static void fill_with_powers(void) {
    for (int i = 0; i < BATCH; i++) {
        x[i] = i % 2 ? from_bits(random_bits())
                     : (float)(1 + ldexp(random_between(-1, 1), -random_below(24)));
        y[i] = (float)(random_between(-152, 130) / log2(fabs((double)x[i])));
        if (i % 7 == 0)
            y[i] = from_bits(random_float(SCH_F32));
        else if (x[i] < 0)
            y[i] = rintf(y[i]);
    }
}

// Batch 0 is the edges. The next 2^16 hold every f32 once, each batch spread over the whole range.
static void fill(const Function *function, int batch) {
    if (batch == 0)
        fill_with_edges();
    else if (!function->reference)
        fill_with_powers();
    else
        for (Bits i = 0; i < BATCH; i++)
            x[i] = from_bits(i << 16 | ((Bits)batch * 40503 + i * 977) % BATCH);
}

// Errors

// In units of the spacing of f32s at the exact result. An infinity stands for all that overflows.
static double error_in_ulps(float actual, double exact) {
    if (isnan(exact) || isnan(actual))
        return isnan(exact) && isnan(actual) ? 0 : INFINITY;
    if (!signbit(exact) != !signbit(actual))
        return INFINITY;
    double got = isinf(actual) ? 0x1p128 : fabsf(actual), wanted = fabs(exact);
    if (wanted == 0 || wanted >= 0x1p128)
        return got == (wanted == 0 ? 0 : 0x1p128) ? 0 : INFINITY;
    int exponent = wanted < FLT_MIN ? -126 : ilogb(wanted);
    return fabs(got - wanted) * ldexp(1, 23 - exponent);
}

static double error_at(const Function *function, int i) {
    return error_in_ulps(results[i], function->reference ? function->reference(x[i])
                                                         : pow((double)x[i], (double)y[i]));
}

START_TEST(errors_are_within_the_documented_bounds)
{
    const Function *function = &functions[_i];
    bool every_float = getenv("SCH_TEST_EVERY_FLOAT") != NULL;
    Runner runner = compile(function, SCH_F32, VECTORIZED);
    double worst = 0;
    char report[200] = "";
    for (int batch = 0; batch <= (every_float ? 1 << 16 : SAMPLED_BATCHES); batch++) {
        fill(function, batch);
        run(runner, x, y, results);
        for (int i = 0; i < BATCH; i++) {
            double error = error_at(function, i);
            if (error <= worst)
                continue;
            worst = error;
            int length = snprintf(report, sizeof report, "%s is off by %.4f ulp, giving %a at %a",
                                  function->name, error, results[i], x[i]);
            if (!function->reference)
                snprintf(report + length, sizeof report - (size_t)length, ", %a", y[i]);
        }
    }
    release(runner);
    if (every_float)
        puts(report);
    ck_assert_msg(worst <= function->ulps, "%s", report);
}
END_TEST

START_TEST(every_way_of_running_gives_the_same_bits)
{
    static float expected[BATCH];
    const Function *function = &functions[_i];
    Runner runners[WAY_COUNT];
    for (Way way = 0; way < WAY_COUNT; way++)
        runners[way] = compile(function, SCH_F32, way);
    for (int batch = 0; batch <= COMPARED_BATCHES; batch++) {
        fill(function, batch);
        run(runners[INTERPRETED], x, y, expected);
        for (Way way = 0; way < INTERPRETED; way++) {
            run(runners[way], x, y, results);
            for (int i = 0; i < BATCH; i++)
                if (!same_value(SCH_F32, load_bits(SCH_F32, &results[i]),
                                load_bits(SCH_F32, &expected[i])))
                    ck_abort_msg("%s of %a (and %a) is %a compiled and %a interpreted",
                                 function->name, x[i], y[i], results[i], expected[i]);
        }
    }
    for (Way way = 0; way < WAY_COUNT; way++)
        release(runners[way]);
}
END_TEST

START_TEST(halves_go_through_f32)
{
    static uint16_t first[BATCH], second[BATCH], output[BATCH];
    const Function *function = &functions[_i];
    Runner single = compile(function, SCH_F32, VECTORIZED);
    for (SchType type = SCH_F16; type <= SCH_BF16; type++) {
        for (int i = 0; i < BATCH; i++) {
            x[i] = (float)float_value(type, first[i] = (uint16_t)i);
            y[i] = (float)float_value(type, second[i] = (uint16_t)random_float(type));
        }
        run(single, x, y, results);
        for (Way way = 0; way < WAY_COUNT; way++) {
            Runner half = compile(function, type, way);
            run(half, first, second, output);
            release(half);
            for (int i = 0; i < BATCH; i++)
                if (!same_value(type, output[i], round_float(type, results[i])))
                    ck_abort_msg("%s %s of %a is %#x", type_name(type), function->name, x[i],
                                 output[i]);
        }
    }
    release(single);
}
END_TEST

// Where the exact result is a special value or a small integer, being close is not enough.
START_TEST(exact_cases_are_exact)
{
    const Function *function = &functions[_i];
    Runner runner = compile(function, SCH_F32, VECTORIZED);
    fill_with_edges();
    run(runner, x, y, results);
    release(runner);
    for (int i = 0; i < BATCH; i++) {
        double exact =
            function->reference ? function->reference(x[i]) : pow((double)x[i], (double)y[i]);
        bool is_special = x[i] == 0 || isinf(x[i]) || exact == 0;
        if ((is_special || !function->reference) && exact == (float)exact && results[i] != exact)
            ck_abort_msg("%s of %a (and %a) is %a, not %a", function->name, x[i], y[i], results[i],
                         exact);
    }
}
END_TEST

void add_tests(TCase *tests) {
    if (getenv("SCH_TEST_EVERY_FLOAT"))
        tcase_set_timeout(tests, 0);
    tcase_add_loop_test(tests, errors_are_within_the_documented_bounds, 0, COUNT(functions));
    tcase_add_loop_test(tests, every_way_of_running_gives_the_same_bits, 0, COUNT(functions));
    tcase_add_loop_test(tests, halves_go_through_f32, 0, COUNT(functions));
    tcase_add_loop_test(tests, exact_cases_are_exact, 0, COUNT(functions));
}
