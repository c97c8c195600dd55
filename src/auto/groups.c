// Decides which Funcs are computed inside which others' tiles, and the sizes of those tiles.
//
// From the outputs backwards, each group takes in its producers one by one. One that does not pay
// by itself may let others follow that do, so a group looks a few Funcs ahead, and then goes back
// to where it had gained the most.

#include "auto/block_cost.h"
#include "auto/regions.h"
#include "auto/steps.h"

#include <math.h>

enum {
    MOST_MEMBERS = 24,
    LOOK_AHEAD = 4,
    SEARCH_ROUNDS = 3,
    MOST_SIZES = 32,
    TINY_CYCLES = 20000,
    FEW_BLOCKS = 256,
};

// Apart, two Funcs compile sooner and suit more sizes, so joining must gain this share of the
// producer's time, and a quarter as much of the group's. A loss of the second share ends the look
// ahead.
static const double least_gain = 0.01, worst_loss = 0.1;

// A member whose lanes hold whole periods, as of x / 3, needs tiles that do too. So does one that
// is read at y / 2, or two tiles would compute the same row of it.
static int64_t tile_unit(const Def *def, int axis) {
    int64_t unit = (int64_t)block_extent(def, &def->block, axis);
    for (int i = 0; axis == def->block.lanes && i < def->group->members.count; i++) {
        const Def *member = LAST(def->group->members.items[i]->defs);
        int period =
            member->block.lanes == NO_AXIS ? 1 : odd_period(&member->body, member->block.lanes);
        unit *= unit % period ? period : 1;
    }
    for (int i = 0; axis != def->block.lanes && i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        for (int d = 0; read->node->defs.count && d < read->node->rank; d++) {
            double period = read->coordinates[d]->periods[axis];
            if (period > 1 && period <= NARROW && read->node->defs.items[0]->group == def->group)
                unit *= unit % (int)period ? (int)period : 1;
        }
    }
    return unit;
}

// Whole blocks, up to the whole extent. A short axis is cut evenly, and a long one in powers of
// two.
static int tile_sizes(const Def *def, int axis, int64_t *sizes) {
    static const int parts[] = {256, 128, 64, 32, 24, 16, 12, 8, 6, 4, 3, 2};
    double extent = span_length(def->axes.items[axis].extent.span);
    int64_t unit = tile_unit(def, axis);
    double blocks = ceil(extent / (double)unit);
    bool is_short = blocks <= FEW_BLOCKS && def->axes.items[axis].extent.is_fixed;
    int count = 0;
    for (int i = 0; i < (is_short ? COUNT(parts) : 20); i++) {
        int64_t size = is_short ? unit * (int64_t)ceil(blocks / parts[i]) : unit << i;
        if ((double)size < extent && (!count || size > sizes[count - 1]))
            sizes[count++] = size;
    }
    sizes[count++] = (int64_t)fmin(extent, 0x1p62);
    return count;
}

static void improve_tile(Graph *graph, TileGroup *group) {
    const Def *def = group->anchor;
    survey_group(graph, group);
    double least = group->cycles;
    int unchanged = 0;
    for (int turn = 0; unchanged < def->axes.count && turn < SEARCH_ROUNDS * def->axes.count;
         turn++) {
        int a = turn % def->axes.count;
        int64_t sizes[MOST_SIZES];
        double best = group->tile[a], before = best;
        int count = is_tileable(def, a) ? tile_sizes(def, a, sizes) : 0;
        for (int i = 0; i < count && count > 1; i++) {
            group->tile[a] = (double)sizes[i];
            if (group->tile[a] == before)
                continue;
            survey_group(graph, group);
            if (group->cycles < 0.997 * least) {
                least = group->cycles;
                best = group->tile[a];
            }
        }
        group->tile[a] = best;
        unchanged = best == before ? unchanged + 1 : 1;
    }
    group->cycles = least;
}

// Cuts the loops over `axes` at about `size`, and leaves the rest whole.
static void start_tile(TileGroup *group, VariableSet axes, double size) {
    const Def *def = group->anchor;
    for (int a = 0; a < def->axes.count; a++) {
        double unit = block_extent(def, &def->block, a),
               extent = span_length(def->axes.items[a].extent.span);
        group->tile[a] =
            axes >> a & 1 ? fmin(extent, unit * power_of_two_up_to(size / unit)) : extent;
    }
}

// The axes that the largest sum in the group would have outermost, as the anchor numbers them.
static VariableSet panel_axes(const TileGroup *group) {
    return group->anchor->outer_axes ? group->anchor->outer_axes
                                     : axis_bit(group->anchor->block.lanes);
}

static bool has_register_tiles(const TileGroup *group) {
    bool has = group->anchor->block.is_register_tile;
    for (int i = 0; i < group->members.count; i++)
        has |= LAST(group->members.items[i]->defs)->block.is_register_tile;
    return has;
}

static void search_tiles(Graph *graph, TileGroup *group) {
    enum { SINGLE_ROWS, STRIPS, SLIDING_STRIPS, PANELS, STARTS, STRIP_ROWS = 32 };
    TileGroup best = *group;
    best.cycles = INFINITY;
    int64_t slides = chosen(graph->scheduler, group->anchor->name, "slides", -1);
    VariableSet rows = ~axis_bit(group->anchor->block.lanes);
    bool has_producers = false;
    for (int i = 0; i < group->members.count; i++)
        has_producers |= group->members.items[i]->place != PLACE_BLOCK;
    for (int start = 0; start < STARTS; start++) {
        if (start == PANELS ? !has_register_tiles(group) : start != SINGLE_ROWS && !has_producers)
            continue;
        group->slides = slides < 0 ? start == SLIDING_STRIPS : slides;
        start_tile(group, start == PANELS ? panel_axes(group) : rows,
                   start == STRIPS || start == SLIDING_STRIPS ? STRIP_ROWS : 1);
        improve_tile(graph, group);
        if (group->cycles < 0.997 * best.cycles)
            best = *group;
    }
    *group = best;
}

static void set_group(const Node *node, TileGroup *group) {
    for (int k = 0; k < node->defs.count; k++)
        node->defs.items[k]->group = group;
}

// The Funcs that are computed in a definition's blocks go wherever it goes.
static void add_block_members(Graph *graph, TileGroup *group, const Def *host) {
    for (int i = 0; i < host->body.reads.count; i++) {
        Node *node = host->body.reads.items[i].node;
        if (node->place == PLACE_BLOCK && node->host == host &&
            node->defs.items[0]->group != group) {
            set_group(node, group);
            APPEND(graph->arena, &group->members, node);
        }
    }
}

// Puts each of the node's definitions in a group of its own.
static void stand_alone(Graph *graph, Node *node) {
    node->place = PLACE_ROOT;
    node->cycles_alone = 1;
    set_group(node, NULL);
    for (int k = 0; k < node->defs.count; k++) {
        Def *def = node->defs.items[k];
        if (def->is_claimed || def->holds_sites)
            continue;
        def->group = NEW(graph->arena, TileGroup);
        def->group->anchor = def;
        add_block_members(graph, def->group, def);
        search_tiles(graph, def->group);
        node->cycles_alone += def->group->cycles;
    }
}

static bool may_join(const Graph *graph, const Node *node, const TileGroup *group) {
    if (!is_stored(node) || !is_intermediate(node) || node->is_claimed || node->stays_at_root ||
        node->place != PLACE_ROOT || node == group->anchor->node ||
        group->anchor->node->is_per_step || is_restricted(graph, node, RESTRICT_TO_ROOT) ||
        is_restricted(graph, group->anchor->node, RESTRICT_TO_ROOT))
        return false;
    for (int u = 0; u < node->users.count; u++)
        if (node->users.items[u]->group != group)
            return false;
    return true;
}

static Node *later_producer(const Graph *graph, const TileGroup *group, const Def *def, int before,
                            Node *found) {
    for (int i = 0; i < def->body.reads.count; i++) {
        Node *node = def->body.reads.items[i].node;
        if (node->position < before && (!found || node->position > found->position) &&
            may_join(graph, node, group))
            found = node;
    }
    return found;
}

// The last Func before that position whose users are all in the group; or NULL.
static Node *next_producer(const Graph *graph, const TileGroup *group, int before) {
    Node *found = later_producer(graph, group, group->anchor, before, NULL);
    for (int i = 0; i < group->members.count; i++)
        for (int k = 0; k < group->members.items[i]->defs.count; k++)
            found =
                later_producer(graph, group, group->members.items[i]->defs.items[k], before, found);
    return found;
}

static void join(Graph *graph, TileGroup *group, Node *node) {
    node->place = PLACE_TILE;
    set_group(node, group);
    APPEND(graph->arena, &group->members, node);
    for (int k = 0; k < node->defs.count; k++)
        add_block_members(graph, group, node->defs.items[k]);
    search_tiles(graph, group);
}

// Back to what it was, without the members that have joined since.
static void go_back(TileGroup *group, const TileGroup *earlier) {
    for (int i = earlier->members.count; i < group->members.count; i++) {
        Node *node = group->members.items[i];
        node->place = node->place == PLACE_BLOCK ? PLACE_BLOCK : PLACE_ROOT;
        set_group(node, NULL);
    }
    NodeList members = group->members;
    *group = *earlier;
    members.count = earlier->members.count;
    group->members = members;
}

// These would be vast at the root, or would only add a copy.
static bool must_join(const TileGroup *group, const Node *node) {
    return node->helper_kind == HELPER_PER_CHUNK ||
           (group->anchor->node->helper_kind == HELPER_WRITTEN_BACK && !group->members.count);
}

static bool is_tiny(const Graph *graph, const Node *node) {
    return node_bytes(node) <= graph->scheduler->machine.l1_bytes / 4 &&
           node->cycles_alone < TINY_CYCLES;
}

// Then the node is as good as at the root, and would only keep the group from taking tiles later.
static bool is_computed_once(const TileGroup *group, const Node *node) {
    bool is = node->place == PLACE_TILE;
    for (int a = 0; a < group->anchor->axes.count; a++)
        is &= !is_cut(group, a) || group->anchor->axes.items[a].trips == 1;
    return is;
}

// Returns the cycles that it gains.
static double grow_group(Graph *graph, TileGroup *group) {
    TileGroup best = *group;
    double gain = 0, at_stake = 0, total = 0; // the first two since `best`
    NodeList considered = {0};
    int ahead = 0;
    for (Node *node = next_producer(graph, group, INT32_MAX); node;
         node = next_producer(graph, group, node->position)) {
        int64_t choice =
            must_join(group, node) ? 1 : chosen(graph->scheduler, node->name, "fused", -1);
        if (choice != 1 && (group->members.count >= MOST_MEMBERS || ahead >= LOOK_AHEAD))
            continue;
        if (node->cycles_alone == 0)
            stand_alone(graph, node);
        if (!must_join(group, node))
            APPEND(graph->arena, &considered, node);
        if (choice == 0 || (choice != 1 && is_tiny(graph, node)))
            continue;
        TileGroup before = *group;
        join(graph, group, node);
        double own_gain = before.cycles + node->cycles_alone - group->cycles;
        if (choice != 1 && (own_gain < -worst_loss * fmax(node->cycles_alone, before.cycles / 4) ||
                            (node->is_operand && is_computed_once(group, node)))) {
            go_back(group, &before);
            continue;
        }
        gain += own_gain - node->gain_as_anchor;
        at_stake += node->cycles_alone;
        ahead += own_gain < least_gain * node->cycles_alone;
        if (choice == 1 || gain > least_gain * (at_stake + group->cycles / 4)) {
            best = *group;
            total += gain;
            gain = at_stake = ahead = 0;
        }
    }
    go_back(group, &best);
    for (int i = 0; i < considered.count; i++)
        DECIDE(graph->scheduler, considered.items[i]->name, "fused",
               considered.items[i]->defs.items[0]->group == group, 0, 1);
    return total;
}

// A block is chosen before its tile is known, and may have more rows than that.
static void fit_rows(const Node *member, const Def *def, int *axis, int *count) {
    if (*axis == NO_AXIS || !def->axes.items[*axis].is_pure)
        return;
    const Span *box = member->place == PLACE_SLIDING ? member->tile : member->live;
    *count = (int)fmin(*count, span_length(box[def->axes.items[*axis].dimension]));
    *axis = *count > 1 ? *axis : NO_AXIS;
}

static void fit_blocks_to_tiles(const Graph *graph, const TileGroup *group) {
    for (int i = 0; i < group->members.count; i++) {
        const Node *member = group->members.items[i];
        for (int k = 0; member->place != PLACE_BLOCK && k < member->defs.count; k++) {
            Def *def = member->defs.items[k];
            RegisterTile *block = &def->block;
            if (block->fuses_rows || hosts_blocks(def) || !block->is_register_tile)
                continue;
            fit_rows(member, def, &block->rows, &block->row_count);
            fit_rows(member, def, &block->layers, &block->layer_count);
            block->cycles = block_cycles(&graph->scheduler->machine, def, &def->body, block);
        }
    }
}

static void settle_group(Graph *graph, TileGroup *group) {
    const Def *def = group->anchor;
    for (int a = 0; graph->scheduler->offers_choices && a < def->axes.count; a++) {
        int64_t sizes[MOST_SIZES];
        if (is_tileable(def, a))
            group->tile[a] = (double)decide(
                graph->scheduler, def->name,
                format(graph->arena, "tile.%s", def->axes.items[a].name),
                (int64_t)fmin(group->tile[a], 0x1p62), sizes, tile_sizes(def, a, sizes));
    }
    if (group->members.count)
        group->slides = DECIDE(graph->scheduler, def->name, "slides", group->slides, 0, 1);
    survey_group(graph, group);
    fit_blocks_to_tiles(graph, group);
}

// What a large sum would gain as the anchor of its own producers, it gives up by joining a user.
static void weigh_as_anchor(Graph *graph, Node *node) {
    Def *def = LAST(node->defs);
    if (def->is_claimed || (!def->block.is_register_tile && node->helper_kind != HELPER_MERGE))
        return;
    stand_alone(graph, node);
    TileGroup alone = *def->group;
    node->gain_as_anchor = fmax(0, grow_group(graph, def->group));
    alone.members.count = 0;
    go_back(def->group, &alone);
    set_group(node, NULL);
}

static bool is_free_to_place(const Node *node) {
    return is_stored(node) && node->place == PLACE_ROOT && !node->is_nested;
}

void form_groups(Graph *graph) {
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        if (is_free_to_place(node) && !node->stays_at_root && is_intermediate(node))
            weigh_as_anchor(graph, node);
    }
    for (int i = graph->nodes.count; i-- > 0;) {
        Node *node = graph->nodes.items[i];
        if (!is_free_to_place(node))
            continue;
        stand_alone(graph, node);
        for (int k = node->defs.count; k-- > 0;) {
            TileGroup *group = node->defs.items[k]->group;
            if (!group)
                continue;
            grow_group(graph, group);
            settle_group(graph, group);
        }
    }
}
