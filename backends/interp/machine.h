// What the files of the interpreter share.

#ifndef INTERP_MACHINE_H
#define INTERP_MACHINE_H

#include "interp/interp.h"
#include "ir/tape.h"

// Steps, and the registers that end up with the results.
typedef struct Formula {
    Tape tape;
    LIST(int) results;
} Formula;

typedef struct Sweep {
    Formula range;  // begin and end; no steps for a pure variable
    int first_slot; // of a pure variable's least and greatest value
    bool reversed;
} Sweep;

typedef struct Rule {
    LIST(Sweep) variables;
    Formula condition; // no steps if there is none
    Formula body;      // the indices, then the values
    int live_slot;
    int shared; // as in Stage
    // Of the update of an extern stage, and otherwise NULL. Its body has no values.
    const struct ExternRule *call;
} Rule;

typedef struct Entity {
    const char *name;
    int id, rank;
    bool is_lazy, has_host;
    LIST(int) guests; // the ids of the recurrences whose host it is, in order
    LIST(Buffer) members;
    LIST(Rule) rules;
    int box_slots[SCH_MAX_RANK]; // of the least and greatest coordinate that is stored
} Entity;

struct Interpreter {
    LIST(Entity) entities; // producers first
    int id_count;
};

// One member's elements. Addresses wrap, so that element (0, 0, ...) need not exist.
typedef struct Storage {
    uintptr_t origin;
    uint64_t strides[SCH_MAX_RANK];
} Storage;

// A Func during one run. Only a recurrence is read while it is being computed, through others, and
// then from storage. So one set of registers serves.
typedef struct Instance {
    const Entity *entity;
    Storage *storage; // for each member; of one point, for a lazy Func that remembers nothing
    Storage is_known; // of a lazy Func that does, one byte a point
    bool remembers;
    bool is_busy; // a lazy Func's updates are running
    Bits *registers;
    int64_t *variables;
} Instance;

typedef struct Run {
    const Interpreter *interpreter;
    Arena arena;
    Arena of_one_call; // of an extern stage
    Frame *frame;
    const uint64_t *slots;
    Instance *instances; // by Function.id
    const char *allocating;
} Run;

// In interp.c.
Formula write_formula(const Program *program, Arena *owner, const Stage *stage,
                      const Expr *const *exprs, int count);
void evaluate(Run *run, Instance *instance, const Formula *formula);
Bits read_func(Run *run, Instance *instance, int member, const int64_t *at);
void *element(const Storage *storage, Type type, int rank, const int64_t *at);

static inline Bits result(const Instance *instance, const Formula *formula, int position) {
    return instance->registers[formula->results.items[position]];
}

// In callbacks.c.
Bits call_c_function_at(Run *run, const Formula *formula, const Step *step, const Bits *registers);
void report_step(Run *run, const Step *step, const Bits *registers);
// Sets the rule's `call` and its body.
void write_extern_rule(const Program *program, Arena *owner, const Stage *stage, Rule *rule);
// For the present point of its pure variables.
void run_extern_rule(Run *run, Instance *instance, const Rule *rule);

#endif
