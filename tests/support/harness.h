// Holds a scheduled kernel to the interpreter's answer, and gives tests one-line assertions.
//
// Both run on the same random inputs, and must agree on the status and on every bit of every
// buffer, NaN payloads aside. The kernel's buffers and scratch touch guard pages and are surrounded
// by poison, so a stray access crashes or shows. An input's `_` dimensions are exactly its
// footprint. Except on the first Layout, what is computed ahead comes from sch_prepare, which with
// an odd seed is also given inputs that are then replaced.
// On a GPU, one Layout has device buffers and is replayed as a graph, if the kernel allows that.
// Messages call the two texts "test.algo" and "test.sched".

#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include "support/fences.h"

#include <sched/sch.h>

// Every field but the algorithm may be left zero.
typedef struct Trial {
    const char *algorithm, *schedule;
    // Runs, separated by ';', as in "K:=4 N=17 p=0.5; N=0; N=1 f=-3..2,0..5".
    //     N=17            a size or parameter that the kernel learns at run time
    //     K:=4            a size, let or knob that is fixed when compiling
    //     f=-3..2,0..5    the window of an output or state that is declared with `_`
    // A value lasts until a later run replaces it.
    const char *values;
    // By default $SCHED_TEST_TARGET, or else "host". Elsewhere than on Arm, "aarch64" is emulated.
    // "cuda" and "vulkan" run on the GPUs of gpu.h, and the second has its device's limits.
    const char *target;
    // Compiles in the repro mode and not the strict one. Floats then start as small whole numbers,
    // whose sums and products are exact in any order, and the sign of a zero is ignored.
    bool is_repro;
    bool is_fast; // with is_repro, the kernel takes the fast mode; it must still be exact
    // Floats and bools come from wild_data.h instead, and the sign of a zero counts. Without a
    // reference, a schedule that regroups floats is then refused, as in the strict mode.
    bool has_wild_floats;
    // Lines to add to the algorithm, for the interpreter alone. For each output F they give two of
    // f64: exact_F, and slack_F, which bounds the error or is negative where nothing is promised.
    // Outputs are then held to these, and may be infinite or NaN only where the interpreter's are.
    const char *reference;
    bool has_small_inputs; // every input is a whole number from 0 to 7
    bool is_reprinted;     // the algorithm is printed, and that text is used
    bool draws_page;       // the HTML page must be drawn too
    int threads;           // 3 by default
    unsigned layouts;      // the Layouts on which each run is repeated; all by default
    uint64_t seed;
    SchStatus status; // what expect_same wants from every run
} Trial;

typedef enum Outcome {
    OUTCOME_SAME,
    OUTCOME_DIFFERENT,
    OUTCOME_REFUSED, // the schedule was
    OUTCOME_INVALID, // the algorithm or the values are at fault
} Outcome;

typedef struct Verdict {
    Outcome outcome;
    int runs;
    int runs_by_status[SCH_FAILED + 1];
    int productive_runs; // that succeeded and had an element to write
    int graphs;          // how often a run was replayed as one
    char message[4000];  // why not OUTCOME_SAME, or else the last error of a run
} Verdict;

Verdict compare_with_interpreter(const Trial *trial);

// The next number of the seeded sequence `state`.
uint64_t next_random(uint64_t *state);

// These texts last until the next call of one of the three.

// "" if all runs agree and end with trial->status, and otherwise what went wrong.
const char *describe_difference(const Trial *trial);
// Why the trial does not compile, or "accepted". The target is "x86-64-v3" by default.
const char *describe_refusal(const Trial *trial);
// The loop nest after the pass, or why there is none. The target is "x86-64-v3" by default.
const char *describe_loops(const Trial *trial, const char *pass);

// Assertions, for files that include support/suite.h.

// expect_same(algorithm, .schedule = text, .values = "N=17", .target = "x86-64", .is_repro = true)
#define expect_same(text, ...) \
    ck_assert_str_eq(describe_difference(&(Trial){.algorithm = text, __VA_ARGS__}), "")
#define expect_same_as_interpreter(algorithm_text, schedule_text, value_text) \
    expect_same(algorithm_text, .schedule = schedule_text, .values = value_text)

#define expect_refusal(algorithm_text, schedule_text, message)                              \
    ck_assert_str_eq(                                                                       \
        describe_refusal(&(Trial){.algorithm = algorithm_text, .schedule = schedule_text}), \
        message)

#define expect_loops(algorithm_text, schedule_text, pass, loops)                                \
    ck_assert_str_eq(                                                                           \
        describe_loops(&(Trial){.algorithm = algorithm_text, .schedule = schedule_text}, pass), \
        loops)

#endif
