// An AArch64 program: loads the kernel in the shared library that its argument names, and runs it
// on the real runtime for each request of the host.

#include "runtime/workspace.h"
#include "support/guest/protocol.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

// The limit ends a kernel that never returns, even if the host has given up on it.
enum { HOST = 0, MOST_PROCESSOR_SECONDS = 120 };

// pthread_atfork needs it. GCC's start files would define it, but the guest is linked without them.
void *__dso_handle; // NOLINT(bugprone-reserved-identifier, misc-use-internal-linkage)

static void insist(bool condition, const char *problem) {
    if (!condition) {
        fprintf(stderr, "aarch64_guest: %s\n", problem);
        _Exit(EXIT_FAILURE);
    }
}

static void send_to_host(const void *bytes, size_t size) {
    insist(send_bytes(HOST, bytes, size), "the host has gone");
}

static void receive_from_host(void *bytes, size_t size) {
    insist(receive_bytes(HOST, bytes, size), "the host has gone");
}

static void run_and_reply(KernelEntry *entry, Request request, const uint64_t *slots) {
    Workspace *workspace = workspace_new(request.block_count);
    insist(workspace, "out of memory");
    workspace_set_threads(workspace, request.threads);
    workspace_set_allocator(workspace, &(SchAllocator){sizeof(SchAllocator), &request.layout,
                                                       allocate_scratch, release_scratch});
    if (request.layout == LAYOUT_AFTER_GUARD)
        workspace_set_executor(workspace, &(SchExecutor){sizeof(SchExecutor), NULL, run_backwards});
    poison_stack();
    bool succeeded = workspace_run(workspace, entry, slots);
    const char *error = succeeded ? "" : workspace_error(workspace);
    Reply reply = {.has_failed = !succeeded, .error_length = (uint32_t)strlen(error)};
    send_to_host(&reply, sizeof reply);
    send_to_host(error, reply.error_length);
    workspace_free(workspace);
}

static void serve(KernelEntry *entry, Request request) {
    uint64_t *slots = calloc((size_t)request.slot_count, sizeof *slots);
    GuestMemory *regions = calloc((size_t)request.region_count, sizeof *regions);
    insist(slots && regions, "out of memory");
    receive_from_host(slots, (size_t)request.slot_count * sizeof *slots);
    for (GuestMemory *region = regions; region < regions + request.region_count; region++) {
        receive_from_host(region, sizeof *region);
        if (!region->bytes)
            continue;
        char *pages = fenced_pages(region->bytes);
        insist(pages, "out of memory");
        receive_from_host(pages, region->bytes);
        slots[region->address_slot] += (uintptr_t)pages - region->address;
        region->address = (uintptr_t)pages;
    }
    run_and_reply(entry, request, slots);
    for (const GuestMemory *region = regions; region < regions + request.region_count; region++) {
        if (!region->bytes)
            continue;
        send_to_host((char *)region->address, region->bytes);
        release_pages((char *)region->address, region->bytes);
    }
    free(regions);
    free(slots);
}

int main(int argc, char **argv) {
    insist(argc == 2, "give the path of a kernel's library");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){MOST_PROCESSOR_SECONDS, MOST_PROCESSOR_SECONDS});
    void *library = dlopen(argv[1], RTLD_NOW);
    void *symbol = library ? dlsym(library, "sch_kernel") : NULL;
    insist(symbol, dlerror());
    KernelEntry *entry;
    memcpy((void *)&entry, (const void *)&symbol, sizeof entry);
    for (Request request; receive_bytes(HOST, &request, sizeof request);)
        serve(entry, request);
    return EXIT_SUCCESS;
}
