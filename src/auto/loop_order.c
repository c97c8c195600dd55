// The order of a definition's loops around its block, and the chunks of a long sum.

#include "auto/block_cost.h"
#include "auto/caches.h"
#include "auto/steps.h"

#include <math.h>

enum { ROWS_FROM_A_SUM = 8, FEWEST_TERMS_TO_A_CHUNK = 128, SHORTEST_CHUNK = 32, CHUNK_SIZES = 6 };

void order_axes(const Def *def, int *order) {
    // Loops follow the layout, and sums come inside them.
    enum { OUTER = -2 * SCH_MAX_RANK, LANES = SCH_MAX_RANK + 1 };
    const Node *node = def->node;
    const RegisterTile *block = &def->block;
    int keys[MAX_AXES], count = def->axes.count;
    for (int a = 0; a < count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        keys[a] = LANES + (block->is_streaming ? -1 : 1);
        for (int i = 0; i < node->rank; i++)
            keys[a] = axis->dimension == node->order[i] ? i : keys[a];
        if (a == block->lanes && axis->is_free)
            keys[a] = LANES;
        keys[a] += def->outer_axes >> a & 1 ? OUTER : 0;
        if (a == def->chunk_axis && node->helper_kind == HELPER_MERGE)
            keys[a] = 2 * OUTER;
        if (def->holds_sites && def->still_axes >> a & 1)
            keys[a] = 3 * OUTER;
        int i = a;
        for (; i > 0 && keys[order[i - 1]] > keys[a]; i--)
            order[i] = order[i - 1];
        order[i] = a;
    }
    // Those that are not free keep the order in which they were written, but for the inner sum.
    for (int i = 0, next = 0; i < count; i++) {
        if (def->axes.items[order[i]].is_free)
            continue;
        while (next < count && (def->axes.items[next].is_free || next == block->inner_sum))
            next++;
        order[i] = next < count ? next++ : block->inner_sum;
    }
}

double chunk_cycles(const Machine *machine, const Def *def, const double *extents) {
    if (def->chunk_axis == NO_AXIS || def->block.is_streaming || is_scatter(def, &def->body) ||
        def->node->helper_kind == HELPER_MERGE)
        return 0;
    // Each chunk loads and stores the sums, which are cleared beforehand.
    double vectors = (double)def->node->bytes / machine->vector_bytes;
    for (int a = 0; a < def->axes.count; a++)
        vectors *= def->axes.items[a].is_free ? extents[a] : 1;
    return vectors * ceil(extents[def->chunk_axis] / def->chunk_size) * 2 *
           (machine->costs.load + machine->costs.store);
}

static double nest_cycles(const Machine *machine, const Def *def) {
    double extents[MAX_AXES];
    for (int a = 0; a < def->axes.count; a++)
        extents[a] = def->axes.items[a].trips;
    return overlapped(def->points * def->block.cycles, reuse_cycles(machine, def, extents),
                      machine->costs.memory_overlap) +
           chunk_cycles(machine, def, extents);
}

// The free axes of the operands that are loaded as vectors and shared among the rows. With those
// outermost, one panel of each serves all the rows before the next is touched.
static VariableSet panel_axes(const Def *def) {
    const RegisterTile *block = &def->block;
    VariableSet axes = 0, free_axes = 0;
    for (int a = 0; a < def->axes.count; a++)
        free_axes |= def->axes.items[a].is_free ? axis_bit(a) : 0;
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        if (read->node != def->node && read->uses >> block->lanes & 1 &&
            !(read->uses & (axis_bit(block->rows) | axis_bit(block->layers))))
            axes |= read->uses & free_axes;
    }
    return axes;
}

static bool may_take_chunks(const Def *def) {
    const RegisterTile *block = &def->block;
    bool may = is_pointwise(def) && !def->node->helper_kind && block->is_register_tile &&
               !block->unrolled_sums && !block->is_streaming &&
               !is_summed(&def->axes.items[block->lanes]);
    for (int a = 0; a < def->axes.count; a++)
        may &= !def->axes.items[a].is_dependent;
    return may;
}

// The sizes of chunk to try, after 0 for none.
static int list_chunks(const Def *def, int axis, int64_t *sizes) {
    double trips = def->axes.items[axis].trips, others = summed_trips(def) / trips;
    int count = 1;
    sizes[0] = 0;
    for (int64_t size = power_of_two_up_to(fmax(FEWEST_TERMS_TO_A_CHUNK / others, SHORTEST_CHUNK));
         may_take_chunks(def) && 1.5 * (double)size <= trips && count < CHUNK_SIZES; size *= 2)
        sizes[count++] = size;
    return count;
}

static void set_chunks(Def *def, int axis, int64_t size) {
    def->chunk_axis = size ? axis : NO_AXIS;
    def->chunk_size = (double)size;
}

// Then that one may be computed a few rows ahead, and share their trip through the cache.
static bool reads_a_sum(const Def *def) {
    for (int i = 0; i < def->body.reads.count; i++)
        if (def->body.reads.items[i].node != def->node &&
            def->body.reads.items[i].node->defs.count > 1)
            return true;
    return false;
}

// Whether the definition's smallest tile would need too much of the Func to keep it in the cache.
static bool is_worth_chunks(const Machine *machine, const Def *def, const LinearAccess *read) {
    const Node *node = read->node;
    double bytes = node_bytes(node);
    if (is_scatter(def, &def->body))
        return bytes > machine->l2_bytes / 2;
    for (int a = 0; a < def->axes.count; a++)
        if (def->axes.items[a].is_free && read->uses >> a & 1)
            bytes *= fmin(1, block_extent(def, &def->block, a) / def->axes.items[a].trips);
    return node->defs.count > 1 && !node->helper_kind && bytes > machine->l2_bytes;
}

void cut_terms_for_producers(const Machine *machine, Def *def) {
    enum { TERMS_TO_A_CHUNK = 2048 };
    bool is_plain_sum =
        accumulates(def, &def->body) && is_pointwise(def) && !def->node->helper_kind &&
        !def->node->function->cycle && !def->block.is_streaming && !def->block.unrolled_sums &&
        !def->block.dot_steps && !def->block.far_taps && def->block.lanes != NO_AXIS &&
        def->axes.items[def->block.lanes].is_free && !hosts_blocks(def);
    if (def->chunk_axis != NO_AXIS || (!is_plain_sum && !is_scatter(def, &def->body)))
        return;
    int axis = 0;
    while (def->axes.items[axis].is_free)
        axis++;
    double unit = 0; // of the producers' blocks
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        const Node *node = read->node;
        if (node == def->node || !is_intermediate(node) || !is_stored(node) ||
            !(read->uses >> axis & 1) || !is_worth_chunks(machine, def, read))
            continue;
        int d = dimension_along(read, axis);
        const Def *last = LAST(node->defs);
        unit = fmax(unit, d >= 0 && is_pointwise(last) ? block_extent(last, &last->block, d) : 1);
    }
    const LoopAxis *first = &def->axes.items[axis];
    double terms = summed_trips(def) / first->trips * (is_plain_sum ? def->block.width / 2.0 : 1);
    double size = unit * power_of_two_up_to(TERMS_TO_A_CHUNK / terms / fmax(unit, 1));
    if (is_summed(first) && !first->is_dependent && 4 * size <= first->trips)
        set_chunks(def, axis, (int64_t)size);
}

const LinearAccess *streamed_operand(const Machine *machine, const Def *def, const Body *body) {
    enum { FEWEST_ROWS = 64, LONG_ROW_BYTES = 2048 };
    for (int i = 0; i < body->reads.count && accumulates(def, body); i++) {
        const LinearAccess *read = &body->reads.items[i];
        const Node *node = read->node;
        if (node->defs.count || node->is_constant || node->rank < 2)
            continue;
        int down = plain_axis(read->coordinates[0]),
            along = plain_axis(read->coordinates[node->rank - 1]);
        if (down == NO_AXIS || along == NO_AXIS || !is_summed(&def->axes.items[down]) ||
            !def->axes.items[along].is_free || def->axes.items[down].trips < FEWEST_ROWS)
            continue;
        // A copy of what comes from memory is dearer, since no arithmetic hides its wait.
        double uses = def->points / node->points;
        bool is_far = node_bytes(node) > machine->l3_bytes / 2 &&
                      node_bytes(node) / def->axes.items[down].trips >= LONG_ROW_BYTES;
        if (is_far ? uses > 2 && uses <= 20
                   : uses > 4 && uses <= 12 && node_bytes(node) > machine->l2_bytes)
            return read;
    }
    return NULL;
}

// Whether its terms are short dot products. In chunks, it could not keep them in its registers.
static bool takes_dot_products(const Graph *graph, const Def *def) {
    for (int i = 0; i < def->body.reads.count; i++) {
        const Node *node = def->body.reads.items[i].node;
        const Def *inner = node != def->node && node->defs.count > 1 ? LAST(node->defs) : NULL;
        if (inner && sum_around(inner) == def && dot_steps_of(graph, inner, &inner->body))
            return true;
    }
    return false;
}

// Each few rows of the operand serve all their uses before the next are touched.
static bool stream_in_chunks(Graph *graph, Def *def) {
    const LinearAccess *read = streamed_operand(&graph->scheduler->machine, def, &def->body);
    int axis = read ? plain_axis(read->coordinates[0]) : NO_AXIS;
    if (!read || axis != def->block.inner_sum || !may_take_chunks(def) ||
        !(def->can_regroup || axis == def->node->rank))
        return false;
    def->outer_axes = read->uses & (axis_bit(def->node->rank) - 1);
    set_chunks(def, axis,
               DECIDE(graph->scheduler, def->name, "streamed_rows", STREAMED_ROWS, 8, 16, 32));
    return true;
}

void choose_loop_order(Graph *graph, Def *def) {
    const Machine *machine = &graph->scheduler->machine;
    const RegisterTile *block = &def->block;
    int first = def->node->rank;
    if (def->node->helper_kind == HELPER_MERGE && is_pointwise(def) && first < def->axes.count)
        set_chunks(def, first, 1);
    if (block->is_streaming && is_pointwise(def) && first == def->axes.count - 1 &&
        !def->node->helper_kind && !LAST(def->axes).is_dependent && reads_a_sum(def))
        set_chunks(def, first, ROWS_FROM_A_SUM);
    if (!block->is_register_tile || block->is_streaming || def->node->helper_kind == HELPER_MERGE)
        return;
    if (stream_in_chunks(graph, def))
        return;
    // Only the outermost sum can be taken in chunks without regrouping the terms.
    int axis = block->inner_sum;
    for (int a = def->axes.count; !def->can_regroup && a-- > 0;)
        axis = def->axes.items[a].is_free ? axis : a;
    int64_t sizes[CHUNK_SIZES], best_size = 0;
    int count = list_chunks(def, axis, sizes);
    count = takes_dot_products(graph, def) ? 1 : count;
    VariableSet panels = panel_axes(def);
    bool has_panels_outside = false;
    double least = INFINITY;
    for (int i = 0; i < 2 * count; i++) {
        def->outer_axes = i % 2 ? panels : 0;
        set_chunks(def, axis, sizes[i / 2]);
        double cycles = nest_cycles(machine, def);
        if (cycles < (i > 1 && !best_size ? 0.97 : 0.995) * least) {
            least = cycles;
            has_panels_outside = i % 2;
            best_size = sizes[i / 2];
        }
    }
    if (panels)
        has_panels_outside =
            DECIDE(graph->scheduler, def->name, "panels_outside", has_panels_outside, 0, 1);
    def->outer_axes = has_panels_outside ? panels : 0;
    set_chunks(def, axis, decide(graph->scheduler, def->name, "depth", best_size, sizes, count));
}
