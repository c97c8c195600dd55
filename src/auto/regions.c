// One typical tile stands for all. Its region is carried back through the members to whatever they
// read, once for the whole tile and once for one row or chunk of it. The first gives the work, with
// what neighbouring tiles repeat, and the second gives what must stay in the cache.

#include "auto/regions.h"

#include "auto/steps.h"

#include <math.h>

// In cycles.
static const double row_overhead = 20, site_overhead = 40, task_overhead = 60, fork_overhead = 6000;
static const double per_l2_byte = 0.015, per_l3_byte = 0.06, per_memory_byte = 0.16;
// A run of adjacent bytes costs this many more, until the prefetcher has caught on.
static const double bytes_to_start_a_run = 400;

typedef struct Survey {
    Graph *graph;
    TileGroup *group;
    const Machine *machine;
    NodeList reached;
    double rows, chunks;      // in a tile
    double work, own_traffic; // cycles, and bytes that members write and read, for a tile
} Survey;

bool is_tileable(const Def *def, int axis) {
    const RegisterTile *block = &def->block;
    return def->axes.items[axis].is_free &&
           !((block->unrolled | axis_bit(block->interleaved)) >> axis & 1);
}

bool is_cut(const TileGroup *group, int axis) {
    const LoopAxis *cut = &group->anchor->axes.items[axis];
    bool is_lone = axis != group->anchor->block.lanes && group->tile[axis] == 1;
    return is_tileable(group->anchor, axis) &&
           (is_lone || group->tile[axis] < span_length(cut->extent.span));
}

static double tile_extent(const TileGroup *group, int axis) {
    return is_cut(group, axis) ? group->tile[axis]
                               : span_length(group->anchor->axes.items[axis].extent.span);
}

int row_axis(const TileGroup *group) {
    const Def *def = group->anchor;
    int order[MAX_AXES];
    order_axes(def, order);
    for (int i = 0;
         def->chunk_axis == NO_AXIS && i < def->axes.count && order[i] != def->block.lanes; i++)
        if (tile_extent(group, order[i]) > block_extent(def, order[i]))
            return def->axes.items[order[i]].dimension < 0 ? NO_AXIS : order[i];
    return NO_AXIS;
}

static Span coordinate_span(const Def *def, const Span *axes, const LinearAccess *access, int d) {
    const Coordinate *coordinate = access->coordinates[d];
    const Node *node = access->node;
    Span whole = node->dims[d].span;
    if (coordinate->is_opaque ||
        (coordinate->is_loose && node->defs.count && node->defs.items[0]->group == def->group))
        return whole;
    Span span = {coordinate->origin, coordinate->origin};
    for (VariableSet rest = coordinate->uses; rest; rest &= rest - 1) {
        int a = __builtin_ctzll(rest);
        double slope = coordinate->slopes[a];
        span.lo += slope * (slope > 0 ? axes[a].lo : axes[a].hi);
        span.hi += slope * (slope > 0 ? axes[a].hi : axes[a].lo);
    }
    span.lo = fmin(fmax(floor(span.lo), whole.lo), whole.hi);
    span.hi = fmax(fmin(floor(span.hi), whole.hi), span.lo);
    return span;
}

static void include_access(Survey *survey, const Def *def, const Span *tile, const Span *live,
                           const LinearAccess *access) {
    Node *node = access->node;
    bool is_first = node->survey != survey->graph->surveys;
    if (is_first)
        APPEND(survey->graph->arena, &survey->reached, node);
    node->survey = survey->graph->surveys;
    const Def *outer = def->node->place == PLACE_BLOCK ? def->node->host : def;
    bool is_in_row = outer == survey->group->anchor || outer->node->place == PLACE_ROW ||
                     outer->node->place == PLACE_SLIDING;
    node->is_reused = def->block.is_register_tile || !is_first;
    node->is_read_by_rows = is_in_row && (is_first || node->is_read_by_rows);
    for (int d = 0; d < node->rank; d++) {
        Span a = coordinate_span(def, tile, access, d), b = coordinate_span(def, live, access, d);
        node->tile[d] =
            is_first ? a : (Span){fmin(a.lo, node->tile[d].lo), fmax(a.hi, node->tile[d].hi)};
        node->live[d] =
            is_first ? b : (Span){fmin(b.lo, node->live[d].lo), fmax(b.hi, node->live[d].hi)};
    }
}

static void bound_dependent_axes(const Graph *graph, const Def *def, Span *spans) {
    double lows[MAX_AXES], highs[MAX_AXES];
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        if (axis->is_dependent &&
            !((axis->range.begin->flags | axis->range.end->flags) & HAS_LOAD)) {
            double lo = fmin(evaluate_at(graph->slots, def, lows, axis->range.begin),
                             evaluate_at(graph->slots, def, highs, axis->range.begin));
            double end = fmax(evaluate_at(graph->slots, def, lows, axis->range.end),
                              evaluate_at(graph->slots, def, highs, axis->range.end));
            spans[a].lo = fmax(spans[a].lo, lo);
            spans[a].hi = fmax(spans[a].lo, fmin(spans[a].hi, end - 1));
        }
        lows[a] = spans[a].lo;
        highs[a] = spans[a].hi;
    }
}

static void include_def(Survey *survey, const Def *def, Span *tile, Span *live) {
    bound_dependent_axes(survey->graph, def, tile);
    if (def->chunk_axis != NO_AXIS) {
        Span whole = tile[def->chunk_axis];
        survey->chunks = ceil(span_length(whole) / def->chunk_size);
        live[def->chunk_axis] = (Span){whole.lo, fmin(whole.hi, whole.lo + def->chunk_size - 1)};
    }
    bound_dependent_axes(survey->graph, def, live);
    include_access(survey, def, tile, live, &def->body.write);
    for (int i = 0; i < def->body.reads.count; i++)
        include_access(survey, def, tile, live, &def->body.reads.items[i]);
}

// A block is computed whole, and each row of blocks takes a while to start.
static double def_cycles(const Def *def, const Span *spans) {
    double points = 1, rows = 1;
    bool is_in_block = def->node->place == PLACE_BLOCK;
    for (int a = 0; a < def->axes.count; a++) {
        double unit = is_in_block ? 1 : block_extent(def, a), length = span_length(spans[a]);
        double blocks = ceil(length / unit);
        points *= a == def->block.lanes || a == def->block.rows ? blocks * unit : length;
        rows *= a == def->block.lanes || is_summed(&def->axes.items[a]) ? 1 : blocks;
    }
    bool is_short =
        def->block.lanes == NO_AXIS || span_length(spans[def->block.lanes]) <= def->block.width;
    return points * def->block.cycles + (is_in_block || is_short ? 0 : rows * row_overhead);
}

static void member_spans(const Def *def, const Span *box, Span *spans) {
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        spans[a] = axis->is_pure ? box[axis->dimension] : axis->extent.span;
    }
}

static double member_cycles(const Survey *survey, const Node *node, const Span *box) {
    double cycles = 0;
    for (int k = 0; k < node->defs.count; k++) {
        Span spans[MAX_AXES];
        member_spans(node->defs.items[k], box, spans);
        bound_dependent_axes(survey->graph, node->defs.items[k], spans);
        cycles += def_cycles(node->defs.items[k], spans);
    }
    return cycles + (node->place == PLACE_BLOCK ? 0 : site_overhead);
}

static double box_bytes(const Node *node, const Span *box) {
    double bytes = node->bytes;
    for (int d = 0; d < node->rank; d++)
        bytes *= span_length(box[d]);
    return bytes;
}

static bool can_slide(const Node *node) {
    int moving = -1;
    for (int d = 0; d < node->rank; d++) {
        if (span_length(node->live[d]) == span_length(node->tile[d]))
            continue;
        if (moving >= 0 || d == node->rank - 1 ||
            2 * span_length(node->live[d]) > span_length(node->tile[d]))
            return false;
        moving = d;
    }
    for (int k = 0; moving >= 0 && k < node->defs.count; k++) {
        const Def *def = node->defs.items[k];
        int axis = plain_axis(def->body.write.coordinates[moving]);
        if (axis == NO_AXIS || !def->axes.items[axis].is_pure || block_extent(def, axis) > 1)
            return false;
    }
    return moving >= 0 && has_natural_order(node) && !node->panel;
}

// Where the loops of this definition are, for what it reads.
static Place place_inside(const Survey *survey, Def *user, Def **chunk_host) {
    if (user->node->place == PLACE_BLOCK)
        user = user->node->host;
    if (user->chunk_axis != NO_AXIS || user->node->place == PLACE_CHUNK) {
        *chunk_host = user->chunk_axis != NO_AXIS ? user : user->node->host;
        return PLACE_CHUNK;
    }
    if (user == survey->group->anchor)
        return survey->rows > 1 ? PLACE_ROW : PLACE_TILE;
    return user->node->place == PLACE_SLIDING ? PLACE_ROW : user->node->place;
}

static Place place_member(const Survey *survey, Node *node) {
    Def *host = NULL, *other = NULL;
    Place around = place_inside(survey, node->users.items[0], &host);
    for (int u = 1; u < node->users.count; u++)
        if (place_inside(survey, node->users.items[u], &other) != around || other != host)
            return PLACE_TILE;
    if (around == PLACE_CHUNK) {
        node->host = host;
        bool moves = box_bytes(node, node->live) < 0.9 * box_bytes(node, node->tile);
        return moves || node->helper_kind == HELPER_PER_CHUNK ? PLACE_CHUNK : PLACE_TILE;
    }
    if (around != PLACE_ROW || node->helper_kind == HELPER_MERGE)
        return PLACE_TILE;
    if (survey->rows * member_cycles(survey, node, node->live) <=
        1.1 * member_cycles(survey, node, node->tile) + survey->rows * site_overhead)
        return PLACE_ROW;
    return survey->group->slides && can_slide(node) ? PLACE_SLIDING : PLACE_TILE;
}

static void survey_member(Survey *survey, Node *node) {
    if (node->place != PLACE_BLOCK)
        node->place = place_member(survey, node);
    for (int d = 0; node->place == PLACE_TILE && d < node->rank; d++)
        node->live[d] = node->tile[d];
    for (int k = node->defs.count; k-- > 0;) {
        Span tile[MAX_AXES] = {0}, live[MAX_AXES] = {0};
        member_spans(node->defs.items[k], node->tile, tile);
        member_spans(node->defs.items[k], node->live, live);
        include_def(survey, node->defs.items[k], tile, live);
    }
    const Node *placed = node->place == PLACE_BLOCK ? node->host->node : node;
    double repeats = placed->place == PLACE_CHUNK ? survey->chunks
                     : placed->place == PLACE_ROW ? survey->rows
                                                  : 0;
    const Span *box = repeats > 0 ? node->live : node->tile;
    survey->work += fmax(repeats, 1) * member_cycles(survey, node, box) +
                    (node->place == PLACE_SLIDING ? survey->rows * site_overhead : 0);
    if (node->place != PLACE_BLOCK)
        survey->own_traffic += 2 * node->defs.count * fmax(repeats, 1) * box_bytes(node, box);
}

static double bytes_with_runs(const Node *node, const Span *box) {
    double bytes = box_bytes(node, box), run = node->bytes;
    for (int i = node->rank; i-- > 0;) {
        int d = node->order[i];
        run *= span_length(box[d]);
        if (span_length(box[d]) < span_length(node->dims[d].span))
            break;
    }
    return node->panel ? bytes : bytes + bytes / run * bytes_to_start_a_run;
}

// The share of accesses that miss a cache, given what is in use at once.
static double miss_rate(double bytes, double capacity) {
    return fmin(1, fmax(0, bytes / capacity - 0.5));
}

static bool is_member(const Survey *survey, const Node *node) {
    return node != survey->group->anchor->node && node->defs.count &&
           node->defs.items[0]->group == survey->group;
}

static double memory_cycles(const Survey *survey) {
    const Machine *machine = survey->machine;
    double in_use = 0, cycles = 0;
    for (int i = 0; i < survey->reached.count; i++) {
        const Node *node = survey->reached.items[i];
        // What only streams past is the first to be evicted.
        bool is_kept = is_member(survey, node) || node->is_reused;
        in_use += node->place == PLACE_BLOCK ? 0 : box_bytes(node, node->live) / (is_kept ? 1 : 3);
    }
    double l2_misses = miss_rate(in_use, machine->l2_bytes),
           l3_misses = miss_rate(in_use * machine->threads, machine->l3_bytes / 2);
    double per_missed_byte = l2_misses * per_l3_byte + l3_misses * per_memory_byte;
    cycles += survey->own_traffic *
              (miss_rate(in_use, machine->l1_bytes) * per_l2_byte + per_missed_byte);

    for (int i = 0; i < survey->reached.count; i++) {
        const Node *node = survey->reached.items[i];
        bool is_written = node == survey->group->anchor->node;
        if (is_member(survey, node))
            continue;
        double size = node_bytes(node), once = bytes_with_runs(node, node->tile);
        double per_byte = per_l2_byte + miss_rate(size, machine->l2_bytes) * per_l3_byte +
                          miss_rate(size, machine->l3_bytes / 3) * (per_memory_byte - per_l3_byte);
        double again = node->is_read_by_rows
                           ? fmax(0, survey->rows * bytes_with_runs(node, node->live) - once)
                           : 0;
        cycles += once * per_byte * (is_written ? 1.5 : 1) + again * per_missed_byte;
    }
    // A little pressure towards small tiles, which suit sizes other than the estimates too.
    return cycles + survey->work * 0.004 * log2(1 + in_use / machine->l1_bytes);
}

void survey_group(Graph *graph, TileGroup *group) {
    static const double position = 0.6; // so that a causal range is well under way
    static const double alignment = 16;
    Survey survey = {graph,          group,     &graph->scheduler->machine,
                     graph->reached, .rows = 1, .chunks = 1};
    survey.reached.count = 0;
    graph->surveys++;
    const Def *anchor = group->anchor;
    Span tile[MAX_AXES], live[MAX_AXES];
    double tiles = 1, whole_tiles = 1;
    int row = row_axis(group);
    for (int a = 0; a < anchor->axes.count; a++) {
        Span whole = anchor->axes.items[a].extent.span;
        double extent = tile_extent(group, a), count = span_length(whole) / extent;
        double start =
            fmin(span_length(whole) * position - extent / 2, span_length(whole) - extent);
        double lo = whole.lo + alignment * floor(fmax(0, start) / alignment);
        live[a] = tile[a] = (Span){lo, lo + extent - 1};
        tiles *= ceil(count);
        whole_tiles *= (count + ceil(count)) / 2;
        if (a == row) {
            survey.rows = ceil(extent / block_extent(anchor, a));
            live[a].lo += floor(survey.rows / 2) * block_extent(anchor, a);
            live[a].hi = live[a].lo + block_extent(anchor, a) - 1;
        }
    }
    include_def(&survey, anchor, tile, live);
    survey.work = def_cycles(anchor, tile) + task_overhead;
    for (int i = 0; i < group->members.count; i++) {
        Node *member = group->members.items[i];
        survey_member(&survey, member);
    }
    graph->reached = survey.reached;

    // Threads finish up to a tile apart.
    double cycles = whole_tiles * (survey.work + memory_cycles(&survey)),
           threads = fmin(tiles, survey.machine->threads);
    double parallel = cycles / threads * (1 + 0.5 * (threads - 1) / tiles) + fork_overhead;
    group->is_parallel = parallel < cycles;
    group->cycles = fmin(cycles, parallel);
}
