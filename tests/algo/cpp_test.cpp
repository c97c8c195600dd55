// Every kind of macro, from C++.

#include <sched/sch.h>

#include <cstdio>
#include <string>
#include <vector>

static float identity_in_c(float value) {
    return value;
}

static SchKernel *compile_scaled_row_sums() {
    SchContext *c = sch_context_new();
    SchExpr H = sch_size(c, "H"), W = sch_size(c, "W");
    SchVar y = sch_var(c, "y"), x = sch_var(c, "x"), r = sch_rvar(c, "r", -1, W);
    SchFunc a = sch_input(c, "a", SCH_I32, H, sch_window(c, 0, W));
    SchFunc padded = sch_func(c, "padded"), f = sch_func(c, "f");
    sch_pad_constant(sch_at(padded, y, x), a, 100U, sch_any_window(c), W);
    const int16_t ones[] = {1, 1};
    sch_table(c, "ones", SCH_I16, ones, 2);
    SchFunc identity = sch_extern_function(c, "identity", SCH_F32, SCH_F32);
    const std::string name = "half";
    SchFunc half = sch_formula(c, "%s%d(%s, x) = f32(%s(y, x) * ones(%s %% %d)) * %g", name.c_str(),
                               1U, y, padded, W, size_t{2}, 0.5F);
    sch_formula(c, "def unused(x) = x");
    sch_define(sch_at(f, y), sch_sum(sch_at(identity, sch_at(half, y, r)), r));
    sch_update_if(sch_at(f, y), SCH_MUL, sch_param(c, "scale", SCH_F32), sch_gt(y, 0));
    SchPipeline p = sch_pipeline(c, "row_sums");
    sch_output(p, f, H);

    SchSchedule *s = sch_schedule_new(p);
    SchStage sum = sch_update_stage(s, f, 0);
    sch_split(sum, y, "yo", "yi", sch_knob(s, "rows", 4, 8));
    sch_reorder(sum, r, "yi");
    sch_vectorize(sum, "yi");
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.flags |= SCH_NO_DISK_CACHE;
    SchKernel *kernel = sch_compile(s, &options);
    if (!kernel)
        std::puts(sch_schedule_error(s));
    sch_schedule_free(s);
    sch_context_free(c);
    return kernel;
}

int main() {
    SchKernel *kernel = compile_scaled_row_sums();
    SchCall *call = sch_call_new(kernel);
    const std::vector<int32_t> a = {1, 2, 3, 4, 5, 6};
    std::vector<float> f(2);
    sch_bind_dense(call, "a", nullptr, SCH_I32, 2, 3);
    sch_bind_data(call, "a", a.data());
    sch_bind_dense(call, "f", f.data(), SCH_F32, f.size());
    sch_bind_function(call, "identity", identity_in_c);
    sch_bind_param(call, "scale", 4.0F);
    if (sch_run(call) != SCH_OK)
        std::puts(sch_call_error(call));
    sch_call_free(call);
    sch_kernel_free(kernel);
    std::printf("found %g and %g, expected 53 and 230\n", f[0], f[1]);
    return f[0] == 53 && f[1] == 230 ? 0 : 1;
}
