// Vulkan's loader, which is opened at run time, and the devices that it offers. Discrete GPUs come
// first, and software drivers last. $SCHED_VULKAN_DEVICE hides all but one.

#include "vulkan/driver/device.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

VulkanLibrary vulkan;

static Problem loader_problem;
static pid_t loading_process;
static VkInstance instance;
static VkPhysicalDevice devices[MAX_DEVICES];
static int device_count;

static const struct {
    int code;
    const char *text;
} reasons[] = {
    {VK_ERROR_DEVICE_LOST,
     "the device was lost, as when a kernel runs too long or the driver is reset\n"
     "  help: start the program again"},
    {VK_ERROR_OUT_OF_HOST_MEMORY, "the driver is out of the host's memory"},
    {NOT_DEVICE_MEMORY, "that is not within memory from sch_device_allocate on this device"},
    {LOOP_WAS_CUT,
     "a thread ran more than 65,535 loop iterations, and lavapipe cut its loops short\n"
     "  help: share the work among more threads, or use a GPU"},
    {HAS_NO_TIMER, "the device has no timestamps"},
    {GRAPH_IN_A_GRAPH, "the stream is recording another"},
    {OPENED_BEFORE_FORK, "Vulkan was in use before this process was forked\n"
                         "  help: fork first, or start the child with exec"},
};

// Only the first note is kept.
void explain_vulkan_error(Problem *problem, int code, const char *action) {
    if (code == VK_ERROR_OUT_OF_DEVICE_MEMORY)
        note_problem(problem, "out of GPU memory: cannot %s", action);
    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++)
        if (reasons[i].code == code)
            note_problem(problem, "cannot %s: %s", action, reasons[i].text);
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

// Vulkan has no current device. But a driver's threads and handles do not survive a fork.
int enter_vulkan_device(const Device *device) {
    (void)device;
    return getpid() == loading_process ? VK_SUCCESS : OPENED_BEFORE_FORK;
}

const Device *open_vulkan_device(int number, Problem *problem) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static VulkanDevice opened[MAX_DEVICES];
    if (count_vulkan_devices() == 0)
        note_problem(problem, "%s", loader_problem.text);
    else if (number < 0 || number >= device_count)
        note_problem(problem, "there is no Vulkan device %d: they are numbered from 0 to %d",
                     number, device_count - 1);
    else if (getpid() != loading_process)
        explain_vulkan_error(problem, OPENED_BEFORE_FORK, "use the GPU");
    if (*problem->text)
        return NULL;
    VulkanDevice *device = &opened[number];
    pthread_mutex_lock(&lock);
    bool is_open = device->handle || start_vulkan_device(device, devices[number], number, problem);
    pthread_mutex_unlock(&lock);
    return is_open ? &device->common : NULL;
}
