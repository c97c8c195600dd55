// The steps of lowering, one to a file. lower.c says in what order they run.

#ifndef LOWER_PASSES_H
#define LOWER_PASSES_H

#include "lower/lower.h"

// Of the variables that cut_vectors makes: inside every loop.
enum { LANE_DEPTH = INT32_MAX };

// These rewrite the program.
void share_loops(Lowering *lw);
void spare_snapshots(Lowering *lw);
void inline_pure_funcs(Lowering *lw);
void read_repeats_nearby(Lowering *lw);

// Over the tree of stages (nest/tree.h).
const Stmt *build_tree(Lowering *lw, const Stmt *nothing);
const Stmt *bound_loops(Lowering *lw, const Stmt *s);
const Stmt *slide_windows(Lowering *lw, const Stmt *s);
const Stmt *check_kept_funcs(Lowering *lw, const Stmt *s);
const Stmt *fold_recurrences(Lowering *lw, const Stmt *s);
const Stmt *check_widths(Lowering *lw, const Stmt *s);
const Stmt *check_dot_products(Lowering *lw, const Stmt *s);
const Stmt *prepare_matrix_tiles(Lowering *lw, const Stmt *s);
const Stmt *add_launches(Lowering *lw, const Stmt *s);
const Stmt *add_prefetches(Lowering *lw, const Stmt *s);
const Stmt *add_accumulators(Lowering *lw, const Stmt *s);
const Stmt *add_traces(Lowering *lw, const Stmt *s);
const Stmt *allocate_storage(Lowering *lw, const Stmt *s);
const Stmt *specialize_stages(Lowering *lw, const Stmt *s);
const Stmt *note_ahead_arguments(Lowering *lw, const Stmt *s);
const Stmt *finish_tree(Lowering *lw, const Stmt *s);

// Over a plain loop nest.
const Stmt *flatten_storage(Lowering *lw, const Stmt *s);
const Stmt *fetch_next_panels(Lowering *lw, const Stmt *s);
const Stmt *spread_strides(Lowering *lw, const Stmt *s);
const Stmt *specialize_strides(Lowering *lw, const Stmt *s);
const Stmt *sink_vector_loops(Lowering *lw, const Stmt *s);
const Stmt *separate_whole_tiles(Lowering *lw, const Stmt *s);
const Stmt *pad_edge_tiles(Lowering *lw, const Stmt *s);
const Stmt *vectorize_independent_work(Lowering *lw, const Stmt *s);
const Stmt *mark_wraps(Lowering *lw, const Stmt *s);
const Stmt *unswitch_reductions(Lowering *lw, const Stmt *s);
const Stmt *narrow_positions(Lowering *lw, const Stmt *s);
const Stmt *carry_in_registers(Lowering *lw, const Stmt *s);
const Stmt *pipeline_copies(Lowering *lw, const Stmt *s);
const Stmt *insert_barriers(Lowering *lw, const Stmt *s);
const Stmt *map_gpu_loops(Lowering *lw, const Stmt *s);
const Stmt *unroll_loops(Lowering *lw, const Stmt *s);
const Stmt *cut_vectors(Lowering *lw, const Stmt *s);
const Stmt *group_stores(Lowering *lw, const Stmt *s);
const Stmt *undo_fusion(Lowering *lw, const Stmt *s);
const Stmt *vectorize_scans(Lowering *lw, const Stmt *s);
const Stmt *expand_operators(Lowering *lw, const Stmt *s);
const Stmt *map_dot_products(Lowering *lw, const Stmt *s);
const Stmt *look_up_small_buffers(Lowering *lw, const Stmt *s);
const Stmt *predicate_cheap_updates(Lowering *lw, const Stmt *s);
const Stmt *predicate_dear_updates(Lowering *lw, const Stmt *s);
const Stmt *speed_gathers(Lowering *lw, const Stmt *s);
const Stmt *place_gpu_memory(Lowering *lw, const Stmt *s);
const Stmt *add_host_fetches(Lowering *lw, const Stmt *s);
const Stmt *assign_scratch(Lowering *lw, const Stmt *s);

// In uniform_tests.c. Takes the lane out of the comparisons of indices that are the same in all.
const Stmt *make_tests_uniform(Ir *ir, const Stmt *s, const Expr *lane);

// In accesses.c, for a flattened store inside a chain of loops and guards.
ExprList accesses_in(Ir *ir, const Stmt *s);
// Its elements are not adjacent from lane to lane.
bool is_scattered(Ir *ir, const Expr *access, const Expr *lane);
// Whether the target has a masked form of the access; or of all that varies with the lane.
bool has_mask(const Lowering *lw, const Expr *access, const Expr *lane);
// Whether a tile's guard is around a store that does little but gather. Without mask registers,
// each lane of each gather is a branch, so a scalar loop is as fast, and far quicker to compile.
bool is_mostly_masked_gathers(const Lowering *lw, const Stmt *s, const Expr *lane);
bool can_mask(Lowering *lw, const Stmt *s, const Expr *lane);
// Whether an index has a term that varies with `variable` and comes from a value: a load or a
// float.
bool follows_values(Ir *ir, const Expr *index, const Expr *variable);
// Whether it calls a C function or reports a trace, so that doing it again would show.
bool has_effects(Ir *ir, const Stmt *store);

// In predicates.c. Whether the store's `if` only compares data, and so keeps no load in bounds.
bool is_condition_on_data(const Expr *e, const Stmt *store);
// How many simple instructions take about as long as the operator alone.
int rough_instructions(const Expr *e);

// Whether it is the same whenever the statement runs.
bool is_fixed_address(Ir *ir, const Expr *index);

#endif
