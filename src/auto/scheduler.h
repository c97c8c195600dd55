// What every step of the automatic scheduler shares. The steps are listed in steps.h.

#ifndef AUTO_SCHEDULER_H
#define AUTO_SCHEDULER_H

#include "auto/costs.h"
#include "auto/variant.h"
#include "schedule/directive.h"

typedef struct Machine {
    Target target;
    int vec, vector_bytes;
    int threads, block_threads;
    double l1_bytes, l2_bytes, l3_bytes;
    Costs costs;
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
    HELPER_COPY,         // of a sum's operand
    HELPER_WRITTEN_BACK, // what `cache_write` leaves behind
    HELPER_WIDENED,      // what `narrow` leaves behind, unless that is an output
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
    Restriction restriction;     // on every Func
    Map restrictions;            // on those that the compiler has refused something for, by name
    bool checks_each_rewrite;    // as a compile would, which is slow
    SchSchedule *schedule;       // the result so far
    const char *loop_directives; // the last part of it, with a line for each stage
    struct Graph *graph;         // that it came from
    int user_directives;         // how many of its directives were given
    Map per_step_sums;           // by name: the dimension that counts its steps
    Map helper_kinds;            // by the Func's name

    bool offers_choices; // the caller wants the decisions, or has made some
    bool skips_search;   // the caller's choices include what it would find
    ChoiceList choices;
    DecisionList decisions;
    Map decision_positions;  // by name
    NameList decision_funcs; // the Func that each bears on
} Scheduler;

// A checked copy with every field filled in. `given` may be NULL.
SchAutoOptions read_auto_options(Arena *arena, const SchAutoOptions *given);
Machine describe_machine(Arena *arena, const SchOptions *options,
                         const SchAutoOptions *auto_options);

// In search.c. Choices that lead to a cheaper plan than the steps would make by themselves.
ChoiceList search_plans(const Scheduler *start);
// Takes the steps that come before any loop directive is written.
struct Graph *plan_once(Scheduler *scheduler);
// Takes every step, under the present restrictions. Returns the refusal of its last directives, or
// no error.
SchError schedule_once(Scheduler *scheduler);

// What messages call Scheduler.loop_directives, and the directives before those.
extern const char loop_directives_name[], rewrites_name[];

typedef struct AutoRequest {
    SchSchedule *given;
    const SchOptions *options;
    const SchAutoOptions *auto_options;
    Scheduler scheduler; // which starts with an arena and any choices, and ends with the result
} AutoRequest;

// Takes an AutoRequest, within `attempt`.
void run_scheduler(void *closure);

// Returns the choice for "func.aspect" if there is one among `values`, and otherwise `best`. `func`
// may be a stage's name.
int64_t decide(Scheduler *scheduler, const char *func, const char *aspect, int64_t best,
               const int64_t *values, int count);
#define DECIDE(scheduler, func, aspect, best, ...)                        \
    decide(scheduler, func, aspect, best, (const int64_t[]){__VA_ARGS__}, \
           COUNT(((const int64_t[]){__VA_ARGS__})))
// The choice for "func.aspect", or `otherwise`. It records nothing.
int64_t chosen(const Scheduler *scheduler, const char *func, const char *aspect, int64_t otherwise);

// Adds directives to the schedule. If they are refused, it changes nothing, and returns why, or
// false.
SchError add_directives(Scheduler *scheduler, const char *name, const char *text);
bool try_directives(Scheduler *scheduler, const char *text);
// The same, but the whole schedule must then be one that compiles.
bool try_checked_directives(Scheduler *scheduler, const char *text);
// Why the schedule so far would not compile, or no error.
SchError find_refusal(Scheduler *scheduler);

Restriction restriction_of(const Scheduler *scheduler, const char *func);

HelperKind helper_kind_of(const Scheduler *scheduler, const char *func);
void set_helper_kind(Scheduler *scheduler, const char *func, HelperKind helper_kind);

// `stem`, or the like with a number, such that no Func or scalar has it.
const char *free_func_name(const Scheduler *scheduler, const char *stem);
// "2 * vec", or the plain number if it is no multiple of vec.
const char *show_lanes(const Scheduler *scheduler, int64_t lanes);

#endif
