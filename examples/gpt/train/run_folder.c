#include "train/run_folder.h"

#include "save.h"
#include "train/run_settings.h"
#include "weights/safetensors_write.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char weights_name[] = "model.safetensors", state_folder_name[] = "training",
                  settings_name[] = "run.json", step_key[] = "training_step",
                  state_pattern[] = "step-[0-9]*.safetensors";
// What a program that is killed in save_files leaves behind.
static const char temporary_pattern[] = ".sched-[0-9]*-[0-9]*";

enum { STATE_NAME_SIZE = 32, MOST_STATE_TENSORS = 3 };

static const char *state_name(char name[STATE_NAME_SIZE], int step) {
    snprintf(name, STATE_NAME_SIZE, "step-%d.safetensors", step);
    return name;
}

// Checking

// Whether it has nothing but temporary files, and the entry `allowed`. Sets errno if it fails.
static bool is_empty_but_for(const char *path, const char *allowed) {
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT;
    bool is_empty = true;
    for (const struct dirent *entry; is_empty && (entry = readdir(folder));)
        is_empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
                   strcmp(entry->d_name, allowed) == 0 ||
                   fnmatch(temporary_pattern, entry->d_name, 0) == 0;
    closedir(folder);
    errno = ENOTEMPTY;
    return is_empty;
}

// Another program's training/run.json does not count.
static bool has_settings(const char *state_path) {
    Error ignored;
    json_t *settings = read_optional_json(state_path, settings_name, &ignored);
    bool has = json_is_string(json_object_get(settings, "--steps"));
    json_decref(settings);
    return has;
}

static bool is_same_folder(const char *first, const char *second) {
    struct stat one, other;
    return stat(first, &one) == 0 && stat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

bool run_folder_check(const TrainOptions *options, Error *error) {
    const char *path = options->out_folder;
    if (options->model_folder && is_same_folder(path, options->model_folder))
        return FAIL(
            error, "--out '%s' is the folder of --model, which is never changed; name a new folder",
            path);
    char *state_path = join_path(path, state_folder_name);
    bool ok = has_settings(state_path) ||
              (is_empty_but_for(path, state_folder_name) && is_empty_but_for(state_path, ""));
    int reason = errno;
    bool has_other_settings = has_file(state_path, settings_name);
    free(state_path);
    if (!ok && has_other_settings)
        return FAIL(error,
                    "--out '%s' holds no run to resume: its %s/%s is damaged, or is another "
                    "program's; name a new folder",
                    path, state_folder_name, settings_name);
    if (!ok && reason == ENOTEMPTY)
        return FAIL(error, "--out '%s' is not empty, and holds no run to resume; name a new folder",
                    path);
    return ok || FAIL(error, "cannot use --out '%s': %s", path, strerror(reason));
}

// The state of training

// Returns how many there are. A finished run has no more use for AdamW's averages.
static size_t list_state(Tensor tensors[MOST_STATE_TENSORS], const Trainer *t, int step) {
    const Trainable *model = &t->model;
    int64_t rows = (int64_t)step + 1, columns = sizeof(StepRecord) / sizeof(float);
    size_t bytes = model->count * sizeof(float);
    tensors[0] = (Tensor){"history",
                          "F32",
                          2,
                          {rows, columns},
                          t->history.records,
                          (size_t)rows * sizeof(StepRecord)};
    tensors[1] = (Tensor){"means", "F32", 1, {(int64_t)model->count}, model->means, bytes};
    tensors[2] = (Tensor){"squares", "F32", 1, {(int64_t)model->count}, model->squares, bytes};
    return step < t->options.steps ? MOST_STATE_TENSORS : 1;
}

// Fills each tensor's data from the file, which must have it in that size.
static bool read_tensors(const Safetensors *file, const Tensor *tensors, size_t count,
                         const char *path, Error *error) {
    for (size_t i = 0; i < count; i++) {
        const Tensor *stored = safetensors_find(file, tensors[i].name);
        if (!stored || stored->bytes != tensors[i].bytes || strcmp(stored->type, "F32") != 0)
            return FAIL(error, "%s: tensor %s is missing, or is not as it was saved", path,
                        tensors[i].name);
        memcpy((void *)tensors[i].data, stored->data, stored->bytes);
    }
    return true;
}

static bool read_state(const RunFolder *folder, Trainer *t, int step, Error *error) {
    char name[STATE_NAME_SIZE], *path = join_path(folder->state_path, state_name(name, step));
    Tensor tensors[MOST_STATE_TENSORS];
    size_t count = list_state(tensors, t, step);
    Safetensors file = {0};
    bool ok = safetensors_add_file(&file, path, error) &&
              read_tensors(&file, tensors, count, path, error);
    safetensors_close(&file);
    free(path);
    return ok;
}

static bool read_step(const Safetensors *file, const char *path, int last, int *step,
                      Error *error) {
    const char *text = safetensors_metadata(file, step_key);
    long number = text ? strtol(text, NULL, 10) : 0;
    if (number < 1 || number > last)
        return FAIL(error, "%s was not saved by this run", path);
    *step = (int)number;
    return true;
}

static bool read_checkpoint(RunFolder *folder, Trainer *t, Error *error) {
    char *path = join_path(folder->path, weights_name);
    const Safetensors *weights = &t->model.layout.files;
    Safetensors file = {0};
    int step = 0;
    bool ok = safetensors_add_file(&file, path, error) &&
              read_step(&file, path, t->options.steps, &step, error) &&
              read_tensors(&file, weights->tensors, weights->tensor_count, path, error);
    safetensors_close(&file);
    free(path);
    if (!ok || !read_state(folder, t, step, error))
        return false;
    folder->saved_step = t->history.steps_done = step;
    return true;
}

// Opening

static bool resume(RunFolder *folder, Trainer *t, json_t *settings, Error *error) {
    json_t *stored = read_optional_json(folder->state_path, settings_name, error);
    bool ok = stored && require_same_settings(stored, settings, error) &&
              read_checkpoint(folder, t, error);
    folder->had_other_threads = !have_same_threads(stored, settings);
    json_decref(stored);
    if (ok)
        return true;
    Error cause = *error;
    return FAIL(error,
                "cannot resume the run in '%s': %s\n"
                "  help: name a new --out; with this folder as --model, training goes on from its "
                "weights",
                folder->path, cause.text);
}

static bool save_all(const OutputFile *files, int count, Error *error) {
    OutputProblem problem;
    return save_files(files, count, &problem) || FAIL(error, "%s", problem.text);
}

// save_files waits for the disk only when it replaces a file. But a checkpoint's files depend on
// one another, so even new ones must survive a power cut. `contents` is the OutputFile to write.
static bool write_to_disk(FILE *file, const void *contents) {
    const OutputFile *output = contents;
    return output->write(file, output->contents) && fflush(file) == 0 &&
           (fdatasync(fileno(file)) == 0 || errno == EINVAL);
}

static bool write_json(FILE *file, const void *contents) {
    return json_dumpf(contents, file, JSON_INDENT(2)) == 0 && fputc('\n', file) != EOF;
}

static bool has_matching(const char *path, const char *pattern) {
    DIR *folder = opendir(path);
    bool has = false;
    for (const struct dirent *entry; folder && !has && (entry = readdir(folder));)
        has = fnmatch(pattern, entry->d_name, 0) == 0;
    if (folder)
        closedir(folder);
    return has;
}

static bool begin(const RunFolder *folder, const json_t *settings, Error *error) {
    // A run that is killed in its first save leaves the weights in a temporary file.
    if (has_matching(folder->state_path, state_pattern) &&
        !has_matching(folder->path, temporary_pattern))
        return FAIL(error,
                    "cannot resume the run in '%s': its %s is missing\n"
                    "  help: put that back, or name a new --out",
                    folder->path, weights_name);
    char *path = join_path(folder->state_path, settings_name);
    OutputFile file = {path, settings, write_json, NULL};
    bool ok = save_all(&(OutputFile){path, &file, write_to_disk, NULL}, 1, error);
    free(path);
    return ok;
}

static bool make_folder(const char *path, Error *error) {
    return mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST ||
           FAIL(error, "cannot make the folder '%s': %s", path, strerror(errno));
}

// The lock ends with the process. A file system that has no locks is used without one.
static bool lock(RunFolder *folder, Error *error) {
    folder->lock = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->lock < 0)
        return FAIL(error, "cannot use --out '%s': %s", folder->path, strerror(errno));
    return flock(folder->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           FAIL(error, "another run is training in '%s'", folder->path);
}

static void remove_matching(const char *path, const char *pattern, const char *kept) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pattern, entry->d_name, 0) == 0 && strcmp(entry->d_name, kept) != 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

static void remove_leftovers(const RunFolder *folder) {
    char name[STATE_NAME_SIZE];
    remove_matching(folder->path, temporary_pattern, "");
    remove_matching(folder->state_path, temporary_pattern, "");
    if (folder->saved_step > 0)
        remove_matching(folder->state_path, state_pattern, state_name(name, folder->saved_step));
}

bool run_folder_open(RunFolder *folder, Trainer *t, Error *error) {
    const char *path = t->options.out_folder;
    *folder = (RunFolder){path, join_path(path, state_folder_name), .lock = -1};
    if (!make_folder(path, error) || !lock(folder, error) ||
        !run_folder_check(&t->options, error) || !make_folder(folder->state_path, error))
        return false;
    json_t *settings = run_settings_of(t);
    bool ok = has_file(path, weights_name) ? resume(folder, t, settings, error)
                                           : begin(folder, settings, error);
    json_decref(settings);
    if (ok)
        remove_leftovers(folder);
    return ok;
}

void run_folder_close(RunFolder *folder) {
    if (folder->lock >= 0)
        close(folder->lock);
    free(folder->state_path);
}

// Saving

enum { MOST_SAVED_FILES = MOST_MODEL_FILES + 4 };

typedef struct FileList {
    char *paths[MOST_SAVED_FILES];
    OutputFile plain[MOST_SAVED_FILES], to_disk[MOST_SAVED_FILES];
    int count;
} FileList;

static void add_file(FileList *list, const char *folder, const char *name, const void *contents,
                     bool (*write)(FILE *, const void *)) {
    int i = list->count++;
    list->paths[i] = join_path(folder, name);
    list->plain[i] = (OutputFile){list->paths[i], contents, write, NULL};
    list->to_disk[i] = (OutputFile){list->paths[i], &list->plain[i], write_to_disk, NULL};
}

static bool write_text_buffer(FILE *file, const void *contents) {
    Text text = buffer_text(contents);
    return write_bytes(file, &(Bytes){text.bytes, text.length});
}

bool run_folder_save(RunFolder *folder, const Trainer *t, Error *error) {
    int step = t->history.steps_done;
    char name[STATE_NAME_SIZE];
    Tensor state_tensors[MOST_STATE_TENSORS];
    SafetensorsContents state = {state_tensors, list_state(state_tensors, t, step), NULL};
    SafetensorsContents weights = {
        t->model.layout.files.tensors, t->model.layout.files.tensor_count,
        json_pack("{ss so}", "format", "pt", step_key, json_sprintf("%d", step))};

    // They are put in place in this order.
    FileList list = {0};
    add_file(&list, folder->state_path, state_name(name, step), &state, write_safetensors_file);
    for (int i = 0; folder->saved_step == 0 && i < t->files.count; i++)
        add_file(&list, folder->path, t->files.files[i].name, &t->files.files[i].contents,
                 write_text_buffer);
    add_file(&list, folder->path, "loss.csv", &t->history, write_history_csv);
    add_file(&list, folder->path, "loss.svg", &t->history, write_history_svg);
    add_file(&list, folder->path, weights_name, &weights, write_safetensors_file);

    bool ok =
        weights.metadata ? save_all(list.to_disk, list.count, error) : FAIL(error, "out of memory");
    for (int i = 0; i < list.count; i++)
        free(list.paths[i]);
    json_decref(weights.metadata);
    if (!ok)
        return false;
    folder->saved_step = step;
    fsync(folder->lock); // so that the rename is on the disk before the old state is gone
    remove_leftovers(folder);
    return true;
}
