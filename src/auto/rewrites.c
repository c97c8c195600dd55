// The directives that add Funcs: where each pays, and its arguments.

#include "auto/block_cost.h"
#include "auto/cycles.h"
#include "auto/steps.h"

#include <math.h>
#include <string.h>

enum {
    KEYS_TO_A_CHUNK = 512,
    ROWS_OF_A_PRODUCT = 64,
    WORTH_THREADS = 1 << 16, // points
    PARTS_PER_THREAD = 8,
    PURE_FUNCS_BETWEEN = 3,
    TERMS_OF_A_WINDOW = 11,
    MOST_TERMS_WRITTEN_OUT = 32,
    REUSE_OF_WEIGHTS = 16,
};

bool is_untouched(const Node *node) {
    return !node->is_claimed && !node->must_inline && !node->function->is_pinned &&
           node->function->role != SCH_ROLE_STATE;
}

static double free_points(const Def *def) {
    double points = 1;
    for (int a = 0; a < def->axes.count; a++)
        points *= def->axes.items[a].is_free ? def->axes.items[a].trips : 1;
    return points;
}

// How many tasks it takes to keep the machine busy.
static double wanted_tasks(const Machine *machine) {
    return machine->target.gpu    ? exp2(ceil(log2(2 * gpu_costs.multiprocessors)))
           : machine->threads > 1 ? 4 * machine->threads
                                  : 1;
}

// expand

static bool is_short_sum(const Graph *graph, const Node *node, double most_terms) {
    double terms = 0;
    for (int k = 1; k < node->defs.count; k++) {
        const Def *def = node->defs.items[k];
        terms += summed_trips(def);
        for (int a = node->rank; a < def->axes.count; a++)
            terms = def->axes.items[a].extent.is_guessed ? INFINITY : terms;
    }
    return node->defs.count > 1 && terms <= most_terms && !node->helper_kind &&
           (is_untouched(node) || (node->function->cycle && !node->is_placed_by_user)) &&
           !is_restricted(graph, node, RESTRICT_TO_ROOT) &&
           !why_not_expanded(graph->plan, node->function).note;
}

// An operand that many points share, and that is not the same for all, is best kept in a register
// tile. A window that only moves with the point is no such.
static bool has_weights(const Def *def) {
    VariableSet pure = axis_bit(def->node->rank) - 1;
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        bool has_own_terms = false;
        for (int d = 0; d < read->node->rank; d++)
            has_own_terms |= read->coordinates[d]->uses && !(read->coordinates[d]->uses & pure);
        if (has_own_terms && read->uses & pure &&
            def->points >= REUSE_OF_WEIGHTS * read->node->points)
            return true;
    }
    return false;
}

// Whether its `if` is decided once its short axes are unrolled.
static bool has_foregone_condition(const Def *def) {
    bool has = def->body.bounded != 0;
    for (VariableSet rest = def->body.bounded; rest; rest &= rest - 1) {
        const LoopAxis *axis = &def->axes.items[__builtin_ctzll(rest)];
        has &= axis->extent.is_fixed && (!axis->is_pure || axis->trips <= TERMS_OF_A_WINDOW);
    }
    return has;
}

// Whether it is in the cycle of a recurrence that could then take its lanes across small states.
static bool is_within_a_state(const Graph *graph, const Node *sum) {
    for (int i = 0; sum->function->cycle && i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->function->is_recurrence && node->function->cycle == sum->function->cycle &&
            state_axes_of_recurrence(node->defs.items[0]))
            return true;
    }
    return false;
}

bool has_offsets_from_a_table(const Def *def) {
    VariableSet pure = axis_bit(def->node->rank) - 1, in_tables = 0, looked_up = 0;
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        in_tables |= read->node->function->table_window && !(read->uses & pure) ? read->uses : 0;
        for (int d = 0; d < read->node->rank; d++)
            looked_up |= read->coordinates[d]->by_data;
    }
    return in_tables & looked_up && summed_trips(def) <= MOST_TERMS_WRITTEN_OUT;
}

static bool is_worth_expanding(const Graph *graph, const Node *node) {
    const Def *sum = LAST(node->defs);
    return has_foregone_condition(sum) || has_offsets_from_a_table(sum) ||
           (is_short_sum(graph, node, TERMS_OF_A_WINDOW) &&
            (!has_weights(sum) || is_within_a_state(graph, node)));
}

// A formula reads all its rows at once, and has no register tile to share them. Many rows overflow
// a set of the cache if their distance is a power of two, which the model does not see.
static bool may_expand(const Graph *graph, const Node *node) {
    return is_short_sum(graph, node, TERMS_OF_A_WINDOW) ||
           (is_short_sum(graph, node, MOST_TERMS_WRITTEN_OUT) &&
            (!has_weights(LAST(node->defs)) || has_foregone_condition(LAST(node->defs))));
}

// As a formula, such a sum can be inlined, and can slide.
bool expand_short_sums(Graph *graph) {
    Text text = {.arena = graph->arena};
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (is_short_sum(graph, node, NARROW) ||
            (may_expand(graph, node) && DECIDE(graph->scheduler, node->name, "expands",
                                               is_worth_expanding(graph, node), 0, 1)))
            text_add(&text, "%s.expand()\n", node->name);
    }
    return text.length && try_directives(graph->scheduler, text_string(&text));
}

// online

const Def *simple_reduction(const Node *node) {
    const Def *def = node->defs.count == 2 && is_untouched(node) && !node->helper_kind
                         ? node->defs.items[1]
                         : NULL;
    return def && def->can_regroup && def->axes.count == node->rank + 1 &&
                   is_summed(&LAST(def->axes))
               ? def
               : NULL;
}

Followers find_followers(Graph *graph, int position) {
    const Def *first = graph->nodes.items[position]->defs.items[1];
    Span range = LAST(first->axes).extent.span;
    Followers followers = {0};
    Map depends = {0};
    map_add(graph->arena, &depends, first->node);
    for (int i = position; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (!map_get(&depends, node))
            continue;
        const Def *def = simple_reduction(node);
        bool follows = def && LAST(def->axes).extent.span.lo == range.lo &&
                       LAST(def->axes).extent.span.hi == range.hi;
        followers.count += follows && i > position;
        followers.product = follows && node->rank > first->node->rank ? def : followers.product;
        for (int u = 0; (follows || node->defs.count == 1) && u < node->users.count; u++)
            map_add(graph->arena, &depends, node->users.items[u]->node);
    }
    return followers;
}

const char *go_online(Graph *graph, const Def *def, int64_t size, bool is_parallel,
                      bool contracts) {
    Scheduler *scheduler = graph->scheduler;
    Arena *arena = graph->arena;
    const char *merged = free_func_name(scheduler, "merged"),
               *results = format(arena, "%s_chunk", merged);
    const char *chunk = "chunk";
    for (int n = 2, i = 0; i < graph->nodes.count; i++)
        for (int k = 0; k < graph->nodes.items[i]->defs.count; k++)
            while (find_name(graph->nodes.items[i]->defs.items[k]->loops, chunk) >= 0)
                chunk = format(arena, "chunk%d", n++);
    SchSchedule *without = scheduler->schedule;
    int known = without->plan->program->functions.count;
    if (!try_directives(scheduler, format(arena, "%s.online(%s, %s, %lld, %s)", def->node->name,
                                          LAST(def->axes).name, chunk, (long long)size, merged)))
        return NULL;
    Plan *plan = scheduler->schedule->plan;
    const Program *program = plan->program;
    // Scaling down costs the tiniest terms their last digits, and only attention gains enough for
    // that. An f16 weight that is 0 as written would not be so in its chunk.
    const Function *group = map_get_name(&program->functions_by_name, merged);
    const FunctionPlan *merge = function_plan(plan, group);
    bool is_fast_on_gpu = scheduler->machine.target.gpu && plan->math == SCH_MATH_FAST;
    if (group->members.count == 1 || (merge->is_scaled_down && !contracts) ||
        (merge->has_f16_weights && !is_fast_on_gpu)) {
        scheduler->schedule = without;
        return NULL;
    }
    for (int id = known; id < program->functions.count; id++)
        set_helper_kind(scheduler, program->functions.items[id]->name, HELPER_PER_CHUNK);
    set_helper_kind(scheduler, merged, is_parallel ? HELPER_NONE : HELPER_MERGE);
    set_helper_kind(scheduler, results, is_parallel ? HELPER_CHUNK_TASKS : HELPER_CHUNK_TURNS);
    return merged;
}

bool group_reductions_online(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    const Machine *machine = &scheduler->machine;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Def *def = simple_reduction(graph->nodes.items[i]);
        // A causal range is half its longest on average.
        double length =
            def ? fmin(span_length(LAST(def->axes).extent.span), 2.5 * LAST(def->axes).trips) : 0;
        Followers followers = length > KEYS_TO_A_CHUNK ? find_followers(graph, i) : (Followers){0};
        if (!followers.count)
            continue;
        bool is_parallel =
            free_points(def) < wanted_tasks(machine) && def->points >= WORTH_THREADS / 8.0;
        // A product after it wants many rows at once in the cache.
        double rows = followers.product ? ROWS_OF_A_PRODUCT : 1;
        bool pays = is_parallel || rows * length * def->node->bytes >= machine->l2_bytes / 2;
        int64_t size = DECIDE(scheduler, def->node->name, "chunk", pays ? KEYS_TO_A_CHUNK : 0, 0,
                              128, 256, 512, 1024, 2048);
        if (size && go_online(graph, def, size, is_parallel, followers.product))
            return true;
    }
    return false;
}

// rfactor

// Splits the axis, and makes its outer or its inner loop the last dimension of the Func `name`.
static bool apply_rfactor_to(Graph *graph, const Def *def, const LoopAxis *axis, const char *factor,
                             bool takes_inner, const char *name) {
    Loops loops = start_loops(graph, def);
    for (int d = 0; d < def->node->rank; d++)
        APPEND(graph->arena, &loops.used, def->node->defs.items[0]->axes.items[d].name);
    const char *inner =
        split_off(&loops, axis->name, format(graph->arena, "%si", axis->name), factor, NULL);
    put_directive(&loops, "rfactor(%s, %s, %s)", takes_inner ? inner : axis->name,
                  new_loop_name(&loops, takes_inner ? "lane" : "part"), name);
    Text text = {.arena = graph->arena};
    finish_loops(&loops, &text);
    return try_directives(graph->scheduler, text_string(&text));
}

// Of the largest other reduction that it reads, itself or through a few pure Funcs.
static double largest_sum_bytes(const Def *def, int depth) {
    double bytes = 0;
    Node *previous = NULL;
    for (int i = 0; i < def->body.reads.count; i++) {
        Node *node = def->body.reads.items[i].node;
        if (node == previous || node == def->node || !is_intermediate(node) || !node->defs.count ||
            node->function->cycle || node->is_constant)
            continue;
        previous = node;
        bytes = fmax(bytes, node->defs.count > 1 ? node_bytes(node)
                            : depth > 0          ? largest_sum_bytes(node->defs.items[0], depth - 1)
                                                 : 0);
    }
    return bytes;
}

// It is 1 for an update with no reduction loop.
static double first_reduction_trips(const Def *def) {
    for (int a = 0; a < def->axes.count; a++)
        if (!def->axes.items[a].is_free)
            return def->axes.items[a].trips;
    return 1;
}

// Threads that shared out the lanes would each read a narrow strip, unless what the lanes read is
// packed ahead, in panels.
static double lanes_of_a_task(const Machine *machine, const Def *def, const RegisterTile *block) {
    bool is_packed = accumulates(def, &def->body);
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        is_packed &= read->node == def->node || !(read->uses >> block->lanes & 1) ||
                     (read->node->is_constant && read->node->rank > 1);
    }
    return fmin(def->axes.items[block->lanes].trips, (is_packed ? 4.0 : 64.0) * machine->vec);
}

static bool factor_reduction(Graph *graph, Def *def) {
    Scheduler *scheduler = graph->scheduler;
    const Machine *machine = &scheduler->machine;
    double parts =
        machine->target.gpu ? wanted_tasks(machine) : PARTS_PER_THREAD * machine->threads;
    RegisterTile block = best_block(graph, def, &def->body);
    bool is_vector =
        block.lanes != NO_AXIS && def->axes.items[block.lanes].is_free && !machine->target.gpu;
    double tasks = free_points(def) / (is_vector ? lanes_of_a_task(machine, def, &block) : 1);
    // A total has no loop to compute its terms in, a few at a time, until it has parts.
    double pieces = machine->target.gpu || free_points(def) > 1
                        ? 0
                        : 4 * largest_sum_bytes(def, PURE_FUNCS_BETWEEN) / machine->l2_bytes;
    if (pieces > 4 * PARTS_PER_THREAD) {
        parts = fmax(parts, fmin(pieces, first_reduction_trips(def)));
        tasks = 0;
    }
    // Each part of a large histogram has to be cleared and merged, but vectors do that.
    double least_terms = !machine->target.gpu && block.lanes == NO_AXIS ? 3 : 16; // for each point
    while (!machine->target.gpu && parts >= 2 * machine->threads && machine->threads > 1 &&
           16 * parts * def->node->points > def->points)
        parts /= 2;
    if (def->points < WORTH_THREADS || tasks >= wanted_tasks(machine) ||
        least_terms * parts * def->node->points > def->points)
        return false;
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        if (axis->is_free || axis->trips < parts / 2)
            continue;
        // Round sizes hold whole vectors, but threads need parts that are nearly equal.
        double even = fmin(axis->trips / parts, 0x1p26),
               unit = exp2(ceil(log2(even)) - (machine->target.gpu || even < 0x1p12 ? 0 : 5));
        int64_t usual = (int64_t)(unit * ceil(even / unit));
        int64_t size = DECIDE(scheduler, def->name, "part", usual, 0, (usual + 3) / 4,
                              (usual + 1) / 2, 2 * usual, 4 * usual);
        if (size == 0)
            return false;
        const char *name =
            free_func_name(scheduler, format(graph->arena, "%s_parts", def->node->name));
        set_helper_kind(scheduler, name, HELPER_PARTIAL);
        return apply_rfactor_to(graph, def, axis, format(graph->arena, "%lld", (long long)size),
                                false, name);
    }
    return false;
}

static bool is_exact_selection(const Def *def) {
    bool has_range = def->axes.count && !LAST(def->axes).is_pure;
    return has_range && def->stage->values.count > 1 &&
           def->stage->values.items[0]->op == OP_SELECT;
}

bool factor_long_reductions(Graph *graph) {
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        for (int k = 1; is_untouched(node) && !node->helper_kind && k < node->defs.count; k++)
            if (node->defs.items[k]->can_regroup || is_exact_selection(node->defs.items[k]))
                has_changed |= factor_reduction(graph, node->defs.items[k]);
    }
    return has_changed;
}

// A selection cannot keep a partial result in each lane, except in a Func that has a dimension for
// them.
static bool factor_lanes(Graph *graph, const Def *def) {
    Scheduler *scheduler = graph->scheduler;
    int last = def->axes.count - 1, width = 2 * scheduler->machine.vec;
    const LoopAxis *axis = &def->axes.items[last];
    bool is_contiguous = false;
    for (int i = 0; i < def->body.reads.count; i++)
        // Another reduction can instead be laid out to suit a free axis.
        is_contiguous |=
            access_stride(&def->body.reads.items[i], last) == 1 &&
            (def->body.reads.items[i].node->defs.count < 2 || free_points(def) < width);
    if (!is_summed(axis) || axis->trips < 16 * width || !is_contiguous ||
        !DECIDE(scheduler, def->name, "by_lanes", true, 0, 1))
        return false;
    const char *name = free_func_name(scheduler, format(graph->arena, "%s_lanes", def->node->name));
    set_helper_kind(scheduler, name, HELPER_LANES);
    return apply_rfactor_to(graph, def, axis, show_lanes(scheduler, width), true, name);
}

bool factor_selections(Graph *graph) {
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (is_untouched(node) && node->defs.count == 2 && is_exact_selection(node->defs.items[1]))
            has_changed |= factor_lanes(graph, node->defs.items[1]);
    }
    return has_changed;
}

// cache_write

// A large output goes through memory once for each definition, unless all are run on one tile after
// another. A plain sum is left to operands.c.
static bool wants_cache_write(const Graph *graph, const Node *node) {
    if (!is_untouched(node) || node->helper_kind || node->function->cycle || node->defs.count < 2 ||
        node_bytes(node) < 4 * graph->scheduler->machine.l2_bytes ||
        is_restricted(graph, node, RESTRICT_TO_ROOT) ||
        (is_intermediate(node) && node->users.count == 1 &&
         is_pointwise(LAST(node->users.items[0]->node->defs))) ||
        (node->defs.count == 2 && is_pointwise(node->defs.items[1]) &&
         accumulates(node->defs.items[1], &node->defs.items[1]->body)))
        return false;
    for (int d = 0; d < node->rank; d++) {
        bool is_pure = !is_narrow(node->dims[d]) && span_length(node->dims[d].span) > 1;
        for (int k = 1; k < node->defs.count; k++) {
            const Def *def = node->defs.items[k];
            int axis = plain_axis(def->body.write.coordinates[d]);
            is_pure &= axis != NO_AXIS && def->axes.items[axis].is_pure;
        }
        if (is_pure)
            return true;
    }
    return false;
}

bool keep_updates_in_cache(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (!wants_cache_write(graph, node))
            continue;
        const char *name = free_func_name(scheduler, format(graph->arena, "%s_tile", node->name));
        if (DECIDE(scheduler, node->name, "in_tiles",
                   node->defs.count > 2 || is_pointwise(node->defs.items[1]), 0, 1) &&
            try_directives(scheduler,
                           format(graph->arena, "%s.cache_write(%s)", node->name, name))) {
            set_helper_kind(scheduler, node->name, HELPER_WRITTEN_BACK);
            has_changed = true;
        }
    }
    return has_changed;
}
