#include "runtime/device_run.h"

#include "runtime/frame.h"
#include "runtime/stream.h"

#include <stdlib.h>

typedef struct Mirror {
    const char *name;
    void *host; // NULL if only kernels use it
    int64_t bytes;
    uint64_t origin; // from the start of `memory`; or, for a caller's device buffer, from 0
    bool is_scratch, is_callers, is_on_host, is_on_device;
    DeviceAddress memory;
    size_t capacity;
} Mirror;

// Memory that the call has left, but that a graph may still use.
typedef struct Retired {
    struct Retired *next;
    const Device *device;
    DeviceAddress memory;
} Retired;

struct DeviceRun {
    DeviceCode *code;
    SchStream *stream, *own_stream;
    const Device *device; // that holds the memory
    Problem problem;
    bool is_recorded, was_recorded; // the present run, and any so far
    bool reads_host;
    Retired *retired;
    int mirror_count; // the last holds the CheckReport
    Mirror mirrors[];
};

#define CHECK(run, ...) check_driver((run)->device, &(run)->problem, __VA_ARGS__)

static bool report(Workspace *workspace, bool succeeded) {
    DeviceRun *run = workspace->device_run;
    if (!succeeded)
        record_failure(workspace, "%s", run->problem.text);
    // The graph would lack this run.
    if (!succeeded && run->stream && run->stream->is_recording)
        note_problem(&run->stream->problem, "%s", run->problem.text);
    return succeeded;
}

bool attach_device(Workspace *workspace, DeviceCode *code, int mirror_count) {
    DeviceRun *run = calloc(1, sizeof *run + (size_t)(mirror_count + 1) * sizeof(Mirror));
    if (run)
        *run = (DeviceRun){.code = code, .mirror_count = mirror_count + 1};
    workspace->device_run = run;
    return run != NULL;
}

static bool wait_for_device(DeviceRun *run) {
    return CHECK(run, run->device->driver->wait(&run->stream->queue), "finish the GPU's work");
}

// Takes a mirror's memory from it. The device must be entered and, unless the call was recorded,
// idle.
static bool give_up_memory(DeviceRun *run, Mirror *m) {
    if (run->was_recorded) {
        Retired *retired = malloc(sizeof *retired);
        if (!retired)
            return note_problem(&run->problem, "out of memory");
        *retired = (Retired){run->retired, run->device, m->memory};
        run->retired = retired;
    } else if (!CHECK(run, run->device->driver->free(run->device, m->memory), "free GPU memory")) {
        return false;
    }
    m->memory = m->capacity = 0;
    return true;
}

// The driver does not promise that freeing memory, or unloading code, waits for what uses it.
static void leave_stream(DeviceRun *run) {
    if (run->device && enter_device(run->device, &run->problem)) {
        if (is_captured(run->stream, &run->problem))
            run->was_recorded = true;
        else
            wait_for_device(run);
        for (int i = 0; i < run->mirror_count; i++)
            if (run->mirrors[i].memory)
                give_up_memory(run, &run->mirrors[i]);
        leave_device(run->device, &run->problem);
    }
    memset(run->mirrors, 0, (size_t)run->mirror_count * sizeof(Mirror));
    run->device = NULL;
}

void detach_device(Workspace *workspace) {
    DeviceRun *run = workspace->device_run;
    if (!run)
        return;
    leave_stream(run);
    for (Retired *next; run->retired; run->retired = next) {
        next = run->retired->next;
        if (enter_device(run->retired->device, &run->problem)) {
            run->retired->device->driver->free(run->retired->device, run->retired->memory);
            leave_device(run->retired->device, &run->problem);
        }
        free(run->retired);
    }
    sch_stream_free(run->own_stream);
    free(run);
}

void set_stream(Workspace *workspace, SchStream *stream) {
    DeviceRun *run = workspace->device_run;
    if (run->stream != (stream ? stream : run->own_stream))
        leave_stream(run);
    run->stream = stream ? stream : run->own_stream;
}

static bool enter_stream(DeviceRun *run) {
    const Device *device = run->stream->device;
    const char *target = device_code_target(run->code);
    if (find_driver(target) != find_driver(device->driver->target))
        return note_problem(
            &run->problem,
            "the kernel is for the target %s, and its stream is on a device of %s\n"
            "  help: make the stream with sch_stream_new_for, from the kernel's target",
            target, device->driver->target);
    run->device = device;
    if (!enter_device(run->device, &run->problem))
        return false;
    run->is_recorded = is_captured(run->stream, &run->problem);
    run->was_recorded |= run->is_recorded;
    if (*run->problem.text)
        leave_device(run->device, &run->problem);
    return !*run->problem.text;
}

bool begin_device_run(Workspace *workspace) {
    DeviceRun *run = workspace->device_run;
    run->problem.text[0] = '\0';
    run->reads_host = false;
    if (!run->stream)
        run->stream = run->own_stream = sch_stream_new_for(device_code_target(run->code), 0);
    const char *error = sch_stream_error(run->stream);
    if (!error)
        return report(workspace, enter_stream(run));
    record_failure(workspace, "%s", error);
    if (run->stream == run->own_stream) { // the next run tries again
        sch_stream_free(run->own_stream);
        run->stream = run->own_stream = NULL;
    }
    return false;
}

bool end_device_run(Workspace *workspace, bool waits) {
    DeviceRun *run = workspace->device_run;
    waits |= run->reads_host || run->stream == run->own_stream;
    bool succeeded = !waits || run->is_recorded || wait_for_device(run);
    return report(workspace, leave_device(run->device, &run->problem) && succeeded);
}

void mirror_host_buffer(Workspace *workspace, int mirror, void *data, int64_t bytes,
                        uint64_t origin, HostContents contents, const char *name) {
    Mirror *m = &workspace->device_run->mirrors[mirror];
    bool is_on_device = m->is_on_device && contents == CONTENTS_UNCHANGED;
    reset_mirror(workspace->root, mirror, data, bytes, name);
    m->is_on_device = is_on_device;
    m->origin = origin - (uintptr_t)data;
    m->is_scratch = false;
    m->is_on_host = contents != CONTENTS_NONE;
}

bool check_device_memory(Workspace *workspace, DeviceAddress address, size_t bytes,
                         const char *name) {
    DeviceRun *run = workspace->device_run;
    const Device *device = run->device;
    return !device->driver->can_reach || device->driver->can_reach(device, address, bytes) ||
           report(workspace,
                  note_problem(
                      &run->problem,
                      "'%s' is marked as on a device, but its %zu bytes are not within memory from "
                      "sch_device_allocate on %s",
                      name, (size_t)bytes, device->name));
}

void mirror_device_buffer(Workspace *workspace, int mirror, uint64_t origin) {
    reset_mirror(workspace->root, mirror, NULL, 0, "");
    Mirror *m = &workspace->device_run->mirrors[mirror];
    m->origin = origin;
    m->is_callers = true;
}

void reset_mirror(Frame *frame, int32_t mirror, void *host, int64_t bytes, const char *name) {
    Mirror *m = &frame->workspace->device_run->mirrors[mirror];
    *m = (Mirror){.name = name,
                  .is_scratch = true,
                  .host = host,
                  .bytes = bytes,
                  .memory = m->memory,
                  .capacity = m->capacity};
}

// It grows by at least half where there is room, for sizes that creep up from run to run.
static bool provide_memory(DeviceRun *run, Mirror *m) {
    if (m->bytes < 0)
        return note_problem(&run->problem, "out of GPU memory: the size of '%s' in bytes overflows",
                            m->name);
    if ((size_t)m->bytes <= m->capacity)
        return true;
    if (run->is_recorded)
        return note_problem(&run->problem,
                            "cannot record a run that needs new GPU memory, for '%s'\n"
                            "  help: run the call once with these shapes, before recording",
                            m->name);
    size_t bytes = m->capacity + m->capacity / 2;
    if (m->memory && !(wait_for_device(run) && give_up_memory(run, m)))
        return false;
    if (bytes <= (size_t)m->bytes ||
        run->device->driver->allocate(run->device, &m->memory, bytes) != 0) {
        bytes = (size_t)m->bytes;
        if (!CHECK(run, run->device->driver->allocate(run->device, &m->memory, bytes),
                   "allocate %zu bytes for '%s'", bytes, m->name))
            return false;
    }
    m->capacity = bytes;
    return true;
}

static bool refuse_to_record(DeviceRun *run, const char *reason, const char *name) {
    return note_problem(&run->problem, "cannot record a run in a graph: '%s' %s", name, reason);
}

static bool bring_to_device(DeviceRun *run, Mirror *m) {
    if (m->host && run->is_recorded)
        return refuse_to_record(run, "is in the host's memory", m->name);
    if (!provide_memory(run, m))
        return false;
    if (m->is_on_device || !m->is_on_host || !m->bytes)
        return true;
    run->reads_host = m->is_on_device = true;
    // A block of scratch may be given to another Func, or freed, as soon as its scope ends.
    return CHECK(run,
                 run->device->driver->upload(&run->stream->queue, m->memory, m->host,
                                             (size_t)m->bytes),
                 "copy '%s' to the GPU", m->name) &&
           (!m->is_scratch || wait_for_device(run));
}

// A copy from pinned memory may still be reading what the host is about to change.
static bool bring_to_host(DeviceRun *run, Mirror *m, bool writes) {
    if (run->is_recorded)
        return refuse_to_record(run, "is used by a stage on the CPU", m->name);
    if (m->is_on_host || !m->is_on_device || !m->bytes)
        return !(writes && m->is_on_device) || wait_for_device(run);
    m->is_on_host = true;
    return CHECK(run,
                 run->device->driver->download(&run->stream->queue, m->host, m->memory,
                                               (size_t)m->bytes),
                 "copy '%s' from the GPU", m->name) &&
           wait_for_device(run);
}

int32_t use_mirror(Frame *frame, int32_t mirror, int32_t use, uint64_t *origin) {
    DeviceRun *run = frame->workspace->device_run;
    Mirror *m = &run->mirrors[mirror];
    bool is_ready =
        m->is_callers ||
        (use & USE_ON_DEVICE ? bring_to_device(run, m) : bring_to_host(run, m, use & USE_WRITES));
    if (use & USE_WRITES) {
        m->is_on_device = use & USE_ON_DEVICE;
        m->is_on_host = !m->is_on_device;
    }
    if (origin)
        *origin = m->origin + (m->is_callers ? 0 : m->memory);
    return !report(frame->workspace, is_ready);
}

static bool launch_checking(DeviceRun *run, const Launch *launch, CheckReport *found) {
    Mirror *m = &run->mirrors[run->mirror_count - 1];
    m->name = "checked";
    m->bytes = sizeof *found;
    if (run->is_recorded)
        return refuse_to_record(run, "has a `checked`, so the host must wait for it",
                                launch->label);
    return provide_memory(run, m) &&
           CHECK(run, run->device->driver->clear(&run->stream->queue, m->memory, sizeof *found),
                 "launch %s", launch->label) &&
           launch_kernel(run->code, run->device, &run->stream->queue, launch, m->memory,
                         &run->problem) &&
           CHECK(
               run,
               run->device->driver->download(&run->stream->queue, found, m->memory, sizeof *found),
               "finish %s", launch->label) &&
           wait_for_device(run);
}

int32_t launch_on_device(Frame *frame, const Launch *launch) {
    DeviceRun *run = frame->workspace->device_run;
    CheckReport found = {0};
    if (!report(frame->workspace, launch->origins
                                      ? launch_checking(run, launch, &found)
                                      : launch_kernel(run->code, run->device, &run->stream->queue,
                                                      launch, 0, &run->problem)))
        return 1;
    const char *origin = launch->origins;
    for (int64_t i = 1; origin && i < found.origin; i++)
        origin += strlen(origin) + 1;
    if (found.origin)
        frame->services->check_failed(frame, origin, found.value, found.lo, found.hi,
                                      (int32_t)found.is_unsigned);
    return found.origin != 0;
}
