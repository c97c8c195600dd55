// A schedule as data: the directives, in the order given, naming Funcs and loops as the text does.

#ifndef SCHEDULE_DIRECTIVE_H
#define SCHEDULE_DIRECTIVE_H

#include "algo/func.h"

#include <pthread.h>
#include <sched/schedule.h>

// The `id` of a SchStage.
typedef struct StageName {
    SchSchedule *schedule;
    const char *func;
    int update; // or SCH_PURE
} StageName;

// Each has a row in directive_table.c.
typedef enum DirectiveKind {
    DIRECTIVE_SPLIT,       // loops: loop, outer, inner; factors[0]; tail
    DIRECTIVE_TILE,        // loops: y, x, y_inner, x_inner; both factors; tail
    DIRECTIVE_FUSE,        // loops: outer, inner, fused
    DIRECTIVE_SKEW,        // loops: the loop, and the one that it is skewed by; factors[0]
    DIRECTIVE_REORDER,     // loops
    DIRECTIVE_VECTORIZE,   // one loop; perhaps factors[0]
    DIRECTIVE_UNROLL,      // likewise
    DIRECTIVE_PARALLEL,    // likewise
    DIRECTIVE_TENSORIZE,   // instruction; loops
    DIRECTIVE_GPU_BLOCKS,  // loops
    DIRECTIVE_GPU_THREADS, // loops
    DIRECTIVE_GPU_TILE,    // one to three loops, their inner loops, and as many factors
    DIRECTIVE_GPU_LANES,   // one loop; perhaps factors[0]
    DIRECTIVE_COMPUTE_ROOT,
    DIRECTIVE_COMPUTE_AHEAD,
    DIRECTIVE_COMPUTE_AT,   // consumer; one loop
    DIRECTIVE_COMPUTE_WITH, // `consumer` is the other stage; one loop
    DIRECTIVE_INLINE,
    DIRECTIVE_CACHE_READ,  // consumer; new_func; loops: its variables
    DIRECTIVE_WIDEN,       // likewise
    DIRECTIVE_CACHE_WRITE, // new_func
    DIRECTIVE_CLONE_IN,    // consumer; new_func
    DIRECTIVE_PEEL,        // one loop; factors[0]; new_func
    DIRECTIVE_EXPAND,
    DIRECTIVE_JOIN,      // new_func; loops: the other Funcs
    DIRECTIVE_TABULATE,  // new_func; loops: its variables
    DIRECTIVE_POLYPHASE, // loops: the variable, the new one; factors[0]; new_func
    DIRECTIVE_PRESUM,    // new_func
    DIRECTIVE_REBASE,    // one loop
    DIRECTIVE_SEPARATE,  // one loop; new_func
    DIRECTIVE_COARSEN,   // one loop; factors[0]; new_func
    DIRECTIVE_WINOGRAD,  // new_func; loops: the taps
    DIRECTIVE_NARROW,    // new_func
    DIRECTIVE_MIRROR,    // two loops; new_func
    DIRECTIVE_SCATTER,   // one loop
    DIRECTIVE_RUNNING,   // one loop; new_func
    DIRECTIVE_LOOKUP,    // new_func
    DIRECTIVE_RECORD,    // one loop; new_func
    DIRECTIVE_TALLY,
    DIRECTIVE_AS_UPDATE,
    DIRECTIVE_STEPS_FIRST, // loops: the variable
    DIRECTIVE_TRIM,        // new_func
    DIRECTIVE_RFACTOR,     // loops: the loop, the new variable; new_func
    DIRECTIVE_ONLINE,      // loops: the axis, the chunks, and any Funcs; factors[0]; new_func
    DIRECTIVE_ATOMIC,
    DIRECTIVE_SPECIALIZE, // factors[0] is the condition; perhaps new_func, which names a branch
    DIRECTIVE_PREFETCH,   // `consumer` is the source; the loop, perhaps an inner one; factors[0]
    DIRECTIVE_TRACE,
    // In these, `loops` names dimensions, except where there is a consumer.
    DIRECTIVE_STORE_ROOT,
    DIRECTIVE_STORE_AT, // consumer; one loop
    DIRECTIVE_HOIST_STORAGE_ROOT,
    DIRECTIVE_HOIST_STORAGE,   // consumer; one loop
    DIRECTIVE_STORE_IN,        // memory
    DIRECTIVE_BOUND,           // one dimension; both factors
    DIRECTIVE_FOLD_STORAGE,    // one dimension; factors[0]
    DIRECTIVE_SPLIT_STORAGE,   // dimension, outer, inner; factors[0]
    DIRECTIVE_REORDER_STORAGE, // dimensions
    DIRECTIVE_ALIGN_STORAGE,   // one dimension; factors[0]
    DIRECTIVE_SWIZZLE_STORAGE,
    DIRECTIVE_MULTIBUFFER, // factors[0]
} DirectiveKind;

// "compute_at".
const char *directive_name(DirectiveKind kind);
// "dot4", or NULL if it is not an instruction.
const char *instruction_name(SchInstruction instruction);

enum { MAX_FACTORS = 3 };

typedef struct Directive {
    DirectiveKind kind;
    Where where;
    StageName stage, consumer;
    const char *new_func;
    NameList loops;                   // those that vectorize and unroll make have a dot: "x.lanes"
    const Term *factors[MAX_FACTORS]; // or NULL
    SchTail tail;
    SchMemory memory;
    SchInstruction instruction;
} Directive;

bool is_gpu_directive(const Directive *directive);

// The factors that the target gives.
typedef enum MachineFactor { MACHINE_VEC, MACHINE_REGISTERS, MACHINE_FACTOR_COUNT } MachineFactor;

struct SchSchedule {
    Builder builder;
    const Algorithm *algorithm; // NULL only after an error
    const Term *machine[MACHINE_FACTOR_COUNT];
    TermList knobs;
    LIST(Directive) directives;
    struct Plan *plan; // the directives applied so far, to check the next and for listing
    // The errors of compiles, which may run at once. See errors.c.
    pthread_mutex_t reports_lock;
    struct Report *reports;
    SchError latest_error;
};

// Keeps the algorithm, which it must have, and the knobs, but not any error.
SchSchedule *schedule_without_directives(const SchSchedule *schedule);
// A schedule that has only this error.
SchSchedule *failed_schedule(SchError error);

// The builder, or NULL if the schedule is NULL or has an error.
Builder *schedule_builder(SchSchedule *schedule);
// Checks a directive whose parts the schedule owns, and appends it.
void schedule_add(SchSchedule *schedule, Directive directive);
SchStage schedule_stage(SchSchedule *schedule, const char *func, int update);
// For a setting that is no integer.
_Noreturn void refuse_knob_value(Arena *arena, const Term *knob, Number value);
// Or NULL.
const Term *find_machine_factor(const SchSchedule *schedule, const char *name);

// In errors.c, for work that only reads the schedule and may run on several threads, such as a
// compile. The first forgets this thread's last error, and returns whether the work may go ahead.
bool schedule_begin_work(SchSchedule *schedule);
void schedule_report(SchSchedule *schedule, SchError error);
void free_reports(SchSchedule *schedule);

#endif
