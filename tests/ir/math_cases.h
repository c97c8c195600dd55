// The math functions with their documented bounds, inputs that are hard for them, and checks of a
// kernel's results. The CPU's and the GPU's tests share these.

#ifndef TESTS_IR_MATH_CASES_H
#define TESTS_IR_MATH_CASES_H

#include "base/arena.h"
#include "ir/samples.h"
#include "support/suite.h"

#include <float.h>
#include <sched/sch.h>
#include <stdio.h>

// The reference for f32 is libm's double function, and for f64 its long double one.
typedef struct Function {
    const char *name;
    double (*of_one)(double);
    long double (*of_one_long)(long double);
    double (*of_two)(double, double);
    long double (*of_two_long)(long double, long double);
    double ulps_f32, ulps_f64;
} Function;

#define OF_ONE(name) #name, name, name##l, NULL, NULL
#define OF_TWO(name) #name, NULL, NULL, name, name##l
// clang-format off
static const Function functions[] = {
    {OF_ONE(exp),   0.9, 1.0},
    {OF_ONE(exp2),  1.0, 1.0},
    {OF_ONE(expm1), 1.4, 1.4},
    {OF_ONE(log),   1.0, 1.8},
    {OF_ONE(log2),  1.6, 1.8},
    {OF_ONE(log1p), 1.9, 1.9},
    {OF_TWO(pow),   0.6, 0.9},
    {OF_ONE(sinh),  1.5, 1.6},
    {OF_ONE(cosh),  1.1, 1.2},
    {OF_ONE(tanh),  1.6, 1.6},
    {OF_ONE(erf),   1.2, 1.5},
    {OF_ONE(sin),   1.7, 1.7},
    {OF_ONE(cos),   1.9, 1.7},
    {OF_ONE(tan),   1.6, 1.6},
    {OF_ONE(asin),  1.4, 1.4},
    {OF_ONE(acos),  1.4, 1.4},
    {OF_ONE(atan),  1.6, 1.6},
    {OF_TWO(atan2), 1.8, 1.8},
};
// clang-format on

// A function of one type.
typedef struct Subject {
    const Function *function;
    SchType type;
} Subject;

enum { SUBJECT_COUNT = 2 * COUNT(functions) };

static inline Subject subject_at(int i) {
    return (Subject){&functions[i / 2], i % 2 ? SCH_F64 : SCH_F32};
}

enum { BATCH = 1 << 16 };

// The present batch. Each input is a value of the subject's type.
static double x[BATCH], y[BATCH], results[BATCH];
static int input_count;

// Running a function

typedef struct Runner {
    SchType type;
    SchKernel *kernel;
    SchCall *call;
} Runner;

// The schedule is for `f(i)`. `second` is the text of a second argument, if it takes one.
static inline Runner compile_with(Subject subject, const char *second, const char *target,
                                  const char *directives) {
    char algorithm[200];
    const char *type = type_name(subject.type);
    snprintf(algorithm, sizeof algorithm,
             "input x: %s[N]\ninput y: %s[N]\nf(i) = %s(x(i)%s%s)\noutput f[N]\n", type, type,
             subject.function->name, subject.function->of_two ? ", " : "",
             subject.function->of_two ? second : "");
    SchContext *context = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(sch_parse_algorithm(context, "math.algo", algorithm, strlen(algorithm)));
    sch_parse_schedule(schedule, "math.sched", directives, strlen(directives));
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = target;
    SchKernel *kernel = sch_compile(schedule, &options);
    ck_assert_msg(kernel, "%s", sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    sch_context_free(context);
    return (Runner){subject.type, kernel, sch_call_new(kernel)};
}

static inline Runner compile(Subject subject, const char *target, const char *directives) {
    return compile_with(subject, "y(i)", target, directives);
}

static inline void run(Runner runner, double *output) {
    static _Alignas(double) char first[sizeof x], second[sizeof x], third[sizeof x];
    SchType type = runner.type;
    ptrdiff_t size = type_bits(type) / 8;
    for (int i = 0; i < input_count; i++) {
        store_bits(type, first + i * size, round_float(type, x[i]));
        store_bits(type, second + i * size, round_float(type, y[i]));
    }
    sch_bind_dense(runner.call, "x", first, type, input_count);
    sch_bind_dense(runner.call, "y", second, type, input_count);
    sch_bind_dense(runner.call, "f", third, type, input_count);
    if (sch_run(runner.call) != SCH_OK)
        ck_abort_msg("%s", sch_call_error(runner.call));
    for (int i = 0; i < input_count; i++)
        output[i] = float_value(type, load_bits(type, third + i * size));
}

static inline void release(Runner runner) {
    sch_call_free(runner.call);
    sch_kernel_free(runner.kernel);
}

// Inputs

// Special values, and the places where a function changes its method, overflows or underflows.
enum { EDGE_COUNT = 42 };
// clang-format off
static const double edges_f32[EDGE_COUNT] = {
    0, FLT_TRUE_MIN, FLT_MIN, 0x1p-60, 0x1p-24, 0.25, 1.0 / 3, M_LN2 / 2, 0.5, 2.0 / 3, 0.6875,
    M_PI_4, 1, 4.0 / 3, 1.5, M_PI_2, 2, 3, M_PI, 4, 9, 10, 40, 87.33655, 88.72284, 89.41599,
    103.97208, 127, 128, 149, 150, 175.5, 1e5, 1e6, 0x1p22, 0x1p23, 0x1p24, 0x1p31, 0x1p64,
    0x1.f37c8ap95, // very near a multiple of pi / 2
    FLT_MAX, INFINITY};
static const double edges_f64[EDGE_COUNT] = {
    0, DBL_TRUE_MIN, DBL_MIN, 0x1p-60, 0x1p-53, 0.25, 1.0 / 3, M_LN2 / 2, 0.5, 2.0 / 3, 0.6875,
    M_PI_4, 1, 4.0 / 3, 1.5, M_PI_2, 2, 3, M_PI, 6, 10, 20, 40, 708.3964185322641,
    709.782712893384, 710.475860073944, 745.1332191019411, 1023, 1024, 1074, 1075, 1417.5, 1e12,
    0x1p51, 0x1p52, 0x1p53, 0x1p63, 0x1p106, 0x1p886,
    0x1.6ac5b262ca1ffp849, // the nearest of all to a multiple of pi / 2
    DBL_MAX, INFINITY};
// clang-format on

static inline double edge_at(SchType type, int i) {
    return (type == SCH_F64 ? edges_f64 : edges_f32)[i];
}

static inline double rounded_to(SchType type, double value) {
    return float_value(type, round_float(type, value));
}

// Each edge and its two neighbours, with both signs; for two arguments, in every pair.
static inline void fill_with_edges(Subject subject) {
    double values[6 * EDGE_COUNT];
    for (int i = 0; i < COUNT(values); i++) {
        Bits near = round_float(subject.type, edge_at(subject.type, i / 6)) + (Bits)(i % 3) - 1;
        values[i] = float_value(subject.type, i % 6 < 3 ? near : near ^ sign_bit_of(subject.type));
    }
    _Static_assert(COUNT(values) * COUNT(values) <= BATCH, "every pair fits in one batch");
    input_count = COUNT(values) * (subject.function->of_two ? COUNT(values) : 1);
    for (int i = 0; i < input_count; i++) {
        x[i] = values[i % COUNT(values)];
        y[i] = values[i / COUNT(values)];
    }
}

static inline double random_between(double lo, double hi) {
    return lo + (hi - lo) * (double)(random_bits() >> 11) * 0x1p-53;
}

// Within a factor of 1 +- 2^-k of `centre`, for a random k up to the type's precision.
static inline double random_near(SchType type, double centre) {
    return centre * (1 + ldexp(random_between(-1, 1), -random_below(fraction_bits_of(type) + 2)));
}

static inline double random_argument(SchType type) {
    double sign = random_below(2) ? 1 : -1;
    switch (random_below(8)) {
    case 0:
        return float_value(type, random_bits());
    case 1:
        return ldexp(sign * random_between(1, 2), random_below(120) - 60);
    case 2:
        return ldexp(random_between(-1, 1), random_below(11));
    case 3:
        return random_near(type, sign * edge_at(type, 1 + random_below(EDGE_COUNT - 2)));
    case 4: // where sines cancel, or change quadrant
        return sign * M_PI_4 * rint(ldexp(random_between(0, 1), random_below(48)));
    case 5: // where exponentials change their power of two
        return random_near(type, sign * M_LN2 * (0.5 + random_below(1 << random_below(11))));
    default:
        return ldexp(random_between(-1, 1), random_below(3));
    }
}

// Random pairs mostly overflow or underflow, so most exponents are chosen to give a finite power.
static inline double random_exponent(SchType type, double base) {
    double logarithm = type == SCH_F64 ? random_between(-1077, 1026) : random_between(-152, 130);
    double exponent = logarithm / log2(fabs(base));
    return base < 0 ? rint(exponent) : exponent;
}

static inline void fill_with_samples(Subject subject, int count) {
    SchType type = subject.type;
    input_count = count;
    for (int i = 0; i < count; i++) {
        x[i] = rounded_to(type, random_argument(type));
        if (!subject.function->of_two)
            continue;
        double second = i % 4 == 0                        ? random_argument(type)
                        : subject.function->of_two == pow ? random_exponent(type, x[i])
                                                          : x[i] * random_argument(type);
        y[i] = rounded_to(type, second);
    }
}

// Checks

static inline long double reference_at(Subject subject, int i) {
    const Function *function = subject.function;
    // glibc's powl(-inf, -2^63) is inf, where C99 and its pow give 0.
    if (subject.type == SCH_F32 || (function->of_two == pow && isinf(x[i])))
        return function->of_two ? function->of_two(x[i], y[i]) : function->of_one(x[i]);
    return function->of_two ? function->of_two_long(x[i], y[i]) : function->of_one_long(x[i]);
}

// In units of the type's spacing at the exact result. An infinity stands for all that overflows.
static inline double error_in_ulps(SchType type, double actual, long double exact) {
    if (isnan(exact) || isnan(actual))
        return isnan(exact) && isnan(actual) ? 0 : INFINITY;
    if (!signbit(exact) != !signbit(actual))
        return INFINITY;
    long double beyond = type == SCH_F64 ? 0x1p1024L : 0x1p128L;
    long double got = isinf(actual) ? beyond : fabs(actual), wanted = fabsl(exact);
    if (isinf(wanted) || wanted == 0 || wanted >= beyond)
        return got == (wanted == 0 ? 0 : beyond) ? 0 : INFINITY;
    int exponent = ilogbl(fmaxl(wanted, type == SCH_F64 ? DBL_MIN : FLT_MIN));
    return (double)ldexpl(fabsl(got - wanted), fraction_bits_of(type) - exponent);
}

typedef struct Worst {
    double ulps;
    char report[200];
} Worst;

// Fails if a result is beyond the documented bound.
static inline void check_errors(Subject subject, Worst *worst) {
    const Function *function = subject.function;
    for (int i = 0; i < input_count; i++) {
        double error = error_in_ulps(subject.type, results[i], reference_at(subject, i));
        if (error <= worst->ulps)
            continue;
        worst->ulps = error;
        int length = snprintf(worst->report, sizeof worst->report,
                              "%s %s is off by %.4f ulp, giving %a at %a", type_name(subject.type),
                              function->name, error, results[i], x[i]);
        if (function->of_two)
            snprintf(worst->report + length, sizeof worst->report - (size_t)length, ", %a", y[i]);
    }
    if (worst->ulps > (subject.type == SCH_F64 ? function->ulps_f64 : function->ulps_f32))
        ck_abort_msg("%s", worst->report);
}

static inline bool is_special(double value) {
    return value == 0 || isinf(value);
}

// Being close is not enough at a special value or a zero, nor for a power that the type can hold.
static inline void check_exact_cases(Subject subject) {
    const Function *function = subject.function;
    bool is_power = function->of_two == pow || function->of_one == exp2;
    for (int i = 0; i < input_count; i++) {
        long double exact = reference_at(subject, i);
        double nearest = rounded_to(subject.type, (double)exact);
        bool has_special = is_special(x[i]) || (function->of_two && is_special(y[i])) || exact == 0;
        if ((has_special || (is_power && exact == nearest)) && !isnan(exact) &&
            results[i] != nearest)
            ck_abort_msg("%s %s of %a (and %a) is %a, not %a", type_name(subject.type),
                         function->name, x[i], y[i], results[i], nearest);
    }
}

static inline void check_same_bits(Subject subject, const double *expected) {
    for (int i = 0; i < input_count; i++)
        if (!same_value(subject.type, round_float(subject.type, results[i]),
                        round_float(subject.type, expected[i])))
            ck_abort_msg("%s %s of %a (and %a) is %a, and not %a", type_name(subject.type),
                         subject.function->name, x[i], y[i], results[i], expected[i]);
}

#endif
