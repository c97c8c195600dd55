// Writes the plan as directives for a CPU. Each definition's loops come in five bands:
//
//     tiles (of an anchor), loops within the tile, sums, unrolled copies, lanes

#include "auto/block_cost.h"
#include "auto/loops.h"
#include "auto/regions.h"
#include "auto/steps.h"

#include <math.h>

enum { TASKS_PER_THREAD = 8 };

typedef struct Nest {
    Loops loops;
    Def *def;
    RegisterTile block;
    int order[MAX_AXES];
    // By axis. Each may be NULL.
    const char *tiles[MAX_AXES], *middle[MAX_AXES], *inner[MAX_AXES];
    bool needs_kind[MAX_AXES]; // its inner loop is yet to be vectorized or unrolled
    const char *chunks;        // or NULL
    const char *near_taps;     // those of a window that lie within one vector; or NULL
} Nest;

static const char *show_count(const Nest *nest, int axis, double count) {
    const Graph *graph = nest->loops.graph;
    return axis == nest->block.lanes && count <= 8 * graph->scheduler->machine.vec
               ? show_lanes(graph->scheduler, (int64_t)count)
               : format(graph->arena, "%.0f", count);
}

static const char *stem(const Nest *nest, int axis, const char *suffix) {
    return format(nest->loops.graph->arena, "%s%s", nest->def->axes.items[axis].name, suffix);
}

static bool is_anchor(const Def *def) {
    return def->group && def->group->anchor == def;
}

// A tile that is some iterations of the outermost loop needs no split, only a grain.
static bool is_only_a_grain(const Nest *nest, int axis) {
    const TileGroup *group = nest->def->group;
    for (int i = 0; i < group->members.count; i++)
        if (group->members.items[i]->place != PLACE_BLOCK)
            return false;
    for (int a = 0; a < nest->def->axes.count; a++)
        if (a != axis && is_cut(group, a))
            return false;
    return axis == nest->order[0];
}

static void cut_tiles(Nest *nest) {
    const TileGroup *group = nest->def->group;
    for (int a = 0; a < nest->def->axes.count; a++) {
        if (!is_cut(group, a))
            continue;
        nest->tiles[a] = nest->middle[a];
        if (group->tile[a] > block_extent(nest->def, &nest->def->block, a) &&
            !is_only_a_grain(nest, a))
            nest->middle[a] = split_off(&nest->loops, nest->tiles[a], stem(nest, a, "i"),
                                        show_count(nest, a, group->tile[a]), NULL);
    }
}

// Its loop has the same name in both of the definitions that share it.
static void cut_bands(Nest *nest) {
    Def *def = nest->def;
    int a = nest->order[0];
    const char *rows = nest->middle[a];
    def->sites.band = nest->tiles[a] = new_loop_name(&nest->loops, "band");
    put_directive(&nest->loops, "split(%s, %s, %s, %lld)", rows, def->sites.band, rows,
                  (long long)def->band_rows);
    insert_loop_before(&nest->loops, rows, def->sites.band);
}

static void cut_chunks(Nest *nest) {
    int a = nest->def->chunk_axis;
    nest->chunks = nest->middle[a];
    if (nest->def->chunk_size > 1)
        nest->middle[a] = split_off(&nest->loops, nest->chunks, stem(nest, a, "i"),
                                    show_count(nest, a, nest->def->chunk_size), NULL);
}

static bool clamps_along(const Def *def, int axis) {
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        for (int d = 0; d < read->node->rank; d++)
            if (read->coordinates[d]->is_clamped && read->coordinates[d]->uses >> axis & 1)
                return true;
    }
    return false;
}

// Itself, or in the Funcs that are computed in its blocks. A shifted vector would straddle two.
static bool reads_panels(const Def *def) {
    for (int i = 0; i < def->body.reads.count; i++) {
        const Node *node = def->body.reads.items[i].node;
        if (node->panel ||
            (node != def->node && node->place == PLACE_BLOCK && reads_panels(LAST(node->defs))))
            return true;
    }
    return false;
}

// Whether the axis moves the lanes of a Func that is computed inside it from panels.
static bool moves_reader_of_panels(const Def *def, int axis) {
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        if (read->node == def->node || read->node->place == PLACE_ROOT)
            continue;
        const Def *sum = LAST(read->node->defs);
        int d = sum->block.lanes == NO_AXIS ? -1 : sum->axes.items[sum->block.lanes].dimension;
        if (d >= 0 && read->coordinates[d]->uses >> axis & 1 && reads_panels(sum))
            return true;
    }
    return false;
}

// Whether a Func in its blocks divides the axis by a constant.
static bool has_phased_members(const Def *def, int axis) {
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        int d = read->node->place == PLACE_BLOCK ? dimension_along(read, axis) : -1;
        if (d >= 0 && LAST(read->node->defs)->body.phased >> d & 1)
            return true;
    }
    return false;
}

// Without mask registers, a masked store takes as long as a short row's other vectors together.
static bool ends_in_a_slow_mask(const Nest *nest, int axis) {
    enum { SHORT_ROW_VECTORS = 32 };
    const Def *def = nest->def;
    double vectors = def->axes.items[axis].trips / nest->block.width;
    return !has_mask_registers(&nest->loops.graph->scheduler->machine) && def->node->rank > 1 &&
           def->node->bytes >= 4 && vectors > 1 && vectors < SHORT_ROW_VECTORS &&
           vectors != floor(vectors) && !def->node->function->cycle;
}

// Where each vector is a tile, a last one that has no masks would be scalar code throughout.
static bool ends_in_a_scalar_tile(const Nest *nest, int axis) {
    return axis == nest->block.lanes &&
           fmod(nest->def->axes.items[axis].trips, nest->block.width) != 0 &&
           lacks_masks(&nest->loops.graph->scheduler->machine, nest->def, axis);
}

static const char *choose_tail(const Nest *nest, int axis) {
    const Def *def = nest->def;
    const RegisterTile *block = &nest->block;
    if (!def->axes.items[axis].is_pure)
        return NULL;
    // With no padded copy to read, the last tile would need masks, which are slow in vector
    // registers.
    if (block->is_register_tile && axis == block->lanes && def->stage->update == SCH_PURE &&
        hosts_blocks(def) && !reads_panels(def) && !def->node->panel && !def->node->dot_steps &&
        !(def->body.phased >> axis & 1) && !has_phased_members(def, axis) &&
        !has_mask_registers(&nest->loops.graph->scheduler->machine) &&
        def->axes.items[axis].trips > block->width)
        return "shift";
    if (block->is_register_tile || (axis == block->lanes && reads_panels(def)))
        return (def->stage->update == SCH_PURE) == hosts_blocks(def) &&
                       (!def->node->helper_kind || def->node->helper_kind == HELPER_WRITTEN_BACK)
                   ? "pad"
                   : NULL;
    if (def->stage->update != SCH_PURE || (axis == block->lanes && def->node->panel) ||
        (def->node->dot_steps && axis == def->node->dot_dimension))
        return NULL;
    // A shifted block would start at any phase, and anywhere in a panel.
    if (def->body.phased >> axis & 1 || moves_reader_of_panels(def, axis))
        return NULL;
    if (nest->tiles[axis] == nest->middle[axis] && block->rows == NO_AXIS)
        return ends_in_a_scalar_tile(nest, axis) ? "shift" : NULL;
    if (block->shared_with_next_row > 0)
        return axis == block->rows ? "shift" : NULL;
    if (block->rows != NO_AXIS) // a transpose's edge would go lane by lane
        return "shift";
    if (axis != block->lanes)
        return NULL;
    // Lowering has a better way with the ends of a row that is clamped, or that is only vectors.
    bool is_plain_row = !hosts_blocks(def) && (clamps_along(def, axis) ||
                                               (!block->unrolled && block->interleaved == NO_AXIS));
    bool shifts = !is_plain_row || (!clamps_along(def, axis) && ends_in_a_slow_mask(nest, axis));
    return DECIDE(nest->loops.graph->scheduler, def->name, "shifts", shifts, 0, 1) ? "shift" : NULL;
}

// Then tensorize gives the loop its kind.
static bool is_dot_lanes(const Nest *nest, int axis) {
    return nest->block.dot_steps && axis == nest->block.lanes;
}

// Sums in vectors of two widths would keep changing registers, so such a row is padded.
static bool ends_in_part_of_a_vector(const Nest *nest, int axis) {
    const LoopAxis *row = &nest->def->axes.items[axis];
    double lanes =
        (double)nest->loops.graph->scheduler->machine.vector_bytes / nest->def->node->bytes;
    return axis == nest->block.lanes && nest->block.is_register_tile && row->is_pure &&
           row->extent.is_fixed && row->trips > lanes && row->trips < nest->block.width &&
           fmod(row->trips, lanes) != 0;
}

// Only a run finds out how little of an `else` value a recurrence reads.
static bool may_seem_longer(const Nest *nest, int axis) {
    const Node *node = nest->def->node;
    bool may = false;
    for (int u = 0; u < node->users.count; u++)
        may |=
            node->users.items[u]->node->function->cycle || node->users.items[u]->stage->is_derived;
    return may && axis == nest->block.lanes && node->place != PLACE_BLOCK &&
           node->defs.count == 1 && !node->helper_kind &&
           !is_constant(nest->def->stage->footprint.bounds[axis].hi);
}

static void take_whole(Nest *nest, int axis, const char *kind, double extent) {
    if ((is_careful(nest->loops.graph, nest->def->node) || ends_in_part_of_a_vector(nest, axis) ||
         nest->def->axes.items[axis].extent.is_guessed || may_seem_longer(nest, axis)) &&
        !is_dot_lanes(nest, axis)) {
        nest->inner[axis] =
            split_off_as(&nest->loops, kind, nest->middle[axis], show_count(nest, axis, extent));
        return;
    }
    nest->inner[axis] = nest->middle[axis];
    nest->middle[axis] = NULL;
    nest->needs_kind[axis] = true;
}

static void cut_block_axis(Nest *nest, int axis, const char *kind, int count) {
    const LoopAxis *cut = &nest->def->axes.items[axis];
    bool is_fused = nest->block.fuses_rows && axis == nest->block.rows;
    if (cut->extent.is_fixed && cut->trips <= count && !nest->tiles[axis] && !is_fused &&
        !ends_in_part_of_a_vector(nest, axis) && !hosts_blocks(nest->def)) {
        take_whole(nest, axis, kind, cut->trips);
        return;
    }
    const char *tail = choose_tail(nest, axis), *factor = show_count(nest, axis, count);
    nest->needs_kind[axis] = tail || is_dot_lanes(nest, axis);
    nest->inner[axis] =
        nest->needs_kind[axis]
            ? split_off(&nest->loops, nest->middle[axis],
                        stem(nest, axis, axis == nest->block.lanes ? "v" : "u"), factor, tail)
            : split_off_as(&nest->loops, kind, nest->middle[axis], factor);
}

// In its host's block, a Func's extents are the block's.
static RegisterTile block_of_host(const Def *def) {
    const Def *host = def->node->host;
    RegisterTile block = def->block;
    block.lanes = block.interleaved = block.rows = block.layers = NO_AXIS;
    block.unrolled = 0;
    block.width = host->block.width;
    for (int d = 0; d < def->node->rank; d++) {
        int axis = host_axis(host, def->node, d);
        if (axis == NO_AXIS)
            continue;
        if (axis == host->block.lanes)
            block.lanes = d;
        else if (axis == host->block.interleaved)
            block.interleaved = d;
        else if (block_extent(host, &host->block, axis) > 1)
            block.unrolled |= axis_bit(d);
    }
    return block;
}

static void fuse_rows(Nest *nest) {
    const char *outer = nest->middle[nest->block.layers];
    nest->middle[nest->block.rows] =
        fuse_run(&nest->loops, find_name(nest->loops.names, outer), 2,
                 stem(nest, nest->block.layers, nest->def->axes.items[nest->block.rows].name));
    nest->middle[nest->block.layers] = NULL;
}

static void cut_block(Nest *nest) {
    const RegisterTile *block = &nest->block;
    const Node *node = nest->def->node;
    if (block->fuses_rows)
        fuse_rows(nest);
    for (int a = 0; a < nest->def->axes.count; a++) {
        int axis_of_host =
            node->place == PLACE_BLOCK && a < node->rank ? host_axis(node->host, node, a) : NO_AXIS;
        double extent = axis_of_host == NO_AXIS
                            ? nest->def->axes.items[a].trips
                            : block_extent(node->host, &node->host->block, axis_of_host);
        if (block->unrolled >> a & 1)
            take_whole(nest, a, "unroll", extent);
        else if (a == block->interleaved || (a == block->lanes && axis_of_host != NO_AXIS))
            take_whole(nest, a, "vectorize", extent);
        else if (a == block->lanes)
            cut_block_axis(nest, a, "vectorize", block->width);
        else if (block_extent(nest->def, block, a) > 1)
            cut_block_axis(nest, a, "unroll", (int)block_extent(nest->def, block, a));
    }
}

static void cut_far_taps(Nest *nest) {
    int a = nest->block.inner_sum;
    int lanes = nest->loops.graph->scheduler->machine.vector_bytes / nest->def->node->bytes;
    nest->near_taps = split_off(&nest->loops, nest->middle[a], stem(nest, a, "v"),
                                show_count(nest, a, lanes), NULL);
    nest->inner[a] = split_off_as(&nest->loops, "unroll", nest->middle[a],
                                  show_count(nest, a, nest->block.far_taps));
}

// A host's sums stay loops, since its members are computed inside them.
static void cut_sums(Nest *nest) {
    RegisterTile *block = &nest->block;
    int a = block->inner_sum;
    if (hosts_blocks(nest->def) || nest->def->node->helper_kind == HELPER_MERGE)
        block->unrolled_sums = block->unrolled_taps = 0;
    else if (block->unrolls_dots && !nest->chunks)
        take_whole(nest, a, "unroll", nest->def->axes.items[a].trips);
    else if (block->dot_steps)
        nest->inner[a] = split_off(&nest->loops, nest->middle[a], stem(nest, a, "d"),
                                   show_count(nest, a, block->dot_steps), NULL);
    else if (block->far_taps)
        cut_far_taps(nest);
    else if (block->steps > 1 && a != block->lanes)
        nest->inner[a] = split_off_as(&nest->loops, "unroll", nest->middle[a],
                                      show_count(nest, a, block->steps));
}

static void append_name(const Nest *nest, NameList *names, const char *name) {
    if (name && find_name(*names, name) < 0)
        APPEND(nest->loops.graph->arena, names, name);
}

// Returns how many loops run over tiles.
static int arrange_loops(Nest *nest) {
    Def *def = nest->def;
    const RegisterTile *block = &nest->block;
    NameList order = {0};
    for (int i = 0; i < def->axes.count; i++)
        append_name(nest, &order, nest->tiles[nest->order[i]]);
    int tile_loops = order.count;
    append_name(nest, &order, def->sites.chunk = nest->chunks);
    for (int i = 0; i < def->axes.count; i++)
        append_name(nest, &order, nest->middle[nest->order[i]]);
    append_name(nest, &order, nest->near_taps);
    def->sites.block = order.count ? LAST(order) : NULL;
    VariableSet in_lanes = axis_bit(block->lanes) | axis_bit(block->interleaved);
    int dotted = block->dot_steps ? block->inner_sum : NO_AXIS;
    for (int is_free = 0; is_free < 2; is_free++)
        for (int a = 0; a < def->axes.count; a++)
            if (def->axes.items[a].is_free == is_free && !(in_lanes >> a & 1) && a != dotted)
                append_name(nest, &order, nest->inner[a]);
    append_name(nest, &order, block->lanes == NO_AXIS ? NULL : nest->inner[block->lanes]);
    append_name(nest, &order,
                block->interleaved == NO_AXIS ? NULL : nest->inner[block->interleaved]);
    append_name(nest, &order, dotted == NO_AXIS ? NULL : nest->inner[dotted]);
    reorder_to(&nest->loops, order);

    for (int a = 0; a < def->axes.count; a++) {
        if ((block->unrolled_sums | block->unrolled_taps) >> a & 1)
            put_directive(&nest->loops,
                          def->axes.items[a].extent.is_guessed ? "unroll(%s, %.0f)" : "unroll(%s)",
                          nest->middle[a], def->axes.items[a].trips);
        if (is_dot_lanes(nest, a))
            put_directive(&nest->loops, "tensorize(dot%d, %s, %s)", block->dot_steps,
                          nest->inner[a], nest->inner[dotted]);
        else if (nest->needs_kind[a] && a != dotted)
            put_directive(&nest->loops, "%s(%s)", in_lanes >> a & 1 ? "vectorize" : "unroll",
                          nest->inner[a]);
    }
    return tile_loops;
}

static void share_out_tiles(Nest *nest, int tile_loops) {
    Def *def = nest->def;
    const TileGroup *group = def->group;
    int row = row_axis(group), fused = 0;
    def->sites.row = row == NO_AXIS ? NULL : nest->middle[row];
    def->sites.tile = tile_loops ? nest->loops.names.items[tile_loops - 1] : NULL;
    if (!tile_loops || !group->is_parallel)
        return;
    double tasks = 1, grain = 1;
    for (int i = 0; fused < tile_loops &&
                    tasks < TASKS_PER_THREAD * nest->loops.graph->scheduler->machine.threads;
         i++) {
        int a = nest->order[i];
        if (!nest->tiles[a])
            continue;
        fused++;
        tasks *= ceil(span_length(def->axes.items[a].extent.span) / group->tile[a]);
        grain = nest->tiles[a] == nest->middle[a]
                    ? group->tile[a] / block_extent(def, &def->block, a)
                    : 1;
    }
    bool is_block_site = nest->loops.names.items[fused - 1] == def->sites.block;
    const char *task = fuse_run(&nest->loops, 0, fused, "task");
    def->sites.tile = fused == tile_loops ? task : def->sites.tile;
    def->sites.block = is_block_site ? task : def->sites.block;
    put_directive(&nest->loops, grain > 1 ? "parallel(%s, %.0f)" : "parallel(%s)", task, grain);
}

static void add_site(Loops *loops, const char *verb, const Def *host, const char *loop) {
    if (loop)
        put_directive(loops, "%s_at(%s, %s)", verb, host->name, loop);
    else
        put_directive(loops, "%s_root()", verb);
}

static void add_place(Loops *loops, const Node *node) {
    if (node->place == PLACE_ROOT) {
        if (node->is_constant)
            put_directive(loops, "compute_ahead()");
        else if (is_intermediate(node) && !node->is_placed && node->defs.count == 1)
            put_directive(loops, "compute_root()");
    } else if (node->place == PLACE_BLOCK || node->place == PLACE_CHUNK) {
        add_site(loops, "compute", node->host,
                 node->place == PLACE_BLOCK ? node->host->sites.block : node->host->sites.chunk);
    } else {
        const Def *anchor = node->defs.items[0]->group->anchor;
        if (node->place == PLACE_SLIDING)
            add_site(loops, "store", anchor, anchor->sites.tile);
        add_site(loops, "compute", anchor,
                 node->place == PLACE_TILE ? anchor->sites.tile : anchor->sites.row);
    }
}

// Returns the name of the inner part.
static const char *split_storage(Loops *loops, const char *dimension, const char *stem,
                                 const char *factor) {
    const char *inner = new_loop_name(loops, stem);
    put_directive(loops, "split_storage(%s, %s, %s, %s)", dimension, dimension, inner, factor);
    return inner;
}

// A row that starts at a cache line is stored in whole lines.
static void align_rows(Loops *loops, const Node *node) {
    enum { LONG_ROW_VECTORS = 16 };
    const Scheduler *scheduler = loops->graph->scheduler;
    const Def *def = node->defs.items[0];
    int lanes = CACHE_LINE_BYTES * node->function->members.count / node->bytes,
        last = node->rank - 1;
    if (node->place == PLACE_SLIDING && def->block.lanes == last && lanes > 1 &&
        span_length(node->tile[last]) >= LONG_ROW_VECTORS * lanes)
        put_directive(loops, "align_storage(%s, %s)", def->axes.items[last].name,
                      show_lanes(scheduler, lanes));
}

// Threads that updated neighbouring parts would pass their cache line back and forth.
static void keep_parts_apart(Loops *loops, const Node *node) {
    enum { APART_BYTES = 2 * CACHE_LINE_BYTES }; // since lines are fetched in pairs
    int last = node->rank ? node->order[node->rank - 1] : 0, narrowest = node->bytes;
    if (node->helper_kind != HELPER_PARTIAL || last == part_dimension(node) ||
        loops->graph->scheduler->machine.threads == 1)
        return;
    for (int k = 0; k < node->function->members.count; k++)
        narrowest = (int)fmin(narrowest, type_bits(node->function->members.items[k]->type) / 8.0);
    if (node->points / span_length(node->dims[part_dimension(node)].span) * narrowest < APART_BYTES)
        put_directive(loops, "align_storage(%s, %d)", node->defs.items[0]->axes.items[last].name,
                      APART_BYTES / narrowest);
}

static void add_layout(Loops *loops, const Node *node) {
    align_rows(loops, node);
    keep_parts_apart(loops, node);
    if (node->function->is_recurrence ||
        (!node->panel && !node->dot_steps && has_natural_order(node)))
        return;
    Arena *arena = loops->graph->arena;
    const LoopAxis *dims = node->defs.items[0]->axes.items;
    const char *last = dims[node->order[node->rank - 1]].name;
    NameList order = {0};
    for (int i = 0; i < node->rank; i++) {
        if (node->panel && i == node->panel_position)
            APPEND(arena, &order, last);
        const char *name = dims[node->order[i]].name;
        if (node->panel && i == node->rank - 1)
            name = split_storage(loops, last, "lane",
                                 show_lanes(loops->graph->scheduler, node->panel));
        APPEND(arena, &order, name);
    }
    if (node->dot_steps) {
        const char *steps = split_storage(loops, dims[node->dot_dimension].name, "step",
                                          format(arena, "%d", node->dot_steps));
        APPEND(arena, &order, steps);
    }
    put_directive(loops, "reorder_storage(%s)", join_names(arena, order));
}

static bool touches_short_size(const Def *def) {
    for (int i = 0; i <= def->body.reads.count; i++) {
        const Node *node = i < def->body.reads.count ? def->body.reads.items[i].node : def->node;
        for (int d = 0; d < node->rank; d++)
            if (node->dims[d].is_guessed)
                return true;
    }
    return false;
}

static bool counts_on_short_sizes(const TileGroup *group) {
    bool does = touches_short_size(group->anchor);
    for (int i = 0; i < group->members.count; i++)
        for (int k = 0; k < group->members.items[i]->defs.count; k++)
            does |= touches_short_size(group->members.items[i]->defs.items[k]);
    return does;
}

// The rows of a chunk are more streams than the processor would follow by itself.
static void prefetch_streamed_rows(Nest *nest) {
    enum { BYTES_AHEAD = 256 };
    const Def *def = nest->def;
    const Machine *machine = &nest->loops.graph->scheduler->machine;
    const LinearAccess *read = streamed_operand(machine, def, &def->body);
    const char *along = nest->block.lanes == NO_AXIS ? NULL : nest->middle[nest->block.lanes];
    if (read && nest->chunks && along && read->uses & axis_bit(def->chunk_axis) &&
        read->uses & axis_bit(nest->block.lanes) &&
        node_bytes(read->node) > machine->l3_bytes / 4 &&
        stage_loads_of(nest->loops.graph->ir, def->stage, read->node->function).count &&
        find_name(nest->loops.names, along) > find_name(nest->loops.names, nest->chunks))
        put_directive(&nest->loops, "prefetch(%s, %s, %.0f)", read->node->name, along,
                      ceil((double)BYTES_AHEAD / read->bytes / nest->block.width));
}

static void write_def(Graph *graph, Def *def, Text *schedule) {
    Nest nest = {start_loops(graph, def), def,
                 .block = def->node->place == PLACE_BLOCK ? block_of_host(def) : def->block};
    if (def == def->node->defs.items[0]) {
        add_place(&nest.loops, def->node);
        add_layout(&nest.loops, def->node);
    }
    if (!def->is_claimed && !is_restricted(graph, def->node, RESTRICT_TO_STORAGE)) {
        order_axes(def, nest.order);
        for (int a = 0; a < def->axes.count; a++)
            nest.middle[a] = def->axes.items[a].name;
        if (def->band_rows)
            cut_bands(&nest);
        else if (is_anchor(def))
            cut_tiles(&nest);
        if (def->chunk_axis != NO_AXIS)
            cut_chunks(&nest);
        cut_block(&nest);
        cut_sums(&nest);
        int tile_loops = arrange_loops(&nest);
        prefetch_streamed_rows(&nest);
        if (def->band_rows && def->group->is_parallel)
            put_directive(&nest.loops, "parallel(%s)", def->sites.band);
        else if (is_anchor(def) && !def->band_rows)
            share_out_tiles(&nest, tile_loops);
        if (is_anchor(def) ? counts_on_short_sizes(def->group)
                           : def->holds_sites && !def->node->is_nested && touches_short_size(def))
            put_directive(&nest.loops, "specialize(%s)", graph->short_sizes);
    }
    finish_loops(&nest.loops, schedule);
}

const char *write_cpu_schedule(Graph *graph) {
    Text schedule = {.arena = graph->arena};
    for (int i = graph->nodes.count; i-- > 0;) {
        const Node *node = graph->nodes.items[i];
        for (int k = 0; is_stored(node) && k < node->defs.count; k++)
            write_def(graph, node->defs.items[k], &schedule);
    }
    return text_string(&schedule);
}
