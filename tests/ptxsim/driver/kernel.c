// Launches: their limits, their arguments, and the errors that their faults become.

#include "driver/driver.h"

static CUresult error_of(PtxsimFault fault) {
    switch (fault) {
    case PTXSIM_OUT_OF_BOUNDS:
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    case PTXSIM_MISALIGNED:
        return CUDA_ERROR_MISALIGNED_ADDRESS;
    case PTXSIM_TIMEOUT:
        return CUDA_ERROR_LAUNCH_TIMEOUT;
    default:
        return CUDA_ERROR_LAUNCH_FAILED;
    }
}

// As on a GPU, a fault is the result not of the launch but of every call after it.
CUresult run_kernel(const Work *work) {
    REQUIRE(find_object(work->function, FUNCTION), INVALID_HANDLE);
    LaunchRecord record;
    PtxsimReport report;
    if (!run_launch(&work->launch, &record, &report)) {
        work->context->sticky_error = error_of(report.fault);
        publish_report(&report);
    }
    publish_launch(record);
    return CUDA_SUCCESS;
}

static CUresult check_limits(const Function *function, const LaunchRequest *launch) {
    const unsigned most_blocks[] = {INT32_MAX, MAX_GRID_YZ, MAX_GRID_YZ};
    const unsigned most_threads[] = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_Z};
    const Kernel *kernel = function->kernel;
    unsigned threads = 1;
    for (int i = 0; i < 3; i++) {
        REQUIRE(launch->grid[i] >= 1 && launch->grid[i] <= most_blocks[i], INVALID_VALUE);
        REQUIRE(launch->block[i] >= 1 && launch->block[i] <= most_threads[i], INVALID_VALUE);
        REQUIRE(!kernel->required_threads[i] || launch->block[i] == kernel->required_threads[i],
                INVALID_VALUE);
        threads *= launch->block[i];
    }
    REQUIRE(threads <= MAX_BLOCK_THREADS &&
                (!kernel->max_threads || threads <= kernel->max_threads),
            INVALID_VALUE);
    REQUIRE(launch->dynamic_shared_bytes <= (size_t)function->max_dynamic_shared, INVALID_VALUE);
    return CUDA_SUCCESS;
}

static CUresult copy_argument_buffer(const Kernel *kernel, void **extra, uint8_t *arguments) {
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; *extra; extra += 2) {
        REQUIRE(*extra == CU_LAUNCH_PARAM_BUFFER_POINTER || *extra == CU_LAUNCH_PARAM_BUFFER_SIZE,
                INVALID_VALUE);
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else
            size = extra[1];
    }
    REQUIRE(buffer && size && *size >= kernel->argument_bytes, INVALID_VALUE);
    memcpy(arguments, buffer, kernel->argument_bytes);
    return CUDA_SUCCESS;
}

static CUresult gather_arguments(const Kernel *kernel, void **parameters, void **extra,
                                 uint8_t *arguments) {
    REQUIRE(!parameters || !extra, INVALID_VALUE);
    if (extra && kernel->parameter_count > 0)
        return copy_argument_buffer(kernel, extra, arguments);
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        REQUIRE(parameters && parameters[i], INVALID_VALUE);
        memcpy(arguments + kernel->variables[i]->offset, parameters[i], kernel->variables[i]->size);
    }
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    DRIVER_CALL(NEEDS_CONTEXT);
    const Function *function = find_object(handle, FUNCTION);
    REQUIRE(function && function->object.context == current_context(), INVALID_HANDLE);
    LaunchRequest launch = {
        .kernel = function->kernel,
        .grid = {grid_x, grid_y, grid_z},
        .block = {block_x, block_y, block_z},
        .dynamic_shared_bytes = shared_bytes,
        .argument_bytes = function->kernel->argument_bytes,
        .device = current_context()->device,
        .step_limit = settings.step_limit,
    };
    TRY(read_allowed(&launch.allowed));
    TRY(check_limits(function, &launch));
    launch.arguments = zeroed(launch.argument_bytes, 1);
    CUresult result = gather_arguments(function->kernel, parameters, extra, launch.arguments);
    if (result == CUDA_SUCCESS)
        result = submit(&(Work){.kind = LAUNCH, .function = handle, .launch = launch}, stream);
    free(launch.arguments);
    return result;
}
