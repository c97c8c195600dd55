// Device buffers, streams and graphs on Vulkan, and each way in which a device can let a run down.
// Tests edit the driver's record of the device, or its table of functions, to stand for a lesser
// one.

#include "compile/fixture.h"
#include "support/gpu.h"
#include "vulkan/driver/device.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LENGTH = 8 };

static const int32_t numbers[LENGTH] = {1, 2, 3, 4, 5, 6, 7, 8};
static int32_t results[LENGTH];

#define TWO_STAGES "input a: i32[N]\ng(x) = a(x) * 2\nstate s: i32[N]\ns(x) += g(N - 1 - x)"
#define TWO_KERNELS "g.compute_root().gpu_tile(x, xi, 4)\ns.update(0).gpu_tile(x, xi, 4)"
#define UPDATE(value) "input a: i32[N]\nstate s: i32[N]\ns(x) += i32(" value ")"
#define ONE_KERNEL "s.update(0).gpu_tile(x, xi, 32)"

static VulkanDevice *the_device(void) {
    Problem problem = {""};
    const Device *device = open_device("vulkan", 0, &problem);
    ck_assert_str_eq(problem.text, "");
    return vulkan_device(device);
}

static void make_vulkan_kernel(const char *algorithm, const char *directives, SchMath math) {
    make_kernel_with(algorithm, directives,
                     &(SchOptions){sizeof(SchOptions), "vulkan", .math = math});
}

static SchStatus run_on_host_buffers(void) {
    memset(results, 0, sizeof results);
    sch_bind_dense(call, "a", numbers, SCH_I32, LENGTH);
    sch_bind_dense(call, "s", results, SCH_I32, LENGTH);
    return sch_run(call);
}

static void expect_part(const char *error, const char *part) {
    ck_assert_msg(error && strstr(error, part), "'%s' is not in: %s", part,
                  error ? error : "no error");
}

static void expect_failure(const char *algorithm, const char *directives, const char *part) {
    make_vulkan_kernel(algorithm, directives, SCH_MATH_REPRO);
    ck_assert_int_eq(run_on_host_buffers(), SCH_FAILED);
    expect_part(sch_call_error(call), part);
    free_kernel();
}

START_TEST(a_graph_replays_its_runs)
{
    make_vulkan_kernel(TWO_STAGES, TWO_KERNELS, SCH_MATH_REPRO);
    SchStream *stream = sch_stream_new_for("vulkan", 0);
    int32_t *a = sch_device_allocate(stream, 2 * sizeof numbers), *s = a + LENGTH;
    sch_copy_to_device(stream, a, numbers, sizeof numbers);
    sch_copy_to_device(stream, s, (int32_t[LENGTH]){0}, sizeof numbers);
    sch_call_set_stream(call, stream);
    sch_bind_device(call, "a", a, SCH_I32, LENGTH);
    sch_bind_device(call, "s", s, SCH_I32, LENGTH);
    for (int i = 0; i < 10; i++) // more launches than can be in flight
        expect_ok(sch_run(call));
    sch_graph_begin(stream);
    expect_ok(sch_run(call));
    expect_ok(sch_run(call));
    SchGraph *graph = sch_graph_end(stream);
    double seconds = -1;
    sch_stream_start_timer(stream);
    sch_graph_run(graph);
    sch_graph_run(graph);
    sch_stream_stop_timer(stream, &seconds);
    sch_copy_to_host(stream, results, s, sizeof results);
    ck_assert_pstr_eq(sch_stream_error(stream), NULL);
    expect_integers(results, 224, 196, 168, 140, 112, 84, 56, 28);
    ck_assert(seconds > 0 && seconds < 60);

    sch_bind_device(call, "a", numbers, SCH_I32, LENGTH);
    ck_assert_int_eq(sch_run(call), SCH_FAILED);
    expect_part(sch_call_error(call), "bytes are not within memory from sch_device_allocate on ");
    sch_copy_to_host(stream, results, s + 1, sizeof results);
    ck_assert_str_eq(sch_stream_error(stream), "cannot copy from the GPU: that is not within "
                                               "memory from sch_device_allocate on this device");
    sch_graph_free(graph);
    free_kernel();
    sch_device_free(stream, a);
    sch_stream_free(stream);
    ck_assert_ptr_null(the_device()->allocations);
}

START_TEST(a_large_copy_goes_in_pieces)
{
    enum { WORDS = (9 << 20) + 3 };
    static uint32_t words[WORDS];
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i;
    SchStream *stream = sch_stream_new_for("vulkan", 0);
    uint32_t *memory = sch_device_allocate(stream, sizeof words), wrong = 0;
    sch_copy_to_device(stream, memory, words, sizeof words);
    ck_assert_int_eq(sch_copy_to_host(stream, words, memory + 1, sizeof words - sizeof *words),
                     SCH_OK);
    for (uint32_t i = 0; i + 1 < WORDS; i++)
        wrong += words[i] != i + 1;
    ck_assert_uint_eq(wrong, 0);
    sch_device_free(stream, memory);
    ck_assert_ptr_null(sch_device_allocate(stream, (size_t)1 << 50));
    ck_assert_str_eq(sch_stream_error(stream),
                     "out of GPU memory: cannot allocate 1125899906842624 bytes");
    sch_stream_free(stream);
}

START_TEST(a_stream_must_be_of_the_kernels_back_end)
{
    use_test_gpu();
    SchStream *streams[] = {sch_stream_new_for("vulkan-16k", 0), sch_stream_new_for("host", 0),
                            sch_stream_new_for("vulkan", -1)};
    ck_assert_str_eq(
        sch_stream_error(streams[1]),
        "'host' is no GPU target of this build of libsched, which may have cuda and vulkan");
    expect_part(sch_stream_error(streams[2]),
                "there is no Vulkan device -1: they are numbered from 0");
    make_kernel_with(TWO_STAGES, TWO_KERNELS, &(SchOptions){sizeof(SchOptions), "cuda", .math = 0});
    sch_call_set_stream(call, streams[0]);
    expect_status(run_on_host_buffers(), SCH_FAILED,
                  "the kernel is for the target cuda, and its stream is on a device of vulkan\n"
                  "  help: make the stream with sch_stream_new_for, from the kernel's target");
    free_kernel();
    for (int i = 0; i < COUNT(streams); i++)
        sch_stream_free(streams[i]);
}

START_TEST(a_kernel_beyond_the_device_is_refused)
{
    VulkanDevice *device = the_device();
    device->most_threads = 31;
    expect_failure(UPDATE("a(x)"), ONE_KERNEL, "s.update(0) has 32 threads in a block, and ");
    device->most_threads = 32;
    device->common.most_shared_bytes = 64;
    expect_failure(TWO_STAGES, ONE_KERNEL "\ng.compute_at(s, x)",
                   "s.update(0) needs 128 bytes of shared memory");
    device->has_8_bits = device->floats[1].is_usable = device->floats[0].keeps_subnormals = false;
    expect_failure(UPDATE("i8(a(x)) * 99"), ONE_KERNEL, "s.update(0) needs 8-bit integers");
    expect_failure(UPDATE("f64(a(x)) * 0.7"), ONE_KERNEL, "s.update(0) computes with f64, and ");
    expect_failure(UPDATE("f32(a(x)) * 0.5"), ONE_KERNEL,
                   "flushes subnormal f32 to zero\n  help: compile it in the fast mode");

    // A device that fuses needs no f64 for a multiply-add. These ones are exact either way.
    device->floats[0].fuses = true;
    make_vulkan_kernel(UPDATE("f32(a(x)) * 0.5 + 2"), ONE_KERNEL, SCH_MATH_FAST);
    expect_ok(run_on_host_buffers());
    expect_integers(results, 2, 3, 3, 4, 4, 5, 5, 6);
    free_kernel();
}

START_TEST(the_math_modes_that_a_device_lists_are_true)
{
    make_vulkan_kernel("input a: f32[1]\nf(x) = a(x) * 3\noutput f[1]", "f.gpu_blocks(x)",
                       SCH_MATH_FAST);
    float product = 1;
    sch_bind_dense(call, "a", &(float){0x1p-140f}, SCH_F32, 1);
    sch_bind_dense(call, "f", &product, SCH_F32, 1);
    expect_ok(sch_run(call));
    const VulkanDevice *device = the_device();
    if (!device->floats[0].promises_subnormals)
        expect_part(device->common.summary,
                    product == 0 ? "f32: fast\n" : "f32: strict, repro, fast\n");
    ck_assert(product == 0 || product == 0x3p-140f);
    free_kernel();
}

// Later versions of lavapipe, and GPUs, finish the loop.
START_TEST(a_long_loop_is_right_or_fails_the_run)
{
    make_vulkan_kernel("param K: i64\n" UPDATE("sum(a((x + k) % N) for k in 0..K)"),
                       ONE_KERNEL "\ns_sum.compute_at(s, xi)", SCH_MATH_REPRO);
    sch_bind_param(call, "K", 80000);
    if (run_on_host_buffers() == SCH_OK)
        ck_assert_int_eq(results[LENGTH - 1], 360000);
    else
        expect_part(sch_call_error(call), "a thread ran more than 65,535 loop iterations");
    sch_bind_param(call, "K", 64000);
    expect_ok(run_on_host_buffers());
    ck_assert_int_eq(results[LENGTH - 1], 288000);
    free_kernel();
}

static VkResult VKAPI_CALL lose_device(VkQueue queue, uint32_t count, const VkSubmitInfo *work,
                                       VkFence fence) {
    (void)queue, (void)count, (void)work, (void)fence;
    return VK_ERROR_DEVICE_LOST;
}

static PFN_vkAllocateMemory allocate_memory;
static int allocations_left;

static VkResult VKAPI_CALL run_out_of_memory(VkDevice device, const VkMemoryAllocateInfo *request,
                                             const VkAllocationCallbacks *callbacks,
                                             VkDeviceMemory *memory) {
    return allocations_left-- > 0 ? allocate_memory(device, request, callbacks, memory)
                                  : VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

START_TEST(a_full_or_lost_device_fails_the_run_and_leaks_nothing)
{
    const VulkanDevice *device = the_device();
    allocate_memory = vulkan.AllocateMemory;
    vulkan.AllocateMemory = run_out_of_memory;
    make_vulkan_kernel(TWO_STAGES, TWO_KERNELS, SCH_MATH_REPRO);
    int failures = 0;
    for (allocations_left = 0; run_on_host_buffers() != SCH_OK; allocations_left = 1, failures++)
        expect_part(sch_call_error(call), "out of GPU memory: cannot ");
    ck_assert_int_ge(failures, 4);
    expect_integers(results, 16, 14, 12, 10, 8, 6, 4, 2);
    vulkan.AllocateMemory = allocate_memory;
    vulkan.QueueSubmit = lose_device;
    expect_failure(TWO_STAGES, TWO_KERNELS, "cannot copy 'a' to the GPU: the device was lost");
    ck_assert_ptr_null(device->allocations);
}

START_TEST(the_child_of_a_fork_is_refused)
{
    the_device();
    pid_t child = fork();
    if (child == 0) {
        const char *error = sch_stream_error(sch_stream_new_for("vulkan", 0));
        _exit(!error || !strstr(error, "Vulkan was in use before this process was forked"));
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
}

static void VKAPI_CALL skip_barrier(VkCommandBuffer commands, VkPipelineStageFlags from,
                                    VkPipelineStageFlags to, VkDependencyFlags flags,
                                    uint32_t count, const VkMemoryBarrier *barriers,
                                    uint32_t buffer_count, const VkBufferMemoryBarrier *buffers,
                                    uint32_t image_count, const VkImageMemoryBarrier *images) {
    (void)commands, (void)from, (void)to, (void)flags, (void)count, (void)barriers;
    (void)buffer_count, (void)buffers, (void)image_count, (void)images;
}

// So its silence in the other tests means something.
START_TEST(the_validation_layer_stops_at_a_missing_barrier)
{
    const Device *device = &the_device()->common;
    DeviceQueue queue = {0};
    DeviceAddress address = 0;
    ck_assert_int_eq(device->driver->open_queue(device, &queue), 0);
    ck_assert_int_eq(device->driver->allocate(device, &address, 64), 0);
    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stdout));
    vulkan.CmdPipelineBarrier = skip_barrier;
    device->driver->clear(&queue, address, 64);
    device->driver->clear(&queue, address, 64);
}

void add_tests(TCase *tests) {
    require_vulkan(false);
    tcase_add_test(tests, a_graph_replays_its_runs);
    tcase_add_test(tests, a_large_copy_goes_in_pieces);
    tcase_add_test(tests, a_stream_must_be_of_the_kernels_back_end);
    tcase_add_test(tests, a_kernel_beyond_the_device_is_refused);
    tcase_add_test(tests, the_math_modes_that_a_device_lists_are_true);
    tcase_add_test(tests, a_long_loop_is_right_or_fails_the_run);
    tcase_add_test(tests, a_full_or_lost_device_fails_the_run_and_leaks_nothing);
    tcase_add_test(tests, the_child_of_a_fork_is_refused);
    const char *layers = getenv("VK_INSTANCE_LAYERS");
    if (layers && *layers)
        tcase_add_test_raise_signal(tests, the_validation_layer_stops_at_a_missing_barrier,
                                    SIGTRAP);
}
