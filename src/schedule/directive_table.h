// The table of directives: how each is written, and the function that applies it. The C API, the
// parser, the printer and the plan all follow it.

#ifndef SCHEDULE_DIRECTIVE_TABLE_H
#define SCHEDULE_DIRECTIVE_TABLE_H

#include "schedule/loops.h"

// Each fills the next free place of its kind in a Directive, or in DirectiveArguments.
typedef enum ArgumentKind {
    ARGUMENT_END,
    ARGUMENT_LOOP,       // or a dimension
    ARGUMENT_NEW_LOOP,   // a name to make
    ARGUMENT_MORE_LOOPS, // any number, as the last argument
    ARGUMENT_TILING,     // the only argument: n loops, their n inner loops, and n factors
    ARGUMENT_FACTOR,
    ARGUMENT_CONDITION, // on sizes and parameters; it goes in `factors`
    ARGUMENT_TAIL,
    ARGUMENT_MEMORY,
    ARGUMENT_INSTRUCTION,
    ARGUMENT_CONSUMER,      // g or g.update(k)
    ARGUMENT_NEW_FUNC,      // acc
    ARGUMENT_NEW_FUNC_VARS, // Bp(k, j); the variables go in `loops`
} ArgumentKind;

enum { MAX_DIRECTIVE_ARGUMENTS = 8 };

typedef struct DirectiveInfo {
    const char *name;
    const char *usage; // the arguments, for messages
    ArgumentKind arguments[MAX_DIRECTIVE_ARGUMENTS + 1];
    int required; // the first so many
    // A row has one of these. The first is for a directive on one stage's loops.
    void (*edit_loops)(const Edit *edit);
    void (*apply)(Plan *plan, const Directive *directive);
    bool needs_gpu, needs_update;
} DirectiveInfo;

// NULL past the last kind.
const DirectiveInfo *directive_info(DirectiveKind kind);

// The words for an enum's values, or NULL for any other number: "guard", "stack", "dot4".
const char *tail_name(SchTail tail);
const char *memory_name(SchMemory memory);

// A directive's arguments as the caller gave them, with zero for whatever was left out.
typedef struct DirectiveArguments {
    SchStage consumer;
    const char *new_func;
    const char *const *loops;
    int loop_count;
    SchOperand factors[MAX_FACTORS];
    SchTail tail;
    SchMemory memory;
    SchInstruction instruction;
} DirectiveArguments;

// In directives.c. Checks and copies the arguments, and adds the directive to the stage's schedule.
// Returns the Func that it makes, if any.
SchStage record_directive(SchWhere where, SchStage stage, DirectiveKind kind,
                          DirectiveArguments given);

#endif
