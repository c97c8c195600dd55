// A compiled kernel with an array for each of its buffers.

#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "commands.h"

typedef struct Argument {
    const char *name;
    SchRole role;
    SchBuffer array;
    const char *input_path; // or NULL
} Argument;

// Zero is empty.
typedef struct Job {
    SchKernel *kernel;
    SchKernel *interpreter; // once compile_job has replaced it
    SchSchedule *schedule;  // that compile_job chose
    SchCall *call;
    Argument *arguments; // the buffers, without the parameters
    int count;
    double compile_ms;
} Job;

static inline bool is_read(const Argument *argument) {
    return argument->role == SCH_ROLE_INPUT || argument->role == SCH_ROLE_STATE;
}

static inline bool is_written(const Argument *argument) {
    return argument->role == SCH_ROLE_OUTPUT || argument->role == SCH_ROLE_STATE;
}

// Or NULL.
const Argument *find_argument(const Job *job, const char *name);

// Each returns false after reporting an error.

// Finds the buffers, and checks that each --in and --out names one of the right kind. Until
// compile_job, the kernel is the interpreter's, and `shape` gives the sizes that no file does.
bool start_job(Job *job, const Program *program, const Options *options, SettingList shape);
// Reads the inputs that have files, makes random ones for the rest, and allocates the outputs.
bool bind_arguments(Job *job);
// The sizes of the bound buffers, and `shape`. Free the items; the names last as long as the
// kernel.
bool find_sizes(const Job *job, SettingList shape, SettingList *sizes);
// Replaces the kernel with the one that the options ask for, and binds the same arrays to it.
bool compile_job(Job *job, const Program *program, const Options *options);
bool run_job(const Job *job);

double now_ms(void);
void free_job(Job *job);

#endif
