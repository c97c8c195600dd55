// The steps of lowering, one to a file. lower.c says in what order they run.

#ifndef LOWER_PASSES_H
#define LOWER_PASSES_H

#include "lower/lower.h"

// Of the variables that cut_vectors makes: inside every loop.
enum { LANE_DEPTH = INT32_MAX };

// A Func that is substituted into its consumers, and so has no loops and no storage.
bool is_substituted(const Lowering *lw, const Function *function);
void inline_pure_funcs(Lowering *lw);
void read_repeats_nearby(Lowering *lw);
const Stmt *build_loop_nests(Lowering *lw);
// Takes one stage's nest.
const Stmt *specialize_stage(Lowering *lw, const StagePlan *plan, const Stmt *nest);

const Stmt *flatten_storage(Lowering *lw, const Stmt *s);
const Stmt *sink_vector_loops(Lowering *lw, const Stmt *s);
const Stmt *separate_whole_tiles(Lowering *lw, const Stmt *s);
const Stmt *pad_edge_tiles(Lowering *lw, const Stmt *s);
const Stmt *pipeline_copies(Lowering *lw, const Stmt *s);
const Stmt *insert_barriers(Lowering *lw, const Stmt *s);
const Stmt *map_gpu_loops(Lowering *lw, const Stmt *s);
const Stmt *unroll_loops(Lowering *lw, const Stmt *s);
const Stmt *cut_vectors(Lowering *lw, const Stmt *s);
const Stmt *group_stores(Lowering *lw, const Stmt *s);
const Stmt *expand_operators(Lowering *lw, const Stmt *s);
const Stmt *map_dot_products(Lowering *lw, const Stmt *s);
const Stmt *place_gpu_memory(Lowering *lw, const Stmt *s);
const Stmt *add_host_fetches(Lowering *lw, const Stmt *s);
const Stmt *assign_scratch(Lowering *lw, const Stmt *s);

// In accesses.c, for a flattened store inside a chain of loops and guards.
ExprList accesses_in(Ir *ir, const Stmt *s);
// Its elements are not adjacent from lane to lane.
bool is_scattered(Ir *ir, const Expr *access, const Expr *lane);
// Whether the target has masked forms of all that varies with the lane.
bool can_mask(Lowering *lw, const Stmt *s, const Expr *lane);

// Whether it is the same whenever the statement runs.
bool is_fixed_address(Ir *ir, const Expr *index);

// A Func that has loops of its own.
static inline bool is_realized(const Lowering *lw, const Function *function) {
    return function->is_needed && function->role != SCH_ROLE_INPUT && !is_substituted(lw, function);
}

#endif
