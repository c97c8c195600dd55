// What generated code tells the runtime about a GPU kernel, and the loaded form of those kernels.

#ifndef RUNTIME_LAUNCH_H
#define RUNTIME_LAUNCH_H

#include "runtime/driver.h"

enum { MAX_LAUNCH_ARGUMENTS = 500 };

// Every member is an 8-byte word.
typedef struct Launch {
    const char *code;    // of all the pipeline's kernels
    const char *symbol;  // of this one in it
    const char *label;   // "f.update(0)"
    const char *origins; // of its `checked`s, each ended by a NUL; NULL if it has none
    int64_t number, kernel_count;
    int64_t threads, shared_bytes, blocks[3];
    int64_t argument_count;
    uint64_t arguments[]; // with `origins`, the address of a CheckReport follows these
} Launch;

// The first thread to fail a check sets `origin`, which counts from 1, and then writes the rest.
typedef struct CheckReport {
    int64_t origin, value, lo, hi, is_unsigned;
} CheckReport;

// One pipeline's modules, loaded on each device as it is first used. Any threads may share it.
typedef struct DeviceCode DeviceCode;

// NULL when out of memory. `target` is the kernel's, and is not copied.
DeviceCode *device_code_new(const char *target);
const char *device_code_target(const DeviceCode *code);
void device_code_free(DeviceCode *code);

// Whether a block has at most so many threads. A driver's limit may depend on the kernel.
bool check_threads(const Device *device, const Launch *launch, int most, Problem *problem);

// The device must be entered. Checks its limits first.
bool launch_kernel(DeviceCode *code, const Device *device, const DeviceQueue *queue,
                   const Launch *launch, DeviceAddress report, Problem *problem);

#endif
