// The GPU examples on Vulkan, against the interpreter.

#include "gpu/examples.h"

#include "gpu/compare.h"
#include "schedule/directive.h"
#include "stencils.h"
#include "support/gpu.h"

// Those for tensor cores take an automatic schedule instead. The product has two copies of its
// tiles, which just fit in 32 KiB.
static SchKernel *compile_example(SchSchedule *by_hand, int number) {
    SchMath math = examples[number].math;
    if (number != TENSOR_GEMM && number != FLASH_ATTENTION)
        return compile(by_hand, "vulkan", math, &(SchSetting){"copies", SCH_OPERAND(2)},
                       number == SGEMM);
    SchSchedule *empty = schedule_without_directives(by_hand);
    SchSchedule *chosen =
        sch_auto_schedule(empty, &(SchOptions){sizeof(SchOptions), "vulkan", .math = math}, NULL);
    SchKernel *kernel = compile(chosen, "vulkan", math, NULL, 0);
    sch_schedule_free(chosen);
    sch_schedule_free(empty);
    return kernel;
}

START_TEST(an_example_matches_the_interpreter)
{
    const Example *example = &examples[_i];
    SchContext *context = sch_context_new();
    SchSchedule *schedule = load_example(context, example);
    SchKernel *kernel = compile_example(schedule, _i);
    for (int shape = 0; shape < 2; shape++) {
        SchSetting settings[COUNT(example->sizes)];
        int count = 0;
        for (; count < COUNT(settings) && example->sizes[count].name; count++)
            settings[count] = (SchSetting){example->sizes[count].name,
                                           SCH_OPERAND(example->sizes[count].values[shape])};
        SchKernel *reference = compile(schedule, "interp", example->math, settings, count);
        compare(reference, kernel, example->tolerance);
        sch_kernel_free(reference);
    }
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(context);
}

// In three dimensions, 32 KiB have room for only one step of heat.
START_TEST(a_field_stencil_matches_the_interpreter)
{
    int rank = 2 + _i % 2;
    SchContext *context = sch_context_new();
    SchSchedule *schedule = _i / 2 == 0   ? build_gradient(context, rank, true)
                            : _i / 2 == 1 ? build_laplacian(context, rank, true)
                                          : build_heat(context, rank, rank == 2 ? 3 : 1, true);
    const SchSetting sizes[] = {
        {"NX", SCH_OPERAND(37)}, {"NY", SCH_OPERAND(19)}, {"NZ", SCH_OPERAND(6)}};
    SchKernel *kernel = compile(schedule, "vulkan", SCH_MATH_STRICT, NULL, 0);
    SchKernel *reference = compile(schedule, "interp", SCH_MATH_STRICT, sizes, rank);
    compare(reference, kernel, 0);
    sch_kernel_free(reference);
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(context);
}

void add_tests(TCase *tests) {
    require_vulkan(true);
    // Lavapipe takes seconds to compile each of the first three.
    int first = getenv("SCHED_TEST_EFFORT") ? 0 : FLASH_ATTENTION + 1;
    tcase_add_loop_test(tests, an_example_matches_the_interpreter, first, COUNT(examples));
    tcase_add_loop_test(tests, a_field_stencil_matches_the_interpreter, 0, 6);
}
