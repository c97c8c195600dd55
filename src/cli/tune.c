#include "commands.h"
#include "job.h"
#include "json.h"
#include "paths.h"
#include "report.h"

#include <sched/tune.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// Away from a terminal, a search that finds nothing still shows that it is alive this often.
static const double quiet_seconds = 10;

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t is_interrupted;

// Progress

typedef struct Display {
    bool is_terminal; // so that the last line is a status, which is written over
    double last_line_at;
    SchTuneProgress latest; // without its message
} Display;

static void print_status(const SchTuneProgress *progress) {
    fprintf(stderr, "%5.1f s  %4d trial%s", progress->seconds, progress->trials,
            progress->trials == 1 ? " " : "s");
    if (progress->best_ms > 0)
        fprintf(stderr, "  best %.4g ms  %.2fx", progress->best_ms,
                progress->start_ms / progress->best_ms);
}

// Refusals are routine. Anything else that goes wrong in a trial should be seen.
static bool is_mishap(const SchTuneProgress *progress, const SchTuneProgress *before) {
    return progress->event == SCH_TUNE_TRIED && progress->message &&
           progress->refused == before->refused;
}

static bool show_progress(void *user, const SchTuneProgress *progress) {
    Display *display = user;
    if (display->is_terminal)
        fputs("\r\033[K", stderr);
    if (progress->event == SCH_TUNE_NOTICE) {
        print_error("warning: %s", progress->message);
    } else if (is_mishap(progress, &display->latest)) {
        print_error("warning: dropped the trial of %s", progress->message);
    } else if (progress->event == SCH_TUNE_STARTED) {
        fprintf(stderr, "the starting schedule takes %.4g ms\n", progress->start_ms);
        if (progress->resumed)
            fprintf(stderr, "resuming after %d trial%s in the log\n", progress->resumed,
                    progress->resumed == 1 ? "" : "s");
    } else if (progress->event == SCH_TUNE_IMPROVED ||
               (!display->is_terminal &&
                progress->seconds > display->last_line_at + quiet_seconds)) {
        print_status(progress);
        fputc('\n', stderr);
        display->last_line_at = progress->seconds;
    }
    if (display->is_terminal && progress->event != SCH_TUNE_FINISHED)
        print_status(progress);
    display->latest = *progress;
    return !is_interrupted;
}

static json_t *summary_as_json(const SchTuneProgress *result) {
    return json_pack("{sf sf sf si si si si si si si sb}", "start_ms", result->start_ms, "best_ms",
                     result->best_ms, "seconds", result->seconds, "resumed", result->resumed,
                     "trials", result->trials, "timed", result->timed, "refused", result->refused,
                     "wrong", result->wrong, "crashed", result->crashed, "timed_out",
                     result->timed_out, "interrupted", (int)is_interrupted);
}

static void print_summary(const SchTuneProgress *result, const Options *options) {
    fprintf(stderr,
            "%s%d trial%s in %.1f s: %d timed, %d refused, %d wrong, %d crashed, %d timed out\n",
            is_interrupted ? "interrupted after " : "", result->trials,
            result->trials == 1 ? "" : "s", result->seconds, result->timed, result->refused,
            result->wrong, result->crashed, result->timed_out);
    if (result->best_ms < result->start_ms)
        fprintf(stderr, "wrote %s: %.4g ms, %.2fx as fast as the starting schedule\n",
                options->output_path, result->best_ms, result->start_ms / result->best_ms);
    else
        fprintf(stderr, "wrote %s: the starting schedule, since %s\n", options->output_path,
                result->start_ms <= 0 ? "there was no time to run it"
                : result->trials || result->resumed
                    ? "none was faster"
                    : "no other was tried; knobs give it more to try");
}

// Files

// BEST.sched.jsonl; or NULL if the result goes to a device, a pipe or an open descriptor.
static char *default_log_path(const char *output) {
    struct stat status;
    char *path;
    bool is_special = (stat(output, &status) == 0 && !S_ISREG(status.st_mode)) ||
                      strcmp(output, "/dev/stdout") == 0 || strstr(output, "/dev/fd/") == output ||
                      strstr(output, "/proc/") == output;
    return is_special || asprintf(&path, "%s.jsonl", output) < 0 ? NULL : path;
}

// The result may replace the schedule, since it is that text with other defaults.
static bool check_paths(const Options *options, const char *log_path) {
    const char *path = options->output_path;
    if (!spares_algorithm(options, "-o", path) || !spares_data(options, "-o", path))
        return false;
    OutputProblem problem;
    bool replaces_other_file =
        access(path, F_OK) == 0 &&
        !(options->schedule_path && is_same_file(path, options->schedule_path));
    if (replaces_other_file && !check_extension(path, ".sched", &problem))
        return REPORT("%s", problem.text);
    if (log_path && is_same_file(path, log_path))
        return REPORT("-o and --log both name '%s'", log_path);
    if (log_path &&
        !(spares_program(options, "--log", log_path) && spares_data(options, "--log", log_path)))
        return false;
    return check_destinations(&(OutputFile){.path = path}, 1);
}

typedef struct Result {
    const char *comments_path; // a file whose text goes first, or NULL
    const char *text;
} Result;

static bool write_result(FILE *file, const void *contents) {
    const Result *result = contents;
    if (!result->comments_path)
        return write_string(file, result->text);
    FILE *comments = fopen(result->comments_path, "rb");
    if (!comments)
        return false;
    int last = '\n';
    for (int byte; (byte = getc(comments)) != EOF; last = byte)
        putc(byte, file);
    bool is_copied = !ferror(comments) && !ferror(file);
    fclose(comments);
    return is_copied && fprintf(file, "%s%s", last == '\n' ? "" : "\n", result->text) >= 0;
}

static bool replaces_schedule(const Options *options) {
    return options->schedule_path && is_same_file(options->output_path, options->schedule_path);
}

// sch_tune keeps a schedule's comments only if there is a statement among them.
static bool save_result(SchSchedule *schedule, const Options *options, const char *text) {
    char *statements = sch_print_schedule(schedule);
    bool has_only_comments = statements && !*statements && replaces_schedule(options);
    sch_text_free(statements);
    Result result = {has_only_comments ? options->schedule_path : NULL, text};
    return save_or_report(&(OutputFile){options->output_path, &result, write_result, NULL}, 1);
}

// The search

static void note_interruption(int signal_number) {
    (void)signal_number;
    is_interrupted = true;
}

// A signal that is ignored, as under nohup, stays so.
static void catch_stopping_signals(struct sigaction *previous) {
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESTART};
    for (int i = 0; i < COUNT(stopping_signals); i++)
        if (sigaction(stopping_signals[i], NULL, &previous[i]) == 0 &&
            previous[i].sa_handler != SIG_IGN)
            sigaction(stopping_signals[i], &action, NULL);
}

static bool search(SchSchedule *schedule, const Options *options, SchTuneOptions tuning) {
    const char *terminal = getenv("TERM");
    Display display = {.is_terminal =
                           isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0};
    tuning.progress = show_progress;
    tuning.user = &display;

    struct sigaction previous[COUNT(stopping_signals)] = {0};
    catch_stopping_signals(previous);
    char *text = sch_tune(schedule, &options->compile, &tuning);
    for (int i = 0; i < COUNT(stopping_signals); i++)
        sigaction(stopping_signals[i], &previous[i], NULL);
    if (!text) {
        fputs(display.is_terminal ? "\r\033[K" : "", stderr);
        return report_library_error(sch_schedule_error(schedule));
    }
    bool ok = save_result(schedule, options, text);
    if (ok && options->prints_json)
        ok = print_json(summary_as_json(&display.latest));
    if (ok)
        print_summary(&display.latest, options);
    sch_text_free(text);
    return ok;
}

static bool search_or_fall_back(const Program *program, const Options *options,
                                SchTuneOptions tuning) {
    if (!options->falls_back || sch_schedule_check(program->schedule, &options->compile))
        return search(program->schedule, options, tuning);
    if (replaces_schedule(options))
        return REPORT("-o names '%s', which the automatic schedule would replace, because of "
                      "this:\n%s",
                      options->output_path, sch_schedule_error(program->schedule));
    print_error("warning: using the automatic schedule, because of this:\n%s",
                sch_schedule_error(program->schedule));
    SchSchedule *empty = sch_schedule_new(program->pipeline);
    bool ok = search(empty, options, tuning);
    sch_schedule_free(empty);
    return ok;
}

bool command_tune(const Program *program, const Options *options) {
    int count = options->shape_count ? options->shape_count : 1;
    Job *jobs = allocate((size_t)count, sizeof *jobs);
    SchCall **calls = allocate((size_t)count, sizeof *calls);
    char *default_log = default_log_path(options->output_path);

    SchTuneOptions tuning = SCH_DEFAULT_TUNE_OPTIONS;
    tuning.calls = calls;
    tuning.call_count = count;
    tuning.trials = options->trials;
    tuning.seconds = options->seconds;
    tuning.threads = options->threads;
    tuning.block_threads = options->block_threads;
    tuning.log_path = options->log_path ? options->log_path : default_log;
    tuning.flags = options->is_automatic ? SCH_TUNE_AUTO : 0;

    bool ok = jobs && calls && check_paths(options, tuning.log_path);
    for (int i = 0; ok && i < count; i++) {
        ok = start_job(&jobs[i], program, options, options->shapes[i]) && bind_arguments(&jobs[i]);
        calls[i] = jobs[i].call;
    }
    ok = ok && search_or_fall_back(program, options, tuning);
    for (int i = 0; jobs && i < count; i++)
        free_job(&jobs[i]);
    free(default_log);
    free(calls);
    free(jobs);
    return ok;
}
