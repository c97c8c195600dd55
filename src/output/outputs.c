#include "outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SYMBOLIC_LINKS = 40 };

typedef struct Destination {
    OutputFile output;
    char target[PATH_MAX]; // with no symbolic links
    bool is_stream;        // so that it is written directly
    bool exists;
    struct stat status;       // if it exists
    char temporary[PATH_MAX]; // beside the target, or empty
    bool is_exchanged;        // so that `temporary` is now the old file
} Destination;

struct OutputPlan {
    int count;
    Destination destinations[];
};

bool write_string(FILE *file, const void *contents) {
    return fputs(contents, file) >= 0;
}

bool write_bytes(FILE *file, const void *contents) {
    const Bytes *bytes = contents;
    return fwrite(bytes->data, 1, bytes->size, file) == bytes->size;
}

#define EXPLAIN(problem, ...) (snprintf((problem)->text, sizeof(problem)->text, __VA_ARGS__), false)

static bool explain_errno(const Destination *destination, OutputProblem *problem) {
    char reason[128];
    return EXPLAIN(problem, "cannot write '%s': %s", destination->output.path,
                   strerror_r(errno, reason, sizeof reason));
}

// Finding the destinations

// Replaces what follows the last '/' of `path`.
static bool replace_name(char path[PATH_MAX], const char *name) {
    const char *slash = strrchr(path, '/');
    size_t kept = slash && name[0] != '/' ? (size_t)(slash - path) + 1 : 0;
    if (kept + strlen(name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(path + kept, name, strlen(name) + 1);
    return true;
}

// The open descriptor that the path stands for, or -1.
static int descriptor_named(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;
        const char *digits = path + strlen(folders[i]);
        char *end;
        long number = strtol(digits, &end, 10);
        if (end > digits && !*end && number >= 0 && number <= INT_MAX)
            return (int)number;
    }
    return -1;
}

// Unlike realpath, it also follows a link to a file that does not exist yet.
static bool follow_links(char path[PATH_MAX]) {
    for (int links = 0; links < MAX_SYMBOLIC_LINKS; links++) {
        char link[PATH_MAX] = "";
        if (descriptor_named(path) >= 0 || readlink(path, link, sizeof link - 1) < 0)
            return true;
        if (!replace_name(path, link))
            return false;
    }
    errno = ELOOP;
    return false;
}

// Gives every path to one file the same spelling. The folder must take a new file.
static bool resolve_folder(char path[PATH_MAX]) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder[PATH_MAX], resolved[PATH_MAX];
    memcpy(folder, path, PATH_MAX);
    if (!replace_name(folder, ".") || !realpath(folder, resolved) || access(resolved, W_OK) != 0)
        return false;
    if (snprintf(folder, sizeof folder, "%s/%s", resolved, name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(path, folder, PATH_MAX);
    return true;
}

// Returns false with errno set.
static bool find_destination(Destination *destination) {
    char *target = destination->target;
    if (!replace_name(target, destination->output.path) || !follow_links(target))
        return false;
    int descriptor = descriptor_named(target);
    if (descriptor >= 0) {
        destination->is_stream = destination->exists = true;
        return fstat(descriptor, &destination->status) == 0;
    }
    destination->exists = stat(target, &destination->status) == 0;
    if (!destination->exists)
        return errno == ENOENT && *target && resolve_folder(target);
    if (S_ISDIR(destination->status.st_mode)) {
        errno = EISDIR;
        return false;
    }
    destination->is_stream = !S_ISREG(destination->status.st_mode);
    // A rename would replace even a file that is read-only.
    return access(target, W_OK) == 0 && (destination->is_stream || resolve_folder(target));
}

static bool begins_with(const char *path, const char *mark) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    char start[256] = "";
    size_t length = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    return length > 0 && strncmp(start, mark, strlen(mark)) == 0;
}

static bool may_replace(const Destination *destination) {
    const char *mark = destination->output.mark;
    return !mark || !destination->exists || destination->is_stream ||
           destination->status.st_size == 0 || begins_with(destination->target, mark);
}

// Streams may be shared, since each output then follows the one before.
static bool collide(const Destination *a, const Destination *b) {
    if (!a->is_stream && !b->is_stream)
        return strcmp(a->target, b->target) == 0;
    return a->is_stream != b->is_stream && a->exists && b->exists &&
           a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino;
}

static bool find_destinations(OutputPlan *plan, OutputProblem *problem) {
    Destination *first = plan->destinations;
    for (Destination *next = first; next < first + plan->count; next++) {
        const char *path = next->output.path;
        if (!find_destination(next))
            return explain_errno(next, problem);
        if (!may_replace(next))
            return EXPLAIN(problem,
                           "cannot replace '%s': libsched did not generate it\n"
                           "  help: choose another name, or move that file away",
                           path);
        for (const Destination *earlier = first; earlier < next; earlier++)
            if (collide(earlier, next))
                return EXPLAIN(problem, "two outputs would go to the same file, '%s'", path);
    }
    return true;
}

OutputPlan *plan_outputs(const OutputFile *files, int count, OutputProblem *problem) {
    OutputPlan *plan = calloc(1, sizeof *plan + (size_t)count * sizeof(Destination));
    if (!plan) {
        snprintf(problem->text, sizeof problem->text, "out of memory");
        return NULL;
    }
    plan->count = count;
    for (int i = 0; i < count; i++)
        plan->destinations[i].output = files[i];
    if (find_destinations(plan, problem))
        return plan;
    free(plan);
    return NULL;
}

// Writing

// Takes over the descriptor, which may be -1 after a failure.
static FILE *open_stream(int descriptor) {
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (descriptor >= 0 && !stream) {
        int reason = errno;
        close(descriptor);
        errno = reason;
    }
    return stream;
}

// Closes the file, whatever happens. Keeps the errno of the first failure.
static bool write_and_close(FILE *file, const OutputFile *output, bool syncs) {
    bool written = output->write(file, output->contents) && fflush(file) == 0 &&
                   (!syncs || fdatasync(fileno(file)) == 0 || errno == EINVAL);
    int reason = errno;
    bool closed = fclose(file) == 0;
    errno = written ? errno : reason;
    return written && closed;
}

// Gives the file the mode and owners of the one that it replaces. Some file systems have no modes,
// and few users may give a file away, so neither failure is an error.
static void copy_permissions(const struct stat *old, int descriptor) {
    mode_t mode = old->st_mode & ACCESSPERMS;
    // Another group must not inherit the rights of the old one.
    if (fchown(descriptor, old->st_uid, old->st_gid) != 0 &&
        fchown(descriptor, (uid_t)-1, old->st_gid) != 0)
        mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
    fchmod(descriptor, mode);
}

// Unlike mkstemp, this lets the umask give a new file its mode: reading the umask means changing
// it, for every thread. Returns a descriptor, or -1 with errno set.
static int create_temporary(Destination *destination) {
    static atomic_uint next_number;
    mode_t mode = destination->exists ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    char path[PATH_MAX], name[64];
    memcpy(path, destination->target, PATH_MAX);
    int descriptor;
    do {
        snprintf(name, sizeof name, ".sched-%d-%u", (int)getpid(), next_number++);
        descriptor = replace_name(path, name)
                         ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)
                         : -1;
    } while (descriptor < 0 && errno == EEXIST);
    if (descriptor >= 0)
        memcpy(destination->temporary, path, PATH_MAX);
    return descriptor;
}

static bool write_temporary(Destination *destination) {
    int descriptor = create_temporary(destination);
    if (descriptor >= 0 && destination->exists)
        copy_permissions(&destination->status, descriptor);
    FILE *file = open_stream(descriptor);
    // Only an old file's contents could be lost in a crash.
    return file && write_and_close(file, &destination->output, destination->exists);
}

static bool write_stream(const Destination *destination) {
    int named = descriptor_named(destination->target);
    FILE *stream =
        open_stream(named >= 0 ? fcntl(named, F_DUPFD_CLOEXEC, 0)
                               : open(destination->target, O_WRONLY | O_NOCTTY | O_CLOEXEC));
    return stream && write_and_close(stream, &destination->output, false);
}

static bool exchange(const Destination *destination) {
    return renameat2(AT_FDCWD, destination->temporary, AT_FDCWD, destination->target,
                     RENAME_EXCHANGE) == 0;
}

// Exchanges the files where the file system can, so that the old one can be put back.
static bool put_in_place(Destination *destination) {
    if (!destination->temporary[0])
        return true;
    destination->is_exchanged = destination->exists && exchange(destination);
    return destination->is_exchanged || rename(destination->temporary, destination->target) == 0;
}

static void take_back(const Destination *destination) {
    if (destination->is_exchanged)
        exchange(destination);
    else if (destination->temporary[0] && !destination->exists)
        unlink(destination->target);
}

static bool write_destinations(Destination *destinations, int count, OutputProblem *problem) {
    for (int i = 0; i < count; i++)
        if (!destinations[i].is_stream && !write_temporary(&destinations[i]))
            return explain_errno(&destinations[i], problem);
    for (int i = 0; i < count; i++)
        if (destinations[i].is_stream && !write_stream(&destinations[i]))
            return explain_errno(&destinations[i], problem);
    for (int i = 0; i < count; i++) {
        if (put_in_place(&destinations[i]))
            continue;
        explain_errno(&destinations[i], problem);
        while (i-- > 0)
            take_back(&destinations[i]);
        return false;
    }
    return true;
}

void remove_temporaries(const OutputPlan *plan) {
    for (int i = 0; i < plan->count; i++)
        if (plan->destinations[i].temporary[0])
            unlink(plan->destinations[i].temporary);
}

bool write_outputs(OutputPlan *plan, OutputProblem *problem) {
    bool ok = write_destinations(plan->destinations, plan->count, problem);
    remove_temporaries(plan);
    return ok;
}
