// Decides which Funcs are computed inside which others' tiles, and the sizes of those tiles.
//
// From the outputs backwards, a Func whose users are all in one group joins it if the two are then
// cheaper than they were apart.

#include "auto/regions.h"
#include "auto/steps.h"

#include <math.h>
#include <string.h>

enum { MOST_MEMBERS = 24, SEARCH_ROUNDS = 3, MOST_SIZES = 24, TINY_CYCLES = 20000 };

// Joining a group is worth a small loss, since it lets the Func's producers follow.
static const double worth_of_joining = 1.05;

// Whole blocks, doubling, and then the whole extent.
static int tile_sizes(const Def *def, int axis, int64_t *sizes) {
    double extent = span_length(def->axes.items[axis].extent.span);
    int count = 0;
    for (int64_t size = (int64_t)block_extent(def, axis);
         (double)size < extent && size <= 1 << 20 && count < MOST_SIZES - 1; size *= 2)
        sizes[count++] = size;
    sizes[count++] = (int64_t)fmin(extent, 0x1p62);
    return count;
}

static void improve_tile(Graph *graph, TileGroup *group) {
    const Def *def = group->anchor;
    survey_group(graph, group);
    double least = group->cycles;
    bool has_changed = true;
    for (int round = 0; has_changed && round < SEARCH_ROUNDS; round++) {
        has_changed = false;
        for (int a = 0; a < def->axes.count; a++) {
            int64_t sizes[MOST_SIZES];
            double best = group->tile[a];
            int count = is_tileable(def, a) ? tile_sizes(def, a, sizes) : 0;
            for (int i = 0; i < count; i++) {
                group->tile[a] = (double)sizes[i];
                survey_group(graph, group);
                if (group->cycles < 0.995 * least) {
                    least = group->cycles;
                    best = group->tile[a];
                    has_changed = true;
                }
            }
            group->tile[a] = best;
        }
    }
    group->cycles = least;
}

// Each loop but the lanes' is cut at about `rows`.
static void start_tile(TileGroup *group, double rows) {
    const Def *def = group->anchor;
    for (int a = 0; a < def->axes.count; a++) {
        double unit = block_extent(def, a), extent = span_length(def->axes.items[a].extent.span);
        group->tile[a] = a == def->block.lanes
                             ? extent
                             : fmin(extent, unit * exp2(floor(log2(fmax(1, rows / unit)))));
    }
}

static void search_tiles(Graph *graph, TileGroup *group) {
    TileGroup best = *group;
    best.cycles = INFINITY;
    int64_t slides = chosen(graph->scheduler, group->anchor->name, "slides", -1);
    for (int start = 0; start < (group->members.count ? 3 : 1); start++) {
        group->slides = slides < 0 ? start == 2 : slides;
        start_tile(group, start ? 32 : 1);
        improve_tile(graph, group);
        if (group->cycles < 0.995 * best.cycles)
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

// Returns the cycles of all the node's definitions, each in a group of its own.
static double stand_alone(Graph *graph, Node *node) {
    double cycles = 0;
    node->place = PLACE_ROOT;
    for (int k = 0; k < node->defs.count; k++) {
        Def *def = node->defs.items[k];
        def->group = NULL;
        if (def->is_claimed)
            continue;
        def->group = NEW(graph->arena, TileGroup);
        def->group->anchor = def;
        add_block_members(graph, def->group, def);
        search_tiles(graph, def->group);
        cycles += def->group->cycles;
    }
    return cycles;
}

// The one group that has all the node's users, or NULL.
static TileGroup *group_to_join(const Graph *graph, const Node *node) {
    if (!is_intermediate(node) || node->is_claimed || !node->users.count ||
        graph->scheduler->restriction >= RESTRICT_TO_ROOT || node->stays_at_root)
        return NULL;
    TileGroup *group = node->users.items[0]->group;
    for (int u = 1; u < node->users.count; u++)
        if (node->users.items[u]->group != group)
            return NULL;
    return group;
}

static void place_node(Graph *graph, Node *node) {
    TileGroup *group = group_to_join(graph, node);
    double alone = stand_alone(graph, node);
    if (!group)
        return;
    bool is_tiny =
        node_bytes(node) <= graph->scheduler->machine.l1_bytes / 4 && alone < TINY_CYCLES;
    // These would be vast at the root, and tiny Funcs gain nothing.
    bool must_join =
        node->helper_kind == HELPER_PER_CHUNK ||
        (group->anchor->node->helper_kind == HELPER_WRITTEN_BACK && !group->members.count);
    if (!must_join && (group->members.count >= MOST_MEMBERS || is_tiny))
        return;

    TileGroup before = *group;
    node->place = PLACE_TILE;
    set_group(node, group);
    APPEND(graph->arena, &group->members, node);
    for (int k = 0; k < node->defs.count; k++)
        add_block_members(graph, group, node->defs.items[k]);
    search_tiles(graph, group);
    if (must_join || DECIDE(graph->scheduler, node->name, "fused",
                            group->cycles < before.cycles + worth_of_joining * alone, 0, 1))
        return;
    *group = before;
    stand_alone(graph, node);
}

static void settle_group(Graph *graph, TileGroup *group) {
    const Def *def = group->anchor;
    for (int a = 0; a < def->axes.count; a++) {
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
}

void form_groups(Graph *graph) {
    for (int i = graph->nodes.count; i-- > 0;) {
        Node *node = graph->nodes.items[i];
        if (is_stored(node) && node->place != PLACE_BLOCK && !node->is_nested)
            place_node(graph, node);
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        for (int k = 0; is_stored(node) && k < node->defs.count; k++) {
            Def *def = node->defs.items[k];
            if (def->group && def->group->anchor == def)
                settle_group(graph, def->group);
        }
    }
}
