// Lets two Funcs that read the same data share loops, where their shapes are too different to join.
//
// At the root, both take a band of a large source while it is in the cache, as a matrix's row sums
// and column sums can. In a tile, two stencils share the loads of each vector.

#include "auto/block_cost.h"
#include "auto/regions.h"
#include "auto/steps.h"

#include <math.h>
#include <string.h>

enum { MOST_COMPARED = 16, FEWEST_BANDS = 16, FEWEST_SHARED_LOADS = 3 };

// Whether a later node reads the earlier one, directly or not.
static bool leads_to(Arena *arena, const Node *earlier, const Node *later, Map *seen) {
    bool does = earlier == later;
    for (int u = 0; !does && u < earlier->users.count; u++) {
        const Node *user = earlier->users.items[u]->node;
        does = user->position <= later->position && map_add(arena, seen, user) &&
               leads_to(arena, user, later, seen);
    }
    return does;
}

static bool may_share_loops(const Graph *graph, const Node *node) {
    return is_stored(node) && is_untouched(node) && !node->function->cycle && !node->is_constant &&
           !is_careful(graph, node) && node->defs.count <= 2;
}

static bool are_independent(const Graph *graph, const Node *earlier, const Node *later) {
    return !leads_to(graph->arena, earlier, later, &(Map){0});
}

// How a definition's outermost loop goes down the rows of a source.
typedef struct Sweep {
    int axis;
    const Node *source; // NULL if there is no such
    int64_t rows_a_step, rows_a_block;
} Sweep;

// It must be at the root, with no tiles but for threads that share out its outermost loop.
static bool has_plain_loops(const Def *def, int outermost) {
    const TileGroup *group = def->group;
    const LoopAxis *rows = &def->axes.items[outermost];
    if (!group)
        return false;
    bool is_anchor = group->anchor == def;
    bool has = (is_anchor || def->node->place == PLACE_TILE) && def->chunk_axis == NO_AXIS &&
               !def->block.fuses_rows && !def->block.far_taps && !rows->is_dependent &&
               outermost != def->block.lanes && (rows->is_free || !group->is_parallel);
    for (int i = 0; has && is_anchor && i < group->members.count; i++)
        has = group->members.items[i]->place == PLACE_BLOCK;
    for (int a = 0; has && a < group->anchor->axes.count; a++)
        has = (is_anchor && a == outermost) || !is_cut(group, a);
    return has;
}

static Sweep find_sweep(const Graph *graph, const Def *def) {
    int order[MAX_AXES];
    order_axes(def, order);
    for (int i = 0; def->axes.count > 1 && i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        const Node *source = read->node;
        if (source == def->node || source->rank < 2 || source->place != PLACE_ROOT ||
            2 * node_bytes(source) < graph->scheduler->machine.l3_bytes)
            continue;
        const Coordinate *row = read->coordinates[source->order[0]];
        double slope = row->slopes[order[0]];
        if (row->uses != axis_bit(order[0]) || row->is_opaque || row->is_loose || slope < 1 ||
            slope > NARROW || slope != floor(slope) || !has_plain_loops(def, order[0]))
            continue;
        double block = block_extent(def, &def->block, order[0]) *
                       (order[0] == def->block.inner_sum ? def->block.steps : 1);
        return (Sweep){order[0], source, (int64_t)slope, (int64_t)(slope * block)};
    }
    return (Sweep){0};
}

static bool share_bands(Graph *graph, Def *first, Def *second) {
    Sweep sweeps[] = {find_sweep(graph, first), find_sweep(graph, second)};
    const Node *source = sweeps[0].source;
    if (!source || source != sweeps[1].source ||
        first->group->is_parallel != second->group->is_parallel)
        return false;
    const Machine *machine = &graph->scheduler->machine;
    int64_t unit = sweeps[0].rows_a_block * sweeps[1].rows_a_block /
                   (int64_t)greatest_common_divisor((uint64_t)sweeps[0].rows_a_block,
                                                    (uint64_t)sweeps[1].rows_a_block);
    double all_rows = span_length(source->dims[source->order[0]].span);
    double unit_bytes = node_bytes(source) / all_rows * (double)unit;
    int64_t rows = unit * (int64_t)fmax(1, machine->l2_bytes / 4 / unit_bytes);
    if (unit_bytes > machine->l3_bytes / 8 || (double)rows * FEWEST_BANDS > all_rows ||
        !are_independent(graph, first->node, second->node) ||
        !DECIDE(graph->scheduler, second->name, "shares_loops", true, 0, 1))
        return false;
    first->band_rows = rows / sweeps[0].rows_a_step;
    second->band_rows = rows / sweeps[1].rows_a_step;
    second->partner = first;
    return true;
}

static bool is_same_load(const LinearAccess *a, const LinearAccess *b) {
    bool is = a->node == b->node && a->uses == b->uses;
    for (int d = 0; is && d < a->node->rank; d++)
        is = plain_axis(a->coordinates[d]) == plain_axis(b->coordinates[d]) &&
             (!a->coordinates[d]->uses || plain_axis(a->coordinates[d]) != NO_AXIS) &&
             a->coordinates[d]->origin == b->coordinates[d]->origin;
    return is;
}

static bool is_a_row_of_vectors(const Def *def) {
    const RegisterTile *block = &def->block;
    return def->node->defs.count == 1 && block->lanes == def->axes.count - 1 &&
           block->lanes != NO_AXIS && block->rows == NO_AXIS && block->interleaved == NO_AXIS &&
           !block->unrolled && has_natural_order(def->node) && !hosts_blocks(def) &&
           def->node->place >= PLACE_TILE && def->node->place <= PLACE_SLIDING;
}

static bool share_vectors(Graph *graph, Def *first, Def *second) {
    bool are_alike = is_a_row_of_vectors(first) && is_a_row_of_vectors(second) &&
                     first->group == second->group && first->node->place == second->node->place &&
                     first->axes.count == second->axes.count &&
                     first->block.width == second->block.width;
    for (int a = 0; are_alike && a < first->axes.count; a++)
        are_alike = strcmp(first->axes.items[a].name, second->axes.items[a].name) == 0 &&
                    first->axes.items[a].trips == second->axes.items[a].trips;
    int shared = 0;
    for (int i = 0; are_alike && i < first->body.reads.count; i++)
        for (int k = 0; k < second->body.reads.count; k++)
            shared += is_same_load(&first->body.reads.items[i], &second->body.reads.items[k]);
    if (shared < FEWEST_SHARED_LOADS || !are_independent(graph, first->node, second->node) ||
        !DECIDE(graph->scheduler, second->name, "shares_loops", true, 0, 1))
        return false;
    second->partner = first;
    return true;
}

void pair_passes(Graph *graph) {
    NodeList stored = {0};
    for (int i = 0; i < graph->nodes.count; i++)
        if (may_share_loops(graph, graph->nodes.items[i]))
            APPEND(graph->arena, &stored, graph->nodes.items[i]);
    bool *is_taken = NEW_ARRAY(graph->arena, bool, stored.count + 1);
    for (int i = 0; i < stored.count; i++) {
        for (int k = i + 1; !is_taken[i] && k < stored.count && k <= i + MOST_COMPARED; k++) {
            Def *first = LAST(stored.items[i]->defs), *second = LAST(stored.items[k]->defs);
            if (!is_taken[k] &&
                (share_bands(graph, first, second) || share_vectors(graph, first, second)))
                is_taken[i] = is_taken[k] = true;
        }
    }
}

// Without these directives the loops are still right, so a refusal needs no new plan.
void write_shared_loops(Graph *graph) {
    Text text = {.arena = graph->arena};
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        const Def *def = node->defs.count ? LAST(node->defs) : NULL;
        if (def && def->partner)
            text_add(&text, "%s.compute_with(%s, %s)\n", def->name, def->partner->name,
                     def->band_rows ? def->sites.band : LAST(def->axes).name);
    }
    if (text.length)
        try_checked_directives(graph->scheduler, text_string(&text));
}
