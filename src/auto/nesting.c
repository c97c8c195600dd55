// Keeps a reduction in the registers of its one user's block, where that is cheaper than a tile of
// it in the cache.

#include "auto/block_cost.h"
#include "auto/steps.h"

// The results of a longer one can be added up in memory, at little cost.
enum { LONGEST_INNER_SUM = 64 };
static const double most_surplus = 1.1;

int host_axis(const Def *host, const Node *member, int dimension) {
    const Coordinate *shared = NULL;
    for (int i = 0; i < host->body.reads.count; i++) {
        const LinearAccess *read = &host->body.reads.items[i];
        if (read->node != member)
            continue;
        if (shared && shared != read->coordinates[dimension])
            return NO_AXIS;
        shared = read->coordinates[dimension];
    }
    return shared && !shared->is_clamped ? plain_axis(shared) : NO_AXIS;
}

bool hosts_blocks(const Def *def) {
    for (int i = 0; i < def->body.reads.count; i++)
        if (def->body.reads.items[i].node->place == PLACE_BLOCK &&
            def->body.reads.items[i].node != def->node)
            return true;
    return false;
}

const Def *sum_around(const Def *def) {
    const Node *node = def->node;
    const Def *user = node->users.count == 1 ? node->users.items[0] : NULL;
    if (!user || summed_trips(def) > LONGEST_INNER_SUM || !is_intermediate(node) ||
        node->helper_kind || user->points > node->points || !accumulates(user, &user->body))
        return NULL;
    for (int d = 0; d < node->rank; d++)
        if (host_axis(user, node, d) == NO_AXIS && span_length(node->dims[d].span) > 1)
            return NULL;
    return user;
}

static bool may_host(const Def *host) {
    return is_pointwise(host) && !host->node->is_claimed && !host->node->panel &&
           host->node->helper_kind != HELPER_MERGE && host->node->helper_kind != HELPER_PER_CHUNK &&
           host->block.lanes != NO_AXIS && host->axes.items[host->block.lanes].is_pure &&
           !host->block.is_streaming && host->node->place != PLACE_BLOCK &&
           host->chunk_axis == NO_AXIS;
}

static bool is_single(const Node *node, int dimension) {
    return node->dims[dimension].is_fixed && span_length(node->dims[dimension].span) == 1;
}

// The one user, if it reads the reduction point for point.
static Def *find_block_host(const Graph *graph, const Node *node) {
    Def *host = node->users.count == 1 ? node->users.items[0] : NULL;
    if (!host || !may_host(host) || node->defs.count < 2 || node->is_claimed || node->is_per_step ||
        host->node->is_per_step || !is_intermediate(node) || node->helper_kind ||
        node->is_constant || is_restricted(graph, node, RESTRICT_TO_ROOT) ||
        is_restricted(graph, host->node, RESTRICT_TO_ROOT))
        return NULL;
    VariableSet followed = 0;
    for (int d = 0; d < node->rank; d++) {
        int axis = host_axis(host, node, d);
        if ((axis == NO_AXIS && !is_single(node, d)) || followed & axis_bit(axis))
            return NULL;
        // A host that joins it to others, end to end, would compute it for their points too.
        if (axis != NO_AXIS && span_length(host->axes.items[axis].extent.span) >
                                   most_surplus * span_length(node->dims[d].span))
            return NULL;
        followed |= axis_bit(axis);
    }
    for (int a = 0; a < host->axes.count; a++)
        if (!((followed | host->block.unrolled) >> a & 1) && host->axes.items[a].trips > 1)
            return NULL;
    for (int k = 0; k < node->defs.count; k++) {
        const Def *def = node->defs.items[k];
        const RegisterTile *block = &def->block;
        if (!is_pointwise(def) || hosts_blocks(def) || def->chunk_axis != NO_AXIS)
            return NULL;
        if (k > 0 && (block->lanes == NO_AXIS || block->lanes >= node->rank ||
                      block->is_streaming || block->lanes != LAST(node->defs)->block.lanes))
            return NULL;
    }
    return host;
}

static int mapped(const Def *host, const Node *member, int axis) {
    return axis == NO_AXIS ? NO_AXIS : host_axis(host, member, axis);
}

static VariableSet mapped_set(const Def *host, const Node *member, VariableSet axes) {
    VariableSet result = 0;
    for (int d = 0; d < member->rank; d++)
        result |= axes >> d & 1 ? axis_bit(host_axis(host, member, d)) : 0;
    return result;
}

// The host's block in the shape of the member's. Returns false if it cannot take that.
static bool shape_like(const Graph *graph, const Def *host, const Node *member,
                       const RegisterTile *wanted, RegisterTile *block) {
    VariableSet followed = mapped_set(host, member, ~(VariableSet)0);
    *block = plain_block();
    block->lanes = mapped(host, member, wanted->lanes);
    block->interleaved = mapped(host, member, wanted->interleaved);
    block->rows = mapped(host, member, wanted->rows);
    block->layers = mapped(host, member, wanted->layers);
    block->unrolled =
        mapped_set(host, member, wanted->unrolled) | (host->block.unrolled & ~followed);
    block->width = wanted->width;
    block->row_count = wanted->row_count;
    block->layer_count = wanted->layer_count;
    block->is_register_tile = wanted->is_register_tile;
    for (int a = 0; a < host->axes.count; a++) {
        const LoopAxis *axis = &host->axes.items[a];
        bool is_whole = (block->unrolled | axis_bit(block->interleaved)) >> a & 1;
        if (block_extent(host, block, a) > 1 &&
            (!axis->is_pure || (is_whole && !is_narrow(axis->extent))))
            return false;
    }
    price_block(graph, host, &host->body, block);
    return block->lanes != NO_AXIS && !wanted->fuses_rows;
}

// A second reduction takes the block that the first has given the host.
static bool fits_present_block(const Def *host, const RegisterTile *block) {
    const RegisterTile *present = &host->block;
    return !hosts_blocks(host) ||
           (present->lanes == block->lanes && present->width == block->width &&
            present->interleaved == block->interleaved && present->unrolled == block->unrolled &&
            present->rows == block->rows && present->row_count == block->row_count &&
            present->layers == block->layers && present->layer_count == block->layer_count);
}

static void try_nesting(Graph *graph, Node *node, Def *host) {
    const Machine *machine = &graph->scheduler->machine;
    Def *sum = LAST(node->defs);
    RegisterTile own = sum->block.fuses_rows ? best_unfused_tile(graph, sum) : sum->block, block;
    if (!shape_like(graph, host, node, &own, &block)) { // its rows may be a sum of the host's
        own.rows = own.layers = NO_AXIS;
        own.row_count = own.layer_count = 1;
        own.is_register_tile = own.fuses_rows = false;
        price_block(graph, sum, &sum->body, &own);
    }
    if (!shape_like(graph, host, node, &own, &block) || !fits_present_block(host, &block))
        return;
    // A tile is stored, and comes back from the second cache; and nothing overlaps its user's
    // stores.
    const Costs *costs = &machine->costs;
    double trip = node_bytes(node) *
                  ((costs->store + costs->load) / machine->vector_bytes + 2 * costs->per_l2_byte);
    double apart =
        sum->points * sum->block.whole_cycles + host->points * host->block.whole_cycles + trip;
    double nested = sum->points * own.whole_cycles + host->points * block.whole_cycles;
    if (!DECIDE(graph->scheduler, node->name, "in_registers", nested <= apart, 0, 1))
        return;
    sum->block = own;
    node->place = PLACE_BLOCK;
    node->host = host;
    host->block = block;
    host->outer_axes = mapped_set(host, node, sum->outer_axes) & (axis_bit(host->node->rank) - 1);
}

void nest_in_blocks(Graph *graph) {
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        for (int k = 1; is_stored(node) && k < node->defs.count; k++)
            cut_terms_for_producers(&graph->scheduler->machine, node->defs.items[k]);
        Def *host = is_stored(node) ? find_block_host(graph, node) : NULL;
        if (host)
            try_nesting(graph, node, host);
    }
}
