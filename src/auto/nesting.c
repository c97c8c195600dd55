// Fits producers to their users' blocks: a reduction is computed in the block's registers, and a
// reused operand is stored in panels of the block's width.

#include "auto/steps.h"

enum { SHORT_ROW_BYTES = 256 };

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

static bool may_host(const Def *host) {
    return is_pointwise(host) && !host->node->is_claimed &&
           host->node->helper_kind != HELPER_MERGE && host->node->helper_kind != HELPER_PER_CHUNK &&
           host->block.lanes != NO_AXIS && host->axes.items[host->block.lanes].is_pure &&
           !host->block.is_streaming &&
           (host->stage->update == SCH_PURE || !host->block.is_register_tile);
}

// A reduction whose one user reads it point for point can stay in registers.
static Def *find_block_host(const Node *node) {
    Def *host = node->users.count == 1 ? node->users.items[0] : NULL;
    if (!host || !may_host(host) || node->defs.count < 2 || node->is_claimed ||
        !is_intermediate(node) || node->helper_kind)
        return NULL;
    VariableSet followed = 0;
    for (int d = 0; d < node->rank; d++) {
        int axis = host_axis(host, node, d);
        if (axis == NO_AXIS || followed >> axis & 1)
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
        if (k > 0 &&
            (block->lanes == NO_AXIS || block->lanes >= node->rank || block->is_streaming ||
             host_axis(host, node, block->lanes) != host->block.lanes))
            return NULL;
    }
    return host;
}

// The host takes the shape that the reduction needs.
static void widen_host(Def *host, const Node *member) {
    const RegisterTile *wanted = &LAST(member->defs)->block;
    RegisterTile *block = &host->block;
    if (block->is_register_tile)
        return;
    int rows = wanted->is_register_tile ? host_axis(host, member, wanted->rows) : NO_AXIS;
    if (rows != NO_AXIS && (host->axes.items[rows].is_pure || rows == host->axes.count - 1) &&
        !(block->unrolled >> rows & 1) && rows != block->interleaved) {
        block->rows = rows;
        block->row_count = wanted->row_count;
        block->width = wanted->width;
        block->is_register_tile = true;
    } else if (wanted->width > block->width) {
        block->width = wanted->width;
    }
}

// One operand of a register tile is read a panel at a time, so each panel is stored in one piece.
static void cut_into_panels(Graph *graph, Node *node) {
    const Def *user = node->users.count == 1 ? node->users.items[0] : NULL;
    if (!user || node->defs.count != 1 || !is_intermediate(node) || node->is_claimed ||
        node->rank < 2 || !user->block.is_register_tile || !is_reused_by(node, user) ||
        (node->helper_kind && node->helper_kind != HELPER_COPY))
        return;
    int last = node->order[node->rank - 1];
    int width =
        user->node->place == PLACE_BLOCK ? user->node->host->block.width : user->block.width;
    bool is_along_lanes = false;
    for (int i = 0; i < user->body.reads.count; i++)
        is_along_lanes |=
            user->body.reads.items[i].node == node &&
            plain_axis(user->body.reads.items[i].coordinates[last]) == user->block.lanes;
    if (is_along_lanes && span_length(node->dims[last].span) * node->bytes > SHORT_ROW_BYTES &&
        DECIDE(graph->scheduler, node->name, "panels", true, 0, 1)) {
        node->panel = width;
        // Only there do the panels of a Func that is read in several ways start where tiles do.
        node->stays_at_root |= host_axis(user, node, last) == NO_AXIS;
        RegisterTile *block = &node->defs.items[0]->block;
        block->width = block->lanes == last ? width : block->width;
    }
}

void nest_in_blocks(Graph *graph) {
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        Def *host = is_stored(node) && !node->is_constant ? find_block_host(node) : NULL;
        if (host && DECIDE(graph->scheduler, node->name, "in_registers", true, 0, 1)) {
            node->place = PLACE_BLOCK;
            node->host = host;
            widen_host(host, node);
        }
    }
    for (int i = 0; i < graph->nodes.count; i++)
        if (is_stored(graph->nodes.items[i]))
            cut_into_panels(graph, graph->nodes.items[i]);
}
