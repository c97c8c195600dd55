// What passes between the tuner and its worker program, over a socket: first a WorkerSetup, and
// then requests. Each gets a reply. Both ends come from one build, so structs go as they are.

#ifndef TUNE_PROTOCOL_H
#define TUNE_PROTOCOL_H

#include "tune/candidate.h"
#include "tune/race.h"
#include "tune/trial_buffers.h"
#include "tune/trial_runner.h"

// A slot holds one compiled candidate. The first is always the starting schedule's.
enum { SLOT_COUNT = MOST_ENTRANTS + 1 };

typedef enum Task {
    TASK_NAME_GPU, // in the reply's message
    // Replaces what each slot holds. Their texts follow the request; a slot without one is left
    // empty. Each text gets a reply of its own, as soon as it is compiled.
    TASK_COMPILE,
    TASK_CHECK, // of one slot; the first to be checked gives the expected outputs
    TASK_RACE,
    TASK_TIME_UNITS, // of two slots, for the plan's seconds; their UnitTimes follow a success
} Task;

typedef struct Request {
    Task task;
    int count;
    int slots[SLOT_COUNT];
    int64_t text_sizes[SLOT_COUNT]; // each with its final 0, or 0 for no text
    RacePlan plan;
} Request;

typedef struct Reply {
    TrialStatus status; // TRIAL_TIMED for success
    int slot;           // of a compile
    double run_seconds;
    Timing timings[MOST_ENTRANTS];
    char message[1024];
} Reply;

// The worker's arguments are the build's identity and the tuner's process id.
enum { WORKER_SOCKET = 3 };

typedef struct WorkerSetup {
    const char *algorithm; // as text
    SchOptions compile_options;
    WorkloadList workloads;
    TrialOptions options;
    bool observes_units;
} WorkerSetup;

typedef struct Channel {
    int socket;
    Arena *arena; // for what is received; NULL at the end that sends
    bool is_broken;
} Channel;

// Sends it, or receives it, with all that it points to. Returns false if the other end has gone.
bool transfer_setup(Channel *channel, WorkerSetup *setup);
bool transfer_unit_times(Channel *channel, UnitTimes *times);

// Returns false if the other end has gone. It raises no SIGPIPE.
bool send_all(int socket, const void *bytes, size_t size);
bool receive_all(int socket, void *bytes, size_t size);

// By the monotonic clock.
double seconds_now(void);

#endif
