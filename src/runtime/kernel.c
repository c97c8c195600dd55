// What can be asked of a kernel, wherever its code came from.

#include "runtime/kernel.h"

#include "runtime/launch.h"

#include <stdlib.h>

const char *sch_runtime_version(void) {
    return LIBRARY_VERSION;
}

void sch_kernel_free(SchKernel *kernel) {
    if (!kernel)
        return;
    device_code_free(kernel->device_code);
    arena_free(&kernel->arena);
    free(kernel);
}

const char *sch_kernel_target(const SchKernel *kernel) {
    return kernel ? kernel->target : NULL;
}

static const Argument *argument_at(const SchKernel *kernel, int position) {
    static const Argument none;
    return position >= 0 && position < sch_argument_count(kernel)
               ? &kernel->signature.arguments.items[position]
               : &none;
}

int sch_argument_count(const SchKernel *kernel) {
    return kernel ? kernel->signature.arguments.count : 0;
}

const char *sch_argument_name(const SchKernel *kernel, int position) {
    return argument_at(kernel, position)->name;
}

SchRole sch_argument_role(const SchKernel *kernel, int position) {
    return argument_at(kernel, position)->role;
}

SchType sch_argument_type(const SchKernel *kernel, int position) {
    return argument_at(kernel, position)->type;
}

int sch_argument_rank(const SchKernel *kernel, int position) {
    return argument_at(kernel, position)->rank;
}

const char *sch_function_name(const SchKernel *kernel, int position) {
    bool exists = kernel && position >= 0 && position < kernel->signature.functions.count;
    return exists ? kernel->signature.functions.items[position].name : NULL;
}
