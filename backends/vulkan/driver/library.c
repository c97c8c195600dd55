#include "vulkan/driver/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

VulkanLibrary vulkan;

static Problem loader_problem;
static pid_t loading_process;
static VkInstance instance;
static VkPhysicalDevice devices[MAX_DEVICES];
static int device_count;

static const char *reason_for(int code) {
    switch (code) {
    case VK_ERROR_DEVICE_LOST:
        return "the device was lost, as when a kernel runs too long or the driver is reset\n"
               "  help: start the program again";
    case VK_ERROR_OUT_OF_HOST_MEMORY:
        return "the driver is out of the host's memory";
    case NOT_DEVICE_MEMORY:
        return "that is not within memory from sch_device_allocate on this device";
    case LOOP_WAS_CUT:
        return "a thread ran more than 65,535 loop iterations, and lavapipe cut its loops short\n"
               "  help: share the work among more threads, or use a GPU";
    case HAS_NO_TIMER:
        return "the device has no timestamps";
    case GRAPH_IN_A_GRAPH:
        return "the stream is recording another";
    case OPENED_BEFORE_FORK:
        return "Vulkan was in use before this process was forked\n"
               "  help: fork first, or start the child with exec";
    default:
        return NULL;
    }
}

void explain_vulkan_error(Problem *problem, int code, const char *action) {
    if (code == VK_ERROR_OUT_OF_DEVICE_MEMORY)
        note_problem(problem, "out of GPU memory: cannot %s", action);
    else if (reason_for(code))
        note_problem(problem, "cannot %s: %s", action, reason_for(code));
    else
        note_problem(problem, "cannot %s: the driver returned VkResult %d", action, code);
}

static bool start_instance(void) {
    static const char help[] = "\n  help: install your GPU's, or Mesa's (Debian and Ubuntu: "
                               "mesa-vulkan-drivers), or choose the target host";
    void *library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, "vkGetInstanceProcAddr") : NULL;
    if (!symbol)
        return note_problem(&loader_problem, "there is no Vulkan driver: %s%s", dlerror(), help);
    PFN_vkGetInstanceProcAddr find;
    memcpy((void *)&find, (const void *)&symbol, sizeof find);

    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "libsched",
                                     .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo request = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &application};
    int result = ((PFN_vkCreateInstance)find(NULL, "vkCreateInstance"))(&request, NULL, &instance);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
        return note_problem(&loader_problem, "there is no Vulkan driver, only the loader%s", help);
    if (result) {
        explain_vulkan_error(&loader_problem, result, "start Vulkan");
        return false;
    }
    bool is_whole = true;
#define FIND(name)                                          \
    vulkan.name = (PFN_vk##name)find(instance, "vk" #name); \
    is_whole &= vulkan.name != NULL;
    VULKAN_FUNCTIONS(FIND)
#undef FIND
    return is_whole ||
           note_problem(&loader_problem, "the Vulkan loader is too old: libsched needs Vulkan 1.3");
}

// Lower is better. Devices that are too old come last, so that opening one can say why it fails.
enum { DISCRETE, INTEGRATED, OTHER_HARDWARE, SOFTWARE, TOO_OLD, RANK_COUNT };

static int rank_of(VkPhysicalDevice device) {
    VkPhysicalDeviceProperties properties;
    vulkan.GetPhysicalDeviceProperties(device, &properties);
    return properties.apiVersion < VK_API_VERSION_1_3                        ? TOO_OLD
           : properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU   ? DISCRETE
           : properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? INTEGRATED
           : properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU            ? SOFTWARE
                                                                             : OTHER_HARDWARE;
}

static void keep_chosen_device(const char *choice) {
    char *end;
    long number = strtol(choice, &end, 10);
    bool exists = !*end && number >= 0 && number < device_count;
    if (exists)
        devices[0] = devices[number];
    else
        note_problem(&loader_problem,
                     "SCHED_VULKAN_DEVICE is '%s', and Vulkan's devices are numbered from 0 to %d\n"
                     "  help: unset it, and `schedc devices` lists them",
                     choice, device_count - 1);
    device_count = exists;
}

static void list_devices(void) {
    loading_process = getpid();
    if (!start_instance())
        return;
    VkPhysicalDevice found[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    if (vulkan.EnumeratePhysicalDevices(instance, &count, found) < 0)
        count = 0;
    for (int rank = 0; rank < RANK_COUNT; rank++)
        for (uint32_t i = 0; i < count; i++)
            if (rank_of(found[i]) == rank)
                devices[device_count++] = found[i];
    const char *choice = getenv("SCHED_VULKAN_DEVICE");
    if (device_count == 0)
        note_problem(&loader_problem,
                     "the Vulkan drivers find no device\n  help: check vulkaninfo");
    else if (choice && *choice)
        keep_chosen_device(choice);
}

int count_vulkan_devices(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_devices);
    return device_count;
}

bool is_vulkan_inherited(void) {
    return getpid() != loading_process;
}

VkPhysicalDevice find_vulkan_device(int number, Problem *problem) {
    if (count_vulkan_devices() == 0)
        note_problem(problem, "%s", loader_problem.text);
    else if (number < 0 || number >= device_count)
        note_problem(problem, "there is no Vulkan device %d: they are numbered from 0 to %d",
                     number, device_count - 1);
    else if (is_vulkan_inherited())
        explain_vulkan_error(problem, OPENED_BEFORE_FORK, "use the GPU");
    else
        return devices[number];
    return NULL;
}
