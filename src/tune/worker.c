// The process lasts from trial to trial, and keeps the expected outputs, the leader's code and its
// scratch memory. Starting afresh for each trial would cost about as much as the trial.

#include "tune/worker.h"

#include "base/error.h"

#include <math.h>

enum { WIDEST_BATCH = 4 };

// A GPU's driver compiles a candidate's code in its first run, and may have the start's in a cache.
enum { DRIVER_COMPILE_SECONDS = 30 };

// What the process has in a slot.
typedef struct SlotState {
    const Candidate *candidate; // or NULL
    TrialResult result;         // of its compile, and then of its check
    bool is_checked;
} SlotState;

typedef struct Worker {
    Arena *arena;
    WorkerSetup setup;
    const Candidate *start;
    StopCheck stop_check;
    Process process;
    SlotState slots[SLOT_COUNT];

    // Limits are multiples of what the starting schedule took, which itself has none.
    double start_compile_seconds, start_check_seconds;
    SlotState stuck; // the last to lose the process in a compile, and known to be the cause
} Worker;

static TrialResult result_of(const Worker *worker, const Reply *reply) {
    bool has_message = reply->status != TRIAL_TIMED && reply->status != TRIAL_NONE;
    return (TrialResult){reply->status,
                         has_message ? format(worker->arena, "%s", reply->message) : NULL,
                         reply->run_seconds};
}

// Starts a process if there is none.
static void make_ready(Worker *worker) {
    if (worker->process.id)
        return;
    memset(worker->slots, 0, sizeof worker->slots);
    worker->process = start_process(worker->arena, &worker->setup);
}

// If it cannot be sent, the process has died, which the wait finds out.
static TrialResult ask(Worker *worker, const Request *request, double seconds, Reply *reply) {
    send_all(worker->process.socket, request, sizeof *request);
    *reply = await_reply(&worker->process, seconds, worker->stop_check, "a run");
    // It may have damaged the process's memory, or its use of the GPU.
    if (reply->status == TRIAL_WRONG || reply->status == TRIAL_CRASHED)
        end_process(&worker->process);
    return result_of(worker, reply);
}

// Or -1. With NULL, finds an empty one.
static int find_slot(const Worker *worker, const Candidate *candidate) {
    for (int slot = !candidate; slot < SLOT_COUNT; slot++)
        if (worker->slots[slot].candidate == candidate)
            return slot;
    return -1;
}

// Compiling

static void add_to_request(Worker *worker, Request *request, int slot, const Candidate *candidate) {
    worker->slots[slot] = (SlotState){.candidate = candidate};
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

// Returns the result that lost the process, if one did.
static TrialResult compile_request(Worker *worker, const Request *request) {
    int pending = 0;
    send_all(worker->process.socket, request, sizeof *request);
    for (int i = 0; i < request->count; i++) {
        const Candidate *candidate = worker->slots[request->slots[i]].candidate;
        if (candidate)
            send_all(worker->process.socket, candidate->text, (size_t)request->text_sizes[i]);
        pending += candidate != NULL;
    }
    double limit =
        worker->start_compile_seconds ? 5 + 10 * worker->start_compile_seconds : INFINITY;
    for (double before = seconds_now(); pending > 0; pending--) {
        Reply reply = await_reply(&worker->process, limit, worker->stop_check, "the compile");
        TrialResult result = result_of(worker, &reply);
        if (!worker->process.id) {
            // If several were being compiled, each gets another chance alone.
            for (int i = 0; pending == 1 && result.status && i < request->count; i++) {
                const SlotState *state = &worker->slots[request->slots[i]];
                if (state->candidate && state->candidate != worker->start && !state->result.status)
                    worker->stuck = (SlotState){state->candidate, result, false};
            }
            return result;
        }
        worker->slots[reply.slot].result = result;
        if (reply.slot == 0)
            worker->start_compile_seconds = seconds_now() - before;
    }
    return (TrialResult){TRIAL_TIMED, NULL, 0};
}

static void expect(void *self, Candidate *const *entrants, int count) {
    Worker *worker = self;
    make_ready(worker);
    Request request = {.task = TASK_COMPILE};
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        bool is_wanted = false;
        for (int i = 0; i < count; i++)
            is_wanted |= entrants[i] == worker->slots[slot].candidate;
        if (!is_wanted && worker->slots[slot].candidate)
            add_to_request(worker, &request, slot, NULL);
    }
    for (int i = 0; i < count; i++)
        add_if_missing(worker, &request, entrants[i]);
    compile_request(worker, &request);
}

// Checking and timing

static TrialResult check(void *self, const Candidate *candidate) {
    Worker *worker = self;
    if (candidate == worker->stuck.candidate)
        return worker->stuck.result;
    bool is_start = candidate == worker->start;
    TrialResult result =
        is_start ? (TrialResult){TRIAL_TIMED, NULL, 0} : check(worker, worker->start);
    if (result.status != TRIAL_TIMED)
        return result;
    make_ready(worker);
    Request request = {.task = TASK_COMPILE};
    add_if_missing(worker, &request, candidate);
    result = request.count ? compile_request(worker, &request) : result;
    if (result.status != TRIAL_TIMED)
        return result;

    int slot = find_slot(worker, candidate);
    SlotState *state = &worker->slots[slot];
    if (state->is_checked || state->result.status != TRIAL_TIMED)
        return state->result;
    // One that has been timed before is only slow because the machine is busy.
    double limit =
        is_start ? INFINITY : (2 + 6 * worker->start_check_seconds) * (candidate->status ? 10 : 1);
    limit += worker->setup.options.is_for_gpu ? DRIVER_COMPILE_SECONDS : 0;
    double before = seconds_now();
    Reply reply;
    request = (Request){.task = TASK_CHECK, .count = 1, .slots = {slot}};
    state->result = ask(worker, &request, limit, &reply);
    state->is_checked = true;
    if (is_start)
        worker->start_check_seconds = seconds_now() - before;
    return state->result;
}

// Fills in the request's slots, and sends it. It is to take the plan's rounds and seconds.
static TrialResult run_entrants(Worker *worker, Request request, Candidate *const *entrants,
                                Reply *reply) {
    double round_seconds = 0;
    // The process may have been replaced since the first of them was checked.
    for (int i = 0; i < request.count; i++) {
        TrialResult result = check(worker, entrants[i]);
        if (result.status != TRIAL_TIMED)
            return result;
        request.slots[i] = find_slot(worker, entrants[i]);
        round_seconds += result.run_seconds + 0.02 * worker->setup.workloads.count;
    }
    RacePlan plan = request.plan;
    return ask(worker, &request, 3 + 2 * plan.seconds + 4 * plan.least_rounds * round_seconds,
               reply);
}

static TrialResult race(void *self, RacePlan plan, Candidate *const *entrants, Timing *timings) {
    Reply reply = {0};
    TrialResult result = run_entrants(
        self, (Request){.task = TASK_RACE, .count = plan.entrants, .plan = plan}, entrants, &reply);
    memcpy(timings, reply.timings, (size_t)plan.entrants * sizeof *timings);
    return result;
}

static TrialResult time_units(void *self, double seconds, Candidate *const *entrants,
                              UnitTimes *times) {
    Worker *worker = self;
    Request request = {
        .task = TASK_TIME_UNITS, .count = 2, .plan = {.least_rounds = 2, .seconds = seconds}};
    TrialResult result = run_entrants(worker, request, entrants, &(Reply){0});
    Channel channel = {worker->process.socket, worker->arena, false};
    if (result.status != TRIAL_TIMED ||
        (transfer_unit_times(&channel, &times[0]) && transfer_unit_times(&channel, &times[1])))
        return result;
    end_process(&worker->process);
    return (TrialResult){TRIAL_CRASHED, "the process ended before it had sent its times", 0};
}

static double now(void *self) {
    (void)self;
    return seconds_now();
}

static void release_worker(void *worker) {
    end_process(&((Worker *)worker)->process);
}

TrialRunner make_worker(Arena *arena, WorkerSetup setup, const Candidate *start,
                        StopCheck stop_check) {
    Worker *worker = NEW(arena, Worker);
    *worker = (Worker){.arena = arena, .setup = setup, .start = start, .stop_check = stop_check};
    arena_defer(arena, release_worker, worker);
    int cpus = sch_default_threads();
    return (TrialRunner){
        worker, cpus < WIDEST_BATCH ? cpus : WIDEST_BATCH, now, expect, check, race, time_units};
}

const char *find_gpu_name(TrialRunner runner) {
    Worker *worker = runner.self;
    make_ready(worker);
    send_all(worker->process.socket, &(Request){.task = TASK_NAME_GPU}, sizeof(Request));
    Reply reply = await_reply(&worker->process, 60, (StopCheck){0}, "opening the GPU");
    if (reply.status != TRIAL_TIMED)
        fail(worker->arena, (Where){0}, "%s", reply.message);
    return format(worker->arena, "%s", reply.message);
}
