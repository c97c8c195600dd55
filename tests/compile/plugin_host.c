// Links only the C library, and runs the plug-in that its argument names, privately.

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    void *address = plugin ? dlsym(plugin, "run_plugin") : NULL;
    if (!address) {
        fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "usage: plugin_host PLUGIN");
        return 1;
    }
    int (*run_plugin)(void);
    memcpy((void *)&run_plugin, (const void *)&address, sizeof address);
    return run_plugin();
}
