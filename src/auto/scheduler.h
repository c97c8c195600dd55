// What every step of the automatic scheduler shares. The steps are listed in steps.h.

#ifndef AUTO_SCHEDULER_H
#define AUTO_SCHEDULER_H

#include "auto/variant.h"
#include "ir/target.h"
#include "schedule/directive.h"

typedef struct Machine {
    Target target;
    int vec, vector_bytes;
    int threads, block_threads;
    double l1_bytes, l2_bytes, l3_bytes;
} Machine;

// Why a rewrite made a Func.
typedef enum HelperKind {
    HELPER_NONE,
    HELPER_MERGE,        // of an `online`
    HELPER_PER_CHUNK,    // likewise, and its first index counts the chunks
    HELPER_CHUNK_TASKS,  // the results of chunks that run in parallel
    HELPER_CHUNK_TURNS,  // those of chunks that take turns
    HELPER_PARTIAL,      // of an `rfactor`
    HELPER_LANES,        // of one that is for vectors
    HELPER_COPY,         // of an input
    HELPER_WRITTEN_BACK, // what `cache_write` leaves behind, to stay at the root
    HELPER_COPIED_OUT,   // likewise, to go anywhere
} HelperKind;

// A schedule that the compiler refuses is planned again, with fewer kinds of directive.
typedef enum Restriction {
    RESTRICT_NOTHING,
    RESTRICT_TO_FACTORS, // does not count on lowering to find a loop's constant bound
    RESTRICT_TO_ROOT,    // nor rewrites, nor layouts
    RESTRICT_TO_STORAGE, // only says which Funcs are stored
} Restriction;

typedef struct Scheduler {
    Arena *arena;
    SchOptions options;
    SchAutoOptions auto_options;
    Machine machine;
    Restriction restriction;
    SchSchedule *schedule; // the result so far
    int user_directives;   // how many of its directives were given
    Map helper_kinds;      // by the Func's name

    ChoiceList choices;
    DecisionList decisions;
    NameList decision_funcs; // the Func that each bears on
} Scheduler;

// A checked copy with every field filled in. `given` may be NULL.
SchAutoOptions read_auto_options(Arena *arena, const SchAutoOptions *given);
Machine describe_machine(Arena *arena, const SchOptions *options,
                         const SchAutoOptions *auto_options);

// Takes every step, under the present restriction. Sets the schedule to NULL if its directives are
// refused.
void schedule_once(Scheduler *scheduler);

// Returns the choice for "func.aspect" if there is one among `values`, and otherwise `best`. `func`
// may be a stage's name.
int64_t decide(Scheduler *scheduler, const char *func, const char *aspect, int64_t best,
               const int64_t *values, int count);
#define DECIDE(scheduler, func, aspect, best, ...)                        \
    decide(scheduler, func, aspect, best, (const int64_t[]){__VA_ARGS__}, \
           COUNT(((const int64_t[]){__VA_ARGS__})))
// The choice for "func.aspect", or `otherwise`. It records nothing.
int64_t chosen(const Scheduler *scheduler, const char *func, const char *aspect, int64_t otherwise);

// Adds directives to the schedule. Returns false, and changes nothing, if they are refused.
bool try_directives(Scheduler *scheduler, const char *text);

HelperKind helper_kind_of(const Scheduler *scheduler, const char *func);
void set_helper_kind(Scheduler *scheduler, const char *func, HelperKind helper_kind);

// `stem`, or the like with a number, such that no Func or scalar has it.
const char *free_func_name(const Scheduler *scheduler, const char *stem);
// "2 * vec", or the plain number if it is no multiple of vec.
const char *show_lanes(const Scheduler *scheduler, int64_t lanes);

#endif
