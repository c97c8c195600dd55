#include "tune/protocol.h"

#include "runtime/buffer.h"

#include <errno.h>
#include <sys/socket.h>
#include <time.h>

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

static void transfer(Channel *channel, void *bytes, size_t size) {
    if (!channel->is_broken)
        channel->is_broken = channel->arena ? !receive_all(channel->socket, bytes, size)
                                            : !send_all(channel->socket, bytes, size);
}

// Returns where the bytes are at this end. A receiver whose sender has gone cannot go on.
static void *transfer_array(Channel *channel, const void *items, size_t size) {
    void *here = channel->arena ? arena_allocate(channel->arena, size + 1, 1) : (void *)items;
    transfer(channel, here, size);
    if (channel->arena && channel->is_broken)
        arena_abandon(channel->arena, "the tuner has gone");
    return here;
}

static const char *transfer_string(Channel *channel, const char *text) {
    size_t size = channel->arena ? 0 : strlen(text) + 1;
    transfer(channel, &size, sizeof size);
    return transfer_array(channel, text, size);
}

static const SchSetting *transfer_settings(Channel *channel, const SchSetting *items, int count) {
    SchSetting *settings = transfer_array(channel, items, (size_t)count * sizeof *items);
    for (int i = 0; i < count; i++) {
        const char *name = transfer_string(channel, settings[i].name);
        if (channel->arena) // the sender's may be the caller's own constants
            settings[i].name = name;
    }
    return settings;
}

static void transfer_data(Channel *channel, Array *array) {
    ByteSpan span = {0};
    buffer_span(&array->buffer, &span);
    if (array->role == SCH_ROLE_OUTPUT || !array->buffer.data)
        return;
    size_t size = (size_t)(span.end - span.begin);
    char *lowest = (char *)array->buffer.data + span.begin;
    if (channel->arena)
        lowest = allocate_like(channel->arena, lowest, size);
    transfer(channel, lowest, size);
    array->buffer.data = lowest - span.begin;
}

static void transfer_workload(Channel *channel, Workload *workload) {
    workload->params.items =
        (SchSetting *)transfer_settings(channel, workload->params.items, workload->params.count);
    Array *arrays = workload->arrays.items = transfer_array(
        channel, workload->arrays.items, (size_t)workload->arrays.count * sizeof(Array));
    for (int i = 0; i < workload->arrays.count; i++) {
        arrays[i].name = transfer_string(channel, arrays[i].name);
        transfer_data(channel, &arrays[i]);
    }
    LibraryFunction *functions = workload->functions.items = transfer_array(
        channel, workload->functions.items, (size_t)workload->functions.count * sizeof *functions);
    for (int i = 0; i < workload->functions.count; i++) {
        functions[i].name = transfer_string(channel, functions[i].name);
        functions[i].library = transfer_string(channel, functions[i].library);
    }
}

bool transfer_setup(Channel *channel, WorkerSetup *setup) {
    transfer(channel, setup, sizeof *setup);
    setup->algorithm = transfer_string(channel, setup->algorithm);
    SchOptions *options = &setup->compile_options;
    options->target = transfer_string(channel, options->target);
    options->settings = transfer_settings(channel, options->settings, options->setting_count);
    WorkloadList *workloads = &setup->workloads;
    workloads->items =
        transfer_array(channel, workloads->items, (size_t)workloads->count * sizeof(Workload));
    for (int i = 0; i < workloads->count; i++)
        transfer_workload(channel, &workloads->items[i]);
    return !channel->is_broken;
}

// The tuner outlives its worker, so it only stops reading if that has gone.
bool transfer_unit_times(Channel *channel, UnitTimes *times) {
    int count = times->count;
    transfer(channel, &count, sizeof count);
    for (int i = 0; i < count && !channel->is_broken; i++) {
        if (channel->arena)
            APPEND(channel->arena, times, (UnitTime){"", 0});
        UnitTime *time = &times->items[i];
        size_t length = strlen(time->func);
        transfer(channel, &length, sizeof length);
        if (channel->arena && !channel->is_broken)
            time->func = NEW_ARRAY(channel->arena, char, length + 1);
        transfer(channel, (char *)time->func, length);
        transfer(channel, &time->seconds, sizeof time->seconds);
    }
    return !channel->is_broken;
}
