#include "libraries.h"

#include "report.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// dlopen looks for a name without a slash only in the system's folders, so a file here goes first.
static void *open_library(const char *name) {
    char path[PATH_MAX];
    bool is_here = !strchr(name, '/') && access(name, F_OK) == 0;
    if (is_here)
        snprintf(path, sizeof path, "./%s", name);
    void *library = dlopen(is_here ? path : name, RTLD_NOW);
    if (!library)
        print_error("cannot load '%s': %s", name, dlerror());
    return library;
}

static bool bind_function(SchCall *call, const char *name, void *const *libraries, int count) {
    for (int i = 0; i < count; i++) {
        SchFunction *function = (SchFunction *)(uintptr_t)dlsym(libraries[i], name);
        if (function)
            return sch_bind_function(call, name, function) == SCH_OK ||
                   REPORT("%s", sch_call_error(call));
    }
    if (count == 0)
        return REPORT("the algorithm calls the C function '%s'\n"
                      "  help: add --load LIBRARY, with a shared library that has it",
                      name);
    return REPORT("no library of --load has the C function '%s'\n"
                  "  note: it must not be static or hidden, and in C++ it must be extern \"C\"",
                  name);
}

bool bind_functions(const SchKernel *kernel, SchCall *call, PathList libraries) {
    void **opened = allocate((size_t)libraries.count, sizeof *opened);
    bool ok = opened;
    for (int i = 0; ok && i < libraries.count; i++) {
        opened[i] = open_library(libraries.items[i]);
        ok = opened[i];
    }
    for (int i = 0; ok && sch_function_name(kernel, i); i++)
        ok = bind_function(call, sch_function_name(kernel, i), opened, libraries.count);
    free((void *)opened);
    return ok;
}
