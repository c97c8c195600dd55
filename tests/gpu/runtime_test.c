// Device buffers, streams and graphs, and each way in which a GPU can let a run down.

#include "compile/fixture.h"
#include "cuda/driver/library.h"
#include "ptxsim/ptxsim.h"
#include "support/gpu.h"

#include <stdlib.h>

enum { LENGTH = 8 };

static const int32_t numbers[LENGTH] = {1, 2, 3, 4, 5, 6, 7, 8};
static int32_t results[LENGTH];

static void make_gpu_kernel(const char *algorithm, const char *directives) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = "cuda";
    make_kernel_with(algorithm, directives, &options);
}

#define TWO_STAGES "input a: i32[N]\ng(x) = a(x) * 2\nstate s: i32[N]\ns(x) += g(N - 1 - x)"
#define TWO_KERNELS "g.compute_root().gpu_tile(x, xi, 4)\ns.update(0).gpu_tile(x, xi, 4)"

static SchStatus run_on_host_buffers(void) {
    memset(results, 0, sizeof results);
    sch_bind_dense(call, "a", numbers, SCH_I32, LENGTH);
    sch_bind_dense(call, "s", results, SCH_I32, LENGTH);
    return sch_run(call);
}

static void expect_failure(SchStatus status, SchStatus wanted, const char *part) {
    const char *error = sch_call_error(call);
    ck_assert_msg(status == wanted && strstr(error, part), "status %d: %s", status, error);
}

typedef struct Resident {
    SchStream *stream;
    int32_t *a, *s;
} Resident;

static Resident bind_device_buffers(int device) {
    Resident r = {.stream = sch_stream_new(device)};
    r.a = sch_device_allocate(r.stream, sizeof numbers);
    r.s = sch_device_allocate(r.stream, sizeof numbers);
    sch_copy_to_device(r.stream, r.a, numbers, sizeof numbers);
    sch_copy_to_device(r.stream, r.s, (int32_t[LENGTH]){0}, sizeof numbers);
    ck_assert_pstr_eq(sch_stream_error(r.stream), NULL);
    sch_call_set_stream(call, r.stream);
    sch_bind_device(call, "a", r.a, SCH_I32, LENGTH);
    sch_bind_device(call, "s", r.s, SCH_I32, LENGTH);
    return r;
}

static void release(Resident r) {
    free_kernel();
    sch_device_free(r.stream, r.a);
    sch_device_free(r.stream, r.s);
    sch_stream_free(r.stream);
}

static PtxsimCounts counts(void) {
    PtxsimGetCounts *get_counts;
    find_simulator_function("ptxsimGetCounts", (void *)&get_counts);
    PtxsimCounts found;
    get_counts(&found);
    return found;
}

static void expect_nothing_held(void) {
    PtxsimCounts held = counts();
    ck_assert_uint_eq(held.allocations + held.modules + held.streams + held.events + held.graphs +
                          held.graph_execs,
                      0);
}

START_TEST(a_graph_replays_its_runs)
{
    make_gpu_kernel(TWO_STAGES, TWO_KERNELS);
    Resident r = bind_device_buffers(0);
    expect_ok(sch_run(call));
    sch_graph_begin(r.stream);
    expect_ok(sch_run(call));
    expect_ok(sch_run(call));
    SchGraph *graph = sch_graph_end(r.stream);
    double seconds = -1;
    sch_stream_start_timer(r.stream);
    sch_graph_run(graph);
    sch_graph_run(graph);
    sch_stream_stop_timer(r.stream, &seconds);
    sch_copy_to_host(r.stream, results, r.s, sizeof results);
    ck_assert_pstr_eq(sch_stream_error(r.stream), NULL);
    expect_integers(results, 80, 70, 60, 50, 40, 30, 20, 10);
    ck_assert(seconds >= 0 && *sch_stream_device_name(r.stream));
    sch_graph_free(graph);
    release(r);
    if (is_simulated())
        expect_nothing_held();
}
END_TEST

// The CPU writes g for the next row while the GPU may still be copying this row's.
START_TEST(scratch_is_not_overwritten_while_it_is_copied)
{
    make_gpu_kernel(
        "input a: i32[N]\ng(y) = a(y) * 20\nstate s: i32[N]\ns(y) += g(y) for r in 0..2",
        "g.compute_at(s.update(0), y)\ns.update(0).atomic().gpu_blocks(r)");
    expect_ok(run_on_host_buffers());
    expect_integers(results, 40, 80, 120, 160, 200, 240, 280, 320);
}
END_TEST

static void expect_cuda(int result) {
    ck_assert_int_eq(result, 0);
}

START_TEST(a_run_follows_the_default_stream)
{
    make_gpu_kernel(TWO_STAGES, TWO_KERNELS);
    Resident r = bind_device_buffers(0);
    sch_call_set_stream(call, _i ? r.stream : NULL);
    Problem problem = {""};
    ck_assert(enter_device(open_device("cuda", 0, &problem), &problem));
    expect_cuda(cuda.cuMemsetD8Async((uintptr_t)r.a, 0, 4 * sizeof *numbers, NULL));
    leave_device(open_device("cuda", 0, &problem), &problem);
    expect_ok(sch_run(call));
    sch_copy_to_host(r.stream, results, r.s, sizeof results);
    expect_integers(results, 16, 14, 12, 10, 0, 0, 0, 0);
    release(r);
}
END_TEST

static void run_on_prefix(Resident r, int length) {
    sch_bind_device(call, "a", r.a, SCH_I32, length);
    sch_bind_device(call, "s", r.s, SCH_I32, length);
    expect_ok(sch_run(call));
}

// The graph uses the call's scratch, which a larger run and another stream each replace.
START_TEST(a_graph_of_the_callers_keeps_its_scratch)
{
    make_gpu_kernel(TWO_STAGES, TWO_KERNELS);
    Resident r = bind_device_buffers(0);
    Problem problem = {""};
    void *native, *graph, *executable;
    ck_assert(enter_device(open_device("cuda", 0, &problem), &problem));
    expect_cuda(cuda.cuStreamCreate(&native, CUDA_STREAM_NON_BLOCKING));
    SchStream *wrapped = sch_stream_wrap(0, native);
    sch_call_set_stream(call, wrapped);
    run_on_prefix(r, 2);
    expect_cuda(cuda.cuStreamBeginCapture_v2(native, 0));
    run_on_prefix(r, 2);
    expect_cuda(cuda.cuStreamEndCapture(native, &graph));
    expect_cuda(cuda.cuGraphInstantiateWithFlags(&executable, graph, 0));
    if (_i)
        sch_call_set_stream(call, r.stream);
    run_on_prefix(r, LENGTH);
    sch_stream_wait(r.stream);
    expect_cuda(cuda.cuGraphLaunch(executable, native));
    sch_copy_to_host(wrapped, results, r.s, sizeof results);
    ck_assert_pstr_eq(sch_stream_error(wrapped), NULL);
    expect_integers(results, 24, 18, 12, 10, 8, 6, 4, 2);

    sch_call_set_stream(call, NULL);
    sch_stream_free(wrapped);
    expect_cuda(cuda.cuGraphExecDestroy(executable) | cuda.cuGraphDestroy(graph) |
                cuda.cuStreamDestroy_v2(native));
    leave_device(open_device("cuda", 0, &problem), &problem);
    release(r);
    if (is_simulated())
        expect_nothing_held();
}
END_TEST

// The call has moved on, so it does not wait for the stream that the replay is on.
START_TEST(a_replay_ends_before_its_scratch_is_freed)
{
    make_gpu_kernel(TWO_STAGES, TWO_KERNELS);
    Resident r = bind_device_buffers(0);
    expect_ok(sch_run(call));
    sch_graph_begin(r.stream);
    expect_ok(sch_run(call));
    SchGraph *graph = sch_graph_end(r.stream);
    sch_call_set_stream(call, NULL);
    sch_graph_run(graph);
    sch_graph_free(graph);
    free_kernel();
    sch_copy_to_host(r.stream, results, r.s, sizeof results);
    ck_assert_pstr_eq(sch_stream_error(r.stream), NULL);
    expect_integers(results, 32, 28, 24, 20, 16, 12, 8, 4);
    release(r);
}
END_TEST

START_TEST(what_cannot_be_recorded_spoils_the_graph)
{
    make_gpu_kernel(TWO_STAGES, TWO_KERNELS);
    Resident r = bind_device_buffers(0);
    sch_graph_begin(r.stream);
    if (_i == 0)
        expect_failure(sch_run(call), SCH_FAILED, "needs new GPU memory, for 'g'");
    else
        expect_failure(run_on_host_buffers(), SCH_FAILED, "cannot record");
    ck_assert(!sch_graph_end(r.stream) && strstr(sch_stream_error(r.stream), "cannot record"));
    release(r);
}
END_TEST

START_TEST(a_device_buffer_is_used_in_place_or_refused)
{
    make_gpu_kernel(TWO_STAGES, TWO_KERNELS);
    Resident r = bind_device_buffers(0);
    SchBuffer reversed = *VIEW(r.a + LENGTH - 1, SCH_I32, {0, LENGTH, -1});
    reversed.flags = SCH_ON_DEVICE;
    sch_bind_buffer(call, "a", &reversed);
    expect_failure(sch_run(call), SCH_REFUSED, "'a' is on a device, and would need a copy");
    sch_bind_device(call, "a", (char *)r.a + 1, SCH_I32, LENGTH);
    expect_failure(sch_run(call), SCH_REFUSED, "its elements are not aligned");
    sch_bind_device(call, "a", r.s, SCH_I32, LENGTH);
    expect_failure(sch_run(call), SCH_REFUSED, "overlaps");

    const char *const schedules[] = {"g.compute_root()\ns.update(0).gpu_blocks(x)", ""};
    const char *const reasons[] = {"a stage on the CPU uses it", "the kernel runs nothing on one"};
    for (int i = 0; i < COUNT(schedules); i++) {
        make_gpu_kernel(TWO_STAGES, schedules[i]);
        sch_bind_device(call, "a", r.a, SCH_I32, LENGTH);
        sch_bind_dense(call, "s", results, SCH_I32, LENGTH);
        expect_failure(sch_run(call), SCH_REFUSED, reasons[i]);
    }
    release(r);
}
END_TEST

// Vectors of four take one access only when the buffer is aligned for it.
START_TEST(a_device_buffer_may_start_at_any_element)
{
    make_gpu_kernel("input a: i32[N]\nstate s: i32[N]\ns(x) += a(x)",
                    "s.update(0).vectorize(x, 4).gpu_blocks(x)");
    Resident r = bind_device_buffers(0);
    expect_ok(sch_run(call));
    sch_bind_device(call, "a", r.a + 1, SCH_I32, 4);
    sch_bind_device(call, "s", r.s + 4, SCH_I32, 4);
    expect_ok(sch_run(call));
    sch_copy_to_host(r.stream, results, r.s, sizeof results);
    expect_integers(results, 1, 2, 3, 4, 7, 9, 11, 13);
    release(r);
}
END_TEST

// Changing a const input breaks its promise, which here shows whether it was copied again.
START_TEST(a_const_input_stays_on_the_device_until_it_is_bound_again)
{
    make_gpu_kernel("const input a: i32[_]\nstate s: i32[N]\ns(x) += a(x)",
                    "s.update(0).gpu_blocks(x)");
    int32_t weights[] = {1, 2, 3};
    memset(results, 0, sizeof results);
    sch_bind_dense(call, "a", weights, SCH_I32, 3);
    sch_bind_dense(call, "s", results, SCH_I32, 2);
    expect_ok(sch_run(call));
    weights[0] = 10;
    expect_ok(sch_run(call));
    expect_integers(results, 2, 4, 0);
    sch_bind_data(call, "a", weights);
    expect_ok(sch_run(call));
    expect_integers(results, 12, 6, 0);
    sch_bind_dense(call, "s", results, SCH_I32, 3); // which needs more of it
    expect_ok(sch_run(call));
    expect_integers(results, 22, 8, 3);
    SchStream *other = sch_stream_new(0);
    sch_call_set_stream(call, other);
    expect_ok(sch_run(call));
    expect_integers(results, 32, 10, 6);
    free_kernel();
    sch_stream_free(other);
}
END_TEST

START_TEST(a_failed_check_has_the_message_of_the_cpu)
{
    make_gpu_kernel("input a: i32[N]\nstate s: i32[N]\ns(x) += checked(a(x), 0, 9)\ns(x) += "
                    "checked(a(x), 0, 7)",
                    "s.update(0).gpu_blocks(x)\ns.update(1).gpu_blocks(x)");
    expect_status(run_on_host_buffers(), SCH_FAILED,
                  "a.algo:4: checked in 's' failed: 8 is outside 0 to 7");
}
END_TEST

START_TEST(the_grid_has_limits)
{
    make_gpu_kernel("f(y, x) = u8(y)\noutput f[M, 1]", "f.gpu_blocks(y, x)");
    static uint8_t column[70000];
    sch_bind_dense(call, "f", column, SCH_U8, COUNT(column), 1);
    expect_failure(sch_run(call), SCH_FAILED, "f needs 70000 blocks along y, and ");
}
END_TEST

START_TEST(null_and_misuse_are_errors)
{
    ck_assert(sch_stream_wait(NULL) == SCH_FAILED && sch_stream_error(NULL) &&
              !sch_graph_end(NULL));
    ck_assert(!sch_device_allocate(NULL, 1) && sch_graph_run(NULL) == SCH_FAILED);
    sch_stream_free(NULL);
    SchStream *streams[] = {sch_stream_new(-1), sch_stream_wrap(0, NULL), sch_stream_new(0),
                            sch_stream_new(0)};
    const char *const reasons[] = {"there is no GPU -1", "it was not started", "NULL",
                                   "none was begun"};
    sch_stream_stop_timer(streams[1], NULL);
    sch_copy_to_host(streams[2], results, NULL, 4);
    sch_graph_end(streams[3]);
    for (int i = 0; i < COUNT(streams); i++) {
        ck_assert_int_eq(sch_stream_wait(streams[i]), SCH_FAILED);
        ck_assert_msg(strstr(sch_stream_error(streams[i]), reasons[i]), "%s",
                      sch_stream_error(streams[i]));
        sch_stream_free(streams[i]);
    }
}
END_TEST

// The rest need the simulator.

START_TEST(a_rerun_only_launches)
{
    setenv("PTXSIM_DEVICES", "2", 1);
    ck_assert_int_eq(sch_device_count(), 2);
    make_gpu_kernel(TWO_STAGES, TWO_KERNELS);
    expect_ok(run_on_host_buffers());
    Resident r = bind_device_buffers(1);
    expect_ok(sch_run(call));
    uint64_t before = counts().calls;
    expect_ok(sch_run(call));
    ck_assert_uint_eq(counts().calls - before, 4); // with entering and leaving the context
    sch_copy_to_host(r.stream, results, r.s, sizeof results);
    expect_integers(results, 32, 28, 24, 20, 16, 12, 8, 4);
    release(r);
    expect_nothing_held();
}
END_TEST

static const struct {
    const char *variable, *value, *algorithm, *schedule, *message;
} shortages[] = {
    {"PTXSIM_DEVICES", "0", TWO_STAGES, TWO_KERNELS, "the NVIDIA driver finds no GPU"},
    {"PTXSIM_FAIL_CALL", "1:34", TWO_STAGES, TWO_KERNELS, "there is no NVIDIA driver"},
    {"PTXSIM_CAPABILITY", "7.5", TWO_STAGES, TWO_KERNELS,
     "has compute capability 7.5, and libsched needs 8.0"},
    {"PTXSIM_MEMORY_MB", "1",
     "input a: i32[N]\ng(x) = a(x % N)\nstate s: i32[N]\ns(x) += g(x * 100000)", TWO_KERNELS,
     "out of GPU memory: cannot allocate 2800004 bytes for 'g'"},
    {"PTXSIM_CAPABILITY", "8.0",
     "input a: i32[N]\ng(y, x) = a(x % N)\nstate s: i32[N]\ns(x) += g(r, x + c) for r in 0..200, c "
     "in 0..250",
     "s.update(0).gpu_blocks(x)\ng.compute_at(s, x).store_in(shared)",
     "s.update(0) needs 200064 bytes of shared memory"},
};

START_TEST(each_shortage_has_its_own_message)
{
    setenv(shortages[_i].variable, shortages[_i].value, 1);
    make_gpu_kernel(shortages[_i].algorithm, shortages[_i].schedule);
    expect_failure(run_on_host_buffers(), SCH_FAILED, shortages[_i].message);
}
END_TEST

START_TEST(an_architecture_has_its_shortage_found_when_compiling)
{
    setenv("PTXSIM_CAPABILITY", "8.6", 1);
    SchStream *own = sch_stream_new(0);
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = sch_stream_target(own);
    ck_assert_str_eq(options.target, "cuda-sm_86");

    const char *algorithm = shortages[COUNT(shortages) - 1].algorithm,
               *text = shortages[COUNT(shortages) - 1].schedule;
    SchContext *names = sch_context_new();
    SchSchedule *large =
        sch_schedule_new(sch_parse_algorithm(names, "a", algorithm, strlen(algorithm)));
    sch_parse_schedule(large, "s", text, strlen(text));
    ck_assert(!sch_schedule_check(large, &options));
    ck_assert_ptr_nonnull(strstr(sch_schedule_error(large), "shared memory"));
    options.target = "cuda-sm_90";
    ck_assert(sch_schedule_check(large, &options));
    options.target = "cuda-sm_70";
    ck_assert(!sch_schedule_check(large, &options));
    ck_assert_str_eq(sch_schedule_error(large),
                     "there is no target 'cuda-sm_70'\n  help: choose one of cuda, cuda-sm_80, "
                     "cuda-sm_86, cuda-sm_89, cuda-sm_90");
    sch_schedule_free(large);
    sch_context_free(names);
    sch_stream_free(own);
}
END_TEST

START_TEST(any_driver_call_may_fail)
{
    PtxsimFailCall *fail_call;
    find_simulator_function("ptxsimFailCall", (void *)&fail_call);
    ck_assert_int_gt(sch_device_count(), 0);
    uint64_t nth = 1;
    for (bool was_reached = true; was_reached; nth++) {
        make_gpu_kernel(TWO_STAGES, TWO_KERNELS);
        uint64_t before = counts().calls;
        fail_call(nth, 999);
        SchStatus status = run_on_host_buffers();
        was_reached = counts().calls - before >= nth;
        fail_call(0, 0);
        if (was_reached)
            expect_failure(status, SCH_FAILED, "(CUDA error 999)");
        expect_ok(run_on_host_buffers());
        expect_integers(results, 16, 14, 12, 10, 8, 6, 4, 2);
        free_kernel();
        expect_nothing_held();
    }
    ck_assert_uint_gt(nth, 15);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, use_test_gpu, free_kernel);
    tcase_add_test(tests, a_graph_replays_its_runs);
    tcase_add_test(tests, scratch_is_not_overwritten_while_it_is_copied);
    tcase_add_loop_test(tests, a_run_follows_the_default_stream, 0, 2);
    tcase_add_loop_test(tests, a_graph_of_the_callers_keeps_its_scratch, 0, 2);
    tcase_add_test(tests, a_replay_ends_before_its_scratch_is_freed);
    tcase_add_loop_test(tests, what_cannot_be_recorded_spoils_the_graph, 0, 2);
    tcase_add_test(tests, a_device_buffer_is_used_in_place_or_refused);
    tcase_add_test(tests, a_device_buffer_may_start_at_any_element);
    tcase_add_test(tests, a_const_input_stays_on_the_device_until_it_is_bound_again);
    tcase_add_test(tests, a_failed_check_has_the_message_of_the_cpu);
    tcase_add_test(tests, the_grid_has_limits);
    tcase_add_test(tests, null_and_misuse_are_errors);
    if (!is_simulated())
        return;
    tcase_add_test(tests, a_rerun_only_launches);
    tcase_add_loop_test(tests, each_shortage_has_its_own_message, 0, COUNT(shortages));
    tcase_add_test(tests, an_architecture_has_its_shortage_found_when_compiling);
    tcase_add_test(tests, any_driver_call_may_fail);
}
