// Records a run's stores and loads, and writes the page of --trace that plays them back.

#ifndef CLI_TRACE_H
#define CLI_TRACE_H

#include <pthread.h>
#include <sched/sch.h>
#include <stdio.h>

enum { MAX_TRACED_EVENTS = 500000 };

// Zero is empty.
typedef struct Trace {
    const char *title;
    char *schedule_text;
    FILE *stream; // that writes to `events`
    char *events; // a line for each, which trace_page.js reads
    size_t size;
    pthread_mutex_t lock;
    int event_count, thread_count;
    _Atomic bool is_cut_short;
} Trace;

// Traces every Func that has memory, unless the schedule traces some itself.
void choose_traced_funcs(SchSchedule *schedule);

// These return false after reporting an error. A program records one trace.
bool start_trace(Trace *trace, SchCall *call, SchSchedule *schedule, const char *title);
bool finish_trace(Trace *trace);

// For OutputFile.write, with a finished Trace.
bool write_trace_page(FILE *file, const void *contents);
void free_trace(Trace *trace);

#endif
