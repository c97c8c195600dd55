#include "tune/process.h"

#include "base/error.h"
#include "compile/cache_key.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 100 };

// It is installed beside the shared library. A program that links the static one has only the
// place where the build meant to put it.
static const char *find_program(Arena *arena) {
    const char *named = secure_getenv("SCHED_TUNE_WORKER");
    if (named && *named)
        return named;
    Dl_info own;
    const char *slash = dladdr(build_identity, &own) ? strrchr(own.dli_fname, '/') : NULL;
    const char *beside =
        slash ? format(arena, "%.*s/" WORKER_FILE, (int)(slash - own.dli_fname), own.dli_fname)
              : "";
    const char *installed = WORKER_FOLDER "/" WORKER_FILE;
    return slash && (access(beside, X_OK) == 0 || access(installed, X_OK) != 0) ? beside
                                                                                : installed;
}

static _Noreturn void fail_to_start(Arena *arena, const char *program, const char *reason) {
    fail_as(arena, SCH_ERROR_FILE,
            "cannot start the program that runs the trials, %s: %s\n"
            "  help: set SCHED_TUNE_WORKER to the path of this build's " WORKER_FILE,
            program, reason);
}

// Returns 0, or an errno. The child gets the socket and no other file of the program's. A terminal
// sends Ctrl-C to the child too, but what to do about it is for the program to say.
static int spawn(const char *program, char *const *arguments, int socket, pid_t *child) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGHUP);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int error = posix_spawn_file_actions_adddup2(&files, socket, WORKER_SOCKET);
    for (int stream = 0; !error && stream < WORKER_SOCKET; stream++)
        error = posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
    error = error ? error : posix_spawn_file_actions_addclosefrom_np(&files, WORKER_SOCKET + 1);
    error = error ? error : posix_spawn(child, program, &files, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error;
}

Process start_process(Arena *arena, WorkerSetup *setup) {
    const char *program = find_program(arena);
    char *arguments[] = {(char *)program, (char *)build_identity,
                         (char *)format(arena, "%d", (int)getpid()), NULL};
    char reason[128];
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        fail_to_start(arena, program, strerror_r(errno, reason, sizeof reason));
    Process process = {.socket = sockets[0]};
    int error = spawn(program, arguments, sockets[1], &process.id);
    close(sockets[1]);
    if (error) {
        close(sockets[0]);
        fail_to_start(arena, program, strerror_r(error, reason, sizeof reason));
    }
    Reply reply = {.message = "it ended at once, or comes from another build"};
    if (transfer_setup(&(Channel){process.socket, NULL, false}, setup) &&
        receive_all(process.socket, &reply, sizeof reply) && reply.status == TRIAL_TIMED)
        return process;
    end_process(&process);
    fail_to_start(arena, program, reply.message);
}

// Returns its status, or 0 if the program has reaped it already.
static int reap(Process *process) {
    int status = 0;
    close(process->socket);
    while (waitpid(process->id, &status, 0) < 0 && errno == EINTR)
        continue;
    *process = (Process){0};
    return status;
}

void end_process(Process *process) {
    if (!process->id)
        return;
    if (waitpid(process->id, NULL, WNOHANG) == 0)
        kill(process->id, SIGKILL);
    reap(process);
}

static Reply read_reply(Process *process, const char *activity) {
    Reply reply;
    if (receive_all(process->socket, &reply, sizeof reply))
        return reply;
    int status = reap(process);
    reply = (Reply){.status = TRIAL_CRASHED};
    snprintf(reply.message, sizeof reply.message, "%s crashed%s%s", activity,
             WIFSIGNALED(status) ? ": " : "",
             WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    return reply;
}

Reply await_reply(Process *process, double seconds, StopCheck stop_check, const char *activity) {
    Reply reply = {.status = TRIAL_NONE};
    for (double waited = 0; !stop_check.may_go_on || stop_check.may_go_on(stop_check.user);) {
        double before = seconds_now();
        if (poll(&(struct pollfd){process->socket, POLLIN, 0}, 1, POLL_MILLISECONDS) > 0)
            return read_reply(process, activity);
        // Time for which both processes were suspended is not held against the trial.
        waited += fmin(seconds_now() - before, 2e-3 * POLL_MILLISECONDS);
        if (waited > seconds) {
            reply.status = TRIAL_TIMED_OUT;
            snprintf(reply.message, sizeof reply.message, "%s took more than %.0f s", activity,
                     floor(seconds));
            break;
        }
    }
    end_process(process);
    return reply;
}
