#include "runtime/driver.h"

#include "base/cancellation.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool note_problem(Problem *problem, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!*problem->text)
        vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return false;
}

bool check_driver(const Device *device, Problem *problem, int code, const char *action, ...) {
    if (code == 0)
        return true;
    char what[512];
    va_list arguments;
    va_start(arguments, action);
    vsnprintf(what, sizeof what, action, arguments);
    va_end(arguments);
    device->driver->explain(problem, code, what);
    return false;
}

static const Driver *(*const drivers[])(void) = {
    cuda_driver,
#ifdef SCHED_HAS_VULKAN
    vulkan_driver,
#endif
};

const Driver *find_driver(const char *target) {
    for (size_t i = 0; target && i < sizeof drivers / sizeof *drivers; i++) {
        const Driver *driver = drivers[i]();
        size_t length = strcspn(target, "-,");
        if (length == strlen(driver->target) && strncmp(target, driver->target, length) == 0)
            return driver;
    }
    return NULL;
}

int sch_device_count_for(const char *target) {
    CancelState before = defer_cancellation();
    const Driver *driver = find_driver(target);
    int count = driver ? driver->count_devices() : 0;
    restore_cancellation(before);
    return count;
}

int sch_device_count(void) {
    return sch_device_count_for("cuda");
}

const Device *open_device(const char *target, int number, Problem *problem) {
    const Driver *driver = find_driver(target);
    if (!driver) {
        note_problem(
            problem,
            "'%s' is no GPU target of this build of libsched, which may have cuda and vulkan",
            target ? target : "host");
        return NULL;
    }
    CancelState before = defer_cancellation();
    const Device *device = driver->open_device(number, problem);
    restore_cancellation(before);
    return device;
}

static _Thread_local int entered_devices;
static _Thread_local CancelState state_outside;

static void count_entry(void) {
    if (entered_devices++ == 0)
        state_outside = defer_cancellation();
}

static void count_exit(void) {
    if (--entered_devices == 0)
        restore_cancellation(state_outside);
}

bool enter_device(const Device *device, Problem *problem) {
    count_entry();
    bool is_entered =
        check_driver(device, problem, device->driver->enter(device), "use GPU %d", device->number);
    if (!is_entered)
        count_exit();
    return is_entered;
}

bool leave_device(const Device *device, Problem *problem) {
    int result = device->driver->leave ? device->driver->leave() : 0;
    bool has_left = check_driver(device, problem, result, "leave the GPU's context");
    count_exit();
    return has_left;
}
