// A schedule's errors. That of a directive is in its arena, and stays. Those of compiles are
// reports, which are kept until the schedule is freed because callers may hold their text.

#include "schedule/directive.h"

#include <stdlib.h>
#include <string.h>

typedef struct Report {
    struct Report *next;
    pthread_t thread;
    bool is_current; // it is from that thread's latest work
    SchError error;
    char strings[];
} Report;

static bool is_own(const Report *report) {
    return pthread_equal(report->thread, pthread_self());
}

SchError sch_schedule_error_parts(const SchSchedule *schedule) {
    if (!schedule)
        return (SchError){.kind = SCH_ERROR_MEMORY,
                          .message = "there is no schedule: out of memory, or NULL was passed"};
    if (schedule->builder.arena.error)
        return arena_error(&schedule->builder.arena, SCH_ERROR_SCHEDULE);
    pthread_mutex_t *lock = (pthread_mutex_t *)&schedule->reports_lock;
    pthread_mutex_lock(lock);
    SchError error = schedule->latest_error;
    for (const Report *report = schedule->reports; report; report = report->next)
        if (report->is_current && is_own(report))
            error = report->error;
    pthread_mutex_unlock(lock);
    return error;
}

const char *sch_schedule_error(const SchSchedule *schedule) {
    return sch_schedule_error_parts(schedule).message;
}

bool schedule_begin_work(SchSchedule *schedule) {
    if (!schedule_builder(schedule))
        return false;
    pthread_mutex_lock(&schedule->reports_lock);
    schedule->latest_error = (SchError){0};
    for (Report *report = schedule->reports; report; report = report->next)
        report->is_current &= !is_own(report);
    pthread_mutex_unlock(&schedule->reports_lock);
    return true;
}

// A thread that fails in the same way again needs no more memory. NULL if there is none.
static Report *find_or_add_report(SchSchedule *schedule, SchError error) {
    for (Report *report = schedule->reports; report; report = report->next)
        if (is_own(report) && strcmp(report->error.message, error.message) == 0)
            return report;
    const char *file = error.where.file ? error.where.file : "";
    size_t message_size = strlen(error.message) + 1, file_size = strlen(file) + 1;
    Report *report = malloc(sizeof *report + message_size + file_size);
    if (!report)
        return NULL;
    *report = (Report){.next = schedule->reports, .thread = pthread_self(), .error = error};
    report->error.message = memcpy(report->strings, error.message, message_size);
    if (error.where.file)
        report->error.where.file = memcpy(report->strings + message_size, file, file_size);
    return schedule->reports = report;
}

void schedule_report(SchSchedule *schedule, SchError error) {
    if (!schedule_begin_work(schedule))
        return;
    pthread_mutex_lock(&schedule->reports_lock);
    Report *report = find_or_add_report(schedule, error);
    if (report)
        report->is_current = true;
    schedule->latest_error =
        report ? report->error : (SchError){.kind = SCH_ERROR_MEMORY, .message = out_of_memory};
    pthread_mutex_unlock(&schedule->reports_lock);
}

void free_reports(SchSchedule *schedule) {
    while (schedule->reports) {
        Report *next = schedule->reports->next;
        free(schedule->reports);
        schedule->reports = next;
    }
    pthread_mutex_destroy(&schedule->reports_lock);
}
