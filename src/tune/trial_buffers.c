#include "tune/trial_buffers.h"

#include "runtime/buffer.h"
#include "runtime/call.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

enum {
    POISON = 0xCB,
    PAGE_BYTES = 4096,
    // Cold inputs are copies, taken in turn, which together are larger than a last-level cache.
    COLD_BYTES = 256 << 20,
    MOST_COPIES = 4096,
};

// Each pointer is to the lowest of the array's bytes.
typedef struct TrialArray {
    const Array *array;
    size_t lead, size; // the bytes before SchBuffer.data, and all of them
    const char *given;
    char *working, *expected; // unless it is an input
    char *cold;               // unless it is an output, or the inputs are warm
    char *on_device;          // or NULL
} TrialArray;

struct TrialBuffers {
    const Workload *workload;
    SchFunction **functions; // those of the workload
    TrialOptions options;
    TrialArray *storage; // for each array
    int count;
    bool has_expected;
    size_t copies, next_copy;
    SchStream *stream; // or NULL
};

static size_t whole_pages(size_t bytes) {
    return (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

char *allocate_like(Arena *arena, const char *original, size_t size) {
    char *memory = arena_allocate(arena, whole_pages(size) + PAGE_BYTES, 1);
    return memory + ((uintptr_t)original - (uintptr_t)memory) % PAGE_BYTES;
}

static TrialArray make_storage(Arena *arena, const Array *array) {
    ByteSpan span = {0};
    buffer_span(&array->buffer, &span);
    TrialArray storage = {.array = array,
                          .lead = (size_t)-span.begin,
                          .size = (size_t)(span.end - span.begin),
                          .given = array->buffer.data};
    storage.given = storage.given ? storage.given - storage.lead : NULL;
    if (array->role != SCH_ROLE_INPUT) {
        storage.working = allocate_like(arena, storage.given, storage.size);
        storage.expected = allocate_like(arena, storage.given, storage.size);
    }
    return storage;
}

static bool is_read(const TrialArray *storage) {
    return storage->array->role != SCH_ROLE_OUTPUT && storage->given;
}

static void make_cold_copies(Arena *arena, TrialBuffers *buffers) {
    size_t bytes = PAGE_BYTES;
    for (int i = 0; i < buffers->count; i++)
        bytes += is_read(&buffers->storage[i]) ? whole_pages(buffers->storage[i].size) : 0;
    buffers->copies = COLD_BYTES / bytes < MOST_COPIES ? COLD_BYTES / bytes + 1 : MOST_COPIES;
    for (TrialArray *storage = buffers->storage; storage < buffers->storage + buffers->count;
         storage++) {
        if (!is_read(storage))
            continue;
        storage->cold =
            allocate_like(arena, storage->given, whole_pages(storage->size) * buffers->copies);
        for (size_t copy = 0; copy < buffers->copies; copy++)
            memcpy(storage->cold + copy * whole_pages(storage->size), storage->given,
                   storage->size);
    }
}

// If this fails, candidates are timed on host buffers.
static void make_device_copies(TrialBuffers *buffers, const char *target) {
    buffers->stream = sch_stream_new_for(target, 0);
    for (TrialArray *storage = buffers->storage; storage < buffers->storage + buffers->count;
         storage++) {
        storage->on_device = sch_device_allocate(buffers->stream, storage->size + 1);
        if (storage->on_device && is_read(storage))
            sch_copy_to_device(buffers->stream, storage->on_device, storage->given, storage->size);
    }
}

static SchFunction *load_function(Arena *arena, LibraryFunction function) {
    void *handle = dlopen(function.library, RTLD_NOW);
    struct link_map *library = NULL;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, (void *)&library) != 0)
        fail(arena, (Where){0}, "cannot load the C function '%s': %s", function.name, dlerror());
    return (SchFunction *)(library->l_addr + function.offset);
}

TrialBuffers *make_trial_buffers(Arena *arena, const Workload *workload, TrialOptions options) {
    TrialBuffers *buffers = NEW(arena, TrialBuffers);
    *buffers =
        (TrialBuffers){.workload = workload, .options = options, .count = workload->arrays.count};
    buffers->storage = NEW_ARRAY(arena, TrialArray, buffers->count);
    for (int i = 0; i < buffers->count; i++)
        buffers->storage[i] = make_storage(arena, &workload->arrays.items[i]);
    buffers->functions = NEW_ARRAY(arena, SchFunction *, workload->functions.count);
    for (int i = 0; i < workload->functions.count; i++)
        buffers->functions[i] = load_function(arena, workload->functions.items[i]);
    if (options.has_cold_inputs)
        make_cold_copies(arena, buffers);
    if (options.is_for_gpu)
        make_device_copies(buffers, options.target);
    return buffers;
}

static SchBuffer view_of(const TrialArray *storage, const char *bytes) {
    SchBuffer buffer = storage->array->buffer;
    buffer.data = bytes ? (char *)bytes + storage->lead : NULL;
    return buffer;
}

static void bind_arrays(const TrialBuffers *buffers, const TrialCall *trial) {
    for (const TrialArray *storage = buffers->storage; storage < buffers->storage + buffers->count;
         storage++) {
        SchBuffer buffer = view_of(storage, trial->is_on_device ? storage->on_device
                                            : storage->working  ? storage->working
                                                                : storage->given);
        buffer.flags = trial->is_on_device ? SCH_ON_DEVICE : 0;
        sch_bind_buffer(trial->call, storage->array->name, &buffer);
    }
}

SchStatus bind_trial(TrialBuffers *buffers, const SchKernel *kernel, TrialCall *trial) {
    *trial = (TrialCall){.call = sch_call_new(kernel)};
    sch_call_set_threads(trial->call, buffers->options.threads);
    for (int i = 0; i < buffers->workload->functions.count; i++)
        sch_bind_function(trial->call, buffers->workload->functions.items[i].name,
                          buffers->functions[i]);
    for (int i = 0; i < buffers->workload->params.count; i++) {
        SchSetting param = buffers->workload->params.items[i];
        sch_bind_param_fn(trial->call, param.name, param.value);
    }
    for (const TrialArray *storage = buffers->storage; storage < buffers->storage + buffers->count;
         storage++) {
        if (storage->working && is_read(storage))
            memcpy(storage->working, storage->given, storage->size);
        else if (storage->working)
            memset(storage->working, POISON, storage->size);
    }
    bind_arrays(buffers, trial);
    // If preparing fails, a run says why.
    trial->prepared = sch_prepare(trial->call);
    return sch_bind_prepared(trial->call, trial->prepared);
}

void free_trial(TrialCall *trial) {
    sch_call_free(trial->call);
    sch_prepared_free(trial->prepared);
    *trial = (TrialCall){0};
}

bool check_outputs(TrialBuffers *buffers, char *message, size_t capacity) {
    for (const TrialArray *storage = buffers->storage; storage < buffers->storage + buffers->count;
         storage++) {
        if (!storage->working)
            continue;
        SchBuffer expected = view_of(storage, storage->expected),
                  actual = view_of(storage, storage->working);
        if (!buffers->has_expected)
            memcpy(storage->expected, storage->working, storage->size);
        else if (!outputs_agree(&expected, &actual, storage->array->tolerance, storage->array->name,
                                message, capacity))
            return false;
    }
    buffers->has_expected = true;
    return true;
}

void move_to_device(TrialBuffers *buffers, TrialCall *trial) {
    if (!buffers->stream || sch_stream_error(buffers->stream))
        return;
    trial->is_on_device = true;
    bind_arrays(buffers, trial);
    trial->is_on_device = sch_run(trial->call) != SCH_REFUSED;
    bind_arrays(buffers, trial);
}

// Binding such an input again would make every run compute what was prepared.
static bool is_prepared_from(const TrialCall *trial, const TrialArray *storage) {
    return is_read_ahead(trial->call, find_argument(trial->call, storage->array->name, false));
}

SchStatus run_for_timing(TrialBuffers *buffers, const TrialCall *trial) {
    if (buffers->copies > 0 && !trial->is_on_device) {
        buffers->next_copy = (buffers->next_copy + 1) % buffers->copies;
        for (const TrialArray *storage = buffers->storage;
             storage < buffers->storage + buffers->count; storage++)
            if (storage->cold && !is_prepared_from(trial, storage))
                sch_bind_data(trial->call, storage->array->name,
                              storage->cold + buffers->next_copy * whole_pages(storage->size) +
                                  storage->lead);
    }
    return sch_run(trial->call);
}
