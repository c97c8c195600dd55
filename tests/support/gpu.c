#include "support/gpu.h"

#include "support/suite.h"

#include <dlfcn.h>
#include <sched/device.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *simulator;

bool is_simulated(void) {
    return !getenv("SCHED_TEST_GPU");
}

// A later dlopen of the bare name finds the library that is already loaded.
void use_test_gpu(void) {
    if (simulator || !is_simulated())
        return;
    simulator = dlopen(PTXSIM_DIR "/libcuda.so.1", RTLD_NOW);
    if (!simulator) {
        fprintf(stderr, "cannot load the simulator: %s\n", dlerror());
        abort();
    }
    char path[4096];
    const char *others = getenv("LD_LIBRARY_PATH");
    snprintf(path, sizeof path, "%s%s%s", PTXSIM_DIR, others ? ":" : "", others ? others : "");
    setenv("LD_LIBRARY_PATH", path, 1);
}

void find_simulator_function(const char *name, void *pointer) {
    use_test_gpu();
    void *address = dlsym(simulator, name);
    memcpy(pointer, (const void *)&address, sizeof address);
}

bool is_gpu_target(const char *target) {
    return target &&
           (strcmp(target, "cuda") == 0 || strncmp(target, "vulkan", strlen("vulkan")) == 0);
}

static bool has_validation_layer(void) {
    return access("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json", R_OK) == 0;
}

void use_test_vulkan(void) {
    if (is_simulated())
        setenv("VK_LOADER_DRIVERS_SELECT", "*lvp*", 0);
    setenv("MESA_SHADER_CACHE_DISABLE", "true", 0);
    if (has_validation_layer())
        setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation", 0);
    setenv("VK_LAYER_SETTINGS_PATH", SOURCE_DIR "/tests/vulkan/vk_layer_settings.txt", 0);
}

enum { SUITABLE, MISSING = 10, FLUSHES };

// A device that cannot be opened is no excuse, and should fail the tests.
static int look_at_device(bool needs_strict_math) {
    unsetenv("VK_INSTANCE_LAYERS");
    if (sch_device_count_for("vulkan") == 0)
        return MISSING;
    bool flushes = needs_strict_math &&
                   strstr(sch_stream_device_summary(sch_stream_new_for("vulkan", 0)), ": fast");
    return flushes ? FLUSHES : SUITABLE;
}

static const char *vulkan_obstacle(bool needs_strict_math) {
    use_test_vulkan();
    pid_t child = fork();
    if (child == 0)
        _exit(look_at_device(needs_strict_math));
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
        return NULL;
    return WEXITSTATUS(status) == MISSING
               ? "there is no Vulkan device (Debian and Ubuntu: mesa-vulkan-drivers)"
           : WEXITSTATUS(status) == FLUSHES ? "the Vulkan device flushes subnormals"
                                            : NULL;
}

void require_vulkan(bool needs_strict_math) {
    const char *obstacle = vulkan_obstacle(needs_strict_math);
    if (obstacle) {
        fprintf(stderr, "skipped: %s\n", obstacle);
        exit(EXIT_SKIPPED);
    }
}

const char *test_vulkan_target(void) {
    static char target[32];
    if (!*target) {
        use_test_vulkan();
        SchStream *stream = sch_stream_new_for("vulkan", 0);
        snprintf(target, sizeof target, "%s",
                 sch_stream_error(stream) ? "vulkan" : sch_stream_target(stream));
        sch_stream_free(stream);
    }
    return target;
}
