// What a trial's runs compute.

#include "runtime/call.h" // before the fixture, whose `call` its parameters would shadow

#include "compile/fixture.h"
#include "tune/trial_buffers.h"

START_TEST(cold_inputs_leave_what_is_computed_ahead_out_of_the_timing)
{
    make_kernel(
        "input w: i32[1]\ninput x: i32[1]\ng(i) = w(i) * 2\ny(i) = g(i) + x(i)\noutput y[1]",
        "g.compute_ahead()");
    int32_t w = 3, x = 10;
    const int64_t one[] = {1};
    Array arrays[] = {
        {.name = "w", .role = SCH_ROLE_INPUT, .buffer = sch_dense_buffer(&w, SCH_I32, one, 1)},
        {.name = "x", .role = SCH_ROLE_INPUT, .buffer = sch_dense_buffer(&x, SCH_I32, one, 1)},
        {.name = "y", .role = SCH_ROLE_OUTPUT, .buffer = sch_dense_buffer(NULL, SCH_I32, one, 1)}};
    Workload workload = {.arrays = {.items = arrays, .count = COUNT(arrays)}};
    Arena arena = {0};
    TrialBuffers *buffers = make_trial_buffers(
        &arena, &workload, (TrialOptions){.threads = 1, .has_cold_inputs = true});
    TrialCall trial;
    ck_assert_int_eq(bind_trial(buffers, kernel, &trial), SCH_OK);
    ck_assert_int_eq(run_for_timing(buffers, &trial), SCH_OK);

    ck_assert_int_eq(call_phase(trial.call), PHASE_REST);
    const BoundArgument *bound = trial.call->arguments;
    ck_assert_ptr_ne(bound[find_argument(trial.call, "x", false)].buffer.data, &x);
    ck_assert_int_eq(*(int32_t *)bound[find_argument(trial.call, "y", false)].buffer.data, 16);
    free_trial(&trial);
    arena_free(&arena);
    free_kernel();
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, cold_inputs_leave_what_is_computed_ahead_out_of_the_timing);
}
