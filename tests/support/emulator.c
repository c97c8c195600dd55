#include "support/emulator.h"

#include "compile/compile.h"
#include "runtime/call.h"
#include "runtime/frame.h"
#include "support/guest/protocol.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// guest/CMakeLists.txt defines these if it finds all the tools.
#ifndef GUEST_PROGRAM
#define GUEST_PROGRAM ""
#define GUEST_ROOT ""
#define GUEST_LINKER ""
#define GUEST_EMULATOR ""
#endif

static struct {
    pid_t id; // 0 when there is none
    int socket;
    // The present run.
    const SchCall *call;
    Request request;
} guest;

bool needs_emulator(const char *target) {
#ifdef __aarch64__
    const bool is_on_arm = true;
#else
    const bool is_on_arm = false;
#endif
    return !is_on_arm && target && strncmp(target, "aarch64", strlen("aarch64")) == 0;
}

const char *emulator_obstacle(void) {
    return *GUEST_PROGRAM ? NULL
                          : "running AArch64 code needs qemu-user, libc6-dev-arm64-cross, clang "
                            "and lld, when CMake is run";
}

static void insist(bool condition, const char *problem) {
    if (!condition) {
        fprintf(stderr, "emulator: %s\n", problem);
        abort();
    }
}

static void send_to_guest(const void *bytes, size_t size) {
    insist(send_bytes(guest.socket, bytes, size), "the guest has died");
}

static void receive_from_guest(void *bytes, size_t size) {
    insist(receive_bytes(guest.socket, bytes, size), "the guest has died");
}

// Running

static GuestMemory find_region(const SchCall *call, int position) {
    const Argument *argument = &call->signature->arguments.items[position];
    const BoundArgument *bound = &call->arguments[position];
    const SchBuffer *buffer = bound->is_staged ? &bound->staged : &bound->buffer;
    ByteSpan span;
    if (argument->role == SCH_ROLE_PARAM || !buffer_span(buffer, &span) || span.begin == span.end)
        return (GuestMemory){0};
    uint64_t begin = ((uintptr_t)buffer->data + (uint64_t)span.begin) / PAGE * PAGE;
    uint64_t end = (uintptr_t)buffer->data + (uint64_t)span.end;
    return (GuestMemory){begin, whole_pages(end - begin), argument->address_slot};
}

// The KernelEntry of an emulated kernel.
static int32_t run_in_guest(Frame *frame, const uint64_t *slots) {
    send_to_guest(&guest.request, sizeof guest.request);
    send_to_guest(slots, (size_t)guest.request.slot_count * sizeof *slots);
    for (int i = 0; i < guest.request.region_count; i++) {
        GuestMemory region = find_region(guest.call, i);
        send_to_guest(&region, sizeof region);
        send_to_guest((void *)region.address, region.bytes);
    }

    Reply reply;
    receive_from_guest(&reply, sizeof reply);
    char error[sizeof frame->workspace->error] = "";
    insist(reply.error_length < sizeof error, "the guest's message is too long");
    receive_from_guest(error, reply.error_length);
    for (int i = 0; i < guest.request.region_count; i++) {
        GuestMemory region = find_region(guest.call, i);
        receive_from_guest((void *)region.address, region.bytes);
    }
    if (reply.has_failed)
        record_failure(frame->workspace, "%s", error);
    return reply.has_failed != 0;
}

bool is_emulated(const SchKernel *kernel) {
    return kernel->entry == run_in_guest;
}

SchStatus run_in_emulator(SchCall *call, Layout layout, int threads) {
    guest.call = call;
    guest.request = (Request){.slot_count = call->signature->slot_count + 1, // and the Phase
                              .region_count = call->signature->arguments.count,
                              .block_count = call->kernel->traits.block_count,
                              .threads = threads,
                              .layout = layout};
    return sch_run(call);
}

// Loading

static pid_t spawn(char *const *arguments, int input, int output) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t id;
    int error = posix_spawn(&id, arguments[0], &actions, NULL, arguments, environ);
    insist(error == 0, "cannot start the linker or qemu");
    posix_spawn_file_actions_destroy(&actions);
    return id;
}

static bool ends_well(pid_t id) {
    int status;
    return waitpid(id, &status, 0) == id && status == 0;
}

// Returns the descriptor of a file in memory.
static int link_library(Code object) {
    int input = memfd_create("object", MFD_CLOEXEC), library = memfd_create("library", MFD_CLOEXEC);
    insist(input >= 0 && library >= 0 &&
               write(input, object.bytes, object.size) == (ssize_t)object.size,
           "cannot write the object");
    char *linker[] = {GUEST_LINKER, "--threads=1", "-shared", "/dev/stdin", "-o", "-", NULL};
    insist(ends_well(spawn(linker, input, library)), "cannot link the object");
    close(input);
    return library;
}

static void stop_guest(void *unused) {
    (void)unused;
    close(guest.socket);
    insist(ends_well(guest.id), "the guest ended badly");
    guest.id = 0;
}

// The oldest that the target allows, so that an instruction from a later extension is caught.
static char *guest_core;

static KernelEntry *start_guest(Arena *owner, Code object) {
    insist(!emulator_obstacle(), emulator_obstacle());
    insist(!guest.id, "another emulated kernel is still alive");
    int library = link_library(object), sockets[2];
    insist(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0, "there is no socket");
    // The guest prints nothing, so its standard output is free to carry the library.
    char *qemu[] = {GUEST_EMULATOR, "-cpu",        guest_core,        "-L",
                    GUEST_ROOT,     GUEST_PROGRAM, "/proc/self/fd/1", NULL};
    guest.id = spawn(qemu, sockets[1], library);
    guest.socket = sockets[0];
    close(sockets[1]);
    close(library);
    arena_defer(owner, stop_guest, NULL);
    return run_in_guest;
}

SchKernel *compile_for_emulator(SchSchedule *schedule, const SchOptions *options) {
    guest_core = strchr(options->target, '+') ? "cortex-a76" : "cortex-a53";
    return compile_with_loader(schedule, options, start_guest);
}
