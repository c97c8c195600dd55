// What the runtime asks of a GPU's driver. A back end provides one, as backends/cuda/driver does.

#ifndef RUNTIME_DRIVER_H
#define RUNTIME_DRIVER_H

#include <sched/device.h>

// The first thing that went wrong; empty until then.
typedef struct Problem {
    char text[1024];
} Problem;

// Returns false.
__attribute__((format(printf, 2, 3))) bool note_problem(Problem *problem, const char *format, ...);

typedef unsigned long long DeviceAddress;

enum { MAX_DEVICES = 64 };

// It stays open for the life of the process, as opening one takes a large part of a second.
typedef struct Device {
    const struct Driver *driver;
    int number;
    void *context; // the driver's own
    char name[256];
    char summary[512];  // for sch_stream_device_summary
    const char *target; // that suits it best
    int most_shared_bytes, most_blocks[3];
} Device;

// The driver's side of a stream.
typedef struct DeviceQueue {
    void *handle;   // that takes its work now
    bool is_ours;   // and not one that the caller made
    void *spare[3]; // the driver's own; NULL at first
} DeviceQueue;

struct Launch;

// A function that returns an int returns 0, or a code of the driver's for check_driver. Those after
// `enter` are called with a device entered. Work goes on in the order that it was queued, after the
// function has returned.
typedef struct Driver {
    const char *target; // the start of the name of each target that it runs
    int (*count_devices)(void);
    const Device *(*open_device)(int number, Problem *problem);
    // Notes why `action` failed.
    void (*explain)(Problem *problem, int code, const char *action);
    // These nest, and keep whatever device the caller's own code was using.
    int (*enter)(const Device *device);
    int (*leave)(void); // NULL if the driver has no current device

    int (*allocate)(const Device *device, DeviceAddress *address, size_t bytes);
    int (*free)(const Device *device, DeviceAddress address); // which no queued work may use
    // Whether kernels can use these bytes. It is NULL if the driver cannot tell.
    bool (*can_reach)(const Device *device, DeviceAddress address, size_t bytes);
    int (*upload)(const DeviceQueue *queue, DeviceAddress to, const void *from, size_t bytes);
    int (*download)(const DeviceQueue *queue, void *to, DeviceAddress from, size_t bytes);
    int (*clear)(const DeviceQueue *queue, DeviceAddress address, size_t bytes);

    int (*open_queue)(const Device *device, DeviceQueue *queue);
    int (*close_queue)(DeviceQueue *queue); // also for one that is not ours
    int (*wait)(const DeviceQueue *queue);
    int (*start_timer)(DeviceQueue *queue);
    int (*stop_timer)(DeviceQueue *queue, double *seconds);

    int (*begin_graph)(DeviceQueue *queue);
    int (*end_graph)(DeviceQueue *queue, void **graph);
    // Whether the caller is recording its own queue, with the driver's own functions. It is
    // NULL if every queue is ours.
    int (*is_recorded_by_caller)(const DeviceQueue *queue, bool *is_recorded);
    int (*run_graph)(const DeviceQueue *queue, void *graph);
    int (*free_graph)(const DeviceQueue *queue, void *graph);

    // These two return NULL after noting the problem. The first loads all the pipeline's kernels.
    void *(*load_code)(const Device *device, const struct Launch *launch, Problem *problem);
    void *(*find_kernel)(const Device *device, void *module, const struct Launch *launch,
                         Problem *problem);
    int (*unload_code)(void *module);
    // `arguments` point to the values.
    int (*launch)(const DeviceQueue *queue, void *kernel, const struct Launch *launch,
                  void **arguments);
} Driver;

// One for each back end. driver.c lists them.
const Driver *cuda_driver(void);
const Driver *vulkan_driver(void);

// Of a target, or of an object's list of them that starts with it. NULL if there is none.
const Driver *find_driver(const char *target);

// Whether `code` is success. `action` is "launch 'f'".
__attribute__((format(printf, 4, 5))) bool check_driver(const Device *device, Problem *problem,
                                                        int code, const char *action, ...);

// A driver may wait in any of its functions, so the thread cannot be cancelled in these, nor
// between entering a device and leaving it.
const Device *open_device(const char *target, int number, Problem *problem);
bool enter_device(const Device *device, Problem *problem);
bool leave_device(const Device *device, Problem *problem);

#endif
