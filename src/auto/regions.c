// One typical tile stands for all. Its region is carried back through the members to whatever they
// read, once for the whole tile and once for one row or chunk of it. The first gives the work, with
// what neighbouring tiles repeat, and the second gives what must stay in the cache.

#include "auto/regions.h"

#include "auto/block_cost.h"
#include "auto/caches.h"
#include "auto/steps.h"

#include <math.h>

enum { BYTES_TO_FULL_SPEED = 2048 }; // of a prefetcher, along a run

typedef struct Survey {
    Graph *graph;
    TileGroup *group;
    const Machine *machine;
    NodeList reached;
    double rows; // in a tile
} Survey;

static double unit_of(const Def *def, int axis) {
    return block_extent(def, &def->block, axis);
}

bool is_tileable(const Def *def, int axis) {
    const RegisterTile *block = &def->block;
    VariableSet whole = block->unrolled | axis_bit(block->interleaved);
    if (block->fuses_rows)
        whole |= axis_bit(block->rows) | axis_bit(block->layers);
    return def->axes.items[axis].is_free && !(whole >> axis & 1);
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
    if (def->block.fuses_rows)
        return NO_AXIS;
    int order[MAX_AXES];
    order_axes(def, order);
    for (int i = 0;
         def->chunk_axis == NO_AXIS && i < def->axes.count && order[i] != def->block.lanes; i++)
        if (tile_extent(group, order[i]) > unit_of(def, order[i]))
            return def->axes.items[order[i]].dimension < 0 ? NO_AXIS : order[i];
    return NO_AXIS;
}

// Neighbouring points mostly look up neighbouring data, so a part of the loops touches a like part.
static double opaque_share(const Def *def, const Span *axes, const LinearAccess *access, int d) {
    double share = 1, dimensions = 0;
    for (VariableSet rest = access->coordinates[d]->uses; rest; rest &= rest - 1) {
        int a = __builtin_ctzll(rest);
        share *= fmin(1, span_length(axes[a]) / span_length(def->axes.items[a].extent.span));
    }
    for (int k = 0; k < access->node->rank; k++)
        dimensions += access->coordinates[k]->is_opaque &&
                      access->coordinates[k]->uses & access->coordinates[d]->uses;
    return dimensions ? pow(share, 1 / dimensions) : 0;
}

static Span coordinate_span(const Def *def, const Span *axes, const LinearAccess *access, int d) {
    const Coordinate *coordinate = access->coordinates[d];
    const Node *node = access->node;
    Span whole = node->dims[d].span;
    if ((coordinate->is_opaque || coordinate->is_loose) && node->defs.count &&
        node->defs.items[0]->group == def->group)
        return whole;
    if (coordinate->is_opaque)
        return (Span){whole.lo,
                      whole.lo + ceil((whole.hi - whole.lo) * opaque_share(def, axes, access, d))};
    Span span = {coordinate->origin, coordinate->origin};
    for (VariableSet rest = coordinate->uses; rest; rest &= rest - 1) {
        int a = __builtin_ctzll(rest);
        double slope = coordinate->slopes[a];
        span.lo += slope * (slope > 0 ? axes[a].lo : axes[a].hi);
        span.hi += slope * (slope > 0 ? axes[a].hi : axes[a].lo);
    }
    // One part of a concatenation is no less needed because the typical tile lies in another.
    double shift = span.lo > whole.hi   ? whole.hi - span.hi
                   : span.hi < whole.lo ? whole.lo - span.lo
                                        : 0;
    span = (Span){span.lo + shift, span.hi + shift};
    span.lo = fmin(fmax(floor(span.lo), whole.lo), whole.hi);
    span.hi = fmax(fmin(floor(span.hi), whole.hi), span.lo);
    return span;
}

// The anchor's axes that move the coordinate's part of a tile.
static VariableSet followed_axes(const Survey *survey, const Def *def,
                                 const Coordinate *coordinate) {
    if (def == survey->group->anchor)
        return coordinate->uses;
    VariableSet axes = 0;
    for (VariableSet rest = coordinate->uses; rest; rest &= rest - 1) {
        const LoopAxis *axis = &def->axes.items[__builtin_ctzll(rest)];
        axes |= axis->is_pure ? def->node->follows[axis->dimension] : 0;
    }
    return axes;
}

// Whether it is anything but one of the anchor's axes, a chunk or a range with a fixed start, plus
// a constant.
static bool is_bent(const Survey *survey, const Def *def, const Coordinate *coordinate) {
    int a = plain_axis(coordinate);
    if (a == NO_AXIS || coordinate->is_clamped || coordinate->follows_arguments)
        return true;
    const LoopAxis *axis = &def->axes.items[a];
    if (axis->is_dependent)
        return !is_constant(axis->range.begin) && def->node->helper_kind != HELPER_PER_CHUNK;
    return def != survey->group->anchor && axis->is_pure && def->node->is_bent[axis->dimension];
}

static void include_access(Survey *survey, Def *def, const Span *tile, const Span *live,
                           const LinearAccess *access) {
    Node *node = access->node;
    bool is_first = node->survey != survey->graph->surveys;
    if (is_first)
        APPEND(survey->graph->arena, &survey->reached, node);
    node->survey = survey->graph->surveys;
    Def *outer = def->node->place == PLACE_BLOCK ? def->node->host : def;
    if (is_first && (!node->defs.count || node == survey->group->anchor->node ||
                     node->defs.items[0]->group != survey->group)) {
        double extents[MAX_AXES];
        for (int a = 0; a < def->axes.count; a++)
            extents[a] = span_length(tile[a]);
        node->run_bytes = sequential_bytes(def, access, extents);
    }
    node->first_reader = is_first ? outer : node->first_reader;
    node->readers = is_first ? 1 : node->readers + (node->last_reader != outer);
    node->last_reader = outer;
    bool is_in_row = outer == survey->group->anchor || outer->node->place == PLACE_ROW ||
                     outer->node->place == PLACE_SLIDING;
    node->is_reused = def->block.is_register_tile || !is_first;
    // What a sum reads again within its own loops is counted with those.
    bool counts_itself = outer == survey->group->anchor && def->block.inner_sum != NO_AXIS;
    node->is_read_by_rows = is_in_row && !counts_itself && (is_first || node->is_read_by_rows);
    node->is_looked_up &= !is_first;
    for (int d = 0; d < node->rank; d++) {
        node->is_looked_up |= node != def->node && access->coordinates[d]->is_opaque;
        Span a = coordinate_span(def, tile, access, d), b = coordinate_span(def, live, access, d);
        node->follows[d] =
            (is_first ? 0 : node->follows[d]) | followed_axes(survey, def, access->coordinates[d]);
        node->is_bent[d] =
            (!is_first && node->is_bent[d]) || is_bent(survey, def, access->coordinates[d]);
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

// A causal range has so few chunks that no tile is typical. A tile of one row takes the average
// number of them, and a tile of all rows the greatest.
static double average_causal_chunks(const Graph *graph, const Def *def, const Span *tile) {
    const LoopAxis *chunks = &def->axes.items[def->chunk_axis];
    double share = 1;
    for (int a = 0; a < def->axes.count; a++)
        if (uses(graph->ir, chunks->range.end, def->axes.items[a].symbol))
            share *= span_length(tile[a]) / span_length(def->axes.items[a].extent.span);
    return chunks->trips + share * (span_length(chunks->extent.span) - chunks->trips);
}

static void include_def(Survey *survey, Def *def, Span *tile, Span *live) {
    bound_dependent_axes(survey->graph, def, tile);
    if (def->chunk_axis != NO_AXIS) {
        Span whole = tile[def->chunk_axis];
        bool is_causal =
            def->node->helper_kind == HELPER_MERGE && def->axes.items[def->chunk_axis].is_dependent;
        def->chunks = is_causal ? average_causal_chunks(survey->graph, def, tile)
                                : ceil(span_length(whole) / def->chunk_size);
        live[def->chunk_axis] = (Span){whole.lo, fmin(whole.hi, whole.lo + def->chunk_size - 1)};
    }
    bound_dependent_axes(survey->graph, def, live);
    include_access(survey, def, tile, live, &def->body.write);
    for (int i = 0; i < def->body.reads.count; i++)
        include_access(survey, def, tile, live, &def->body.reads.items[i]);
}

bool only_clears(const Def *def) {
    const Node *node = def->node;
    const Def *next =
        node->defs.count > 1 && def == node->defs.items[0] ? node->defs.items[1] : NULL;
    return next && !def->body.operations &&
           (node->place == PLACE_BLOCK ||
            (is_pointwise(next) && next->chunk_axis == NO_AXIS && !next->block.is_streaming &&
             next->block.lanes != NO_AXIS && next->block.lanes < node->rank &&
             next->block.inner_sum != NO_AXIS));
}

// A range that depends on other axes has its average length, unless the box is shorter.
static void find_extents(const Def *def, const Span *spans, double *extents) {
    for (int a = 0; a < def->axes.count; a++)
        extents[a] = def->axes.items[a].is_dependent
                         ? fmin(span_length(spans[a]), def->axes.items[a].trips)
                         : span_length(spans[a]);
}

// A block is computed whole, and each row of blocks takes a while to start.
static double def_cycles(const Machine *machine, const Def *def, const Span *spans) {
    if (only_clears(def))
        return 0;
    const RegisterTile *block = &def->block;
    double extents[MAX_AXES], points = 1, rows = 1;
    find_extents(def, spans, extents);
    for (int a = 0; a < def->axes.count; a++) {
        points *= extents[a];
        rows *= a == block->lanes || is_summed(&def->axes.items[a])
                    ? 1
                    : ceil(extents[a] / unit_of(def, a));
    }
    points /= has_triangle(def->node->function) ? 2 : 1;
    bool has_rows = def->node->place != PLACE_BLOCK && block->lanes != NO_AXIS &&
                    extents[block->lanes] > block->width && !def->outer_axes;
    return points * block->cycles * block_waste(machine, def, block, extents) +
           chunk_cycles(machine, def, extents) + (has_rows ? rows * machine->costs.loop_start : 0);
}

// Vectors are loaded from a panel only if the compiler can see that the box starts where one does.
static bool straddles_panels(const Survey *survey, const Def *def, const Span *spans) {
    int lanes = def->block.lanes;
    bool has_panels = false;
    for (int i = 0; i < def->body.reads.count; i++)
        has_panels |=
            def->body.reads.items[i].node->panel && def->body.reads.items[i].uses & axis_bit(lanes);
    if (!has_panels || def == survey->group->anchor || !def->axes.items[lanes].is_pure)
        return false;
    const Node *node = def->node;
    int d = def->axes.items[lanes].dimension;
    bool is_moving = false;
    for (int a = 0; a < survey->group->anchor->axes.count; a++)
        is_moving |=
            node->follows[d] >> a & 1 && (is_cut(survey->group, a) || a == row_axis(survey->group));
    return (is_moving || node->is_bent[d]) &&
           (node->is_bent[d] || fmod(spans[lanes].lo, def->block.width) != 0 ||
            fmod(span_length(spans[lanes]), def->block.width) != 0);
}

// Adds the definition's work on so many such boxes to the one in whose loops it is.
static void charge(const Survey *survey, Def *def, const Span *spans, double repeats) {
    Def *outer = def->node->place == PLACE_BLOCK ? def->node->host : def;
    double extents[MAX_AXES];
    find_extents(def, spans, extents);
    double slowdown = straddles_panels(survey, def, spans) ? survey->machine->vec : 1;
    outer->work += repeats * slowdown * def_cycles(survey->machine, def, spans);
    outer->waiting += repeats * reuse_cycles(survey->machine, def, extents);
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
        cycles += def_cycles(survey->machine, node->defs.items[k], spans);
    }
    return cycles + survey->machine->costs.site;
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
        if (axis == NO_AXIS || !def->axes.items[axis].is_pure || unit_of(def, axis) > 1 ||
            def->block.is_register_tile)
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
        // A scan would start again for each chunk.
        bool moves = box_bytes(node, node->live) < 0.9 * box_bytes(node, node->tile) &&
                     !(is_scanned(node) && member_cycles(survey, node, node->live) * host->chunks >
                                               2 * member_cycles(survey, node, node->tile));
        return moves || node->helper_kind == HELPER_PER_CHUNK ? PLACE_CHUNK : PLACE_TILE;
    }
    if (around != PLACE_ROW || node->helper_kind == HELPER_MERGE)
        return PLACE_TILE;
    if (survey->rows * member_cycles(survey, node, node->live) <=
        1.1 * member_cycles(survey, node, node->tile) + survey->rows * survey->machine->costs.site)
        return PLACE_ROW;
    return survey->group->slides && can_slide(node) ? PLACE_SLIDING : PLACE_TILE;
}

// How many times a tile computes the member's live box; or 0 if it computes its whole tile once.
static double repeats_of(const Survey *survey, const Node *node) {
    if (node->place == PLACE_BLOCK)
        return repeats_of(survey, node->host->node);
    if (node->place == PLACE_CHUNK)
        return node->host->chunks * fmax(1, repeats_of(survey, node->host->node));
    return node->place == PLACE_ROW ? survey->rows : 0;
}

static void survey_member(Survey *survey, Node *node) {
    if (node->place != PLACE_BLOCK && !survey->graph->is_settled)
        node->place = place_member(survey, node);
    node->row_bytes = node->is_read_by_rows ? box_bytes(node, node->live) : 0;
    for (int d = 0; node->place == PLACE_TILE && d < node->rank; d++)
        node->live[d] = node->tile[d];
    double repeats = repeats_of(survey, node);
    for (int k = node->defs.count; k-- > 0;) {
        Def *def = node->defs.items[k];
        Span tile[MAX_AXES], live[MAX_AXES];
        def->work = def->waiting = 0;
        member_spans(def, node->tile, tile);
        member_spans(def, node->live, live);
        include_def(survey, def, tile, live);
        if (repeats > 0 && def->chunk_axis != NO_AXIS)
            live[def->chunk_axis] = tile[def->chunk_axis];
        charge(survey, def, repeats > 0 ? live : tile, fmax(repeats, 1));
    }
    if (node->place != PLACE_BLOCK)
        LAST(node->defs)->work += survey->machine->costs.site *
                                  (node->place == PLACE_SLIDING ? survey->rows : fmax(repeats, 1));
}

static bool is_member(const Survey *survey, const Node *node) {
    return node != survey->group->anchor->node && node->defs.count &&
           node->defs.items[0]->group == survey->group;
}

// What is in use at once. What only streams past is the first to be evicted.
static double live_bytes(const Survey *survey) {
    double bytes = 0;
    for (int i = 0; i < survey->reached.count; i++) {
        const Node *node = survey->reached.items[i];
        if (node->place != PLACE_BLOCK)
            bytes +=
                box_bytes(node, node->live) / (is_member(survey, node) || node->is_reused ? 1 : 3);
    }
    return bytes;
}

static bool moves_along(const Node *node, int axis) {
    for (int d = 0; d < node->rank; d++)
        if (node->follows[d] >> axis & 1)
            return true;
    return false;
}

// A sum that goes down the columns of a large result, and stores less than a cache line in each
// row, holds up its later stores until each line has come.
static double part_line_stalls(const Machine *machine, const Def *def) {
    enum { CYCLES_OF_A_STALL = 20 };
    const Node *node = def->node;
    double run = (double)def->block.width * node->bytes;
    return def->block.is_register_tile && access_stride(&def->body.write, def->block.lanes) == 1 &&
                   def->outer_axes & axis_bit(def->block.lanes) && run < CACHE_LINE_BYTES &&
                   node_bytes(node) > machine->l2_bytes
               ? CYCLES_OF_A_STALL * node_bytes(node) / run
               : 0;
}

// Lines that go out to memory hold up the stores behind them, however much arithmetic there is.
static double write_back_stalls(const Machine *machine, const Def *def) {
    const Node *node = def->node;
    return is_intermediate(node) && def == LAST(node->defs) &&
                   node_bytes(node) > machine->l3_bytes / 2
               ? node_bytes(node) * machine->costs.per_memory_byte
               : 0;
}

// Charges for bringing each tile's part of what lies outside the group. Whatever an earlier tile
// has touched is as near as the data between the two allows.
static void charge_outsiders(const Survey *survey, double member_bytes, double tiles) {
    const Machine *machine = survey->machine;
    const Def *anchor = survey->group->anchor;
    Node **nodes = survey->reached.items;
    for (int i = 0; i < survey->reached.count; i++) {
        nodes[i]->touched_bytes =
            is_member(survey, nodes[i]) ? 0 : box_bytes(nodes[i], nodes[i]->tile);
        nodes[i]->waiting = 0;
    }
    int order[MAX_AXES];
    order_axes(anchor, order);
    for (int position = anchor->axes.count; position-- > 0;) {
        int a = order[position];
        double turns =
            span_length(anchor->axes.items[a].extent.span) / tile_extent(survey->group, a);
        double distance = member_bytes;
        for (int i = 0; turns > 1 && i < survey->reached.count; i++)
            distance += nodes[i]->touched_bytes;
        double per_byte = turns > 1 ? cycles_per_byte(machine, distance) : 0;
        for (int i = 0; turns > 1 && i < survey->reached.count; i++) {
            Node *node = nodes[i];
            double all = turns * node->touched_bytes;
            if (moves_along(node, a))
                node->touched_bytes = fmin(all, node_bytes(node));
            node->waiting = turns * node->waiting + (all - node->touched_bytes) * per_byte;
        }
    }
    for (int i = 0; i < survey->reached.count; i++) {
        Node *node = nodes[i];
        if (is_member(survey, node))
            continue;
        double first = node->touched_bytes * cycles_per_first_byte(survey->graph, node);
        double run = fmax(node->run_bytes, CACHE_LINE_BYTES);
        double waste = 1 + machine->costs.run_bytes / run +
                       machine->costs.slow_start * fmin(1, BYTES_TO_FULL_SPEED / run);
        if (node != anchor->node && node->is_operand && node->panel)
            node->first_reader->work += (first + node->waiting) * machine->costs.burst / tiles;
        if (node != anchor->node)
            node->first_reader->waiting += (first + node->waiting) * waste / tiles;
        else if (!only_clears(anchor))
            node->first_reader->waiting += 1.5 * first * waste / tiles;
        if (node == anchor->node)
            node->first_reader->work +=
                (part_line_stalls(machine, anchor) + write_back_stalls(machine, anchor)) / tiles;
    }
}

// Of one tile.
static double tile_cycles(const Survey *survey, double tiles) {
    const Machine *machine = survey->machine;
    double in_use = live_bytes(survey), per_byte = cycles_per_byte(machine, in_use),
           member_bytes = 0;
    for (int i = 0; i < survey->reached.count; i++) {
        const Node *node = survey->reached.items[i];
        if (is_member(survey, node) && node->place != PLACE_BLOCK) {
            double repeats = repeats_of(survey, node);
            double bytes =
                repeats > 0 ? repeats * box_bytes(node, node->live) : box_bytes(node, node->tile);
            member_bytes += box_bytes(node, node->live);
            for (int k = 0; k < node->defs.count; k++)
                node->defs.items[k]->waiting +=
                    only_clears(node->defs.items[k]) ? 0 : 1.5 * bytes * per_byte;
            node->first_reader->waiting += bytes * per_byte;
            // Each row looks up much of the window again, and no prefetcher foresees where.
            if (node->is_looked_up && node->place != PLACE_ROW)
                node->first_reader->work +=
                    fmax(0, survey->rows * node->row_bytes - bytes) *
                    cycles_per_looked_up_byte(machine,
                                              node->place == PLACE_TILE ? node->row_bytes : in_use);
        } else if (node->is_read_by_rows) {
            double again = survey->rows * box_bytes(node, node->live) - box_bytes(node, node->tile);
            node->first_reader->waiting +=
                fmax(0, again) * fmax(0, per_byte - machine->costs.per_l2_byte);
        }
    }
    for (int i = 0; i < survey->reached.count; i++) {
        const Node *node = survey->reached.items[i];
        if (!is_member(survey, node) && node != survey->group->anchor->node)
            node->last_reader->waiting +=
                (node->readers - 1) * box_bytes(node, node->tile) * per_byte;
    }
    charge_outsiders(survey, member_bytes, tiles);

    const Def *anchor = survey->group->anchor;
    double cycles = overlapped(anchor->work, anchor->waiting, machine->costs.memory_overlap);
    for (int i = 0; i < survey->group->members.count; i++) {
        const Node *node = survey->group->members.items[i];
        for (int k = 0; k < node->defs.count; k++)
            cycles += overlapped(node->defs.items[k]->work, node->defs.items[k]->waiting,
                                 machine->costs.memory_overlap);
    }
    // A little pressure towards small tiles, which suit sizes other than the estimates too.
    return cycles * (1 + 0.002 * log2(1 + member_bytes / machine->l1_bytes)) + machine->costs.task;
}

// A range of the average length, within what the earlier axes of the tile allow.
static Span usual_range(const Graph *graph, const Def *def, const Span *tile, int axis) {
    Span spans[MAX_AXES];
    for (int a = 0; a < def->axes.count; a++)
        spans[a] = a < axis ? tile[a] : def->axes.items[a].extent.span;
    bound_dependent_axes(graph, def, spans);
    return (Span){spans[axis].lo, spans[axis].lo + ceil(def->axes.items[axis].trips) - 1};
}

// How far along the axis the typical tile lies. A causal range is well under way there. It is off
// the diagonal of a square, where f(i, j) and f(j, i) would seem to be one tile.
static double typical_position(const TileGroup *group, int axis) {
    const LoopAxis *axes = group->anchor->axes.items;
    for (int a = 0; a < axis; a++)
        if (span_length(axes[a].extent.span) == span_length(axes[axis].extent.span))
            return 0.3;
    return 0.6;
}

// Along an axis of the anchor, of its own blocks and its members' register tiles.
static double widest_block(const TileGroup *group, int axis) {
    double widest = unit_of(group->anchor, axis);
    for (int i = 0; i < group->members.count; i++) {
        const Node *node = group->members.items[i];
        const Def *def = LAST(node->defs);
        const RegisterTile *block = &def->block;
        if (!block->is_register_tile || !is_pointwise(def) || node->place == PLACE_BLOCK)
            continue;
        bool spans_rows = block->fuses_rows && span_length(node->live[block->layers]) > 1;
        for (int d = 0; d < node->rank; d++)
            if (node->follows[d] == axis_bit(axis) && !node->is_bent[d] &&
                !(spans_rows && d == block->rows))
                widest = fmax(widest, unit_of(def, d));
    }
    return widest;
}

void survey_group(Graph *graph, TileGroup *group) {
    Survey survey = {graph, group, &graph->scheduler->machine, graph->reached, .rows = 1};
    survey.reached.count = 0;
    graph->surveys++;
    Def *anchor = group->anchor;
    Span tile[MAX_AXES], live[MAX_AXES];
    double tiles = 1, whole_tiles = 1, lengths[MAX_AXES];
    int row = row_axis(group);
    for (int a = 0; a < anchor->axes.count; a++) {
        Span whole = anchor->axes.items[a].extent.span;
        if (anchor->axes.items[a].is_dependent && is_cut(group, a))
            whole = usual_range(graph, anchor, tile, a);
        double extent = fmin(tile_extent(group, a), span_length(whole)),
               count = span_length(whole) / extent;
        double lo = whole.lo + extent * floor(fmin(count * typical_position(group, a), count - 1));
        live[a] = tile[a] = (Span){lo, lo + extent - 1};
        tiles *= ceil(count);
        lengths[a] = span_length(whole);
        if (a == row) {
            survey.rows = ceil(extent / unit_of(anchor, a));
            live[a].lo += floor((survey.rows - 1) / 2) * unit_of(anchor, a);
            live[a].hi = live[a].lo + unit_of(anchor, a) - 1;
        }
    }
    include_def(&survey, anchor, tile, live);
    anchor->work = anchor->waiting = 0;
    charge(&survey, anchor, tile, 1);
    for (int i = 0; i < group->members.count; i++)
        survey_member(&survey, group->members.items[i]);
    graph->reached = survey.reached;
    for (int a = 0; a < anchor->axes.count;
         a++) { // a last tile that is short costs its whole blocks
        double unit = widest_block(group, a), extent = span_length(tile[a]);
        double count = lengths[a] / extent, rest = lengths[a] - floor(count) * extent;
        whole_tiles *=
            0.9 * (floor(count) + ceil(rest / unit) / ceil(extent / unit)) + 0.1 * ceil(count);
    }

    // Threads take whole tiles, and even so finish a little apart.
    double each = tile_cycles(&survey, whole_tiles), threads = fmin(tiles, survey.machine->threads);
    double turns =
        fmax(whole_tiles / threads, floor((tiles - 1) / threads) + fmin(1, whole_tiles / tiles));
    double serial = whole_tiles * each,
           parallel = (turns + 0.15) * each + survey.machine->costs.fork;
    if (!graph->is_settled)
        group->is_parallel = threads > 1 && parallel < serial;
    group->cycles_per_tile = each;
    group->cycles = group->is_parallel ? parallel : serial;
}
