#include "support/replay.h"

#include <stdio.h>
#include <stdlib.h>

static void upload(SchStream *stream, const Resident *residents, char **copies, int count) {
    for (int i = 0; i < count; i++)
        sch_copy_to_device(stream, copies[i], residents[i].memory, residents[i].bytes);
}

// NULL if it cannot be recorded. The first run, which recording needs, changes the buffers.
static SchGraph *record(SchStream *stream, SchCall *call) {
    if (sch_run(call) != SCH_OK || sch_graph_begin(stream) != SCH_OK)
        return NULL;
    sch_run(call);
    return sch_graph_end(stream);
}

bool run_as_graph(SchCall *call, const char *target, const Resident *residents, int count) {
    SchStream *stream = sch_stream_new_for(target, 0);
    char **copies = (char **)calloc((size_t)count + 1, sizeof *copies);
    if (!copies)
        abort();
    for (int i = 0; i < count; i++) {
        copies[i] = sch_device_allocate(stream, residents[i].bytes);
        SchBuffer moved = *residents[i].buffer;
        moved.data = copies[i] ? copies[i] + ((char *)moved.data - residents[i].memory) : NULL;
        moved.flags |= SCH_ON_DEVICE;
        sch_bind_buffer(call, residents[i].name, &moved);
    }
    upload(stream, residents, copies, count);
    sch_call_set_stream(call, stream);
    SchGraph *graph = record(stream, call);
    if (graph) {
        upload(stream, residents, copies, count);
        sch_graph_run(graph);
        for (int i = 0; i < count; i++)
            sch_copy_to_host(stream, residents[i].memory, copies[i], residents[i].bytes);
        if (sch_stream_error(stream)) {
            fprintf(stderr, "a graph failed where its run did not: %s\n", sch_stream_error(stream));
            abort();
        }
    }
    bool has_run = graph != NULL;
    sch_graph_free(graph);
    sch_call_set_stream(call, NULL);
    for (int i = 0; i < count; i++) {
        sch_bind_buffer(call, residents[i].name, residents[i].buffer);
        sch_device_free(stream, copies[i]);
    }
    free((void *)copies);
    sch_stream_free(stream);
    return has_run;
}
