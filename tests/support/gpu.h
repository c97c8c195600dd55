// The GPU that tests run on: the simulator, or the real one if $SCHED_TEST_GPU is set.

#ifndef TESTS_GPU_H
#define TESTS_GPU_H

#include <stdbool.h>

// Call it before libsched first looks for a driver. Programs that are started later get the same.
void use_test_gpu(void);
bool is_simulated(void);
// A function of ptxsim.h. There must be a simulator.
void find_simulator_function(const char *name, void *pointer);

bool is_gpu_target(const char *target);

// The same for Vulkan: lavapipe, or the first device if $SCHED_TEST_GPU is set. If Khronos's
// validation layer is installed, its first complaint is printed and ends the process.
void use_test_vulkan(void);
// Ends the program as skipped if there is no such device. A child process looks, so the caller may
// still fork.
void require_vulkan(bool needs_strict_math);
// "vulkan-32k", or whichever has that device's limits. It opens the device.
const char *test_vulkan_target(void);

#endif
