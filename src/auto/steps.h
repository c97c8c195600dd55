// The steps of the automatic scheduler, in the order that steps.c takes them.

#ifndef AUTO_STEPS_H
#define AUTO_STEPS_H

#include "auto/graph.h"

// In rewrites.c. Each adds directives that make new Funcs, and returns whether it did. The graph is
// then out of date.
bool group_reductions_online(Graph *graph);
bool factor_long_reductions(Graph *graph);
bool factor_selections(Graph *graph);
// Needs the groups.
bool keep_updates_in_cache(Graph *graph);

// In copies.c.

// The arguments of a cache_read.
typedef struct Copy {
    const char *input, *reader, *stem, *variables;
} Copy;
typedef LIST(Copy) CopyList;

// The Funcs that name the input in their definitions as written.
NodeList direct_readers(const Graph *graph, const Node *input);
// Its variables are named after the indices at which `user` reads the input.
Copy describe_copy(Graph *graph, const Node *input, const Node *reader, const Def *user,
                   const char *suffix);
// Returns the new Func's name, or NULL if it is refused.
const char *add_copy(Scheduler *scheduler, Copy copy);
// Whether a long sum reads each point many times.
bool is_reused_by(const Node *node, const Def *user);
// The copies that might pay. Needs the inlining.
CopyList find_reused_inputs(Graph *graph);
// Whether it has a layout of its own, from which vectors are loaded. Needs the blocks.
bool is_useful_copy(const Node *copy);

// In inlining.c and layouts.c, which also choose the blocks.
void inline_funcs(Graph *graph, bool only_trivial_ones);
void choose_layouts(Graph *graph);

// In blocks.c.

// The cheapest, for the present layouts.
RegisterTile best_block(const Graph *graph, const Def *def, const Body *body);
// Settles each definition's block, and the Funcs that are computed for one block at a time.
void choose_blocks(Graph *graph);
// Its block's extent along an axis.
double block_extent(const Def *def, int axis);
// The axes in the order of their loops, outermost first.
void order_axes(const Def *def, int *order);
// Its axes are the Func's dimensions, and then sums.
bool is_pointwise(const Def *def);

// In nesting.c.
void nest_in_blocks(Graph *graph);
// The axis of `host` that the member's dimension follows in all its reads, or NO_AXIS.
int host_axis(const Def *host, const Node *member, int dimension);
bool hosts_blocks(const Def *def);

// In groups.c.
void form_groups(Graph *graph);

// In write_cpu.c and write_gpu.c. They return the directives. The second may first add rewrites.
const char *write_cpu_schedule(Graph *graph);
bool stage_inputs_for_gpu(Graph *graph);
const char *write_gpu_schedule(Graph *graph);

// In recurrences.c. The directives for the Funcs of cycles, which the other steps leave alone.
const char *write_cycle_schedules(Graph *graph);

// In shares.c.
void weigh_decisions(Graph *graph);

#endif
