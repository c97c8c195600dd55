// What the files that rewrite a group for `online` share. online.c shows the rewrite.

#ifndef SCHEDULE_REWRITES_ONLINE_REWRITE_H
#define SCHEDULE_REWRITES_ONLINE_REWRITE_H

#include "analysis/derived.h"
#include "schedule/rewrites/online.h"

typedef struct Online {
    ReducerGroup group;
    Ir *ir;
    Program *program;
    const Expr *size, *chunk; // of a chunk, and the variable that counts them
    bool has_tally;           // the terms are counted as they are added, in a last member of G

    // Of G, by dimension. Without footprints, the expressions are NULL.
    Bounds bounds[SCH_MAX_RANK], chunk_bounds;
    const Expr *is_live;
    const Expr *scale_bits; // an i32: the power of two by which weights or terms are scaled down
    const Expr *firsts[SCH_MAX_RANK]; // where a reducer that lacks the dimension is read
    const Bounds *boxes[MAX_REDUCERS];
    bool boxes_differ[SCH_MAX_RANK];

    Function *next; // the first Func that depends on the group; new ones go before it
    Map copies;     // each reducer's Function, and each between them, to its per-chunk copy
} Online;

// online_drafts.c
void find_group_regions(Online *online);
void keep_to_box(const Online *online, const Reducer *reducer, const Expr *const *variables,
                 Stage *stage);
Function *add_online_func(Online *online, const char *suffix, int rank);
void add_draft_variable(const Online *online, Draft *draft, Variable variable, Bounds bounds);
void add_pure_variable(const Online *online, Draft *draft, const Expr *symbol, Bounds bounds);
Draft new_draft(const Online *online, bool has_chunk);
Draft draft_over_group(const Online *online, bool has_chunk);
void finish_draft(const Online *online, Function *function, Draft draft, const Expr *is_live);

// online_chunks.c
Range chunk_range(const Online *online, Range whole);
const Expr *length_of(Ir *ir, Range range);
// `value` times 2^(direction * scale_bits).
const Expr *scaled(const Online *online, const Expr *value, int direction);
const Expr *mean_of(Ir *ir, const Reducer *deviation, const Expr *sum, const Expr *count);
const Expr *in_stage(const Online *online, const Reducer *reducer, const Stage *stage,
                     const Expr *e);
void add_chunk_reduction(Online *online, const Reducer *reducer);
const Function *add_chunk_results(Online *online);

// online_merge.c
const Function *add_merge(Online *online, const Function *chunks);
void read_back(const Online *online, const Function *state);

#endif
