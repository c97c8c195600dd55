#include "tune/serve.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

// A sample is the best of the batches that fit in its time, and a batch is enough runs that reading
// the clock does not count. The first batch also brings a short run's memory back into the caches.
static const double shortest_batch = 5e-5, shortest_sample = 3e-3, longest_repeated_run = 8e-3;

typedef struct Slot {
    struct Server *server;
    char *text;
    SchKernel *kernel;
    Mount *mounts; // for each rig
} Slot;

typedef struct Server {
    const Assignment *assignment;
    int socket;
    pthread_mutex_t sending;
    Arena arena;
    LIST(Rig *) rigs;
    Slot slots[SLOT_COUNT];
    Request request;
    Reply reply;
} Server;

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

bool send_all(int socket, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool receive_all(int socket, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = recv(socket, (char *)bytes + done, size - done, 0);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static void set_ending(Reply *reply, Ending ending, const char *message) {
    reply->ending = ending;
    snprintf(reply->message, sizeof reply->message, "%s", message);
}

static void send_reply(Server *server, const Reply *reply) {
    pthread_mutex_lock(&server->sending);
    send_all(server->socket, reply, sizeof *reply);
    pthread_mutex_unlock(&server->sending);
}

static void name_gpu(Server *server) {
    SchStream *stream = sch_stream_new(0);
    const char *error = sch_stream_error(stream);
    set_ending(&server->reply, error ? ENDING_CRASHED : ENDING_TIMED,
               error ? error : sch_stream_device_name(stream));
    sch_stream_free(stream);
}

// Compiling

static void *compile_slot(void *closure) {
    Slot *slot = closure;
    const Space *space = slot->server->assignment->space;
    SchSchedule *schedule = parse_candidate(space, slot->text);
    slot->kernel = sch_compile(schedule, &space->options);
    Reply reply = {.ending = ENDING_TIMED, .slot = (int)(slot - slot->server->slots)};
    if (!slot->kernel)
        set_ending(&reply, ENDING_REFUSED, sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    send_reply(slot->server, &reply);
    return NULL;
}

static void refill_slot(Server *server, Slot *slot, size_t text_size) {
    for (int i = 0; slot->mounts && i < server->rigs.count; i++)
        unmount(&slot->mounts[i]);
    sch_kernel_free(slot->kernel);
    free(slot->text);
    slot->server = server;
    slot->kernel = NULL;
    slot->text = text_size ? malloc(text_size) : NULL;
    if (text_size && !(slot->text && receive_all(server->socket, slot->text, text_size)))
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

static bool succeeded(Server *server, const Mount *mount, SchStatus status) {
    if (status != SCH_OK)
        set_ending(&server->reply, status == SCH_REFUSED ? ENDING_REFUSED : ENDING_CRASHED,
                   sch_call_error(mount->call));
    return status == SCH_OK;
}

// Returns false when out of memory.
static bool make_room(Server *server, Slot *slot) {
    const Assignment *assignment = server->assignment;
    Arena *arena = &server->arena;
    ENTER(arena, false);
    for (int i = server->rigs.count; i < assignment->workloads.count; i++)
        APPEND(arena, &server->rigs,
               make_rig(arena, &assignment->workloads.items[i], assignment->options));
    if (!slot->mounts)
        slot->mounts = NEW_ARRAY(arena, Mount, server->rigs.count);
    arena->escape = NULL;
    return true;
}

static void check_slot(Server *server, Slot *slot) {
    Reply *reply = &server->reply;
    if (!make_room(server, slot)) {
        set_ending(reply, ENDING_CRASHED, out_of_memory);
        return;
    }
    for (int i = 0; i < server->rigs.count; i++) {
        Rig *rig = server->rigs.items[i];
        Mount *mount = &slot->mounts[i];
        if (!succeeded(server, mount, mount_kernel(rig, slot->kernel, mount)))
            return;
        double start = seconds_now();
        if (!succeeded(server, mount, sch_run(mount->call)))
            return;
        double seconds = seconds_now() - start;
        if (!check_outputs(rig, reply->message, sizeof reply->message)) {
            reply->ending = ENDING_WRONG;
            return;
        }
        move_to_device(rig, mount);
        if (server->assignment->options
                .is_for_gpu) { // on its first run, the driver compiled the PTX
            start = seconds_now();
            if (!succeeded(server, mount, run_for_timing(rig, mount)))
                return;
            seconds = seconds_now() - start;
        }
        reply->run_seconds += seconds;
    }
}

// The seconds of one run, or -1.
static double sample_mount(Server *server, Rig *rig, const Mount *mount) {
    double start = seconds_now(), best = INFINITY, now = start;
    for (int batches = 0;
         now - start < shortest_sample || (batches < 2 && best < longest_repeated_run); batches++) {
        double batch_start = now;
        int runs = 0;
        for (int step = 1; now - batch_start < shortest_batch; step = runs) {
            for (int i = 0; i < step; i++)
                if (!succeeded(server, mount, run_for_timing(rig, mount)))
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
    for (int i = 0; i < server->rigs.count; i++) {
        double seconds = sample_mount(server, server->rigs.items[i], &slot->mounts[i]);
        if (seconds < 0)
            return -1;
        mean *= pow(seconds, 1.0 / server->rigs.count);
    }
    return mean;
}

static double read_clock(void *closure) {
    (void)closure;
    return seconds_now();
}

void serve(const Assignment *assignment, int socket) {
    Server server = {
        .assignment = assignment, .socket = socket, .sending = PTHREAD_MUTEX_INITIALIZER};
    const Request *request = &server.request;
    while (receive_all(socket, &server.request, sizeof server.request)) {
        server.reply = (Reply){.ending = ENDING_TIMED};
        switch (request->task) {
        case TASK_NAME_GPU:
            name_gpu(&server);
            break;
        case TASK_COMPILE:
            compile_slots(&server);
            continue;
        case TASK_CHECK:
            check_slot(&server, &server.slots[request->slots[0]]);
            break;
        case TASK_RACE:
            run_race(request->plan, (Stopwatch){&server, sample_entrant, read_clock},
                     server.reply.placings);
            break;
        }
        send_reply(&server, &server.reply);
    }
    _exit(EXIT_SUCCESS);
}
