#include "tune/rig.h"

#include "runtime/buffer.h"
#include "runtime/call.h"

#include <stdlib.h>

enum {
    POISON = 0xCB,
    PAGE_BYTES = 4096,
    // Cold inputs are copies, taken in turn, which together are larger than a last-level cache.
    COLD_BYTES = 256 << 20,
    MOST_COPIES = 4096,
};

// Each pointer is to the lowest of the array's bytes.
typedef struct Storage {
    const Array *array;
    size_t lead, size; // the bytes before SchBuffer.data, and all of them
    const char *given;
    char *working, *expected; // unless it is an input
    char *cold;               // unless it is an output, or the inputs are warm
    char *on_device;          // or NULL
} Storage;

struct Rig {
    const Workload *workload;
    RigOptions options;
    Storage *storage; // for each array
    int count;
    bool has_expected;
    size_t copies, next_copy;
    SchStream *stream; // or NULL
};

static size_t whole_pages(size_t bytes) {
    return (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

// At the same place in a page as the caller's, since alignment bears on speed.
static char *allocate_like(Arena *arena, const Storage *storage, size_t copies) {
    char *memory = arena_allocate(arena, whole_pages(storage->size) * copies + PAGE_BYTES, 1);
    return memory + ((uintptr_t)storage->given - (uintptr_t)memory) % PAGE_BYTES;
}

static Storage make_storage(Arena *arena, const Array *array) {
    ByteSpan span = {0};
    buffer_span(&array->buffer, &span);
    Storage storage = {.array = array,
                       .lead = (size_t)-span.begin,
                       .size = (size_t)(span.end - span.begin),
                       .given = array->buffer.data};
    storage.given = storage.given ? storage.given - storage.lead : NULL;
    if (array->role != SCH_ROLE_INPUT) {
        storage.working = allocate_like(arena, &storage, 1);
        storage.expected = allocate_like(arena, &storage, 1);
    }
    return storage;
}

static bool is_read(const Storage *storage) {
    return storage->array->role != SCH_ROLE_OUTPUT && storage->given;
}

static void make_cold_copies(Arena *arena, Rig *rig) {
    size_t bytes = PAGE_BYTES;
    for (int i = 0; i < rig->count; i++)
        bytes += is_read(&rig->storage[i]) ? whole_pages(rig->storage[i].size) : 0;
    rig->copies = COLD_BYTES / bytes < MOST_COPIES ? COLD_BYTES / bytes + 1 : MOST_COPIES;
    for (Storage *storage = rig->storage; storage < rig->storage + rig->count; storage++) {
        if (!is_read(storage))
            continue;
        storage->cold = allocate_like(arena, storage, rig->copies);
        for (size_t copy = 0; copy < rig->copies; copy++)
            memcpy(storage->cold + copy * whole_pages(storage->size), storage->given,
                   storage->size);
    }
}

// If this fails, candidates are timed on host buffers.
static void make_device_copies(Rig *rig) {
    rig->stream = sch_stream_new(0);
    for (Storage *storage = rig->storage; storage < rig->storage + rig->count; storage++) {
        storage->on_device = sch_device_allocate(rig->stream, storage->size + 1);
        if (storage->on_device && is_read(storage))
            sch_copy_to_device(rig->stream, storage->on_device, storage->given, storage->size);
    }
}

Rig *make_rig(Arena *arena, const Workload *workload, RigOptions options) {
    Rig *rig = NEW(arena, Rig);
    *rig = (Rig){.workload = workload, .options = options, .count = workload->arrays.count};
    rig->storage = NEW_ARRAY(arena, Storage, rig->count);
    for (int i = 0; i < rig->count; i++)
        rig->storage[i] = make_storage(arena, &workload->arrays.items[i]);
    if (options.has_cold_inputs)
        make_cold_copies(arena, rig);
    if (options.is_for_gpu)
        make_device_copies(rig);
    return rig;
}

static SchBuffer view_of(const Storage *storage, const char *bytes) {
    SchBuffer buffer = storage->array->buffer;
    buffer.data = bytes ? (char *)bytes + storage->lead : NULL;
    return buffer;
}

static void bind_arrays(const Rig *rig, const Mount *mount) {
    for (const Storage *storage = rig->storage; storage < rig->storage + rig->count; storage++) {
        SchBuffer buffer = view_of(storage, mount->is_on_device ? storage->on_device
                                            : storage->working  ? storage->working
                                                                : storage->given);
        buffer.flags = mount->is_on_device ? SCH_ON_DEVICE : 0;
        sch_bind_buffer(mount->call, storage->array->name, &buffer);
    }
}

SchStatus mount_kernel(Rig *rig, const SchKernel *kernel, Mount *mount) {
    *mount = (Mount){.call = sch_call_new(kernel)};
    sch_call_set_threads(mount->call, rig->options.threads);
    for (int i = 0; i < rig->workload->params.count; i++) {
        SchSetting param = rig->workload->params.items[i];
        sch_bind_param_fn(mount->call, param.name, param.value);
    }
    for (const Storage *storage = rig->storage; storage < rig->storage + rig->count; storage++) {
        if (storage->working && is_read(storage))
            memcpy(storage->working, storage->given, storage->size);
        else if (storage->working)
            memset(storage->working, POISON, storage->size);
    }
    bind_arrays(rig, mount);
    // If preparing fails, a run says why.
    mount->prepared = sch_prepare(mount->call);
    return sch_bind_prepared(mount->call, mount->prepared);
}

void unmount(Mount *mount) {
    sch_call_free(mount->call);
    sch_prepared_free(mount->prepared);
    *mount = (Mount){0};
}

bool check_outputs(Rig *rig, char *message, size_t capacity) {
    for (const Storage *storage = rig->storage; storage < rig->storage + rig->count; storage++) {
        if (!storage->working)
            continue;
        SchBuffer expected = view_of(storage, storage->expected),
                  actual = view_of(storage, storage->working);
        if (!rig->has_expected)
            memcpy(storage->expected, storage->working, storage->size);
        else if (!outputs_agree(&expected, &actual, storage->array->tolerance, storage->array->name,
                                message, capacity))
            return false;
    }
    rig->has_expected = true;
    return true;
}

void move_to_device(Rig *rig, Mount *mount) {
    if (!rig->stream || sch_stream_error(rig->stream))
        return;
    mount->is_on_device = true;
    bind_arrays(rig, mount);
    mount->is_on_device = sch_run(mount->call) != SCH_REFUSED;
    bind_arrays(rig, mount);
}

// Binding such an input again would make every run compute what was prepared.
static bool is_prepared_from(const Mount *mount, const Storage *storage) {
    return is_read_ahead(mount->call, find_argument(mount->call, storage->array->name, false));
}

SchStatus run_for_timing(Rig *rig, const Mount *mount) {
    if (rig->copies > 0 && !mount->is_on_device) {
        rig->next_copy = (rig->next_copy + 1) % rig->copies;
        for (const Storage *storage = rig->storage; storage < rig->storage + rig->count; storage++)
            if (storage->cold && !is_prepared_from(mount, storage))
                sch_bind_data(mount->call, storage->array->name,
                              storage->cold + rig->next_copy * whole_pages(storage->size) +
                                  storage->lead);
    }
    return sch_run(mount->call);
}
