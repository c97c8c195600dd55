// The runtime's side of an object: making a kernel of it, and the body of its plain C function.
//
// Neither takes a lock, so both work in the child of a fork and inside an executor's task.

#include "runtime/call.h"
#include "runtime/cpu_features.h"
#include "runtime/description.h"
#include "runtime/launch.h"
#include "runtime/object.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

// The plain function borrows one for each run, so there are as many as were ever in use at once.
typedef struct SpareCall {
    atomic_bool is_taken;
    SchCall *call;
    struct SpareCall *next;
} SpareCall;

typedef struct LoadedObject {
    SchKernel kernel; // first, so that freeing it frees the whole
    SchObject *object;
    PositionList parameters;
    SpareCall *_Atomic calls;
} LoadedObject;

static _Thread_local char message[4096];

const char *sch_object_error(void) {
    return *message ? message : NULL;
}

PRINTF_LIKE(1) static void *explain(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(message, sizeof message, pattern, arguments);
    va_end(arguments);
    return NULL;
}

static const ObjectLevel *choose_level(const SchObject *object) {
    if (object->format > OBJECT_FORMAT || object->format < OLDEST_OBJECT_FORMAT)
        return explain("cannot run '%s': libsched %s compiled it in format %" PRIu64
                       ", which libsched_runtime %s does not read\n  help: %s",
                       object->function, object->release, object->format, sch_runtime_version(),
                       object->format > OBJECT_FORMAT ? "link a later runtime"
                                                      : "compile it again");
    const ObjectLevel *last = &object->levels[object->level_count - 1];
    for (const ObjectLevel *level = object->levels; level < last; level++)
        if (!find_missing_feature(level->features))
            return level;
    const char *missing = find_missing_feature(last->features);
    return !missing ? last
                    : explain("cannot run '%s': it needs %s, and this CPU has no %.*s\n"
                              "  help: add a lower level to its targets",
                              object->function, last->target, (int)strcspn(missing, ","), missing);
}

static bool fill_kernel(LoadedObject *loaded, const ObjectLevel *level) {
    SchKernel *kernel = &loaded->kernel;
    ENTER(&kernel->arena, false);
    Description description = read_description(&kernel->arena, loaded->object->format,
                                               level->description, level->description_size);
    loaded->parameters = description.parameters;
    kernel->signature = description.signature;
    kernel->traits = description.traits;
    kernel->target = level->target;
    kernel->entry = level->entry;
    kernel->is_from_object = true;
    kernel->device_code =
        kernel->traits.device.kernel_count ? device_code_new(level->target) : NULL;
    if (kernel->traits.device.kernel_count && !kernel->device_code)
        arena_abandon(&kernel->arena, out_of_memory);
    kernel->arena.escape = NULL;
    return true;
}

// Threads that come first together each load it, and one of them wins.
static LoadedObject *load(SchObject *object) {
    const ObjectLevel *level = choose_level(object);
    if (!level)
        return NULL;
    LoadedObject *loaded = calloc(1, sizeof *loaded), *winner = NULL;
    if (!loaded)
        return explain("cannot run '%s': %s", object->function, out_of_memory);
    loaded->object = object;
    if (!fill_kernel(loaded, level))
        explain("cannot run '%s': %s", object->function, loaded->kernel.arena.error);
    else if (atomic_compare_exchange_strong(&object->loaded, &winner, loaded))
        return loaded;
    sch_kernel_free(&loaded->kernel);
    return winner;
}

static LoadedObject *find_loaded(SchObject *object) {
    *message = '\0';
    bool is_readable = object->format >= OLDEST_OBJECT_FORMAT && object->format <= OBJECT_FORMAT;
    LoadedObject *loaded = is_readable ? atomic_load(&object->loaded) : NULL;
    return loaded ? loaded : load(object);
}

const SchKernel *sch_object_kernel(SchObject *object) {
    LoadedObject *loaded = find_loaded(object);
    return loaded ? &loaded->kernel : NULL;
}

void sch_object_unload(const SchKernel *kernel) {
    if (!kernel || !kernel->is_from_object)
        return;
    LoadedObject *loaded = atomic_exchange(&((const LoadedObject *)kernel)->object->loaded, NULL);
    for (SpareCall *spare = loaded->calls, *next; spare; spare = next) {
        next = spare->next;
        sch_call_free(spare->call);
        free(spare);
    }
    sch_kernel_free(&loaded->kernel);
}

static SpareCall *take_call(LoadedObject *loaded) {
    for (SpareCall *spare = atomic_load(&loaded->calls); spare; spare = spare->next)
        if (!atomic_load_explicit(&spare->is_taken, memory_order_relaxed) &&
            !atomic_exchange_explicit(&spare->is_taken, true, memory_order_acquire))
            return spare;
    SchCall *call = sch_call_new(&loaded->kernel);
    SpareCall *spare = call ? malloc(sizeof *spare) : NULL;
    if (!spare) {
        sch_call_free(call);
        return explain("cannot run '%s': %s", loaded->object->function, out_of_memory);
    }
    atomic_init(&spare->is_taken, true);
    spare->call = call;
    spare->next = atomic_load(&loaded->calls);
    while (!atomic_compare_exchange_weak(&loaded->calls, &spare->next, spare))
        continue;
    return spare;
}

static void bind_word(SchCall *call, const Argument *argument, uint64_t word) {
    SchOperand value = {is_float(argument->type)    ? SCH_OPERAND_FLOAT
                        : is_signed(argument->type) ? SCH_OPERAND_INT
                                                    : SCH_OPERAND_UINT,
                        {.uint_value = word}};
    if (argument->role == SCH_ROLE_PARAM)
        sch_bind_param_fn(call, argument->name, value);
    else
        sch_bind_buffer(call, argument->name, value.as.handle);
}

SchStatus sch_object_run(SchObject *object, const uint64_t *arguments) {
    LoadedObject *loaded = find_loaded(object);
    SpareCall *spare = loaded ? take_call(loaded) : NULL;
    if (!spare)
        return SCH_REFUSED;
    for (int i = 0; i < loaded->parameters.count; i++)
        bind_word(spare->call,
                  &loaded->kernel.signature.arguments.items[loaded->parameters.items[i]],
                  arguments[i]);
    for (int i = 0; i < loaded->kernel.signature.functions.count; i++)
        sch_bind_function_fn(spare->call, sch_function_name(&loaded->kernel, i),
                             (SchFunction *)arguments[loaded->parameters.count + i], NULL);
    SchStatus status = run_phase(spare->call); // with every input bound anew, nothing can be kept
    if (status != SCH_OK)
        explain("%s", sch_call_error(spare->call));
    atomic_store_explicit(&spare->is_taken, false, memory_order_release);
    return status;
}
