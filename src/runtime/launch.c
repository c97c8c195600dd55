#include "runtime/launch.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct Module {
    const Device *device;
    void *handle;
    void *functions[]; // by Launch.number; NULL until first used
} Module;

struct DeviceCode {
    const char *target;
    pthread_mutex_t lock;
    Module *modules[MAX_DEVICES];
};

DeviceCode *device_code_new(const char *target) {
    DeviceCode *code = calloc(1, sizeof *code);
    if (code) {
        code->target = target;
        pthread_mutex_init(&code->lock, NULL);
    }
    return code;
}

const char *device_code_target(const DeviceCode *code) {
    return code->target;
}

void device_code_free(DeviceCode *code) {
    for (int i = 0; code && i < MAX_DEVICES; i++) {
        Problem unheard = {""};
        const Module *module = code->modules[i];
        if (module && enter_device(module->device, &unheard)) {
            module->device->driver->unload_code(module->handle);
            leave_device(module->device, &unheard);
        }
        free(code->modules[i]);
    }
    if (code)
        pthread_mutex_destroy(&code->lock);
    free(code);
}

bool check_threads(const Device *device, const Launch *launch, int most, Problem *problem) {
    return launch->threads <= most ||
           note_problem(problem,
                        "%s has %" PRId64 " threads in a block, and %s can run only %d of them\n"
                        "  help: use fewer threads",
                        launch->label, launch->threads, device->name, most);
}

static Module *load_module(const Device *device, const Launch *launch, Problem *problem) {
    Module *module = calloc(1, sizeof *module + (size_t)launch->kernel_count * sizeof(void *));
    if (!module) {
        note_problem(problem, "out of memory");
        return NULL;
    }
    module->device = device;
    module->handle = device->driver->load_code(device, launch, problem);
    if (module->handle)
        return module;
    free(module);
    return NULL;
}

static void *load_function(const Module *module, const Launch *launch, Problem *problem) {
    const Device *device = module->device;
    if (launch->shared_bytes > device->most_shared_bytes) {
        note_problem(problem,
                     "%s needs %" PRId64 " bytes of shared memory in a block, and %s has %d\n"
                     "  help: use smaller tiles, or fewer buffers in multibuffer",
                     launch->label, launch->shared_bytes, device->name, device->most_shared_bytes);
        return NULL;
    }
    return device->driver->find_kernel(device, module->handle, launch, problem);
}

static void *find_function(DeviceCode *code, const Device *device, const Launch *launch,
                           Problem *problem) {
    pthread_mutex_lock(&code->lock);
    Module **module = &code->modules[device->number];
    *module = *module ? *module : load_module(device, launch, problem);
    if (*module && !(*module)->functions[launch->number])
        (*module)->functions[launch->number] = load_function(*module, launch, problem);
    void *function = *module ? (*module)->functions[launch->number] : NULL;
    pthread_mutex_unlock(&code->lock);
    return function;
}

bool launch_kernel(DeviceCode *code, const Device *device, const DeviceQueue *queue,
                   const Launch *launch, DeviceAddress report, Problem *problem) {
    const int64_t *blocks = launch->blocks;
    if (blocks[0] <= 0 || blocks[1] <= 0 || blocks[2] <= 0)
        return true;
    for (int axis = 0; axis < 3; axis++)
        if (blocks[axis] > device->most_blocks[axis])
            return note_problem(problem,
                                "%s needs %" PRId64 " blocks along %c, and %s allows %d\n"
                                "  help: use larger tiles, or fuse the block loops into the last",
                                launch->label, blocks[axis], 'x' + axis, device->name,
                                device->most_blocks[axis]);
    void *function = find_function(code, device, launch, problem);
    void *arguments[MAX_LAUNCH_ARGUMENTS + 1];
    for (int i = 0; i < launch->argument_count; i++)
        arguments[i] = (void *)&launch->arguments[i];
    arguments[launch->argument_count] = &report;
    return function &&
           check_driver(device, problem, device->driver->launch(queue, function, launch, arguments),
                        "launch %s", launch->label);
}
