// What our kernels are timed against. Each is used if the machine has it: the driver's copy, cuBLAS
// through dlopen, and PyTorch through torch_side.py.

#include "bench.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CUDA_F32 = 0,
    CUDA_BF16 = 14,
    CUBLAS_COMPUTE_F32 = 68,
    CUBLAS_DEFAULT_ALGORITHM = -1,
    DEVICE_MAJOR = 75,
    DEVICE_MINOR = 76,
    MOST_ARGUMENTS = 8,
};

static void *driver, *cublas;
static int (*copy)(void *, const void *, size_t, void *);
static int (*gemm)(void *, int, int, int, int, int, const void *, const void *, int, int,
                   const void *, int, int, const void *, void *, int, int, int, int);

static void find_function(void *library, const char *name, void *pointer) {
    void *address = library ? dlsym(library, name) : NULL;
    memcpy(pointer, (const void *)&address, sizeof address);
}

bool is_simulated(void) {
    return dlsym(driver, "ptxsimGetReport") != NULL;
}

static void open_cublas(void) {
    void *library = dlopen("libcublas.so.13", RTLD_NOW);
    library = library ? library : dlopen("libcublas.so.12", RTLD_NOW);
    int (*create)(void **);
    find_function(library, "cublasCreate_v2", (void *)&create);
    if (create && create(&cublas) == 0)
        find_function(library, "cublasGemmEx", (void *)&gemm);
}

// The driver's copy and cuBLAS work in the thread's current context.
int open_peers(void) {
    int (*retain)(void **, int), (*make_current)(void *), (*attribute)(int *, int, int);
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    find_function(driver, "cuDevicePrimaryCtxRetain", (void *)&retain);
    find_function(driver, "cuCtxSetCurrent", (void *)&make_current);
    find_function(driver, "cuDeviceGetAttribute", (void *)&attribute);
    find_function(driver, "cuMemcpyDtoDAsync_v2", (void *)&copy);
    void *context;
    int major = 0, minor = 0;
    bool is_open = retain && make_current && attribute && retain(&context, 0) == 0 &&
                   make_current(context) == 0 && attribute(&major, DEVICE_MAJOR, 0) == 0 &&
                   attribute(&minor, DEVICE_MINOR, 0) == 0;
    stop_if(is_open ? NULL : "cannot use GPU 0");
    if (!is_simulated())
        open_cublas();
    return 10 * major + minor;
}

bool has_peer(const Problem *problem) {
    return problem->work->peer == PEER_COPY || (problem->work->peer == PEER_CUBLAS && gemm);
}

// cuBLAS is column-major, so it is given the transposed product.
void run_peer(const Problem *problem) {
    const SchBuffer *inputs = problem->buffers, *output = &inputs[problem->buffer_count - 1];
    if (problem->work->peer == PEER_COPY) {
        stop_if(copy(output->data, inputs[0].data, byte_count(output), NULL) ? "the copy failed"
                                                                             : NULL);
        return;
    }
    int m = (int)problem->sizes[0], n = (int)problem->sizes[1], k = (int)problem->sizes[2];
    int type = output->type == SCH_F32 ? CUDA_F32 : CUDA_BF16;
    int status =
        gemm(cublas, 0, 0, n, m, k, &(float){1}, inputs[1].data, type, n, inputs[0].data, type, k,
             &(float){0}, output->data, type, n, CUBLAS_COMPUTE_F32, CUBLAS_DEFAULT_ALGORITHM);
    stop_if(status ? "cuBLAS failed" : NULL);
}

bool ask_torch(const char *folder, const char *const *arguments, double *times) {
    char script[4096], line[200] = "", *end;
    snprintf(script, sizeof script, "%s/tests/bench/gpu/torch_side.py", folder);
    const char *python = getenv("PYTHON");
    const char *command[MOST_ARGUMENTS] = {python ? python : "python3", script};
    for (int i = 0; arguments[i]; i++)
        command[2 + i] = arguments[i];
    int ends[2];
    if (is_simulated() || pipe(ends) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child;
    bool has_started =
        posix_spawnp(&child, command[0], &actions, NULL, (char *const *)command, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (has_started)
        waitpid(child, NULL, 0);
    bool has_answered = read(ends[0], line, sizeof line - 1) > 0;
    close(ends[0]);
    times[0] = strtod(line, &end);
    times[1] = strtod(end, NULL);
    return has_answered && times[0] > 0 && times[1] > 0;
}
