// The Driver API works, and refuses misuse.

#include "rig.h"

#define INCREMENT "red.global.add.u32 [%g], 1;"

START_TEST(needs_a_device_and_a_context)
{
    CUdeviceptr address;
    FAILS(cuMemAlloc_v2(&address, 4), NOT_INITIALIZED);
    setenv("PTXSIM_DEVICES", "0", 1);
    FAILS(cuInit(0), NO_DEVICE);
    setenv("PTXSIM_DEVICES", "2", 1);
    setenv("PTXSIM_MEMORY_MB", "1", 1);
    OK(cuInit(0));
    FAILS(cuMemAlloc_v2(&address, 4), INVALID_CONTEXT);
    address = upload(NULL, 1 << 20);
    FAILS(cuMemAlloc_v2(&(CUdeviceptr){0}, 4), OUT_OF_MEMORY);
    FAILS(cuMemsetD8_v2(address + 1, 0, 1 << 20), INVALID_VALUE);
    ptxsimFailCall(1, CUDA_ERROR_UNKNOWN);
    FAILS(cuMemFree_v2(address), UNKNOWN);
    OK(cuMemFree_v2(address));
    FAILS(cuMemFree_v2(address), INVALID_VALUE);

    PtxsimCounts counts;
    load_kernel(snippet(""), "k");
    ptxsimGetCounts(&counts);
    ck_assert(counts.allocations == 0 && counts.modules == 1);
    OK(cuDevicePrimaryCtxRelease_v2(0));
    FAILS(cuCtxSynchronize(), CONTEXT_IS_DESTROYED);
}
END_TEST

START_TEST(load_errors_and_launch_limits)
{
    CUfunction kernel = load_kernel(snippet(""), "k");
    void **arguments = ARGUMENTS(&(CUdeviceptr){0});
    FAILS(try_launch(kernel, (Shape){.block = {64, 17}}, arguments), INVALID_VALUE);
    FAILS(try_launch(kernel, (Shape){.grid = {1, 65536}}, arguments), INVALID_VALUE);
    FAILS(try_launch(kernel, (Shape){.shared_bytes = 49152}, arguments), INVALID_VALUE);
    OK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 49152));
    OK(try_launch(kernel, (Shape){.shared_bytes = 49152}, arguments));
    FAILS(try_launch(load_kernel(read_ptx("nvcc_parallel"), "sum"), (Shape){.block = {257}},
                     ARGUMENTS(arguments[0], arguments[0], arguments[0])),
          INVALID_VALUE);

    char log[80];
    int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    FAILS(cuModuleLoadDataEx(&(CUmodule){0}, snippet("add.odd.u32 %r0, 1, 1;"), 2, options,
                             ARGUMENTS(log, (void *)80)),
          INVALID_PTX);
    ck_assert_str_eq(log, "line 2: add.odd.u32: unknown modifier '.odd'");
}
END_TEST

START_TEST(pitched_copy)
{
    char out[5] = "";
    OK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcXInBytes = 1,
                                      .srcY = 1,
                                      .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                      .srcDevice = upload("abcdefghi", 9),
                                      .srcPitch = 3,
                                      .dstMemoryType = CU_MEMORYTYPE_HOST,
                                      .dstHost = out,
                                      .dstPitch = 2,
                                      .WidthInBytes = 2,
                                      .Height = 2}));
    ck_assert_str_eq(out, "efhi");
}
END_TEST

// A stream sees another's work only if an event, or the legacy stream's rule, orders the two.
START_TEST(work_is_put_off)
{
    enum { UNORDERED, BY_EVENT, AFTER_LEGACY, BESIDE_LEGACY };
    int found = -1;
    CUdeviceptr number = upload(&(int){1}, sizeof found);
    CUstream writer = NULL, reader;
    CUevent written;
    if (_i < AFTER_LEGACY)
        OK(cuStreamCreate(&writer, 0));
    OK(cuStreamCreate(&reader, _i == BESIDE_LEGACY ? CU_STREAM_NON_BLOCKING : 0));
    OK(cuEventCreate(&written, 0));
    OK(cuMemsetD32Async(number, 2, 1, writer));
    OK(cuEventRecord(written, writer));
    if (_i == BY_EVENT)
        OK(cuStreamWaitEvent(reader, written, 0));
    OK(cuMemcpyDtoHAsync_v2(&found, number, sizeof found, reader));
    ck_assert_int_eq(found, -1);
    OK(cuStreamSynchronize(reader));
    ck_assert_int_eq(found, _i == BY_EVENT || _i == AFTER_LEGACY ? 2 : 1);

    OK(cuMemsetD32Async(number, 3, 1, reader));
    OK(cuMemFree_v2(number));
    FAILS(cuStreamSynchronize(reader), ILLEGAL_ADDRESS);
}
END_TEST

START_TEST(graphs)
{
    int count = 0;
    CUdeviceptr counter = upload(&count, sizeof count);
    CUfunction kernel = load_kernel(snippet(INCREMENT), "k");
    CUstream stream, side;
    CUevent event;
    CUgraph graph[2];
    CUgraphExec exec;
    OK(cuStreamCreate(&stream, 0));
    OK(cuStreamCreate(&side, 0));
    OK(cuEventCreate(&event, 0));
    for (unsigned i = 0; i < 2; i++) {
        OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        OK(cuEventRecord(event, stream));
        OK(cuStreamWaitEvent(side, event, 0));
        OK(cuLaunchKernel(kernel, 1 + 9 * i, 1, 1, 1, 1, 1, 0, side, ARGUMENTS(&counter), NULL));
        OK(cuEventRecord(event, side));
        OK(cuStreamWaitEvent(stream, event, 0));
        OK(cuStreamEndCapture(stream, &graph[i]));
    }
    OK(cuGraphInstantiateWithFlags(&exec, graph[0], 0));
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphExecUpdate_v2(exec, graph[1], &(CUgraphExecUpdateResultInfo){0}));
    OK(cuGraphDestroy(graph[1]));
    OK(cuGraphLaunch(exec, stream));
    download(&count, counter, sizeof count);
    ck_assert_int_eq(count, 11);

    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    FAILS(cuMemFree_v2(counter), STREAM_CAPTURE_UNSUPPORTED);
    FAILS(cuMemsetD8_v2(counter, 0, 4), STREAM_CAPTURE_IMPLICIT);
    FAILS(cuStreamEndCapture(stream, graph), STREAM_CAPTURE_INVALIDATED);
    OK(cuStreamDestroy_v2(stream));
    FAILS(cuStreamSynchronize(stream), INVALID_HANDLE);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, needs_a_device_and_a_context);
    tcase_add_test(tests, load_errors_and_launch_limits);
    tcase_add_test(tests, pitched_copy);
    tcase_add_loop_test(tests, work_is_put_off, 0, 4);
    tcase_add_test(tests, graphs);
}
