#include "tune/log.h"

#include "base/error.h"
#include "base/map.h"
#include "tune/json.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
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

static const char *const ending_names[] = {
    [ENDING_TIMED] = "timed",     [ENDING_REFUSED] = "refused",     [ENDING_WRONG] = "wrong",
    [ENDING_CRASHED] = "crashed", [ENDING_TIMED_OUT] = "timed_out",
};

struct Log {
    Arena *arena;
    const char *path;
    int file;
    Study study;
    LIST(Json) records; // that it held when it was opened
    int damaged_lines;
    int64_t study_number;
    bool has_study; // its line is in the file
    bool is_broken;
};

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
    Json first;
    const char *name =
        parse_json_object(log->arena, text, &first) ? json_member(first, "format").string : NULL;
    if (!name || strcmp(name, FORMAT_NAME) != 0)
        fail_as(log->arena, SCH_ERROR_FILE,
                "'%s' is not a tuning log, and has been left as it is\n"
                "  help: choose another path for the log",
                log->path);
    int64_t version = json_member(first, "version").integer;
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
        Json record;
        bool is_header = line == bytes;
        bool is_record = !is_header && parse_json_object(log->arena, line, &record);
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

static bool has_type(Json record, const char *type) {
    const char *found = json_member(record, "type").string;
    return found && strcmp(found, type) == 0;
}

// Compares as the text would be after a trip through the file.
static bool is_same_text(const char *stored, const char *wanted) {
    for (; stored && *stored && *wanted; stored++, wanted++)
        if (*stored != ((unsigned char)*wanted < 0x80 ? *wanted : '?'))
            return false;
    return stored && *stored == *wanted;
}

static NameList find_differences(const Log *log, Json record) {
    NameList names = {0};
    for (StudyField field = 0; field < STUDY_FIELD_COUNT; field++)
        if (!is_same_text(json_member(record, field_names[field]).string, log->study.fields[field]))
            APPEND(log->arena, &names, field_names[field]);
    return names;
}

// Sets the study's number. If it is new, returns how the nearest of the others differs.
static NameList find_study(Log *log) {
    NameList nearest = {0};
    int64_t highest = 0;
    for (int i = 0; i < log->records.count; i++) {
        Json record = log->records.items[i];
        int64_t number = json_member(record, "study").integer;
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
static Candidate *find_trial(CandidateList trials, Candidate *start, Json number) {
    for (int i = trials.count; i-- > 0;)
        if (trials.items[i]->number == number.number)
            return trials.items[i];
    return number.number == 0 ? start : NULL;
}

static double score_of(Json trial) {
    return log(json_member(trial, "ratio").number);
}

// NULL if something is missing from it.
static Candidate *read_trial(const Log *log, Json record, CandidateList earlier, Candidate *start) {
    Candidate trial = {.parent = find_trial(earlier, start, json_member(record, "parent")),
                       .text = json_member(record, "schedule").string};
    const char *outcome = json_member(record, "outcome").string;
    for (Ending ending = ENDING_TIMED; outcome && ending < ENDING_COUNT; ending++)
        if (strcmp(outcome, ending_names[ending]) == 0)
            trial.ending = ending;
    trial.score = trial.ending == ENDING_TIMED ? score_of(record) : 0;
    int64_t number = json_member(record, "trial").integer;
    if (!trial.text || !trial.ending || !isfinite(trial.score) || number > INT_MAX / 2 ||
        number <= (earlier.count ? LAST(earlier)->number : 0))
        return NULL;
    trial.number = (int)number;
    trial.parent = trial.parent ? trial.parent : start;

    Json choices = json_member(record, "choices");
    for (int i = 0; i < choices.members.count; i++) {
        Json choice = choices.members.items[i];
        if (!choice.name)
            return NULL;
        APPEND(log->arena, &trial.choices, (Choice){choice.name, choice.integer});
    }
    return COPY_ARRAY(log->arena, Candidate, &trial, 1);
}

static void read_standing(Json record, History *history, Candidate *start) {
    Standing standing = {find_trial(history->trials, start, json_member(record, "best")),
                         json_member(record, "best_ratio").number,
                         json_member(record, "start_ms").number / 1e3};
    if (standing.best && standing.best->ending == ENDING_TIMED && standing.ratio > 0 &&
        standing.start_seconds >= 0)
        history->standing = standing;
}

History log_resume(Log *log, Candidate *start) {
    History history = {.standing = {start, 1, 0}};
    NameList differences = find_study(log);
    for (int i = 0; log->has_study && i < log->records.count; i++) {
        Json record = log->records.items[i];
        if (json_member(record, "study").integer != log->study_number)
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

static void add_string_member(Text *line, const char *name, const char *value) {
    text_add(line, ", \"%s\": ", name);
    add_json_string(line, value);
}

static void add_number_member(Text *line, const char *name, double value) {
    text_add(line, ", \"%s\": ", name);
    add_json_number(line, value);
}

static void open_record(const Log *log, Text *line, const char *type) {
    text_add(line, "{\"type\": \"%s\", \"study\": %" PRId64, type, log->study_number);
}

static void add_outcome(Text *line, const Candidate *trial, double start_seconds) {
    text_add(line, ", \"trial\": %d, \"parent\": %d", trial->number, trial->parent->number);
    add_string_member(line, "outcome", ending_names[trial->ending]);
    if (trial->ending == ENDING_TIMED) {
        add_number_member(line, "ms", 1e3 * start_seconds * exp(trial->score));
        add_number_member(line, "ratio", exp(trial->score));
    }
    if (trial->message)
        add_string_member(line, "message", trial->message);
}

static void add_schedule(Text *line, const Candidate *trial) {
    text_add(line, ", \"choices\": {");
    for (int i = 0; i < trial->choices.count; i++) {
        text_add(line, "%s", i ? ", " : "");
        add_json_string(line, trial->choices.items[i].name);
        text_add(line, ": %" PRId64, trial->choices.items[i].value);
    }
    text_add(line, "}");
    add_string_member(line, "schedule", trial->text);
}

const char *log_append(Log *log, const Candidate *trial, Standing standing) {
    if (log->is_broken)
        return NULL;
    Text lines = {.arena = log->arena};
    if (!log->has_study) {
        open_record(log, &lines, "study");
        for (StudyField field = 0; field < STUDY_FIELD_COUNT; field++)
            add_string_member(&lines, field_names[field], log->study.fields[field]);
        text_add(&lines, "}\n");
        log->has_study = true;
    }
    open_record(log, &lines, trial ? "trial" : "result");
    if (trial)
        add_outcome(&lines, trial, standing.start_seconds);
    text_add(&lines, ", \"best\": %d", standing.best->number);
    add_number_member(&lines, "best_ratio", standing.ratio);
    add_number_member(&lines, "start_ms", 1e3 * standing.start_seconds);
    if (trial)
        add_schedule(&lines, trial);
    text_add(&lines, "}\n");

    log->is_broken = !write_all(log, text_string(&lines));
    return log->is_broken ? format(log->arena, "%s\n  note: the search goes on without it",
                                   describe_errno(log, "write"))
                          : NULL;
}
