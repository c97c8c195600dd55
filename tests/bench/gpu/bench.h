// The benchmark group `gpu`. It is in C so that it runs from the bundle, with no Python.

#ifndef BENCH_GPU_BENCH_H
#define BENCH_GPU_BENCH_H

#include <sched/sch.h>

enum { MOST_BUFFERS = 4, MOST_SIZES = 3 };

typedef enum Peer { PEER_CUBLAS, PEER_COPY, PEER_TORCH } Peer;

// One row of the results.
typedef struct Work {
    const char *name;
    const char *algorithm, *schedule; // in examples
    Peer peer;
    const char *size_names[MOST_SIZES];
    int64_t sizes[MOST_SIZES], simulated_sizes[MOST_SIZES];
    double tolerance; // of the error's norm, as a share of the result's
    bool needs_hopper;
} Work;

// A Work with its data, on the device.
typedef struct Problem {
    const Work *work;
    const int64_t *sizes;
    const char *folder;              // of the sources
    SchStream *stream;               // the default one, which the peers use too
    SchBuffer buffers[MOST_BUFFERS]; // the output is the last
    int buffer_count;
    void *expected; // the output, in the host's memory, as the CPU back end computes it
} Problem;

// main.c

void print_simulated_row(const char *name, bool is_json);

// costs.c. Prints a row for each kind of work. Returns false if some result is wrong.

bool measure_costs(bool prints_json);

// problem.c

// Ends the program with the message, if there is one.
void stop_if(const char *error);
size_t byte_count(const SchBuffer *buffer);
// Makes random inputs, and the result to expect of them.
void set_up_problem(Problem *problem);
void free_problem(Problem *problem);
// With the schedule in the file, or with the Work's own if that is NULL.
SchKernel *compile_for_gpu(const Problem *problem, const char *schedule_path);
SchCall *bind_problem(const Problem *problem, const SchKernel *kernel);
// Fills the output with NaNs.
void poison_output(const Problem *problem);
// The norm of the output's error, as a share of the expected output's.
double output_error(const Problem *problem);

// peers.c

// Returns the device's compute capability, as in 90 for 9.0.
int open_peers(void);
bool is_simulated(void);
// Whether run_peer can do the problem's work in this process.
bool has_peer(const Problem *problem);
void run_peer(const Problem *problem);
// Reads the two times, in milliseconds, that torch_side.py prints. False if it cannot run.
bool ask_torch(const char *folder, const char *const *arguments, double *times);

#endif
