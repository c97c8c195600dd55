// A call's share of a GPU: its stream, and a mirror on the device of each buffer that kernels use.
//
// A mirror knows which side holds its latest contents, and copies all of them when the other needs
// them. Its device memory is kept from run to run. Scratch block k has mirror k, and a caller's
// buffer has the one after the blocks that its address slot gives. Failures go to the workspace.

#ifndef RUNTIME_DEVICE_RUN_H
#define RUNTIME_DEVICE_RUN_H

#include "runtime/launch.h"
#include "runtime/workspace.h"

// Bits of Services.use_mirror's `use`.
enum { USE_ON_DEVICE = 1, USE_WRITES = 2 };

// Returns false when out of memory.
bool attach_device(Workspace *workspace, DeviceCode *code, int mirror_count);
void detach_device(Workspace *workspace);
// NULL means a stream of the workspace's own, on device 0. A change releases the device memory,
// but for any that a graph may use.
void set_stream(Workspace *workspace, SchStream *stream);

// The rest come between these two. `waits` is ignored for the workspace's own stream, which always
// does.
bool begin_device_run(Workspace *workspace);
bool end_device_run(Workspace *workspace, bool waits);

typedef enum HostContents { CONTENTS_NONE, CONTENTS_NEW, CONTENTS_UNCHANGED } HostContents;

// A caller's host memory, dense, in which element (0, 0, ...) would be at `origin`.
void mirror_host_buffer(Workspace *workspace, int mirror, void *data, int64_t bytes,
                        uint64_t origin, HostContents contents, const char *name);
// Whether kernels can use these bytes of a caller's device buffer, as far as the driver can tell.
bool check_device_memory(Workspace *workspace, DeviceAddress address, size_t bytes,
                         const char *name);
void mirror_device_buffer(Workspace *workspace, int mirror, uint64_t origin);

// Services
void reset_mirror(Frame *frame, int32_t mirror, void *host, int64_t bytes, const char *name);
int32_t use_mirror(Frame *frame, int32_t mirror, int32_t use, uint64_t *origin);
int32_t launch_on_device(Frame *frame, const Launch *launch);

#endif
