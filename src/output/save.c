#include "save.h"

#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

// Checking

static bool is_same_node(const struct stat *first, const struct stat *second) {
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

static const char *name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool stat_folder_of(const char *path, struct stat *status) {
    char copy[PATH_MAX];
    return snprintf(copy, sizeof copy, "%s", path) < PATH_MAX && stat(dirname(copy), status) == 0;
}

bool is_same_file(const char *first, const char *second) {
    struct stat one, other;
    if (stat(first, &one) == 0 && stat(second, &other) == 0)
        return S_ISREG(one.st_mode) && is_same_node(&one, &other);
    return strcmp(name_of(first), name_of(second)) == 0 && stat_folder_of(first, &one) &&
           stat_folder_of(second, &other) && is_same_node(&one, &other);
}

// Any other name, such as one from mktemp, says nothing about the contents.
// clang-format off
static const char *const known_extensions[] = {
    // Images and sound
    ".avif", ".bmp", ".dcm", ".exr", ".fits", ".gif", ".hdr", ".heic", ".jp2", ".jpeg", ".jpg",
    ".jxl", ".pam", ".pbm", ".pdf", ".pfm", ".pgm", ".png", ".pnm", ".ppm", ".qoi", ".svg", ".tga",
    ".tif", ".tiff", ".wav", ".webp", ".yuv",
    // Arrays, tables and models
    ".arrow", ".bin", ".csv", ".gguf", ".h5", ".hdf5", ".mat", ".nc", ".nii", ".npy", ".npz",
    ".onnx", ".parquet", ".pkl", ".pt", ".pth", ".raw", ".safetensors", ".tsv", ".xlsx",
    // Archives
    ".bz2", ".gz", ".tar", ".xz", ".zip", ".zst",
    // Text
    ".algo", ".c", ".cpp", ".h", ".html", ".jinja", ".json", ".jsonl", ".md", ".py", ".sched",
    ".sh", ".txt", ".xml", ".yaml",
    NULL,
};
// clang-format on

bool check_extension(const char *path, const char *extension, OutputProblem *problem) {
    const char *given = strrchr(name_of(path), '.');
    if (!given || strcasecmp(given, extension) == 0)
        return true;
    for (const char *const *known = known_extensions; *known; known++) {
        if (strcasecmp(given, *known) != 0)
            continue;
        snprintf(problem->text, sizeof problem->text,
                 "cannot write '%s': its name says %s, but the contents would be %s", path, given,
                 extension);
        return false;
    }
    return true;
}

bool can_save_files(const OutputFile *files, int count, OutputProblem *problem) {
    OutputPlan *plan = plan_outputs(files, count, problem);
    bool is_possible = plan;
    free(plan);
    return is_possible;
}

// Saving

static const OutputPlan *volatile plan_in_progress;

static void end_by_signal(int number) {
    remove_temporaries(plan_in_progress);
    signal(number, SIG_DFL);
    raise(number);
}

static const struct {
    int number;
    void (*handler)(int);
} reactions[] = {
    {SIGHUP, end_by_signal},
    {SIGINT, end_by_signal},
    {SIGTERM, end_by_signal},
    // Ignored, these two become errors of the write that causes them.
    {SIGPIPE, SIG_IGN},
    {SIGXFSZ, SIG_IGN},
};
enum { REACTION_COUNT = sizeof reactions / sizeof *reactions };

// A signal that the program ignores, as under nohup, or handles itself, is left to it.
static void catch_signals(struct sigaction previous[REACTION_COUNT]) {
    for (int i = 0; i < REACTION_COUNT; i++) {
        sigaction(reactions[i].number, NULL, &previous[i]);
        if (previous[i].sa_handler == SIG_DFL)
            signal(reactions[i].number, reactions[i].handler);
    }
}

bool save_files(const OutputFile *files, int count, OutputProblem *problem) {
    OutputPlan *plan = plan_outputs(files, count, problem);
    if (!plan)
        return false;
    struct sigaction previous[REACTION_COUNT];
    plan_in_progress = plan;
    catch_signals(previous);
    bool ok = write_outputs(plan, problem);
    for (int i = 0; i < REACTION_COUNT; i++)
        sigaction(reactions[i].number, &previous[i], NULL);
    free(plan);
    return ok;
}
