// The program in which the tuner's candidates are compiled, checked and timed. libsched starts it,
// and it answers requests until its socket closes.

#include "base/error.h"
#include "compile/cache_key.h"
#include "compile/compile.h"
#include "tune/protocol.h"
#include "unit_clock.h"

#include <math.h>
#include <pthread.h>
#include <sched/text.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

// A sample is the best of the batches that fit in its time, and a batch is enough runs that reading
// the clock does not count. The first batch also brings a short run's memory back into the caches.
static const double shortest_batch = 5e-5, shortest_sample = 3e-3, longest_repeated_run = 8e-3;
static const double longest_turn = 0.03;

typedef struct Slot {
    struct Server *server;
    char *text;
    SchKernel *kernel;
    TrialCall *trials; // for each shape
} Slot;

typedef struct Server {
    WorkerSetup setup;
    SchSchedule *empty_schedule;
    pthread_mutex_t sending;
    Arena arena;
    LIST(TrialBuffers *) shapes;
    Slot slots[SLOT_COUNT];
    Request request;
    Reply reply;
} Server;

static void set_status(Reply *reply, TrialStatus status, const char *message) {
    reply->status = status;
    snprintf(reply->message, sizeof reply->message, "%s", message);
}

static void send_reply(Server *server, const Reply *reply) {
    pthread_mutex_lock(&server->sending);
    send_all(WORKER_SOCKET, reply, sizeof *reply);
    pthread_mutex_unlock(&server->sending);
}

static void name_gpu(Server *server) {
    SchStream *stream = sch_stream_new_for(server->setup.options.target, 0);
    const char *error = sch_stream_error(stream);
    set_status(&server->reply, error ? TRIAL_CRASHED : TRIAL_TIMED,
               error ? error : sch_stream_device_name(stream));
    sch_stream_free(stream);
}

// Compiling

static void *compile_slot(void *closure) {
    Slot *slot = closure;
    SchSchedule *schedule = parse_candidate(slot->server->empty_schedule, slot->text);
    const WorkerSetup *setup = &slot->server->setup;
    slot->kernel = compile_with_observer(schedule, &setup->compile_options,
                                         setup->observes_units ? note_unit : NULL);
    Reply reply = {.status = TRIAL_TIMED, .slot = (int)(slot - slot->server->slots)};
    if (!slot->kernel)
        set_status(&reply, TRIAL_REFUSED, sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    send_reply(slot->server, &reply);
    return NULL;
}

static void refill_slot(Server *server, Slot *slot, size_t text_size) {
    for (int i = 0; slot->trials && i < server->shapes.count; i++)
        free_trial(&slot->trials[i]);
    sch_kernel_free(slot->kernel);
    free(slot->text);
    slot->server = server;
    slot->kernel = NULL;
    slot->text = text_size ? malloc(text_size) : NULL;
    if (text_size && !(slot->text && receive_all(WORKER_SOCKET, slot->text, text_size)))
        _exit(EXIT_FAILURE);
}

static void compile_slots(Server *server) {
    const Request *request = &server->request;
    pthread_t threads[SLOT_COUNT];
    int thread_count = 0;
    for (int i = 0; i < request->count; i++)
        refill_slot(server, &server->slots[request->slots[i]], (size_t)request->text_sizes[i]);
    for (int i = 0; i < request->count; i++) {
        Slot *slot = &server->slots[request->slots[i]];
        if (slot->text && pthread_create(&threads[thread_count], NULL, compile_slot, slot) == 0)
            thread_count++;
        else if (slot->text)
            compile_slot(slot);
    }
    while (thread_count > 0)
        pthread_join(threads[--thread_count], NULL);
}

// Running

static bool succeeded(Server *server, const TrialCall *trial, SchStatus status) {
    if (status != SCH_OK)
        set_status(&server->reply, status == SCH_REFUSED ? TRIAL_REFUSED : TRIAL_CRASHED,
                   sch_call_error(trial->call));
    return status == SCH_OK;
}

// Returns false with the arena's error set.
static bool make_room(Server *server, Slot *slot) {
    const WorkerSetup *setup = &server->setup;
    Arena *arena = &server->arena;
    ENTER(arena, false);
    for (int i = server->shapes.count; i < setup->workloads.count; i++)
        APPEND(arena, &server->shapes,
               make_trial_buffers(arena, &setup->workloads.items[i], setup->options));
    if (!slot->trials)
        slot->trials = NEW_ARRAY(arena, TrialCall, server->shapes.count);
    arena->escape = NULL;
    return true;
}

static void check_slot(Server *server, Slot *slot) {
    Reply *reply = &server->reply;
    if (!make_room(server, slot)) {
        set_status(reply, TRIAL_CRASHED, server->arena.error);
        return;
    }
    for (int i = 0; i < server->shapes.count; i++) {
        TrialBuffers *buffers = server->shapes.items[i];
        TrialCall *trial = &slot->trials[i];
        if (!succeeded(server, trial, bind_trial(buffers, slot->kernel, trial)))
            return;
        double start = seconds_now();
        if (!succeeded(server, trial, sch_run(trial->call)))
            return;
        double seconds = seconds_now() - start;
        if (!check_outputs(buffers, reply->message, sizeof reply->message)) {
            reply->status = TRIAL_WRONG;
            return;
        }
        move_to_device(buffers, trial);
        if (server->setup.options.is_for_gpu) { // on its first run, the driver compiled its code
            start = seconds_now();
            if (!succeeded(server, trial, run_for_timing(buffers, trial)))
                return;
            seconds = seconds_now() - start;
        }
        reply->run_seconds += seconds;
    }
}

// The seconds of one run, or -1.
static double sample_trial(Server *server, TrialBuffers *buffers, const TrialCall *trial) {
    double start = seconds_now(), best = INFINITY, now = start;
    for (int batches = 0;
         now - start < shortest_sample || (batches < 2 && best < longest_repeated_run); batches++) {
        double batch_start = now;
        int runs = 0;
        for (int step = 1; now - batch_start < shortest_batch; step = runs) {
            for (int i = 0; i < step; i++)
                if (!succeeded(server, trial, run_for_timing(buffers, trial)))
                    return -1;
            runs += step;
            now = seconds_now();
        }
        best = fmin(best, (now - batch_start) / runs);
    }
    return best;
}

// The geometric mean over the shapes, so that a small one counts as much as a large one.
static double sample_entrant(void *closure, int entrant) {
    Server *server = closure;
    const Slot *slot = &server->slots[server->request.slots[entrant]];
    double mean = 1;
    for (int i = 0; i < server->shapes.count; i++) {
        double seconds = sample_trial(server, server->shapes.items[i], &slot->trials[i]);
        if (seconds < 0)
            return -1;
        mean *= pow(seconds, 1.0 / server->shapes.count);
    }
    return mean;
}

// Timing units

// A turn is several short runs, of which the first brings their memory back into the caches.
static bool time_turn(Server *server, Arena *arena, int shape, int entrant, UnitTimes *times) {
    const TrialCall *trial = &server->slots[server->request.slots[entrant]].trials[shape];
    for (double start = seconds_now(); seconds_now() - start < longest_turn;) {
        begin_timing_units(arena, times);
        SchStatus status = run_for_timing(server->shapes.items[shape], trial);
        end_timing_units();
        if (!succeeded(server, trial, status))
            return false;
    }
    return true;
}

// Appends each entrant's times for one shape, as parts of the first one's whole time.
static bool time_shape(Server *server, Arena *arena, int shape, UnitTimes *all) {
    RacePlan plan = server->request.plan;
    UnitTimes times[2] = {0};
    double end = seconds_now() + plan.seconds / server->shapes.count, whole = 0;
    for (int turn = 0; turn < 2 * plan.least_rounds || turn % 2 || seconds_now() < end; turn++)
        if (!time_turn(server, arena, shape, turn % 2, &times[turn % 2]))
            return false;
    for (int i = 0; i < times[0].count; i++)
        whole += times[0].items[i].seconds;
    for (int entrant = 0; entrant < 2; entrant++)
        for (int i = 0; i < times[entrant].count; i++)
            APPEND(
                arena, &all[entrant],
                (UnitTime){times[entrant].items[i].func, times[entrant].items[i].seconds / whole});
    return true;
}

// Returns false if there was no memory to reply with.
static bool time_units(Server *server, Arena *arena) {
    ENTER(arena, false);
    UnitTimes times[2] = {0};
    bool ok = true;
    for (int shape = 0; ok && shape < server->shapes.count; shape++)
        ok = time_shape(server, arena, shape, times);
    send_reply(server, &server->reply);
    for (int entrant = 0; ok && entrant < 2; entrant++)
        transfer_unit_times(&(Channel){.socket = WORKER_SOCKET}, &times[entrant]);
    arena_free(arena);
    return true;
}

static double read_clock(void *closure) {
    (void)closure;
    return seconds_now();
}

static void receive_setup(void *closure) {
    Server *server = closure;
    if (!transfer_setup(&(Channel){WORKER_SOCKET, &server->arena, false}, &server->setup))
        _exit(EXIT_FAILURE);
    const char *text = server->setup.algorithm;
    server->empty_schedule =
        sch_schedule_new(sch_parse_algorithm(sch_context_new(), "algorithm", text, strlen(text)));
    if (sch_schedule_error(server->empty_schedule))
        arena_abandon(&server->arena, sch_schedule_error(server->empty_schedule));
}

// A crash is an ordinary result here, so it should be quick and leave no core file.
static void isolate(pid_t tuner) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != tuner)
        _exit(EXIT_FAILURE);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

int main(int argc, char **argv) {
    if (argc != 3 || strcmp(argv[1], build_identity) != 0) {
        fputs("This program is for libsched's tuner, of the same build. Use `schedc tune`.\n",
              stderr);
        return EXIT_FAILURE;
    }
    isolate((pid_t)strtol(argv[2], NULL, 10));
    Server server = {.sending = PTHREAD_MUTEX_INITIALIZER, .reply.status = TRIAL_TIMED};
    if (!attempt(&server.arena, receive_setup, &server))
        set_status(&server.reply, TRIAL_CRASHED, server.arena.error);
    send_reply(&server, &server.reply);
    const Request *request = &server.request;
    while (receive_all(WORKER_SOCKET, &server.request, sizeof server.request)) {
        server.reply = (Reply){.status = TRIAL_TIMED};
        switch (request->task) {
        case TASK_NAME_GPU:
            name_gpu(&server);
            break;
        case TASK_COMPILE:
            compile_slots(&server);
            continue;
        case TASK_TIME_UNITS:
            if (!time_units(&server, &(Arena){0}))
                _exit(EXIT_FAILURE);
            continue;
        case TASK_CHECK:
            check_slot(&server, &server.slots[request->slots[0]]);
            break;
        case TASK_RACE:
            run_race(request->plan, (Stopwatch){&server, sample_entrant, read_clock},
                     server.reply.timings);
            break;
        }
        send_reply(&server, &server.reply);
    }
    _exit(EXIT_SUCCESS);
}
