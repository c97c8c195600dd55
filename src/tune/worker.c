// The process lasts from trial to trial, and keeps the expected outputs, the leader's code and its
// scratch memory. Starting afresh for each trial would cost about as much as the trial.

#include "tune/worker.h"

#include "base/error.h"

#include <math.h>

enum { WIDEST_BATCH = 4 };

// What the process has in a slot.
// A GPU's driver compiles a candidate's PTX in its first run, and may have the start's in a cache.
enum { DRIVER_COMPILE_SECONDS = 30 };

typedef struct Tenant {
    const Candidate *candidate; // or NULL
    Finding finding;            // of its compile, and then of its check
    bool is_checked;
} Tenant;

typedef struct Worker {
    Arena *arena;
    Assignment assignment;
    const Candidate *start;
    Patience patience;
    Process process;
    Tenant tenants[SLOT_COUNT];

    // Limits are multiples of what the starting schedule took, which itself has none.
    double start_compile_seconds, start_check_seconds;
    Tenant stuck; // the last to lose the process in a compile, and known to be the cause
} Worker;

static Finding finding_of(const Worker *worker, const Reply *reply) {
    bool has_message = reply->ending != ENDING_TIMED && reply->ending != ENDING_NONE;
    return (Finding){reply->ending,
                     has_message ? format(worker->arena, "%s", reply->message) : NULL,
                     reply->run_seconds};
}

// Starts a process if there is none.
static void make_ready(Worker *worker) {
    if (worker->process.id)
        return;
    memset(worker->tenants, 0, sizeof worker->tenants);
    worker->process = start_process(worker->arena, &worker->assignment);
}

// If it cannot be sent, the process has died, which the wait finds out.
static Finding ask(Worker *worker, const Request *request, double seconds, Reply *reply) {
    send_all(worker->process.socket, request, sizeof *request);
    *reply = await_reply(&worker->process, seconds, worker->patience, "a run");
    // It may have damaged the process's memory, or its use of the GPU.
    if (reply->ending == ENDING_WRONG || reply->ending == ENDING_CRASHED)
        end_process(&worker->process);
    return finding_of(worker, reply);
}

// Or -1. With NULL, finds an empty one.
static int find_slot(const Worker *worker, const Candidate *candidate) {
    for (int slot = !candidate; slot < SLOT_COUNT; slot++)
        if (worker->tenants[slot].candidate == candidate)
            return slot;
    return -1;
}

// Compiling

static void add_to_request(Worker *worker, Request *request, int slot, const Candidate *candidate) {
    worker->tenants[slot] = (Tenant){.candidate = candidate};
    int i = 0;
    while (i < request->count && request->slots[i] != slot)
        i++;
    request->count += i == request->count;
    request->slots[i] = slot;
    request->text_sizes[i] = candidate ? (int64_t)strlen(candidate->text) + 1 : 0;
}

static void add_if_missing(Worker *worker, Request *request, const Candidate *candidate) {
    if (find_slot(worker, candidate) < 0 && candidate != worker->stuck.candidate)
        add_to_request(worker, request, candidate == worker->start ? 0 : find_slot(worker, NULL),
                       candidate);
}

// Returns the finding that lost the process, if one did.
static Finding compile_request(Worker *worker, const Request *request) {
    int pending = 0;
    send_all(worker->process.socket, request, sizeof *request);
    for (int i = 0; i < request->count; i++) {
        const Candidate *candidate = worker->tenants[request->slots[i]].candidate;
        if (candidate)
            send_all(worker->process.socket, candidate->text, (size_t)request->text_sizes[i]);
        pending += candidate != NULL;
    }
    double limit =
        worker->start_compile_seconds ? 5 + 10 * worker->start_compile_seconds : INFINITY;
    for (double before = seconds_now(); pending > 0; pending--) {
        Reply reply = await_reply(&worker->process, limit, worker->patience, "the compile");
        Finding finding = finding_of(worker, &reply);
        if (!worker->process.id) {
            // If several were being compiled, each gets another chance alone.
            for (int i = 0; pending == 1 && finding.ending && i < request->count; i++) {
                const Tenant *tenant = &worker->tenants[request->slots[i]];
                if (tenant->candidate && tenant->candidate != worker->start &&
                    !tenant->finding.ending)
                    worker->stuck = (Tenant){tenant->candidate, finding, false};
            }
            return finding;
        }
        worker->tenants[reply.slot].finding = finding;
        if (reply.slot == 0)
            worker->start_compile_seconds = seconds_now() - before;
    }
    return (Finding){ENDING_TIMED, NULL, 0};
}

static void expect(void *self, Candidate *const *field, int count) {
    Worker *worker = self;
    make_ready(worker);
    Request request = {.task = TASK_COMPILE};
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        bool is_wanted = false;
        for (int i = 0; i < count; i++)
            is_wanted |= field[i] == worker->tenants[slot].candidate;
        if (!is_wanted && worker->tenants[slot].candidate)
            add_to_request(worker, &request, slot, NULL);
    }
    for (int i = 0; i < count; i++)
        add_if_missing(worker, &request, field[i]);
    compile_request(worker, &request);
}

// Checking and timing

static Finding check(void *self, const Candidate *candidate) {
    Worker *worker = self;
    if (candidate == worker->stuck.candidate)
        return worker->stuck.finding;
    bool is_start = candidate == worker->start;
    Finding finding = is_start ? (Finding){ENDING_TIMED, NULL, 0} : check(worker, worker->start);
    if (finding.ending != ENDING_TIMED)
        return finding;
    make_ready(worker);
    Request request = {.task = TASK_COMPILE};
    add_if_missing(worker, &request, candidate);
    finding = request.count ? compile_request(worker, &request) : finding;
    if (finding.ending != ENDING_TIMED)
        return finding;

    int slot = find_slot(worker, candidate);
    Tenant *tenant = &worker->tenants[slot];
    if (tenant->is_checked || tenant->finding.ending != ENDING_TIMED)
        return tenant->finding;
    // One that has been timed before is only slow because the machine is busy.
    double limit =
        is_start ? INFINITY : (2 + 6 * worker->start_check_seconds) * (candidate->ending ? 10 : 1);
    limit += worker->assignment.options.is_for_gpu ? DRIVER_COMPILE_SECONDS : 0;
    double before = seconds_now();
    Reply reply;
    request = (Request){.task = TASK_CHECK, .count = 1, .slots = {slot}};
    tenant->finding = ask(worker, &request, limit, &reply);
    tenant->is_checked = true;
    if (is_start)
        worker->start_check_seconds = seconds_now() - before;
    return tenant->finding;
}

static Finding race(void *self, RacePlan plan, Candidate *const *field, Placing *placings) {
    Worker *worker = self;
    Request request = {.task = TASK_RACE, .count = plan.entrants, .plan = plan};
    double round_seconds = 0;
    // The process may have been replaced since the first of them was checked.
    for (int i = 0; i < plan.entrants; i++) {
        Finding finding = check(worker, field[i]);
        if (finding.ending != ENDING_TIMED)
            return finding;
        request.slots[i] = find_slot(worker, field[i]);
        round_seconds += finding.run_seconds + 0.02 * worker->assignment.workloads.count;
    }
    Reply reply;
    Finding finding =
        ask(worker, &request, 3 + 2 * plan.seconds + 4 * plan.least_rounds * round_seconds, &reply);
    memcpy(placings, reply.placings, (size_t)plan.entrants * sizeof *placings);
    return finding;
}

static double now(void *self) {
    (void)self;
    return seconds_now();
}

static void release_worker(void *worker) {
    end_process(&((Worker *)worker)->process);
}

Track make_worker(Arena *arena, Assignment assignment, const Candidate *start, Patience patience) {
    Worker *worker = NEW(arena, Worker);
    *worker =
        (Worker){.arena = arena, .assignment = assignment, .start = start, .patience = patience};
    arena_defer(arena, release_worker, worker);
    int cpus = sch_default_threads();
    return (Track){worker, cpus < WIDEST_BATCH ? cpus : WIDEST_BATCH, now, expect, check, race};
}

const char *find_gpu_name(Track track) {
    Worker *worker = track.self;
    make_ready(worker);
    send_all(worker->process.socket, &(Request){.task = TASK_NAME_GPU}, sizeof(Request));
    Reply reply = await_reply(&worker->process, 60, (Patience){0}, "opening the GPU");
    if (reply.ending != ENDING_TIMED)
        fail(worker->arena, (Where){0}, "%s", reply.message);
    return format(worker->arena, "%s", reply.message);
}
