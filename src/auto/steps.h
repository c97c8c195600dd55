// The steps of the automatic scheduler, in the order that steps.c takes them.

#ifndef AUTO_STEPS_H
#define AUTO_STEPS_H

#include "auto/graph.h"

// In rewrites.c. Each adds directives that make new Funcs, and returns whether it did. The graph is
// then out of date.
bool expand_short_sums(Graph *graph);
bool group_reductions_online(Graph *graph);
bool factor_long_reductions(Graph *graph);
bool factor_selections(Graph *graph);
bool keep_updates_in_cache(Graph *graph);

// Whether it is a short sum whose indices will be plain once its terms are written out.
bool has_offsets_from_a_table(const Def *def);
// Nothing yet says how it is computed.
bool is_untouched(const Node *node);

// In shortcuts.c, windows.c, convolutions.c, symmetry.c, transposes.c, tables.c, clones.c and
// siblings.c. They are rewrites too.
bool scatter_groups(Graph *graph);
bool scan_growing_ranges(Graph *graph);
bool rebase_windows(Graph *graph);
bool separate_windows(Graph *graph);
bool coarsen_windows(Graph *graph);
bool transform_convolutions(Graph *graph);
bool narrow_integers(Graph *graph);
bool mirror_symmetric_sums(Graph *graph);
bool presum_scatters(Graph *graph);
bool separate_phases(Graph *graph);
bool look_up_parts(Graph *graph);
bool tabulate_parts(Graph *graph);
bool clone_vast_funcs(Graph *graph);
bool clone_spread_funcs(Graph *graph);
bool join_reductions(Graph *graph);
bool join_outputs(Graph *graph);
bool join_recurrences(Graph *graph);

// The update of a Func that is one reduction over one range, or NULL.
const Def *simple_reduction(const Node *node);

typedef struct Followers {
    int count;
    const Def *product; // one with a dimension that the first lacks, as attention's result has
} Followers;

// The later reductions over the same range that read the one at this position.
Followers find_followers(Graph *graph, int position);
// Returns the name of the Func that merges the chunks, or NULL if it changes nothing.
const char *go_online(Graph *graph, const Def *def, int64_t size, bool is_parallel, bool contracts);

// In operands.c.

// The arguments of a cache_read.
typedef struct Copy {
    const char *input, *reader, *stem;
    NameList variables;
} Copy;

// The Funcs that name the input in their definitions as written.
NodeList direct_readers(const Graph *graph, const Node *input);
// Its variables are named after the indices at which `user` reads the input.
Copy describe_copy(Graph *graph, const Node *input, const Node *reader, const Def *user,
                   const char *suffix);
// Returns false if it is refused.
bool add_copy(Scheduler *scheduler, Copy copy);

// A directive that makes a Func.
typedef struct Rewrite {
    const char *func, *directive;
} Rewrite;
typedef LIST(Rewrite) RewriteList;

// The copies of sums' operands and results that might pay. Nothing is inlined yet.
RewriteList propose_operands(Graph *graph);
void mark_operands(Graph *graph);
// Once the user's block is settled, and then once the operand's is.
void lay_out_operands(Graph *graph, const Def *user);
void fit_block_to_panels(Graph *graph, Node *node);

// In inlining.c and layouts.c, which also try blocks.
void inline_funcs(Graph *graph, bool only_trivial_ones);
void choose_layouts(Graph *graph);
int count_reads(const Def *user, const Node *node);

// In blocks.c.

// The cheapest, for the present layouts.
RegisterTile best_block(const Graph *graph, Def *def, const Body *body);
// A sum that streams down a large operand repeats, for each term, what its best block would do once
// for each point. These are the cycles that this adds to a term.
double unhoisted_cycles(const Graph *graph, Def *def, const Body *body);
// Fills in the block's sums and its prices. Returns whether it fits in the registers.
bool price_block(const Graph *graph, const Def *def, const Body *body, RegisterTile *block);
// Settles each definition's block and loop order, and the Funcs that are computed for one block at
// a time.
void choose_blocks(Graph *graph);
// Whether lanes along the axis would each look something up in memory.
bool gathers_by_data(const Machine *machine, const Body *body, int lanes);
// 3 or 5 if a read divides the axis by that or by 6; or else 1. Such lanes take fixed shuffles if a
// vector holds whole periods, and gathers if not.
int odd_period(const Body *body, int lanes);
// The short axes that come last among those that are `ordered`. They number the parts of a small
// state, such as a matrix that each step updates, and are worth unrolling.
VariableSet state_axes(const Def *def, const Body *body, VariableSet ordered);
// Whether a narrow axis only chooses among values that its copies share, as in a small transform.
bool only_selects(const Def *def, const Body *body, int axis);
bool may_be_in_block(const Def *def, int axis);
// Its axes are the Func's dimensions, and then sums.
bool is_pointwise(const Def *def);
// It has sums, and each point stays in a register through them.
bool accumulates(const Def *def, const Body *body);
// Data says which point each of its terms goes to.
bool is_scatter(const Def *def, const Body *body);
int power_of_two_up_to(double n);

enum { MOST_UNROLLED_OPERATIONS = 400 };
// Of a block, for one step of its sums.
double written_operations(const Machine *machine, const Def *def, const Body *body,
                          const RegisterTile *block);

// In sum_loops.c. Fills in the block's `inner_sum`, and how its sums are unrolled.
void plan_sums(const Graph *graph, const Def *def, const Body *body, RegisterTile *block);

// In contractions.c.

// How many steps of the sum one dot-product instruction could take; or 0.
int dot_steps_of(const Graph *graph, const Def *def, const Body *body);
// With the lanes and the narrow axes of `start`.
RegisterTile best_register_tile(const Graph *graph, const Def *def, const Body *body,
                                RegisterTile start);
// As wide as the present one, which it returns if no other is near.
RegisterTile best_unfused_tile(const Graph *graph, const Def *def);
// Offers the next cheapest as a decision.
void settle_register_tile(Graph *graph, Def *def);

// In loop_order.c.
void choose_loop_order(Graph *graph, Def *def);
enum { STREAMED_ROWS = 16 }; // at once, while the next are prefetched
// A large input whose rows the sum goes down, and uses too few times to repay a packed copy; or
// NULL.
const LinearAccess *streamed_operand(const Machine *machine, const Def *def, const Body *body);
// Takes a reduction's terms in chunks, for which the large Funcs that it reads can be computed, if
// its tiles alone would be too large. A scatter has no tiles at all. Their blocks must be settled.
void cut_terms_for_producers(const Machine *machine, Def *def);
// The axes in the order of their loops, outermost first.
void order_axes(const Def *def, int *order);
// What taking its sum in chunks adds, for a box with these extents.
double chunk_cycles(const Machine *machine, const Def *def, const double *extents);

// In nesting.c.
void nest_in_blocks(Graph *graph);
// The axis of `host` that the member's dimension follows in all its reads, or NO_AXIS.
int host_axis(const Def *host, const Node *member, int dimension);
bool hosts_blocks(const Def *def);
// The reduction that takes each result of this short one as a term, as when a quantized product
// scales each block; or NULL. The two then share the registers.
const Def *sum_around(const Def *def);

// In groups.c.
void form_groups(Graph *graph);

// In shared_passes.c. The first comes before the loops are written, and the second after.
void pair_passes(Graph *graph);
void write_shared_loops(Graph *graph);

// In write_cpu.c and write_gpu.c. They return the directives. The second may first add rewrites.
const char *write_cpu_schedule(Graph *graph);
bool stage_inputs_for_gpu(Graph *graph);
const char *write_gpu_schedule(Graph *graph);

// In gpu_products.c. It is a rewrite.
bool tile_products_for_gpu(Graph *graph);
// In gpu_attention.c. Returns the graph after its rewrites.
Graph *fuse_attention_for_gpu(Graph *graph);

// In margins.c. The first is a rewrite.
bool trim_padding(Graph *graph);
// Of the definition's terms, the share that such blocks do not skip.
double untrimmed_share(const Def *def, const RegisterTile *block);
// Whether each point of the axis has an unrolled copy of its own.
bool spans_axis(const Def *def, const RegisterTile *block, int axis);

// In records.c. They are rewrites.
bool tally_steps(Graph *graph);
bool record_steps(Graph *graph);
bool make_updates_of_recurrences(Graph *graph);

// In recurrences.c. The first two are rewrites. The third adds the directives for the Funcs of
// cycles that the other steps leave alone.
bool put_steps_first(Graph *graph);
bool place_sums_at_steps(Graph *graph);
void schedule_cycles(Graph *graph);
// So that the Funcs which read them can be planned first.
void foresee_layouts_of_cycles(Graph *graph);

// In shares.c.
void weigh_decisions(Graph *graph);

#endif
