// The examples' GPU schedules give the interpreter's results, and use memory well.

#include "gpu/examples.h"

#include "gpu/compare.h"
#include "ptxsim/ptxsim.h"
#include "schedule/directive.h"
#include "stencils.h"
#include "support/gpu.h"

// Those that run at least once for each step of the main loop.
static void expect_ideal_traffic(void) {
    PtxsimGetLaunch *get_launch;
    find_simulator_function("ptxsimGetLaunch", (void *)&get_launch);
    static PtxsimSite sites[4096];
    PtxsimLaunch launch;
    ck_assert(get_launch(0, &launch, sites, COUNT(sites)));
    uint64_t warps = launch.block[0] / 32, in_loop = 0;
    for (const PtxsimSite *site = sites; site < sites + launch.site_count; site++) {
        PtxsimTraffic traffic = site->traffic;
        if (traffic.requests <= warps)
            continue;
        in_loop++;
        ck_assert_msg(traffic.sectors == traffic.ideal_sectors, "%s at line %d is not coalesced",
                      site->instruction, site->line);
        ck_assert_msg(traffic.wavefronts == traffic.ideal_wavefronts,
                      "%s at line %d has bank conflicts", site->instruction, site->line);
    }
    ck_assert_uint_gt(in_loop, 8);
}

START_TEST(an_example_matches_the_interpreter)
{
    const Example *example = &examples[_i];
    SchContext *context = sch_context_new();
    SchSchedule *schedule = load_example(context, example);
    SchKernel *kernel = compile(schedule, "cuda", example->math, NULL, 0);
    for (int shape = 0; shape < 2; shape++) {
        SchSetting settings[COUNT(example->sizes)];
        int count = 0;
        for (; count < COUNT(settings) && example->sizes[count].name; count++)
            settings[count] = (SchSetting){example->sizes[count].name,
                                           SCH_OPERAND(example->sizes[count].values[shape])};
        SchKernel *reference = compile(schedule, "interp", example->math, settings, count);
        compare(reference, kernel, example->tolerance);
        sch_kernel_free(reference);
        if (shape == 0 && _i <= FLASH_ATTENTION && is_simulated())
            expect_ideal_traffic();
    }
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

static uint64_t latest_instructions(void) {
    PtxsimGetLaunch *get_launch;
    find_simulator_function("ptxsimGetLaunch", (void *)&get_launch);
    PtxsimLaunch launch;
    ck_assert(get_launch(0, &launch, NULL, 0));
    return launch.warp_instructions;
}

static SchKernel *compile_automatic(SchSchedule *empty, SchMath math) {
    SchSchedule *chosen =
        sch_auto_schedule(empty, &(SchOptions){sizeof(SchOptions), "cuda", .math = math}, NULL);
    SchKernel *kernel = compile(chosen, "cuda", math, NULL, 0);
    sch_schedule_free(chosen);
    return kernel;
}

START_TEST(an_automatic_schedule_is_as_lean_as_the_hand_one)
{
    const Example *example = &examples[_i];
    SchContext *context = sch_context_new();
    SchSchedule *by_hand = load_example(context, example),
                *empty = schedule_without_directives(by_hand);
    SchKernel *kernels[] = {compile(by_hand, "cuda", example->math, NULL, 0),
                            compile_automatic(empty, example->math)};
    SchSetting sizes[3];
    for (int i = 0; i < COUNT(sizes); i++)
        sizes[i] = (SchSetting){example->sizes[i].name, SCH_OPERAND(example->sizes[i].values[0])};
    SchKernel *reference = compile(empty, "interp", example->math, sizes, COUNT(sizes));
    uint64_t instructions[2];
    for (int i = 0; i < 2; i++) {
        compare(reference, kernels[i], example->tolerance);
        expect_ideal_traffic();
        instructions[i] = latest_instructions();
        sch_kernel_free(kernels[i]);
    }
    ck_assert_uint_le(instructions[1], instructions[0] * 5 / 4);
    sch_kernel_free(reference);
    sch_schedule_free(empty);
    sch_schedule_free(by_hand);
    sch_context_free(context);
}
END_TEST

#define ATTENTION(type, depth, width, score, end, weight, result)                            \
    "input q: " type "[T, 2, " depth "]\ninput k: " type "[2, N, " depth "]\ninput v: " type \
    "[2, N, " width "]\n"                                                                    \
    "dot(h, t, p) = sum(f32(q(t, h, c)) * f32(k(h, p, c)) for c in 0.." depth                \
    ")\ns(h, t, p) = " score "\n"                                                            \
    "e(h, t, p) = exp(s(h, t, p) - max(s(h, t, j) for j in 0.." end "))\n"                   \
    "l(h, t) = sum(e(h, t, j) for j in 0.." end ")\n"                                        \
    "o(h, t, d) = sum(" weight " * f32(v(h, j, d)) for j in 0.." end ")" result              \
    "\noutput o[2, T, " width "]"

static const struct {
    const char *algorithm;
    double tolerance;
} attentions[] = {
    {ATTENTION("f32", "16", "32", "dot(h, t, p)", "N", "e(h, t, j)", " / l(h, t)"), 1e-5},
    {ATTENTION("f32", "32", "16", "dot(h, t, p) / 4", "min(t + 1, N)", "(e(h, t, j) / l(h, t))",
               ""),
     1e-5},
    {ATTENTION("bf16", "32", "16", "select(p % 3 == 1, -inf, dot(h, t, p))", "N",
               "f32(bf16(e(h, t, j)))", " / l(h, t)"),
     0.01},
};

START_TEST(automatic_attention_is_one_kernel)
{
    SchContext *context = sch_context_new();
    const char *text = attentions[_i].algorithm;
    SchSchedule *empty =
        sch_schedule_new(sch_parse_algorithm(context, "t.algo", text, strlen(text)));
    const SchSetting sizes[] = {{"T", SCH_OPERAND(37)}, {"N", SCH_OPERAND(70)}};
    SchKernel *kernel = compile_automatic(empty, SCH_MATH_REPRO),
              *reference = compile(empty, "interp", SCH_MATH_REPRO, sizes, COUNT(sizes));
    PtxsimGetCounts *get_counts;
    find_simulator_function("ptxsimGetCounts", (void *)&get_counts);
    PtxsimCounts before, after;
    get_counts(&before);
    compare(reference, kernel, attentions[_i].tolerance);
    get_counts(&after);
    ck_assert_uint_eq(after.launches - before.launches, 1);
    sch_kernel_free(reference);
    sch_kernel_free(kernel);
    sch_schedule_free(empty);
    sch_context_free(context);
}
END_TEST

// The warp instructions of one block of a product with this many rows, and its asynchronous copies.
static uint64_t count_instructions(SchSchedule *schedule, const SchKernel *kernel, int rows,
                                   int *async_copies) {
    const SchSetting sizes[] = {
        {"M", SCH_OPERAND(rows)}, {"N", SCH_OPERAND(128)}, {"K", SCH_OPERAND(64)}};
    SchKernel *reference = compile(schedule, "interp", SCH_MATH_REPRO, sizes, COUNT(sizes));
    compare(reference, kernel, 0.01);
    sch_kernel_free(reference);
    PtxsimGetLaunch *get_launch;
    find_simulator_function("ptxsimGetLaunch", (void *)&get_launch);
    static PtxsimSite sites[4096];
    PtxsimLaunch launch;
    ck_assert(get_launch(0, &launch, sites, COUNT(sites)));
    *async_copies = 0;
    for (size_t i = 0; i < launch.site_count; i++)
        *async_copies += strstr(sites[i].instruction, "cp.async") != NULL;
    return launch.warp_instructions;
}

START_TEST(an_edge_tile_runs_the_code_of_a_whole_one)
{
    SchContext *context = sch_context_new();
    SchSchedule *schedule = load_example(context, &examples[_i]);
    SchKernel *kernel = compile(schedule, "cuda", SCH_MATH_REPRO, NULL, 0);
    int copies[2];
    uint64_t whole = count_instructions(schedule, kernel, 128, &copies[0]);
    ck_assert_uint_le(count_instructions(schedule, kernel, 120, &copies[1]), whole * 13 / 10);
    ck_assert_int_gt(copies[0], 0);
    ck_assert_int_eq(copies[1], copies[0]);
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

START_TEST(a_field_stencil_matches_the_interpreter)
{
    int rank = 2 + _i % 2;
    SchContext *context = sch_context_new();
    SchSchedule *schedule = _i / 2 == 0   ? build_gradient(context, rank, true)
                            : _i / 2 == 1 ? build_laplacian(context, rank, true)
                                          : build_heat(context, rank, 3, true);
    const SchSetting sizes[] = {
        {"NX", SCH_OPERAND(37)}, {"NY", SCH_OPERAND(19)}, {"NZ", SCH_OPERAND(6)}};
    SchKernel *kernel = compile(schedule, "cuda", SCH_MATH_STRICT, NULL, 0);
    SchKernel *reference = compile(schedule, "interp", SCH_MATH_STRICT, sizes, rank);
    compare(reference, kernel, 0);
    sch_kernel_free(reference);
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

void add_tests(TCase *tests) {
    use_test_gpu();
    tcase_add_loop_test(tests, an_example_matches_the_interpreter, 0, COUNT(examples));
    tcase_add_loop_test(tests, a_field_stencil_matches_the_interpreter, 0, 6);
    if (!is_simulated())
        return;
    tcase_add_loop_test(tests, an_edge_tile_runs_the_code_of_a_whole_one, SGEMM, TENSOR_GEMM + 1);
    tcase_add_loop_test(tests, an_automatic_schedule_is_as_lean_as_the_hand_one, TENSOR_GEMM,
                        FLASH_ATTENTION + 1);
    tcase_add_loop_test(tests, automatic_attention_is_one_kernel, 0, COUNT(attentions));
}
