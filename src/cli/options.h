// The command line.

#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <sched/sch.h>

typedef enum Command {
    COMMAND_RUN,
    COMMAND_BENCH,
    COMMAND_SHOW,
    COMMAND_TUNE,
    COMMAND_COMPILE,
    COMMAND_DEVICES,
    COMMAND_HELP,
    COMMAND_VERSION,
} Command;

// What `show` prints: a SchView, or one of these.
enum { VIEW_ALGORITHM = -1, VIEW_SCHEDULE = -2, VIEW_HTML = -3, VIEW_REASONS = -4 };

typedef struct NamedFile {
    const char *name, *path;
} NamedFile;

typedef struct FileList {
    NamedFile *items;
    int count;
} FileList;

typedef struct PathList {
    const char **items;
    int count;
} PathList;

typedef struct SettingList {
    SchSetting *items;
    int count;
} SettingList;

// The strings point into argv.
typedef struct Options {
    Command command;
    const char *algorithm_path;
    const char *schedule_path; // or NULL
    FileList inputs, outputs;
    PathList libraries;
    SettingList settings;
    SettingList *shapes; // each --shape, and then an empty one
    int shape_count;
    SchOptions compile;
    int threads; // 0 for the default
    int view;
    const char *pass; // of --after, or NULL
    bool prints_json, profiles;
    bool is_automatic, falls_back;
    int block_threads;         // 0 for the default
    const char *output_path;   // of -o
    const char *function_name; // or NULL
    const char *log_path;      // or NULL
    const char *trace_path;    // or NULL
    double seconds;            // 0 if not given
    int trials;                // likewise
} Options;

extern const char help_text[];

// Returns false after reporting wrong usage. Call free_options either way.
bool parse_options(int argc, char **argv, Options *options);
void free_options(Options *options);

// The path given for the name, or NULL.
const char *find_path(FileList files, const char *name);
// The setting of that name, or NULL.
const SchSetting *find_setting(SettingList settings, const char *name);

#endif
