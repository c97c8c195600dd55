// The filter's algorithm gains a loss and its gradients, and Adam (Kingma and Ba, 2015) follows
// them.

#include "fit.h"

#include "fit_texts.h"
#include "report.h"

#include <math.h>
#include <stdio.h>

enum { STEPS = 600, STEPS_BETWEEN_REPORTS = 100 };
static const char *const parameter_names[MIX] = {"sigma", "amount", "vignette", "gamma"};
static const char *const gradient_names[MIX] = {"d_sigma", "d_amount", "d_vignette", "d_gamma"};

static SchPipeline parse_filter(SchContext *c) {
    return sch_parse_algorithm(c, "look.algo", look_algo, strlen(look_algo));
}

static SchPipeline define_gradients(SchContext *c) {
    parse_filter(c);
    SchFunc loss = sch_formula(c, "input target: u8[H, W, 3]\n"
                                  "miss(c, y, x) = look(c, y, x) - f32(target(y, x, c)) / 255\n"
                                  "loss() = sum(miss(c, y, x) * miss(c, y, x) for c in 0..3, y in "
                                  "0..H, x in 0..W) / f32(3 * H * W)");
    SchPipeline pipeline = sch_pipeline(c, "fit");
    sch_output(pipeline, loss);
    sch_output(pipeline, sch_gradient(c, "d_mix", loss, sch_find_func(c, "mix")), 3, 3);
    for (int i = 0; i < MIX; i++) {
        SchExpr parameter = sch_find_scalar(c, parameter_names[i]);
        sch_output(pipeline, sch_param_gradient(c, gradient_names[i], loss, parameter));
    }
    return pipeline;
}

// With an automatic schedule for the picture's size. NULL after reporting why.
static SchKernel *compile_for(SchPipeline (*define)(SchContext *), const SchBuffer *src) {
    SchSetting sizes[] = {{"H", SCH_OPERAND(src->dim[0].extent)},
                          {"W", SCH_OPERAND(src->dim[1].extent)}};
    SchAutoOptions choosing = SCH_DEFAULT_AUTO_OPTIONS;
    choosing.estimates = sizes;
    choosing.estimate_count = 2;
    SchContext *c = sch_context_new();
    SchSchedule *empty = sch_schedule_new(define(c));
    SchSchedule *chosen = sch_auto_schedule(empty, NULL, &choosing);
    SchKernel *kernel = sch_compile(chosen, NULL);
    if (!kernel)
        report_library_error(sch_schedule_error(chosen));
    sch_schedule_free(chosen);
    sch_schedule_free(empty);
    sch_context_free(c);
    return kernel;
}

static bool run_with(SchCall *call, const Look *look) {
    for (int i = 0; i < MIX; i++)
        sch_bind_param(call, parameter_names[i], look->values[i]);
    sch_bind_dense(call, "mix", &look->values[MIX], SCH_F32, 3, 3);
    return sch_run(call) == SCH_OK || REPORT("%s", sch_call_error(call));
}

// Running means of each gradient, and of its square.
typedef struct Adam {
    double mean[LOOK_VALUES], square[LOOK_VALUES];
} Adam;

// The steps shrink to nothing, so that the last ones settle.
static void take_step(Adam *adam, int step, const Look *gradient, Look *look) {
    static const double first_rate = 0.03, mean_decay = 0.9, square_decay = 0.99, tiny = 1e-12;
    double rate = first_rate * (STEPS + 1 - step) / STEPS;
    for (int i = 0; i < LOOK_VALUES; i++) {
        double slope = gradient->values[i];
        adam->mean[i] += (1 - mean_decay) * (slope - adam->mean[i]);
        adam->square[i] += (1 - square_decay) * (slope * slope - adam->square[i]);
        double mean = adam->mean[i] / (1 - pow(mean_decay, step));
        double size = sqrt(adam->square[i] / (1 - pow(square_decay, step)));
        look->values[i] -= (float)(rate * mean / (size + tiny));
    }
    // Beyond these the filter divides by 0, or turns the picture into its negative.
    look->values[SIGMA] = fmaxf(look->values[SIGMA], 0.3F);
    look->values[GAMMA] = fmaxf(look->values[GAMMA], 0.1F);
}

bool fit_look(const SchBuffer *src, const SchBuffer *target, Look *look, double *error) {
    SchKernel *kernel = compile_for(define_gradients, src);
    SchCall *call = sch_call_new(kernel);
    Look gradient = {{0}};
    float loss = 0;
    sch_bind_buffer(call, "src", src);
    sch_bind_buffer(call, "target", target);
    sch_bind_dense(call, "loss", &loss, SCH_F32);
    sch_bind_dense(call, "d_mix", &gradient.values[MIX], SCH_F32, 3, 3);
    for (int i = 0; i < MIX; i++)
        sch_bind_dense(call, gradient_names[i], &gradient.values[i], SCH_F32);

    *look = (Look){
        {[SIGMA] = 1, [GAMMA] = 1, [MIX] = 1, [MIX + 4] = 1, [MIX + 8] = 1}}; // changes nothing
    Adam adam = {{0}, {0}};
    bool ok = kernel && run_with(call, look);
    for (int step = 0; ok; step++) {
        *error = 255 * sqrt((double)loss);
        if (step % STEPS_BETWEEN_REPORTS == 0)
            printf("step %3d: off by %.2f levels\n", step, *error);
        if (step == STEPS)
            break;
        take_step(&adam, step + 1, &gradient, look);
        ok = run_with(call, look);
    }
    sch_call_free(call);
    sch_kernel_free(kernel);
    return ok;
}

bool apply_look(const Look *look, const SchBuffer *src, const SchBuffer *dst) {
    SchKernel *kernel = compile_for(parse_filter, src);
    SchCall *call = sch_call_new(kernel);
    sch_bind_buffer(call, "src", src);
    sch_bind_buffer(call, "dst", dst);
    bool ok = kernel && run_with(call, look);
    sch_call_free(call);
    sch_kernel_free(kernel);
    return ok;
}

void print_look(const Look *look) {
    for (int i = 0; i < MIX; i++)
        printf("%-9s%7.3f\n", parameter_names[i], look->values[i]);
    for (const float *row = &look->values[MIX]; row < look->values + LOOK_VALUES; row += 3)
        printf("%-9s%7.3f%7.3f%7.3f\n", row == &look->values[MIX] ? "mix" : "", row[0], row[1],
               row[2]);
}
