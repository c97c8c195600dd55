// The worker process, from outside: starting it, waiting for its replies, and ending it.

#ifndef TUNE_PROCESS_H
#define TUNE_PROCESS_H

#include "tune/protocol.h"

#include <sys/types.h>

// Zero is no process.
typedef struct Process {
    pid_t id;
    int socket;
} Process;

// What a wait asks, every so often.
typedef struct StopCheck {
    bool (*may_go_on)(void *user); // or NULL
    void *user;
} StopCheck;

// Fails through the arena. The process does not outlive the thread that starts it.
Process start_process(Arena *arena, WorkerSetup *setup);
void end_process(Process *process);

// The next reply. If the process dies, takes longer than `seconds`, or is told to stop, it is
// ended, and the reply is made up to say so. `activity` is "the compile".
Reply await_reply(Process *process, double seconds, StopCheck stop_check, const char *activity);

#endif
