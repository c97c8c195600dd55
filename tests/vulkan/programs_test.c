// The target vulkan from a shell: schedc, a deployed object, and choosing a device.

#include "cli/shell.h"
#include "support/gpu.h"

#include <string.h>

#define DEPLOYED "'" BIN_DIR "/../tests/vulkan_deployed'"
#define EXAMPLE(name) " '" SOURCE_DIR "/examples/" name "'"

START_TEST(a_deployed_object_carries_its_spirv)
{
    EXPECT_OUTPUT("9 6\n", DEPLOYED);
    EXPECT_OUTPUT("0\n", "ldd " DEPLOYED " | grep -c 'vulkan\\.so\\|LLVM' || true");
}

START_TEST(a_missing_driver_or_device_is_explained)
{
    EXPECT_REFUSAL(
        "there is no Vulkan driver, only the loader\n"
        "  help: install your GPU's, or Mesa's (Debian and Ubuntu: mesa-vulkan-drivers), "
        "or choose the target host\n",
        "VK_INSTANCE_LAYERS= VK_ICD_FILENAMES=absent.json " DEPLOYED);
    const Outcome *outcome = shell("SCHED_VULKAN_DEVICE=64 " DEPLOYED);
    ck_assert_int_eq(outcome->status, 1);
    ck_assert_msg(
        strstr(outcome->errors,
               "SCHED_VULKAN_DEVICE is '64', and Vulkan's devices are numbered from 0 to "),
        "%s", outcome->errors);
}

START_TEST(schedc_lists_the_chosen_device)
{
    EXPECT_OUTPUT("vulkan 0 target kind block subgroup integers atomics math modes for f32 math "
                  "modes for f64\n",
                  "SCHED_VULKAN_DEVICE=0 schedc devices | sed -n '/^vulkan/,$s/:.*//p' | xargs");
}

// A device loads only one of the two modules of a kernel with multiply-adds.
START_TEST(modules_are_valid_and_need_no_driver)
{
    EXPECT_SUCCESS("export SCHED_SPIRV_DIR=. VK_ICD_FILENAMES=absent.json && schedc compile -o out "
                   "--target vulkan" EXAMPLE("gpu/layer_norm.algo")
                       EXAMPLE("gpu/layer_norm.sched"));
    EXPECT_OUTPUT("2\n", "ls y-*.spv | wc -l");
    EXPECT_SUCCESS("! command -v spirv-val >/dev/null || ls *.spv | xargs -n 1 spirv-val "
                   "--target-env vulkan1.3");
    EXPECT_REFUSAL(
        "there is no PTX to show: the target vulkan has SPIR-V\n"
        "  help: set SCHED_SPIRV_DIR to a folder, and a compile writes its modules there\n",
        "schedc show --as ptx --target vulkan" EXAMPLE("blur/blur.algo") EXAMPLE("blur/gpu.sched"));
}

void add_tests(TCase *tests) {
    require_vulkan(false);
    use_scratch_folders(tests);
    tcase_add_test(tests, a_deployed_object_carries_its_spirv);
    tcase_add_test(tests, a_missing_driver_or_device_is_explained);
    tcase_add_test(tests, schedc_lists_the_chosen_device);
    tcase_add_test(tests, modules_are_valid_and_need_no_driver);
}
