// NVIDIA's assembler accepts each example, and keeps it in registers. Skipped unless ptxas is on
// the PATH.

#include "gpu/examples.h"

#include "model/schedules.h"
#include "stencils.h"

#include <stdlib.h>
#include <unistd.h>

// Frees the schedule and the context.
static void expect_no_spills(SchContext *context, SchSchedule *schedule, SchMath math,
                             bool has_one_token) {
    SchSetting one_token = {"T", SCH_OPERAND(1)};
    SchOptions options = {sizeof options, "cuda", &one_token, has_one_token, math, 0};
    char *ptx = sch_show(schedule, &options, SCH_VIEW_PTX), path[] = "/tmp/sched-ptx-XXXXXX";
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    int file = mkstemp(path);
    ck_assert_int_eq(write(file, ptx, strlen(ptx)), (intmax_t)strlen(ptx));
    close(file);
    const char *architectures[] = {"sm_80", "sm_90a"};
    for (int i = 0; i < COUNT(architectures); i++) {
        char command[200], report[8192];
        snprintf(
            command, sizeof command,
            "ptxas --warn-on-spills --warn-on-local-memory-usage -arch %s -o /dev/null %s 2>&1",
            architectures[i], path);
        FILE *output = popen(command, "r");
        ck_assert_ptr_nonnull(output);
        report[fread(report, 1, sizeof report - 1, output)] = '\0';
        ck_assert_msg(pclose(output) == 0 && !*report, "%s: %.500s", architectures[i], report);
    }
    unlink(path);
    sch_text_free(ptx);
    sch_schedule_free(schedule);
    sch_context_free(context);
}

START_TEST(an_example_assembles_without_spills)
{
    SchContext *context = sch_context_new();
    expect_no_spills(context, load_example(context, &examples[_i]), examples[_i].math, false);
}
END_TEST

START_TEST(so_do_the_stencils)
{
    SchContext *contexts[] = {sch_context_new(), sch_context_new(), sch_context_new()};
    expect_no_spills(contexts[0], build_gradient(contexts[0], _i, true), SCH_MATH_REPRO, false);
    expect_no_spills(contexts[1], build_laplacian(contexts[1], _i, true), SCH_MATH_REPRO, false);
    expect_no_spills(contexts[2], build_heat(contexts[2], _i, 4, true), SCH_MATH_REPRO, false);
}
END_TEST

START_TEST(so_do_the_models)
{
    Config config;
    Error error;
    ck_assert(config_load(
        &config, _i ? SOURCE_DIR "/tests/gpt/data/llama" : SOURCE_DIR "/tests/gpt/data/tiny",
        &error));
    Format format = _i ? FORMAT_Q4 : FORMAT_F16;
    for (Operation operation = 0; operation < OPERATION_COUNT; operation++) {
        for (Phase phase = 0; phase < PHASE_COUNT && model_has(&config, operation); phase++) {
            SchContext *context = sch_context_new();
            SchSchedule *schedule = sch_schedule_new(
                model_define_for_gpu(context, &config, format, operation, phase, false));
            schedule_operation_on_gpu(schedule, &config, format, operation, phase, true);
            expect_no_spills(context, schedule, SCH_MATH_REPRO, phase == PHASE_DECODE);
        }
    }
}
END_TEST

void add_tests(TCase *tests) {
    if (system("command -v ptxas >/dev/null") != 0) {
        puts("Skipped: there is no ptxas");
        exit(EXIT_SKIPPED);
    }
    tcase_add_loop_test(tests, an_example_assembles_without_spills, 0, COUNT(examples));
    tcase_add_loop_test(tests, so_do_the_stencils, 2, 4);
    tcase_add_loop_test(tests, so_do_the_models, 0, 2);
}
