// Compiles code that calls libm, inside a host whose global symbols have none of it.

#include <sched/sch.h>
#include <stdio.h>

// On the oldest x86-64, even rounding and fma are calls.
#ifdef __x86_64__
#define TARGET "x86-64"
#else
#define TARGET "host"
#endif

static const char algorithm[] =
    "input a: f64[2]\n"
    "zero() = a(0)\n"
    "f() = exp(zero()) + log(zero() + 1) + cos(zero()) + sin(zero()) + tanh(zero()) + erf(zero()) +"
    " pow(zero() + 2, a(1) + 0.5) + floor(a(1)) + f64(ceil(f32(a(1)))) + fma(a(1), a(1), zero())\n"
    "output f[]";

// Returns an exit status.
int run_plugin(void) { // NOLINT(misc-use-internal-linkage)
    SchContext *context = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(sch_parse_algorithm(context, "f.algo", algorithm, strlen(algorithm)));
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = TARGET;
    options.flags = SCH_NO_DISK_CACHE;
    SchKernel *kernel = sch_compile(schedule, &options);
    SchCall *call = sch_call_new(kernel);
    double a[] = {0, 2.5}, f = 0;
    sch_bind_dense(call, "a", a, SCH_F64, 2);
    sch_bind_dense(call, "f", &f, SCH_F64);
    bool is_right = sch_run(call) == SCH_OK && f == 1 + 1 + 8 + 2 + 3 + 6.25;
    if (!is_right)
        fprintf(stderr, "f is %g: %s\n", f, kernel ? "wrong" : sch_schedule_error(schedule));
    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(context);
    return !is_right;
}
