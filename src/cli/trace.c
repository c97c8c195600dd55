#include "trace.h"

#include "report.h"
#include "trace_texts.h"

#include <inttypes.h>
#include <sched/inspect.h>
#include <stdlib.h>
#include <time.h>

// A small run would be over before a second thread woke up, so its first events are slowed down.
enum { SLOWED_EVENTS = 4000 };
static const struct timespec slow_pause = {.tv_nsec = 10000};

void choose_traced_funcs(SchSchedule *schedule) {
    char *text = sch_print_schedule(schedule);
    if (text && !strstr(text, ".trace()"))
        sch_trace_all(schedule);
    sch_text_free(text);
}

// Recording

static void print_value(FILE *file, const SchEvent *event) {
    SchOperand value = event->value;
    if (value.kind == SCH_OPERAND_FLOAT)
        fprintf(file, "%.*g", event->type == SCH_F64 ? 17 : 9, value.as.float_value);
    else if (event->type == SCH_BOOL)
        fputs(value.as.uint_value ? "true" : "false", file);
    else if (value.kind == SCH_OPERAND_INT)
        fprintf(file, "%" PRId64, value.as.int_value);
    else
        fprintf(file, "%" PRIu64, value.as.uint_value);
}

static void print_point(FILE *file, const SchEvent *event, const char *separator) {
    for (int d = 0; d < event->rank; d++)
        fprintf(file, "%s%" PRId64, d ? separator : "", event->coordinates[d]);
}

// A tracer also gets what `print` reports, which goes where it would without one.
static void pass_on_print(const SchEvent *event) {
    fprintf(stderr, "%s(", event->func);
    print_point(stderr, event, ", ");
    fprintf(stderr, "): %s = ", event->text);
    print_value(stderr, event);
    fputc('\n', stderr);
}

// "0 S 2 f 0 1.5 3,18": thread, Store or Load, lane, Func, member, value and point.
static void add_line(Trace *trace, const SchEvent *event) {
    static _Thread_local int thread = -1;
    if (thread < 0)
        thread = trace->thread_count++;
    fprintf(trace->stream, "%d %c %d %s %d ", thread, event->kind == SCH_EVENT_STORE ? 'S' : 'L',
            event->lane, event->func, event->member);
    print_value(trace->stream, event);
    fputc(' ', trace->stream);
    print_point(trace->stream, event, ",");
    fputc('\n', trace->stream);
    trace->event_count++;
}

static void record(void *user, const SchEvent *event) {
    Trace *trace = user;
    if (event->kind != SCH_EVENT_PRINT && trace->is_cut_short)
        return;
    pthread_mutex_lock(&trace->lock);
    if (event->kind == SCH_EVENT_PRINT)
        pass_on_print(event);
    else if (trace->event_count < MAX_TRACED_EVENTS)
        add_line(trace, event);
    else
        trace->is_cut_short = true;
    bool pauses =
        event->kind != SCH_EVENT_PRINT && event->lane == 0 && trace->event_count < SLOWED_EVENTS;
    pthread_mutex_unlock(&trace->lock);
    if (pauses)
        nanosleep(&slow_pause, NULL);
}

bool start_trace(Trace *trace, SchCall *call, SchSchedule *schedule, const char *title) {
    *trace = (Trace){.title = title,
                     .schedule_text = sch_print_schedule(schedule),
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    trace->stream = open_memstream(&trace->events, &trace->size);
    sch_call_set_tracer(call, record, trace);
    return (trace->schedule_text && trace->stream) || REPORT("out of memory");
}

bool finish_trace(Trace *trace) {
    if (fflush(trace->stream) != 0 || ferror(trace->stream))
        return REPORT("out of memory");
    if (trace->is_cut_short)
        print_error("warning: the page has only the first %d stores and loads\n"
                    "  help: use smaller buffers, or trace() only some Funcs",
                    MAX_TRACED_EVENTS);
    return true;
}

void free_trace(Trace *trace) {
    if (trace->stream)
        fclose(trace->stream);
    free(trace->events);
    sch_text_free(trace->schedule_text);
}

// The page

static void write_element(FILE *file, const char *start, const char *text, const char *end) {
    fputs(start, file);
    for (; *text; text++) {
        if (strchr("<>&", *text))
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text, file);
    }
    fputs(end, file);
}

bool write_trace_page(FILE *file, const void *contents) {
    const Trace *trace = contents;
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n", file);
    write_element(file, "<title>", trace->title, "</title>\n");
    fputs(trace_page_html, file);
    write_element(file, "<details><summary>The schedule</summary><pre>", trace->schedule_text,
                  "</pre></details>\n");
    // The lines hold only numbers and the names of Funcs, so they cannot end their element.
    fprintf(file, "<script id=\"events\" type=\"text/plain\"%s>\n",
            trace->is_cut_short ? " data-cut-short" : "");
    fwrite(trace->events, 1, trace->size, file);
    fprintf(file, "</script>\n<script>\n%s</script>\n</html>\n", trace_page_js);
    return !ferror(file);
}
