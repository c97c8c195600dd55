// Lesson 2: formulas, parameters, and what happens at the edges.
//
// A kernel never reads outside a buffer. Before it stores anything, it works out the footprint of
// each input, which is the part that the run may read, and refuses the run if that does not fit.
// Here a slope, which reads both neighbours of a point, is first refused and then mended.

#include "lesson.h"

enum { COUNT = 10 };
static float signal[COUNT], result[COUNT], expected[COUNT];

static SchKernel *compile_slope(bool is_padded) {
    SchContext *c = sch_context_new();
    SchExpr N = sch_size(c, "N");
    SchVar x = sch_var(c, "x");
    SchFunc source = sch_input(c, "signal", SCH_F32, N);

    // A parameter is a number that may change from run to run, with no new compile.
    sch_param(c, "gain", SCH_F32);

    // Padding makes a Func that has a value everywhere: outside 0..N, this repeats the nearest end.
    // There are also sch_pad_mirror, sch_pad_wrap and sch_pad_constant.
    if (is_padded) {
        SchFunc padded = sch_func(c, "padded");
        sch_pad_edge(sch_at(padded, x), source, N);
        source = padded;
    }

    // Nested calls of sch_sub and sch_add would hide this definition, so it is a formula. That sees
    // the context's names, such as `gain`, and takes handles and numbers in the manner of printf.
    SchFunc slope = sch_formula(c, "slope(x) = (%s(x + 1) - %s(x - 1)) * gain", source, source);
    SchPipeline pipeline = sch_pipeline(c, "slope");
    sch_output(pipeline, slope, N);

    // No padded copy is made. It shows in the loops as a clamp of each index.
    SchSchedule *s = sch_schedule_new(pipeline);
    show_loops(is_padded ? "With padding" : "Without padding", s, NULL);
    SchKernel *kernel = compile(s, NULL);
    sch_schedule_free(s);
    sch_context_free(c);
    return kernel;
}

static SchCall *bind_slope(const SchKernel *kernel) {
    SchCall *call = sch_call_new(kernel);
    sch_bind_dense(call, "signal", signal, SCH_F32, COUNT);
    sch_bind_dense(call, "slope", result, SCH_F32, COUNT);
    sch_bind_param(call, "gain", 0.5);
    return call;
}

static void slope_in_c(float gain) {
    for (int x = 0; x < COUNT; x++)
        expected[x] = (signal[x < COUNT - 1 ? x + 1 : x] - signal[x > 0 ? x - 1 : x]) * gain;
}

int main(void) {
    fill(signal, COUNT);

    // Without padding, slope(0) needs signal(-1). The run is refused, and no buffer is touched.
    SchKernel *kernel = compile_slope(false);
    SchCall *call = bind_slope(kernel);
    if (sch_run(call) != SCH_REFUSED)
        stop("the run should have been refused");
    printf("Refused, as it should be: %s\n", sch_call_error(call));

    // You can also ask for a footprint, to learn how much input to supply.
    SchBuffer needed = {.struct_size = sizeof needed};
    if (sch_query_footprint(call, "signal", &needed) != SCH_OK)
        stop(sch_call_error(call));
    printf("It needs %d elements, from %d.\n", (int)needed.dim[0].extent, (int)needed.dim[0].min);
    if (needed.dim[0].min != -1 || needed.dim[0].extent != COUNT + 2)
        stop("the footprint should have one more element at each end");
    sch_call_free(call);
    sch_kernel_free(kernel);

    kernel = compile_slope(true);
    call = bind_slope(kernel);
    run(call);
    slope_in_c(0.5f);
    check(result, expected, COUNT, 0);

    // Arguments stay bound, so the next run names only what has changed.
    sch_bind_param(call, "gain", 4);
    run(call);
    slope_in_c(4);
    check(result, expected, COUNT, 0);

    sch_call_free(call);
    sch_kernel_free(kernel);
    return EXIT_SUCCESS;
}
