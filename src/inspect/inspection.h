// All that the page says about one schedule at one set of sizes.

#ifndef INSPECT_INSPECTION_H
#define INSPECT_INSPECTION_H

#include "analysis/estimates.h"
#include "cpu/cpu.h"
#include "inspect/outline.h"
#include "lower/lower.h"
#include "runtime/kernel.h"

// The value that a size, a parameter or anything that was set has on the page.
typedef struct Assumption {
    const char *name, *value;
    ValueSource source;
} Assumption;

// An inlined Func, and at how many distinct points one point of a stage evaluates it.
typedef struct InlinedUse {
    const Function *function;
    int points;
} InlinedUse;

typedef struct StageFacts {
    LIST(InlinedUse) inlined;
    Count computed, needed; // points
} StageFacts;

typedef struct FuncFacts {
    FunctionList producers; // that its definitions name
    FunctionList hosts;     // into whose loops it is inlined
    StageFacts *stages;
    Count computed, needed; // over all its stages
    Count bytes;            // of its storage, when that is largest,
    const int64_t *extents; // with these extents; NULL if it has none
    int rank;
    bool is_concurrent; // each thread or block has storage of its own
    const char *memory; // where that is, or NULL
} FuncFacts;

// A piece of the assembly that belongs to one loop, to one GPU kernel, or to neither.
typedef struct Section {
    const char *symbol; // of the function that starts here, or NULL
    const char *loop;   // its name, which for a GPU kernel is its stage's; or NULL
    NameList lines;
    LIST(int) functions; // ids
    int line;            // of the outline, or -1
    bool is_innermost;
} Section;

typedef struct Inspection {
    Arena *arena;
    SchOptions options;
    Cpu cpu;
    Ir ir;
    Signature signature;
    Lowering lw;

    LIST(Assumption) assumptions;
    NameList refusals; // the requirements and bounds that they break
    uint64_t *slots;   // the kernel's arguments, under those assumptions

    Outline outline;
    FuncFacts *funcs; // by Function.id
    LIST(Section) sections;
} Inspection;

// Fails through the arena, so call it under `attempt`.
Inspection *inspect(Arena *arena, const SchSchedule *schedule, const SchOptions *options,
                    SettingArray estimates);

// Its steps.

// In assumptions.c. Fills in the assumptions and the slots.
void assume_arguments(Inspection *inspection, SettingArray estimates);
// In recompute.c. The first comes before lowering. The second comes after count_runs and
// find_storage, since it replaces the footprints.
void find_uses(Inspection *inspection);
void count_points(Inspection *inspection);
// In storage.c. `final_nest` is fully lowered.
void find_storage(Inspection *inspection, const Stmt *final_nest);
// In assembly.c. Spoils the names of the final nest's loops.
void list_assembly(Inspection *inspection, const Lowering *final, const Stmt *final_nest);

#endif
