// Lesson 12: gradients, and fitting a filter with them.
//
// A signal has gone through a filter of five taps. From the signal and the result, we find the
// taps.

#include "lesson.h"

enum { SAMPLES = 1000, TAPS = 5, STEPS = 60 };
static float signal[SAMPLES + TAPS - 1], result[SAMPLES];

// `taps` is state, since each run will improve it, and `old` reads it as the run found it.
static SchFunc define_loss(SchContext *c) {
    return sch_formula(c, "input result: f32[N]\n"
                          "state taps: f32[K]\n"
                          "input signal: f32[N + K - 1]\n"
                          "filtered(x) = sum(old(taps(k)) * signal(x + k) for k in 0..K)\n"
                          "miss(x) = filtered(x) - result(x)\n"
                          "loss() = sum(miss(x) * miss(x) for x in 0..N) / f32(N)");
}

int main(void) {
    static const float true_taps[TAPS] = {0.1F, -0.4F, 1, 0.3F, -0.2F};
    fill(signal, SAMPLES + TAPS - 1);
    for (int x = 0; x < SAMPLES; x++)
        for (int k = 0; k < TAPS; k++)
            result[x] += true_taps[k] * signal[x + k];

    SchContext *c = sch_context_new();
    SchFunc loss = define_loss(c);

    // A gradient is an ordinary Func: d_taps(k) says how fast the loss grows with taps(k). As a
    // formula, this would be
    //
    //     d_taps = gradient(loss, taps)
    sch_gradient(c, "d_taps", loss, sch_find_func(c, "taps"));

    // So a step downhill is an ordinary update.
    SchFunc taps = sch_formula(c, "taps(k) = taps(k) - 0.5 * d_taps(k)");
    SchPipeline pipeline = sch_pipeline(c, "fit");
    sch_output(pipeline, loss);
    sch_output(pipeline, taps);

    // The Funcs that it adds can be printed and scheduled like your own. The `adjoint` of a Func is
    // the gradient by that Func. The gradient of a filter is another: it slides the adjoint along
    // the signal.
    char *text = sch_print_algorithm(pipeline);
    if (!text)
        stop(sch_context_error(c));
    printf("== The algorithm, with its gradient\n%s", text);
    sch_text_free(text);

    // A Func that is stored is kept for the backward pass, and one that is inlined is computed
    // again.
    SchSchedule *s = sch_schedule_new(pipeline);
    sch_compute_root(sch_stage(s, "miss"));
    sch_vectorize(sch_stage(s, "miss"), "x", sch_vec(s));
    sch_vectorize(sch_update_stage(s, "d_taps", 0), "x", sch_vec(s));
    show_loops("One step", s, NULL);
    SchKernel *kernel = compile(s, NULL);

    float found[TAPS] = {0}, loss_value = 0;
    SchCall *call = sch_call_new(kernel);
    sch_bind_dense(call, "signal", signal, SCH_F32, SAMPLES + TAPS - 1);
    sch_bind_dense(call, "result", result, SCH_F32, SAMPLES);
    sch_bind_dense(call, "taps", found, SCH_F32, TAPS);
    sch_bind_dense(call, "loss", &loss_value, SCH_F32);
    puts("\n== The loss");
    for (int step = 0; step < STEPS; step++) {
        run(call);
        if (step % 10 == 0)
            printf("step %2d: %.3g\n", step, loss_value);
    }
    check(found, true_taps, TAPS, 1e-5);

    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(s);
    sch_context_free(c);
    return EXIT_SUCCESS;
}
