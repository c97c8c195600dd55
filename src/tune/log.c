#include "tune/log.h"

#include "base/error.h"
#include "base/map.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOG_VERSION = 1, LONGEST_HEADER = 4096 };

#define FORMAT_NAME "libsched tuning log"
static const char header[] = "{\"format\": \"" FORMAT_NAME "\", \"version\": 1}\n";

static const char *const field_names[] = {
    [STUDY_ALGORITHM] = "algorithm",
    [STUDY_START] = "start",
    [STUDY_SEARCH] = "search",
    [STUDY_SETTINGS] = "settings",
    [STUDY_TARGET] = "target",
    [STUDY_MATH] = "math",
    [STUDY_SHAPES] = "shapes",
    [STUDY_INPUTS] = "inputs",
    [STUDY_THREADS] = "threads",
    [STUDY_CPU] = "cpu",
    [STUDY_GPU] = "gpu",
};

static const char *const status_names[] = {
    [TRIAL_TIMED] = "timed",     [TRIAL_REFUSED] = "refused",     [TRIAL_WRONG] = "wrong",
    [TRIAL_CRASHED] = "crashed", [TRIAL_TIMED_OUT] = "timed_out",
};

struct Log {
    Arena *arena;
    const char *path;
    int file;
    Study study;
    LIST(json_t *) records; // that it held when it was opened
    int damaged_lines;
    int64_t study_number;
    bool has_study; // its line is in the file
    bool is_broken;
};

// JSON. A member that is missing, or of another type, reads as NULL, NaN or 0.

static void release_json(void *value) {
    json_decref(value);
}

// NULL unless the text is one object. It lasts as long as the arena.
static json_t *parse_object(Arena *arena, const char *text) {
    json_error_t error;
    errno = 0;
    json_t *value = json_loads(text, JSON_ALLOW_NUL, &error);
    if (!value && errno == ENOMEM) // Jansson may report this as bad syntax
        arena_abandon(arena, out_of_memory);
    arena_defer(arena, release_json, value);
    return json_is_object(value) ? value : NULL;
}

static const char *string_in(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name));
}

static double number_in(const json_t *object, const char *name) {
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

// Other tools may save 3 as 3.0.
static int64_t integer_in(const json_t *object, const char *name) {
    const json_t *value = json_object_get(object, name);
    double real = json_real_value(value);
    return json_is_integer(value) ? json_integer_value(value)
           : fabs(real) < 0x1p63  ? (int64_t)real
                                  : 0;
}

// The log holds only ASCII, with a '?' for any other byte.
static const char *as_stored(Arena *arena, const char *text) {
    char *copy = COPY_ARRAY(arena, char, text, strlen(text) + 1);
    for (char *at = copy; *at; at++)
        if ((unsigned char)*at >= 0x80)
            *at = '?';
    return copy;
}

// The file

static const char *describe_errno(const Log *log, const char *action) {
    char reason[128];
    return format(log->arena, "cannot %s the tuning log '%s': %s", action, log->path,
                  strerror_r(errno, reason, sizeof reason));
}

static void require(const Log *log, bool succeeded, const char *action) {
    if (!succeeded)
        fail_as(log->arena, SCH_ERROR_FILE, "%s", describe_errno(log, action));
}

static bool write_all(const Log *log, const char *text) {
    while (*text) {
        ssize_t written = write(log->file, text, strlen(text));
        if (written < 0 && errno != EINTR)
            return false;
        text += written > 0 ? written : 0;
    }
    return true;
}

// The first `size` bytes, and then a 0.
static char *read_start(const Log *log, size_t size) {
    char *bytes = NEW_ARRAY(log->arena, char, size + 1);
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(log->file, bytes + done, size - done, (off_t)done);
        require(log, count >= 0 || errno == EINTR, "read");
        if (count == 0)
            break;
        done += count > 0 ? (size_t)count : 0;
    }
    return bytes;
}

static void check_header(const Log *log, char *text) {
    text += strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    text[strcspn(text, "\n")] = '\0';
    const json_t *first = parse_object(log->arena, text);
    const char *name = string_in(first, "format");
    if (!name || strcmp(name, FORMAT_NAME) != 0)
        fail_as(log->arena, SCH_ERROR_FILE,
                "'%s' is not a tuning log, and has been left as it is\n"
                "  help: choose another path for the log",
                log->path);
    int64_t version = integer_in(first, "version");
    if (version < 1 || version > LOG_VERSION)
        fail_as(log->arena, SCH_ERROR_FILE,
                "the tuning log '%s' has version %" PRId64 ", and this release reads version %d\n"
                "  help: use a later release, or choose another path for the log",
                log->path, version, LOG_VERSION);
}

// A last line that was cut short is removed, so that the next starts on a line of its own.
static void read_records(Log *log, size_t size) {
    char *bytes = read_start(log, size), *end = bytes + size;
    for (char *line = bytes, *line_end; line < end; line = line_end + 1) {
        line_end = memchr(line, '\n', (size_t)(end - line));
        line_end = line_end ? line_end : end;
        *line_end = '\0';
        bool is_header = line == bytes;
        json_t *record = is_header ? NULL : parse_object(log->arena, line);
        bool is_record = record != NULL;
        if (is_record)
            APPEND(log->arena, &log->records, record);
        if (line_end == end && (is_record || is_header))
            require(log, write_all(log, "\n"), "write");
        else if (line_end == end)
            require(log, ftruncate(log->file, line - bytes) == 0, "repair");
        else if (!is_record && !is_header && line + strspn(line, " \r") < line_end)
            log->damaged_lines++;
    }
}

static void close_log(void *log) {
    close(((Log *)log)->file);
}

Log *log_open(Arena *arena, const char *path, Study study) {
    Log *log = NEW(arena, Log);
    *log = (Log){.arena = arena, .path = path, .study = study};
    log->file = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    require(log, log->file >= 0, "open");
    arena_defer(arena, close_log, log);
    struct stat status;
    require(log, fstat(log->file, &status) == 0, "read");
    // A device or a pipe is only written to. Some file systems have no locks.
    if (S_ISREG(status.st_mode) && flock(log->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        fail_as(arena, SCH_ERROR_FILE,
                "the tuning log '%s' is in use by another search\n"
                "  help: wait for that to end, or choose another path for the log",
                path);
    require(log, fstat(log->file, &status) == 0, "read");

    size_t size = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    char *start = read_start(log, size < LONGEST_HEADER ? size : LONGEST_HEADER);
    if (size < strlen(header) && memcmp(start, header, size) == 0) {
        require(log, write_all(log, header + size), "write");
    } else {
        check_header(log, start);
        read_records(log, size);
    }
    return log;
}

// Reading

static bool has_type(const json_t *record, const char *type) {
    const char *found = string_in(record, "type");
    return found && strcmp(found, type) == 0;
}

static NameList find_differences(const Log *log, const json_t *record) {
    NameList names = {0};
    for (StudyField field = 0; field < STUDY_FIELD_COUNT; field++) {
        const char *stored = string_in(record, field_names[field]);
        if (!stored || strcmp(stored, as_stored(log->arena, log->study.fields[field])) != 0)
            APPEND(log->arena, &names, field_names[field]);
    }
    return names;
}

// Sets the study's number. If it is new, returns how the nearest of the others differs.
static NameList find_study(Log *log) {
    NameList nearest = {0};
    int64_t highest = 0;
    for (int i = 0; i < log->records.count; i++) {
        const json_t *record = log->records.items[i];
        int64_t number = integer_in(record, "study");
        highest = number > highest && number < INT_MAX ? number : highest;
        if (!has_type(record, "study"))
            continue;
        NameList differences = find_differences(log, record);
        if (differences.count == 0) {
            log->has_study = true;
            log->study_number = number;
            return differences;
        }
        if (nearest.count == 0 || differences.count <= nearest.count)
            nearest = differences;
    }
    log->study_number = highest + 1;
    return nearest;
}

// Or NULL.
static Candidate *find_trial(CandidateList trials, Candidate *start, double number) {
    for (int i = trials.count; i-- > 0;)
        if (trials.items[i]->number == number)
            return trials.items[i];
    return number == 0 ? start : NULL;
}

static double score_of(const json_t *trial) {
    return log(number_in(trial, "ratio"));
}

// NULL if something is missing from it.
static Candidate *read_trial(const Log *log, const json_t *record, CandidateList earlier,
                             Candidate *start) {
    Candidate trial = {.parent = find_trial(earlier, start, number_in(record, "parent")),
                       .text = string_in(record, "schedule")};
    const char *outcome = string_in(record, "outcome");
    for (TrialStatus status = TRIAL_TIMED; outcome && status < TRIAL_STATUS_COUNT; status++)
        if (strcmp(outcome, status_names[status]) == 0)
            trial.status = status;
    trial.score = trial.status == TRIAL_TIMED ? score_of(record) : 0;
    int64_t number = integer_in(record, "trial");
    if (!trial.text || !trial.status || !isfinite(trial.score) || number > INT_MAX / 2 ||
        number <= (earlier.count ? LAST(earlier)->number : 0))
        return NULL;
    trial.number = (int)number;
    trial.parent = trial.parent ? trial.parent : start;

    json_t *choices = json_object_get(record, "choices");
    if (json_array_size(choices) > 0)
        return NULL;
    for (void *at = json_object_iter(choices); at; at = json_object_iter_next(choices, at)) {
        const char *name = json_object_iter_key(at);
        APPEND(log->arena, &trial.choices, (Choice){name, integer_in(choices, name)});
    }
    return COPY_ARRAY(log->arena, Candidate, &trial, 1);
}

static void read_standing(const json_t *record, History *history, Candidate *start) {
    Standing standing = {find_trial(history->trials, start, number_in(record, "best")),
                         number_in(record, "best_ratio"), number_in(record, "start_ms") / 1e3};
    if (standing.best && standing.best->status == TRIAL_TIMED && standing.ratio > 0 &&
        standing.start_seconds >= 0)
        history->standing = standing;
}

History log_resume(Log *log, Candidate *start) {
    History history = {.standing = {start, 1, 0}};
    NameList differences = find_study(log);
    for (int i = 0; log->has_study && i < log->records.count; i++) {
        const json_t *record = log->records.items[i];
        if (integer_in(record, "study") != log->study_number)
            continue;
        bool is_trial = has_type(record, "trial");
        Candidate *trial = is_trial ? read_trial(log, record, history.trials, start) : NULL;
        if (trial)
            APPEND(log->arena, &history.trials, trial);
        log->damaged_lines += is_trial && !trial;
        if (trial || has_type(record, "result"))
            read_standing(record, &history, start);
    }
    if (differences.count > 0)
        history.notice = format(log->arena,
                                "the trials in '%s' are of another search, which differs in: %s\n"
                                "  note: they are kept, and this one starts afresh",
                                log->path, join_names(log->arena, differences));
    else if (log->damaged_lines > 0)
        history.notice = format(log->arena, "passing over %d damaged line%s of '%s'",
                                log->damaged_lines, log->damaged_lines > 1 ? "s" : "", log->path);
    return history;
}

// Writing

// Takes over the value, which is NULL if memory ran out.
static void set_member(Arena *arena, json_t *object, const char *name, json_t *value) {
    if (json_object_set_new(object, name, value) != 0)
        arena_abandon(arena, out_of_memory);
}

static void set_string(Arena *arena, json_t *object, const char *name, const char *text) {
    set_member(arena, object, name, json_string(as_stored(arena, text)));
}

// JSON has no infinity.
static void set_number(Arena *arena, json_t *object, const char *name, double number) {
    set_member(arena, object, name, json_real(fmin(number, 1e12)));
}

static json_t *new_record(const Log *log, const char *type) {
    json_t *record = json_object();
    arena_defer(log->arena, release_json, record);
    set_string(log->arena, record, "type", type);
    set_member(log->arena, record, "study", json_integer(log->study_number));
    return record;
}

static void add_line(Text *lines, const json_t *record) {
    char *line = json_dumps(record, JSON_REAL_PRECISION(7));
    if (!line)
        arena_abandon(lines->arena, out_of_memory);
    arena_defer(lines->arena, free, line);
    text_add(lines, "%s\n", line);
}

static void add_outcome(Arena *arena, json_t *record, const Candidate *trial,
                        double start_seconds) {
    set_member(arena, record, "trial", json_integer(trial->number));
    set_member(arena, record, "parent", json_integer(trial->parent->number));
    set_string(arena, record, "outcome", status_names[trial->status]);
    if (trial->status == TRIAL_TIMED) {
        set_number(arena, record, "ms", 1e3 * start_seconds * exp(trial->score));
        set_number(arena, record, "ratio", exp(trial->score));
    }
    if (trial->message)
        set_string(arena, record, "message", trial->message);
}

static void add_schedule(Arena *arena, json_t *record, const Candidate *trial) {
    json_t *choices = json_object();
    set_member(arena, record, "choices", choices);
    for (int i = 0; i < trial->choices.count; i++)
        set_member(arena, choices, trial->choices.items[i].name,
                   json_integer(trial->choices.items[i].value));
    set_string(arena, record, "schedule", trial->text);
}

const char *log_append(Log *log, const Candidate *trial, Standing standing) {
    if (log->is_broken)
        return NULL;
    Arena *arena = log->arena;
    Text lines = {.arena = arena};
    if (!log->has_study) {
        json_t *study = new_record(log, "study");
        for (StudyField field = 0; field < STUDY_FIELD_COUNT; field++)
            set_string(arena, study, field_names[field], log->study.fields[field]);
        add_line(&lines, study);
        log->has_study = true;
    }
    json_t *record = new_record(log, trial ? "trial" : "result");
    if (trial)
        add_outcome(arena, record, trial, standing.start_seconds);
    set_member(arena, record, "best", json_integer(standing.best->number));
    set_number(arena, record, "best_ratio", standing.ratio);
    set_number(arena, record, "start_ms", 1e3 * standing.start_seconds);
    if (trial)
        add_schedule(arena, record, trial);
    add_line(&lines, record);

    log->is_broken = !write_all(log, text_string(&lines));
    return log->is_broken ? format(log->arena, "%s\n  note: the search goes on without it",
                                   describe_errno(log, "write"))
                          : NULL;
}
