#include "runtime/driver.h"

#include "base/cancellation.h"

#include <stdarg.h>
#include <stdio.h>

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

// In the order in which their devices are numbered.
static const Driver *(*const drivers[])(void) = {cuda_driver};
enum { DRIVER_COUNT = sizeof drivers / sizeof *drivers };

int sch_device_count(void) {
    CancelState before = defer_cancellation();
    int count = 0;
    for (int i = 0; i < DRIVER_COUNT; i++)
        count += drivers[i]()->count_devices();
    restore_cancellation(before);
    return count;
}

// The last driver explains a number that is too high.
const Device *open_device(int number, Problem *problem) {
    CancelState before = defer_cancellation();
    int i = 0;
    while (i + 1 < DRIVER_COUNT && number >= drivers[i]()->count_devices())
        number -= drivers[i++]()->count_devices();
    const Device *device = drivers[i]()->open_device(number, problem);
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
    bool has_left =
        check_driver(device, problem, device->driver->leave(), "leave the GPU's context");
    count_exit();
    return has_left;
}
